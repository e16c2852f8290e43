//! Writes a report of tests for people, and for the programs that run CI.

use std::fmt::Write as _;

use serde_json::{Value, json};

use super::report::{Failure, TestReport, TestResult, TestStatus};
use crate::ReportFormat;
use crate::check::render::{self, path_in_repository};
use crate::sys::text::show::visible;

/// How many bytes of an expected or an actual value are shown. JSON has them whole.
const MOST_SHOWN: usize = 2000;

const WHY_SKIPPED: &str = "it is live, and runs only with `--live`";

pub(super) fn human(report: &TestReport) -> String {
    let mut text = String::new();
    if !report.problems.is_clean() {
        text += &report.problems.render(ReportFormat::Human);
    }
    for test in &report.tests {
        let status = match test.status {
            TestStatus::Passed => "ok",
            TestStatus::Failed => "FAILED",
            TestStatus::Skipped => "skipped",
        };
        let _ = writeln!(text, "{status:7} {}", hanging(&test.name, 8));
        for note in &test.findings.notes {
            let _ = writeln!(text, "        note: {}", hanging(note, 14));
        }
    }
    for test in report.tests.iter().filter(|test| test.status == TestStatus::Failed) {
        let _ =
            writeln!(text, "\n{}: {}\n  {}", test.origin, hanging(&test.name, 2), hanging(&details(test), 2));
    }
    let gap = if report.tests.is_empty() { "" } else { "\n" };
    visible(&format!("{text}{gap}{}\n", summary(report))).into_owned()
}

fn summary(report: &TestReport) -> String {
    if report.problems.has_errors() {
        return "no test was run".to_owned();
    }
    let hint = if report.skipped() > 0 { "; `--live` runs the skipped ones" } else { "" };
    format!("{} passed, {} failed, {} skipped{hint}", report.passed(), report.failed(), report.skipped())
}

/// Indents the lines of `text` after its first, so that none can pass for a line of the report.
fn hanging(text: &str, depth: usize) -> String {
    text.replace('\n', &format!("\n{:depth$}", ""))
}

/// Every failure of `test`, each on a few lines.
fn details(test: &TestResult) -> String {
    let mut lines = Vec::new();
    for Failure { origin, message, comparison, help } in &test.findings.failures {
        lines.push(format!("line {}: {}", origin.line, hanging(message, 2)));
        let values = ["expected:", "actual:"].into_iter().zip(comparison.iter().flat_map(|pair| pair.iter()));
        for (label, value) in values {
            let end = value.floor_char_boundary(MOST_SHOWN);
            let mark = if end < value.len() { "…" } else { "" };
            lines.push(format!("  {label:9} {}{mark}", hanging(&value[..end], 12)));
        }
        lines.extend(help.iter().map(|help| format!("  help: {}", hanging(help, 2))));
    }
    lines.join("\n")
}

pub(super) fn json(report: &TestReport) -> String {
    let failure = |Failure { origin, message, comparison, help }: &Failure| {
        let [expected, actual] = [0, 1].map(|side| comparison.as_ref().map(|pair| &pair[side]));
        json!({
            "message": message, "line": origin.line, "column": origin.column,
            "expected": expected, "actual": actual, "help": help,
        })
    };
    let test = |TestResult { name, origin, status, findings, duration }: &TestResult| {
        json!({
            "name": name, "file": origin.file, "line": origin.line, "status": status,
            "failures": Value::from_iter(findings.failures.iter().map(failure)),
            "notes": findings.notes, "duration_ms": duration.as_millis(),
        })
    };
    let whole = json!({
        "passed": report.passed(), "failed": report.failed(), "skipped": report.skipped(),
        "tests": Value::from_iter(report.tests.iter().map(test)), "diagnostics": report.diagnostics(),
    });
    format!("{whole:#}\n")
}

pub(super) fn github(report: &TestReport) -> String {
    let mut text = render::github(report.diagnostics());
    for test in &report.tests {
        let annotation = |level, message: &str| render::annotation(level, &test.origin, &test.name, message);
        if test.status == TestStatus::Failed {
            text += &annotation("error", &details(test));
        }
        text.extend(test.findings.notes.iter().map(|note| annotation("notice", note)));
    }
    format!("{}{}\n", visible(&text), summary(report))
}

pub(super) fn junit(report: &TestReport) -> String {
    let (errors, warnings): (Vec<_>, Vec<_>) =
        report.diagnostics().iter().partition(|found| found.is_error());
    let mut text = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"toolrack\" {}>\n",
        counts(&report.tests, errors.len())
    );
    if !report.problems.is_clean() {
        let _ = writeln!(text, "  <testsuite name=\"configuration\" {}>", counts(&[], errors.len()));
        for error in errors {
            let file = xml(&path_in_repository(error.file()));
            let (line, code) = (error.line(), error.code());
            let _ = writeln!(
                text,
                "    <testcase name=\"{code}, line {line}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\">\n      \
                 <error message=\"{}\">{}</error>\n    </testcase>",
                xml(error.message()),
                xml(&error.to_string())
            );
        }
        let warnings: Vec<_> = warnings.iter().map(ToString::to_string).collect();
        let _ = writeln!(text, "    <system-err>{}</system-err>\n  </testsuite>", xml(&warnings.join("\n")));
    }
    for tests in report.tests.chunk_by(|one, other| one.origin.file == other.origin.file) {
        let file = xml(&path_in_repository(&tests[0].origin.file));
        let _ = writeln!(text, "  <testsuite name=\"{file}\" {}>", counts(tests, 0));
        text.extend(tests.iter().map(|test| test_case(test, &file)));
        text += "  </testsuite>\n";
    }
    text + "</testsuites>\n"
}

fn counts(tests: &[TestResult], errors: usize) -> String {
    let count = |status| tests.iter().filter(|test| test.status == status).count();
    let seconds = tests.iter().map(|test| test.duration).sum::<std::time::Duration>().as_secs_f64();
    let (all, failed, skipped) =
        (tests.len() + errors, count(TestStatus::Failed), count(TestStatus::Skipped));
    format!(
        "tests=\"{all}\" failures=\"{failed}\" errors=\"{errors}\" skipped=\"{skipped}\" time=\"{seconds:.3}\""
    )
}

/// `file` is escaped already.
fn test_case(test: &TestResult, file: &str) -> String {
    let (name, line, seconds) = (xml(&test.name), test.origin.line, test.duration.as_secs_f64());
    let mut text = format!(
        "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\" time=\"{seconds:.3}\">\n"
    );
    if let Some(first) = test.findings.failures.first() {
        let _ = writeln!(
            text,
            "      <failure message=\"{}\">{}</failure>",
            xml(&first.message),
            xml(&details(test))
        );
    } else if test.status == TestStatus::Skipped {
        let _ = writeln!(text, "      <skipped message=\"{WHY_SKIPPED}\"/>");
    }
    if !test.findings.notes.is_empty() {
        let _ = writeln!(text, "      <system-out>{}</system-out>", xml(&test.findings.notes.join("\n")));
    }
    text + "    </testcase>\n"
}

/// Makes `text` fit for an element or an attribute. XML has no way to write most control characters.
fn xml(text: &str) -> String {
    let mut escaped = String::new();
    for c in visible(text).chars() {
        match c {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\n' => escaped += "&#10;",
            '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            c => escaped.push(c),
        }
    }
    escaped
}
