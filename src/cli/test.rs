//! `test`: the tests of `tools.test.yaml`.

use super::console::{self, Stop};
use super::flags::{IfGiven, Shared};
use super::{folders, signals};
use crate::{RackBuilder, TestError, TestFormat, Tests};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Run only the test of this name, or else those that have it in theirs
    name: Option<String>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also run the tests with `live: true`, which get the network and your variables
    #[arg(long)]
    live: bool,
    /// Fill in a test's missing `http` from the real service; a request that writes needs --yes too
    #[arg(long)]
    record: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
    Junit,
    Github,
}

pub(super) async fn run(flags: Flags, shared: &Shared, rack: RackBuilder) -> Result<(), Stop> {
    let shapes_session = shared.narrows_tools() || shared.require_env || shared.token_budget.is_some();
    if shapes_session || shared.audit.is_some() || shared.yes_outside_sandbox {
        return Err(Stop::unusable(
            "each test says what its session has: leave out --toolset, --disable, --require-env, --token-budget, \
             --audit and --yes-outside-sandbox",
        ));
    }
    let rack = folders::add_folders(folders::with_data_dir(rack), &shared.config)?;
    let tests = rack.test().for_an_application().live(flags.live).record(flags.record).assume_yes(shared.yes);
    // A tool's processes have groups of their own, so a signal's usual effect would leave them running.
    let mut codes = signals::exit_codes()?;
    let report = tokio::select! {
        biased;
        Some(code) = codes.recv() => return Err(Stop::Exit(code)),
        report = tests.if_given(flags.name, Tests::named).run() => report,
    };
    let report = report.map_err(|error| match error {
        TestError::Build(error) => console::report_build_error(error),
        error => error.into(),
    })?;
    let format = match flags.format {
        Format::Human => TestFormat::Human,
        Format::Json => TestFormat::Json,
        Format::Junit => TestFormat::Junit,
        Format::Github => TestFormat::Github,
    };
    console::finish(console::print(&report.render(format)), !report.is_success())
}
