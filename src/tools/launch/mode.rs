//! What the `workspace` key asks for, and how much of that this system can give.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::ext::Sandbox as Mode;
use crate::sys::sandbox::{Support, network_flaw, write_support};
use crate::{Context, Error, Result, Verdict};

/// Whether the session has been told that the default sandbox is missing or incomplete.
#[derive(Default)]
struct Warned(AtomicBool);

/// Withholds a tool when the configuration asks for a sandbox that this system cannot give.
pub(in crate::tools) fn check_sandbox(ctx: &Context) -> Result<()> {
    let bounds = ctx.access();
    let refusal = |key: &str, why: &str| {
        Err(Error::new(format!(
            "`workspace.{key}` cannot be enforced: {why}; remove the key to run without it"
        )))
    };
    if let Some(why) = bounds.is_offline.then(network_flaw).flatten() {
        return refusal("network", why);
    }
    match bounds.sandbox.filter(|mode| *mode != Mode::Off).map(|_| write_support()) {
        Some(Support::Partial(why) | Support::None(why)) => refusal("sandbox", why),
        Some(Support::Full) | None => Ok(()),
    }
}

/// `verdict`, for a call that also wants to run outside the sandbox, if there is one.
pub(in crate::tools) fn leaving_sandbox(verdict: Verdict, ctx: &Context) -> Verdict {
    let bounds = ctx.access();
    if bounds.sandbox == Some(Mode::Off) && !bounds.is_offline { verdict } else { verdict.outside_sandbox() }
}

/// Whether commands run unconfined although the configuration has not said that they may.
pub(in crate::tools) fn lacks_sandbox(ctx: &Context) -> bool {
    ctx.access().sandbox.is_none() && matches!(write_support(), Support::None(_))
}

/// The mode that commands run in. Where that is less than the default promises, the session is warned once.
pub(super) fn of(ctx: &Context) -> Mode {
    ctx.access().sandbox.unwrap_or_else(|| default_mode(ctx))
}

fn default_mode(ctx: &Context) -> Mode {
    let (mode, state, why) = match write_support() {
        Support::Full => return Mode::Workspace,
        Support::Partial(why) => (Mode::Workspace, "the sandbox is incomplete", why),
        Support::None(why) => (Mode::Off, "commands run with no sandbox", why),
    };
    if !ctx.shared::<Warned>().0.swap(true, Ordering::Relaxed) {
        ctx.warn(format!(
            "{state}: {why}; set `workspace.sandbox` to `off` to accept that, or to `workspace` to withhold these tools"
        ));
    }
    mode
}
