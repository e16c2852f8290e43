//! Shows on stderr how far the batch is: a bar on a terminal, and a line now and then otherwise.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::agent::batch::{Report, Tally};
use crate::cli::console::{self, one_line};
use crate::sys::sync::lock;

/// Without a bar, a line is written at each tenth of the work, and after this long without one.
const PLAIN_EVERY: Duration = Duration::from_secs(60);
const MAX_WARNINGS: usize = 100;

pub(super) struct BatchProgress {
    /// How many lines the batch has, if that is known.
    length: Option<u64>,
    view: View,
    warned: Mutex<HashSet<String>>,
}

enum View {
    Quiet,
    Bar(ProgressBar),
    /// Plain lines, with the tenth of the work that the last line was in and the time of that line.
    Plain(Mutex<(u64, Instant)>),
}

impl BatchProgress {
    pub(super) fn new(length: Option<u64>, is_quiet: bool) -> Self {
        // indicatif hides its bar where `TERM` is unset.
        let is_live =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb");
        let view = match (is_quiet, is_live) {
            (true, _) => View::Quiet,
            (false, true) => View::Bar(bar(length)),
            (false, false) => View::Plain(Mutex::new((0, Instant::now()))),
        };
        Self { length, view, warned: Mutex::default() }
    }

    pub(super) fn report(&self, report: Report<'_>) {
        match report {
            Report::Progress(tally) => self.show(tally),
            Report::Note(message) => self.tell("note", message),
            Report::Warning(message) => self.tell("warning", message),
            Report::TaskWarning(line, message) => self.warn_once(line, message),
            Report::Error(message) => self.tell("error", message),
        }
    }

    fn show(&self, tally: Tally) {
        let done = tally.lines();
        match &self.view {
            View::Quiet => {}
            View::Bar(bar) => {
                bar.set_position(done);
                bar.set_message(tally.to_string());
                // Skipped tasks take no time, and so say nothing of how long the rest will take.
                if tally.finished + tally.failed == 0 {
                    bar.reset_eta();
                }
            }
            View::Plain(last) => {
                let tenth = self.length.and_then(|length| (done * 10).checked_div(length)).unwrap_or(0);
                let mut last = lock(last);
                if tenth > last.0 || last.1.elapsed() >= PLAIN_EVERY {
                    *last = (tenth, Instant::now());
                    let length = self.length.map(|length| format!("/{length}")).unwrap_or_default();
                    console::tell("progress", format!("{done}{length}: {tally}"));
                }
            }
        }
    }

    /// Writes a message above the bar.
    fn tell(&self, label: &str, message: &str) {
        match &self.view {
            View::Bar(bar) => bar.suspend(|| console::tell(label, message)),
            View::Quiet | View::Plain(_) => console::tell(label, message),
        }
    }

    /// Shows a warning only for the first line that it is about, since most warnings hold for every task.
    fn warn_once(&self, line: u64, message: &str) {
        let mut warned = lock(&self.warned);
        if warned.len() < MAX_WARNINGS && warned.insert(message.into()) {
            self.tell("warning", &format!("line {line}: {}", one_line(message)));
            if warned.len() == MAX_WARNINGS {
                self.tell("note", "further warnings are only in the trajectories");
            }
        }
    }

    pub(super) fn clear(&self) {
        if let View::Bar(bar) = &self.view {
            bar.finish_and_clear();
        }
    }
}

fn bar(length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{elapsed_precise} {wide_bar} {pos}/{len}, {eta} left: {msg}",
        None => "{elapsed_precise} {msg}",
    };
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
