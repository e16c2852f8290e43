//! The MCP server.

mod asking;
pub(crate) mod client;
mod conformance;
mod fixtures;
mod flooding;
mod http;
mod replicas;
mod sdks;
mod stdio;
