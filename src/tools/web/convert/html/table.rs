//! Tells tables of data from tables of layout, and writes the first as GFM.

use super::dom::{Dom, Id};
use super::measure::Measures;

const MAX_COLUMN_SPAN: usize = 64;

/// Empty cells that spans may add for each real one. Past that, spans are ignored.
const FILLERS_PER_CELL: usize = 16;

pub(super) struct Table {
    rows: Vec<Vec<Id>>,
    has_header: bool,
}

impl Table {
    /// `None` if the table only arranges its contents, or if a grid of lines would spoil them.
    pub(super) fn of(dom: &Dom, table: Id, measures: &Measures) -> Option<Self> {
        let rows = dom.children(table).flat_map(|group| dom.children(group));
        let cells = |row| dom.children(row).filter(|&cell| matches!(dom[cell].tag(), "td" | "th")).collect();
        let mut rows: Vec<Vec<Id>> = rows.filter(|&row| dom[row].tag() == "tr").map(cells).collect();
        rows.retain(|row| !row.is_empty());
        let first = rows.first()?;
        let group = dom[first[0]].parent.and_then(|row| dom[row].parent);
        let has_header = group.is_some_and(|group| dom[group].tag() == "thead")
            || first.iter().all(|&cell| dom[cell].tag() == "th" || measures[cell].text == 0)
                && first.iter().any(|&cell| dom[cell].tag() == "th");
        let measure = &measures[table];
        let is_simple = measure.tables == 1 && measure.headings == 0 && !measure.has_code;
        let is_grid = rows.len() > 1 && rows.iter().any(|row| row.len() > 1);
        let is_layout = matches!(dom[table].attribute("role"), Some("presentation" | "none"));
        (!is_layout && (has_header && !measure.has_title || is_simple && is_grid))
            .then_some(Self { rows, has_header })
    }

    /// A spanning cell's text stands once, in its first place. Only the header has to be of full width.
    pub(super) fn markdown(&self, dom: &Dom, mut text_of: impl FnMut(Id) -> String) -> String {
        let mut fillers = FILLERS_PER_CELL * self.rows.iter().map(Vec::len).sum::<usize>();
        // For each column, the first row that no cell above reaches into.
        let mut free_from: Vec<usize> = Vec::new();
        let mut lines: Vec<Vec<String>> = Vec::new();
        for (row, cells) in self.rows.iter().enumerate() {
            let mut line = Vec::new();
            for &cell in cells {
                while fillers > 0 && free_from.get(line.len()).is_some_and(|&free| free > row) {
                    line.push(String::new());
                    fillers -= 1;
                }
                let span = |name| dom[cell].attribute(name).and_then(|span| span.trim().parse().ok());
                let extra = (span("colspan").unwrap_or(1).clamp(1, MAX_COLUMN_SPAN) - 1).min(fillers);
                fillers -= extra;
                let columns = line.len()..line.len() + extra + 1;
                line.push(text_of(cell).replace('|', "\\|"));
                line.resize(columns.end, String::new());
                free_from.resize(free_from.len().max(columns.end), 0);
                free_from[columns].fill(row.saturating_add(span("rowspan").unwrap_or(1)));
            }
            lines.push(line);
        }
        let used = |line: &Vec<String>| line.iter().rposition(|text| !text.is_empty()).map(|last| last + 1);
        let Some(width) = lines.iter().filter_map(used).max() else { return String::new() };
        let mut header = if self.has_header { lines.remove(0) } else { Vec::new() };
        header.resize(width, String::new());
        lines.retain(|line| used(line).is_some());
        let all = [header, vec!["---".to_owned(); width]].into_iter().chain(lines);
        let all = all.map(|line| format!("| {} |", line[..line.len().min(width)].join(" | ")));
        all.collect::<Vec<_>>().join("\n")
    }
}
