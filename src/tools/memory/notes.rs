//! The text of a memory file, and the edits to it.
//!
//! An entry is what stands between two `§` lines. But people add lines without one, and nothing tells
//! such a line from the second line of an entry. So an edit takes only the lines that it names, unless
//! the entry is known to be one piece: the file's last line, a comment, holds the format's version and a
//! hash of each entry of several lines that the tool wrote. Lines that no edit names are kept as they are.

use std::collections::HashSet;
use std::ops::Range;

use super::change::Refusal;
use crate::sys::ids::stable_hash;
use crate::sys::text::show::excerpt;

const SEPARATOR: &str = "§";
const MARK: &str = "<!-- toolrack memory, format ";
const VERSION: u32 = 1;

/// What stands between entries when they are shown, and when they are counted against a budget.
pub(super) const BETWEEN: &str = "\n§\n";

#[derive(Debug, thiserror::Error)]
#[error("it is in format {0}, from a newer toolrack: upgrade")]
pub(super) struct NewerFormat(String);

#[derive(Debug, Default)]
pub(super) struct Notes {
    /// Every line but the closing comment.
    lines: Vec<String>,
    /// The hashes of the entries that are one piece.
    whole: HashSet<String>,
}

/// Some lines of an entry, or all of them.
pub(super) struct Selection {
    lines: Range<usize>,
    entry: Range<usize>,
}

impl Selection {
    pub(super) fn is_whole_entry(&self) -> bool {
        self.lines == self.entry
    }
}

impl Notes {
    pub(super) fn parse(text: &str) -> Result<Self, NewerFormat> {
        let mut notes = Self::default();
        for line in text.lines() {
            let Some((mark, rest)) = comment(line) else {
                notes.lines.push(line.to_owned());
                continue;
            };
            let mut words = mark.split([' ', ';']).filter(|word| !word.is_empty());
            let version = words.next().unwrap_or_default();
            if !version.parse().is_ok_and(|version: u32| version <= VERSION) {
                return Err(NewerFormat(excerpt(version)));
            }
            notes.whole.extend(words.map(str::to_owned));
            notes.lines.extend((!rest.trim().is_empty()).then(|| rest.to_owned()));
        }
        Ok(notes)
    }

    /// The file's text. It ends in a separator, so that what is appended by hand is an entry of its own.
    pub(super) fn render(&self) -> String {
        let lines = self.lines.iter().map(String::as_str).chain(self.is_open().then_some(SEPARATOR));
        let text: String = lines.flat_map(|line| [line, "\n"]).collect();
        let hashes = self.entries().into_iter().map(|entry| hash(&entry));
        let whole: Vec<_> = hashes.filter(|hash| self.whole.contains(hash)).collect();
        let label = if whole.is_empty() { "" } else { "; whole: " };
        format!("{text}{MARK}{VERSION}{label}{} -->\n", whole.join(" "))
    }

    pub(super) fn entries(&self) -> Vec<String> {
        self.spans().map(|span| self.text(&span)).collect()
    }

    /// How many characters of a budget the entries take.
    pub(super) fn size(&self) -> usize {
        self.entries().join(BETWEEN).chars().count()
    }

    /// Whether `content` is an entry, or a line that a person may have meant as one.
    pub(super) fn holds(&self, content: &str) -> bool {
        self.spans().any(|span| {
            let text = self.text(&span);
            let is_content =
                |line: &str| line.trim() == content || line[bullet(line).len()..].trim() == content;
            text == content || !self.is_one_piece(&text) && text.lines().any(is_content)
        })
    }

    pub(super) fn add(&mut self, content: &str) {
        self.lines.extend(self.is_open().then(|| SEPARATOR.to_owned()));
        self.lines.extend(content.lines().map(str::to_owned));
        self.mark_whole(content);
    }

    /// Finds the lines that `old_text` names. Of several matches, one that equals it wins, or that one could
    /// never be named.
    pub(super) fn find(&self, old_text: &str) -> Result<Selection, Refusal> {
        let mut selections: Vec<_> =
            self.spans().flat_map(|span| self.selections_in(&span, old_text)).collect();
        let texts: Vec<_> = selections.iter().map(|selection| self.at(selection)).collect();
        let is_full = |text: &String| text == old_text || text[bullet(text).len()..] == *old_text;
        match (texts.iter().position(is_full), texts.first()) {
            (Some(index), _) => Ok(selections.swap_remove(index)),
            (None, None) => Err(Refusal::Nowhere(excerpt(old_text))),
            (None, Some(first)) if texts.iter().all(|text| text == first) => Ok(selections.swap_remove(0)),
            (None, Some(_)) => Err(Refusal::Several(excerpt(old_text), texts)),
        }
    }

    pub(super) fn at(&self, selection: &Selection) -> String {
        self.text(&selection.lines)
    }

