//! Changes skills. A request is worked out and judged in one go, and only its real paths are then used.

use std::path::{Path, PathBuf};

use super::error::{SkillError, failed};
use super::library::{Library, Skill};
use super::request::{Change, Request};
use super::walk::main_file;
use super::{strict, trash, view};
use crate::sys::relocate::{relocate, remove_empty};
use crate::sys::save::{alone_in, private_folder};
use crate::sys::text::show::{excerpt, list};
use crate::tools::file::edit::managed::{self, PostEdit};
use crate::tools::file::edit::request::Action as Edit;
use crate::tools::file::{Concerns, judge_skill_read, quote};
use crate::tools::workspace::{Judged, Workspace};
use crate::{Context, Error, Result, Verdict};

/// The largest file that is saved.
const MAX_BYTES: usize = 1 << 20;
/// The hidden folder of a root in which a new skill is put together.
const DRAFT: &str = ".draft";

pub(super) fn assess(request: &Request, ctx: &Context) -> Verdict {
    let verdict = super::library(ctx).and_then(|library| Ok(plan(request, &library, ctx)?.verdict));
    verdict.unwrap_or_else(|_| Verdict::allow())
}

pub(super) fn run(request: &Request, ctx: &Context) -> Result<String> {
    let library = super::library(ctx)?;
    let ChangePlan { root, verdict, .. } = plan(request, &library, ctx)?;
    ctx.ensure_approved(&verdict)?;
    private_folder(&root).map_err(failed("create", &root))?;
    // Another process may have changed the root before we got its lock, so the plan is made again.
    let work = || {
        let library = super::library(ctx)?;
        let plan = plan(request, &library, ctx)?;
        if plan.root != root {
            return Err(Error::new("nothing was changed, since the skill has just moved").retryable());
        }
        ctx.ensure_approved(&plan.verdict)?;
        plan.perform(request.name, &library, ctx)
    };
    alone_in(&root, work).map_err(failed("lock", &root))?
}

struct ChangePlan<'a> {
    /// The root to lock.
    root: PathBuf,
    /// The path that is made, changed or moved away. It is free of links, unless a link is itself moved.
    real: PathBuf,
    step: Step<'a>,
    verdict: Verdict,
}

enum Step<'a> {
    Create(&'a str),
    Edit {
        skill: &'a Skill,
        file: PathBuf,
        edit: &'a Edit<'a>,
    },
    /// Moves the skill, or one of its files, to the trash.
    Remove {
        skill: &'a Skill,
        file: Option<PathBuf>,
        successor: Option<&'a Skill>,
    },
    Restore(trash::Entry),
}

/// Judges the paths that one call changes.
struct Judge<'a> {
    library: &'a Library,
    workspace: Workspace,
    concerns: Concerns,
    /// The first path that is not the session's own.
    shared: Option<PathBuf>,
}

impl Judge<'_> {
    /// Judges a change. In its own root a session needs no approval, except for git's files, which can run
    /// programs.
    fn note(&mut self, judged: Judged) -> PathBuf {
        let own = self.library.roots.own.as_ref().and_then(|own| judged.real.strip_prefix(own).ok());
        if own.is_some_and(|below| !below.iter().any(|part| part.eq_ignore_ascii_case(".git"))) {
            return judged.real;
        }
        self.shared.get_or_insert_with(|| judged.real.clone());
        self.concerns.note("change", judged)
    }

    /// Judges a move of `path` to or from the root's trash. A link at the end of `path` is not followed.
    fn moving(&mut self, path: &Path, root: &Path) -> PathBuf {
        let real = self.note(self.workspace.judge_entry(path));
        self.note(self.workspace.judge_entry(&root.join(trash::FOLDER)));
        real
    }

    fn verdict(self, ctx: &Context) -> Verdict {
        match self.shared.filter(|_| ctx.scope().is_some()) {
            Some(path) => Verdict::deny(format!(
                "{} is shared, and a session with a scope changes only its own skills; create one under \
                 another name",
                quote(&path)
            )),
            None => self.concerns.verdict(),
        }
    }
}

