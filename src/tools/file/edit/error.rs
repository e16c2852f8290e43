//! Why an edit was not made. Paths in here are already quoted for display.

use std::io;

use super::{MAX_BYTES, MAX_PATHS, v4a};
use crate::sys::text::NotText;
use crate::sys::transaction::is_conflict;
use crate::tools::file::error::{FileError, reason};

/// Arguments that describe no edit.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("`{0}` is missing: mode replace needs path, old_string and new_string (\"\" deletes the text)")]
    Missing(&'static str),
    #[error(
        "`patch` is not for mode replace; set mode to \"patch\" and give only `patch`, or leave `patch` out"
    )]
    PatchInReplaceMode,
    #[error(
        "`patch` is missing: mode patch needs the patch text; to use old_string, set mode to \"replace\""
    )]
    NoPatch,
    #[error("`{0}` is not for mode patch, where the patch names its files and changes; leave it out")]
    NotForPatchMode(&'static str),
    #[error("old_string is empty; give the text to replace, or use write_file for a whole file")]
    EmptyOld,
    #[error("old_string and new_string are the same; put the changed text in new_string")]
    Same,
    #[error("{0:?} does not name a file; give a path that ends in a file's name")]
    NotAFileName(String),
    #[error("the patch names {0} files, and the most is {MAX_PATHS}; split it into several")]
    TooManyFiles(usize),
    #[error(transparent)]
    Patch(#[from] v4a::PatchError),
}

/// Why one file cannot be changed. It displays as words that follow the path.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("does not exist; create it with write_file or `*** Add File:`")]
    Absent,
    #[error("already exists, and is never overwritten by adding or moving; update it, or delete it first")]
    Exists,
    #[error("is a folder; give the path of a file")]
    Folder,
    #[error("is a named pipe, socket or device; give a regular file")]
    Special,
    #[error("is a link, which can be neither moved nor followed here; give the path of the file itself")]
    Link,
    #[error("is read-only; make it writable first, if it is meant to change")]
    ReadOnly,
    #[error("is or would be over {} MiB, the most that can be edited; change it with a program", MAX_BYTES >> 20)]
    TooLarge,
    #[error("is {0}, so it cannot be edited; {advice}", advice = .0.advice())]
    NotText(NotText),
    #[error("has bytes that would not survive being saved as {0}; convert it to UTF-8 first")]
    Irreversible(&'static str),
    #[error("is taken to be in {encoding}, which has no {character:?} (U+{:04X}). That encoding is a guess: if it is wrong, read_file shows wrong characters too. Convert the file from its true encoding, as with `iconv -f windows-1252 -t UTF-8`, or use another character", u32::from(*character))]
    Unencodable { character: char, encoding: &'static str },
    #[error("has invalid bytes, which were shown as U+FFFD and would be lost; use patch, which keeps them")]
    WouldLoseBytes,
    #[error("has changed since this session last read it; read it again, so that the change is not lost")]
    Stale,
    #[error(
        "would get read_file's line numbers; give the text without the `number|` prefixes and the footer"
    )]
    Numbered,
    #[error(
        "does not hold the text {0}, which only hides a secret in results; patch the text around it, and leave the mask out"
    )]
    Masked(String),
    #[error("has no match for {what}; {advice}")]
    NoMatch { what: String, advice: String },
    #[error("has {count} matches for {what}, at lines {lines}; {advice}")]
    Ambiguous { what: String, count: usize, lines: String, advice: &'static str },
    #[error("has no line like `@@ {0}` to add lines after; quote one of its lines, or give lines of context")]
    NoAnchor(String),
    #[error(
        "has no place for {0}, since line numbers after `@@` are not used; give lines of context around the added ones"
    )]
    OnlyNumbers(String),
    #[error("is changed at line {0} by two hunks; join them into one")]
    Overlap(usize),
    #[error("already reads as the edit would leave it")]
    Unchanged,
    #[error("cannot be opened: {}", reason(.0))]
    Unreadable(io::Error),
    #[error("cannot be written: {}", reason(.0))]
    Unwritable(io::Error),
    #[error("has contents that this session has not seen, and no copy of them can be saved: {}; make room, or read all of it first", reason(.0))]
    Unsaved(io::Error),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum EditError {
    #[error("nothing was changed: {path} {refusal}")]
    Refused { path: String, refusal: Refusal },
    #[error("nothing was changed: {0}")]
    NotFound(FileError),
    #[error("the patch is partly applied: {path} {refusal}, and undoing the rest failed for {unrestored}")]
    Partial { path: String, refusal: Refusal, unrestored: String },
    #[error("the edit is made, so do not repeat it; but as for {path}, {}", reason(cause))]
    Unsynced { path: String, cause: io::Error },
    /// Another toolset's own check has refused the edit.
    #[cfg(feature = "skills")]
    #[error("{0}")]
    Rejected(crate::Error),
}

impl EditError {
    /// Whether nothing was changed only because someone else has changed a file at the same moment.
    pub(super) fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused { refusal: Refusal::Unwritable(cause), .. } if is_conflict(cause))
    }
}
