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
    /// Fail unless tools.lock.json is there and up to date
    #[arg(long)]
    locked: bool,
    /// Also fail on what breaks or widens this lock file, such as the base branch's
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

pub(super) async fn run(flags: Flags, shared: Shared, mut rack: RackBuilder) -> Result<(), Stop> {
    if flags.tools_from_lock {
        // Whether a folder needs trust must not depend on what this program embeds.
        rack = rack.without_packs();
    }
    if let Ok(data_dir) = folders::data_dir(&rack) {
        rack = rack.data_dir(data_dir);
    }
    let rack = folders::configure(rack, &shared.config, Purpose::Inspect)?;
    let check = rack.check().locked(flags.locked).tools_from_lock(flags.tools_from_lock);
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
