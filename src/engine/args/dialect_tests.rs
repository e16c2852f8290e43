//! What a model is shown agrees with what is checked, for generated schemas in every dialect.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::TestRng;
use serde_json::{Map, Value, json};

use super::{Contract, UnknownArguments};
use crate::engine::schema::{Dialect, Lowered, Provider, compile, lower_all};

const NAMES: [&str; 4] = ["a", "b", "c", "d[e]"];

/// How many values are drawn for each schema.
const DRAWS: usize = 12;

fn object(inner: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    let properties = prop::collection::btree_map(select(&NAMES[..]), inner, 1..4);
    let build = |(properties, mut required): (std::collections::BTreeMap<_, _>, Vec<_>)| {
        required.retain(|name| properties.contains_key(name));
        json!({ "type": "object", "properties": properties, "required": required })
    };
    (properties, subsequence(&NAMES[..], 0..3)).prop_map(build).boxed()
}

fn tagged((mut one, mut other): (Value, Value)) -> Value {
    for (tag, branch) in [("one", &mut one), ("other", &mut other)] {
        branch["properties"]["kind"] = json!({ "const": tag });
        branch["required"].as_array_mut().unwrap().push("kind".into());
    }
    json!({ "oneOf": [one, other] })
}

fn both(inner: BoxedStrategy<Value>) -> impl Strategy<Value = Value> {
    (object(inner.clone()), object(inner)).prop_map(|(one, other)| json!({ "allOf": [one, other] }))
}

fn schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        {}, { "type": "string" }, { "type": "boolean", "default": true }, { "type": "number" },
        { "type": "string", "maxLength": 1 }, { "type": "string", "pattern": "^a" },
        { "type": "string", "format": "date" }, { "type": "string", "nullable": true },
        { "type": ["integer", "null"], "default": 7 }, { "type": "integer", "minimum": 1, "maximum": 7 },
        { "type": "number", "exclusiveMinimum": 0 }, { "type": ["string", "integer"] }, { "type": "object" },
        { "enum": ["a", "A", 7, null] }, { "const": "a" }, { "type": "integer", "not": { "const": 0 } },
        { "allOf": [{ "enum": ["a", "7"] }, { "enum": ["a", "A", ""] }] },
        { "type": "string", "allOf": [{ "pattern": "^a" }, { "pattern": "b$" }] },
        { "$ref": "#/$defs/tree" },
    ]);
    let value = select(leaves.as_array().unwrap().clone()).prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            3 => object(inner.clone()),
            3 => (select(&["anyOf", "oneOf"][..]), inner.clone(), inner.clone())
                .prop_map(|(keyword, one, other)| json!({ keyword: [one, other] })),
            1 => (object(inner.clone()), object(inner.clone())).prop_map(tagged),
            1 => both(inner.clone()),
            1 => inner.clone().prop_map(|items| json!({ "type": "array", "items": items, "maxItems": 2 })),
            1 => inner.prop_map(|values| json!({ "type": "object", "additionalProperties": values })),
        ]
    });
    let value = value.boxed();
    let pair = || (object(value.clone()), object(value.clone()));
    let root = prop_oneof![
        3 => object(value.clone()),
        2 => (select(&["anyOf", "oneOf"][..]), pair())
            .prop_map(|(keyword, (one, other))| json!({ keyword: [one, other] })),
        1 => pair().prop_map(tagged),
        2 => both(value.clone()),
    ];
    root.prop_map(|mut root| {
        let children = json!({ "type": "array", "items": { "$ref": "#/$defs/tree" } });
        root["$defs"] = json!({ "tree": { "type": "object", "properties": { "children": children } } });
        root
    })
}

/// Draws values that are likely to fit a schema, with only the keys that it lists.
struct Sampler<'a> {
    root: &'a Value,
    rng: &'a mut TestRng,
}

impl Sampler<'_> {
    fn pick<'v>(&mut self, all: &'v [Value]) -> &'v Value {
        &all[self.rng.next_u32() as usize % all.len()]
    }

    fn toss(&mut self) -> bool {
        self.rng.next_u32().is_multiple_of(2)
    }

    fn draw(&mut self, schema: &Value, depth: usize) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.draw(self.root.pointer(&reference[1..]).unwrap(), depth);
        }
        if let Some(branches) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let branch = self.pick(branches);
            return self.draw(branch, depth);
        }
        if let Some(parts) = schema["allOf"].as_array().filter(|parts| parts[0]["type"] == "object") {
            let drawn = parts.iter().map(|part| self.object(part, depth));
            return Value::Object(drawn.flat_map(|part| part.as_object().unwrap().clone()).collect());
        }
        if let Some(listed) = schema["enum"].as_array() {
            return self.pick(listed).clone();
        }
        if let Some(only) = schema.get("const") {
            return only.clone();
        }
        let kind = schema["type"].as_array().map_or(&schema["type"], |names| self.pick(names));
        let pool = match kind.as_str() {
            _ if schema["nullable"] == true && self.toss() => json!([null]),
            Some("object") => return self.object(schema, depth),
            Some("array") => {
                let count = if depth > 5 { 0 } else { self.rng.next_u32() % 3 };
                return (0..count).map(|_| self.draw(&schema["items"], depth + 1)).collect();
            }
            Some("string") => json!(["", "a", "A", "ab", "7", "null", "[1]", "2030-01-31"]),
            Some("integer") => json!([0, 1, 7, 8]),
            Some("number") => json!([0, 1, 0.5]),
            Some("boolean") => json!([true, false]),
            Some(_) => json!([null]),
            None => json!([null, "", "a", "7", 7, [], {}]),
        };
        self.pick(pool.as_array().unwrap()).clone()
    }

    fn object(&mut self, schema: &Value, depth: usize) -> Value {
        let mut object = Map::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))) || self.toss()
            {
                object.insert(name.clone(), self.draw(property, depth + 1));
            }
        }
        if schema["additionalProperties"].is_object() {
            object.insert("z".into(), self.draw(&schema["additionalProperties"], depth + 1));
        }
        object.into()
    }
}

