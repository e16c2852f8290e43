//! What a call would do.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::admission::Admission;
use super::approval::verdict;
use super::{Executor, SessionSnapshot, meta_tools};
use crate::engine::args::Prepared;
use crate::engine::catalog::{Entry, Offered};
use crate::engine::tool::{Approval, Binding, Context, Error, MetaTool, Repair, Result, Verdict};

/// What a call would do, found without running it. It serializes to the JSON of
/// `toolrack call --dry-run --json`.
#[derive(Debug, Clone, Serialize)]
pub struct Preview {
    tool: String,
    arguments: Box<RawValue>,
    verdict: Approval,
    reason: String,
    repairs: Vec<Repair>,
    action: Option<String>,
    #[serde(skip)]
    pub(in crate::engine) leaves_sandbox: bool,
}

impl Preview {
    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The JSON that the tool would get, after the hooks.
    pub fn arguments(&self) -> &str {
        self.arguments.get()
    }

    /// Whether it would run, be asked about, or be denied. A hook's refusal is a denial.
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

    /// The command or the HTTP request that a declared tool would make of the arguments. For a mounted tool it
    /// is the server, that server's name for the tool, and the arguments. A tool in code has none.
    pub fn action(&self) -> Option<&str> {
        self.action.as_deref()
    }

    fn new(entry: &Entry, prepared: Prepared<'_>, verdict: Verdict, ctx: &Context) -> Result<Self> {
        let Prepared { text, mut repairs } = prepared;
        // A line break in JSON is never inside a string, and a preview is printed on one line.
        let mut shown = text.replace(['\n', '\r'], "");
        let mut action = match entry.tool.action.as_ref().map(|action| action(&text, ctx)).transpose() {
            Ok(action) => action.or_else(|| entry.mounted.as_ref()?.action(&shown)),
            // A denied call ends before its tool would refuse a value, such as one that looks like an option.
            Err(_) if verdict.approval == Approval::Deny => None,
            Err(refusal) => return Err(refusal),
        };
        let mut reason = verdict.reason;
        let messages = repairs.iter_mut().map(|repair| &mut repair.message);
        messages.chain([&mut shown, &mut reason]).chain(&mut action).for_each(|text| ctx.vars().mask(text));
        let arguments =
            RawValue::from_string(shown.clone()).or_else(|_| serde_json::value::to_raw_value(&shown));
        Ok(Self {
            tool: entry.tool.name.to_string(),
            arguments: arguments.map_err(Error::internal)?,
            verdict: verdict.approval,
            reason,
            repairs,
            action,
            leaves_sandbox: verdict.leaves_sandbox,
        })
    }
}

impl Executor {
    /// Takes a call as far as its verdict, through the steps of a real one. It waits for no turn and asks nobody.
    pub(in crate::engine) async fn preview(
        &self,
        snapshot: &Arc<SessionSnapshot>,
        name: &str,
        arguments: &str,
    ) -> Result<Preview> {
        let offer = &snapshot.offer;
        let previewing = async {
            let tool = offer.judged(name)?;
            if tool.entry.tool.meta != Some(MetaTool::ToolCall) {
                return self.preview_of(snapshot, &tool, arguments).await;
            }
            let (name, arguments) = meta_tools::forwarded(&tool.entry, arguments, offer)?;
            self.preview_of(snapshot, &offer.judged(&name)?, &arguments).await
        };
        previewing.await.map_err(|mut error| {
            error.mask(&offer.vars);
            error
        })
    }

    async fn preview_of(
        &self,
        snapshot: &Arc<SessionSnapshot>,
        Offered { entry, binding }: &Offered,
        arguments: &str,
    ) -> Result<Preview> {
        let ctx = &Context::new(Arc::new(Binding { is_dry_run: true, ..Binding::clone(binding) }), "");
        let admission = Admission { executor: self, snapshot, entry, ctx, deferral: None };
        let mut prepared = entry.prepare(arguments, ctx.vars())?;
        entry.add_defaults(&mut prepared);
        let verdict = admission.foresee(&mut prepared).await;
        let mut previewed = verdict.and_then(|verdict| Preview::new(entry, prepared, verdict, ctx));
        // The reason and the error are what a model would be told.
        match (&mut previewed, snapshot.offer.masking_pins(&entry.tool.name)) {
            (Ok(preview), Some(vars)) => vars.mask(&mut preview.reason),
            (Err(error), Some(vars)) => error.mask(&vars),
            (_, None) => {}
        }
        previewed
    }
}

impl Admission<'_> {
    /// Finds what the hooks, the policy and the grants make of a call, always with a reason.
    async fn foresee(&self, arguments: &mut Prepared<'_>) -> Result<Verdict> {
        let Self { executor, entry, ctx, .. } = *self;
        // A tool that is denied outright is not offered, so no hook sees its calls.
        if entry.policy.approval != Approval::Deny
            && let Some(refusal) = self.refusal_by_hooks(arguments).await?
        {
            return Ok(Verdict::deny(refusal));
        }
        let text = &arguments.text;
        let found = verdict(entry, text, ctx)?;
        let approvals = &executor.approvals;
        let allowed = match found.approval {
            Approval::Deny => return Ok(found),
            _ if let Err(change) = self.ensure_programs_unchanged().await => {
                return Ok(Verdict::deny(change.to_string()));
            }
            Approval::Ask if approvals.is_granted(&approvals.request(entry, text, &found, ctx)?, ctx)? => {
                "a grant allows it"
            }
            Approval::Allow if found.reason.is_empty() => "nothing in it needs approval",
            Approval::Allow | Approval::Ask => return Ok(found),
        };
        Ok(Verdict { approval: Approval::Allow, reason: allowed.to_owned(), ..found })
    }
}
