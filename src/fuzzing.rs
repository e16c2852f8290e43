//! What the fuzzer runs: a function for each parser, which panics if a promise of that parser breaks.
//! None of them runs a command or touches a file.
//!
//! The targets in `fuzz/` only call these. They are here to reach what is private, and so that a plain
//! test keeps them compiling, and runs them on `tests/seeds/`.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::agent::cron::jobs::Schedule;
use crate::engine::args::{Contract, UnknownArguments};
use crate::engine::tool::Commands;
use crate::tools::workspace::Workspace;
use crate::{Approval, Context, ErrorKind, Format};

/// Whatever is accepted fits the schema, and is accepted again as it is. Half of it never is.
pub fn arguments(text: &str) {
    static CONTRACT: LazyLock<(Contract, Option<jsonschema::Validator>)> = LazyLock::new(|| {
        let closed = |properties, required| json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        let node = json!({ "$ref": "#/$defs/node" });
        let mut schema = closed(
            json!({
                "s": { "type": "string", "maxLength": 20 },
                "n": { "type": "integer", "minimum": -5, "maximum": 99 },
                "f": { "type": "number" },
                "b": { "type": "boolean", "default": false },
                "e": { "enum": ["on", "Off", 3] },
                "l": { "type": "array", "items": { "type": ["integer", "null"] }, "maxItems": 4 },
                "m": { "type": "object", "additionalProperties": { "type": "boolean" } },
                "t": node,
                "x": {},
            }),
            json!([]),
        );
        schema["$defs"] = json!({ "node": { "oneOf": [
            closed(json!({ "k": { "const": "a" }, "v": { "type": "string" } }), json!(["k"])),
            closed(json!({ "k": { "const": "b" }, "v": { "type": "array", "items": node } }), json!(["k", "v"])),
        ] } });
        let judge = jsonschema::validator_for(&schema).ok();
        (Contract::new(Arc::new(schema)), judge)
    });
    let (contract, judge) = &*CONTRACT;
    let prepare = |text| contract.prepare(text, UnknownArguments::Refuse);
    let Ok(prepared) = prepare(text) else { return };
    let value = serde_json::from_str::<Value>(&prepared.text);
    let fits = value.is_ok_and(|value| judge.as_ref().is_some_and(|judge| judge.is_valid(&value)));
    assert!(fits, "{} was let through", prepared.text);
    assert!(
        prepare(&prepared.text).is_ok_and(|again| again.repairs.is_empty() && again.text == prepared.text)
    );

    let whole = prepared.text.trim();
    let half = &whole[..whole.floor_char_boundary(whole.len() / 2).max(1)];
    assert_eq!(prepare(half).err().map(|error| error.kind()), Some(ErrorKind::CutOff), "{half}");
}

/// `file NUL patch`, or `file NUL old NUL new`.
pub fn patches(text: &str) {
    let Some((file, change)) = text.split_once('\0') else { return };
    crate::tools::file::edit::fuzz(file, change);
}

/// What wrecks a machine is not allowed, whatever comes before it on a line of its own. It may be
/// hidden in a quotation or a here-document, so the text holds none.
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

/// A whole reply in each format, and a stream from each provider.
pub fn replies(bytes: &[u8]) {
    for format in [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini, Format::Mcp] {
        format.calls(&String::from_utf8_lossy(bytes)).ok();
        let [at_once, in_pieces] = [usize::MAX, 3].map(|size| crate::model::fuzz(format, bytes, size));
        assert_eq!(at_once, in_pieces);
    }
}

/// Text that has been escaped reads as itself.
pub fn templates(text: &str) {
    crate::sources::fuzz(text);
}

/// `schedule NUL zone NUL now`. Each run comes after the one before.
pub fn schedules(text: &str) {
    let mut parts = text.split('\0');
    let (text, zone) = (parts.next().unwrap_or_default(), parts.next().unwrap_or("Europe/Oslo"));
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
    let targets: [(&str, Target); 6] = [
        ("arguments", arguments),
        ("commands", commands),
        ("patches", patches),
        ("replies", |text| replies(text.as_bytes())),
        ("schedules", schedules),
        ("templates", templates),
    ];
    for (name, run) in targets {
        let seeds = std::fs::read_dir(format!("{}/tests/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let texts = seeds.map(|seed| std::fs::read_to_string(seed.unwrap().path()).unwrap());
        assert!(texts.inspect(|text| run(text)).count() > 0, "{name} has no seeds");
    }
}
