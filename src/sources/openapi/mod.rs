//! The kind of source that makes a tool of each operation of an OpenAPI document.
//!
//! A document may be tens of megabytes, of which one call needs a few kilobytes. So a load passes over it once, and
//! notes only where each operation and each named type is (`tree`, `document`, `listing`). An operation is read when
//! its tool is first offered (`plan`), and each type when an operation first refers to it (`types`). Its calls are
//! sent by the code of `http`.

mod body;
mod convert;
mod document;
mod entry;
#[cfg(any(fuzzing, test))]
mod fuzz;
mod lints;
mod listing;
mod operation;
mod parameters;
mod plan;
mod replies;
mod rivals;
mod security;
mod selection;
mod servers;
mod slips;
#[cfg(feature = "cli")]
mod survey;
mod tree;
mod types;

#[cfg(feature = "cli")]
pub(crate) use self::document::MAX_MIB;
pub(crate) use self::entry::KIND;
#[cfg(any(fuzzing, test))]
pub(crate) use self::fuzz::fuzz;
#[cfg(feature = "cli")]
pub(crate) use self::survey::Survey;
use crate::engine::ext::inspect::Origin;

/// What is wrong at one place of a document. Only the operations that need that place are withheld for it.
#[derive(Debug, Clone)]
struct Broken {
    origin: Origin,
    why: String,
}

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "at {}:{}, {}", self.origin, self.origin.column, self.why)
    }
}
