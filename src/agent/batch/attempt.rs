//! Runs one task in a session, a scope and a folder of its own, and makes its trajectory.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, io};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::error::{BatchError, unwritable};
use super::output::VERSION;
use super::statistics::ToolCounts;
use super::task::{Key, Task};
use super::{OnReport, Report};
use crate::agent::{Agent, AgentBuilder, AgentError, Ending, Message, Role, Run, Step, Usage};
use crate::sys::ids::unguessable;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::{Availability, Error, Event, EventKind, Session, SessionBuilder, SessionError};

/// What all the tasks of a batch have in common.
pub(crate) struct BatchContext {
    pub(crate) rack: crate::Rack,
    /// Chooses the tools and the policy of each task's session.
    pub(crate) session: Box<dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync>,
    pub(crate) agent: Box<dyn Fn(&Session) -> AgentBuilder + Send + Sync>,
    /// The budget for the child session of a task that names its own toolsets.
    pub(crate) token_budget: Option<usize>,
    pub(crate) output: PathBuf,
    pub(crate) on_report: OnReport,
    pub(crate) cancel: CancellationToken,
}

/// How an attempt at a task went. The bytes are the line of its trajectory.
pub(super) enum Attempt {
    Finished(Vec<u8>),
    Failed {
        trajectory: Vec<u8>,
        key: Key,
        error: AgentError,
    },
    /// A task that was cancelled before its session had opened has no trajectory.
    Cancelled(Option<Vec<u8>>),
    /// The task names a toolset that does not exist.
    BadLine(String),
}

#[derive(Serialize)]
struct Trajectory<'a> {
    version: u64,
    #[serde(flatten)]
    task: &'a Task,
    #[serde(flatten)]
    end: End<'a>,
    model: &'a str,
    duration_ms: u128,
    scope: &'a str,
    /// The task's folder, relative to the output folder. This is `None` if the task left no file.
    folder: Option<&'a str>,
    #[serde(flatten)]
    events: &'a RecordedEvents,
    messages: &'a [Message],
}

