//! Translates indentation, from the way a passage was quoted to the way the text has it.

use super::fold::is_blank;

/// Spaces to a tab, where nothing shows how many.
const TAB: usize = 4;

/// A line's indentation, its body, and its trailing blanks. A blank line is all indentation.
pub(super) fn split(line: &str) -> (&str, &str, &str) {
    let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(is_blank).len());
    let (body, trail) = rest.split_at(rest.trim_end_matches(is_blank).len());
    (indent, body, trail)
}

fn width(indent: &str) -> usize {
    indent.chars().map(|blank| if blank == '\t' { TAB } else { 1 }).sum()
}

/// Each level of indentation as quoted and as found, shallowest first.
pub(super) struct Levels<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    /// Whether the first line's indentation is one of them.
    pub(super) covers_first_line: bool,
}

impl<'a> Levels<'a> {
    /// `None` if the lines nest differently in the two, which in many languages is different code.
    pub(super) fn between(old: &'a str, found: &'a str, starts_line: bool) -> Option<Self> {
        let levels = |covers_first_line: bool| {
            let lines = old.lines().zip(found.lines()).skip(usize::from(!covers_first_line));
            let filled =
                lines.map(|(old, found)| (split(old), split(found))).filter(|(old, _)| !old.1.is_empty());
            let mut pairs = Vec::from_iter(filled.map(|(old, found)| (old.0, found.0)));
            pairs.sort_by_key(|(old, found)| (width(old), width(found)));
            pairs.dedup_by_key(|(old, found)| (width(old), width(found)));
            let deepens = |[a, b]: &[(&str, &str); 2]| width(a.0) < width(b.0) && width(a.1) < width(b.1);
            pairs.array_windows().all(deepens).then_some(Self { pairs, covers_first_line })
        };
        // A quotation often starts at its first word, and then says nothing of that line's depth.
        let may_skip_first = !starts_line || !old.starts_with(is_blank);
        starts_line.then(|| levels(true)).flatten().or_else(|| may_skip_first.then(|| levels(false))?)
    }

    /// The text's indentation for a new line that was given `indent`.
    pub(super) fn translate(&self, indent: &str) -> String {
        let below = self.pairs.iter().rfind(|(old, _)| width(old) <= width(indent));
        let base =
            below.or(self.pairs.first()).filter(|_| self.pairs.iter().any(|(old, found)| old != found));
        let Some((old, found)) = base else { return indent.to_owned() };
        let uses_tabs = self.pairs.iter().any(|(_, found)| found.contains('\t'));
        let distance = width(indent).abs_diff(width(old));
        let distance = match self.pairs[..] {
            [a, b, ..] => distance * (width(b.1) - width(a.1)) / (width(b.0) - width(a.0)),
            _ if uses_tabs => distance.next_multiple_of(TAB),
            _ => distance,
        };
        let blanks = |width: usize| match uses_tabs {
            true => "\t".repeat(width / TAB) + &" ".repeat(width % TAB),
            false => " ".repeat(width),
        };
        match below {
            Some(_) => format!("{found}{}", blanks(distance)),
            None => blanks(width(found).saturating_sub(distance)),
        }
    }
}
