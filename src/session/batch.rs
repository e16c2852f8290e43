//! The results of several calls.

use serde_json::Value;

use crate::tool::Outcome;
use crate::wire::{self, Format};

/// One outcome for each call that was given, in the same order.
#[derive(Debug, Clone)]
#[must_use = "a failed call is reported in its outcome"]
pub struct Batch(pub(super) Vec<Outcome>);

impl Batch {
    /// The outcomes, in the order of the calls.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.0
    }

    /// The outcomes, owned.
    pub fn into_outcomes(self) -> Vec<Outcome> {
        self.0
    }

    /// The messages to append to the conversation, after the model's own.
    pub fn messages(&self, format: Format) -> Vec<Value> {
        wire::messages(format, &self.0)
    }
}
