//! The tool layer of an LLM agent.

// Lets the macros' output name this crate from inside it.
extern crate self as toolrack;

mod tool;

pub use tool::{
    Approval, Call, Context, Definition, Effects, Error, ErrorKind, Finding, Media, MediaKind, Outcome,
    Output, Pack, Progress, Question, Ran, Registry, Repair, RepairKind, Result, Settings, Severity, State,
    Status, Tool, Verdict, Writer,
};
pub use {schemars, serde, serde_json};

#[doc(hidden)]
pub mod __private {
    pub use crate::tool::glue::*;
}

/// Settings that make a property test quick, and the same on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
