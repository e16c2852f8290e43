//! Shows an agent's steps: to a person who chats, to one who waits for an answer, or to a program.

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::agent::{Agent, Step};
use crate::cli::call::tell_hidden_cause;
use crate::cli::console::{self, Stop, wants_colour};
use crate::cli::progress::CallDisplay;
use crate::sys::json::object::{Object, raw};
use crate::sys::sync::lock;
use crate::sys::text::show::visible;
use crate::{Outcome, Session};

const SUMMARIZING: &str = "note: summarizing the conversation, which has outgrown the model's context";

/// The most lines that are shown of one result's diff.
const MAX_DIFF_LINES: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Chat,
    Answer,
    Events,
}

#[derive(Clone)]
pub(super) struct Screen {
    pub(super) style: Style,
    pub(super) session: Session,
    display: CallDisplay,
    stdout: Arc<Mutex<Stdout>>,
}

#[derive(Serialize)]
struct Event<'a, F> {
    r#type: &'a str,
    #[serde(flatten)]
    fields: F,
}

#[derive(Default)]
struct Stdout {
    is_in_mid_line: bool,
    /// Why stdout takes no more text, once a write has failed.
    failure: Option<Stop>,
}

impl Screen {
    pub(super) fn new(style: Style, session: &Session, display: &CallDisplay) -> Self {
        Self { style, session: session.clone(), display: display.clone(), stdout: Arc::default() }
    }

    pub(super) fn start(&self, agent: &Agent) {
        match (self.style, agent.id()) {
            (Style::Events, id) => {
                self.event("start", json!({ "conversation": id, "model": agent.model_name() }))
            }
            (_, Some(id)) => self.display.remark(&format!("conversation {id}")),
            (_, None) => {}
        }
    }

    pub(super) fn show(&self, step: Step<'_>) {
        if let Step::Result(outcome) = step {
            tell_hidden_cause(outcome);
        }
        match (self.style, step) {
            (Style::Events, step) => self.report(step),
            (Style::Chat, Step::Text(text)) => self.stream(text),
            (Style::Chat, Step::Reply { .. }) => self.end_line(),
            (Style::Chat, Step::Result(outcome)) => self.diff(outcome),
            (_, Step::Reply { message, .. })
                if !message.calls.is_empty() && !message.content.trim().is_empty() =>
            {
                self.display.remark(&format!("model: {}", visible(message.content.trim())));
            }
            (_, Step::Retry { reason, wait }) => {
                self.end_line();
                console::warn(format!("{reason}; trying again in {:.1}s", wait.as_secs_f64()));
            }
            (_, Step::Summarizing) => self.display.remark(SUMMARIZING),
            (_, Step::Warning(message)) => console::warn(message),
            _ => {}
        }
    }

    fn report(&self, step: Step<'_>) {
        match step {
            Step::Text(text) => self.event("text", json!({ "text": text })),
            Step::Reasoning(text) => self.event("reasoning", json!({ "text": text })),
            Step::Retry { reason, wait } => {
                self.event("retry", json!({ "reason": reason, "wait_ms": wait.as_millis() as u64 }))
            }
            Step::Reply { message, usage } => {
                let fields = json!({ "content": message.content, "calls": message.calls, "usage": usage });
                self.event("reply", fields);
            }
            Step::Result(outcome) => {
                // An outcome does not become a `Value`, which would round its long integers.
                let mut fields = Object::<Box<RawValue>>::parse(raw(outcome).get()).unwrap_or_default();
                fields.set("id", outcome.id());
                self.event("result", fields);
            }
            Step::Summarizing => self.event("summarizing", json!({})),
            Step::Warning(message) => self.event("warning", json!({ "message": message })),
        }
    }

    /// Prints a line of JSON that has `kind` as its `type`, and then `fields`.
    pub(super) fn event(&self, kind: &str, fields: impl Serialize) {
        self.cancel_if_failed(console::print_json(&Event { r#type: kind, fields }));
    }

    fn stream(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        lock(&self.stdout).is_in_mid_line = !text.ends_with('\n');
        let mut stdout = std::io::stdout().lock();
        let written = write!(stdout, "{}", visible(text)).and_then(|()| stdout.flush());
        self.cancel_if_failed(written.map_err(console::unwritable));
    }

    /// Ends the line that the model's text has stopped in.
    pub(super) fn end_line(&self) {
        if lock(&self.stdout).is_in_mid_line {
            self.stream("\n");
        }
    }

    /// Cancels the session after a failed write, since work that nobody can read is not worth its tokens.
    fn cancel_if_failed(&self, result: Result<(), Stop>) {
        if let Err(failure) = result {
            lock(&self.stdout).failure.get_or_insert(failure);
            self.session.cancel();
        }
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.stdout).failure.is_some()
    }

    pub(super) fn check(&self) -> Result<(), Stop> {
        lock(&self.stdout).failure.clone().map_or(Ok(()), Err)
    }

    /// Shows the unified diff in the result of a tool that may have changed something.
    fn diff(&self, outcome: &Outcome) {
        let lines = || outcome.content().lines();
        let is_edit =
            || self.session.tools().iter().all(|tool| tool.name() != outcome.tool() || !tool.is_read_only());
        if !outcome.is_ok() || !lines().any(|line| line.starts_with("@@ -")) || !is_edit() {
            return;
        }
        let paint = |line: &str| {
            let colour = match line.as_bytes().first().filter(|_| wants_colour()) {
                Some(b'+') => 32,
                Some(b'-') => 31,
                Some(b'@') => 36,
                _ => return format!("  {}", visible(line)),
            };
            format!("  \x1b[{colour}m{}\x1b[0m", visible(line))
        };
        let mut shown: Vec<_> = lines().take(MAX_DIFF_LINES).map(paint).collect();
        shown.extend(lines().nth(MAX_DIFF_LINES).map(|_| "  [and more]".to_owned()));
        self.display.remark(&shown.join("\n"));
    }
}
