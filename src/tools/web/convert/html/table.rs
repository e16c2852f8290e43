//! Tells tables of data from tables of layout, and writes a table of data as GitHub's Markdown.

use dom_query::Node;

use super::dom::is;
use super::measure::Measures;

const MAX_COLUMN_SPAN: usize = 64;

/// Spans may add this many empty cells for each real cell. Further spans are ignored.
const FILLERS_PER_CELL: usize = 16;

pub(super) struct Table<'a> {
    rows: Vec<Vec<Node<'a>>>,
    has_header: bool,
}

impl<'a> Table<'a> {
    /// Returns `None` if the table only arranges its contents, or if one line for each row would spoil them.
    pub(super) fn of(table: Node<'a>, measures: &Measures) -> Option<Self> {
        let rows = table.children_it(false).flat_map(|group| group.children_it(false));
        let cells = |row: Node<'a>| row.children_it(false).filter(|cell| is!(cell, "td, th")).collect();
        let mut rows: Vec<Vec<Node>> = rows.filter(|row| row.has_name("tr")).map(cells).collect();
        rows.retain(|row| !row.is_empty());
        let first = rows.first()?;
        let has_header = is!(first[0], "thead > tr > *")
            || first.iter().all(|&cell| cell.has_name("th") || measures[cell].text == 0)
                && first.iter().any(|cell| cell.has_name("th"));
        let measure = &measures[table];
        let is_simple = measure.tables == 1 && measure.headings == 0 && measure.listings == 0;
        let is_grid = rows.len() > 1 && rows.iter().any(|row| row.len() > 1);
        let is_layout = is!(table, "[role=presentation], [role=none]");
        (!is_layout && (has_header && !measure.has_title || is_simple && is_grid))
            .then_some(Self { rows, has_header })
    }

    /// Writes a spanning cell's text once, in its first place. Markdown needs only the header at full width.
    pub(super) fn markdown(&self, mut text_of: impl FnMut(Node<'a>) -> String) -> String {
        let mut fillers = FILLERS_PER_CELL * self.rows.iter().map(Vec::len).sum::<usize>();
        // This holds, for each column, the first row that no cell above reaches into.
        let mut free_from: Vec<usize> = Vec::new();
        let mut lines: Vec<Vec<String>> = Vec::new();
        for (row, cells) in self.rows.iter().enumerate() {
            let mut line = Vec::new();
            for &cell in cells {
                while fillers > 0 && free_from.get(line.len()).is_some_and(|&free| free > row) {
                    line.push(String::new());
                    fillers -= 1;
                }
                let span = |name| cell.attr(name).and_then(|span| span.trim().parse().ok());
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
