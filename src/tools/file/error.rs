//! Why a file tool gave no result. Paths in here are already quoted for display.

use std::io;

use super::words::count;
use crate::sys::text::NotText;

#[derive(Debug, thiserror::Error)]
pub(super) enum FileError {
    #[error("the path is empty; give the path of a file")]
    EmptyPath,
    #[error("{path} does not exist; {advice}")]
    Missing { path: String, advice: String },
    #[error("{path} is a link to {target}, which does not exist; repair the link or give another path")]
    DanglingLink { path: String, target: String },
    #[error("{path} is a folder, not a file; {contents}")]
    Folder { path: String, contents: String },
    #[error("{path} is {what}, which may block or never end; give a regular file")]
    Special { path: String, what: &'static str },
    #[error("no permission to read {path}; check its owner and mode, and those of the folders above it")]
    Denied { path: String },
    #[error("cannot read {path}: {}", reason(cause))]
    // This is not a `source`, which the model would be shown a second time.
    Io { path: String, cause: io::Error },
    #[error("{path} is {format} ({}); {}", count(*bytes, "byte"), format.advice())]
    NotText { path: String, format: NotText, bytes: u64 },
    #[error("offset {offset} is past the end: the file has {}; use an offset from 1 to {lines}", count(*lines, "line"))]
    PastLastLine { offset: u64, lines: u64 },
    #[error("column {column} is past the end of line {line}, which has {}; use a smaller column", count(*length, "character"))]
    PastLastColumn { column: u64, line: u64, length: u64 },
    #[error("offset {offset} is past the end: the search found {found}; use an offset from 0 to {last}")]
    PastLastResult { offset: u64, found: String, last: u64 },
    #[error("pattern is not a valid regular expression: {cause}; {advice}")]
    Regex { cause: String, advice: &'static str },
    #[error("{parameter} is not a valid glob: {cause}; write it like *.rs or src/**/*.{{js,ts}}")]
    Glob { parameter: &'static str, cause: String },
    #[error("cancelled before the end")]
    Cancelled,
}

/// The system's words for an error, in lower case and without the number.
pub(in crate::tools) fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or(&text).to_lowercase()
}
