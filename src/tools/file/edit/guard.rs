//! Refuses new text that still has what a result added to it, such as line numbers or a secret's mask.

use std::path::Path;

use super::error::Refusal;
use crate::engine::ext::Vars;

/// The extensions of files whose rows may well start with a number and a bar.
const TABLES: [&str; 5] = ["psv", "csv", "dsv", "tbl", "dat"];

/// Checks text from the model, which is meant for the file at `path` that now holds `current`.
pub(super) fn check(text: &str, current: &str, path: &Path, vars: &Vars) -> Result<(), Refusal> {
    check_masks(text, current, vars)?;
    let has_footer = text.lines().next_back().is_some_and(is_footer);
    let is_table = || {
        path.extension().is_some_and(|extension| TABLES.iter().any(|table| extension == *table))
            || current.lines().take(2).any(|line| number_of(line).is_some())
            || has_even_columns(text)
    };
    if is_numbered(text, has_footer) && (has_footer || !is_table()) { Err(Refusal::Numbered) } else { Ok(()) }
}

pub(super) fn check_masks(text: &str, current: &str, vars: &Vars) -> Result<(), Refusal> {
    let mask = vars.masks().iter().find(|mask| text.contains(*mask) && !current.contains(*mask));
    mask.map_or(Ok(()), |mask| Err(Refusal::Masked(mask.clone())))
}

/// Whether the text starts with a numbered line and most lines count on from it. A model that edits such
/// text leaves some lines bare.
fn is_numbered(text: &str, has_footer: bool) -> bool {
    if number_of(text).is_none() {
        return false;
    }
    let numbers = Vec::from_iter(text.lines().filter_map(number_of));
    let run = 1 + numbers.array_windows().filter(|[a, b]| a.checked_add(1) == Some(*b)).count();
    has_footer || run >= 2 && run * 5 >= text.lines().count() * 3
}

pub(super) fn number_of(line: &str) -> Option<u64> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    digits.parse().ok().filter(|_| rest.starts_with('|'))
}

fn is_footer(line: &str) -> bool {
    let words = line.strip_prefix('[').filter(|_| line.ends_with(']'));
    words.is_some_and(|words| {
        words.trim_start_matches(|mark: char| mark.is_ascii_digit() || mark == ' ').starts_with("line")
    })
}

/// Whether every line has the same three or more fields.
fn has_even_columns(text: &str) -> bool {
    let mut bars = text.lines().map(|line| line.matches('|').count());
    bars.next().is_some_and(|first| first >= 2 && bars.all(|count| count == first))
}
