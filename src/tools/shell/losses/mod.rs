//! Works out what a command would lose, from the files as they are now.
//!
//! The rules alone take `rm -r` for dangerous and `rm` for harmless, whatever is removed. Inside a repository
//! git knows better. A command that destroys something gives its [`targets`] to the [`inventory`], which
//! asks git ([`repository`]) and the session's record of its own files. [`copies`] finds what `cp` and `mv`
//! replace, and [`discards`] what git's own commands do.
//!
//! The disk shows the files from before the command, so the moves in its earlier parts are tracked here.
//! After a part that cannot be followed, a loss is still named, but nothing counts as harmless any more.

mod copies;
mod discards;
mod inventory;
mod repository;
mod targets;
mod wildcard;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(super) use self::inventory::{Inventory, Reach};
use self::inventory::{LossReport, MAX_LOST};
pub(super) use self::repository::top_of;
pub(super) use self::targets::Search;
use self::targets::reached;
use super::arg::{Arg, Kind, PLACEHOLDER};
use super::walk::Walker;
use crate::sys::text::show::list;
use crate::tools::created::ExpectedFiles;

/// The most files that a reason names.
const MAX_NAMED: usize = 5;

/// The most moves, and the most outputs, that are kept track of in one command.
const MAX_TRACKED: usize = 1_000;

/// What the files on disk say that a command would lose.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Loss {
    /// Everything that the command destroys can be had again.
    Harmless,
    /// The command destroys work, and a finding names it.
    Reported,
    /// The files do not show what would be lost, so the rules decide alone.
    #[default]
    Unknown,
}

/// A file or folder that the command moves or links to another real path.
struct Relocation {
    from: PathBuf,
    to: PathBuf,
    is_link: bool,
}

/// What is known of the files, beyond what the disk shows.
#[derive(Default)]
pub(super) struct Losses {
    relocations: Vec<Relocation>,
    /// Whether an earlier part of the command may have done anything to any file.
    pub(super) is_uncertain: bool,
    /// Whether an earlier part writes, moves or removes a file that it names.
    pub(super) has_written: bool,
    /// Whether any part may make files that it does not name.
    pub(super) may_write: bool,
    /// Whether an earlier part changes git's index or branches.
    has_recorded: bool,
    /// Whether the command restores the user's files from git. They would look like files that it has made.
    restores: bool,
    /// How many loops, traps and background jobs enclose the current command.
    unordered: usize,
    /// What the commands in loops, traps and background jobs destroy. They may run after a move that is later
    /// in the text.
    destroyed_any_time: Vec<PathBuf>,
    /// The `find` whose action is being followed.
    pub(super) search: Option<Rc<Search>>,
    plan: ExpectedFiles,
}

impl Losses {
    pub(super) fn into_plan(self, root: &Path) -> ExpectedFiles {
        let is_surveyed = (self.has_written || self.may_write) && !self.restores;
        ExpectedFiles { surveyed: is_surveyed.then(|| root.to_owned()), ..self.plan }
    }

    /// Whether an earlier part of the command makes the file at the real `path`.
    pub(super) fn makes(&self, path: &Path) -> bool {
        self.plan.outputs.iter().any(|output| output == path) && !path.exists()
    }

    fn was_moved_to(&self, path: &Path) -> bool {
        self.relocations.iter().any(|moved| path.starts_with(&moved.to))
    }

    /// Adds to `places` the present location on disk of everything that is at `path` after the first `moves`.
    fn origins(&self, path: &Path, reach: Reach, moves: usize, places: &mut Vec<PathBuf>) {
        let mut pending = vec![(path.to_owned(), moves)];
        while let Some((path, moves)) = pending.pop().filter(|_| places.len() < MAX_TRACKED) {
            for (earlier, Relocation { from, to, is_link }) in self.relocations[..moves].iter().enumerate() {
                let origin = match path.strip_prefix(to) {
                    // Removing a link leaves what it leads to.
                    Ok(rest) if *is_link && rest == "" && reach == Reach::Name => continue,
                    Ok(rest) => from.components().chain(rest.components()).collect(),
                    Err(_) if reach == Reach::Tree && !is_link && to.starts_with(&path) => from.clone(),
                    Err(_) => continue,
                };
                places.push(origin.clone());
                pending.push((origin, earlier));
            }
        }
    }
}

