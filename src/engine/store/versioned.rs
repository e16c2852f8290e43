//! A small JSON file in the data folder, which carries the version of its format.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys::save;
use crate::sys::text::show::{excerpt, list};

const VERSION: u32 = 1;

/// Why something in the data folder could not be read or written. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The system refused.
    #[error("cannot use {}: {source}; {}", path.display(), remedy(source))]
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
        source: Box<dyn std::error::Error + Send + Sync>,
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
    /// The file is another program's database.
    #[error("{} is not a database that toolrack made: move it away", path.display())]
    #[non_exhaustive]
    Foreign {
        /// The file.
        path: PathBuf,
    },
    /// Another process did not let go of the file.
    #[error("another process is keeping {} busy: try again when it has finished", path.display())]
    #[non_exhaustive]
    Busy {
        /// The file.
        path: PathBuf,
    },
    /// No conversation of the scope has this id.
    #[error("there is no conversation `{}` in this scope: list them to see their ids", excerpt(id))]
    #[non_exhaustive]
    NoSuchConversation {
        /// The id, as it was given.
        id: String,
    },
    /// The agent has held no conversation of the scope in this folder.
    #[error("there is no conversation to carry on in {}: give an id, or start a new one", root.display())]
    #[non_exhaustive]
    NothingToResume {
        /// The folder.
        root: PathBuf,
    },
    /// The ids of several conversations start with what was given.
    #[error(
        "several conversations start with `{}`, among them {}: give more of the id",
        excerpt(id),
        list(ids)
    )]
    #[non_exhaustive]
    AmbiguousConversation {
        /// The start of an id, as it was given.
        id: String,
        /// Some of the ids that start so.
        ids: Vec<String>,
    },
    /// An agent has the conversation open.
    #[error("conversation `{id}` is in use by another process or agent: end that one first")]
    #[non_exhaustive]
    ConversationInUse {
        /// Its id.
        id: String,
    },
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "make room on its disk",
        _ => "choose a data folder that you can write",
    }
}

/// The JSON of a file, with the version of its format in front.
#[derive(Serialize)]
pub(super) struct Versioned<T> {
    pub(super) version: u32,
    #[serde(flatten)]
    pub(super) contents: T,
}

pub(super) fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(bytes)
        .map_err(|cause| StoreError::Damaged { path: path.into(), source: cause.into() })
}

/// The version of the file at `path`, which holds `bytes`. A version after the `newest` is refused.
pub(super) fn version(path: &Path, bytes: &[u8], newest: u32) -> Result<u32, StoreError> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }

    let Header { version } = parse(path, bytes)?;
    if version > newest { Err(StoreError::Newer { path: path.into(), version }) } else { Ok(version) }
}

/// What the file holds; the default if there is none.
pub(super) fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, StoreError> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(T::default()),
        read => read.map_err(|source| StoreError::Io { path: path.into(), source })?,
    };
    version(path, &bytes, VERSION)?;
    parse(path, &bytes)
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
