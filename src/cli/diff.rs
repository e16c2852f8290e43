//! `diff`: what differs from a lock file.

use std::path::PathBuf;

use super::console::{self, Stop};
use super::flags::Shared;
use super::{check, lock};
use crate::{DiffFormat, RackBuilder};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The lock file to compare with, such as the base branch's
    #[arg(value_name = "OLD")]
    old: PathBuf,
    /// How to write the changes
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Compare with the compiled tools that tools.lock.json records, not with this program's
    #[arg(long)]
    tools_from_lock: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
    Markdown,
}

pub(super) async fn run(flags: &Flags, shared: &Shared, rack: RackBuilder) -> Result<(), Stop> {
    lock::refuse_choice(shared)?;
    let check = check::prepare(rack, shared, flags.tools_from_lock)?;
    let diff = check.diff(&flags.old).await.map_err(console::report_build_error)?;
    console::print(&diff.render(match flags.format {
        Format::Human => DiffFormat::Human,
        Format::Json => DiffFormat::Json,
        Format::Markdown => DiffFormat::Markdown,
    }))
}
