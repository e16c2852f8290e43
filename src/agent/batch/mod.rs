//! Runs many tasks from a file, each with an agent of its own, and keeps a trajectory of each.
//!
//! A batch can run for days, be killed at any moment, and be split over machines. So the files in the output
//! folder are its only state: a task is finished once its line is on the disk, and a later run skips the
//! tasks whose keys it finds there. Nothing here prints. The caller is told of progress through [`Report`].

mod attempt;
mod error;
mod input;
mod lines;
mod locks;
mod output;
mod runner;
mod statistics;
mod task;

pub(crate) use self::attempt::BatchContext;
pub(crate) use self::error::BatchError;
pub(crate) use self::input::{Shard, TaskFile};
pub(crate) use self::output::{Log, OutputFolder, refuse_own_log};
pub(crate) use self::runner::{BatchRunner, EarlyStop};
pub(crate) use self::statistics::{CallCounts, Statistics, Tally};

/// Something that the user should hear while a batch runs.
pub(crate) enum Report<'a> {
    Progress(Tally),
    Note(&'a str),
    Warning(&'a str),
    /// A warning about the task on the line with this number. Most such warnings recur for every task.
    TaskWarning(u64, &'a str),
    Error(&'a str),
}

pub(crate) type OnReport = std::sync::Arc<dyn Fn(Report<'_>) + Send + Sync>;
