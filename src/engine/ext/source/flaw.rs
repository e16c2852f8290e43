//! A mistake in an entry, before it is given its place in a file.

use crate::engine::tool::Origin;
use crate::{Code, Diagnostic, Severity};

/// A problem found by code that sees values but not files. Its caller gives it a place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub(crate) severity: Severity,
    pub(crate) code: Code,
    /// A JSON pointer to the guilty value, from the entry that was examined: `/command/2`.
    pub(crate) pointer: String,
    pub(crate) message: String,
    pub(crate) help: String,
    /// Whether to point at the key, where the value would otherwise be pointed at.
    pub(in crate::engine) is_on_key: bool,
}

impl Flaw {
    pub(crate) fn error(
        code: Code,
        pointer: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Error,
            code,
            pointer: pointer.into(),
            message: message.into(),
            help: help.into(),
            is_on_key: false,
        }
    }

    pub(crate) fn warning(
        code: Code,
        pointer: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, pointer, message, help) }
    }

    /// Points at the key, for a value that may be a secret or is not what is wrong.
    pub(crate) fn on_key(self) -> Self {
        Self { is_on_key: true, ..self }
    }

    /// Returns the mistake in a time such as `30s`, which is found at the pointer `at`, if it has one.
    pub(crate) fn in_time(text: &str, at: &str) -> Option<Self> {
        crate::engine::config::policy::verify::time(text, at)
    }

    pub(crate) fn at(self, origin: Origin) -> Diagnostic {
        Diagnostic {
            severity: self.severity,
            ..Diagnostic::error(self.code, origin, self.message, self.help)
        }
    }
}
