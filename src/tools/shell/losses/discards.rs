//! What git's own commands would discard.
//!
//! Git is asked with the command's own pathspecs and from the command's own folder, so that it reads them as
//! it will when the command runs. A command with an option that is not listed here is left to the rules.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::inventory::LossReport;
use super::repository::{InspectError, Inspected, path_in, records, top_of};
use super::{Loss, Reach};
use crate::sys::path::real_path;
use crate::sys::process::Exit;
use crate::tools::shell::arg::{Arg, Kind, Options, listed};
use crate::tools::shell::walk::Walker;

/// The subcommands that change nothing.
const LOOKING: &str = "status diff log show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe \
    shortlog cat-file check-ignore merge-base";

/// The subcommands that change the index or the branches, but no file of the working tree.
const RECORDING: &str = "add commit fetch push branch tag remote";

/// The working tree that a git command runs in.
struct WorkTree {
    top: PathBuf,
    folder: PathBuf,
}

/// Tracked files that are set to what the index or a commit has.
#[derive(Default)]
struct Restore {
    /// If this is empty, the whole working tree is restored.
    pathspecs: Vec<OsString>,
    /// The commit that the files are taken from. `None` means the index.
    source: Option<OsString>,
    resets_index: bool,
}

impl Walker<'_> {
    /// Reports what a git command would discard. This is called only for a command that may discard
    /// something.
    pub(in crate::tools::shell) fn check_git(
        &mut self,
        global: &Options,
        subcommand: &str,
        args: &[Arg],
    ) -> Loss {
        let Some(tree) = self.tree(global).filter(|_| !self.is_allowed) else { return Loss::Unknown };
        let checked = match subcommand {
            "checkout" | "switch" => self.checkout(&tree, subcommand, args),
            "restore" => self.restore_command(&tree, args),
            "reset" => self.reset(&tree, args),
            "rm" => self.remove_tracked(&tree, args),
            "clean" => self.clean(&tree, args),
            _ => None,
        };
        // A failure of git leaves the verdict of the rules, which ask about every form that can discard changes.
        checked.unwrap_or_default()
    }

    /// Notes what a git command, whose loss was judged as `loss`, means for the commands after it.
    pub(in crate::tools::shell) fn after_git(&mut self, subcommand: &str, args: &[Arg], loss: Loss) {
        let action = args.first().map_or("", |first| first.text.as_str());
        let only_looks = listed(LOOKING, subcommand) || subcommand == "stash" && listed("list show", action);
        if subcommand == "stash" && listed("pop apply branch", action) {
            self.losses.restores = true;
            self.inventory.is_outdated = true;
        }
        if listed(RECORDING, subcommand) {
            self.losses.has_recorded = true;
        } else if loss != Loss::Harmless && !only_looks {
            self.losses.is_uncertain = true;
        }
    }

    fn tree(&self, global: &Options) -> Option<WorkTree> {
        let [folder] = &self.state.folders.0[..] else { return None };
        if !global.has_only("-C -P --no-pager") || !global.values("-C").all(Arg::is_exact) {
            return None;
        }
        let folder =
            real_path(&global.values("-C").fold(folder.clone(), |folder, arg| folder.join(&arg.text)));
        Some(WorkTree { top: top_of(&folder)?.to_owned(), folder })
    }

    /// The pathspecs that git would be given for `operands`.
    fn pathspecs(&mut self, tree: &WorkTree, operands: &[Arg]) -> Option<Vec<OsString>> {
        let mut pathspecs = Vec::new();
        for operand in operands {
            if operand.is_exact() {
                pathspecs.push(operand.text.clone().into());
            } else if operand.kind == Kind::Glob && !operand.has_unknown() && self.is_in(&tree.folder) {
                // The pattern is added too, since it may have been quoted in part.
                pathspecs.extend(self.paths_of(operand).into_iter().flatten().map(PathBuf::into_os_string));
                pathspecs.push(operand.text.clone().into());
            } else {
                return None;
            }
        }
        Some(pathspecs)
    }

    fn is_in(&self, folder: &Path) -> bool {
        self.state.folders.0.iter().all(|current| real_path(current) == folder)
    }

    fn checkout(&mut self, tree: &WorkTree, subcommand: &str, args: &[Arg]) -> Option<Loss> {
        let dashes = args.iter().position(|arg| arg.text == "--");
        let options = Options::read(&args[..dashes.unwrap_or(args.len())], "");
        if !options.has_only("-f -q --force --quiet --discard-changes --detach") {
            return None;
        }
        let mut operands = &options.operands[..];
        let mut source = None;
        if let Some((first, rest)) = operands.split_first().filter(|(first, _)| first.is_exact()) {
            source = self.commit_named(tree, &first.text).ok()?;
            operands = if source.is_some() { rest } else { operands };
        }
        let paths = [operands, dashes.map_or(&[], |at| &args[at + 1..])].concat();
        if subcommand == "switch" && !paths.is_empty() {
            return None;
        }
        if paths.is_empty() && !options.has("-f --force --discard-changes") {
            return self.change_branch(tree, source?);
        }
        let resets_index = source.is_some() || paths.is_empty();
        let pathspecs = self.pathspecs(tree, &paths)?;
        self.restore(tree, &Restore { pathspecs, source, resets_index })
    }

    /// Git refuses a change of branch that would lose anything, except that it writes over ignored files.
    fn change_branch(&mut self, tree: &WorkTree, commit: OsString) -> Option<Loss> {
        let git = &mut self.inventory.git;
        let words = "diff-tree -r -z --name-only --no-renames --diff-filter=A HEAD";
        let added = git.run(&tree.top, words, &[commit, "--".into()]).ok()?;
        let mut ignored = Vec::new();
        for path in records(&added).map(|name| path_in(&tree.top, name)) {
            if path.is_file() && git.ignores(&tree.top, &path).ok()? {
                ignored.push(path);
            }
        }
        let loss = self.check_paths(&ignored, Reach::Name, LossReport::default());
        self.losses.is_uncertain = true;
        Some(if loss == Loss::Reported { loss } else { Loss::Harmless })
    }

    /// The commit that `git checkout` takes `name` for: a revision, or else the branch of that name on a remote.
    fn commit_named(&mut self, tree: &WorkTree, name: &str) -> Inspected<Option<OsString>> {
        let git = &mut self.inventory.git;
        let revision = [format!("{name}^{{commit}}").into()];
        let output = match git.run(&tree.folder, "rev-parse -q --verify --end-of-options", &revision) {
            Err(InspectError::Failed(_, Exit::Code(1))) => {
                let is_path = name.contains(['*', '?', '[', ':']) || tree.folder.join(name).exists();
                let remotes = [format!("refs/remotes/*/{name}").into()];
                let words = "for-each-ref --count=1 --format=%(objectname)";
                if is_path { Vec::new() } else { git.run(&tree.folder, words, &remotes)? }
            }
            answer => answer?,
        };
        let commit = String::from_utf8_lossy(&output);
        Ok(Some(commit.trim()).filter(|commit| !commit.is_empty()).map(OsString::from))
    }

    fn restore_command(&mut self, tree: &WorkTree, args: &[Arg]) -> Option<Loss> {
        let options = Options::read(args, "-s --source");
        let is_understood = options.has_only("-s -S -W -q --source --staged --worktree --quiet");
        if !is_understood || options.operands.is_empty() {
            return None;
        }
        let source = match options.values("-s --source").last() {
            Some(name) if name.is_exact() => Some(self.commit_named(tree, &name.text).ok()??),
            Some(_) => return None,
            None => None,
        };
        let pathspecs = self.pathspecs(tree, &options.operands)?;
        let resets_index = options.has("-S --staged") || source.is_some();
        self.restore(tree, &Restore { pathspecs, source, resets_index })
    }

    fn reset(&mut self, tree: &WorkTree, args: &[Arg]) -> Option<Loss> {
        let options = Options::read(args, "");
        let source = match &options.operands[..] {
            _ if !options.has_only("-q --hard --quiet") => return None,
            [] => None,
            [name] if name.is_exact() => Some(self.commit_named(tree, &name.text).ok()??),
            _ => return None,
        };
        let loss =
            self.restore(tree, &Restore { source: source.clone(), resets_index: true, ..Restore::default() });
        let Some(source) = source else { return loss };
        let git = &mut self.inventory.git;
        if git.has_commits(&tree.folder, &format!("HEAD --not --remotes --tags {}", source.display())).ok()? {
            self.ask("takes commits off the branch that no remote or tag has");
            return Some(Loss::Reported);
        }
        loss
    }

    fn restore(&mut self, tree: &WorkTree, restore: &Restore) -> Option<Loss> {
        let Restore { pathspecs, source, resets_index } = restore;
        let folder = if pathspecs.is_empty() { &tree.top } else { &tree.folder };
        let git = &mut self.inventory.git;
        let tracked = git.statuses(&tree.top, folder, pathspecs).ok()?;
        let mut report = LossReport::default();
        let mut paths = Vec::new();
        for (path, status) in &tracked {
            if status.is_staged && *resets_index && path.symlink_metadata().is_err() {
                report.lost.insert(path.clone());
            } else if status.is_modified || status.is_staged && *resets_index {
                paths.push(path.clone());
            }
        }
        if let Some(source) = source {
            let operands = [&[source.clone(), "--".into()], &pathspecs[..]].concat();
            let differing =
                git.run(folder, "diff-tree -r -z --name-only --no-renames HEAD", &operands).ok()?;
            paths.extend(records(&differing).map(|name| path_in(&tree.top, name)));
            report.spare.clone_from(&paths);
        }
        report.is_partial = tracked.is_empty() && paths.is_empty();
        // Git also clears away a file that stands where it needs a folder.
        let in_the_way = |path: &PathBuf| {
            let found = path.ancestors().find(|tree| tree.symlink_metadata().is_ok())?;
            (found == path || !found.is_dir()).then(|| found.to_owned())
        };
        let paths: Vec<_> = paths.iter().filter_map(in_the_way).collect();
        let loss = self.discard(tree, &paths, report);
        // What follows would be judged by the files of another commit.
        self.losses.is_uncertain |= source.is_some() && !paths.is_empty();
        Some(loss)
    }

    fn remove_tracked(&mut self, tree: &WorkTree, args: &[Arg]) -> Option<Loss> {
        let options = Options::read(args, "");
        if !options.has_only("-f -r -q --force --quiet --ignore-unmatch") {
            return None;
        }
        let pathspecs = self.pathspecs(tree, &options.operands).filter(|pathspecs| !pathspecs.is_empty())?;
        let tracked = self.inventory.git.statuses(&tree.top, &tree.folder, &pathspecs).ok()?;
        let mut report = LossReport { is_partial: tracked.is_empty(), ..LossReport::default() };
        let mut paths = Vec::new();
        for (path, status) in tracked {
            if path.symlink_metadata().is_ok() {
                paths.push(path);
            } else if status.is_staged {
                report.lost.insert(path);
            }
        }
        let loss = self.discard(tree, &paths, report);
        self.losses.has_written = true;
        Some(loss)
    }

    fn clean(&mut self, tree: &WorkTree, args: &[Arg]) -> Option<Loss> {
        let options = Options::read(args, "-e --exclude");
        let excluded: Vec<_> = options.values("-e --exclude").collect();
        let is_understood = options.has_only("-f -d -x -X -q -e --force --quiet --exclude");
        if !is_understood || !excluded.iter().all(|arg| arg.is_exact()) {
            return None;
        }
        let pathspecs = self.pathspecs(tree, &options.operands)?;
        let enters_folders = options.has("-d -X") || !pathspecs.is_empty();
        // A folder is named as one only where all that is in it goes, or stays.
        let choice = match (options.has("-x"), options.has("-X")) {
            (_, true) => "--ignored --exclude-standard --directory",
            (true, _) if excluded.is_empty() || !enters_folders => "--directory",
            (true, _) => "--others",
            _ if enters_folders => "--exclude-standard",
            _ => "--exclude-standard --directory",
        };
        let excluded = excluded.iter().map(|pattern| format!("--exclude={}", pattern.text).into());
        let operands: Vec<_> = excluded.chain(["--".into()]).chain(pathspecs).collect();
        let words = format!("ls-files -z --full-name --others {choice}");
        let listing = self.inventory.git.run(&tree.folder, &words, &operands).ok()?;
        let mut paths: Vec<_> = records(&listing).map(|name| path_in(&tree.top, name)).collect();
        paths.retain(|path| enters_folders || !path.is_dir() || tree.folder.starts_with(path));
        Some(self.discard(tree, &paths, LossReport::default()))
    }

    fn discard(&mut self, tree: &WorkTree, paths: &[PathBuf], mut report: LossReport) -> Loss {
        // Git's answer is from before the command, which may first stage a file or change an ignore file.
        report.is_partial |= self.losses.has_written || self.losses.has_recorded || self.losses.unordered > 0;
        report.is_partial |= !self.workspace.writable.iter().any(|folder| tree.folder.starts_with(folder));
        self.check_paths(paths, Reach::Tree, report)
    }
}
