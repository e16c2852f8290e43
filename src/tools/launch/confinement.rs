//! What the `workspace` key makes of one command, on this system.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Spotter;
use crate::sys::sandbox::{Sandbox, Support, network_flaw, write_support};
use crate::sys::workspace::Workspace;
use crate::tool::Sandbox as Mode;
use crate::{Approval, Context, Error, Result, Verdict};

/// How programs word a write that Landlock has refused.
const REFUSED_WRITES: &[&str] =
    &["ermission denied", "EACCES", "AccessDenied", "readonly database", "unable to open database"];

/// How they word a socket that could not be made, most often for looking up a name.
const REFUSED_SOCKETS: &[&str] = &[
    "peration not permitted",
    "EPERM",
    "EAI_AGAIN",
    "ENOTFOUND",
    "resolve host",
    "name resolution",
    "Name or service not known",
    "ouldn't connect",
    "ould not connect",
    "Failed to connect",
];

/// The limits that one command runs under.
#[derive(Default)]
pub(in crate::tools) struct Confinement {
    /// `None` leaves writes alone.
    writable: Option<Vec<PathBuf>>,
    is_offline: bool,
}

/// Whether the session has been told that the default sandbox is missing or incomplete.
#[derive(Default)]
struct Warned(AtomicBool);

/// Withholds a tool when the configuration asks for a sandbox that this system cannot give.
pub(in crate::tools) fn check_sandbox(ctx: &Context) -> Result<()> {
    let bounds = &ctx.binding().bounds;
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
    const REASON: &str = "it would run outside the sandbox";
    let bounds = &ctx.binding().bounds;
    let mut verdict = match verdict.approval() {
        _ if bounds.sandbox == Some(Mode::Off) && !bounds.is_offline => return verdict,
        Approval::Deny => return verdict,
        Approval::Ask => Verdict::ask(format!("{REASON}; {}", verdict.reason())),
        Approval::Allow => Verdict::ask(REASON),
    };
    verdict.leaves_sandbox = true;
    verdict
}

/// Whether commands run unconfined although the configuration has not said that they may.
pub(in crate::tools) fn lacks_sandbox(ctx: &Context) -> bool {
    ctx.binding().bounds.sandbox.is_none() && matches!(write_support(), Support::None(_))
}

impl Confinement {
    pub(in crate::tools) fn of(is_outside: bool, ctx: &Context) -> Self {
        if is_outside {
            return Self::default();
        }
        let bounds = &ctx.binding().bounds;
        let writable = match bounds.sandbox.unwrap_or_else(|| default_mode(ctx)) {
            Mode::Off => None,
            Mode::ReadOnly => Some(Vec::new()),
            Mode::Workspace => {
                let Workspace { mut writable, temp, .. } = Workspace::of(ctx);
                writable.extend(Some(temp).filter(|temp| temp.is_dir()));
                Some(writable)
            }
        };
        Self { writable, is_offline: bounds.is_offline }
    }

    pub(in crate::tools) fn protected(&self, ctx: &Context) -> Vec<super::watch::Protected> {
        let bounds = &ctx.binding().bounds;
        let names = ["tools.yaml", "toolsets.yaml", "tools.lock.json", ".env"];
        let folders = bounds.config_folders.iter().map(|folder| &**folder).chain([ctx.root()]);
        let files = folders.flat_map(|folder| names.map(|name| folder.join(name)));
        let programs = bounds.programs.iter().map(|program| ctx.root().join(program));
        let git = [".git/hooks", ".git/config"].map(|name| ctx.root().join(name));
        (files.chain(programs).chain(git).chain(ctx.environment().data_dir.clone()))
            .filter(|path| self.writable.iter().flatten().any(|folder| path.starts_with(folder)))
            .map(|path| super::watch::Protected { path, is_read_only: false })
            .collect()
    }

    pub(super) fn sandbox(&self) -> io::Result<Sandbox> {
        // A rule can only name what exists, and a confined command could not make the folder itself.
        for folder in self.writable.iter().flatten().filter(|folder| !folder.exists()) {
            std::fs::create_dir_all(folder).map_err(|cause| {
                io::Error::new(
                    cause.kind(),
                    format!("cannot make the writable folder {}: {cause}", folder.display()),
                )
            })?;
        }
        Sandbox::new(self.writable.as_deref(), self.is_offline)
    }

    /// Looks for signs of the sandbox in a program's output. The kernel tells us nothing itself.
    pub(in crate::tools) fn refusals(&self) -> Spotter {
        let writes = REFUSED_WRITES.iter().filter(|_| self.writable.is_some());
        Spotter::new(writes.chain(REFUSED_SOCKETS.iter().filter(|_| self.is_offline)).copied())
    }

    pub(in crate::tools) fn advice(&self) -> String {
        let writes = self.writable.as_deref().map(|writable| match writable {
            [] => "lets nothing be written".to_owned(),
            _ => {
                let folders: Vec<_> = writable.iter().map(|folder| folder.display().to_string()).collect();
                format!("allows writes only in {}", folders.join(", "))
            }
        });
        let limits: Vec<_> =
            writes.into_iter().chain(self.is_offline.then(|| "cuts the network".into())).collect();
        format!(
            "The sandbox may be why something was refused: it {}. If more is needed, call again with \
             outside_sandbox: true, which needs approval.",
            limits.join(", and ")
        )
    }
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
