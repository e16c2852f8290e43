//! Reads a file and checks that it is JSON, keeping nothing: the least that serde_json does with a document.

use anyhow::{Context, Result};
use serde::de::IgnoredAny;

fn main() -> Result<()> {
    let bytes = std::fs::read(std::env::args_os().nth(1).context("usage: scan FILE")?)?;
    serde_json::from_slice::<IgnoredAny>(&bytes)?;
    Ok(())
}
