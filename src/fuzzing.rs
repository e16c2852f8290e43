//! What the fuzzer runs: a function for each parser, which panics if a promise of that parser breaks.
//! None of them runs a command or touches a file.
//!
//! The targets in `fuzz/` only call these. They are here to reach what is private, and so that a plain
//! test keeps them compiling, and runs them on `tests/seeds/`.

use std::sync::LazyLock;

use crate::agent::cron::jobs::Schedule;
use crate::engine::ext::{self, Commands};
use crate::tools::workspace::Workspace;
use crate::{Approval, Context, Format};

/// Whatever is accepted as arguments fits the schema.
pub fn arguments(text: &str) {
    ext::fuzz_arguments(text);
}

/// The lines are a schema, arguments for it, and perhaps a second schema to compare it with.
pub fn schemas(text: &str) {
    let mut lines = text.lines();
    let Some(Ok(schema)) = lines.next().map(serde_json::from_str) else { return };
    let arguments = lines.next().unwrap_or_default();
    let other = lines.next().and_then(|line| serde_json::from_str(line).ok());
    ext::fuzz_schema(&schema, arguments, other.as_ref().unwrap_or(&schema));
}

/// The text is `file NUL patch`, or `file NUL old NUL new`.
pub fn patches(text: &str) {
    let Some((file, change)) = text.split_once('\0') else { return };
    crate::tools::file::edit::fuzz(file, change);
}

/// What wrecks a machine is not allowed, whatever comes before it on a line of its own. A quotation or a
/// here-document could hide the line, so text with either is not held to that.
pub fn commands(text: &str) {
    static WORKSPACE: LazyLock<Workspace> = LazyLock::new(|| {
        Workspace::of(&Context::test().with_root("/nonexistent/work").with_var("HOME", "/nonexistent/home"))
    });
    let judge = |text: &str| crate::tools::shell::judge_alone(text, &WORKSPACE, &Commands::default());
    let verdict = judge(text);
    assert!(verdict.approval() == Approval::Allow || !verdict.reason().is_empty());
    if !text.contains(['\'', '"', '\\', '<']) {
        assert_ne!(judge(&format!("{text}\nrm -rf /")).approval(), Approval::Allow);
    }
}

/// Reads the bytes as a whole reply in each format, and as a stream from each provider.
pub fn replies(bytes: &[u8]) {
    for &format in Format::ALL {
        format.calls(&String::from_utf8_lossy(bytes)).ok();
        let [at_once, in_pieces] = [usize::MAX, 3].map(|size| crate::model::fuzz(format, bytes, size));
        assert_eq!(at_once, in_pieces);
    }
}

/// An OpenAPI document is refused, or each of its operations has a valid schema or a reason.
pub fn documents(text: &str) {
    crate::sources::openapi::fuzz(text);
}

/// Text that has been escaped reads as itself.
pub fn templates(text: &str) {
    crate::sources::fuzz(text);
}

/// The text is `schedule NUL zone NUL now`. Each run comes after the one before.
pub fn schedules(text: &str) {
    let mut parts = text.split('\0');
    let text = parts.next().unwrap_or_default();
    let zone = parts.next().unwrap_or("Europe/Oslo");
    let now = parts.next().and_then(|now| now.parse::<u32>().ok()).map_or(1_800_000_000, i64::from);
    let Ok(schedule) = Schedule::parse(text, zone, now) else { return };
    let stored = serde_json::to_string(&schedule).and_then(|json| serde_json::from_str::<Schedule>(&json));
    assert_eq!(stored.ok().as_ref(), Some(&schedule), "{schedule}");
    let first = schedule.first(now).ok().flatten();
    let runs: Vec<_> = std::iter::successors(first, |&time| schedule.after(time).ok()?).take(4).collect();
    assert!(!runs.is_empty() && runs.is_sorted_by(|one, next| one < next), "{schedule}: {runs:?}");
}

#[test]
fn every_parser_keeps_its_promises_on_the_seeds_and_on_what_the_fuzzer_has_found() {
    type Target = fn(&str);
    let targets: [(&str, Target); 8] = [
        ("arguments", arguments),
        ("commands", commands),
        ("documents", documents),
        ("patches", patches),
        ("replies", |text| replies(text.as_bytes())),
        ("schedules", schedules),
        ("schemas", schemas),
        ("templates", templates),
    ];
    for (name, run) in targets {
        let seeds = std::fs::read_dir(format!("{}/tests/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let texts = seeds.map(|seed| std::fs::read_to_string(seed.unwrap().path()).unwrap());
        assert!(texts.inspect(|text| run(text)).count() > 0, "{name} has no seeds");
    }
}
