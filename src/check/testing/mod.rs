//! Runs the tests of `tools.test.yaml`, with no network and no secret.
//!
//! `file` reads the tests and `mistakes` judges them, which is all that a check needs. A run loads the rack once.
//! `runner` then takes each test through the sessions that `sessions` opens, with `stand_ins` for its variables and
//! `network` for its requests. `record` and `edit` fill in a test's `http` from the real service.

mod edit;
mod file;
mod json;
mod keys;
mod mistakes;
mod network;
mod record;
mod render;
mod report;
mod runner;
mod sessions;
mod stand_ins;
mod yaml;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::file::TESTS_FILE;
use self::file::{Case, TestFile};
use self::report::{Findings, TestResult, TestStatus};
pub use self::report::{TestFormat, TestReport};
use self::runner::Runner;
use self::sessions::{Limits, Sessions};
use crate::engine::ext;
use crate::engine::ext::Folder;
use crate::engine::ext::inspect::{Inspection, Inspector};
use crate::sys::scratch::Scratch;
use crate::sys::text::name::hint;
use crate::sys::text::show::excerpt;
use crate::{BuildError, Code, Diagnostic, RackBuilder, Report};

/// The texts of files, to quote from, by their names in a message.
type Texts = BTreeMap<Arc<str>, Option<String>>;

/// A run of the tests in each configuration folder's `tools.test.yaml`, as `toolrack test` makes it.
/// [`RackBuilder::test`] starts one.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> Result<(), toolrack::TestError> {
/// let report = toolrack::Rack::builder().tools(toolrack::Builtins).config_dir("conf").test().run().await?;
/// assert!(report.is_success(), "{report}");
/// # Ok(()) }
/// ```
#[must_use = "tests do nothing until they are run"]
#[derive(Debug)]
pub struct Tests {
    rack: RackBuilder,
    options: Options,
}

#[derive(Debug, Default)]
struct Options {
    name: Option<String>,
    root: Option<PathBuf>,
    runs_live: bool,
    records: bool,
    assumes_yes: bool,
    is_for_an_application: bool,
}

/// Why tests could not be run. A mistake in a file is no such error, and is in the report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TestError {
    /// The tools that were given in code cannot be in one rack, or a file needs trust.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// No test has the name that was asked for.
    #[error("no test has `{name}` in its name{hint}")]
    #[non_exhaustive]
    NoMatch {
        /// The name.
        name: String,
        #[doc(hidden)]
        hint: String,
    },
    /// The temporary folder that stands in for the data folder cannot be made.
    #[error("cannot make a temporary folder for the tests: {0}")]
    Folder(#[source] std::io::Error),
}

impl RackBuilder {
    /// Starts a run of the tests in the configuration's folders. Give the rack the state that its tools take.
    pub fn test(self) -> Tests {
        Tests { rack: self, options: Options::default() }
    }
}

impl Tests {
    /// Runs only the test that has this name, or if there is none, those that have it in theirs.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// Sets the root folder of the tests' sessions. The default is the process's current one.
    pub fn root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.root = Some(folder.into());
        self
    }

    /// Sets whether the tests with `live: true` run too. They get the rack's variables and the network.
    pub fn live(mut self, live: bool) -> Self {
        self.options.runs_live = live;
        self
    }

    /// Sets whether each test that makes requests and has no `http` gets that from the real service, in its file.
    pub fn record(mut self, record: bool) -> Self {
        self.options.records = record;
        self
    }

    /// Sets whether a call that asks is approved, and a request that writes is recorded.
    pub fn assume_yes(mut self, yes: bool) -> Self {
        self.options.assumes_yes = yes;
        self
    }

    /// Has the tools offered as they are to a program that drives the command line.
    #[cfg(feature = "cli")]
    pub(crate) fn for_an_application(mut self) -> Self {
        self.options.is_for_an_application = true;
        self
    }

    /// Runs the tests, one after the other.
    ///
    /// # Errors
    /// If the rack cannot be built for another reason than a mistake in a file, or no test has the name that was given.
    pub async fn run(self) -> Result<TestReport, TestError> {
        let Self { rack: mut builder, options } = self;
        let folders = builder.folders().clone();
        let scratch = builder.given_data_dir().map(|_| Scratch::new(&std::env::temp_dir(), "toolrack-test-"));
        let scratch = scratch.transpose().map_err(TestError::Folder)?;
        let mut rack = match builder.clone().hook(Limits::hook()).build().await {
            Ok(rack) => rack,
            Err(BuildError::Config { diagnostics })
                if diagnostics.iter().all(|it| it.code() != Code::Untrusted) =>
            {
                return report_configuration(builder, diagnostics);
            }
            Err(error) => return Err(error.into()),
        };
        rack.set_apart(scratch.as_ref().map(Scratch::path));
        let sessions = Sessions::new(rack, options.root.clone(), options.is_for_an_application);
        let mut runner = Runner { sessions, assumes_yes: options.assumes_yes };
        let report = options.run(&folders, &mut runner).await;
        runner.sessions.close().await;
        report
    }
}

