//! What a tool is, and how its calls run.

pub(crate) mod args;
pub(crate) mod catalog;
pub(crate) mod config;
pub(crate) mod executor;
pub(crate) mod ext;
pub(crate) mod rack;
pub(crate) mod schema;
pub(crate) mod session;
pub(crate) mod store;
pub(crate) mod tool;
pub(crate) mod wire;
