//! Runs one child, and keeps track of it so that it can be reported on however it ends.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::{DelegationSettings, Depth};
use crate::agent::{Agent, Ending, Run, Step, Usage};
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::{Context, Result, Session, Status};

const INSTRUCTIONS: &str = "You are an agent that another agent has handed one task. Nobody can answer a \
    question. Do the task with your tools, and then report: what you did, what you found, which files you \
    changed, and what is left undone. Only that report is read.";

/// How many of a child's calls its report lists.
const MAX_LISTED: usize = 40;

pub(super) struct Assignment<'a> {
    pub(super) parent: &'a Session,
    pub(super) settings: &'a DelegationSettings,
    pub(super) prompt: String,
    pub(super) may_delegate: bool,
    pub(super) depth: usize,
    pub(super) timeout: Duration,
}

/// The outcome of one child.
#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) task_index: usize,
    status: ChildStatus,
    /// The child's answer, or else its last message.
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    turns: u32,
    usage: Usage,
    calls: Vec<ChildCall>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum ChildStatus {
    Timeout,
    #[default]
    Error,
    #[serde(untagged)]
    Ended(Ending),
}

/// A call that a child has made.
#[derive(Serialize)]
struct ChildCall {
    #[serde(skip)]
    id: String,
    tool: String,
    /// Each value is shortened, so that a path shows however long the content before it is.
    arguments: String,
    /// `None` if the call was still running when the child was stopped.
    status: Option<Status>,
    #[serde(skip)]
    is_read_only: bool,
}

pub(super) async fn run(task_index: usize, task: &Assignment<'_>, ctx: &Context) -> Report {
    let report = Arc::new(Mutex::new(Report { task_index, ..Report::default() }));
    let (status, reason) = tokio::select! {
        biased;
        () = ctx.cancelled() => (ChildStatus::Ended(Ending::Cancelled), Some("the call was stopped".into())),
        ended = work(task, ctx, &report) => ended.unwrap_or_else(|error| (ChildStatus::Error, Some(error.to_string()))),
    };
    if status == ChildStatus::Ended(Ending::Cancelled) {
        // A session's cancellation can reach a child before it reaches this call.
        ctx.cancellation().cancel();
        ctx.cancelled().await;
    }
    Report { status, reason, ..std::mem::take(&mut *lock(&report)) }
}

async fn work(
    task: &Assignment<'_>,
    ctx: &Context,
    report: &Arc<Mutex<Report>>,
) -> Result<(ChildStatus, Option<String>)> {
    let Assignment { parent, settings, .. } = task;
    let own = (!task.may_delegate).then(|| ctx.tool_name());
    let withheld = settings.withhold.iter().map(String::as_str).chain(own);
    let session = parent.child().disable(withheld).state(Depth { levels: task.depth }).open().await?;
    session.set_owner_of_outputs(parent.owner_of_outputs());
    let tools = session.tools();
    let recorded = Arc::clone(report);
    let is_read_only = move |name: &str| tools.iter().any(|tool| tool.name() == name && tool.is_read_only());
    let mut agent = Agent::builder(&session)
        .instructions(format!("{INSTRUCTIONS} The working folder is {}.", session.current_dir().display()))
        .max_turns(settings.max_turns)
        .on_step(move |step| lock(&recorded).note(step, &is_read_only));
    if let Some(model) = &settings.model {
        agent = agent.model(model.clone());
    }
    let mut agent = agent.start().await?;

    let mut running = std::pin::pin!(agent.run(&task.prompt));
    let ended = tokio::select! {
        run = &mut running => run.map(|run| (ChildStatus::Ended(run.status), lock(report).conclude(run))),
        () = ctx.worked_for(task.timeout) => {
            session.cancel();
            let why = format!("it did not finish within {}", humantime::format_duration(task.timeout));
            running.await.map(|run| {
                lock(report).conclude(run);
                (ChildStatus::Timeout, Some(why))
            })
        }
    };
    session.close().await;
    Ok(ended?)
}

impl Report {
    pub(super) fn has_completed(&self) -> bool {
        self.status == ChildStatus::Ended(Ending::Completed)
    }

    /// Takes the totals of a finished run. Returns why the run did not complete, if it did not.
    fn conclude(&mut self, run: Run) -> Option<String> {
        // Adding up the replies would miss the child's summaries and its own children.
        self.usage = run.usage;
        if run.status == Ending::Completed {
            self.summary = run.answer.trim().into();
        }
        run.reason
    }

    fn note(&mut self, step: Step<'_>, is_read_only: impl Fn(&str) -> bool) {
        match step {
            Step::Reply { message, usage } => {
                self.turns += 1;
                self.usage += usage;
                if !message.content.trim().is_empty() {
                    message.content.clone_into(&mut self.summary);
                }
                self.calls.extend(message.calls.iter().map(|call| ChildCall {
                    id: call.id.clone(),
                    tool: call.name.clone(),
                    arguments: shortened(&call.arguments),
                    status: None,
                    is_read_only: is_read_only(&call.name),
                }));
            }
            Step::Result(outcome) => {
                let is_answered = |call: &&mut ChildCall| {
                    call.status.is_none() && call.id == outcome.id() && call.tool == outcome.tool()
                };
                if let Some(call) = self.calls.iter_mut().find(is_answered) {
                    call.status = Some(outcome.status());
                }
            }
            _ => {}
        }
    }
}

fn shortened(arguments: &str) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(arguments) else { return excerpt(arguments) };
    let show = |(name, value): (&String, &Value)| {
        format!("{}: {}", excerpt(name), value.as_str().map_or_else(|| excerpt(&value.to_string()), excerpt))
    };
    arguments.iter().take(8).map(show).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { task_index, status, summary, reason, turns, calls, .. } = self;
        let word = |value: Value| value.as_str().unwrap_or("stopped while it ran").to_owned();
        let count = calls.len();
        write!(f, "Task {}: {} (turns: {turns}, calls: {count})", task_index + 1, word(json!(status)))?;
        match reason {
            Some(reason) => write!(f, "\nWhy: {reason}")?,
            None if summary.is_empty() => write!(f, "\nIt gave no report.")?,
            None => return write!(f, "\n{summary}"),
        }
        // The calls that may have changed something matter most to whoever continues the work.
        let listed: Vec<_> =
            calls.iter().filter(|call| calls.len() <= MAX_LISTED || !call.is_read_only).collect();
        let listed = &listed[listed.len().saturating_sub(MAX_LISTED)..];
        match listed.len() {
            0 => {}
            count if count == calls.len() => write!(f, "\nIts calls:")?,
            count => write!(f, "\nThe last {count} of its calls that may have changed something:")?,
        }
        for ChildCall { tool, arguments, status, .. } in listed {
            write!(f, "\n- {tool}({arguments}): {}", word(json!(status)))?;
        }
        if !summary.is_empty() {
            write!(f, "\nIts last message: {summary}")?;
        }
        Ok(())
    }
}
