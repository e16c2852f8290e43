//! Lays a window out as numbered lines, and a footer that says where the page stands in the file.

use std::fmt::Write;
use std::ops::Range;

use encoding_rs::UTF_8;

use super::window::{Totals, Window};
use super::{Position, Request};
use crate::engine::ext::Vars;
use crate::tools::file::masked::Masked;
use crate::tools::file::text::Decoding;
use crate::tools::file::words::count;

pub(super) struct Page {
    pub(super) text: String,
    /// Where the next page starts. After the last page, that is [`Position::END`].
    pub(super) next: Position,
    /// Whether the page shows the file's exact text: nothing is masked, and no byte was invalid.
    pub(super) is_faithful: bool,
}

/// Where a page stops.
enum End {
    AfterLine(u64),
    /// The page stops after this many characters of its first line, which alone is longer than a page.
    AfterColumn(u64),
}

/// Renders a page. It fits `request.max_output` if that leaves room for the footer and one character. It
/// always holds a character or a line, so a model that follows the footers reaches the end.
pub(super) fn render(window: &Window, decoding: Decoding, request: &Request, vars: &Vars) -> Page {
    let start = request.start;
    let notes = notes(&window.totals, decoding);
    let footer =
        |end| format!("[{}{notes}{}]", extent(window, start, &end), continuation(window, start, &end));
    // Room is kept for the longest footer that this page could get. No number in a footer can exceed these.
    let lines = window.totals.lines();
    let longest = [End::AfterColumn(window.first_line_length), End::AfterLine(lines.saturating_sub(1))]
        .map(|end| footer(end).len() + "s-".len() + lines.to_string().len());
    let mut room = request.max_output.saturating_sub(longest[0].max(longest[1]));

    let masked = Masked::of(&window.text, vars);
    let mut page = String::new();
    let mut end = End::AfterLine(start.line);
    let mut is_faithful = !decoding.lossy;
    let mut line_start = window.start;
    let limit = usize::try_from(request.limit).unwrap_or(usize::MAX);
    for (number, ended) in (start.line..=lines).zip(window.text[window.start..].split('\n')).take(limit) {
        let hides_return = window.totals.all_crlf() && number <= window.totals.line_feeds;
        let line = ended.strip_suffix('\r').filter(|_| hides_return).unwrap_or(ended);
        let whole = line_start..line_start + line.len();
        line_start += ended.len() + "\n".len();
        let before = page.len();
        let _ = write!(page, "{number}|");
        let fits = room.saturating_sub(page.len() + "\n".len());
        let (part, shown) = fitting(&masked, &window.text, whole.clone(), fits);
        if number > start.line && (part != whole || page.len() + shown.len() >= room) {
            page.truncate(before);
            break;
        }
        page.extend([&shown, "\n"]);
        is_faithful &= !masked.hides_any_of(part.clone());
        // The window holds only a page of the file's own bytes, however short their masks are.
        room = room.saturating_sub(part.len().saturating_sub(shown.len()));
        if part != whole {
            end = End::AfterColumn(start.column - 1 + window.text[part].chars().count() as u64);
            break;
        }
        end = End::AfterLine(number);
    }
    let next = match end {
        End::AfterColumn(last) => Position { line: start.line, column: last + 1 },
        End::AfterLine(last) if last < lines => Position { line: last + 1, column: 1 },
        End::AfterLine(_) => Position::END,
    };
    Page { text: page + &footer(end), next, is_faithful }
}

/// Returns the range and the masked text of the longest start of `line` that fits `room`, both masked and
/// unmasked. That is at least one character.
fn fitting(masked: &Masked, text: &str, line: Range<usize>, room: usize) -> (Range<usize>, String) {
    let least = text.ceil_char_boundary(line.start + 1).min(line.end);
    let mut length = line.len().min(room);
    loop {
        let part = line.start..text.floor_char_boundary(line.start + length).max(least);
        let shown = masked.get(part.clone());
        if shown.len() <= room || part.end == least {
            return (part, shown);
        }
        // Masks can be longer than their secrets.
        length = part.len() * room / shown.len();
    }
}

fn extent(window: &Window, start: Position, end: &End) -> String {
    let Position { line, column } = start;
    let total = window.totals.lines();
    let from = if column > 1 { format!(", from character {column}") } else { String::new() };
    match *end {
        End::AfterColumn(last) => {
            format!("line {line} of {total}, characters {column}-{last} of {}", window.first_line_length)
        }
        End::AfterLine(last) if (line, column, last) == (1, 1, total) => count(total, "line"),
        End::AfterLine(last) if last == line => format!("line {line} of {total}{from}"),
        End::AfterLine(last) => format!("lines {line}-{last} of {total}{from}"),
    }
}

fn continuation(window: &Window, start: Position, end: &End) -> String {
    match *end {
        End::AfterColumn(last) => format!("; continue with offset={} column={}", start.line, last + 1),
        End::AfterLine(last) if last < window.totals.lines() => {
            format!("; continue with offset={}", last + 1)
        }
        End::AfterLine(_) => String::new(),
    }
}

/// Every way in which the file differs from UTF-8 with a line feed after each line.
fn notes(totals: &Totals, decoding: Decoding) -> String {
    let mut notes = String::new();
    let name = decoding.encoding.name();
    if decoding.marked {
        let _ = write!(notes, "; {name} with BOM");
    } else if decoding.encoding != UTF_8 {
        let _ = write!(notes, "; encoding assumed to be {name}");
    }
    if decoding.lossy {
        let _ = write!(notes, "; lossy: bytes that are not valid {name} show as \u{FFFD}");
    }
    if totals.all_crlf() {
        notes.push_str("; CRLF line ends");
    } else if totals.crlfs > 0 {
        notes.push_str("; mixed CRLF and LF line ends, each CR kept");
    }
    if totals.carriage_returns > totals.crlfs {
        notes.push_str("; a lone CR is kept and does not end a line");
    }
    if totals.lacks_final_newline() {
        notes.push_str("; no final newline");
    }
    notes
}
