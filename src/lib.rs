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
mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg_attr(
    not(all(
        feature = "agent-cli",
        feature = "browser",
        feature = "cron",
        feature = "mount",
        feature = "serve",
        feature = "skills",
        feature = "terminal"
    )),
    allow(
        dead_code,
        unused_imports,
        reason = "the engine knows no feature, and each feature uses a part of it"
    )
)]
mod engine;
#[cfg(any(fuzzing, all(test, feature = "cron", feature = "files", feature = "terminal")))]
#[allow(unreachable_pub, reason = "cargo-fuzz sets `fuzzing`, and only its build needs these")]
pub mod fuzzing;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "model")]
#[cfg_attr(not(feature = "agent"), allow(dead_code, reason = "the tools use only a part of the client"))]
mod model;
#[cfg(feature = "serve")]
pub mod serve;
mod sources;
mod sys;
mod tools;

/// The kinds of source that `tools.yaml` can use, in the order in which an editor lists their keys.
const SOURCE_KINDS: &[engine::ext::source::SourceKind] = &[
    sources::command::KIND,
    sources::http::KIND,
    sources::openapi::KIND,
    sources::mcp::KIND,
    #[cfg(test)]
    sources::tests::kind::KIND,
];

/// Says why an entry of `commands` could never match. It is absent from a build that runs no model's commands.
const FLAW_IN_COMMAND_RULE: Option<fn(&str) -> Option<String>> = cfg_select! {
    feature = "terminal" => Some(tools::shell::flaw_in_rule),
    _ => None,
};

/// Judges and reads the files that a request uploads. It is absent from a build that has no rules for files.
#[cfg(feature = "http")]
const UPLOADS: Option<sources::http::Uploads> = cfg_select! {
    feature = "files" => Some(tools::file::upload::UPLOADS),
    _ => None,
};

/// Runs the jobs that sessions have scheduled. Start at [`Runner`](cron::Runner).
#[cfg(feature = "cron")]
pub mod cron {
    pub use crate::agent::cron::{Clock, CronError, JobRun, RunStatus, Runner};
}

pub use check::{
    Change, Check, Diff, DiffFormat, LockError, Report, ReportFormat, TestError, TestFormat, TestReport,
    Tests,
};
pub use engine::{
    Answer, Approval, ApprovalRequest, Approver, Availability, Batch, BuildError, Call, Code, Context,
    Definition, Diagnostic, Dialect, Effects, Error, ErrorKind, Event, EventKind, Explanation, Finding,
    Format, Grant, Hook, Impact, Intercept, KeptState, Media, MediaKind, Notice, Outcome, Output, Pack,
    ParseDialectError, ParseFormatError, PendingBatch, Preview, Progress, Question, Rack, RackBuilder, Ran,
    Registry, Repair, RepairKind, ReplyError, Result, ResumeError, Session, SessionBuilder, SessionError,
    Settings, Severity, State, Status, StoreError, Tool, Verdict, Watcher, Withheld, Writer,
};
pub use toolrack_macros::{data, registry, tool};
pub use tools::Builtins;
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub use engine::__private;

/// Settings that make a property test quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
