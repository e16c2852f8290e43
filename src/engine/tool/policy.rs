//! A tool's judgements: of a call before it runs, and of its own configuration.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a call may run. A stricter value compares as greater.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// It runs.
    #[default]
    Allow,
    /// It runs if someone agrees.
    Ask,
    /// It never runs.
    Deny,
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        })
    }
}

/// Whether one call may run, and why. A tool's `assess` function returns it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub(in crate::engine) approval: Approval,
    pub(in crate::engine) reason: String,
    pub(in crate::engine) rule: Option<String>,
    /// Whether the call would run outside the sandbox, which takes a yes of its own.
    pub(in crate::engine) leaves_sandbox: bool,
    /// Whether the call would need approval inside the sandbox too.
    pub(in crate::engine) asks_inside_sandbox: bool,
}

impl Verdict {
    fn new(approval: Approval, reason: String) -> Self {
        Self {
            approval,
            reason,
            rule: None,
            leaves_sandbox: false,
            asks_inside_sandbox: approval == Approval::Ask,
        }
    }

    /// Nothing in the call needs approval.
    pub fn allow() -> Self {
        Self::new(Approval::Allow, String::new())
    }

    /// Someone must agree first.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self::new(Approval::Ask, reason.into())
    }

    /// The call must not run.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::new(Approval::Deny, reason.into())
    }

    /// Says in words which calls an answer of "always" would allow: those whose verdict has this
    /// same rule. Without one, it allows only calls with exactly the same arguments.
    #[must_use]
    pub fn with_rule(mut self, rule: impl Into<String>) -> Self {
        self.rule = Some(rule.into());
        self
    }

    /// Allow, ask or deny.
    pub fn approval(&self) -> Approval {
        self.approval
    }

    /// Why; empty for a call that is simply allowed.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Probably a mistake, but the configuration works.
    Warning,
    /// The configuration must not be used.
    Error,
}

/// Something that a tool's `lint` function found wrong with its configuration.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub(in crate::engine) severity: Severity,
    pub(in crate::engine) message: String,
    pub(in crate::engine) help: String,
    /// It holds only if no tool or toolset has this name, which a `lint` cannot see.
    pub(in crate::engine) unless_known: Option<String>,
}

impl Finding {
    /// A finding that fails the check: what is wrong, and how to fix it.
    pub fn error(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), help: help.into(), unless_known: None }
    }

    /// A finding that is only reported: what is wrong, and how to fix it.
    pub fn warning(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message, help) }
    }
}
