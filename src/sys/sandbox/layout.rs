//! What a command may do with each part of the file system.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::sys::stamp::Identity;

/// What a command may do with a file, or with a folder and all in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Access {
    Writable,
    /// The path is writable, but other programs keep their sockets there, and those stay out of reach.
    Temporary,
    ReadOnly,
    /// The path is read-only, and the sockets in it can be reached.
    Shared,
    /// Without namespaces, a path inside a writable folder cannot be read-only or hidden.
    Hidden,
    /// The symbolic link at this path takes the file's place. Without namespaces, the file is left as it is.
    ReplacedBy(PathBuf),
}

impl Access {
    pub(crate) fn is_writable(&self) -> bool {
        matches!(self, Self::Writable | Self::Temporary)
    }
}

/// One path's access, and what was at that path when the layout was made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Layer {
    pub(super) access: Access,
    pub(super) is_folder: bool,
    /// A mount stays with the file and not with its path, so a file that was replaced needs a new mount.
    identity: Identity,
}

/// Paths with their access. The longest path that holds a file decides, and all else is read-only.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Layout(pub(super) BTreeMap<PathBuf, Layer>);

impl Layout {
    /// Sets the access of `found`, which is at `path`. No folder on the way there may be a link.
    pub(crate) fn set(&mut self, path: PathBuf, found: &Metadata, access: Access) {
        let identity = Identity::of_metadata(found);
        self.0.insert(path, Layer { access, is_folder: found.is_dir(), identity });
    }

    /// Forgets the read-only paths in `folder`, which would show through if it were hidden.
    pub(crate) fn remove_read_only_within(&mut self, folder: &Path) {
        self.0.retain(|path, layer| layer.access != Access::ReadOnly || !path.starts_with(folder));
    }

    /// The access that counts for `path`.
    pub(crate) fn access(&self, path: &Path) -> &Access {
        // The paths are sorted, so the last that holds `path` is the longest.
        let bytes = path.as_os_str().as_encoded_bytes();
        let deciding = self.0.iter().rev().find(|(folder, _)| {
            bytes.starts_with(folder.as_os_str().as_encoded_bytes()) && path.starts_with(folder)
        });
        deciding.map_or(&Access::ReadOnly, |(_, layer)| &layer.access)
    }
}
