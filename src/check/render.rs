//! Writes diagnostics for people, and for the programs that run CI.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use super::Report;
use crate::engine::ext::inspect::Origin as Place;
use crate::sys::repository::Repository;
use crate::sys::text::show::visible;
use crate::{Code, Diagnostic};

/// A longer line, as JSON on one line has, is not quoted.
const MAX_QUOTED: usize = 2000;

/// The lines of each file of a report.
pub(super) struct Lines<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Lines<'a> {
    pub(super) fn of(report: &'a Report) -> Self {
        let texts = report.texts.iter().filter_map(|(file, text)| Some((&**file, text.as_ref()?)));
        Self(texts.map(|(file, text)| (file, text.lines().collect())).collect())
    }

    /// The line that a diagnostic points at, unless it is unknown or too long to quote.
    pub(super) fn at(&self, found: &Diagnostic) -> Option<&'a str> {
        let line = *self.0.get(found.file())?.get((found.line() as usize).checked_sub(1)?)?;
        (line.len() <= MAX_QUOTED).then_some(line)
    }
}

pub(super) fn human(report: &Report, coloured: bool) -> String {
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    let lines = Lines::of(report);
    // A report often ends up in a public log.
    let secret = report.diagnostics.iter().filter(|found| found.code() == Code::LiteralSecret);
    let secret: BTreeSet<_> = secret.map(|found| (found.file(), found.line())).collect();

    let mut text = String::new();
    for found in &report.diagnostics {
        let number = found.line() as usize;
        let column = found.column() as usize;
        let line = lines.at(found).filter(|_| !secret.contains(&(found.file(), found.line())));
        let [file, message, help] = [found.file(), found.message(), found.help()].map(visible);
        let title = if found.is_error() { Level::ERROR } else { Level::WARNING }
            .primary_title(message)
            .id(found.code().name());
        let group = match line {
            Some(line) => {
                let guilty = AnnotationKind::Primary.span(token_at(line, column));
                title.element(Snippet::source(line).line_start(number).path(file).annotation(guilty))
            }
            None => title.element(Origin::path(file).line(number).char_column(column)),
        };
        let _ = write!(text, "{}\n\n", renderer.render(&[group.element(Level::HELP.message(help))]));
    }
    let errors = report.diagnostics.iter().filter(|found| found.is_error()).count();
    let count = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
    text + &format!("{}, {}\n", count(errors, "error"), count(report.diagnostics.len() - errors, "warning"))
}

/// The bytes of the word, or the quoted text, that starts at `column`.
pub(super) fn token_at(line: &str, column: usize) -> std::ops::Range<usize> {
    let start = line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(at, _)| at);
    let rest = &line[start..];
    let length = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].find(quote).map(|end| end + 2),
        _ => [": ", ",", "]", " }", " #"].iter().filter_map(|end| rest.find(end)).min(),
    };
    start..start + length.unwrap_or_else(|| rest.trim_end().trim_end_matches(':').len())
}

pub(super) fn github(diagnostics: &[Diagnostic]) -> String {
    let line = |found: &Diagnostic| {
        let level = if found.is_error() { "error" } else { "warning" };
        let message = format!("{}\nhelp: {}", found.message(), found.help());
        annotation(level, found.origin(), found.code().name(), &message)
    };
    diagnostics.iter().map(line).collect()
}

/// One line that GitHub Actions shows at `place`.
pub(super) fn annotation(level: &str, place: &Place, title: &str, message: &str) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let Place { file, line, column } = place;
    let file = property(&path_in_repository(file));
    format!("::{level} file={file},line={line},col={column},title={}::{}\n", property(title), data(message))
}

/// Gives `file` from the root of its repository, which is how GitHub finds it wherever the check ran. A file
/// that is in no repository, or whose folder is not on this machine, keeps its name.
pub(super) fn path_in_repository(file: &str) -> String {
    let from_root = || {
        let absolute = std::path::absolute(file).ok()?;
        let real = absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?);
        // The working folder's repository comes first, since the file may lie in a submodule of it.
        [std::env::current_dir().ok()?, real.clone()].iter().find_map(|place| {
            let root = Repository::containing(place)?.work_tree;
            Some(real.strip_prefix(root).ok()?.to_str()?.to_owned())
        })
    };
    from_root().unwrap_or_else(|| file.trim_start_matches("./").to_owned())
}