/// What recording has found of each test, by its file and its index there.
type Recorded = HashMap<(Arc<str>, usize), Findings>;

impl Options {
    async fn run(&self, folders: &[Folder], runner: &mut Runner) -> Result<TestReport, TestError> {
        let mut suite = Suite::read(folders, runner);
        let mut recorded = Recorded::new();
        if self.records && suite.can_run() {
            recorded = record(&self.chosen(&suite)?, runner).await;
            // The tests run as their files now have them.
            suite = Suite::read(folders, runner);
        }
        if !suite.can_run() {
            suite.problems.extend(suite.mistakes.drain(..).flatten());
            return Ok(suite.report(Vec::new()));
        }
        let mut results = Vec::new();
        for (case, mistakes) in self.chosen(&suite)? {
            let started = Instant::now();
            let mut findings = Findings::of_mistakes(mistakes);
            findings.add(recorded.remove(&(Arc::clone(&case.file.name), case.index)).unwrap_or_default());
            let is_skipped = case.test.live && !self.runs_live;
            if findings.failures.is_empty() && !is_skipped {
                findings.add(runner.run(case).await);
            }
            let status = match findings.failures[..] {
                [] if is_skipped => TestStatus::Skipped,
                [] => TestStatus::Passed,
                _ => TestStatus::Failed,
            };
            let name = case.name().to_owned();
            results.push(TestResult {
                name,
                origin: case.at(""),
                status,
                findings,
                duration: started.elapsed(),
            });
        }
        Ok(suite.report(results))
    }

    /// Returns the tests that are asked for, each with its mistakes.
    fn chosen<'a>(&self, suite: &'a Suite) -> Result<Vec<(Case<'a>, &'a [Diagnostic])>, TestError> {
        let cases = || suite.files.iter().flat_map(TestFile::cases);
        let mut chosen: Vec<_> = cases().zip(suite.mistakes.iter().map(Vec::as_slice)).collect();
        if let Some(name) = &self.name {
            let is_whole = cases().any(|case| case.name() == name);
            chosen
                .retain(|(case, _)| if is_whole { case.name() == name } else { case.name().contains(name) });
            if chosen.is_empty() {
                return Err(TestError::NoMatch {
                    name: excerpt(name),
                    hint: hint(name, cases().map(Case::name)),
                });
            }
        }
        let diagnostics: Vec<_> = chosen.iter().filter_map(|(case, _)| self.lack_of_trust(*case)).collect();
        if diagnostics.is_empty() { Ok(chosen) } else { Err(BuildError::Config { diagnostics }.into()) }
    }

    /// A folder with no `tools.yaml` needs no trust to be loaded. Its tests could still choose what the user's own
    /// tools run, or where their secrets go.
    fn lack_of_trust(&self, case: Case<'_>) -> Option<Diagnostic> {
        let power = match case.test {
            _ if case.file.is_trusted => return None,
            test if test.live && !self.runs_live => return None,
            test if test.live => "a live test can run any tool",
            test if test.variables().next().is_some() => "a test's `env` can choose what runs",
            test if test.runs_call() && (self.records || self.assumes_yes) => {
                "this test would make a real call"
            }
            _ => return None,
        };
        let message = format!("{power}, and its folder is not trusted");
        Some(Diagnostic::error(
            Code::Untrusted,
            case.at(""),
            message,
            "read it, and then run the `trust` command there",
        ))
    }
}

