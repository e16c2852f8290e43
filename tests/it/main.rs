//! Tests through the public library and the real binary. They are one program, to link only once.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking, in its helpers too")]

mod check;
mod cli;
mod compile_errors;
mod config;
mod discovery;
mod docs;
#[cfg(feature = "files")]
mod files;
mod real_calls;
mod reload;
mod session;
mod signatures;
mod support;
mod toolsets;
