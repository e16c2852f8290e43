//! Counts how the tasks of a batch ended, and how each tool fared.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Status;
use crate::agent::Usage;
use crate::sys::text::show::excerpt;

/// A model can make up tool names without end, so the names past this many are counted together.
const MAX_TOOLS: usize = 2000;
const OTHERS: &str = "(others)";

/// What has become of the lines of this run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) finished: u64,
    pub(crate) skipped: u64,
    pub(crate) failed: u64,
    pub(crate) cancelled: u64,
    pub(crate) bad: u64,
}

impl Tally {
    pub(crate) fn lines(self) -> u64 {
        self.finished + self.skipped + self.failed + self.cancelled + self.bad
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} finished", self.finished)?;
        let bad = if self.bad == 1 { "bad line" } else { "bad lines" };
        [(self.skipped, "skipped"), (self.failed, "failed"), (self.cancelled, "cancelled"), (self.bad, bad)]
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

/// Sums over all the trajectories in an output folder, from every run and shard.
#[derive(Default, Serialize)]
pub(crate) struct Statistics {
    /// How many tasks have finished with each status.
    pub(crate) tasks: BTreeMap<String, u64>,
    turns: u64,
    pub(crate) usage: Usage,
    pub(crate) tools: ToolCounts,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ToolCounts(pub(crate) BTreeMap<String, CallCounts>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallCounts {
    pub(crate) calls: u64,
    pub(crate) ok: u64,
    pub(crate) error: u64,
    pub(crate) denied: u64,
    pub(crate) timeout: u64,
    pub(crate) cancelled: u64,
    pub(crate) duration_ms: f64,
}

impl ToolCounts {
    pub(super) fn count(&mut self, tool: &str, status: Status, duration: Duration) {
        let mut call =
            CallCounts { calls: 1, duration_ms: duration.as_secs_f64() * 1e3, ..Default::default() };
        match status {
            Status::Ok => call.ok = 1,
            Status::Error => call.error = 1,
            Status::Denied | Status::Pending => call.denied = 1,
            Status::Timeout => call.timeout = 1,
            Status::Cancelled => call.cancelled = 1,
        }
        self.add(excerpt(tool), &call);
    }

    fn add(&mut self, tool: String, more: &CallCounts) {
        let has_room = self.0.len() < MAX_TOOLS || self.0.contains_key(&tool);
        let sum = self.0.entry(if has_room { tool } else { OTHERS.into() }).or_default();
        sum.calls = sum.calls.saturating_add(more.calls);
        sum.ok = sum.ok.saturating_add(more.ok);
        sum.error = sum.error.saturating_add(more.error);
        sum.denied = sum.denied.saturating_add(more.denied);
        sum.timeout = sum.timeout.saturating_add(more.timeout);
        sum.cancelled = sum.cancelled.saturating_add(more.cancelled);
        sum.duration_ms = ((sum.duration_ms + more.duration_ms) * 1e3).round() / 1e3;
    }
}

impl Statistics {
    pub(super) fn add(&mut self, status: String, turns: u32, usage: Usage, tools: ToolCounts) {
        *self.tasks.entry(status).or_default() += 1;
        self.turns += u64::from(turns);
        self.usage += usage;
        for (tool, counts) in tools.0 {
            self.tools.add(tool, &counts);
        }
    }
}