/// The tests of all the folders.
struct Suite {
    files: Vec<TestFile>,
    /// What is wrong with the files as a whole.
    problems: Vec<Diagnostic>,
    /// What is wrong with each test, in the order of the files.
    mistakes: Vec<Vec<Diagnostic>>,
}

impl Suite {
    fn read(folders: &[Folder], runner: &Runner) -> Self {
        let mut problems = Vec::new();
        let files = file::read_all(folders, &mut problems);
        let catalog = &runner.sessions.catalog;
        let mistakes: Vec<_> = files.iter().flat_map(|file| mistakes::of(file, Some(catalog))).collect();
        if mistakes.is_empty() && !problems.iter().any(Diagnostic::is_error) {
            let usual =
                || folders.last().map_or_else(|| TESTS_FILE.into(), |folder| folder.path_of(TESTS_FILE));
            let path = files.last().map_or_else(usual, |file| file.path.clone());
            let help = format!("write one under `tests` in {TESTS_FILE}, in a configuration folder");
            problems.push(Diagnostic::error(
                Code::InvalidValue,
                ext::start_of(&path),
                "there is no test",
                help,
            ));
        }
        Self { files, problems, mistakes }
    }

    fn can_run(&self) -> bool {
        !self.problems.iter().any(Diagnostic::is_error)
    }

    fn report(self, tests: Vec<TestResult>) -> TestReport {
        let texts = self.files.into_iter().map(|file| (file.name, Some(file.text))).collect();
        TestReport { problems: Report::new(self.problems, texts), tests }
    }
}

/// Records the `chosen` tests that need it, and saves each file once.
async fn record(chosen: &[(Case<'_>, &[Diagnostic])], runner: &mut Runner) -> Recorded {
    let mut recorded = Recorded::new();
    for tests in chosen.chunk_by(|(one, _), (other, _)| std::ptr::eq(one.file, other.file)) {
        let file = tests[0].0.file;
        let mut recordings = Vec::new();
        for (case, _) in tests.iter().filter(|(_, mistakes)| !mistakes.iter().any(Diagnostic::is_error)) {
            let findings = recorded.entry((Arc::clone(&file.name), case.index)).or_default();
            recordings.extend(runner.record(*case, findings).await.map(|exchanges| (case.index, exchanges)));
        }
        let saved = if recordings.is_empty() { Ok(()) } else { edit::save(file, &recordings) };
        for (index, exchanges) in recordings {
            let findings = recorded.entry((Arc::clone(&file.name), index)).or_default();
            match &saved {
                Ok(()) => findings.notes.insert(0, format!("its `http` has been recorded in {}", file.name)),
                Err(why) => {
                    let case = Case { file, index, test: &file.tests[index] };
                    // The requests have been sent, and may be ones that should not be repeated.
                    let help =
                        format!("add it by hand, as `http: {}`", yaml::json(&serde_json::json!(exchanges)));
                    findings.failures.push(record::not_recorded(case, &why.to_string()).helping(help));
                }
            }
        }
    }
    recorded
}

/// Reports a configuration that does not load, with the mistakes of its tests.
fn report_configuration(
    builder: RackBuilder,
    mut diagnostics: Vec<Diagnostic>,
) -> Result<TestReport, TestError> {
    let inspector = Inspector::new(builder);
    let (rack, _) = inspector.read(|| inspector.records())?;
    // A line that holds a credential is quoted unless it is reported.
    super::secrets::find(rack.tools_yaml(), &mut diagnostics);
    let mut texts = rack.texts();
    find_mistakes(&rack, &mut diagnostics, &mut texts);
    Ok(TestReport { problems: Report::new(diagnostics, texts), tests: Vec::new() })
}

/// Reports all that is wrong with the tests of `rack` without running them, and adds their files to `texts`.
pub(super) fn find_mistakes(rack: &Inspection<'_>, diagnostics: &mut Vec<Diagnostic>, texts: &mut Texts) {
    for file in file::read_all(rack.layers(), diagnostics) {
        let catalog = Some(rack.catalog()).filter(|_| rack.is_whole());
        diagnostics.extend(mistakes::of(&file, catalog).into_iter().flatten());
        texts.insert(file.name, Some(file.text));
    }
}

/// The JSON Schema of the file, for an editor.
#[cfg(feature = "cli")]
pub(crate) fn json_schema() -> serde_json::Value {
    crate::engine::ext::editor_schema::<keys::TestsFile>()
}
