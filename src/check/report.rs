//! What a check found.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{render, sarif};
use crate::Diagnostic;

/// Every problem that a [`Check`](super::Check) found. It displays as rustc would show them.
#[derive(Clone)]
#[must_use = "a report may hold errors"]
pub struct Report {
    pub(super) diagnostics: Vec<Diagnostic>,
    /// The files' texts, to quote from.
    pub(super) texts: BTreeMap<Arc<str>, Option<String>>,
}

/// How a [`Report`] is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// As rustc would, with the lines quoted.
    #[default]
    Human,
    /// `{"diagnostics": [..]}`
    Json,
    /// Annotations for GitHub Actions.
    Github,
    /// SARIF 2.1.0.
    Sarif,
}

impl Report {
    pub(crate) fn new(mut diagnostics: Vec<Diagnostic>, texts: BTreeMap<Arc<str>, Option<String>>) -> Self {
        Diagnostic::sort(&mut diagnostics);
        Self { diagnostics, texts }
    }

    /// The problems, in the order of the files.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether any problem is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Whether there is no problem at all, not even a warning.
    pub fn is_clean(&self) -> bool {
        self.diagnostics.is_empty()
    }

    /// The report as text.
    pub fn render(&self, format: ReportFormat) -> String {
        match format {
            ReportFormat::Human => render::human(self, false),
            ReportFormat::Json => format!("{:#}\n", serde_json::json!({ "diagnostics": self.diagnostics })),
            ReportFormat::Github => render::github(&self.diagnostics),
            ReportFormat::Sarif => sarif::render(self),
        }
    }

    /// The human form, in a terminal's colours.
    #[cfg(feature = "cli")]
    pub(crate) fn coloured(&self) -> String {
        render::human(self, true)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(ReportFormat::Human))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.diagnostics).finish()
    }
}
