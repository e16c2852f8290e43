//! Writes diagnostics for people, and for the programs that run CI.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use serde_json::json;

use super::Report;
use crate::sys::ids::{IN_PATH, percent_encoded};
use crate::sys::text::show::visible;
use crate::{Code, Diagnostic};

/// A longer line, as JSON on one line has, is not quoted.
const MAX_QUOTED: usize = 2000;

pub(super) fn human(report: &Report, coloured: bool) -> String {
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    let texts = report.texts.iter().filter_map(|(file, text)| Some((&**file, text.as_ref()?)));
    let lines: BTreeMap<_, Vec<_>> = texts.map(|(file, text)| (file, text.lines().collect())).collect();
    // A report often ends up in a public log.
    let secret = report.diagnostics.iter().filter(|found| found.code() == Code::LiteralSecret);
    let secret: BTreeSet<_> = secret.map(|found| (found.file(), found.line())).collect();

    let mut text = String::new();
    for found in &report.diagnostics {
        let number = found.line() as usize;
        let column = found.column() as usize;
        let line = lines.get(found.file()).and_then(|lines| lines.get(number.checked_sub(1)?));
        let line =
            line.filter(|line| line.len() <= MAX_QUOTED && !secret.contains(&(found.file(), found.line())));
        let [file, message, help] = [found.file(), found.message(), found.help()].map(visible);
        let title = if found.is_error() { Level::ERROR } else { Level::WARNING }
            .primary_title(message)
            .id(found.code().name());
        let group = match line {
            Some(line) => {
                let guilty = AnnotationKind::Primary.span(token_at(line, column));
                title.element(Snippet::source(*line).line_start(number).path(file).annotation(guilty))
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
fn token_at(line: &str, column: usize) -> std::ops::Range<usize> {
    let start = line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(at, _)| at);
    let rest = &line[start..];
    let length = match rest.chars().next() {
        Some(quote @ ('"' | '\'')) => rest[1..].find(quote).map(|end| end + 2),
        _ => [": ", ",", "]", " }", " #"].iter().filter_map(|end| rest.find(end)).min(),
    };
    start..start + length.unwrap_or_else(|| rest.trim_end().trim_end_matches(':').len())
}

pub(super) fn github(diagnostics: &[Diagnostic]) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut text = String::new();
    for found in diagnostics {
        let level = if found.is_error() { "error" } else { "warning" };
        let file = property(found.file().trim_start_matches("./"));
        let line = found.line();
        let column = found.column();
        let message = data(&format!("{}\nhelp: {}", found.message(), found.help()));
        let code = found.code();
        let _ = writeln!(text, "::{level} file={file},line={line},col={column},title={code}::{message}");
    }
    text
}

pub(super) fn sarif(diagnostics: &[Diagnostic]) -> String {
    let rule = |code: &Code| json!({ "id": code, "shortDescription": { "text": code.summary() } });
    let rules: Vec<_> = Code::ALL.iter().map(rule).collect();
    let result = |found: &Diagnostic| {
        let region = json!({ "startLine": found.line().max(1), "startColumn": found.column().max(1) });
        json!({
            "ruleId": found.code(),
            "level": found.severity(),
            "message": { "text": format!("{}; {}", found.message(), found.help()) },
            "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri(found.file()) }, "region": region } }],
        })
    };
    let run = json!({
        "tool": { "driver": { "name": "toolrack", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "columnKind": "unicodeCodePoints",
        "results": diagnostics.iter().map(result).collect::<Vec<_>>(),
    });
    let schema = "https://json.schemastore.org/sarif-2.1.0.json";
    format!("{:#}\n", json!({ "$schema": schema, "version": "2.1.0", "runs": [run] }))
}

fn uri(path: &str) -> String {
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &percent_encoded(path.trim_start_matches("./"), IN_PATH)
}
