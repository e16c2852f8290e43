//! Checks what we write against the types of the providers' own Python SDKs.

use std::io::Write as _;
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{city, done, refused, tool};
use crate::engine::schema::Dialect;
use crate::engine::tool::{CallId, Definition, ErrorKind, Outcome, Output};
use crate::engine::wire::{Format, messages};

/// Each sample's complaint, or null if the SDK takes it.
fn complaints(samples: &[Value]) -> Vec<Option<String>> {
    let python = std::env::var_os("TOOLRACK_TEST_PYTHON")
        .expect("set TOOLRACK_TEST_PYTHON to a Python that has tests/sdk/requirements.txt installed");
    let mut child = Command::new(python)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/check.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(json!(samples).to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let complaints: Vec<_> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(complaints.len(), samples.len());
    complaints
}

fn sample(format: Format, kind: &str, value: Value) -> Value {
    json!({ "format": format.to_string(), "kind": kind, "value": value })
}

fn tools() -> Vec<Definition> {
    let tree = json!({ "type": "object", "properties": {
        "size": { "type": ["integer", "null"], "format": "uint8", "maximum": 255 },
        "kind": { "oneOf": [{ "const": "leaf", "description": "An end." }, { "const": "fork" }] },
        "children": { "type": "array", "items": { "$ref": "#" } },
    } });
    let open = json!({ "type": "object", "properties": { "extra": true }, "additionalProperties": true });
    vec![
        tool("uptime", json!({})),
        tool("tree", tree),
        tool("tag", open),
        Definition { output_schema: Some(Arc::new(city())), read_only: true, ..tool("look", city()) },
    ]
}

fn outcomes(format: Format) -> Vec<Outcome> {
    let media = Output::image("image/png", [0xfb, 0xff]).with_audio("audio/wav", *b"abc");
    let mut outcomes = vec![
        done("text", "sun"),
        done("empty", ""),
        done("object", json!({ "city": "Oslo" })),
        done("list", json!([1])),
        done("media", media.with_image("image/svg+xml", *b"<svg/>")),
        refused("invalid", ErrorKind::InvalidArguments),
        refused("unknown", ErrorKind::UnknownTool),
    ];
    if matches!(format, Format::Gemini | Format::Mcp) {
        outcomes.push(Outcome { id: CallId::Absent, ..done("", "sun") });
        outcomes.push(Outcome { id: CallId::Number("7".into()), ..done("", "sun") });
    }
    outcomes
}

#[test]
#[ignore = "needs the providers' Python SDKs, in the interpreter that TOOLRACK_TEST_PYTHON names"]
fn the_official_sdks_take_what_we_write_and_refuse_it_once_spoiled() {
    let mut good = Vec::new();
    for &format in Format::ALL {
        let entries = Dialect::ALL.iter().flat_map(|dialect| format.definitions(*dialect, &tools()).0);
        good.extend(entries.map(|entry| sample(format, "tool", entry)));
        let messages = messages(format, &outcomes(format));
        good.extend(messages.into_iter().map(|one| sample(format, "message", one)));
    }
    // Each format's definition and its innermost media block, with one key misspelt.
    let keys =
        "parameters input_schema parametersJsonSchema readOnlyHint url image_url media_type mimeType isError";
    let mut spoiled = Vec::new();
    for key in keys.split(' ').map(|key| format!("\"{key}\":")) {
        let holders: Vec<_> = good.iter().map(Value::to_string).filter(|text| text.contains(&key)).collect();
        assert!(!holders.is_empty(), "{key}");
        spoiled.extend(holders.iter().map(|text| text.replace(&key, "\"typo\":").parse::<Value>().unwrap()));
    }

    let samples = [good.as_slice(), &spoiled].concat();
    for (at, (sample, complaint)) in samples.iter().zip(complaints(&samples)).enumerate() {
        assert_eq!(complaint.is_none(), at < good.len(), "{sample}\n{}", complaint.unwrap_or_default());
    }
}
