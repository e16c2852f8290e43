//! The errors that end a whole batch.

use std::io;
use std::path::{Path, PathBuf};

use super::Shard;

/// Why a batch cannot start or go on. A task that fails by itself is recorded instead.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BatchError {
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("cannot write {0}: {1}; {fix}, and the same command goes on from here", fix = fix_for(.1))]
    Unwritable(PathBuf, io::Error),
    #[error(
        "{0} is in format {1}, from a newer toolrack, and is left as it is: upgrade, or give another --output"
    )]
    NewerFormat(PathBuf, u64),
    #[error("the batch would write to {0} as it reads it: give another --output")]
    InputIsOutput(PathBuf),
    #[error("cannot use {0} as the output folder: {1}")]
    UnusableOutput(PathBuf, io::Error),
    #[error("cannot lock {0}: {1}")]
    Lock(PathBuf, io::Error),
    #[error("another batch is running in {0}{shard}, and would do the same tasks: wait for it, or give another --output", shard = as_shard(*.1))]
    OutputInUse(PathBuf, Shard),
    #[error(transparent)]
    Session(#[from] crate::SessionError),
    #[error(transparent)]
    Agent(#[from] crate::agent::AgentError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

pub(super) fn unreadable(path: &Path) -> impl Fn(io::Error) -> BatchError + Copy {
    move |error| BatchError::Unreadable(path.into(), error)
}

pub(super) fn unwritable(path: &Path) -> impl Fn(io::Error) -> BatchError {
    move |error| BatchError::Unwritable(path.into(), error)
}

fn fix_for(error: &io::Error) -> &'static str {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};

    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "make room",
        _ => "put that right",
    }
}

fn as_shard(Shard { index, count }: Shard) -> String {
    if count == 1 { String::new() } else { format!(" as shard {index}/{count}") }
}
