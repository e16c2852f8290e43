//! Keeps so many tasks running, records each as it ends, and decides when to stop early.

use std::sync::Arc;

use tokio::sync::mpsc::{Receiver, UnboundedReceiver};
use tokio::task::JoinSet;

use super::attempt::{Attempt, Workshop};
use super::ledger::{Ledger, Log};
use super::meter::Tally;
use super::source::Item;
use crate::agent::{AgentError, ModelError};
use crate::cli::console::Stop;

/// After this many failures with no task finishing, the fault is taken not to be the tasks'.
const MAX_FAILURES_IN_A_ROW: u32 = 20;

pub(super) struct Foreman<'a> {
    workshop: &'a Arc<Workshop>,
    ledger: &'a mut Ledger,
    tally: Tally,
    failures_in_a_row: u32,
    /// Why no more tasks are started.
    halt: Option<Stop>,
}

impl<'a> Foreman<'a> {
    pub(super) fn new(workshop: &'a Arc<Workshop>, ledger: &'a mut Ledger) -> Self {
        Self { workshop, ledger, tally: Tally::default(), failures_in_a_row: 0, halt: None }
    }

    /// Gives what became of the lines, and why it stopped early if it did.
    pub(super) async fn run(
        mut self,
        mut items: Receiver<Item>,
        mut signals: UnboundedReceiver<u8>,
        concurrency: usize,
    ) -> (Tally, Option<Stop>) {
        let (workshop, mut running, mut has_more) = (self.workshop, JoinSet::new(), true);
        while has_more && self.halt.is_none() || !running.is_empty() {
            let has_room = has_more && self.halt.is_none() && running.len() < concurrency;
            tokio::select! {
                biased;
                Some(code) = signals.recv() => {
                    if let Some(Stop::Exit(_)) = self.halt.replace(Stop::Exit(code)) {
                        // Dropping a session ends its processes, with no waiting.
                        self.tally.cancelled += running.len() as u64;
                        running.shutdown().await;
                    }
                    workshop.cancel.cancel();
                }
                Some(ended) = running.join_next() => {
                    let recorded = ended.map_err(Stop::from).and_then(|(line, attempt)| self.record(line, attempt));
                    if let Err(stop) = recorded {
                        // What the others go on to do could not be kept either.
                        workshop.cancel.cancel();
                        self.tally.failed += 1;
                        self.stop(stop);
                    }
                }
                item = items.recv(), if has_room => match item {
                    Some(Item::Task(task)) if self.ledger.is_finished(task.key) => self.tally.skipped += 1,
                    Some(Item::Task(task)) => {
                        let (line, attempt) = (task.line, Arc::clone(workshop).attempt(task));
                        running.spawn(async move { (line, attempt.await) });
                    }
                    Some(Item::Bad { line, why }) => self.refuse(line, &why),
                    Some(Item::Broken(stop)) => self.stop(stop),
                    None => has_more = false,
                },
            }
            workshop.meter.show(self.tally);
        }
        (self.tally, self.halt)
    }

    fn record(&mut self, line: u64, attempt: Result<Attempt, Stop>) -> Result<(), Stop> {
        match attempt? {
            Attempt::Finished(trajectory) => {
                self.ledger.append(Log::Trajectories, &trajectory)?;
                self.tally.finished += 1;
                self.failures_in_a_row = 0;
            }
            Attempt::Cancelled(trajectory) => {
                trajectory.iter().try_for_each(|trajectory| self.ledger.append(Log::Failures, trajectory))?;
                self.tally.cancelled += 1;
            }
            Attempt::Failed { trajectory, key, error } => {
                self.workshop.meter.tell("error", format!("line {line}: {error}"));
                self.ledger.append(Log::Failures, &trajectory)?;
                self.tally.failed += 1;
                self.weigh(&error, self.ledger.has_failed(key));
            }
            Attempt::Bad(why) => self.refuse(line, &why),
        }
        Ok(())
    }

    /// Stops the batch if the rest would fail too.
    fn weigh(&mut self, error: &AgentError, has_failed_before: bool) {
        use AgentError::Model;
        use ModelError::{BadKey, NoCredit, Unreachable};

        // Tasks that fail every time must not keep a rerun from ever getting past them.
        self.failures_in_a_row += u32::from(!has_failed_before || matches!(error, Model(Unreachable { .. })));
        let why = match error {
            Model(BadKey { .. } | NoCredit { .. }) => "every task would fail in this way".into(),
            _ if self.failures_in_a_row < MAX_FAILURES_IN_A_ROW => return,
            _ => format!("{MAX_FAILURES_IN_A_ROW} tasks in a row have failed"),
        };
        if self.halt.is_none() {
            self.workshop.meter.tell("error", format!("no more tasks are started, since {why}"));
            self.halt = Some(Stop::Failed);
        }
    }

    /// The first reason counts, unless it has been told already.
    fn stop(&mut self, stop: Stop) {
        if matches!(self.halt, None | Some(Stop::Failed)) {
            self.halt = Some(stop);
        }
    }

    fn refuse(&mut self, line: u64, why: &str) {
        self.workshop.meter.tell("error", format!("line {line}: {why}"));
        self.tally.bad += 1;
    }
}
