//! `trust`: accepts what a folder holds now, and what commands have changed there.

use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use super::folders;
use crate::engine::ext::Folder;
use crate::{BuildError, RackBuilder, StoreError};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Stop trusting the folder
    #[arg(long)]
    revoke: bool,
}

pub(super) fn run(flags: &Flags, named: &[PathBuf], rack: &RackBuilder) -> Result<(), Stop> {
    let folder = named.last().map_or(Path::new("."), PathBuf::as_path);
    if flags.revoke {
        let real = real_folder(folder)?;
        Folder::distrust(&real, &folders::data_dir(rack)?)?;
        console::tell("no longer trusted", real.display());
        return Ok(());
    }
    accept(folder, named, rack).map(Accepted::tell)
}

/// Trusts `folder` as it would be read with the `named` folders.
pub(super) fn accept(folder: &Path, named: &[PathBuf], rack: &RackBuilder) -> Result<Accepted, Stop> {
    let real = real_folder(folder)?;
    let mut rack = rack.clone().data_dir(folders::data_dir(rack)?);
    // A folder needs trust only when it is found as the current one, so it is read here as if it had not been
    // named.
    let is_folder = |layer: &PathBuf| layer.canonicalize().is_ok_and(|layer| layer == real);
    let flags = if named.last().is_some_and(is_folder) { &named[..named.len() - 1] } else { named };
    rack = folders::add_folders(rack, flags)?;
    rack.folders().retain(|layer| !layer.was_found);
    let lines = rack.trust_from(&real, Path::new(".")).map_err(|error| match error {
        BuildError::Store(StoreError::Busy { path }) => Stop::Unusable(format!(
            "a model's command is running that could write {}, so nothing was accepted: end it first, or keep \
             the data folder out of the writable ones",
            path.display()
        )),
        error => console::report_build_error(error),
    })?;
    Ok(Accepted { folder: real, lines })
}

/// A folder that has been trusted, with what is new in it.
pub(super) struct Accepted {
    folder: PathBuf,
    lines: Vec<String>,
}

impl Accepted {
    pub(super) fn tell(self) {
        console::tell_each("accepted", self.lines.iter().map(|line| console::one_line(line)));
        console::tell("trusted", self.folder.display());
    }
}

fn real_folder(folder: &Path) -> Result<PathBuf, Stop> {
    folder.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(|| {
        Stop::Unusable(format!("{} is not a folder: name the one that holds tools.yaml", folder.display()))
    })
}
