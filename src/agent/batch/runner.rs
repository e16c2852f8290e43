//! Keeps a number of tasks running, records each as it ends, and decides when to stop early.

use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::attempt::Attempt;
use super::input::Item;
use super::{BatchContext, BatchError, Log, OutputFolder, Report, Tally, TaskFile};
use crate::agent::{AgentError, ModelError};

/// When this many tasks fail with none finishing between them, the cause is taken to lie outside the tasks.
const MAX_FAILURES_IN_A_ROW: u32 = 20;

/// Why a batch has stopped starting tasks.
pub(crate) enum EarlyStop {
    /// A signal came, which calls for this exit code.
    Signal(u8),
    /// The remaining tasks would fail too. The reason has been reported.
    TasksFailing,
    Error(BatchError),
}

pub(crate) struct BatchRunner<'a> {
    context: Arc<BatchContext>,
    output: &'a mut OutputFolder,
    tally: Tally,
    failures_in_a_row: u32,
    stop: Option<EarlyStop>,
}

impl<'a> BatchRunner<'a> {
    pub(crate) fn new(context: BatchContext, output: &'a mut OutputFolder) -> Self {
        Self { context: Arc::new(context), output, tally: Tally::default(), failures_in_a_row: 0, stop: None }
    }

    /// Runs the tasks, and gives what became of them and why the batch stopped early, if it did.
    ///
    /// The first of the `signals` cancels the running tasks, and the second drops them.
    pub(crate) async fn run(
        mut self,
        tasks: TaskFile,
        mut signals: UnboundedReceiver<u8>,
        concurrency: usize,
    ) -> (Tally, Option<EarlyStop>) {
        let mut items = tasks.stream();
        let mut running = JoinSet::new();
        let mut has_more = true;
        while has_more && self.stop.is_none() || !running.is_empty() {
            let has_room = has_more && self.stop.is_none() && running.len() < concurrency;
            tokio::select! {
                biased;
                Some(code) = signals.recv() => {
                    if let Some(EarlyStop::Signal(_)) = self.stop.replace(EarlyStop::Signal(code)) {
                        // Dropping a session ends its processes without waiting for them.
                        self.tally.cancelled += running.len() as u64;
                        running.shutdown().await;
                    }
                    self.context.cancel.cancel();
                }
                Some(ended) = running.join_next() => {
                    let ended = ended.map_err(BatchError::from);
                    if let Err(error) = ended.and_then(|(line, attempt)| self.record(line, attempt)) {
                        // The results of the other running tasks could not be kept either.
                        self.context.cancel.cancel();
                        self.tally.failed += 1;
                        self.stop_with(error);
                    }
                }
                item = items.recv(), if has_room => match item {
                    Some(Item::Line(_, Ok(task))) if self.output.is_finished(task.key) => self.tally.skipped += 1,
                    Some(Item::Line(line, Ok(task))) => {
                        let context = Arc::clone(&self.context);
                        running.spawn(async move { (line, context.attempt(task).await) });
                    }
                    Some(Item::Line(line, Err(why))) => self.refuse(line, &why),
                    Some(Item::Unreadable(error)) => self.stop_with(error),
                    None => has_more = false,
                },
            }
            (self.context.on_report)(Report::Progress(self.tally));
        }
        (self.tally, self.stop)
    }

    fn record(&mut self, line: u64, attempt: Result<Attempt, BatchError>) -> Result<(), BatchError> {
        match attempt? {
            Attempt::Finished(trajectory) => {
                self.output.append(Log::Trajectories, &trajectory)?;
                self.tally.finished += 1;
                self.failures_in_a_row = 0;
            }
            Attempt::Cancelled(trajectory) => {
                if let Some(trajectory) = trajectory {
                    self.output.append(Log::Failures, &trajectory)?;
                }
                self.tally.cancelled += 1;
            }
            Attempt::Failed { trajectory, key, error } => {
                (self.context.on_report)(Report::Error(&format!("line {line}: {error}")));
                self.output.append(Log::Failures, &trajectory)?;
                self.tally.failed += 1;
                self.count_failure(&error, self.output.has_failed(key));
            }
            Attempt::BadLine(why) => self.refuse(line, &why),
        }
        Ok(())
    }

    /// Stops the batch if the remaining tasks would fail too.
    fn count_failure(&mut self, error: &AgentError, has_failed_before: bool) {
        use AgentError::Model;
        use ModelError::{BadKey, NoCredit, Unreachable};

        // Tasks that fail every time must not keep a rerun from ever getting past them.
        self.failures_in_a_row += u32::from(!has_failed_before || matches!(error, Model(Unreachable { .. })));
        let why = match error {
            Model(BadKey { .. } | NoCredit { .. }) => "every task would fail in this way".into(),
            _ if self.failures_in_a_row < MAX_FAILURES_IN_A_ROW => return,
            _ => format!("{MAX_FAILURES_IN_A_ROW} tasks in a row have failed"),
        };
        if self.stop.is_none() {
            (self.context.on_report)(Report::Error(&format!("no more tasks are started, since {why}")));
            self.stop = Some(EarlyStop::TasksFailing);
        }
    }

    /// An earlier signal or error is kept. `TasksFailing` gives way, since the user has already heard of it.
    fn stop_with(&mut self, error: BatchError) {
        if matches!(self.stop, None | Some(EarlyStop::TasksFailing)) {
            self.stop = Some(EarlyStop::Error(error));
        }
    }

    fn refuse(&mut self, line: u64, why: &str) {
        (self.context.on_report)(Report::Error(&format!("line {line}: {why}")));
        self.tally.bad += 1;
    }
}
