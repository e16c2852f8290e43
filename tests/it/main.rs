//! Tests through the public library and the real binary. They are one program, to link only once.

mod cli;
mod compile_errors;
mod discovery;
#[cfg(feature = "files")]
mod files;
mod session;
mod signatures;
mod support;
