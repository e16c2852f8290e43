//! Whether a call may run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::guard::panicked;
use crate::args::Prepared;
use crate::catalog::Entry;
use crate::tool::{Approval, Context, Error, ErrorKind, Repair, Result, Verdict};

/// What a call would do, found without running it. It serializes to the JSON of
/// `toolrack call --dry-run --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Preview {
    tool: String,
    arguments: Box<RawValue>,
    verdict: Approval,
    reason: String,
    repairs: Vec<Repair>,
}

impl Preview {
    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The JSON that the tool would get.
    pub fn arguments(&self) -> &str {
        self.arguments.get()
    }

    /// Whether it would run, be asked about, or be denied.
    pub fn verdict(&self) -> Approval {
        self.verdict
    }

    /// Why.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What would be changed in the arguments.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }
}

pub(crate) fn preview(entry: &Arc<Entry>, arguments: &str, ctx: &Context) -> Result<Preview> {
    let Prepared { text, repairs } = entry.contract().prepare(arguments, entry.unknown_arguments)?;
    let verdict = verdict(entry, &text, ctx)?;
    let reason = if verdict.reason().is_empty() { "nothing in it needs approval" } else { verdict.reason() };
    // A line break in JSON is never inside a string, and a preview is printed on one line.
    let arguments = RawValue::from_string(text.replace(['\n', '\r'], "")).map_err(Error::internal)?;
    Ok(Preview {
        tool: entry.tool.name.to_string(),
        arguments,
        verdict: verdict.approval(),
        reason: reason.into(),
        repairs,
    })
}

/// The stricter of the tool's `approval` and its own `assess`.
fn verdict(entry: &Entry, arguments: &str, ctx: &Context) -> Result<Verdict> {
    let assessed = match &entry.tool.assess {
        Some(assess) => {
            catch_unwind(AssertUnwindSafe(|| assess(arguments, ctx))).map_err(|panic| panicked(&*panic))??
        }
        None => Verdict::allow(),
    };
    Ok(match entry.approval {
        standing if assessed.approval() >= standing => assessed,
        Approval::Deny => Verdict::deny("its approval is `deny`"),
        _ => Verdict::ask("its approval is `ask`"),
    })
}

pub(super) fn approve(entry: &Entry, arguments: &str, ctx: &Context, assume_yes: bool) -> Result<()> {
    let verdict = verdict(entry, arguments, ctx)?;
    let message = match verdict.approval() {
        Approval::Allow => return Ok(()),
        Approval::Ask if assume_yes => return Ok(()),
        Approval::Ask => format!(
            "the call needs approval ({}), and there is nobody to ask; the user can allow it with `--yes`",
            verdict.reason()
        ),
        Approval::Deny => format!("the call is denied: {}", verdict.reason()),
    };
    Err(Error::of(ErrorKind::Denied, message))
}
