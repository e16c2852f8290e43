//! Gathers the objections to a command, and words the verdict.

use crate::{Approval, Verdict};

const MAX_SHOWN: usize = 5;

/// The findings of the strictest kind so far.
#[derive(Default)]
pub(super) struct Findings {
    approval: Approval,
    reasons: Vec<String>,
    has_more: bool,
}

impl Findings {
    /// Adds a finding. `why` is worded to follow the `command`.
    pub(super) fn add(&mut self, approval: Approval, command: &str, why: &str) {
        if approval > self.approval {
            *self = Self { approval, ..Self::default() };
        }
        let reason = format!("`{command}` {why}");
        if approval < self.approval || self.reasons.contains(&reason) {
        } else if self.reasons.len() < MAX_SHOWN {
            self.reasons.push(reason);
        } else {
            self.has_more = true;
        }
    }

    pub(super) fn verdict(self) -> Verdict {
        let reason = self.reasons.join("; ") + if self.has_more { "; and more" } else { "" };
        match self.approval {
            Approval::Allow => Verdict::allow(),
            Approval::Ask => Verdict::ask(reason),
            Approval::Deny => Verdict::deny(reason),
        }
    }
}
