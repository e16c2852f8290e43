//! One command in the background.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::bash::Command;
use super::log::Log;
use crate::sys::ids::unguessable;
use crate::sys::process::{Attached, Exit, Group, Input, alongside};
use crate::sys::sync::lock;
use crate::sys::text::show::{excerpt, list};
use crate::tools::launch::{AnsiStripper, Confinement, DenialDetector, StreamMatcher};

/// How long a job that is told to end has to tidy up.
const GRACE: Duration = Duration::from_secs(2);

/// How many lines of output are shown for a job that has ended as it started.
const LAST_LINES: usize = 20;

/// What a model asks for when it starts a job.
#[derive(Default)]
pub(super) struct JobOptions {
    pub(super) timeout: Option<Duration>,
    pub(super) patterns: Vec<String>,
    pub(super) notify_on_complete: bool,
    /// Whether the command needed approval, so that its input is judged too.
    pub(super) needed_approval: bool,
}

pub(super) struct Job {
    pub(super) id: String,
    pub(super) command: String,
    pub(super) folder: PathBuf,
    pub(super) needed_approval: bool,
    pub(super) is_outside_sandbox: bool,
    pub(super) input: Mutex<Option<Arc<Input>>>,
    /// What has been sent since the last line ended.
    pub(super) typed: Mutex<String>,
    pub(super) state: watch::Sender<State>,
    pid: u32,
    started: Instant,
    group: Arc<Group>,
    /// Whether the job stands for what a finished command left running.
    is_adopted: bool,
    /// The confinement is kept until all the job's processes have ended.
    confinement: Mutex<Option<Confinement>>,
}

pub(super) struct State {
    pub(super) log: Log,
    /// Whether a watched text is in the output that no poll has shown yet.
    pub(super) has_unread_match: bool,
    /// How the command itself ended. An error says why that could not be learnt.
    pub(super) exit: Option<Result<Exit, String>>,
    /// Whether everything that the command started has ended too.
    pub(super) is_over: bool,
    /// Why the job was told to end.
    stopped: Option<&'static str>,
    patterns: StreamMatcher,
    /// The watched texts that the model has not been told of.
    matched: BTreeSet<String>,
    denials: DenialDetector,
    /// The changes to protected files that the model has not been told of.
    changes: Vec<String>,
    /// Whether the model has asked to be told when the job ends.
    wants_notice: bool,
    is_end_told: bool,
}

impl State {
    fn has_failed(&self) -> bool {
        self.stopped.is_none() && self.exit.as_ref().is_some_and(|exit| *exit != Ok(Exit::Code(0)))
    }
}

impl Job {
    /// Follows a command that has just started. With its `exit`, this follows what the command left running.
    pub(super) fn follow(
        command: Command<'_>,
        mut process: Attached,
        stripper: AnsiStripper,
        options: JobOptions,
        exit: Option<Exit>,
    ) -> Arc<Self> {
        let state = State {
            log: Log::default(),
            patterns: StreamMatcher::new(options.patterns),
            matched: BTreeSet::new(),
            has_unread_match: false,
            exit: exit.map(Ok),
            is_over: false,
            stopped: None,
            denials: DenialDetector::new(&command.confinement, command.text),
            changes: Vec::new(),
            wants_notice: options.notify_on_complete,
            is_end_told: exit.is_some(),
        };
        let job = Arc::new(Self {
            id: format!("proc_{}", &unguessable()[..12]),
            command: command.text.to_owned(),
            folder: command.folder,
            needed_approval: options.needed_approval,
            is_outside_sandbox: command.confinement.is_outside,
            input: Mutex::new(process.input.take().map(Arc::new)),
            typed: Mutex::default(),
            state: watch::Sender::new(state),
            pid: process.id,
            started: Instant::now(),
            group: Arc::clone(&process.group),
            is_adopted: exit.is_some(),
            confinement: Mutex::new(Some(command.confinement)),
        });
        let followed = Arc::clone(&job);
        tokio::spawn(async move {
            let expire = async {
                if let Some(timeout) = options.timeout {
                    tokio::time::sleep(timeout).await;
                    followed.stop("its timeout had passed").await;
                }
                Ok(())
            };
            alongside(followed.pump(process, stripper), expire).await
        });
        job
    }

    async fn pump(&self, mut process: Attached, mut stripper: AnsiStripper) {
        let mut sink = |bytes: &[u8]| {
            let text = stripper.convert(bytes);
            self.state.send_modify(|state| {
                state.log.add(text);
                state.patterns.scan(text);
                let seen = state.patterns.take_seen();
                state.has_unread_match |= !seen.is_empty();
                state.matched.extend(seen);
                state.denials.scan(text);
            });
        };
        if !self.is_adopted {
            let exit =
                process.wait(None::<&crate::Context>, &mut sink).await.map_err(|cause| cause.to_string());
            let is_over = !process.has_leftovers();
            if is_over {
                self.release();
            }
            self.state.send_modify(|state| {
                state.exit = Some(exit);
                state.is_over = is_over;
            });
        }
        if let Err(cause) = process.outlast(sink).await {
            self.state.send_modify(|state| state.exit = Some(Err(cause.to_string())));
        }
        lock(&self.input).take();
        self.release();
        self.state.send_modify(|state| state.is_over = true);
    }