fn plan<'a>(request: &'a Request, library: &'a Library, ctx: &Context) -> Result<ChangePlan<'a>, SkillError> {
    let Request { name, category, change } = request;
    let mut judge =
        Judge { library, workspace: Workspace::of(ctx), concerns: Concerns::default(), shared: None };
    let existing = || {
        let skill = library.find(name)?;
        let other = category.filter(|category| skill.category() != Path::new(category));
        other.map_or(Ok(skill), |category| Err(SkillError::OtherCategory(excerpt(category))))
    };
    let (root, real, step) = match change {
        Change::Create(content) => {
            let root = library.roots.own.clone().ok_or(SkillError::NoDataFolder)?;
            if let Some(other) = library.usable().find(|skill| skill.name == *name) {
                return Err(SkillError::Exists { name: excerpt(name), path: quote(&other.path()) });
            }
            let relative = Path::new(category.unwrap_or_default()).join(name);
            let real = judge.note(judge.workspace.judge_entry(&root.join(&relative)));
            check_room(library, &root, &relative, &real)?;
            (root, real, Step::Create(content))
        }
        Change::Edit(file, edit) => {
            let skill = existing()?;
            let file = skill.file(*file)?;
            let path = skill.real.join(&file);
            let real = judge.note(judge.workspace.judge_write(&path));
            library.confine(skill, &file, &real)?;
            if let Edit::Replace { .. } = edit {
                if !real.exists() {
                    return Err(view::missing(library, skill, &file));
                }
                // A patch shows lines of the file.
                judge.concerns.note("read", judge_skill_read(&path, ctx));
                judge.concerns.note("read", judge_skill_read(&real, ctx));
            }
            (skill.root.clone(), real, Step::Edit { skill, file, edit })
        }
        Change::Delete { absorbed_into } => {
            let skill = existing()?;
            let successor = absorbed_into.map(|successor| library.find(successor)).transpose()?;
            if successor.is_some_and(|successor| successor.real == skill.real) {
                return Err(SkillError::AbsorbedIntoItself);
            }
            let real = judge.moving(&skill.path(), &skill.root);
            (skill.root.clone(), real, Step::Remove { skill, file: None, successor })
        }
        Change::RemoveFile(file) | Change::RestoreFile(file) => {
            let skill = existing()?;
            let file = skill.file(Some(file))?;
            let real = judge.moving(&skill.real.join(&file), &skill.root);
            library.confine(skill, &file, &real)?;
            let step = match (change, real.symlink_metadata()) {
                (Change::RestoreFile(_), Ok(_)) => return Err(SkillError::Occupied(quote(&real))),
                (Change::RestoreFile(_), Err(_)) => Step::Restore(removed_file(skill, &file)?),
                _ if file == Path::new(skill.main) || skill.is_main(&real) => {
                    return Err(SkillError::MainFileRequired);
                }
                (_, Ok(found)) if found.is_dir() => return Err(SkillError::NotAFile(quote(&file))),
                (_, Ok(_)) => Step::Remove { skill, file: Some(file), successor: None },
                (_, Err(_)) => return Err(view::missing(library, skill, &file)),
            };
            (skill.root.clone(), real, step)
        }
        Change::Restore => {
            let entry = deleted_skill(library, name, *category)?;
            let root = entry.root.clone();
            let record = &entry.record;
            let is_namesake = |skill: &&Skill| skill.name == record.name && skill.root == root;
            if let Some(other) = library.usable().find(is_namesake) {
                return Err(SkillError::Occupied(quote(&other.path())));
            }
            let real = judge.moving(&root.join(&record.folder), &root);
            check_room(library, &root, &record.folder, &real)?;
            (root, real, Step::Restore(entry))
        }
    };
    Ok(ChangePlan { root, real, step, verdict: judge.verdict(ctx) })
}

/// Fails unless a skill can be put at `relative`, which leads to `real`, and would be found there.
fn check_room(library: &Library, root: &Path, relative: &Path, real: &Path) -> Result<(), SkillError> {
    let categories = relative.ancestors().skip(1).filter(|above| above.file_name().is_some());
    match categories.map(|above| root.join(above)).find(|above| main_file(above).is_some()) {
        Some(skill) => Err(SkillError::InsideSkill(quote(&skill))),
        None if library.roots.is_foreign(real) || real.symlink_metadata().is_ok() => {
            Err(SkillError::Occupied(quote(&root.join(relative))))
        }
        None => Ok(()),
    }
}

fn deleted_skill(library: &Library, name: &str, category: Option<&str>) -> Result<trash::Entry, SkillError> {
    let roots = library.roots.all.iter().filter(|root| !library.roots.is_foreign(&root.real));
    let label = |entry: &trash::Entry| entry.record.file.is_none().then(|| entry.record.name.clone());
    latest(roots.map(|root| &*root.real), name, label, |trash::Entry { root, record, .. }| {
        (record.name == name || root.join(&record.folder).ends_with(name))
            && category.is_none_or(|category| record.folder.parent() == Some(Path::new(category)))
    })
}

