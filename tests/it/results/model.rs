//! The shaper gives what a plain reading of `result` on a tree gives.

use proptest::prelude::*;
use serde_json::{Value, json};
use toolrack::{Output, Rack, Tool};

use crate::support::{Sandbox, seeded};

fn documents() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[a\\\\\n{é🦀]{0,12}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 40, 4, |inner| {
        let members = prop::collection::vec(("[abé]|[abé]|a\\.b", inner.clone()), 1..5);
        prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::from), 3 => members.prop_map(Value::from_iter)]
    })
}

/// `value`, which stands at the path `at`, less what is not kept or is omitted.
fn model(value: &Value, at: &str, fields: Option<&[String]>, omit: &[String]) -> Option<Value> {
    let is_within = |paths: &[String]| paths.iter().any(|path| at.starts_with(&format!("{path}.")));
    let is_whole = fields.is_none_or(is_within);
    let is_on_the_way = fields.into_iter().flatten().any(|path| path.starts_with(at));
    if is_within(omit) || !(is_whole || is_on_the_way) {
        return None;
    }
    match value {
        Value::Object(members) => {
            let shown = |(key, inner): (&String, _)| {
                Some((key.clone(), model(inner, &format!("{at}{key}."), fields, omit)?))
            };
            Some(members.iter().filter_map(shown).collect())
        }
        Value::Array(items) => {
            Some(items.iter().map(|item| model(item, at, fields, omit).unwrap_or_default()).collect())
        }
        scalar => (is_whole || scalar.is_null()).then(|| scalar.clone()),
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_shaper_agrees_with_a_model_on_a_tree(
        pick in "(/[ab0])?",
        fields in prop::option::of(prop::collection::vec("[abé](\\.[abé]){0,2}", 1..4)),
        omit in prop::collection::vec("[abé](\\.[abé]){0,2}", 1..3),
        documents in prop::collection::vec(documents(), 30),
    ) {
        let tools = json!({ "tools": { "t": { "result": { "pick": pick, "fields": fields, "omit": omit } } } });
        let sandbox = Sandbox::configured(&tools.to_string(), "");
        let echo = async |arguments: Value, _| Ok(Output::text(arguments["text"].as_str().unwrap()));
        let tool = Tool::new("t", "Echoes.", json!({ "type": "object", "properties": { "text": {} } }), echo);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let rack = Rack::builder().inherit_env(false).config_dir(sandbox.dir().join("conf")).tool(tool);
        let session = runtime.block_on(crate::support::opened(rack));
        for document in documents {
            let expected = document.pointer(&pick).and_then(|part| model(part, "", fields.as_deref(), &omit));
            for text in [document.to_string(), format!("{document:#}").replace('é', "\\u00e9")] {
                let outcome = runtime.block_on(session.call("t", &json!({ "text": text }).to_string()));
                prop_assert_eq!(outcome.structured(), expected.clone(), "{}", text);
            }
        }
    }
}
