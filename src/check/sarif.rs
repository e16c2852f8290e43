//! Writes diagnostics as SARIF 2.1.0, with every property that GitHub's code scanning requires.

use serde_json::{Value, json};

use super::Report;
use super::render::{Lines, path_in_repository, token_at};
use crate::sys::ids::{IN_PATH, percent_encoded};
use crate::{Code, Diagnostic};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";

pub(super) fn render(report: &Report) -> String {
    let lines = Lines::of(report);
    let rules = Vec::from_iter(Code::ALL.iter().copied().map(rule));
    let results = Vec::from_iter(report.diagnostics.iter().map(|found| result(found, &lines)));
    let run = json!({
        "tool": { "driver": { "name": "toolrack", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
        "columnKind": "unicodeCodePoints",
        "results": results,
    });
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

fn rule(code: Code) -> Value {
    let summary = code.summary();
    let help =
        format!("{summary} The message ends with the fix. Run `toolrack check` to see it in its file.");
    json!({
        "id": code,
        "shortDescription": message(summary),
        "fullDescription": message(summary),
        "help": message(&help),
    })
}

fn result(found: &Diagnostic, lines: &Lines) -> Value {
    let line = found.line().max(1);
    let column = found.column().max(1) as usize;
    let width = lines.at(found).map_or(0, |text| text[token_at(text, column)].chars().count());
    let region =
        json!({ "startLine": line, "startColumn": column, "endLine": line, "endColumn": column + width });
    let place = json!({ "artifactLocation": { "uri": uri(found.file()) }, "region": region });
    json!({
        "ruleId": found.code(),
        "level": found.severity(),
        "message": message(&format!("{}; {}", found.message(), found.help())),
        "locations": [{ "physicalLocation": place }],
    })
}

/// SARIF keeps single braces for its placeholders, so a plain one is doubled.
fn message(text: &str) -> Value {
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn uri(file: &str) -> String {
    let path = path_in_repository(file);
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &percent_encoded(&path, IN_PATH)
}