fn removed_file(skill: &Skill, file: &Path) -> Result<trash::Entry, SkillError> {
    let label = |entry: &trash::Entry| {
        entry.record.file.as_deref().filter(|_| entry.record.folder == skill.relative).map(quote)
    };
    latest([&*skill.root], &quote(file), label, |entry| entry.record.file.as_deref() == Some(file))
}

/// Finds the newest entry that `fits`. Only the entries for which `label` gives a name are considered.
fn latest<'a>(
    roots: impl IntoIterator<Item = &'a Path>,
    name: &str,
    label: impl Fn(&trash::Entry) -> Option<String>,
    fits: impl Fn(&trash::Entry) -> bool,
) -> Result<trash::Entry, SkillError> {
    let (entries, unread): (Vec<_>, Vec<_>) = roots.into_iter().map(trash::entries).unzip();
    let mut entries = Vec::from_iter(entries.into_iter().flatten().filter(|entry| label(entry).is_some()));
    entries.sort_by(|a, b| b.id.cmp(&a.id));
    if let Some(at) = entries.iter().position(fits) {
        return Ok(entries.swap_remove(at));
    }
    let mut advice = match list(entries.iter().filter_map(label)) {
        none if none.is_empty() => "there is nothing to restore".to_owned(),
        names => format!("these can be restored: {names}"),
    };
    if let unread @ 1.. = unread.iter().sum::<usize>() {
        advice +=
            &format!("; {unread} more in {} have a damaged record, or a newer version's", trash::FOLDER);
    }
    Err(SkillError::NotDeleted { name: excerpt(name), advice })
}

impl ChangePlan<'_> {
    fn perform(self, name: &str, library: &Library, ctx: &Context) -> Result<String> {
        let Self { root, real, step, .. } = self;
        let shown = quote(&real);
        match step {
            Step::Create(content) => {
                let draft = root.join(DRAFT);
                // A killed process may have left a draft. If that cannot be removed, writing the new draft
                // fails and says so.
                let _ = std::fs::remove_dir_all(&draft);
                let edit = Edit::Add(content.to_owned());
                let (_, changes) = save(&draft.join("SKILL.md"), "SKILL.md", &edit, Some(name), ctx)?;
                relocate(&draft, &real).map_err(failed("create", &real))?;
                managed::note_seen(&real.join("SKILL.md"), None, ctx);
                Ok(format!("Created the skill `{name}` in {shown}.\n{changes}").trim_end().to_owned())
            }
            Step::Edit { skill, file, edit } => {
                let folder = skill.is_main(&real).then(|| skill.folder_name());
                let (report, changes) = save(&real, &quote(&file), edit, folder.as_deref(), ctx)?;
                Ok(changes + &report)
            }
            Step::Remove { skill, file: Some(file), .. } => {
                trash::put(skill, Some(&file), &real, super::settings(ctx)?.max_bin_mib)?;
                remove_empty(&real, &skill.real);
                Ok(format!("Removed {shown}. The action restore, with this file_path, brings it back."))
            }
            Step::Remove { skill, file: None, successor } => {
                trash::put(skill, None, &real, super::settings(ctx)?.max_bin_mib)?;
                remove_empty(&real, &root);
                let mut report = format!("Deleted the skill {shown}");
                report.extend(successor.map(|successor| format!(", absorbed into `{}`", successor.name)));
                report += ". The action restore brings it back.";
                if real != skill.real {
                    report += &format!(" It was a link, and {} is untouched.", quote(&skill.real));
                }
                let mut namesakes =
                    library.skills.iter().filter(|it| it.name == skill.name && it.real != skill.real);
                report
                    .extend(namesakes.next().map(|it| format!(" {} has the same name.", quote(&it.path()))));
                Ok(report)
            }
            Step::Restore(entry) => Ok(entry.restore(&real).map(|()| format!("Restored {shown}."))?),
        }
    }
}

/// Edits one file. For a skill's main file, `folder` is the name of the skill's folder. Returns the report of
/// the edit, and a line on what else it took to make the file valid.
fn save(
    real: &Path,
    shown: &str,
    edit: &Edit,
    folder: Option<&str>,
    ctx: &Context,
) -> Result<(String, String)> {
    let mut changes = Vec::new();
    let mut conform = |text: &str| -> Result<String> {
        let (text, made) = strict::conform(text, folder.unwrap_or_default()).map_err(SkillError::Invalid)?;
        changes = made;
        Ok(text)
    };
    let post_edit = folder.is_some().then_some(&mut conform as PostEdit);
    let report = managed::change(real, shown, edit, post_edit, MAX_BYTES, ctx)?;
    let note = format!("To make {shown} valid, this also {}.\n", changes.join("; "));
    Ok((report, if changes.is_empty() { String::new() } else { note }))
}
