//! Walks the tree on every core and counts what matches.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::scan::{Counter, Scanned, Scanner};
use super::tally::{Hit, Tally};
use super::{OutputMode, Search};
use crate::sys::sync::lock;
use crate::tools::file::error::reason;
use crate::tools::file::words::push_escaped;

/// The walk never enters these folders. They are large, and hold old copies of the files beside them.
const REPOSITORY_FOLDERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// Searches everything, and keeps the files that hold the first `wanted` results.
pub(super) fn tally(search: &Search, wanted: u64) -> Tally {
    let all = Mutex::new(Tally::new(wanted));
    let dropped = Arc::<Dropped>::default();
    walker(search, Arc::clone(&dropped)).build_parallel().run(|| {
        let scanner =
            search.matcher.as_ref().map(|matcher| Scanner::counting(matcher, search.request.cancelled));
        let mut worker = Worker { search, scanner, own: Tally::new(wanted), all: &all };
        Box::new(move |entry| {
            match entry {
                Ok(entry) => worker.visit(entry),
                Err(error) => worker.report(&error, None),
            }
            if (search.request.cancelled)() { WalkState::Quit } else { WalkState::Continue }
        })
    });
    let mut all = std::mem::take(&mut *lock(&all));
    if search.matcher.is_none() {
        all.totals.searched += dropped.misnamed.load(Ordering::Relaxed);
    }
    all.totals.withheld = dropped.withheld.load(Ordering::Relaxed);
    all
}

/// The entries that the walk drops before any thread is given them.
#[derive(Default)]
struct Dropped {
    /// Handing a file to another thread costs more than finding that its name does not fit.
    misnamed: AtomicU64,
    withheld: AtomicU64,
}

fn walker(search: &Search, dropped: Arc<Dropped>) -> WalkBuilder {
    let root = search.root.clone();
    let real_root = search.real_root.clone().unwrap_or_else(|| root.clone());
    // Inside a repository, the ignore rules stop at its top. Outside one, a `.gitignore` still applies.
    let in_repository = real_root.ancestors().any(|folder| folder.join(".git").exists());
    let mut builder = WalkBuilder::new(&root);
    builder
        .current_dir(&search.folder)
        .standard_filters(!search.request.include_ignored)
        .hidden(false)
        .require_git(in_repository);
    // If the root itself lies among the server's records, it has already been judged to be the client's own.
    let withheld = search.workspace.withheld().filter(|records| !records.hold(&real_root)).cloned();
    let filters = search.filters.clone();
    let folder = search.folder.clone();
    let shown = search.folder_as_shown.clone();
    builder.filter_entry(move |entry| {
        if REPOSITORY_FOLDERS.iter().any(|name| entry.file_name() == *name) {
            return false;
        }
        let real = || real_root.join(entry.path().strip_prefix(&root).unwrap_or(entry.path()));
        if withheld.as_ref().is_some_and(|records| records.hold(&real())) {
            dropped.withheld.fetch_add(1, Ordering::Relaxed);
            return false;
        }
        let is_wanted = entry.file_type().is_none_or(|kind| kind.is_dir())
            || filters.iter().all(|filter| filter.accepts(&folder, &shown, entry.path()));
        if !is_wanted {
            dropped.misnamed.fetch_add(1, Ordering::Relaxed);
        }
        is_wanted
    });
    builder
}

/// One thread's share of the walk. It takes no lock until it is dropped.
struct Worker<'a> {
    search: &'a Search<'a>,
    /// `None` when only names are searched.
    scanner: Option<Scanner<'a>>,
    own: Tally,
    all: &'a Mutex<Tally>,
}

impl Worker<'_> {
    fn visit(&mut self, entry: DirEntry) {
        if let Some(error) = entry.error() {
            self.report_rule(error, entry.path());
        }
        let Some(file_type) = entry.file_type().filter(|file_type| !file_type.is_dir()) else { return };
        // The walker has filtered every entry but the root.
        let accepted = entry.depth() > 0 || self.search.accepts(entry.path());
        let totals = &mut self.own.totals;
        let Some(scanner) = &mut self.scanner else {
            totals.searched += 1;
            if accepted {
                self.own.add(Hit { path: entry.into_path(), lines: 1, results: 1 });
            }
            return;
        };
        if !accepted {
            return;
        }
        if !file_type.is_file() {
            *if file_type.is_symlink() { &mut totals.links } else { &mut totals.special } += 1;
            return;
        }
        // A file that is given by name has been approved.
        if entry.depth() > 0 && self.search.holds_credentials(entry.path()) {
            totals.credentials += 1;
            return;
        }
        let mode = self.search.request.output_mode;
        let enough = if mode == OutputMode::FilesOnly { 1 } else { u64::MAX };
        let mut counter = Counter { lines: 0, enough };
        match scanner.scan(entry.path(), &mut counter) {
            Ok(Scanned::Text) => totals.searched += 1,
            Ok(Scanned::Binary) => totals.binary += 1,
            Err(error) => totals.unreadable.add(self.search.describe(entry.path(), &reason(&error))),
        }
        if counter.lines > 0 {
            let results = if mode == OutputMode::Content { counter.lines } else { 1 };
            self.own.add(Hit { path: entry.into_path(), lines: counter.lines, results });
        }
    }

    fn report(&mut self, error: &ignore::Error, path: Option<&Path>) {
        let place = path.unwrap_or(&self.search.root);
        match error {
            ignore::Error::WithPath { path, err } => self.report(err, Some(path)),
            ignore::Error::WithDepth { err, .. } => self.report(err, path),
            ignore::Error::Io(error) => {
                self.own.totals.unreadable.add(self.search.describe(place, &reason(error)));
            }
            // Errors of the ignore files above the root arrive here. Errors of those below it come with a
            // folder's entry.
            _ => self.report_rule(error, place),
        }
    }

    fn report_rule(&mut self, error: &ignore::Error, path: &Path) {
        match error {
            ignore::Error::Partial(errors) => {
                for error in errors {
                    self.report_rule(error, path);
                }
            }
            ignore::Error::WithPath { path, err } => self.report_rule(err, path),
            _ => {
                let mut cause = String::new();
                push_escaped(&mut cause, &error.to_string());
                self.own.totals.bad_rules.add(self.search.describe(path, &cause));
            }
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        lock(self.all).merge(std::mem::take(&mut self.own));
    }
}
