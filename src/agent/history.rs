//! The conversation so far: as people read it, as the provider takes it, and as it is stored.
//!
//! The history only grows, since providers cache and sign what they have seen. A summary starts it afresh.

use std::collections::HashSet;

use serde_json::value::RawValue;

use super::conversations::{Entry, Log, Setup};
use super::{AgentError, Message, Role, Usage, meter};
use crate::engine::ext::Vars;
use crate::engine::ext::secrets::TextKind;
use crate::model::raw;
use crate::{Batch, Call, Format, KeptState, Outcome, Session};

pub(super) struct History {
    session: Session,
    /// What the provider's messages were written under.
    pub(super) setup: Setup,
    pub(super) messages: Vec<Message>,
    /// Where in `messages` the model's view starts.
    start: usize,
    /// The model's view, in the provider's own JSON.
    pub(super) wire: Vec<Box<RawValue>>,
    pub(super) call_ids: HashSet<String>,
    /// The outcomes of a batch that has yet to end, each with the position of its call.
    early: Vec<(usize, Outcome)>,
    pub(super) log: Option<Log>,
    /// The entries that could not be stored yet.
    unsaved: Vec<Entry>,
    /// The session's count of tokens, as last stored.
    saved_usage: Usage,
    saved_state: KeptState,
}

impl History {
    pub(super) fn new(session: &Session, setup: Setup, log: Option<Log>) -> Self {
        Self {
            session: session.clone(),
            setup,
            messages: Vec::new(),
            start: 0,
            wire: Vec::new(),
            call_ids: HashSet::new(),
            early: Vec::new(),
            log,
            unsaved: Vec::new(),
            saved_usage: meter::spent(session),
            saved_state: session.export_state(),
        }
    }

    /// Takes in the `entries` and the `early` outcomes that the log already holds.
    pub(super) fn with_stored(mut self, entries: Vec<Entry>, early: Vec<(usize, Outcome)>) -> Self {
        for entry in entries {
            self.take_in(entry);
        }
        Self { early, ..self }
    }

    /// The messages that the model is shown.
    pub(super) fn in_view(&self) -> &[Message] {
        &self.messages[self.start..]
    }

    /// Whether the model has yet to answer.
    pub(super) fn is_unfinished(&self) -> bool {
        let is_answer =
            |last: &Message| last.role == Role::Assistant && last.calls.is_empty() && !last.incomplete;
        self.messages.last().is_some_and(|last| !is_answer(last))
    }

    /// Adds `entries`. They count only once they are stored, so that no call runs that a later process would
    /// not know of. After a failure, the next `add` tries them again.
    pub(super) fn add(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<(), AgentError> {
        self.unsaved.extend(entries);
        if let Some(log) = &mut self.log {
            let vars = self.session.vars();
            let state = self.session.export_state();
            let spent = meter::since(&self.session, self.saved_usage);
            if !self.unsaved.is_empty() || spent != Usage::default() {
                let stored: Vec<_> = self.unsaved.iter().map(|entry| for_store(entry, &vars)).collect();
                log.append(&stored, spent, (state != self.saved_state).then(|| json(&state)).as_deref())?;
                self.saved_usage += spent;
                self.saved_state = state;
            }
        }
        for entry in std::mem::take(&mut self.unsaved) {
            self.take_in(entry);
        }
        Ok(())
    }

    fn take_in(&mut self, Entry { message, wire }: Entry) {
        if message.role == Role::Summary {
            self.start = self.messages.len();
            self.wire.clear();
        }
        self.early.clear();
        self.call_ids.extend(message.calls.iter().map(|call| call.id.clone()));
        self.wire.extend(wire);
        self.messages.push(message);
    }

    /// Keeps an outcome that has come while other calls of its batch still run.
    pub(super) fn note_early(&mut self, position: usize, outcome: &Outcome) -> Result<(), AgentError> {
        self.early.push((position, outcome.clone()));
        let Some(log) = &mut self.log else { return Ok(()) };
        let state = self.session.export_state();
        let changed = (state != self.saved_state).then(|| json(&state));
        log.note_early(position, &json(outcome), changed.as_deref())?;
        self.saved_state = state;
        Ok(())
    }

    pub(super) fn add_results(&mut self, batch: &Batch) -> Result<(), AgentError> {
        let format = self.setup.format.parse::<Format>();
        let format = format.map_err(|error| AgentError::Unreadable { reason: error.to_string() })?;
        let entry = |outcome: &Outcome| Entry {
            message: Message {
                call_id: Some(outcome.id().into()),
                tool: Some(outcome.tool().into()),
                status: Some(outcome.status()),
                ..Message::new(Role::Tool, outcome.content())
            },
            wire: Vec::new(),
        };
        let mut entries: Vec<_> = batch.outcomes().iter().map(entry).collect();
        if let Some(last) = entries.last_mut() {
            last.wire = batch.messages(format).iter().map(raw).collect();
        }
        self.add(entries)
    }

    /// Answers the calls that a crash, or a dropped run, has left with no result, and gives those answers.
    pub(super) fn answer_interrupted_calls(&mut self) -> Result<Vec<Outcome>, AgentError> {
        self.add([])?;
        let Some(last) = self.messages.last().filter(|last| !last.calls.is_empty()) else {
            return Ok(Vec::new());
        };
        let calls = last
            .calls
            .iter()
            .map(|call| Call::new(&call.id, &call.name, &call.arguments).with_form(call.form.clone()));
        let batch = Batch::interrupted(calls, self.early.clone());
        self.add_results(&batch)?;
        Ok(batch.into_outcomes())
    }

    /// Goes on under `setup`, with `wire` as all that the provider is sent of the past.
    pub(super) fn change_setup(&mut self, setup: Setup, wire: Vec<Box<RawValue>>) -> Result<(), AgentError> {
        if let Some(log) = &mut self.log {
            log.change_setup(&setup, &wire)?;
        }
        self.setup = setup;
        self.wire = wire;
        Ok(())
    }
}

/// Gives the entry as it is stored. Prompts and results are masked already, but a model can work a secret
/// out, as from Base64, and then write it. The provider is sent its own words unchanged, since it may have
/// signed them.
fn for_store(Entry { message, wire }: &Entry, vars: &Vars) -> Entry {
    let mut entry = Entry { message: message.clone(), wire: wire.clone() };
    if matches!(message.role, Role::Assistant | Role::Summary) {
        let arguments = entry.message.calls.iter_mut().map(|call| &mut call.arguments);
        for text in arguments.chain([&mut entry.message.content]) {
            vars.mask_as(TextKind::Reply, text);
        }
        entry.wire = entry.wire.into_iter().map(|json| masked(json, vars, TextKind::Reply)).collect();
    }
    entry
}

/// Gives `json` with its secrets masked, as valid JSON.
pub(super) fn masked(json: Box<RawValue>, vars: &Vars, reading: TextKind) -> Box<RawValue> {
    if !vars.holds_secret(json.get()) {
        return json;
    }
    let mut text = json.get().to_owned();
    vars.mask_as(reading, &mut text);
    RawValue::from_string(text.clone()).unwrap_or_else(|_| raw(&text))
}

fn json(value: &impl serde::Serialize) -> Box<str> {
    raw(value).into()
}
