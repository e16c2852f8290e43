//! Runs one task, in a session, a scope and a folder of its own.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fs, io};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::ledger::{VERSION, unwritable};
use super::meter::Meter;
use super::statistics::Tools;
use super::task::{Key, Task};
use crate::agent::{Agent, AgentError, Ending, Message, Role, Run, Step, Usage};
use crate::cli::agent::ModelFlags;
use crate::cli::console::Stop;
use crate::cli::flags::Shared;
use crate::sys::ids::unguessable;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::{Availability, Error, EventKind, Rack, Session, SessionError};

/// What all tasks have in common.
pub(super) struct Workshop {
    pub(super) rack: Rack,
    pub(super) shared: Shared,
    pub(super) model: ModelFlags,
    pub(super) output: PathBuf,
    pub(super) meter: Meter,
    pub(super) cancel: CancellationToken,
}

/// How an attempt went. The bytes are its trajectory's line.
pub(super) enum Attempt {
    Finished(Vec<u8>),
    Failed {
        trajectory: Vec<u8>,
        key: Key,
        error: AgentError,
    },
    /// It has no trajectory if it had yet to begin.
    Cancelled(Option<Vec<u8>>),
    /// The line names a toolset that there is not.
    Bad(String),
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
    /// From the output folder, unless the task has left nothing.
    folder: Option<&'a str>,
    #[serde(flatten)]
    heard: &'a Heard,
    messages: &'a [Message],
}

