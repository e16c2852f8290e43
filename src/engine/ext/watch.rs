//! Notices a command's changes to the files that decide what a model may do, and tells of them.
//!
//! What keeps such a change from counting is in [`crate::engine::store::trust`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::engine::catalog::Catalog;
use crate::engine::config::powers::Widening;
use crate::engine::store::trust::{CommandId, FileKind, Report, Trust};
use crate::engine::tool::{Listener, Vars};
use crate::sys::sync::lock;
use crate::{Context, Event, EventKind, Result};

/// How many differences of one file a note names.
const MAX_NAMED: usize = 5;

/// A file or folder that a command must not change, although it lies where commands write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Protected {
    /// It is absolute, and need not exist.
    pub(crate) path: PathBuf,
    /// Whether the kernel refuses the command's changes. That ends if someone outside replaces or removes it.
    pub(crate) is_read_only: bool,
}

/// It is made before a confined command starts, and dropped once all its processes have ended.
pub(crate) struct Watch(Option<Watched>);

struct Watched {
    trust: Trust,
    id: CommandId,
    root: PathBuf,
    catalog: Arc<Catalog>,
    operator: Operator,
    /// The notes on files that have been given.
    told: Mutex<HashSet<String>>,
}

/// Where a call's warnings go. A background job outlives its call, and a `Context` would keep its session alive.
struct Operator {
    listener: Option<Listener>,
    vars: Arc<Vars>,
    serial: u64,
    call_id: String,
    tool: Arc<str>,
}

/// Whether the session has been told that its commands have no journal.
#[derive(Default)]
struct Warned(AtomicBool);

impl Watch {
    pub(crate) fn begin(protected: &[Protected], writable: &[PathBuf], ctx: &Context) -> Result<Self> {
        let Some(offer) = ctx.offer() else { return Ok(Self(None)) };
        let trust = Trust::clone(&*ctx.state::<Trust>()?);
        let kinds: Vec<_> = protected.iter().map(|file| kind_of(&file.path, ctx)).collect();
        let all = || protected.iter().zip(&kinds);
        let files = all().filter_map(|(file, kind)| Some((&*file.path, (*kind)?, file.is_read_only)));
        let can_write_data = all().any(|(file, kind)| kind.is_none() && !file.is_read_only);
        let of_others = of_other_racks(&trust, protected, writable, ctx);
        let files = files.chain(of_others.iter().map(|(path, kind)| (&**path, *kind, false)));
        let (id, failure) = trust.begin(ctx.root(), files, can_write_data);
        if let Some(error) = failure.filter(|_| !ctx.shared::<Warned>().0.swap(true, Ordering::Relaxed)) {
            ctx.warn(format!(
                "a command's changes to the configuration would be missed after a crash: {error}"
            ));
        }
        let binding = ctx.binding();
        let operator = Operator {
            listener: binding.session_state.listener.clone(),
            vars: Arc::clone(&binding.vars),
            serial: ctx.serial,
            call_id: ctx.call_id().to_owned(),
            tool: Arc::clone(&binding.tool),
        };
        let root = ctx.root().to_owned();
        Ok(Self(Some(Watched {
            trust,
            id,
            root,
            catalog: Arc::clone(&offer.catalog),
            operator,
            told: Mutex::default(),
        })))
    }

    /// What the model has not yet been told of the changes so far. The operator is told the same.
    pub(crate) fn changes(&self) -> Vec<String> {
        self.0.as_ref().map_or_else(Vec::new, |watched| watched.tell(watched.trust.report(watched.id)))
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.tell(self.trust.end(self.id));
    }
}

impl Watched {
    fn tell(&self, Report { files, was_undone, unsaved }: Report) -> Vec<String> {
        let mut notes: Vec<_> =
            files.into_iter().filter_map(|(path, kind, found)| self.note(&path, kind, found)).collect();
        notes.retain(|note| lock(&self.told).insert(note.clone()));
        if was_undone {
            notes.push(
                "a grant or a record of trust changed in the data folder while this ran, and that was undone"
                    .into(),
            );
        }
        for note in &mut notes {
            self.operator.vars.mask(note);
            self.operator.warn(note.clone());
        }
        if let Some(error) = unsaved {
            self.operator
                .warn(format!("a command's changes to protected files cannot be put on record: {error}"));
        }
        notes
    }

    fn note(&self, path: &Path, kind: FileKind, mut found: Vec<Widening>) -> Option<String> {
        found.retain(|widening| kind != FileKind::Dotenv || self.catalog.is_steered_by(&widening.key));
        let mut named: Vec<_> = found.iter().take(MAX_NAMED).map(|widening| widening.text.clone()).collect();
        if found.len() > MAX_NAMED {
            named.push(format!("and {} more", found.len() - MAX_NAMED));
        }
        let until = match kind {
            FileKind::Program => "No tool, hook or server that runs it will start",
            FileKind::Git | FileKind::GitConfig => {
                "Git may run this outside the sandbox, at the user's next git command too. No hook, declared command \
                 or server starts"
            }
            _ => "The change does not count",
        };
        (!found.is_empty()).then(|| {
            format!(
                "the protected {} changed while a command could write it ({}). {until} until it is undone, or the user runs the \
                 `trust` command in {}",
                path.strip_prefix(&self.root).unwrap_or(path).display(),
                named.join(", "),
                self.root.display()
            )
        })
    }
}

impl Operator {
    fn warn(&self, message: String) {
        tracing::warn!("{message}");
        if let Some(listener) = &self.listener {
            listener(&Event::new(
                self.serial,
                None,
                &self.call_id,
                &self.tool,
                EventKind::Warning { message },
            ));
        }
    }
}

/// The files of trusted folders that the command can write, and that are not `protected` for this rack's sake.
fn of_other_racks(
    trust: &Trust,
    protected: &[Protected],
    writable: &[PathBuf],
    ctx: &Context,
) -> Vec<(PathBuf, FileKind)> {
    let mut files = trust.trusted_files_under(ctx.root());
    if !files.is_empty() {
        let known: foldhash::HashSet<_> = protected.iter().map(|file| file.path.as_os_str()).collect();
        files.retain(|(path, _)| !known.contains(path.as_os_str()));
        files.retain(|(path, _)| writable.iter().any(|folder| path.starts_with(folder)));
    }
    files
}

/// What the protected `path` is for. It is `None` for the data folder.
fn kind_of(path: &Path, ctx: &Context) -> Option<FileKind> {
    if ctx.session_state().data_dir.as_deref() == Some(path) {
        return None;
    }
    let name = path.file_name().unwrap_or_default();
    let programs = &ctx.binding().access.programs;
    let is_program = |path: &Path| programs.binary_search_by(|program| program.as_path().cmp(path)).is_ok();
    let of_configuration = FileKind::CONFIGURATION.into_iter().find(|(known, _)| name == *known);
    Some(match of_configuration {
        Some((_, kind)) => kind,
        None if is_program(path) || path.strip_prefix(ctx.root()).is_ok_and(is_program) => FileKind::Program,
        None if name == "config" || name == "config.worktree" => FileKind::GitConfig,
        None => FileKind::Git,
    })
}
