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
use crate::tools::launch::{Confinement, Plain, Refusals, Spotter};

/// How long a job that is told to end has to tidy up.
const GRACE: Duration = Duration::from_secs(2);

/// How much of its output is shown for a job that has ended as it started.
const LAST_LINES: usize = 20;

/// What a model asks for when it starts a job.
#[derive(Default)]
pub(super) struct Wishes {
    pub(super) timeout: Option<Duration>,
    pub(super) patterns: Vec<String>,
    pub(super) notify_on_complete: bool,
    /// Whether the command needed approval, so that its input is judged too.
    pub(super) is_doubted: bool,
}

pub(super) struct Job {
    pub(super) id: String,
    pub(super) command: String,
    pub(super) folder: PathBuf,
    pub(super) is_doubted: bool,
    pub(super) is_outside_sandbox: bool,
    pub(super) input: Mutex<Option<Arc<Input>>>,
    /// What has been sent since the last line ended.
    pub(super) typed: Mutex<String>,
    pub(super) state: watch::Sender<State>,
    pid: u32,
    started: Instant,
    group: Arc<Group>,
    /// Whether it stands for what a finished command left running.
    is_adopted: bool,
    /// Until all its processes have ended.
    confinement: Mutex<Option<Confinement>>,
}

pub(super) struct State {
    pub(super) log: Log,
    /// Whether a watched text is in the output that no poll has shown yet.
    pub(super) has_unread_match: bool,
    /// That of the command itself. An error is why it could not be learnt.
    pub(super) exit: Option<Result<Exit, String>>,
    /// Whether all that it started has ended too.
    pub(super) is_over: bool,
    /// Why it was told to end.
    stopped: Option<&'static str>,
    patterns: Spotter,
    /// The watched texts that the model has not been told of.
    matched: BTreeSet<String>,
    refusals: Refusals,
    /// What it has done to protected files, and the model has not been told of.
    changes: Vec<String>,
    /// Whether the model has asked to be told of its end.
    wants_notice: bool,
    is_end_told: bool,
}

impl State {
    fn has_failed(&self) -> bool {
        self.stopped.is_none() && self.exit.as_ref().is_some_and(|exit| *exit != Ok(Exit::Code(0)))
    }
}

impl Job {
    /// Follows a command that has just started.
    pub(super) fn watch(command: Command<'_>, process: Attached, plain: Plain, wishes: Wishes) -> Arc<Self> {
        Self::follow(command, process, plain, wishes, None)
    }

    /// Follows what a command has left running.
    pub(super) fn adopt(command: Command<'_>, process: Attached, plain: Plain, exit: Exit) -> Arc<Self> {
        Self::follow(command, process, plain, Wishes::default(), Some(exit))
    }

    fn follow(
        command: Command<'_>,
        mut process: Attached,
        plain: Plain,
        wishes: Wishes,
        exit: Option<Exit>,
    ) -> Arc<Self> {
        let state = State {
            log: Log::default(),
            patterns: Spotter::new(wishes.patterns),
            matched: BTreeSet::new(),
            has_unread_match: false,
            exit: exit.map(Ok),
            is_over: false,
            stopped: None,
            refusals: command.confinement.refusals(command.text),
            changes: Vec::new(),
            wants_notice: wishes.notify_on_complete,
            is_end_told: exit.is_some(),
        };
        let job = Arc::new(Self {
            id: format!("proc_{}", &unguessable()[..12]),
            command: command.text.to_owned(),
            folder: command.folder,
            is_doubted: wishes.is_doubted,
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
                if let Some(timeout) = wishes.timeout {
                    tokio::time::sleep(timeout).await;
                    followed.stop("its timeout had passed").await;
                }
                Ok(())
            };
            alongside(followed.pump(process, plain), expire).await
        });
        job
    }

    async fn pump(&self, mut process: Attached, mut plain: Plain) {
        let mut sink = |bytes: &[u8]| {
            let text = plain.convert(bytes);
            self.state.send_modify(|state| {
                state.log.add(text);
                state.patterns.scan(text);
                state.has_unread_match |= state.patterns.has_seen();
                state.matched.extend(state.patterns.take_seen());
                state.refusals.scan(text);
            });
        };
        if !self.is_adopted {
            let exit =
                process.wait(None::<&crate::Context>, &mut sink).await.map_err(|cause| cause.to_string());
            let is_over = !process.has_leftovers();
            if is_over {
                self.release();
            }
            self.state.send_modify(|state| (state.exit, state.is_over) = (Some(exit), is_over));
        }
        if let Err(cause) = process.outlast(sink).await {
            self.state.send_modify(|state| state.exit = Some(Err(cause.to_string())));
        }
        lock(&self.input).take();
        self.release();
        self.state.send_modify(|state| state.is_over = true);
    }

    /// Takes a last look at the protected files, once none of its processes is left to change them.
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

    /// The last lines of its output and the notes on its end, if it has ended. A poll still gives all the output.
    pub(super) fn early_end(&self) -> Option<(String, Vec<String>)> {
        let state = self.state.borrow();
        state.exit.as_ref()?;
        let page = state.log.page(0, LAST_LINES).ok()?;
        let advice = state.refusals.advice(state.has_failed());
        drop(state);
        // A notice that the model has asked for still comes where it expects one.
        self.state.send_modify(|state| state.is_end_told = !state.wants_notice);
        let notes = [self.status()].into_iter().chain(advice).chain(self.take_changes());
        Some((String::from_utf8_lossy(&page.text).into_owned(), notes.collect()))
    }

    /// Ends it and all that it has started, and waits for its last output.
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
        let (id, state) = (&self.id, self.state.borrow());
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

    /// Its status, and all else that is due to be told, for a call that is about this job.
    pub(super) fn report(&self) -> Vec<String> {
        let mut notes = vec![self.status()];
        self.state.send_modify(|state| {
            state.is_end_told |= self.is_done(state);
            notes.extend(self.matches(state));
            let has_failed = state.has_failed();
            notes.extend(state.refusals.take_advice(has_failed));
        });
        notes.extend(self.take_changes());
        notes
    }

    /// What the model has not been told of it: what it asked for, a failure, and changes to protected files.
    pub(super) fn news(&self) -> Vec<String> {
        let mut news = Vec::new();
        let mut is_due = false;
        self.state.send_modify(|state| {
            news.extend(self.matches(state));
            is_due = self.is_done(state) && !state.is_end_told && (state.wants_notice || state.has_failed());
            state.is_end_told |= is_due;
        });
        news.extend(is_due.then(|| format!("{}: {}", self.status(), excerpt(&self.command))));
        news.extend(self.take_changes());
        news
    }

    fn matches(&self, state: &mut State) -> Option<String> {
        let seen = std::mem::take(&mut state.matched);
        (!seen.is_empty()).then(|| format!("{} has printed {}", self.id, list(seen)))
    }
}
