//! What the fuzzer checks of arguments.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::{Contract, UnknownArguments};
use crate::ErrorKind;
use crate::engine::schema::{Dialect, Provider, lower_all, lower_output, mended, narrowings};

/// Whatever is accepted fits the schema, and is accepted again as it is. Half of it is never accepted.
pub(crate) fn fuzz_arguments(text: &str) {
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
    let again = prepare(&prepared.text);
    assert!(again.is_ok_and(|again| again.repairs.is_empty() && again.text == prepared.text));

    let whole = prepared.text.trim();
    let half = &whole[..whole.floor_char_boundary(whole.len() / 2).max(1)];
    assert_eq!(prepare(half).err().map(|error| error.kind()), Some(ErrorKind::CutOff), "{half}");
}

/// Reads a schema as ours and as another server's. Each dialect shows an object, and arguments that are
/// accepted pass the full validator, and are accepted again as they are. `other` is the schema that it is
/// compared with.
pub(crate) fn fuzz_schema(schema: &Value, arguments: &str, other: &Value) {
    narrowings(schema, other);
    narrowings(other, schema);
    lower_output(schema);
    let foreign = mended(schema);
    let ours = Contract::new(Arc::new(schema.clone()));
    let theirs = Contract::foreign(Arc::new(foreign.clone()));
    for shown in [schema].into_iter().chain(Some(&foreign).filter(|foreign| *foreign != schema)) {
        for &dialect in Dialect::ALL {
            for provider in [Provider::OpenAi, Provider::Anthropic, Provider::Gemini] {
                let lowered: Vec<_> = lower_all([shown], dialect, provider).collect();
                assert!(lowered.iter().all(|lowered| lowered.schema["type"] == "object"));
            }
        }
    }
    for contract in [ours, theirs].iter().filter(|contract| contract.flaw().is_none()) {
        let Ok(prepared) = contract.prepare(arguments, UnknownArguments::Refuse) else { continue };
        let judged =
            serde_json::from_str(&prepared.text).map(|value| contract.violations(&value)?.into_result());
        assert!(matches!(judged, Ok(Ok(()))), "{prepared:?} was let through: {judged:?}");
        let again = contract.prepare(&prepared.text, UnknownArguments::Refuse);
        assert!(
            again.as_ref().is_ok_and(|again| again.text == prepared.text),
            "{prepared:?}, then {again:?}"
        );
        if let Some(filled) = contract.with_defaults(&prepared.text) {
            assert!(serde_json::from_str::<&serde_json::value::RawValue>(&filled).is_ok(), "{filled}");
        }
    }
}
