//! `trust`: lets the `tools.yaml` of the current folder run programs.

use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use super::places;
use crate::RackBuilder;
use crate::store::trust;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Stop trusting the folder
    #[arg(long)]
    revoke: bool,
}

pub(super) fn run(flags: &Flags, named: &[PathBuf], rack: &RackBuilder) -> Result<(), Stop> {
    set(named.last().map_or(Path::new("."), PathBuf::as_path), !flags.revoke, rack)
}

pub(super) fn set(folder: &Path, trusted: bool, rack: &RackBuilder) -> Result<(), Stop> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    let real = real.ok_or_else(|| {
        Stop::Unusable(format!("{} is not a folder: name the one that holds tools.yaml", folder.display()))
    })?;
    trust::set(&places::data_dir(rack)?, &real, trusted)?;
    console::tell(if trusted { "trusted" } else { "no longer trusted" }, real.display());
    Ok(())
}
