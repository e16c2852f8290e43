//! Where the command line finds its configuration, and keeps its data.

use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use crate::RackBuilder;
use crate::engine::ext::Folder;
use crate::sys::user_folders;

/// Whether a command can run the programs that a `tools.yaml` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Inspect,
    Run,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The rack's own data folder, or else the user's.
pub(super) fn data_dir(rack: &RackBuilder) -> Result<PathBuf, Stop> {
    let named = rack.given_data_dir().map(Path::to_owned).or_else(|| variable("TOOLRACK_HOME"));
    let folder = named.or_else(|| Some(user_folders::data()?.join("toolrack")));
    folder.ok_or_else(|| Stop::unusable("there is no home folder to keep data in: set TOOLRACK_HOME"))
}

/// Gives `rack` its [data folder](data_dir). A user with no home folder can still work without one.
pub(super) fn with_data_dir(rack: RackBuilder) -> RackBuilder {
    let Ok(data_dir) = data_dir(&rack) else { return rack };
    rack.data_dir(data_dir)
}

/// The folders of configuration that the flags name, or else `TOOLRACK_CONFIG`.
pub(super) fn named(flags: &[PathBuf]) -> Vec<PathBuf> {
    match variable("TOOLRACK_CONFIG").filter(|_| flags.is_empty()) {
        Some(list) => std::env::split_paths(&list).filter(|folder| !folder.as_os_str().is_empty()).collect(),
        None => flags.to_vec(),
    }
}

/// [Adds](add_folders) the folders to `rack`, and makes sure that they may be used for this `purpose`. Files
/// that nobody has accepted can still be inspected, and the rack then starts nothing.
pub(super) fn configure(rack: RackBuilder, flags: &[PathBuf], purpose: Purpose) -> Result<RackBuilder, Stop> {
    let mut rack = add_folders(rack, flags)?;
    let data_dir = data_dir(&rack).ok();
    if purpose == Purpose::Run {
        rack.ensure_accepted(data_dir.as_deref()).map_err(console::report_build_error)?;
    } else if let Some(objections) = rack.allow_unaccepted(data_dir.as_deref())? {
        for objection in &objections {
            console::note(format!("{}: {}", objection.file(), objection.message()));
        }
        console::note("this folder is not trusted, so no tool runs here; the `trust` command changes that");
    }
    Ok(rack)
}

/// Adds the named folders to `rack`. If none is named and the rack has none of its own, it adds the user's
/// folder and then the current one.
pub(super) fn add_folders(mut rack: RackBuilder, flags: &[PathBuf]) -> Result<RackBuilder, Stop> {
    let named = named(flags);
    // Neither default is wanted then: the user's folder is written for other tools, and the current one would
    // hide the lock file.
    if !named.is_empty() || !rack.folders().is_empty() {
        return Ok(named.into_iter().fold(rack, RackBuilder::config_dir));
    }
    let users = user_folders::config().map(|folder| folder.join("toolrack"));
    if let Some(folder) = users.filter(|folder| folder.is_dir()) {
        rack = rack.config_dir(folder);
    }
    let here = Path::new(".")
        .canonicalize()
        .map_err(|error| Stop::Unusable(format!("cannot use the current folder: {error}")))?;
    if rack.folders().iter().any(|folder| folder.path.canonicalize().is_ok_and(|path| path == here)) {
        return Ok(rack);
    }

    let trusted = Folder::is_trusted(&here, data_dir(&rack).ok().as_deref())?;
    rack.folders().push(Folder { path: ".".into(), trusted, was_found: true });
    Ok(rack)
}
