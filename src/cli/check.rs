//! `check`: every problem in the configuration.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::console::{self, Stop};
use super::flags::Shared;
use super::folders::{self, Purpose};
use crate::{Check, RackBuilder, ReportFormat, SessionError};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// How to write the problems
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// Also fail on what breaks or widens this lock file, such as the base branch's, unless tools.accepted lists it
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Check with the compiled tools that tools.lock.json records, not with this program's
    #[arg(long)]
    tools_from_lock: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
    Github,
    Sarif,
}

/// Starts a check of the folders that the flags name.
pub(super) fn prepare(program: RackBuilder, shared: &Shared, tools_from_lock: bool) -> Result<Check, Stop> {
    // With a lock's tools, whether a folder needs trust must not depend on what this program embeds.
    let rack = if tools_from_lock { program.clone().without_packs() } else { program.clone() };
    let rack = folders::configure(folders::with_data_dir(rack), &shared.config, Purpose::Inspect)?;
    Ok(rack.with_packs_of(program).check().tools_from_lock(tools_from_lock))
}

pub(super) async fn run(flags: Flags, shared: Shared, rack: RackBuilder) -> Result<(), Stop> {
    let check = prepare(rack, &shared, flags.tools_from_lock)?;
    let mut check = flags.against.into_iter().fold(check, Check::against);
    let report = check.report()?;
    let coloured = std::io::stdout().is_terminal() && console::wants_colour();
    let printed = match flags.format {
        Format::Human if coloured => console::print_as_is(&report.coloured()),
        Format::Human => console::print(&report.render(ReportFormat::Human)),
        Format::Json => console::print(&report.render(ReportFormat::Json)),
        Format::Github => console::print(&report.render(ReportFormat::Github)),
        Format::Sarif => console::print(&report.render(ReportFormat::Sarif)),
    };
    // The check covers every tool, but a flag that is given must not be passed over.
    if !report.has_errors()
        && (shared.toolset.is_some() || !shared.disable.is_empty() || shared.require_env)
        && let Err(error) = shared.choose(check.into_inert_builder().build().await?.session()).open().await
        && !matches!(error, SessionError::MissingState { .. })
    {
        return Err(error.into());
    }
    console::finish(printed, report.has_errors() || flags.deny_warnings && !report.is_clean())
}
