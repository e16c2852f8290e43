//! The operating system: processes, files and the like. All Unix-only code is here.

#[cfg(any(feature = "files", feature = "terminal"))]
pub(crate) mod created;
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
pub(crate) mod json;
pub(crate) mod path;
#[cfg(feature = "serve")]
pub(crate) mod peer;
#[cfg(feature = "http")]
pub(crate) mod photo;
pub(crate) mod process;
pub(crate) mod program;
#[cfg(feature = "skills")]
pub(crate) mod relocate;
pub(crate) mod repository;
pub(crate) mod resource;
#[cfg(feature = "terminal")]
pub(crate) mod sandbox;
pub(crate) mod save;
#[cfg(any(feature = "browser", feature = "terminal"))]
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
pub(crate) mod version;