#[derive(Serialize)]
#[serde(untagged)]
enum End<'a> {
    Run(&'a Run),
    Error { status: &'static str, reason: String, turns: usize, usage: Usage },
}

/// What a trajectory keeps of the events of its session and its agent.
#[derive(Default, Serialize)]
struct RecordedEvents {
    tools: ToolCounts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Listens to the session and the agent of one task.
struct EventRecorder {
    on_report: OnReport,
    line: u64,
    events: Mutex<RecordedEvents>,
}

impl EventRecorder {
    fn on_event(&self, event: &Event) {
        match event.kind() {
            EventKind::Finished { status, duration, .. } => {
                lock(&self.events).tools.count(event.tool(), *status, *duration);
            }
            EventKind::Warning { message } => self.warn(&format!("{}: {message}", excerpt(event.tool()))),
            _ => {}
        }
    }

    fn on_step(&self, step: Step<'_>) {
        match step {
            Step::Warning(message) => self.warn(message),
            // A cause that is hidden from the model stays out of the trajectory too.
            Step::Result(outcome) if let Some(cause) = outcome.error().and_then(Error::hidden_cause) => {
                let message = format!("`{}` failed: {cause}", outcome.tool());
                (self.on_report)(Report::TaskWarning(self.line, &message));
            }
            Step::Retry { reason, .. } => self.warn(&format!("{reason}; trying again")),
            _ => {}
        }
    }

    fn warn(&self, message: &str) {
        (self.on_report)(Report::TaskWarning(self.line, message));
        let warnings = &mut lock(&self.events).warnings;
        if !warnings.iter().any(|known| known == message) {
            warnings.push(message.into());
        }
    }
}

impl BatchContext {
    /// Runs `task`. An error is one that would befall any other task too.
    pub(super) async fn attempt(self: Arc<Self>, task: Task) -> Result<Attempt, BatchError> {
        let folder = self.new_folder(&task)?;
        let attempt = self.attempt_in(&folder, task).await;
        // This removes the folder only if it is empty, as it is when the task never reached the model.
        fs::remove_dir(self.output.join(folder)).ok();
        attempt
    }

    async fn attempt_in(&self, folder: &str, task: Task) -> Result<Attempt, BatchError> {
        let started = Instant::now();
        let root = self.output.join(folder);
        let scope = format!("batch-{}", unguessable());
        let on_report = Arc::clone(&self.on_report);
        let recorder = Arc::new(EventRecorder { on_report, line: task.line, events: Mutex::default() });
        let listener = Arc::clone(&recorder);
        let session = (self.session)(self.rack.session()).scope(&scope).root(&root);
        let opening = session.on_event(move |event| listener.on_event(event)).open();
        let Some(session) = self.cancel.run_until_cancelled(opening).await.transpose()? else {
            return Ok(Attempt::Cancelled(None));
        };
        let worked = self.run_agent(&task, &session, Arc::clone(&recorder)).await;
        session.close().await;
        let (agent, ended) = match worked {
            Err(BatchError::Session(error @ SessionError::UnknownToolset { .. })) => {
                return Ok(Attempt::BadLine(error.to_string()));
            }
            worked => worked?,
        };

        let has_left_files = fs::remove_dir(&root).is_err() && root.exists();
        let turns = agent.messages().iter().filter(|message| message.role == Role::Assistant).count();
        let end = match &ended {
            Ok(run) => End::Run(run),
            Err(error) => {
                End::Error { status: "error", reason: error.to_string(), turns, usage: agent.usage() }
            }
        };
        let mut trajectory = serde_json::to_string(&Trajectory {
            version: VERSION,
            task: &task,
            end,
            model: agent.model_name(),
            duration_ms: started.elapsed().as_millis(),
            scope: &scope,
            folder: has_left_files.then_some(folder),
            events: &lock(&recorder.events),
            messages: agent.messages(),
        })?;
        // The task's prompt and metadata come straight from the file, so nothing has masked them yet.
        session.vars().mask(&mut trajectory);
        let trajectory = (trajectory + "\n").into_bytes();
        Ok(match ended {
            Ok(Run { status: Ending::Cancelled, .. }) => Attempt::Cancelled(Some(trajectory)),
            Ok(_) => Attempt::Finished(trajectory),
            Err(error) => Attempt::Failed { trajectory, key: task.key, error },
        })
    }

    /// Gives the agent, and how its run ended. The outer error means that the model was never asked.
    async fn run_agent(
        &self,
        task: &Task,
        allowed: &Session,
        recorder: Arc<EventRecorder>,
    ) -> Result<(Agent, Result<Run, AgentError>), BatchError> {
        let session = match &task.toolsets {
            Some(toolsets) => self.narrow(allowed, toolsets, &recorder).await?,
            None => allowed.clone(),
        };
        let mut agent = (self.agent)(&session).on_step(move |step| recorder.on_step(step)).start().await?;
        let ended = {
            let mut run = std::pin::pin!(agent.run(&task.prompt));
            tokio::select! {
                biased;
                () = self.cancel.cancelled() => {
                    allowed.cancel();
                    run.await
                }
                ended = &mut run => ended,
            }
        };
        if task.toolsets.is_some() {
            session.close().await;
        }
        Ok((agent, ended))
    }

    /// Opens a session with only `toolsets`. As a child of `allowed`, it cannot gain a tool that the batch
    /// withholds.
    async fn narrow(
        &self,
        allowed: &Session,
        toolsets: &[String],
        recorder: &EventRecorder,
    ) -> Result<Session, SessionError> {
        let mut child = allowed.child().toolsets(toolsets);
        if let Some(tokens) = self.token_budget {
            child = child.token_budget(tokens);
        }
        let session = child.open().await?;
        let offered: Vec<_> = session.availability().into_iter().filter(Availability::is_offered).collect();
        for toolset in toolsets {
            let members = self.rack.tools_in(toolset).unwrap_or_default();
            let is_member = |tool: &Availability| {
                tool.toolset() == toolset || members.iter().any(|name| name == tool.name())
            };
            if !offered.iter().any(is_member) {
                recorder.warn(&format!(
                    "the toolset `{toolset}` offers nothing: a task can only narrow what the `list` command shows as offered"
                ));
            }
        }
        Ok(session)
    }

    /// Makes the task's folder, and gives its path from the output folder. The files of an earlier attempt
    /// are left as they are.
    fn new_folder(&self, task: &Task) -> Result<String, BatchError> {
        let work = self.output.join("work");
        fs::create_dir_all(&work).map_err(unwritable(&work))?;
        let mut attempt = 1;
        loop {
            let suffix = if attempt == 1 { String::new() } else { format!(".{attempt}") };
            let folder = format!("work/{}{suffix}", task.folder_name());
            let path = self.output.join(&folder);
            // A run that was killed may have left the folder behind, which is of no use if it is empty.
            fs::remove_dir(&path).ok();
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                created => return created.map(|()| folder).map_err(unwritable(&path)),
            }
        }
    }
}
