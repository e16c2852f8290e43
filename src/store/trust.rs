//! The folders whose `tools.yaml` may run programs without being named on the command line.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sys::save;

const FILE: &str = "trusted.json";
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum TrustError {
    #[error("cannot use {}: {source}; set TOOLRACK_HOME to a folder that you can write", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is damaged ({source}): repair it, or remove it and trust your folders again", path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("{} is in format {version}, from a newer toolrack: upgrade", path.display())]
    Newer { path: PathBuf, version: u32 },
}

#[derive(Serialize, Deserialize)]
struct Trusted<Folders = BTreeSet<PathBuf>> {
    version: u32,
    folders: Folders,
}

fn read(path: &Path) -> Result<BTreeSet<PathBuf>, TrustError> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeSet::new()),
        read => read.map_err(|source| TrustError::Io { path: path.into(), source })?,
    };
    let damaged = |source| TrustError::Damaged { path: path.into(), source };
    let header: Trusted<Option<serde::de::IgnoredAny>> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if header.version > VERSION {
        return Err(TrustError::Newer { path: path.into(), version: header.version });
    }
    Ok(serde_json::from_slice::<Trusted>(&bytes).map_err(damaged)?.folders)
}

/// Whether `folder`, which has no link in its path, is trusted.
pub(crate) fn is_trusted(data_dir: &Path, folder: &Path) -> Result<bool, TrustError> {
    Ok(read(&data_dir.join(FILE))?.contains(folder))
}

/// Trusts `folder`, or stops trusting it.
pub(crate) fn set(data_dir: &Path, folder: &Path, trusted: bool) -> Result<(), TrustError> {
    let path = data_dir.join(FILE);
    let failed = |source| TrustError::Io { path: path.clone(), source };
    save::private_folder(data_dir).map_err(failed)?;
    let _alone = save::lock(&path).map_err(failed)?;
    let mut folders = read(&path)?;
    if trusted {
        folders.insert(folder.into())
    } else {
        folders.remove(folder)
    };
    let text = serde_json::to_string_pretty(&Trusted { version: VERSION, folders })
        .map_err(|cause| failed(cause.into()))?;
    save::replace(&path, (text + "\n").as_bytes()).map_err(failed)
}
