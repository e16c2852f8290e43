//! Whether a call may run: one path for every tool.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::approver::{Answer, AnyApprover, ApprovalRequest};
use super::guard::{caught, caught_async};
use crate::engine::catalog::{Entry, Offer};
use crate::engine::config::programs::Programs;
use crate::engine::store::grants::Grant;
use crate::engine::store::trust::Trust;
use crate::engine::tool::{Approval, Context, Error, ErrorKind, EventKind, Result, Verdict};
use crate::sys::ids::unguessable;
use crate::sys::json::scan::has_rounded_number;
use crate::sys::path::follow;
use crate::sys::repository;
use crate::sys::sync::lock;

/// Who is asked, and what they have allowed. A child session shares the grants and the queue with its parent.
#[derive(Clone, Default)]
pub(in crate::engine) struct Approvals {
    pub(in crate::engine) approver: Option<Arc<dyn AnyApprover>>,
    pub(in crate::engine) assumed: Assumed,
    pub(in crate::engine) data_dir: Option<PathBuf>,
    /// The tools and rules that are allowed for the session.
    granted: Arc<Mutex<HashSet<(String, String)>>>,
    /// Lets one request at a time be put to the approver.
    asking: Arc<tokio::sync::Mutex<()>>,
}

/// Which requests for approval are answered with yes, and put to nobody.
#[derive(Clone, Copy, Default)]
pub(in crate::engine) struct Assumed {
    pub(in crate::engine) inside_sandbox: bool,
    pub(in crate::engine) leaving_sandbox: bool,
}

impl Assumed {
    /// A call that leaves the sandbox, and would be asked about inside it too, needs both.
    pub(super) fn covers(self, verdict: &Verdict) -> bool {
        (self.inside_sandbox || !verdict.asks_inside_sandbox)
            && (self.leaving_sandbox || !verdict.leaves_sandbox)
    }
}

pub(super) enum Decision {
    Run,
    RunWith(String),
    Later(Box<ApprovalRequest>),
}

/// Returns the strictest of the tool's `approval`, its `rules` and its own `assess`.
pub(super) fn verdict(entry: &Entry, arguments: &str, ctx: &Context) -> Result<Verdict> {
    if let Some(stale) = entry.tool.stale_guard() {
        return Err(Error::new(format!(
            "the tool cannot be called until its code is corrected: {}",
            stale.message
        )));
    }
    let assessed = match &entry.tool.assess {
        Some(assess) => caught(|| assess(arguments, ctx))?,
        None => assess_declared(entry, ctx),
    };
    *lock(&ctx.call_state().assessed) = (assessed.approval() != Approval::Allow).then(|| assessed.clone());
    let assessed = with_rules(assessed, verdict_of_rules(entry, arguments)?);
    Ok(match entry.policy.approval {
        Approval::Ask if assessed.leaves_sandbox => {
            let mut verdict = assessed;
            verdict.asks_inside_sandbox = true;
            verdict
        }
        configured if assessed.approval() >= configured => assessed,
        Approval::Deny => Verdict::deny("its approval is `deny`"),
        _ => Verdict::ask("its approval is `ask`"),
    })
}

pub(super) fn verdict_of_rules(entry: &Entry, arguments: &str) -> Result<Verdict> {
    let rules = &entry.policy.rules;
    if rules.is_empty() { Ok(Verdict::allow()) } else { rules.verdict(arguments, entry.contract()) }
}

fn with_rules(assessed: Verdict, ruled: Verdict) -> Verdict {
    match (assessed.approval(), ruled.approval()) {
        // A grant for the calls that `assess` takes as alike must not answer for a rule too.
        (Approval::Ask, Approval::Ask) => Verdict {
            leaves_sandbox: assessed.leaves_sandbox,
            ..Verdict::ask(format!("{}; {}", ruled.reason(), assessed.reason()))
        },
        (own, by_rule) if own >= by_rule => assessed,
        _ => ruled,
    }
}

