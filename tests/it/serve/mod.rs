//! The MCP server.

mod asking;
mod client;
mod fixtures;
mod sdks;
mod stdio;
