//! Where the command line finds its configuration, and keeps its data.

use std::path::{Path, PathBuf};

use super::console::{self, Stop};
use crate::RackBuilder;
use crate::engine::ext::Folder;

/// Whether a command can run the programs that a `tools.yaml` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Inspect,
    Run,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// toolrack's folder under the one that the variable `xdg` names, or else under `usual` at home.
fn user_folder(xdg: &str, usual: &str) -> Option<PathBuf> {
    let base = variable(xdg)
        .filter(|base| base.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(usual)))?;
    Some(base.join("toolrack"))
}

/// The rack's own data folder, or else the user's.
pub(super) fn data_dir(rack: &RackBuilder) -> Result<PathBuf, Stop> {
    let usual = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let named = rack.given_data_dir().map(Path::to_owned).or_else(|| variable("TOOLRACK_HOME"));
    let folder = named.or_else(|| user_folder("XDG_DATA_HOME", usual));
    folder.ok_or_else(|| Stop::Unusable("there is no home folder to keep data in: set TOOLRACK_HOME".into()))
}

/// The folders that the flags name, or else the environment.
pub(super) fn named(flags: &[PathBuf]) -> Vec<PathBuf> {
    let listed = variable("TOOLRACK_CONFIG").filter(|_| flags.is_empty());
    let listed =
        listed.iter().flat_map(std::env::split_paths).filter(|folder| !folder.as_os_str().is_empty());
    flags.iter().cloned().chain(listed).collect()
}

/// [Lays](lay) the folders over `rack`, and makes sure that they may be used for this `purpose`. What nobody
/// has accepted can still be inspected, and then starts nothing.
pub(super) fn configure(rack: RackBuilder, flags: &[PathBuf], purpose: Use) -> Result<RackBuilder, Stop> {
    let mut rack = lay(rack, flags)?;
    let data_dir = data_dir(&rack).ok();
    if purpose == Use::Run {
        rack.ensure_accepted(data_dir.as_deref()).map_err(console::unloadable)?;
    } else if let Some(objections) = rack.allow_unaccepted(data_dir.as_deref())? {
        for objection in &objections {
            console::tell("note", format!("{}: {}", objection.file(), objection.message()));
        }
        console::tell(
            "note",
            "this folder is not trusted, so no tool runs here; the `trust` command changes that",
        );
    }
    Ok(rack)
}

/// Lays the named folders over `rack`. If none is named, and it has none of its own, they are the
/// user's folder and then the current one.
pub(super) fn lay(mut rack: RackBuilder, flags: &[PathBuf]) -> Result<RackBuilder, Stop> {
    let named = named(flags);
    // The user's folder is written for other tools, and the current one would hide the lock file.
    if !named.is_empty() || !rack.folders().is_empty() {
        return Ok(named.into_iter().fold(rack, RackBuilder::config_dir));
    }
    if let Some(folder) = user_folder("XDG_CONFIG_HOME", ".config").filter(|folder| folder.is_dir()) {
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
