//! A small JSON file in the data folder, which carries the version of its format.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys::save;

const VERSION: u32 = 1;

/// Why something in the data folder could not be read or written. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The system refused.
    #[error("cannot use {}: {source}; choose a data folder that you can write", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The file is not what toolrack wrote.
    #[error("{} is damaged ({source}): repair it, or remove it to start afresh", path.display())]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong in it.
        source: serde_json::Error,
    },
    /// A later release wrote the file.
    #[error("{} is in format {version}, from a newer toolrack: upgrade", path.display())]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// The version of its format.
        version: u32,
    },
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// What the file holds; the default if there is none.
pub(super) fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, StoreError> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(|source| StoreError::Io { path: path.into(), source })?,
    };
    let damaged = |source| StoreError::Damaged { path: path.into(), source };
    let Versioned::<serde_json::Value> { version, contents } =
        serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > VERSION {
        return Err(StoreError::Newer { path: path.into(), version });
    }
    serde_json::from_value(contents).map_err(damaged)
}

/// Changes the file, with other processes kept out meanwhile.
pub(super) fn update<T: Serialize + DeserializeOwned + Default, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> R,
) -> Result<R, StoreError> {
    let failed = |source| StoreError::Io { path: path.into(), source };
    path.parent().map_or(Ok(()), save::private_folder).map_err(failed)?;
    let _alone = save::lock(path).map_err(failed)?;
    let mut contents = read(path)?;
    let result = change(&mut contents);
    let text = serde_json::to_string_pretty(&Versioned { version: VERSION, contents })
        .map_err(|cause| failed(cause.into()))?;
    save::replace(path, (text + "\n").as_bytes()).map_err(failed)?;
    Ok(result)
}
