//! A case is a function that prints a row for each of its comparisons.

mod agent;
mod agent_model;
mod apis;
mod batch;
mod builtins;
mod cold;
mod config;
mod contention;
mod finding;
mod jobs;
mod masking;
pub mod mcp;
mod pages;
mod rebuild;
mod recall;
mod results;
mod search;
mod session;
mod skills;
mod starting;

use anyhow::Result;
use peers::programs;

type Case = fn() -> Result<()>;

pub const CASES: &[(&str, Case)] = &[
    ("start", starting::run),
    ("direct", direct),
    ("session", session::run),
    ("search", search::run),
    ("rebuild", rebuild::run),
    ("cold", cold::run),
    ("config", config::run),
    ("gate", config::gate),
    ("result", results::run),
    ("batch", batch::run),
    ("flood", batch::flood),
    ("finding", finding::run),
    ("documents", apis::definitions),
    ("operation", apis::one_call),
    ("upstream", apis::served::run),
    ("directory", apis::directory::run),
    ("graph", apis::directory::graph),
    ("recall", recall::run),
    ("skills", skills::run),
    ("terminal", builtins::terminal),
    ("patch", builtins::patch),
    ("repetition", builtins::repetition),
    ("contention", contention::run),
    ("masking", masking::run),
    ("hermes", builtins::hermes),
    ("extract", pages::extract),
    ("convert", pages::convert),
    ("browser", pages::browser),
    ("stdio", mcp::stdio),
    ("shaped", mcp::shaped),
    ("http", mcp::http),
    ("turn", agent::turn),
    ("tasks", agent::tasks),
    ("tick", jobs::tick),
    ("kills", jobs::kills),
];

fn direct() -> Result<()> {
    print!("{}", programs::output(&mut programs::helper("direct")?)?);
    Ok(())
}
