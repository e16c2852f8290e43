//! Makes a reply's calls fit to run, and fit to stand in a history.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::json::raw;
use super::{Finish, ModelError, Reply};
use crate::engine::ext::{CallForm, CallId, ReplyEnding};
use crate::sys::ids::unguessable;
use crate::{Call, Format};

/// The calls of one reply.
pub(super) struct ReplyCalls<'a> {
    used_ids: &'a HashSet<String>,
    own_ids: HashSet<String>,
    is_legal: fn(&str) -> bool,
    pub(super) list: Vec<Call>,
}

/// A call as the history has to hold it, for the provider to accept the next request.
pub(super) struct HistoryCall {
    pub(super) id: String,
    pub(super) name: String,
    /// The arguments, which are always an object.
    pub(super) arguments: Box<RawValue>,
}

impl<'a> ReplyCalls<'a> {
    /// Starts a list for a provider that accepts only the ids which are `is_legal`.
    pub(super) fn new(used_ids: &'a HashSet<String>, is_legal: fn(&str) -> bool) -> Self {
        Self { used_ids, own_ids: HashSet::new(), is_legal, list: Vec::new() }
    }

    /// Adds a call as the model wrote it. A call with no `id` at all is answered by its position.
    pub(super) fn add(&mut self, id: Option<String>, name: String, arguments: String) -> HistoryCall {
        let id = id.map_or(CallId::Absent, |id| CallId::Text(self.unique(id)));
        let for_history =
            HistoryCall { id: id.as_str().into(), name: legal_name(&name), arguments: as_object(&arguments) };
        self.list.push(Call::with_id(id, name, arguments));
        for_history
    }

    pub(super) fn set_form_of_last(&mut self, form: Option<Arc<CallForm>>) {
        let last = self.list.pop();
        self.list.extend(last.map(|call| call.with_form(form)));
    }

    /// Gives `id`, or a new one if it is blank, illegal or already in use.
    fn unique(&mut self, mut id: String) -> String {
        let is_used = |id: &str| self.used_ids.contains(id) || self.own_ids.contains(id);
        while id.trim().is_empty() || !(self.is_legal)(&id) || is_used(&id) {
            // Nine letters and digits suit every provider, and are all that Mistral takes.
            id = format!("c{}", &unguessable()[..8]);
        }
        self.own_ids.insert(id.clone());
        id
    }
}

impl Finish {
    /// Says how a reply ends for which the provider gave this `reason`, or else how it has failed.
    pub(super) fn of(format: Format, reason: &str, has_calls: bool) -> Result<Self, ModelError> {
        let said = ReplyEnding::describe(reason);
        match ReplyEnding::of(format, reason) {
            ReplyEnding::Unknown if has_calls => {
                Ok(Self::Refused(format!("{said}, which is not known, so its calls were not run")))
            }
            ReplyEnding::Whole | ReplyEnding::Unknown => Ok(Self::Done),
            ReplyEnding::CutOff => Ok(Self::CutOff),
            ReplyEnding::Paused => Ok(Self::Paused),
            ReplyEnding::Refused => Ok(Self::Refused(format!("the provider stopped the reply ({reason})"))),
            ReplyEnding::Overflow => Err(ModelError::ContextOverflow),
            ReplyEnding::Failed => Err(ModelError::Unavailable { said }),
            ReplyEnding::Rejected => Err(ModelError::Rejected { said }),
        }
    }
}

impl Reply {
    /// Drops the messages if the model has neither spoken nor called, since a provider would refuse them
    /// as empty in the next request.
    pub(super) fn without_blank_messages(self) -> Self {
        let is_blank = self.text.trim().is_empty() && self.calls.is_empty();
        if is_blank { Self { messages: Vec::new(), ..self } } else { self }
    }

    /// Keeps the calls of a reply that was cut off, paused or refused from being run. Every reply goes through this.
    pub(super) fn with_finish_applied(self) -> Self {
        match self.finish {
            Finish::CutOff | Finish::Paused => {
                Self { calls: self.calls.into_iter().map(Call::cut_off).collect(), ..self }
            }
            // A history that holds a refused turn would be refused again.
            Finish::Refused(_) => Self { messages: Vec::new(), calls: Vec::new(), ..self },
            Finish::Done => self,
        }
    }
}

pub(super) fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// Providers hold a name that the model made up to the same rule as a real one.
pub(super) fn legal_name(name: &str) -> String {
    match name {
        "" => "unnamed".to_owned(),
        name => name.chars().take(64).map(|c| if is_word_character(c) { c } else { '_' }).collect(),
    }
}

/// Gives the arguments as an object. Even where they travel as text, servers such as llama.cpp parse the
/// arguments in the history.
fn as_object(arguments: &str) -> Box<RawValue> {
    let as_written = serde_json::from_str::<Box<RawValue>>(arguments).ok();
    as_written.filter(|json| json.get().starts_with('{')).unwrap_or_else(|| {
        raw(&crate::engine::ext::repaired_arguments(arguments).unwrap_or_else(|| serde_json::json!({})))
    })
}
