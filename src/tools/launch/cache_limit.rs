//! Keeps the caches of all projects within one limit.
//!
//! A cache can be fetched again, so the ones that were used longest ago are removed, with a warning.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::caches::SESSION_PREFIX;
use crate::Context;
use crate::sys::disk::{MIB, remove_tree, space_taken};
use crate::sys::scratch;

/// The folder is the user's and no one project's, so its limit is a variable and not a setting.
const VARIABLE: &str = "TOOLRACK_CACHE_MIB";
const DEFAULT_MIB: u64 = 20 << 10;

/// Measuring walks every file, so it is done only this often.
const PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

/// This file holds the limit that was last applied, and its time says when.
const STAMP: &str = "measured";

/// What a project's folder is called while it is removed, so that no session finds half a cache.
const REMOVED: &str = "removed";

/// Removes projects' caches from `all` until the rest fit, if that is due.
pub(super) fn apply(all: &Path, ctx: &Context) {
    let given = ctx.var(VARIABLE).filter(|given| !given.is_empty());
    let Ok(most) = given.map_or(Ok(DEFAULT_MIB), |given| given.trim().parse()) else {
        return ctx.warn(format!("no caches are removed, since {VARIABLE} is not a whole number of MiB"));
    };
    let stamp = all.join(STAMP);
    let age = stamp.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
    let is_fresh = age.is_some_and(|age| age < PERIOD)
        && fs::read_to_string(&stamp).is_ok_and(|applied| applied == most.to_string());
    if is_fresh || fs::write(&stamp, most.to_string()).is_err() {
        return;
    }

    let projects: Vec<_> =
        oldest_first(all).into_iter().map(|folder| (space_taken(&folder), folder)).collect();
    let mut total: u64 = projects.iter().map(|(size, _)| size).sum();
    for (size, folder) in projects {
        if total <= most.saturating_mul(MIB) || scratch::is_in_use(&folder, SESSION_PREFIX) {
            continue;
        }
        let removed = folder.with_extension(REMOVED);
        let (shown, mib) = (folder.display(), size.div_ceil(MIB));
        let why =
            format!("the sandbox's caches take more than the limit of {most} MiB, which {VARIABLE} sets");
        match fs::rename(&folder, &removed).and_then(|()| remove_tree(&removed)) {
            Ok(()) => {
                total -= size;
                ctx.warn(format!("removed the {mib} MiB of {shown}, since {why}"));
            }
            Err(cause) => ctx.warn(format!("{why}, and {shown} cannot be removed: {cause}")),
        }
    }
}

/// The projects' folders. Each session makes a folder in its project's, which sets the time of that.
fn oldest_first(all: &Path) -> Vec<PathBuf> {
    let is_project = |path: &Path| {
        let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
        let is_ours = path.extension().is_none_or(|extension| extension == REMOVED);
        is_ours && name.len() == 16 && name.iter().all(u8::is_ascii_hexdigit)
    };
    let dated = |entry: fs::DirEntry| {
        let found = entry.metadata().ok().filter(|found| found.is_dir() && is_project(&entry.path()))?;
        Some((found.modified().ok()?, entry.path()))
    };
    let mut projects: Vec<_> = fs::read_dir(all).into_iter().flatten().flatten().filter_map(dated).collect();
    projects.sort();
    projects.into_iter().map(|(_, folder)| folder).collect()
}