/// Values for `schema`, of which some are invalid.
fn samples(schema: &Value, rng: &mut TestRng) -> Vec<Value> {
    let mut sampler = Sampler { root: schema, rng };
    (0..DRAWS).map(|_| sampler.draw(schema, 0)).collect()
}

/// The schema without the keys that it does not list, and without the parts that have constraints in words.
fn narrowed(schema: &Value) -> Value {
    let is_harmless = |sentence: &str| {
        ["Any JSON", "Default:", "Stands for"].iter().any(|start| sentence.starts_with(start))
    };
    match schema {
        Value::Array(items) => items.iter().map(narrowed).collect(),
        _ if schema["description"].as_str().is_some_and(|words| !words.split(". ").all(is_harmless)) => {
            false.into()
        }
        Value::Object(keywords) => {
            let mut keywords: Map<_, _> =
                keywords.iter().map(|(key, inner)| (key.clone(), narrowed(inner))).collect();
            // The parts of an `allOf` list the keys of one object between them.
            if let Some(Value::Array(parts)) = keywords.get_mut("allOf") {
                let listed = parts.iter().filter_map(|part| part["properties"].as_object());
                let names: Vec<_> = listed.flat_map(Map::keys).cloned().collect();
                for listed in parts.iter_mut().filter_map(|part| part.get_mut("properties")?.as_object_mut())
                {
                    for name in &names {
                        listed.entry(name).or_insert(true.into());
                    }
                }
            }
            if keywords.contains_key("properties") {
                keywords.entry("additionalProperties").or_insert(false.into());
            }
            keywords.into()
        }
        other => other.clone(),
    }
}

fn in_every_dialect(schema: &Value) -> Vec<Lowered> {
    let providers = [Provider::OpenAi, Provider::Anthropic, Provider::Gemini];
    let in_dialect = |&dialect| providers.map(|provider| lower_all([schema], dialect, provider));
    Dialect::ALL.iter().flat_map(in_dialect).flatten().collect()
}

fn rng() -> impl Strategy<Value = TestRng> {
    Just(()).prop_perturb(|(), rng| rng)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, max_shrink_iters: 50, ..crate::seeded() })]

    #[test]
    fn what_is_shown_and_no_words_forbid_is_accepted(schema in schema(), mut rng in rng()) {
        let contract = Contract::new(Arc::new(schema.clone()));
        for Lowered { schema: shown, .. } in in_every_dialect(&schema) {
            let allowed = compile(&narrowed(&shown)).unwrap();
            for value in samples(&shown, &mut rng).into_iter().filter(|value| allowed.is_valid(value)) {
                let error = contract.prepare(&value.to_string(), UnknownArguments::Refuse).err();
                prop_assert!(error.is_none(), "{value}\nis shown by {shown}\nof {schema}\nand {error:?}");
            }
        }
    }

    #[test]
    fn a_valid_value_arrives_unchanged(schema in schema(), mut rng in rng()) {
        let contract = Contract::new(Arc::new(schema.clone()));
        let validators = [compile(&schema).unwrap(), compile(&narrowed(&schema)).unwrap()];
        let is_valid = |value: &Value| validators.iter().all(|validator| validator.is_valid(value));
        let shown = in_every_dialect(&schema).into_iter().map(|lowered| lowered.schema);
        // A key that is shown under another name is meant to change.
        let sources = shown.filter(|shown| !shown.to_string().contains("d_e_")).chain([schema.clone()]);
        for source in sources {
            for value in samples(&source, &mut rng).into_iter().filter(is_valid) {
                let text = value.to_string();
                let arrived = contract.prepare(&text, UnknownArguments::Refuse).map(|prepared| prepared.text);
                prop_assert!(arrived.as_ref().is_ok_and(|arrived| *arrived == text), "{text}\nfor {schema}\nis {arrived:?}");
            }
        }
    }
}
