//! Moves and removes things at link-free paths, and never through a link.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use super::folder::{Folder, Kind};
use super::transaction::{Change, LockedFile, commit};

/// The largest file that is moved to another disk, which takes a copy in memory.
const MAX_COPIED: u64 = 64 << 20;

/// Gives a file, link or folder a new path in one step, making the folders above that. It replaces nothing.
pub(crate) fn relocate(from: &Path, to: &Path) -> io::Result<()> {
    let (source, name) = Folder::holding(from)?;
    let status = source.status(name)?.ok_or(ErrorKind::NotFound)?;
    let (target, new_name) = Folder::walk(to, |parent, name| match parent.create_folder(name) {
        // A folder that already exists may also refuse to be created, so entering it decides.
        Err(error) => parent
            .enter(name)
            .map_err(|other| if other.kind() == ErrorKind::NotFound { error } else { other }),
        Ok(()) => parent.sync().and_then(|()| parent.enter(name)),
    })?;
    if target.status(new_name)?.is_some() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    match source.move_to_new(name, &target, new_name) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices && matches!(status.kind(), Kind::File) => {
            let locked = LockedFile::take(from, |_| false)?.ok_or(ErrorKind::NotFound)?;
            let mut bytes = Vec::new();
            if locked.file()?.take(MAX_COPIED + 1).read_to_end(&mut bytes)? as u64 > MAX_COPIED {
                return Err(error);
            }
            let copy = Change { path: to, expected: None, contents: Some(&bytes), like: Some(&locked) };
            let removal = Change { path: from, expected: Some(locked.status), contents: None, like: None };
            commit(&[copy, removal]).map(drop).map_err(|failure| failure.cause)
        }
        Err(error) => Err(error),
        Ok(()) => {
            target.sync().and_then(|()| source.sync()).map_err(|cause| super::save::unconfirmed(&cause))
        }
    }
}

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    Folder::holding(path).and_then(|(folder, name)| folder.remove(name))
}

/// Removes the folders above `path` that are empty, up to `top`, which stays.
pub(crate) fn remove_empty(path: &Path, top: &Path) {
    for above in path.ancestors().skip(1).take_while(|above| above.starts_with(top) && *above != top) {
        // Removing a folder that holds something fails, as it should.
        let _ = Folder::holding(above).and_then(|(folder, name)| folder.remove_folder(name));
    }
}
