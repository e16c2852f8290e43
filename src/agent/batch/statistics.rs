//! Sums over the trajectories: how tasks ended, and how each tool fared.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Status;
use crate::agent::Usage;
use crate::cli::console::one_line;
use crate::sys::text::show::excerpt;

/// A model can make up names without end. Those past this many are counted together.
const MAX_TOOLS: usize = 2000;
const OTHERS: &str = "(others)";
const TABLE_ROWS: usize = 20;

#[derive(Default, Serialize)]
pub(super) struct Statistics {
    /// The finished ones, by status.
    tasks: BTreeMap<String, u64>,
    turns: u64,
    usage: Usage,
    tools: Tools,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tools(BTreeMap<String, Counts>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Counts {
    calls: u64,
    ok: u64,
    error: u64,
    denied: u64,
    timeout: u64,
    cancelled: u64,
    duration_ms: f64,
}

impl Tools {
    pub(super) fn count(&mut self, tool: &str, status: Status, duration: Duration) {
        let mut call = Counts { calls: 1, duration_ms: duration.as_secs_f64() * 1e3, ..Counts::default() };
        *match status {
            Status::Ok => &mut call.ok,
            Status::Error => &mut call.error,
            Status::Denied | Status::Pending => &mut call.denied,
            Status::Timeout => &mut call.timeout,
            Status::Cancelled => &mut call.cancelled,
        } = 1;
        self.add(excerpt(tool), &call);
    }

    fn add(&mut self, tool: String, more: &Counts) {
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
    pub(super) fn add(&mut self, status: String, turns: u32, usage: Usage, tools: Tools) {
        *self.tasks.entry(status).or_default() += 1;
        self.turns += u64::from(turns);
        self.usage += usage;
        tools.0.into_iter().for_each(|(tool, counts)| self.tools.add(tool, &counts));
    }

    /// A line on the tasks, and a table of the tools that were called most.
    pub(super) fn render(&self) -> String {
        let by_status: Vec<_> =
            self.tasks.iter().map(|(status, count)| format!("{count} {}", one_line(status))).collect();
        let tasks = if by_status.is_empty() { "no finished task".into() } else { by_status.join(", ") };
        let Usage { input_tokens, output_tokens } = self.usage;
        let mut text = format!("{tasks}; {input_tokens} tokens read and {output_tokens} written\n");

        let mut tools: Vec<_> = self.tools.0.iter().collect();
        tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.calls));
        let row = |(tool, counts): &(&String, &Counts)| {
            let Counts { calls, ok, error, denied, timeout, cancelled, duration_ms } = counts;
            let numbers = [calls, ok, error, denied, timeout, cancelled].map(u64::to_string);
            [&[one_line(tool)], &numbers[..], &[format!("{:.1}s", duration_ms / 1e3)]].concat()
        };
        let titles = ["TOOL", "CALLS", "OK", "ERROR", "DENIED", "TIMEOUT", "CANCELLED", "TIME"];
        let mut rows: Vec<_> = tools.iter().take(TABLE_ROWS).map(row).collect();
        if !rows.is_empty() {
            rows.insert(0, titles.map(String::from).into());
        }
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &rows {
            text += &format!("\n{:1$}", row[0], width(0));
            text.extend((1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column))));
        }
        if tools.len() > TABLE_ROWS {
            text += &format!("\nand {} more, in statistics.json", tools.len() - TABLE_ROWS);
        }
        text
    }
}
