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
    /// The place in another file that it is about, which is shown in the place of the pointer's.
    elsewhere: Option<Origin>,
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
            elsewhere: None,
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

    /// Points at a place in a file that the entry names.
    pub(crate) fn in_file(self, origin: Origin) -> Self {
        Self { elsewhere: Some(origin), ..self }
    }

    /// Returns the place in another file that it is about, if there is one.
    pub(crate) fn place(&self) -> Option<&Origin> {
        self.elsewhere.as_ref()
    }

    /// Returns the mistake in a time such as `30s`, which is found at the pointer `at`, if it has one.
    pub(crate) fn in_time(text: &str, at: &str) -> Option<Self> {
        crate::engine::config::policy::verify::time(text, at)
    }

    pub(crate) fn at(self, origin: Origin) -> Diagnostic {
        Diagnostic {
            severity: self.severity,
            ..Diagnostic::error(self.code, self.elsewhere.unwrap_or(origin), self.message, self.help)
        }
    }
}
