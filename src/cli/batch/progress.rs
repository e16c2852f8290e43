//! Shows on stderr how far the batch is: a bar on a terminal, and a line now and then otherwise.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::console::{self, one_line};
use crate::sys::sync::lock;

/// Plain lines come at each tenth of the work, and after this long without one.
const PLAIN_EVERY: Duration = Duration::from_secs(60);
const MAX_WARNINGS: usize = 100;

/// What has become of this run's lines.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) finished: u64,
    pub(super) skipped: u64,
    pub(super) failed: u64,
    pub(super) cancelled: u64,
    pub(super) bad: u64,
}

pub(super) struct Meter {
    length: Option<u64>,
    view: View,
    warned: Mutex<HashSet<String>>,
}

enum View {
    Quiet,
    Bar(ProgressBar),
    /// The tenth that the last line was in, and its time.
    Plain(Mutex<(u64, Instant)>),
}

impl Tally {
    pub(super) fn lines(self) -> u64 {
        self.finished + self.skipped + self.failed + self.cancelled + self.bad
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} finished", self.finished)?;
        let bad = if self.bad == 1 { "bad line" } else { "bad lines" };
        [(self.skipped, "skipped"), (self.failed, "failed"), (self.cancelled, "cancelled"), (self.bad, bad)]
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

impl Meter {
    pub(super) fn new(length: Option<u64>, is_quiet: bool) -> Self {
        let is_live =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|kind| kind != "dumb");
        let view = match (is_quiet, is_live) {
            (true, _) => View::Quiet,
            (false, true) => View::Bar(bar(length)),
            (false, false) => View::Plain(Mutex::new((0, Instant::now()))),
        };
        Self { length, view, warned: Mutex::default() }
    }

    pub(super) fn show(&self, tally: Tally) {
        let done = tally.lines();
        match &self.view {
            View::Quiet => {}
            View::Bar(bar) => {
                bar.set_position(done);
                bar.set_message(tally.to_string());
                // Skipping takes no time, and says nothing of the rest.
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
    pub(super) fn tell(&self, label: &str, message: impl Display) {
        match &self.view {
            View::Bar(bar) => bar.suspend(|| console::tell(label, message)),
            View::Quiet | View::Plain(_) => console::tell(label, message),
        }
    }

    /// Gives a warning for the first line that it is about, since most hold for every task.
    pub(super) fn warn(&self, line: u64, message: &str) {
        let mut warned = lock(&self.warned);
        if warned.len() < MAX_WARNINGS && warned.insert(message.into()) {
            self.tell("warning", format!("line {line}: {}", one_line(message)));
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
    let (bar, template) = match length {
        Some(length) => {
            (ProgressBar::new(length), "{elapsed_precise} {wide_bar} {pos}/{len}, {eta} left: {msg}")
        }
        None => (ProgressBar::no_length(), "{elapsed_precise} {msg}"),
    };
    let bar = ProgressStyle::with_template(template).into_iter().fold(bar, ProgressBar::with_style);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
