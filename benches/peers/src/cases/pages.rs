//! Real pages, against trafilatura, dom_smoothie with htmd, and Playwright. A script runs each comparison.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use peers::programs::{self, output};

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Collected once, and kept.
fn pages() -> Result<PathBuf> {
    programs::installed("pages", |folder| output(Command::new(script("pages")).arg(folder)))
}

fn show(command: &mut Command) -> Result<()> {
    output(command)?.lines().for_each(|line| println!("  {line}"));
    Ok(())
}

pub fn extract() -> Result<()> {
    let mut python = Command::new(programs::python("trafilatura")?);
    show(python.arg(script("time_extract.py")).arg(programs::toolrack()?).arg(pages()?))
}

/// Scores the HTML converter against the known content of articles and manuals.
pub fn convert() -> Result<()> {
    let pages = programs::installed("scored-pages", |folder| {
        output(Command::new(script("scored_pages")).arg(folder))
    })?;
    let mut python = Command::new(programs::python("markdown")?);
    python.arg("-B").arg(script("score_pages.py")).arg(programs::toolrack()?);
    show(python.arg(programs::helper("readable")?.get_program()).arg(pages))
}

pub fn browser() -> Result<()> {
    let playwright = programs::installed("playwright", |folder| {
        output(Command::new("npm").args(["install", "playwright-core@1.66.1", "--prefix"]).arg(folder))
    })?;
    let chromium =
        output(Command::new("sh").args(["-c", "command -v chromium || command -v google-chrome"]))?;
    let mut node = Command::new("node");
    node.env("NODE_PATH", playwright.join("node_modules")).arg(script("time_browser.cjs"));
    show(node.arg(programs::toolrack()?).arg(chromium.trim()).arg(pages()?))
}
