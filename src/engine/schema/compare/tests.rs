use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::{Value, json};

use super::{How, narrowings};
use crate::engine::args::{Contract, UnknownArguments};
use crate::engine::schema::{sorted_schema, subschemas};

fn taking(parameter: &Value) -> Value {
    json!({ "type": "object", "properties": { "p": parameter } })
}

fn found(old: &Value, new: &Value) -> Vec<String> {
    narrowings(old, new).iter().map(|found| format!("{} {}", found.place.name, found.how.as_loss())).collect()
}

fn tagged(tags: &[&str]) -> Value {
    let variant =
        |tag| json!({ "type": "object", "properties": { "op": { "const": tag } }, "required": ["op"] });
    json!({ "oneOf": tags.iter().map(variant).collect::<Vec<_>>() })
}

#[test]
fn a_narrowing_is_named_and_its_reverse_is_harmless() {
    let check = |wide: Value, narrow: Value, how: &str| {
        assert_eq!(found(&taking(&wide), &taking(&narrow)), [how]);
        assert_eq!(found(&taking(&narrow), &taking(&wide)), [""; 0], "the reverse of: {how}");
    };
    let text = || json!({ "type": "string" });
    check(json!({ "type": "number" }), json!({ "type": "integer" }), "p no longer takes a fraction");
    check(json!({ "type": ["string", "null"] }), text(), "p no longer takes null");
    check(json!({ "type": "string", "nullable": true }), text(), "p no longer takes null");
    check(json!({ "enum": ["a", "b"] }), json!({ "enum": ["a"] }), "p no longer takes \"b\"");
    let listed = json!({ "type": "string", "enum": ["a"] });
    check(text(), listed, "p no longer takes values that it does not list");
    let up_to = |most| json!({ "maximum": most });
    check(
        up_to(u64::MAX),
        up_to(u64::MAX - 1),
        "p had `maximum: 18446744073709551615`, and now has `maximum: 18446744073709551614`",
    );
    check(json!({ "minimum": 0 }), json!({ "exclusiveMinimum": 0 }), "p now has `exclusiveMinimum: 0`");
    let integer = |format| json!({ "format": format, "type": "integer" });
    check(integer("int64"), integer("int32"), "p had `format: \"int64\"`, and now has `format: \"int32\"`");
    check(json!({ "items": {} }), json!({ "items": { "pattern": "^a" } }), "p[] now has `pattern: \"^a\"`");
    let requiring = json!({ "type": "object", "properties": { "p": {} }, "required": ["p"] });
    check(taking(&json!({})), requiring, "p.p is now required");
    let both = json!({ "properties": { "a": {}, "b": {} } });
    check(both, json!({ "properties": { "a": {} } }), "p.b has been removed");
    check(
        tagged(&["add", "drop", "list"]),
        tagged(&["list", "add"]),
        "p no longer takes one of its variants",
    );
}

#[test]
fn references_are_followed_through_recursion_and_renaming() {
    let tree = |name: &str, longest: u32| {
        let node = json!({ "$ref": format!("#/$defs/{name}") });
        let properties = json!({ "children": { "items": node }, "label": { "maxLength": longest } });
        json!({ "properties": { "root": node }, "$defs": { name: { "type": "object", "properties": properties } } })
    };
    assert_eq!(found(&tree("Node", 5), &tree("Tree", 9)), [""; 0]);
    assert_eq!(
        found(&tree("Node", 9), &tree("Node", 5)),
        ["root.label had `maxLength: 9`, and now has `maxLength: 5`"]
    );
}

#[test]
fn what_cannot_be_compared_is_a_narrowing_only_if_it_has_changed() {
    let with = |refused: &[u8], words: &str| json!({ "properties": { "p": { "not": { "enum": refused }, "description": words }, words: {} } });
    assert_eq!(found(&with(&[1], "a"), &with(&[1, 2], "a")), [format!("p {}", How::Unsure.as_loss())]);
    assert_eq!(found(&with(&[1], "a"), &with(&[1], "b")), ["a has been removed"]);
}

#[test]
fn a_schema_that_refers_to_itself_several_times_over_is_compared_to_the_end() {
    let again = json!({ "items": { "$ref": "#/properties/p" } });
    let with = |longest: u32| {
        taking(
            &json!({ "$ref": "#/properties/p", "allOf": [again, again], "anyOf": [again, again], "maxItems": longest }),
        )
    };
    assert_eq!(found(&with(1), &with(2)), [""; 0]);
    assert_eq!(found(&with(2), &with(1))[0], "p had `maxItems: 2`, and now has `maxItems: 1`");
}

