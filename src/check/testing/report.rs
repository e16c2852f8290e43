//! What a run of the tests found.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::Serialize;

use super::render;
use crate::engine::ext::inspect::Origin;
use crate::{Diagnostic, Report};

/// How each of the [`Tests`](super::Tests) went. It displays as the `test` command shows it.
#[derive(Clone)]
#[must_use = "a report may hold failures"]
pub struct TestReport {
    /// What is wrong with the files. If that is an error, no test has run.
    pub(super) problems: Report,
    pub(super) tests: Vec<TestResult>,
}

/// How a [`TestReport`] is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TestFormat {
    /// A line for each test, and then what each failure expected and got.
    #[default]
    Human,
    /// `{"passed", "failed", "skipped", "tests": [..], "diagnostics": [..]}`
    Json,
    /// JUnit's XML.
    Junit,
    /// Annotations for GitHub Actions.
    Github,
}

#[derive(Clone)]
pub(super) struct TestResult {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) status: TestStatus,
    pub(super) findings: Findings,
    pub(super) duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TestStatus {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Default)]
pub(super) struct Findings {
    pub(super) failures: Vec<Failure>,
    /// What the user has to know, whether the test has passed or not.
    pub(super) notes: Vec<String>,
}

/// One way in which a test has failed.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) origin: Origin,
    pub(super) message: String,
    /// What was expected, and what happened.
    pub(super) comparison: Option<Box<[String; 2]>>,
    pub(super) help: Option<String>,
}

impl Failure {
    pub(super) fn new(origin: Origin, message: impl Into<String>) -> Self {
        Self { origin, message: message.into(), comparison: None, help: None }
    }

    pub(super) fn comparing(self, expected: impl Display, actual: impl Display) -> Self {
        Self { comparison: Some(Box::new([expected.to_string(), actual.to_string()])), ..self }
    }

    pub(super) fn helping(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl Findings {
    /// Takes a test's own mistakes as its failures, and its warnings as notes.
    pub(super) fn of_mistakes(mistakes: &[Diagnostic]) -> Self {
        let (errors, warnings): (Vec<_>, Vec<_>) = mistakes.iter().partition(|mistake| mistake.is_error());
        let failure =
            |error: &Diagnostic| Failure::new(error.origin().clone(), error.message()).helping(error.help());
        Self {
            failures: errors.into_iter().map(failure).collect(),
            notes: warnings.into_iter().map(ToString::to_string).collect(),
        }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.failures.extend(more.failures);
        self.notes.extend(more.notes);
    }

    /// Every text that may quote a call or its result.
    pub(super) fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let of_failures = self.failures.iter_mut().flat_map(|Failure { message, comparison, .. }| {
            comparison.iter_mut().flat_map(|pair| pair.iter_mut()).chain([message])
        });
        of_failures.chain(&mut self.notes)
    }
}

impl TestReport {
    /// Whether the files have no error, and no test has failed.
    pub fn is_success(&self) -> bool {
        !self.problems.has_errors() && self.failed() == 0
    }

    /// How many tests have passed.
    pub fn passed(&self) -> usize {
        self.count(TestStatus::Passed)
    }

    /// How many tests have failed.
    pub fn failed(&self) -> usize {
        self.count(TestStatus::Failed)
    }

    /// How many tests were not run, since they are live.
    pub fn skipped(&self) -> usize {
        self.count(TestStatus::Skipped)
    }

    /// What is wrong with the files as a whole. If one of these is an error, no test has run.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.problems.diagnostics()
    }

    /// The report as text.
    pub fn render(&self, format: TestFormat) -> String {
        match format {
            TestFormat::Human => render::human(self),
            TestFormat::Json => render::json(self),
            TestFormat::Junit => render::junit(self),
            TestFormat::Github => render::github(self),
        }
    }

    fn count(&self, status: TestStatus) -> usize {
        self.tests.iter().filter(|test| test.status == status).count()
    }
}

impl Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(TestFormat::Human))
    }
}

impl fmt::Debug for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
