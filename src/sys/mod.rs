//! The operating system: processes, files and the like. All Unix-only code is here.

pub(crate) mod program;
