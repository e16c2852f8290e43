//! The operating system: processes, files, text decoding and the HTTP client.
//!
//! All `unsafe` and all code for one system is here, so that a port or an audit has one place to look. This
//! is the lowest floor. It imports nothing from the rest of the crate, and provides mechanisms while the
//! floors above decide the policy.

#[cfg(feature = "cli")]
mod clogged;
pub(crate) mod descriptors;
#[cfg(any(feature = "media", feature = "skills", feature = "terminal"))]
pub(crate) mod disk;
#[cfg(feature = "terminal")]
pub(crate) mod exchange;
#[cfg(any(feature = "files", feature = "terminal"))]
pub(crate) mod file;
#[cfg(feature = "files")]
pub(crate) mod folder;
pub(crate) mod host;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod ids;
pub(crate) mod image;
pub(crate) mod interception;
pub(crate) mod json;
pub(crate) mod path;
#[cfg(feature = "serve")]
pub(crate) mod peer;
pub(crate) mod process;
pub(crate) mod program;
#[cfg(feature = "skills")]
pub(crate) mod relocate;
pub(crate) mod repository;
pub(crate) mod resource;
#[cfg(feature = "terminal")]
pub(crate) mod sandbox;
pub(crate) mod save;
pub(crate) mod scratch;
pub(crate) mod stamp;
#[cfg(feature = "serve")]
pub(crate) mod stdio;
pub(crate) mod sync;
#[cfg(feature = "cli")]
pub(crate) mod terminal;
pub(crate) mod text;
#[cfg(feature = "files")]
pub(crate) mod transaction;
#[cfg(feature = "cli")]
pub(crate) mod user_folders;
pub(crate) mod version;