#[test]
fn definitions_that_stay_the_same_are_not_compared_and_giving_up_is_said() {
    let chain = |longest: u32, properties: Value| {
        let link = |n: usize| json!({ "properties": { "next": { "$ref": format!("#/$defs/d{}", n + 1) } } });
        let mut definitions: Value = (0..300).map(|n| (format!("d{n}"), link(n))).collect();
        definitions["d300"] = json!({ "maxLength": longest });
        json!({ "type": "object", "properties": properties, "$defs": definitions })
    };
    let first = json!({ "$ref": "#/$defs/d0" });
    let old = chain(5, json!({ "a": first }));
    let grown = chain(5, json!({ "a": first, "b": {} }));
    assert_eq!(found(&old, &grown), [""; 0]);
    assert_eq!(found(&grown, &old), ["b has been removed"]);
    assert!(found(&old, &chain(4, json!({ "a": first })))[0].contains("the comparison gave up"));
}

#[test]
fn sorting_leaves_data_in_its_order() {
    let schema = json!({ "required": ["b", "a"], "properties": { "default": { "required": ["d", "c"] } }, "default": { "required": ["z", "y"] } });
    let expected = r#"{"default":{"required":["z","y"]},"properties":{"default":{"required":["c","d"]}},"required":["a","b"]}"#;
    assert_eq!(sorted_schema(schema).to_string(), expected);
}

fn scalars() -> Vec<Value> {
    json!([null, true, 0, 1, 2, 1.5, "", "a", "ba"]).as_array().unwrap().clone()
}

/// Values of every kind, on both sides of every limit that a generated schema can have.
fn values() -> Vec<Value> {
    let mut all = scalars();
    all.extend([json!([]), json!({}), json!([1, 1]), json!([[0]]), json!({ "a": { "a": 1 } })]);
    for one in scalars() {
        all.extend([json!([one]), json!([one, "a"])]);
        all.extend(["a", "b", "c"].map(|key| json!({ key: one })));
        all.push(json!({ "a": one, "b": 1 }));
    }
    all
}

fn schemas() -> impl Strategy<Value = Value> {
    let merged = |keywords: Vec<(&str, Value)>| keywords.into_iter().collect::<Value>();
    let types = vec!["null", "boolean", "integer", "number", "string", "array", "object"];
    let bounds = "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems \
                  minProperties";
    let bounds: Vec<_> = bounds.split(' ').collect();
    let plain = prop_oneof![
        3 => subsequence(types, 1..3).prop_map(|types| ("type", json!(types))),
        3 => (select(bounds), 0..3).prop_map(|(keyword, limit)| (keyword, json!(limit))),
        1 => subsequence(scalars(), 1..4).prop_map(|values| ("enum", json!(values))),
        1 => subsequence(vec!["a", "b"], 0..3).prop_map(|keys| ("required", json!(keys))),
        1 => select(vec![
            ("pattern", json!("^a")), ("nullable", json!(true)), ("uniqueItems", json!(true)), ("multipleOf", json!(2)), ("const", json!(1.0)),
            ("additionalProperties", json!(false)), ("properties", json!({})), ("items", json!({ "$ref": "#/properties/p" })),
        ]),
    ];
    let leaf = prop::collection::vec(plain.clone(), 0..3).prop_map(merged);
    leaf.prop_recursive(2, 12, 3, move |inner| {
        let keyword = prop_oneof![
            3 => plain.clone(),
            2 => (select(vec!["items", "items", "additionalProperties", "not"]), inner.clone()),
            3 => (select(vec!["anyOf", "oneOf", "allOf", "prefixItems"]), prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from)),
            3 => prop::collection::btree_map(select(vec!["a", "b"]), inner, 1..3).prop_map(|all| ("properties", json!(all))),
        ];
        prop::collection::vec(keyword, 1..4).prop_map(merged)
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_change_that_is_judged_harmless_takes_every_value_that_was_taken(
        one in schemas(),
        edits in prop::collection::vec((any::<Index>(), schemas(), any::<bool>()), 4),
    ) {
        let pointers: Vec<_> = subschemas(&one).into_iter().map(|(at, _)| at.pointer).collect();
        for (place, part, replaces) in edits {
            let mut other = one.clone();
            let edited = other.pointer_mut(place.get::<String>(&pointers)).unwrap().as_object_mut().unwrap();
            if replaces {
                edited.clear();
            }
            edited.extend(part.as_object().unwrap().clone());
            for (old, new) in [(taking(&one), taking(&other)), (taking(&other), taking(&one))] {
                if !narrowings(&old, &new).is_empty() {
                    continue;
                }
                let [before, now] = [&old, &new].map(|schema| Contract::new(Arc::new(schema.clone())));
                let validator = crate::engine::schema::compile(&old).unwrap();
                for value in values().into_iter().map(|value| json!({ "p": value })).filter(|value| validator.is_valid(value)) {
                    let text = value.to_string();
                    let prepare = |contract: &Contract| contract.prepare(&text, UnknownArguments::Refuse).map(|it| it.repairs.len());
                    if prepare(&before).is_ok_and(|repairs| repairs == 0) {
                        prop_assert!(prepare(&now).is_ok(), "{text}\nold: {old}\nnew: {new}");
                    }
                }
            }
        }
    }
}
