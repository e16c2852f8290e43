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

#[derive(Clone)]
pub(super) struct Board(Arc<Mutex<Lines>>);

struct Lines {
    is_quiet: bool,
    is_live: bool,
    /// While a prompt has the terminal: the finished lines that wait for it.
    held: Option<String>,
    running: BTreeMap<u64, Running>,
    /// How many live lines are on the screen.
    drawn: usize,
}

struct Running {
    /// The tool and its main argument.
    label: String,
    note: String,
    since: Instant,
}

impl Board {
    /// A quiet one shows only warnings.
    pub(super) fn new(is_quiet: bool) -> Self {
        let is_live = !is_quiet
            && std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
        let board = Self(Arc::new(Mutex::new(Lines {
            is_quiet,
            is_live,
            held: None,
            running: BTreeMap::new(),
            drawn: 0,
        })));
        let weak = Arc::downgrade(&board.0);
        if is_live {
            std::thread::spawn(move || {
                while let Some(lines) = weak.upgrade() {
                    lock(&lines).write("");
                    drop(lines);
                    std::thread::sleep(TICK);
                }
            });
        }
        board
    }

    pub(super) fn hear(&self, event: &Event) {
        let mut lines = lock(&self.0);
        if lines.is_quiet && !matches!(event.kind(), EventKind::Warning { .. }) {
            return;
        }
        let (tool, serial) = (excerpt(event.tool()), event.serial());
        let line = match event.kind() {
            EventKind::Warning { message } => format!("warning: {tool}: {}\n", one_line(message)),
            EventKind::Started { arguments } => {
                let label = one_line(format!("{tool} {}", main_argument(arguments)).trim_end());
                let line = if lines.is_live { String::new() } else { format!("started {label}\n") };
                lines.running.insert(serial, Running { label, note: String::new(), since: Instant::now() });
                line
            }
            EventKind::Progress(progress) => {
                let total = progress.total().map(|total| format!("/{total}")).unwrap_or_default();
                let steps = progress.done().map(|done| format!(" {done}{total}")).unwrap_or_default();
                let note = one_line(&format!("{}{steps}", excerpt(progress.message())));
                let line = if lines.is_live { String::new() } else { format!("running {tool}: {note}\n") };
                lines.running.entry(serial).and_modify(|running| running.note = note);
                line
            }
            EventKind::Finished { status, duration, error, .. } => {
                let label = lines.running.remove(&serial).map_or(tool, |running| running.label);
                let mut word = json!(status).as_str().unwrap_or_default().to_owned();
                if lines.is_live && wants_colour() {
                    word = format!("\x1b[{}m{word}\x1b[0m", if *status == Status::Ok { 32 } else { 31 });
                }
                let why = error
                    .as_deref()
                    .map(|error| format!(": {}", one_line(&excerpt(&error.replace('\n', " ")))))
                    .unwrap_or_default();
                format!("{word} {label} ({:.1}s){why}\n", duration.as_secs_f64())
            }
            EventKind::Queued | EventKind::AwaitingApproval { .. } => return,
        };
        lines.write(&line);
    }

    /// Writes lines of our own among the calls', unless it is quiet.
    #[cfg(feature = "agent-cli")]
    pub(super) fn remark(&self, text: &str) {
        let mut lines = lock(&self.0);
        if !lines.is_quiet {
            lines.write(&format!("{text}\n"));
        }
    }

    /// Leaves the terminal to a prompt until the result is dropped.
    pub(super) fn step_aside(&self) -> impl Drop + use<> {
        struct Back(Board);

        impl Drop for Back {
            fn drop(&mut self) {
                let mut lines = lock(&self.0.0);
                let held = lines.held.take().unwrap_or_default();
                lines.write(&held);
            }
        }

        let mut lines = lock(&self.0);
        let _ = write!(std::io::stderr(), "{}", lines.erase());
        lines.held = Some(String::new());
        Back(self.clone())
    }
}

impl Lines {
    fn erase(&mut self) -> String {
        match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            count => format!("\x1b[{count}A\r\x1b[J"),
        }
    }

    /// Writes finished lines for good, and the live ones again below them.
    fn write(&mut self, finished: &str) {
        if let Some(held) = &mut self.held {
            return held.push_str(finished);
        }
        let mut text = self.erase() + finished;
        if self.is_live && !self.running.is_empty() {
            let (columns, rows) = terminal::size();
            for Running { label, note, since } in self.running.values().take(rows.saturating_sub(2)) {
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

/// The first argument that is text, or else the first.
fn main_argument(arguments: &str) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(arguments) else { return String::new() };
    let text = arguments.values().find_map(Value::as_str).map(excerpt);
    text.or_else(|| Some(excerpt(&arguments.values().next()?.to_string()))).unwrap_or_default()
}
