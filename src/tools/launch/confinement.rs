//! The limits that one command runs under, and what is watched while it runs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::layout::LayoutPlan;
use super::meter::Metered;
use super::session::SessionSandbox;
use super::{Exports, Limits, mode, withheld_note};
use crate::engine::ext::{Sandbox as Mode, Watch};
use crate::sys::path::follow;
use crate::sys::process::SYSTEM_PATH;
use crate::sys::sandbox::Sandbox;
use crate::sys::text::show::list;
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result};

/// The limits of one command. They are made just before it starts, and kept until all its processes have
/// ended.
pub(in crate::tools) struct Confinement {
    pub(super) sandbox: Sandbox,
    /// Whether the command was approved to run outside the sandbox that others run in.
    pub(in crate::tools) is_outside: bool,
    /// What the model has to know about the variables that the plan replaces.
    note: Option<String>,
    pub(super) is_offline: bool,
    /// The plan's `layout` has been moved into the `sandbox`.
    pub(super) plan: LayoutPlan,
    watch: Option<Watch>,
    /// This is `None` for a program of toolrack's own.
    pub(super) metered: Option<Arc<Metered>>,
}

impl Confinement {
    /// Returns the limits for a model's command or script `text`.
    pub(in crate::tools) fn of(text: &str, is_outside: bool, limits: Limits, ctx: &Context) -> Result<Self> {
        let is_offline = ctx.access().is_offline;
        let mode = mode::of(ctx);
        let mut confinement = if is_outside && (mode != Mode::Off || is_offline) {
            Self::outside(ctx)?
        } else {
            Self::new(mode, is_offline, text, ctx)?
        };
        confinement.metered = Some(Metered::new(text, limits, ctx));
        Ok(confinement)
    }

    /// Returns the limits for a program that toolrack runs to look at the workspace: no writes and no
    /// network.
    pub(super) fn for_inspection(ctx: &Context) -> Result<Self> {
        match mode::of(ctx) {
            Mode::Off => Self::new(Mode::Off, false, "", ctx),
            _ => Self::new(Mode::ReadOnly, true, "", ctx),
        }
    }

    fn with_all_files(is_offline: bool) -> Result<Self> {
        let sandbox = Sandbox::with_all_files(is_offline).map_err(cannot_set_up)?;
        let plan = LayoutPlan::default();
        Ok(Self { sandbox, is_outside: false, note: None, is_offline, plan, watch: None, metered: None })
    }

    fn new(mode: Mode, is_offline: bool, text: &str, ctx: &Context) -> Result<Self> {
        if mode == Mode::Off {
            return Self::with_all_files(is_offline);
        }
        let workspace = Workspace::of(ctx);
        let session = SessionSandbox::of(&workspace, ctx).map_err(cannot_set_up)?;
        let plan = match mode {
            Mode::Workspace => LayoutPlan::for_writing(&workspace, &session, text, ctx),
            _ => LayoutPlan::for_reading(&workspace, ctx),
        };
        let mut plan = plan.map_err(cannot_set_up)?;
        let sandbox =
            session.confiner.sandbox(std::mem::take(&mut plan.layout), is_offline).map_err(cannot_set_up)?;
        let begin_watch = || Watch::begin(&plan.protected, &workspace.writable, ctx);
        let watch = (!plan.protected.is_empty()).then(begin_watch).transpose()?;
        Ok(Self { sandbox, is_outside: false, note: None, is_offline, plan, watch, metered: None })
    }

    /// Returns the limits for an approved command. It must not run a program that a confined command has
    /// planted, so its `PATH` lacks the folders that confined commands can write, such as a virtual
    /// environment's.
    fn outside(ctx: &Context) -> Result<Self> {
        let mut outside = Self::with_all_files(false)?;
        outside.is_outside = true;
        let (kept, left_out) = search_path(ctx);
        if !left_out.is_empty() {
            outside.plan.variables.push(("PATH".into(), kept));
            outside.note = Some(format!(
                "outside the sandbox, PATH lacks {}, which commands can write; name a program there by its path",
                list(left_out.iter().map(|folder| folder.to_string_lossy()))
            ));
        }
        Ok(outside)
    }

    /// The `PATH` on which to find the command's shell. No command can have exported it.
    pub(in crate::tools) fn shell_path<'a>(&'a self, ctx: &'a Context) -> Option<&'a OsStr> {
        let narrowed = self.plan.variables.iter().find(|(name, _)| name == "PATH");
        narrowed.map(|(_, path)| &**path).or(ctx.vars().raw("PATH"))
    }

    /// Says how the variables of the command or script `text` differ from what the model may expect.
    pub(in crate::tools) fn variable_notes(&self, text: &str, ctx: &Context) -> Vec<String> {
        let notes = [withheld_note(text, ctx), ctx.shared::<Exports>().note(self), self.note.clone()];
        notes.into_iter().flatten().collect()
    }

    /// Handles the command's changes to protected files, and returns the notes that the model has not had
    /// yet: on those, and on a limit for which the command was killed.
    pub(in crate::tools) fn changes(&self) -> Vec<String> {
        let of_git = self.plan.git_config.iter().flat_map(|config| config.take_notes());
        let of_limits = self.metered.iter().filter_map(|metered| metered.take_note());
        of_limits.chain(of_git).chain(self.watch.iter().flat_map(Watch::changes)).collect()
    }
}

impl Drop for Confinement {
    /// A change to git's settings is kept even if nobody waits for the command's result.
    fn drop(&mut self) {
        if let Some(config) = &self.plan.git_config {
            config.reconcile();
        }
    }
}

/// The session's `PATH` without the folders that confined commands can write, and those folders.
pub(super) fn search_path(ctx: &Context) -> (OsString, Vec<PathBuf>) {
    let workspace = Workspace::of(ctx);
    let is_writable = |folder: &PathBuf| {
        let (real, links) = follow(folder);
        folder.is_relative() || links.iter().chain([&real]).any(|path| workspace.is_open_to_commands(path))
    };
    let entries = ctx.vars().raw("PATH").into_iter().flat_map(std::env::split_paths);
    let (left_out, kept): (Vec<_>, Vec<_>) = entries.partition(is_writable);
    // An empty `PATH` would mean the current folder.
    let kept = std::env::join_paths(kept).ok().filter(|path| !path.is_empty());
    (kept.unwrap_or_else(|| SYSTEM_PATH.into()), left_out)
}

fn cannot_set_up(cause: io::Error) -> Error {
    Error::new(format!("nothing was run, since the sandbox cannot be set up: {cause}")).caused_by(cause)
}
