//! What `result` makes of a tool's JSON.
//!
//! The catalog works the layers of YAML out to a [`LockedResult`]: one stage for the tool, and one for each view on
//! the way to it. Both the lock and the [`Shaper`] are made from that value alone, so they cannot disagree.

mod locked;
pub(in crate::engine) mod schema;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use self::locked::LockedResult;
use crate::sys::json::filter::{FilterError, MAX_DEPTH, filter};
use crate::sys::json::paths::{Paths, Selection};
use crate::sys::json::pointer::steps;

/// The most bytes of a result that can be shaped.
pub(in crate::engine) const MAX_INPUT: usize = 64 << 20;

/// What stands for a text of a tool's that `omit` cannot be applied to.
pub(in crate::engine) const WITHHELD: &str = "[withheld, since it could hold what the tool's `result` omits]";

/// What YAML makes of one tool's results, if anything.
#[derive(Clone, Default)]
pub(in crate::engine) struct ResultShape(pub(in crate::engine) Option<Arc<Shaper>>);

pub(in crate::engine) struct Shaper {
    locked: LockedResult,
    pub(in crate::engine) stages: Vec<Stage>,
    /// The keys that no error may show. There are none unless something is omitted.
    hidden_keys: Option<Paths>,
}

/// One `pick`, then `fields`, then `omit`.
pub(in crate::engine) struct Stage {
    pointer: String,
    pub(in crate::engine) pick: Vec<String>,
    fields: Option<Paths>,
    omit: Option<Paths>,
}

/// Why a result cannot be shown, in words that follow "its result". They quote nothing of it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(in crate::engine) enum Unshapable {
    #[error("is not JSON (at byte {0}), and the tool's `result` shows nothing else")]
    NotJson(usize),
    #[error("has no JSON text, and the tool's `result` shows nothing else")]
    NoText,
    #[error("is over {} MiB, which is more than the tool's `result` can shape", MAX_INPUT >> 20)]
    TooLong,
    #[error("is nested over {MAX_DEPTH} levels deep, which is more than the tool's `result` can shape")]
    TooDeep,
    #[error("has nothing at `{0}`, which the tool's `result` picks")]
    NothingAt(String),
    #[error("is no object or array, so it has none of the `fields` that the tool's `result` keeps")]
    NoFields,
}

impl From<LockedResult> for ResultShape {
    fn from(locked: LockedResult) -> Self {
        if locked == LockedResult::default() {
            return Self(None);
        }
        let stages = locked.stages().map(Stage::new).collect();
        let hidden_keys = Some(locked.hidden_keys()).filter(|keys| !keys.is_empty()).map(Paths::from_iter);
        Self(Some(Arc::new(Shaper { locked, stages, hidden_keys })))
    }
}

impl From<ResultShape> for LockedResult {
    fn from(shape: ResultShape) -> Self {
        shape.0.map(|shaper| shaper.locked.clone()).unwrap_or_default()
    }
}

impl Shaper {
    /// Whether something is omitted, so that no text of the tool's may be shown unread.
    pub(in crate::engine) fn omits(&self) -> bool {
        self.hidden_keys.is_some()
    }

    /// Shapes the JSON of a call that succeeded. It frees `json` as soon as the first stage has read it.
    pub(in crate::engine) fn success(&self, json: String) -> Result<String, Unshapable> {
        if json.len() > MAX_INPUT {
            return Err(Unshapable::TooLong);
        }
        self.stages.iter().try_fold(json, |json, stage| stage.apply(&json))
    }

    /// What may be shown of something that a failing tool said, if anything may. An error has a form of its own, so
    /// the last key of each omitted path is removed wherever it stands.
    pub(in crate::engine) fn failure(&self, text: &str) -> Option<String> {
        let Some(keys) = &self.hidden_keys else { return Some(text.to_owned()) };
        let json = filter(text, &[], Selection::without_keys(keys)).ok()?;
        json.starts_with(['{', '[']).then_some(json)
    }
}

impl Stage {
    fn new(written: &LockedResult) -> Self {
        Self {
            pointer: written.pick.clone(),
            pick: steps(&written.pick).collect(),
            fields: written.fields.as_ref().map(Paths::from_iter),
            omit: (!written.omit.is_empty()).then(|| written.omit.iter().collect()),
        }
    }

    pub(in crate::engine) fn selection(&self) -> Selection<'_> {
        Selection::new(self.fields.as_ref(), self.omit.as_ref())
    }

    fn apply(&self, json: &str) -> Result<String, Unshapable> {
        filter(json, &self.pick, self.selection()).map_err(|error| match error {
            FilterError::NotJson(at) => Unshapable::NotJson(at),
            FilterError::TooDeep => Unshapable::TooDeep,
            FilterError::NothingPicked => Unshapable::NothingAt(self.pointer.clone()),
            FilterError::NoFields => Unshapable::NoFields,
        })
    }
}