impl Walker<'_> {
    /// Visits commands that may run again, or later than their place in the text.
    pub(super) fn unordered(&mut self, visit: impl FnOnce(&mut Self)) {
        self.losses.unordered += 1;
        visit(self);
        self.losses.unordered -= 1;
    }

    /// Visits code that is stored to run at another time, when the files may have changed in any way.
    pub(super) fn deferred(&mut self, visit: impl FnOnce(&mut Self)) {
        let was_uncertain = std::mem::replace(&mut self.losses.is_uncertain, true);
        self.in_child(visit);
        self.losses.is_uncertain = was_uncertain;
    }

    /// Reports what would be lost with `target`.
    pub(super) fn check_loss(&mut self, target: &Arg, reach: Reach) -> Loss {
        // A removal may hit any name that a date or a process id could give. An output with such a name is a
        // new file.
        let is_guess =
            target.text.contains(PLACEHOLDER) && reach != Reach::Contents && target.kind < Kind::Glob;
        let as_pattern = Arg { kind: Kind::Glob, ..target.clone() };
        let Some(paths) = self.paths_of(if is_guess { &as_pattern } else { target }) else {
            return Loss::Unknown;
        };
        let paths: Vec<_> = paths.iter().map(|path| reached(target, path, reach)).collect();
        let misses_moves = target.kind >= Kind::Glob && !self.losses.relocations.is_empty();
        let is_partial = misses_moves || target.text.contains(PLACEHOLDER) || target.text.contains("**");
        self.check_paths(&paths, reach, LossReport { is_partial, ..LossReport::default() })
    }

    /// Reports what would be lost with the real `paths`, together with what `report` has already.
    fn check_paths(&mut self, paths: &[PathBuf], reach: Reach, mut report: LossReport) -> Loss {
        if self.is_allowed {
            return Loss::Unknown;
        }
        let mut places = Vec::new();
        for path in paths {
            if !self.spend(self.losses.relocations.len()) {
                return Loss::Unknown;
            }
            let mut origins = Vec::new();
            self.losses.origins(path, reach, self.losses.relocations.len(), &mut origins);
            report.is_partial |= origins.len() >= MAX_TRACKED;
            if self.state.has_vacated(path) {
                report.is_partial |= origins.is_empty();
            } else if origins.is_empty() || path.symlink_metadata().is_ok() {
                places.push(path.clone());
            }
            places.extend(origins);
        }
        if self.losses.unordered > 0 && self.losses.destroyed_any_time.len() < MAX_TRACKED {
            self.losses.destroyed_any_time.extend_from_slice(paths);
        }
        self.inventory.add(&places, reach, &mut report);
        self.conclude(&report)
    }

    fn conclude(&mut self, report: &LossReport) -> Loss {
        if !report.lost.is_empty() {
            let named = list(report.lost.iter().take(MAX_NAMED).map(|path| self.shown(path)));
            let rest = match report.lost.len() {
                MAX_LOST.. => " and many more".to_owned(),
                count if count > MAX_NAMED => format!(" and {} more", count - MAX_NAMED),
                _ => String::new(),
            };
            self.ask(&format!("would lose work that git has no copy of, in {named}{rest}"));
            return Loss::Reported;
        }
        if let Some((path, why)) = &report.unanswered {
            let path = list([self.shown(path)]);
            self.ask(&format!("may lose work in {path}, and that cannot be checked, since {why}"));
            return Loss::Reported;
        }
        let is_guarded = |path: &PathBuf| {
            self.workspace.judge_entry(path).concern.is_some() || self.workspace.guards_below(path).is_some()
        };
        if report.is_partial || self.losses.is_uncertain || report.spare.iter().any(is_guarded) {
            Loss::Unknown
        } else {
            Loss::Harmless
        }
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Notes a file that the command makes if it is not there, so that it will be the session's own.
    pub(super) fn note_output(&mut self, target: &Arg) {
        if !target.is_exact() || self.losses.plan.outputs.len() >= MAX_TRACKED {
            return;
        }
        for path in self.resolve(&target.text) {
            let path = reached(target, &path, Reach::Contents);
            if self.losses.unordered > 0 && self.forks > 0 {
                self.losses.plan.late_outputs.push(path.clone());
            }
            self.losses.plan.outputs.push(path);
        }
    }

    /// Whether everything in `target` was written by this same command, as when a generator is run twice.
    /// This also notes the write, for the next time.
    pub(super) fn rewrites_own_output(&mut self, target: &Arg) -> bool {
        let [path] = &self.resolve(&target.text)[..] else { return false };
        if !target.is_exact() || self.losses.plan.rewritten.len() >= MAX_TRACKED {
            return false;
        }
        let path = reached(target, path, Reach::Contents);
        let is_own = self.env.created.was_written_by(&path, &self.source) && !self.losses.was_moved_to(&path);
        self.losses.plan.rewritten.push((path, self.source.clone()));
        is_own
    }

    /// Notes that what is at the real path `from` is now at `to` as well, or instead.
    fn note_relocation(&mut self, from: PathBuf, to: PathBuf, is_link: bool) {
        if self.losses.relocations.len() >= MAX_TRACKED {
            self.losses.is_uncertain = true;
            return;
        }
        if !is_link && self.may_hold_work(&from) {
            let mut destroyed = self.losses.destroyed_any_time.iter();
            if destroyed.any(|path| to.starts_with(path) && *path != to) {
                let path = list([self.shown(&from)]);
                self.ask(&format!("moves {path} into a folder that another part of the command removes"));
            }
            self.losses.plan.moved.push(to.clone());
        }
        self.losses.relocations.push(Relocation { from, to, is_link });
    }

    /// Whether `path` may hold the user's work. Git is not asked, since a move alone destroys nothing.
    fn may_hold_work(&self, path: &Path) -> bool {
        let is_affected = |moved: &Relocation| path.starts_with(&moved.to) || moved.to.starts_with(path);
        self.losses.relocations.iter().any(is_affected) || self.inventory.may_hold_work(path)
    }
}
