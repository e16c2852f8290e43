//! The operating system: processes, files and the like. All Unix-only code is here.

#[cfg(feature = "files")]
pub(crate) mod file;
pub(crate) mod program;
