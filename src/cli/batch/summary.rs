//! Renders the statistics of a batch as text.

use crate::agent::Usage;
use crate::agent::batch::{CallCounts, Statistics};
use crate::cli::console::one_line;

const TABLE_ROWS: usize = 20;

/// Gives a line on the tasks, and a table of the tools that were called most.
pub(super) fn render(statistics: &Statistics) -> String {
    let by_status: Vec<_> =
        statistics.tasks.iter().map(|(status, count)| format!("{count} {}", one_line(status))).collect();
    let tasks = if by_status.is_empty() { "no finished task".into() } else { by_status.join(", ") };
    let Usage { input_tokens, output_tokens } = statistics.usage;
    let mut text = format!("{tasks}; {input_tokens} tokens read and {output_tokens} written\n");

    let mut tools: Vec<_> = statistics.tools.0.iter().collect();
    tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.calls));
    let row = |(tool, counts): &(&String, &CallCounts)| {
        let CallCounts { calls, ok, error, denied, timeout, cancelled, duration_ms } = counts;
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