    pub(super) fn replace(&mut self, selection: Selection, content: &str) {
        let mut lines: Vec<_> = content.lines().map(str::to_owned).collect();
        if selection.is_whole_entry() {
            self.mark_whole(content);
        } else if let Some(first) = lines.first_mut().filter(|first| bullet(first).is_empty()) {
            // An item of a person's list keeps its bullet.
            first.insert_str(0, bullet(&self.lines[selection.lines.start]));
        }
        self.lines.splice(selection.lines, lines);
    }

    pub(super) fn remove(&mut self, selection: Selection) {
        let Range { start, mut end } = selection.lines;
        if selection.is_whole_entry() {
            let separator = self.lines[end..].iter().position(|line| is_separator(line));
            end = separator.map_or(self.lines.len(), |offset| end + offset + 1);
        }
        self.lines.drain(start..end);
    }

    fn selections_in(&self, entry: &Range<usize>, old_text: &str) -> Vec<Selection> {
        let text = self.text(entry);
        let selection = |lines| Selection { lines, entry: entry.clone() };
        if self.is_one_piece(&text) {
            return Vec::from_iter(text.contains(old_text).then(|| selection(entry.clone())));
        }
        let length = old_text.lines().count();
        let mut line = entry.start;
        let mut counted = 0;
        let mut starts = Vec::new();
        for (offset, _) in text.match_indices(old_text) {
            line += text[counted..offset].matches('\n').count();
            counted = offset;
            starts.push(line);
        }
        starts.dedup();
        starts.into_iter().map(|start| selection(start..start + length)).collect()
    }

    /// The lines of each entry, without the blank ones around it.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        self.lines.split(|line| is_separator(line)).filter_map(move |block| {
            let start = next;
            let has_text = |line: &String| !line.trim().is_empty();
            next += block.len() + 1;
            Some(start + block.iter().position(has_text)?..start + block.iter().rposition(has_text)? + 1)
        })
    }

    fn text(&self, lines: &Range<usize>) -> String {
        self.lines[lines.clone()].join("\n").trim().to_owned()
    }

    /// Whether the last entry has no separator after it.
    fn is_open(&self) -> bool {
        self.lines.iter().rfind(|line| !line.trim().is_empty()).is_some_and(|line| !is_separator(line))
    }

    fn is_one_piece(&self, entry: &str) -> bool {
        entry.contains('\n') && self.whole.contains(&hash(entry))
    }

    fn mark_whole(&mut self, entry: &str) {
        self.whole.extend(entry.contains('\n').then(|| hash(entry)));
    }
}

/// Whether `line` would be read as part of the format, and not as part of an entry.
pub(super) fn is_reserved(line: &str) -> bool {
    is_separator(line) || comment(line).is_some()
}

fn is_separator(line: &str) -> bool {
    line.trim() == SEPARATOR
}

/// What our comment says, and what follows it on the line.
fn comment(line: &str) -> Option<(&str, &str)> {
    line.trim_start().strip_prefix(MARK)?.split_once("-->")
}

/// The start of `line` that makes it an item of a list, if it is one.
fn bullet(line: &str) -> &str {
    let rest = ["- ", "* ", "+ "].iter().find_map(|sign| line.trim_start().strip_prefix(sign));
    rest.map_or("", |rest| &line[..line.len() - rest.len()])
}

fn hash(entry: &str) -> String {
    format!("{:016x}", stable_hash(entry.bytes()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn worded(notes: &Notes) -> Vec<String> {
        let lines = notes.lines.iter().map(|line| line.trim().to_owned());
        lines.filter(|line| line.contains("note")).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_a_person_wrote_an_edit_takes_only_the_line_that_it_names(
            shapes in prop::collection::vec(0..8_usize, 1..20),
            chosen: prop::sample::Index,
            removes: bool,
        ) {
            let line = |(number, shape): (usize, &usize)| {
                ["§", " § ", "", "\t", "note @.", "- note @.", "# note @.", "  * é note @. "][*shape]
                    .replace('@', &number.to_string())
            };
            let text = shapes.iter().enumerate().map(line).collect::<Vec<_>>().join("\n");
            let mut notes = Notes::parse(&text).unwrap();
            notes.add("one\n\npiece");
            let mut expected = worded(&notes);
            if !expected.is_empty() {
                let gone = expected.remove(chosen.index(expected.len()));
                let selection = notes.find(&gone[gone.find("note").unwrap()..]).unwrap();
                if removes { notes.remove(selection) } else { notes.replace(selection, "other") }
            }
            let read = Notes::parse(&notes.render()).unwrap();
            prop_assert_eq!(worded(&read), expected);
            prop_assert_eq!(read.entries(), notes.entries());
            prop_assert_eq!(read.render(), notes.render());
            prop_assert_eq!(read.at(&read.find("piece").unwrap()), "one\n\npiece");
        }
    }
}
