//! What the `workspace` key asks for, and how much of that this system can give.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::ext::Sandbox as Mode;
use crate::sys::sandbox::{Support, network_obstacle, write_support};
use crate::{Context, Error, Result, Verdict};

/// Whether the session has been told that the default sandbox is missing or incomplete.
#[derive(Default)]
struct Warned(AtomicBool);

/// Withholds a tool when the configuration asks for a sandbox that this system cannot give.
pub(in crate::tools) fn check_sandbox(ctx: &Context) -> Result<()> {
    let policy = ctx.access();
    let refusal = |key: &str, why: &str| {
        Err(Error::new(format!(
            "`workspace.{key}` cannot be enforced: {why}; remove the key to run without it"
        )))
    };
    if let Some(why) = policy.is_offline.then(network_obstacle).flatten() {
        return refusal("network", why);
    }
    match policy.sandbox.filter(|mode| *mode != Mode::Off).map(|_| write_support()) {
        Some(Support::Partial(why) | Support::None(why)) => refusal("sandbox", why),
        Some(Support::Full) | None => Ok(()),
    }
}

/// Marks `verdict` as being for a call that runs outside the sandbox, if there is a sandbox.
pub(in crate::tools) fn leaving_sandbox(verdict: Verdict, ctx: &Context) -> Verdict {
    let policy = ctx.access();
    if policy.sandbox == Some(Mode::Off) && !policy.is_offline { verdict } else { verdict.outside_sandbox() }
}

/// Whether commands run unconfined although the configuration has not said that they may.
pub(in crate::tools) fn lacks_sandbox(ctx: &Context) -> bool {
    ctx.access().sandbox.is_none() && matches!(write_support(), Support::None(_))
}

/// Returns the mode that commands run in. If that is weaker than the default promises, the session is warned
/// once.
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