    /// Checks the protected files a last time, once none of the job's processes is left to change them.
    fn release(&self) {
        let confinement = lock(&self.confinement).take();
        let changes = confinement.iter().flat_map(Confinement::changes);
        self.state.send_modify(|state| state.changes.extend(changes));
    }

    fn take_changes(&self) -> Vec<String> {
        let mut changes: Vec<_> = lock(&self.confinement).iter().flat_map(Confinement::changes).collect();
        self.state.send_modify(|state| changes.append(&mut state.changes));
        changes
    }

    /// If the job has ended, returns the last lines of its output and notes on its end. A poll still gives
    /// all the output.
    pub(super) fn early_end(&self) -> Option<(String, Vec<String>)> {
        let state = self.state.borrow();
        state.exit.as_ref()?;
        let page = state.log.page(0, LAST_LINES).ok()?;
        let advice = state.denials.advice(state.has_failed());
        drop(state);
        // A notice that the model has asked for still comes where it expects one.
        self.state.send_modify(|state| state.is_end_told = !state.wants_notice);
        let notes = [self.status()].into_iter().chain(advice).chain(self.take_changes());
        Some((String::from_utf8_lossy(&page.text).into_owned(), notes.collect()))
    }

    /// Ends the job and everything that it has started, and waits for its last output.
    pub(super) async fn stop(&self, why: &'static str) {
        self.state.send_modify(|state| state.stopped = (!state.is_over).then_some(why).or(state.stopped));
        self.group.stop(GRACE).await;
        tokio::time::timeout(GRACE, self.until(|state| state.is_over)).await.ok();
    }

    pub(super) async fn until(&self, is_reached: impl Fn(&State) -> bool) {
        // This fails only when the sender is gone, and `self` holds that.
        self.state.subscribe().wait_for(is_reached).await.ok();
    }

    pub(super) fn is_done(&self, state: &State) -> bool {
        if self.is_adopted { state.is_over } else { state.exit.is_some() }
    }

    /// The line that `data` would complete, since a command can be sent a piece at a time.
    pub(super) fn line_with(&self, data: &str) -> String {
        format!("{}{data}", lock(&self.typed))
    }

    pub(super) fn status(&self) -> String {
        let id = &self.id;
        let state = self.state.borrow();
        let age = humantime::format_duration(Duration::from_secs(self.started.elapsed().as_secs()));
        match (&state.exit, state.stopped) {
            (Some(_), Some(why)) if state.is_over => format!("{id} was killed, since {why}"),
            (None, _) => format!("{id} is running (pid {}, for {age})", self.pid),
            (Some(Err(cause)), _) => format!("{id} can no longer be followed: {cause}"),
            (Some(_), _) if self.is_adopted && state.is_over => format!("{id} has ended"),
            (Some(_), _) if self.is_adopted => {
                format!("{id} is running (left behind by its command, for {age})")
            }
            (Some(Ok(exit)), _) if state.is_over => format!("{id} {exit}"),
            (Some(Ok(exit)), _) => format!("{id} {exit}, but what it started is still running"),
        }
    }

    /// Returns the job's status and every pending note, for a call that is about this job.
    pub(super) fn report(&self) -> Vec<String> {
        let mut notes = vec![self.status()];
        self.state.send_modify(|state| {
            state.is_end_told |= self.is_done(state);
            notes.extend(self.matches(state));
            let has_failed = state.has_failed();
            notes.extend(state.denials.take_advice(has_failed));
        });
        notes.extend(self.take_changes());
        notes
    }

    /// Returns what the model has not been told: the notices that it asked for, a failure, and changes to
    /// protected files.
    pub(super) fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        let mut is_due = false;
        self.state.send_modify(|state| {
            notices.extend(self.matches(state));
            is_due = self.is_done(state) && !state.is_end_told && (state.wants_notice || state.has_failed());
            state.is_end_told |= is_due;
        });
        notices.extend(is_due.then(|| format!("{}: {}", self.status(), excerpt(&self.command))));
        notices.extend(self.take_changes());
        notices
    }

    fn matches(&self, state: &mut State) -> Option<String> {
        let seen = std::mem::take(&mut state.matched);
        (!seen.is_empty()).then(|| format!("{} has printed {}", self.id, list(seen)))
    }
}