/// A declared command starts in the session's current folder. Away from the root, a relative path in it may
/// lead to a script that a model has written, and git may find a repository that a model has made.
fn assess_declared(entry: &Entry, ctx: &Context) -> Verdict {
    if !entry.is_declared {
        return Verdict::allow();
    }
    let folder = ctx.current_dir();
    let git_file = repository::unguarded_file(&follow(&folder).0, ctx.root());
    if git_file.is_none() && folder == ctx.root() {
        return Verdict::allow();
    }
    let Some(programs) = ctx.offer().and_then(|offer| offer.programs_of(entry, ctx)) else {
        return Verdict::allow();
    };
    // A script that is absent now may be there by the time that the command starts.
    let is_another = |script: &PathBuf| {
        let here = folder.join(script);
        let at_root = ctx.root().join(script);
        (here.exists() || at_root.exists()) && follow(&here).0 != follow(&at_root).0
    };
    if let Some(script) = programs.named.into_iter().find(is_another) {
        return Verdict::ask(format!(
            "away from the root it would run {}, and not the file that the configuration names; `cd` back to the root",
            folder.join(script).display()
        ));
    }
    git_file.map_or_else(Verdict::allow, |file| {
        Verdict::ask(format!("it would start where {} can make git run a program", file.display()))
    })
}

impl Offer {
    /// Returns the files that the tool of `entry` runs, if it is declared and starts a program.
    pub(super) fn programs_of(&self, entry: &Entry, ctx: &Context) -> Option<Programs> {
        let declaration = &self.catalog.config.tools.tools.get(&**entry.handler())?.declaration;
        declaration.source()?.programs(ctx.vars())
    }
}

pub(super) fn denied(why: impl std::fmt::Display) -> Error {
    Error::of(ErrorKind::Denied, format!("the call is denied: {why}"))
}

impl Approvals {
    pub(in crate::engine) fn new(approver: Option<Arc<dyn AnyApprover>>, data_dir: Option<PathBuf>) -> Self {
        Self { approver, data_dir, ..Self::default() }
    }

    pub(super) fn request(
        &self,
        entry: &Entry,
        text: &str,
        verdict: &Verdict,
        ctx: &Context,
    ) -> Result<ApprovalRequest> {
        let action = entry.tool.action.as_ref().map(|action| action(text, ctx)).transpose()?;
        // The same arguments make the same rule however they are laid out, unless that would round one.
        let sorted = serde_json::from_str::<Value>(text).ok().filter(|_| !has_rounded_number(text)).map(
            |mut value| {
                value.sort_all_objects();
                value.to_string()
            },
        );
        let arguments = sorted.unwrap_or_else(|| text.to_owned());
        let mut rule = verdict.rule.clone().unwrap_or_else(|| match &action {
            Some(action) => format!("exactly {arguments}, as {action}"),
            None if ctx.current_dir() != ctx.root() => {
                format!("exactly {arguments}, in {}", ctx.current_dir().display())
            }
            None => format!("exactly {arguments}"),
        });
        // A grant must not follow a view to another source.
        if !entry.sources.is_empty() {
            rule += &format!(", as a view of `{}`", entry.handler());
        }
        let is_ruled = verdict_of_rules(entry, text)?.approval() != Approval::Allow;
        let mut request = ApprovalRequest {
            call_id: ctx.call_id().into(),
            tool: entry.tool.name.to_string(),
            arguments,
            action,
            reason: verdict.reason().into(),
            rule,
            can_wait: false,
            leaves_sandbox: verdict.leaves_sandbox,
            is_assessed: is_ruled || lock(&ctx.call_state().assessed).is_some(),
        };
        let texts = [&mut request.arguments, &mut request.reason, &mut request.rule];
        for text in texts.into_iter().chain(&mut request.action) {
            ctx.vars().mask(text);
        }
        Ok(request)
    }

    fn grant(request: &ApprovalRequest, ctx: &Context) -> Grant {
        let id = unguessable()[..8].to_owned();
        let scope = ctx.scope().map(str::to_owned);
        Grant { id, scope, root: ctx.root().into(), tool: request.tool.clone(), rule: request.rule.clone() }
    }

