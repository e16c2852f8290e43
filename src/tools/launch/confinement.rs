//! The limits that one command runs under, and what is watched while it runs.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::git_config::GitConfig;
use super::layout::Plan;
use super::session::SessionSandbox;
use super::{Refusals, mode};
use crate::engine::ext::{Sandbox as Mode, Watch};
use crate::sys::path::follow;
use crate::sys::process::SYSTEM_PATH;
use crate::sys::sandbox::Sandbox;
use crate::sys::text::show::list;
use crate::tools::shell::has_git_replace_files;
use crate::tools::workspace::Workspace;
use crate::{Context, Error, Result};

/// It is made just before a command starts, and kept until all the command's processes have ended.
pub(in crate::tools) struct Confinement {
    pub(super) sandbox: Sandbox,
    /// Whether the command was approved to run outside the sandbox that others run in.
    pub(in crate::tools) is_outside: bool,
    /// They take the place of the session's.
    pub(in crate::tools) variables: Vec<(OsString, OsString)>,
    /// What the model has to know of those.
    pub(in crate::tools) note: Option<String>,
    /// The folders that the model is told of. `None` leaves writes alone.
    writable: Option<Vec<PathBuf>>,
    hidden: Vec<PathBuf>,
    is_offline: bool,
    watch: Option<Watch>,
    git_config: Option<Arc<GitConfig>>,
}

impl Confinement {
    /// For a model's command or script `text`.
    pub(in crate::tools) fn of(text: &str, is_outside: bool, ctx: &Context) -> Result<Self> {
        let is_offline = ctx.access().is_offline;
        let mode = mode::of(ctx);
        if is_outside && (mode != Mode::Off || is_offline) {
            return Self::outside(ctx);
        }
        Self::new(mode, is_offline, text, ctx)
    }

    /// For a program that toolrack runs to look at the workspace. It can write nothing and reach no network.
    pub(super) fn for_looking(ctx: &Context) -> Result<Self> {
        match mode::of(ctx) {
            Mode::Off => Self::new(Mode::Off, false, "", ctx),
            _ => Self::new(Mode::ReadOnly, true, "", ctx),
        }
    }

    fn with_all_files(is_offline: bool) -> Result<Self> {
        Ok(Self {
            sandbox: Sandbox::with_all_files(is_offline).map_err(cannot_set_up)?,
            is_outside: false,
            variables: Vec::new(),
            note: None,
            writable: None,
            hidden: Vec::new(),
            is_offline,
            watch: None,
            git_config: None,
        })
    }

    fn new(mode: Mode, is_offline: bool, text: &str, ctx: &Context) -> Result<Self> {
        if mode == Mode::Off {
            return Self::with_all_files(is_offline);
        }
        let workspace = Workspace::of(ctx);
        let session = SessionSandbox::of(&workspace, ctx).map_err(cannot_set_up)?;
        let plan = match mode {
            Mode::Workspace => Plan::for_writing(&workspace, &session, has_git_replace_files(text), ctx),
            _ => Plan::for_reading(&workspace, ctx),
        };
        let Plan { layout, writable, hidden, protected, variables, git_config } =
            plan.map_err(cannot_set_up)?;
        let sandbox = session.confiner.sandbox(layout, is_offline).map_err(cannot_set_up)?;
        let watch = (!protected.is_empty())
            .then(|| Watch::begin(&protected, &workspace.writable, ctx))
            .transpose()?;
        Ok(Self {
            sandbox,
            is_outside: false,
            variables,
            note: None,
            writable: Some(writable),
            hidden,
            is_offline,
            watch,
            git_config,
        })
    }

    /// An approved command must not run a program that a confined one has put in its way. So its `PATH` lacks
    /// the folders that those can write, such as a virtual environment's.
    fn outside(ctx: &Context) -> Result<Self> {
        let mut outside = Self::with_all_files(false)?;
        outside.is_outside = true;
        let (kept, left_out) = search_path(ctx);
        if !left_out.is_empty() {
            outside.variables.push(("PATH".into(), kept));
            outside.note = Some(format!(
                "outside the sandbox, PATH lacks {}, which commands can write; name a program there by its path",
                list(left_out.iter().map(|folder| folder.to_string_lossy()))
            ));
        }
        Ok(outside)
    }

    /// Looks for signs of these limits in the output of the command or script `text`.
    pub(in crate::tools) fn refusals(&self, text: &str) -> Refusals {
        Refusals::new(self.writable.as_deref(), &self.hidden, self.is_offline, text)
    }

    /// Takes up what the command has done to protected files, and gives what the model has not been told yet.
    pub(in crate::tools) fn changes(&self) -> Vec<String> {
        let of_git = self.git_config.iter().flat_map(|config| config.take_up());
        of_git.chain(self.watch.iter().flat_map(Watch::changes)).collect()
    }
}

impl Drop for Confinement {
    /// A command whose result nobody waits for has still tracked its branch.
    fn drop(&mut self) {
        if let Some(config) = &self.git_config {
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
