//! What a call would do.

use serde::Serialize;
use serde_json::value::RawValue;

use super::approval::{Approvals, verdict};
use crate::engine::args::Prepared;
use crate::engine::catalog::Entry;
use crate::engine::tool::{Approval, Context, Error, Repair, Result};

/// What a call would do, found without running it. It serializes to the JSON of
/// `toolrack call --dry-run --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Preview {
    tool: String,
    arguments: Box<RawValue>,
    verdict: Approval,
    reason: String,
    repairs: Vec<Repair>,
    #[serde(skip)]
    pub(in crate::engine) leaves_sandbox: bool,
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

    /// Checks the arguments and finds the verdict. Hooks are not asked, since they are programs too.
    pub(super) fn of(entry: &Entry, arguments: &str, approvals: &Approvals, ctx: &Context) -> Result<Self> {
        let mut prepared = entry.prepare(arguments, ctx.vars())?;
        entry.add_defaults(&mut prepared);
        let Prepared { text, mut repairs } = prepared;
        // This refuses a value that would be read as an option, say.
        entry.tool.action.as_ref().map(|action| action(&text, ctx)).transpose()?;
        let found = verdict(entry, &text, ctx)?;
        let (verdict, mut reason) = match found.approval() {
            Approval::Ask if approvals.is_granted(&approvals.request(entry, &text, &found, ctx)?, ctx)? => {
                (Approval::Allow, "a grant allows it".to_owned())
            }
            Approval::Allow if found.reason().is_empty() => {
                (Approval::Allow, "nothing in it needs approval".to_owned())
            }
            approval => (approval, found.reason().to_owned()),
        };
        // A line break in JSON is never inside a string, and a preview is printed on one line.
        let mut shown = text.replace(['\n', '\r'], "");
        let messages = repairs.iter_mut().map(|repair| &mut repair.message);
        messages.chain([&mut shown, &mut reason]).for_each(|text| ctx.vars().mask(text));
        let arguments =
            RawValue::from_string(shown.clone()).or_else(|_| serde_json::value::to_raw_value(&shown));
        Ok(Self {
            tool: entry.tool.name.to_string(),
            arguments: arguments.map_err(Error::internal)?,
            verdict,
            reason,
            repairs,
            leaves_sandbox: found.leaves_sandbox,
        })
    }
}
