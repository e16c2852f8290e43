//! Translates indentation, from the way a passage was quoted to the way the text has it.

use std::collections::HashSet;

use super::fold::is_blank;

/// The width of a tab, where the text does not show one.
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

/// The width of a line's indentation, unless the line is blank.
pub(crate) fn depth(line: &str) -> Option<usize> {
    let (indent, body, _) = split(line);
    (!body.is_empty()).then(|| width(indent))
}

/// Whether a line that is `distance` deeper than `above` is placed by the text of that line, not by levels:
/// under a list item, or just inside a bracket.
fn is_aligned(above: &str, distance: usize) -> bool {
    let mut rest = above.chars().skip(distance.saturating_sub(1));
    ["- ", "* ", "+ "].iter().any(|marker| above.starts_with(marker))
        || matches!((rest.next(), rest.next()), (Some('(' | '[' | '{'), Some(_)))
}

/// Each level of indentation as quoted and as found, shallowest first.
pub(super) struct Levels<'a> {
    pairs: Vec<(&'a str, &'a str)>,
    /// Whether the first line's indentation is among the `pairs`.
    pub(super) covers_first_line: bool,
}

impl<'a> Levels<'a> {
    /// Pairs the levels. Returns `None` if the lines nest differently, which in many languages is different
    /// code.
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

    fn differ(&self) -> bool {
        self.pairs.iter().any(|(old, found)| old != found)
    }

    fn uses_tabs(&self) -> bool {
        self.pairs.iter().any(|(_, found)| found.contains('\t'))
    }

    fn blanks(&self, width: usize) -> String {
        match self.uses_tabs() {
            true => "\t".repeat(width / TAB) + &" ".repeat(width % TAB),
            false => " ".repeat(width),
        }
    }

    /// Scales a quoted distance to the text's own steps, and says whether that gives a whole number of
    /// columns.
    fn scale(&self, distance: usize) -> (usize, bool) {
        match self.pairs[..] {
            [a, b, ..] => {
                let scaled = distance * (width(b.1) - width(a.1));
                let step = width(b.0) - width(a.0);
                (scaled / step, scaled.is_multiple_of(step))
            }
            _ if self.uses_tabs() => (distance.next_multiple_of(TAB), true),
            _ => (distance, true),
        }
    }

    /// The text's indentation for `indent`, by the nearest level.
    pub(super) fn translate(&self, indent: &str) -> String {
        let below = self.pairs.iter().rfind(|(old, _)| width(old) <= width(indent));
        let Some((old, found)) = below.or(self.pairs.first()).filter(|_| self.differ()) else {
            return indent.to_owned();
        };
        let (distance, _) = self.scale(width(indent).abs_diff(width(old)));
        match below {
            Some(_) => format!("{found}{}", self.blanks(distance)),
            None => self.blanks(width(found).saturating_sub(distance)),
        }
    }
}

/// Indents the lines of a new text in order, each by the line that it stands under.
pub(super) struct Indenter<'a> {
    pub(super) levels: Levels<'a>,
    /// The depths of aligned lines in the quotation, and of the lines above them. The text shows where these go.
    quoted: HashSet<(usize, usize)>,
    /// The lines that the next one may stand under, shallowest first.
    open: Vec<Open<'a>>,
}

struct Open<'a> {
    depth: usize,
    body: &'a str,
    indent: String,
    /// The line is aligned, or stands under an aligned line, so the levels say nothing about the lines below
    /// it.
    is_off_levels: bool,
}

impl<'a> Indenter<'a> {
    pub(super) fn new(levels: Levels<'a>, old: &str) -> Self {
        let lines = Vec::from_iter(old.lines().filter_map(|line| Some((depth(line)?, split(line).1))));
        let aligned = lines.array_windows().filter(|[a, b]| a.0 < b.0 && is_aligned(a.1, b.0 - a.0));
        Self { levels, quoted: aligned.map(|[a, b]| (a.0, b.0)).collect(), open: Vec::new() }
    }

    /// Notes a `line` that the edit keeps. `found` is that line as the text has it.
    pub(super) fn keep(&mut self, line: &'a str, found: &str) {
        let Some(depth) = depth(line) else { return };
        self.close(depth);
        let indent = split(found).0.to_owned();
        self.open.push(Open { depth, body: split(line).1, indent, is_off_levels: false });
    }

    /// The text's indentation for a new `line`.
    pub(super) fn indent(&mut self, line: &'a str) -> String {
        let (given, body, _) = split(line);
        let Some(depth) = depth(line).filter(|_| self.levels.differ()) else {
            return self.levels.translate(given);
        };
        let is_spanned = self.levels.pairs.last().is_some_and(|(deepest, _)| depth <= width(deepest));
        let (indent, is_off_levels) = match (self.close(depth), self.open.last()) {
            (Some(sibling), _) => (sibling.indent, sibling.is_off_levels),
            (None, Some(above))
                if is_aligned(above.body, depth - above.depth)
                    && !self.quoted.contains(&(above.depth, depth)) =>
            {
                (above.indent.clone() + &" ".repeat(depth - above.depth), true)
            }
            (None, Some(above)) if above.is_off_levels || !is_spanned => {
                let distance = match self.levels.scale(depth - above.depth) {
                    (scaled @ 2.., true) => scaled,
                    _ => depth - above.depth,
                };
                (above.indent.clone() + &self.levels.blanks(distance), above.is_off_levels)
            }
            (None, _) => (self.levels.translate(given), false),
        };
        self.open.push(Open { depth, body, indent: indent.clone(), is_off_levels });
        indent
    }

    /// Ends the lines at `depth` and deeper, and returns the line that was at `depth`.
    fn close(&mut self, depth: usize) -> Option<Open<'a>> {
        let kept = self.open.partition_point(|line| line.depth < depth);
        self.open.drain(kept..).next().filter(|line| line.depth == depth)
    }
}
