//! The folders whose `tools.yaml` may run programs without being named on the command line.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{StoreError, versioned};

const FILE: &str = "trusted.json";

#[derive(Default, Serialize, Deserialize)]
struct Trusted {
    folders: BTreeSet<PathBuf>,
}

/// Whether `folder`, which has no link in its path, is trusted.
pub(crate) fn is_trusted(data_dir: &Path, folder: &Path) -> Result<bool, StoreError> {
    Ok(versioned::read::<Trusted>(&data_dir.join(FILE))?.folders.contains(folder))
}

/// Trusts `folder`, or stops trusting it.
pub(crate) fn set(data_dir: &Path, folder: &Path, trusted: bool) -> Result<(), StoreError> {
    let change = |Trusted { folders }: &mut Trusted| {
        if trusted { folders.insert(folder.into()) } else { folders.remove(folder) }
    };
    versioned::update(&data_dir.join(FILE), change).map(drop)
}