    /// The stored grants are read each time, so that revoking one counts at once.
    pub(super) fn is_granted(&self, request: &ApprovalRequest, ctx: &Context) -> Result<bool> {
        if lock(&self.granted).contains(&(request.tool.clone(), request.rule.clone())) {
            return Ok(true);
        }
        let wanted = Self::grant(request, ctx);
        Ok(ctx.state::<Trust>()?.grants().map_err(denied)?.iter().any(|grant| grant.allows_the_same(&wanted)))
    }

    /// `given` is an answer that was put off, with the request that it answers. It counts only if
    /// the call would still do exactly the same.
    pub(super) async fn decide(
        &self,
        entry: &Entry,
        text: &str,
        ctx: &Context,
        can_wait: bool,
        given: Option<(&ApprovalRequest, &Answer)>,
    ) -> Result<Decision> {
        let verdict = verdict(entry, text, ctx)?;
        match (verdict.approval(), given) {
            (Approval::Deny, _) => return Err(denied(verdict.reason())),
            // What someone has refused or corrected stays so, even if policy has since become laxer.
            (_, Some((asked, answer @ (Answer::No(_) | Answer::Edit(_))))) => {
                return self.apply(answer.clone(), asked.clone(), ctx);
            }
            (Approval::Allow, _) => return Ok(Decision::Run),
            (Approval::Ask, _) if self.assumed.covers(&verdict) => return Ok(Decision::Run),
            (Approval::Ask, _) => {}
        }
        let request = ApprovalRequest { can_wait, ..self.request(entry, text, &verdict, ctx)? };
        let is_same = |asked: &ApprovalRequest| {
            (&asked.arguments, &asked.action, &asked.rule)
                == (&request.arguments, &request.action, &request.rule)
        };
        if let Some((_, answer)) = given.filter(|(asked, _)| is_same(asked)) {
            return self.apply(answer.clone(), request, ctx);
        }
        if self.is_granted(&request, ctx)? {
            return Ok(Decision::Run);
        }
        let Some(approver) = &self.approver else {
            return Err(denied(format!(
                "it needs approval ({}), and there is nobody to ask; {}",
                request.reason,
                request.way_to_allow()
            )));
        };

        let asking = async {
            let _one_at_a_time = self.asking.lock().await;
            // The answer to the request before may have covered this one.
            if self.is_granted(&request, ctx)? {
                return Ok(Decision::Run);
            }
            ctx.emit(|| EventKind::AwaitingApproval { reason: request.reason.clone() });
            let answer = caught_async(async { Ok(approver.review_boxed(request.clone()).await) }).await;
            self.apply(answer.map_err(|_| denied("the approver crashed"))?, request.clone(), ctx)
        };
        ctx.call_state().off_the_clock(asking).await
    }

    fn apply(&self, answer: Answer, request: ApprovalRequest, ctx: &Context) -> Result<Decision> {
        let not_stored = match answer {
            Answer::Once => return Ok(Decision::Run),
            Answer::Edit(arguments) => return Ok(Decision::RunWith(arguments)),
            Answer::No(why) => return Err(denied(if why.is_empty() { "the user refused it" } else { &why })),
            Answer::Later if request.can_wait => return Ok(Decision::Later(Box::new(request))),
            Answer::Later => {
                return Err(denied("its approval was put off, which only a call in a batch can wait for"));
            }
            Answer::Session => None,
            Answer::Always => match ctx.state::<Trust>()?.add_grant(Self::grant(&request, ctx)) {
                Some(Ok(())) => return Ok(Decision::Run),
                Some(Err(error)) => Some(error.to_string()),
                None => Some("the rack has no data folder".to_owned()),
            },
        };
        if let Some(why) = not_stored {
            ctx.warn(format!("the rule holds for this session only, since it cannot be stored: {why}"));
        }
        lock(&self.granted).insert((request.tool, request.rule));
        Ok(Decision::Run)
    }
}
