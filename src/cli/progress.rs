//! Shows the calls on stderr: a live line for each on a terminal, and plain lines otherwise.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::console::{one_line, wants_colour};
use crate::sys::sync::lock;
use crate::sys::terminal;
use crate::sys::text::show::excerpt;
use crate::{Event, EventKind, Status};

const TICK: Duration = Duration::from_millis(100);

/// The display of a session's calls. Clones share one display.
#[derive(Clone)]
pub(super) struct CallDisplay(Arc<Mutex<DisplayState>>);

#[derive(Default)]
struct DisplayState {
    is_quiet: bool,
    is_live: bool,
    /// While a prompt has the terminal, this holds the finished lines that wait to be written.
    held: Option<String>,
    running: BTreeMap<u64, RunningCall>,
    /// How many live lines are on the screen.
    drawn: usize,
}

struct RunningCall {
    /// The tool and its main argument.
    label: String,
    note: String,
    since: Instant,
}

impl CallDisplay {
    /// Makes a display. A quiet display shows only warnings.
    pub(super) fn new(is_quiet: bool) -> Self {
        let is_live = !is_quiet
            && std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
        let display =
            Self(Arc::new(Mutex::new(DisplayState { is_quiet, is_live, ..DisplayState::default() })));
        let weak = Arc::downgrade(&display.0);
        if is_live {
            std::thread::spawn(move || {
                while let Some(state) = weak.upgrade() {
                    lock(&state).write("");
                    drop(state);
                    std::thread::sleep(TICK);
                }
            });
        }
        display
    }

    pub(super) fn on_event(&self, event: &Event) {
        let mut state = lock(&self.0);
        if state.is_quiet && !matches!(event.kind(), EventKind::Warning { .. }) {
            return;
        }
        let tool = excerpt(event.tool());
        let serial = event.serial();
        let line = match event.kind() {
            EventKind::Warning { message } => format!("warning: {tool}: {}\n", one_line(message)),
            EventKind::Started { arguments } => {
                let label = one_line(format!("{tool} {}", main_argument(arguments)).trim_end());
                let line = if state.is_live { String::new() } else { format!("started {label}\n") };
                let call = RunningCall { label, note: String::new(), since: Instant::now() };
                state.running.insert(serial, call);
                line
            }
            EventKind::Progress(progress) => {
                let total = progress.total().map(|total| format!("/{total}")).unwrap_or_default();
                let steps = progress.done().map(|done| format!(" {done}{total}")).unwrap_or_default();
                let note = one_line(&format!("{}{steps}", excerpt(progress.message())));
                let line = if state.is_live { String::new() } else { format!("running {tool}: {note}\n") };
                state.running.entry(serial).and_modify(|running| running.note = note);
                line
            }
            EventKind::Finished { status, duration, error, .. } => {
                let label = state.running.remove(&serial).map_or(tool, |running| running.label);
                let mut word = json!(status).as_str().unwrap_or_default().to_owned();
                if state.is_live && wants_colour() {
                    word = format!("\x1b[{}m{word}\x1b[0m", if *status == Status::Ok { 32 } else { 31 });
                }
                let error = error.as_deref().map(|error| one_line(&excerpt(&error.replace('\n', " "))));
                let why = error.map(|error| format!(": {error}")).unwrap_or_default();
                format!("{word} {label} ({:.1}s){why}\n", duration.as_secs_f64())
            }
            EventKind::Queued | EventKind::AwaitingApproval { .. } => return,
        };
        state.write(&line);
    }

    /// Writes `text` among the lines of the calls, unless the display is quiet.
    #[cfg(feature = "agent-cli")]
    pub(super) fn remark(&self, text: &str) {
        let mut state = lock(&self.0);
        if !state.is_quiet {
            state.write(&format!("{text}\n"));
        }
    }

    /// Leaves the terminal to a prompt until the result is dropped.
    pub(super) fn suspend(&self) -> impl Drop + use<> {
        struct Restore(CallDisplay);

        impl Drop for Restore {
            fn drop(&mut self) {
                let mut state = lock(&self.0.0);
                let held = state.held.take().unwrap_or_default();
                state.write(&held);
            }
        }

        let mut state = lock(&self.0);
        let _ = write!(std::io::stderr(), "{}", state.erase());
        state.held = Some(String::new());
        Restore(self.clone())
    }
}

impl DisplayState {
    fn erase(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            count => format!("\x1b[{count}A\r\x1b[J"),
        }
    }

    /// Writes the `finished` lines for good, and draws the live lines again below them.
    fn write(&mut self, finished: &str) {
        if let Some(held) = &mut self.held {
            return held.push_str(finished);
        }
        let mut text = self.erase() + finished;
        if self.is_live && !self.running.is_empty() {
            let (columns, rows) = terminal::size();
            for RunningCall { label, note, since } in self.running.values().take(rows.saturating_sub(2)) {
                let line = format!("{:>5.1}s {label} {note}", since.elapsed().as_secs_f64());
                // A line that wraps could not be erased, and a character may be two columns wide.
                let mut width = 0;
                let fits = |c: &char| {
                    width += if c.is_ascii() { 1 } else { 2 };
                    width < columns
                };
                let _ = writeln!(text, "{}", line.chars().take_while(fits).collect::<String>());
                self.drawn += 1;
            }
        }
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

/// Gives the first argument that is a string, or else the first of any type.
fn main_argument(arguments: &str) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(arguments) else { return String::new() };
    let text = arguments.values().find_map(Value::as_str).map(excerpt);
    text.or_else(|| Some(excerpt(&arguments.values().next()?.to_string()))).unwrap_or_default()
}