#[derive(Serialize)]
#[serde(untagged)]
enum End<'a> {
    Run(&'a Run),
    Error { status: &'static str, reason: String, turns: usize, usage: Usage },
}

/// From the task's session and its agent, while it runs.
#[derive(Default, Serialize)]
struct Heard {
    tools: Tools,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// Keeps what one task's session and agent tell.
#[derive(Clone)]
struct Ear {
    workshop: Arc<Workshop>,
    line: u64,
    heard: Arc<Mutex<Heard>>,
}

impl Ear {
    fn warn(&self, message: &str) {
        self.workshop.meter.warn(self.line, message);
        let warnings = &mut lock(&self.heard).warnings;
        if !warnings.iter().any(|known| known == message) {
            warnings.push(message.into());
        }
    }
}

impl Workshop {
    /// `Err` is for what would befall any other task too.
    pub(super) async fn attempt(self: Arc<Self>, task: Task) -> Result<Attempt, Stop> {
        let (started, folder) = (Instant::now(), self.new_folder(&task)?);
        let (root, scope) = (self.output.join(&folder), format!("batch-{}", unguessable()));
        let ear = Ear { workshop: Arc::clone(&self), line: task.line, heard: Arc::default() };
        let listener = ear.clone();
        let session =
            self.shared.choose(self.rack.session()).scope(&scope).root(&root).on_event(move |event| {
                match event.kind() {
                    EventKind::Finished { status, duration, .. } => {
                        lock(&listener.heard).tools.count(event.tool(), *status, *duration);
                    }
                    EventKind::Warning { message } => {
                        listener.warn(&format!("{}: {message}", excerpt(event.tool())))
                    }
                    _ => {}
                }
            });
        let worked = match self.cancel.run_until_cancelled(session.open()).await {
            Some(Ok(session)) => {
                let worked = self.work(&task, &session, &ear).await;
                session.close().await;
                worked.map(|worked| (worked, session.vars()))
            }
            Some(Err(error)) => Err(Err(error.into())),
            None => Err(Ok(Attempt::Cancelled(None))),
        };
        // This removes only an empty one.
        let folder = (fs::remove_dir(&root).is_err() && root.exists()).then_some(&*folder);
        let ((agent, ended), vars) = match worked {
            Ok(worked) => worked,
            Err(not_begun) => return not_begun,
        };

        let (messages, usage) = (agent.messages(), agent.usage());
        let turns = messages.iter().filter(|message| message.role == Role::Assistant).count();
        let error =
            |error: &AgentError| End::Error { status: "error", reason: error.to_string(), turns, usage };
        let mut trajectory = serde_json::to_string(&Trajectory {
            version: VERSION,
            task: &task,
            end: ended.as_ref().map_or_else(error, End::Run),
            model: agent.model_name(),
            duration_ms: started.elapsed().as_millis(),
            scope: &scope,
            folder,
            heard: &lock(&ear.heard),
            messages,
        })?;
        // The task's prompt and metadata are as the file gave them.
        vars.mask(&mut trajectory);
        let trajectory = (trajectory + "\n").into_bytes();
        Ok(match ended {
            Ok(Run { status: Ending::Cancelled, .. }) => Attempt::Cancelled(Some(trajectory)),
            Ok(_) => Attempt::Finished(trajectory),
            Err(error) => Attempt::Failed { trajectory, key: task.key, error },
        })
    }

    /// `Err` holds the result of an attempt that did not get as far as the model.
    async fn work(
        &self,
        task: &Task,
        allowed: &Session,
        ear: &Ear,
    ) -> Result<(Agent, Result<Run, AgentError>), Result<Attempt, Stop>> {
        let session = match &task.toolsets {
            Some(toolsets) => self.narrow(allowed, toolsets, ear).await.map_err(|error| match error {
                SessionError::UnknownToolset { .. } => Ok(Attempt::Bad(error.to_string())),
                error => Err(error.into()),
            })?,
            None => allowed.clone(),
        };
        let listener = ear.clone();
        let agent = self.model.agent(&session).on_step(move |step| match step {
            Step::Warning(message) => listener.warn(message),
            Step::Result(outcome) if let Some(cause) = outcome.error().and_then(Error::hidden_cause) => {
                listener.workshop.meter.warn(listener.line, &format!("`{}` failed: {cause}", outcome.tool()));
            }
            Step::Retry { reason, .. } => listener.warn(&format!("{reason}; trying again")),
            _ => {}
        });
        let mut agent = agent.start().await.map_err(|error| Err(error.into()))?;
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

    /// As a child, which can never have a tool that the command line withholds.
    async fn narrow(
        &self,
        allowed: &Session,
        toolsets: &[String],
        ear: &Ear,
    ) -> Result<Session, SessionError> {
        let child = allowed.child().toolsets(toolsets);
        let session = self
            .shared
            .token_budget
            .into_iter()
            .fold(child, |child, tokens| child.token_budget(tokens))
            .open()
            .await?;
        let offered: Vec<_> = session.availability().into_iter().filter(Availability::is_offered).collect();
        for toolset in toolsets {
            let members = self.rack.tools_in(toolset).unwrap_or_default();
            let holds = |tool: &Availability| {
                tool.toolset() == toolset || members.iter().any(|name| name == tool.name())
            };
            if !offered.iter().any(holds) {
                ear.warn(&format!(
                    "the toolset `{toolset}` offers nothing: a task can only narrow what the `list` command shows as offered"
                ));
            }
        }
        Ok(session)
    }

    /// Gives its path from the output folder. That of an earlier attempt stays as it is.
    fn new_folder(&self, task: &Task) -> Result<String, Stop> {
        let work = self.output.join("work");
        fs::create_dir_all(&work).map_err(|error| unwritable(&work, &error))?;
        let first = format!("work/{}", task.folder_name());
        let (mut folder, mut attempt) = (first.clone(), 1);
        loop {
            let path = self.output.join(&folder);
            match fs::create_dir(&path) {
                Ok(()) => return Ok(folder),
                // A run that was killed has left it, and it is no use to anyone if it is empty.
                Err(error)
                    if error.kind() == io::ErrorKind::AlreadyExists && fs::remove_dir(&path).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    attempt += 1;
                    folder = format!("{first}.{attempt}");
                }
                Err(error) => return Err(unwritable(&path, &error)),
            }
        }
    }
}
