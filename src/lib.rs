//! The tool layer of an LLM agent: it offers a model the right tool definitions, runs the calls in
//! its reply safely, and hands back the tool messages.
//!
//! ```
//! use toolrack::{Format, Rack, serde_json::json, tool};
//!
//! /// Add two whole numbers.
//! #[tool(read_only)]
//! async fn add(a: i64, b: i64) -> i64 {
//!     a + b
//! }
//!
//! // In a crate, `registry!(Tools)` finds the tools by itself. A doctest has to list them.
//! toolrack::registry!(Tools = [add]);
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let rack = Rack::builder().tools(Tools).build().await?;
//! let session = rack.session().open().await?;
//!
//! // This goes into the request's `tools` field.
//! let tools = session.definitions(Format::Anthropic);
//! assert_eq!(tools[0]["name"], "add");
//!
//! let reply = json!({
//!     "role": "assistant",
//!     "content": [{ "type": "tool_use", "id": "call_1", "name": "add", "input": { "a": 2, "b": 3 } }],
//! });
//! let messages = session.respond(Format::Anthropic, &reply).await?;
//! assert_eq!(messages[0]["content"][0]["content"], "5");
//! # Ok(())
//! # }
//! ```
//!
//! Start at [`#[tool]`](macro@tool) and [`registry!`] to write tools, and at [`Rack`] and
//! [`Session`] to run them.

// Lets the macros' output name this crate from inside it.
extern crate self as toolrack;

#[cfg(feature = "model")]
pub mod agent;
mod args;
mod catalog;
mod check;
#[cfg(feature = "cli")]
pub mod cli;
mod config;
#[cfg(feature = "cron")]
pub mod cron;
mod executor;
#[cfg(any(fuzzing, all(test, feature = "cron", feature = "files", feature = "terminal")))]
#[allow(unreachable_pub, reason = "cargo-fuzz sets `fuzzing`, and only its build needs these")]
pub mod fuzzing;
#[cfg(feature = "cli")]
mod import;
#[cfg(doctest)]
mod manual;
mod rack;
mod schema;
#[cfg(feature = "serve")]
pub mod serve;
mod session;
#[cfg(feature = "terminal")]
mod shell;
mod sources;
mod store;
mod sys;
mod tool;
mod tools;
mod wire;

pub use catalog::{Availability, BuildError, Explanation, SessionError, Withheld};
pub use check::{Check, LockError, Report, ReportFormat};
pub use config::{Code, Diagnostic};
pub use executor::{
    Answer, ApprovalRequest, Approver, Batch, Hook, Intercept, PendingBatch, Preview, ResumeError,
};
pub use rack::{Rack, RackBuilder, Watcher};
pub use schema::{Dialect, ParseDialectError};
pub use session::{KeptState, Session, SessionBuilder};
pub use store::StoreError;
pub use store::grants::Grant;
pub use tool::{
    Approval, Call, Context, Definition, Effects, Error, ErrorKind, Event, EventKind, Finding, Media,
    MediaKind, Outcome, Output, Pack, Progress, Question, Ran, Registry, Repair, RepairKind, Result,
    Settings, Severity, State, Status, Tool, Verdict, Writer,
};
pub use toolrack_macros::{data, registry, tool};
pub use tools::Builtins;
pub use wire::{Format, Notice, ParseFormatError, ReplyError};
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::args::direct::Contracts;
    pub use crate::tool::glue::*;
}

/// Settings that make a property test quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
