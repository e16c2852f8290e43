//! Makes a reply's calls fit to run, and fit to stand in a history.

use std::collections::HashSet;

use serde_json::value::RawValue;

use super::json::raw;
use super::{Finish, Reply};
use crate::Call;
use crate::engine::ext::CallId;
use crate::model::Usage;
use crate::sys::ids::unguessable;

/// The calls of one reply.
pub(super) struct Calls<'a> {
    used_ids: &'a HashSet<String>,
    own_ids: HashSet<String>,
    is_legal: fn(&str) -> bool,
    calls: Vec<Call>,
}

/// What the history has to say of a call, for the provider to accept it.
pub(super) struct Echo {
    pub(super) id: String,
    pub(super) name: String,
    /// Always an object.
    pub(super) arguments: Box<RawValue>,
}

impl<'a> Calls<'a> {
    /// For a provider that takes the ids which are `is_legal`.
    pub(super) fn new(used_ids: &'a HashSet<String>, is_legal: fn(&str) -> bool) -> Self {
        Self { used_ids, own_ids: HashSet::new(), is_legal, calls: Vec::new() }
    }

    /// Adds a call as the model wrote it. With no `id` at all, it is answered by its position.
    pub(super) fn add(&mut self, id: Option<String>, name: String, arguments: String) -> Echo {
        let id = id.map_or(CallId::Absent, |id| CallId::Text(self.unique(id)));
        let echo =
            Echo { id: id.as_str().to_owned(), name: legal_name(&name), arguments: as_object(&arguments) };
        self.calls.push(Call::with_id(id, name, arguments));
        echo
    }

    fn unique(&mut self, mut id: String) -> String {
        while id.trim().is_empty()
            || !(self.is_legal)(&id)
            || self.used_ids.contains(&id)
            || self.own_ids.contains(&id)
        {
            // Nine letters and digits suit everyone, and are all that Mistral takes.
            id = format!("c{}", &unguessable()[..8]);
        }
        self.own_ids.insert(id.clone());
        id
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn reply(
        self,
        mut messages: Vec<Box<RawValue>>,
        text: String,
        finish: Finish,
        usage: Usage,
    ) -> Reply {
        let mut calls = self.calls;
        match finish {
            Finish::CutOff => calls = calls.into_iter().map(Call::cut_off).collect(),
            // A history that holds a refused turn is refused again.
            Finish::Refused(_) => (messages, calls) = Default::default(),
            Finish::Done | Finish::Paused => {}
        }
        Reply { messages, text, calls, finish, usage }
    }
}

pub(super) fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Providers hold a name that the model made up to the same rule as a real one.
fn legal_name(name: &str) -> String {
    match name {
        "" => "unnamed".to_owned(),
        name => name.chars().take(64).map(|c| if is_word_character(c) { c } else { '_' }).collect(),
    }
}

/// Even where arguments travel as text, servers such as llama.cpp parse those of the history.
fn as_object(arguments: &str) -> Box<RawValue> {
    let as_written = serde_json::from_str::<Box<RawValue>>(arguments).ok();
    as_written.filter(|json| json.get().starts_with('{')).unwrap_or_else(|| {
        raw(&crate::engine::ext::repaired_arguments(arguments).unwrap_or_else(|| serde_json::json!({})))
    })
}
