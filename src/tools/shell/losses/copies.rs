//! Works out what `cp`, `mv` and similar programs replace, and where they leave the user's files.

use std::path::{Path, PathBuf};

use super::inventory::LossReport;
use super::repository::top_of;
use super::targets::{entry, reached};
use super::{Loss, Reach};
use crate::sys::path::real_path;
use crate::tools::shell::arg::{Arg, Kind, Options, listed};
use crate::tools::shell::paths::lexical;
use crate::tools::shell::walk::Walker;

/// A source and its destination. Both paths are absolute.
type Pair = (PathBuf, PathBuf);

impl Walker<'_> {
    /// Reports what `program` would replace by putting `sources` at or in `target`.
    pub(in crate::tools::shell) fn check_copy(
        &mut self,
        program: &str,
        options: &Options,
        sources: &[Arg],
        target: &Arg,
    ) {
        let mut pairs = Vec::new();
        for source in sources {
            match self.pairs(program, options, source, target) {
                Some(found) => pairs.extend(found),
                None => self.losses.is_uncertain |= listed("mv ln", program),
            }
        }
        let spares = match program {
            "ln" => !options.has("-f --force") || options.has("-b --backup"),
            "rsync" => options.has("-b --backup --ignore-existing"),
            "scp" => false,
            _ => options.has("-n -b --no-clobber --backup --update=none"),
        };
        if !spares {
            self.check_replaced(program, &pairs);
        }
        for (from, to) in pairs {
            match program {
                "mv" => self.note_move(&from, &to, !spares && !options.has("-i -u --interactive --update")),
                "ln" => self.note_relocation(real_path(&from), entry(&to), true),
                _ => self.note_output(&Arg::new(to.to_string_lossy())),
            }
        }
    }

    /// Follows a program that packs or unpacks `file` in its place, which moves what it holds to another name.
    pub(in crate::tools::shell) fn check_packing(&mut self, file: &Arg, ending: &str, options: &Options) {
        for from in self.paths_of(file).unwrap_or_default() {
            let is_packed = from.extension().is_some_and(|found| found == ending);
            let to = if is_packed { from.with_extension("") } else { from.with_added_extension(ending) };
            if options.has("-f --force") {
                self.check_paths(&[entry(&to)], Reach::Name, LossReport::default());
            }
            if !options.has("-k --keep") {
                self.note_move(&from, &to, false);
            }
        }
    }

    fn note_move(&mut self, from: &Path, to: &Path, is_certain: bool) {
        let has_folder = to.parent().is_some_and(|folder| self.is_folder(folder));
        let from = entry(from);
        // A move that fails leaves the file for the next part of the command to destroy.
        if is_certain && has_folder && self.state.folders.0.len() == 1 && !to.is_dir() && entry(to) != from {
            self.state.vacate(from.clone());
        }
        self.note_relocation(from, entry(to), false);
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir() || self.made.contains(&lexical(path))
    }

    /// Returns where each file that `source` stands for would go, or `None` if that is not known.
    fn pairs(&mut self, program: &str, options: &Options, source: &Arg, target: &Arg) -> Option<Vec<Pair>> {
        if let Some(pairs) = self.renamed_in_turn(source, target) {
            return Some(pairs);
        }
        let places = self.paths_of(target)?;
        let is_symbolic = program == "ln" && options.has("-s --symbolic") && !options.has("-r --relative");
        let is_exact = program != "rsync" && options.has("-T --no-target-directory");
        let keeps_link = program == "ln" && options.has("-n -h --no-dereference");
        let is_rsync_contents = program == "rsync" && source.text.ends_with('/');
        let is_contents = source.text == "." || source.text.ends_with("/.") || is_rsync_contents;
        let sources = self.paths_of(source);
        let mut pairs = Vec::new();
        for place in places {
            let is_into = (self.is_folder(&place) || target.text.ends_with('/'))
                && !(is_exact || is_contents || keeps_link && place.is_symlink());
            let Some(sources) = &sources else {
                // The file that is replaced is known even if its replacement is not.
                self.losses.is_uncertain |= listed("mv ln", program);
                pairs.extend((!is_into).then(|| (PathBuf::new(), place)));
                continue;
            };
            for from in sources {
                let to = if is_into { place.join(from.file_name()?) } else { place.clone() };
                let is_relative = is_symbolic && source.kind < Kind::Glob;
                let from = if is_relative { to.with_file_name(&source.text) } else { from.clone() };
                pairs.push((from, to));
            }
        }
        Some(pairs)
    }

    /// In `for f in *.txt; do mv "$f" "${f%.txt}.md"; done` both words are patterns, and their stars are the same text.
    fn renamed_in_turn(&mut self, source: &Arg, target: &Arg) -> Option<Vec<Pair>> {
        let has_one_star = |arg: &Arg| arg.kind == Kind::Glob && arg.text.matches('*').count() == 1;
        if self.losses.unordered == 0 || !has_one_star(source) || !has_one_star(target) {
            return None;
        }
        let (start, end) = source.text.split_once('*')?;
        let start = start.rsplit('/').next()?;
        let mut pairs = Vec::new();
        for from in self.paths_of(source)? {
            let stem = from.file_name()?.to_str()?.strip_prefix(start)?.strip_suffix(end)?;
            let places = self.resolve(&target.text.replace('*', stem));
            pairs.extend(places.into_iter().map(|to| (from.clone(), to)));
        }
        Some(pairs)
    }

    fn check_replaced(&mut self, program: &str, pairs: &[Pair]) -> Loss {
        let reach = if listed("cp scp", program) { Reach::Contents } else { Reach::Name };
        let mut report = LossReport::default();
        let mut replaced = Vec::new();
        let mut pending = pairs.to_vec();
        while let Some((from, to)) = pending.pop() {
            let is_merged = listed("cp rsync scp", program) && from.is_dir() && to.is_dir();
            if !is_merged {
                let to = reached(&Arg::default(), &to, reach);
                let is_there = to.symlink_metadata().is_ok() || self.losses.was_moved_to(&to);
                replaced.extend(is_there.then_some(to));
            } else if top_of(&real_path(&to)).is_some() {
                for found in from.read_dir().into_iter().flatten().flatten() {
                    if let Err(why) = self.inventory.step() {
                        report.unanswered = Some((to, why));
                        return self.check_paths(&replaced, reach, report);
                    }
                    pending.push((found.path(), to.join(found.file_name())));
                }
            }
        }
        self.check_paths(&replaced, reach, report)
    }
}
