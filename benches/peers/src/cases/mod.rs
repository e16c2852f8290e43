//! A case is a function that prints a row for each of its comparisons.

mod direct;
mod rebuild;
mod search;
mod session;

type Case = fn() -> anyhow::Result<()>;

pub const CASES: &[(&str, Case)] =
    &[("direct", direct::run), ("session", session::run), ("search", search::run), ("rebuild", rebuild::run)];
