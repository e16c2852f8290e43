use proptest::prelude::*;
use serde_json::json;

use super::*;

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

fn prepare(schema: &Value, text: &str) -> Result<(Value, Vec<String>)> {
    let prepared = Contract::new(Arc::new(schema.clone())).prepare(text, UnknownArguments::Refuse)?;
    let repairs = prepared.repairs.iter().map(ToString::to_string).collect();
    Ok((serde_json::from_str(&prepared.text).unwrap(), repairs))
}

fn accepted(schema: &Value, text: &str) -> Value {
    prepare(schema, text).unwrap().0
}

fn refusal(schema: &Value, text: &str) -> String {
    prepare(schema, text).unwrap_err().to_string()
}

fn open() -> Value {
    json!({ "type": "object" })
}

#[test]
fn strings_are_coerced_by_the_schema_at_every_depth() {
    let schema = object(json!({
        "n": { "type": "integer" },
        "tags": { "type": "array", "items": { "type": "string" } },
        "opt": object(json!({ "deep": { "type": "boolean" } })),
    }));
    let (value, repairs) =
        prepare(&schema, r#"{"n":"7","tags":"[\"x\"]","opt":"{\"deep\":\"true\"}"}"#).unwrap();
    assert_eq!(value, json!({ "n": 7, "tags": ["x"], "opt": { "deep": true } }));
    assert_eq!(repairs.len(), 4);
    assert_eq!(repairs[3], r#"`opt.deep`: read a string as JSON, from "true""#);
    let message = refusal(&schema, r#"{"n":"7.5"}"#);
    assert_eq!(message, "invalid arguments:\n- `n`: expected an integer, got \"7.5\"");
}

#[test]
fn a_string_that_fits_is_never_reinterpreted_even_beside_a_repair() {
    let list = |item: &str| json!({ "type": "array", "items": { "type": item } });
    let schema = object(json!({
        "id": { "type": ["integer", "string"] },
        "ids": { "anyOf": [list("integer"), list("string")] },
        "n": { "type": "integer" },
    }));
    let value = accepted(&schema, r#"{"id":"007","ids":["7"],"n":"1"}"#);
    assert_eq!(value, json!({ "id": "007", "ids": ["7"], "n": 1 }));
}

#[test]
fn integers_stay_exact_or_the_call_is_refused() {
    let schema = object(json!({ "id": { "type": "integer" } }));
    assert_eq!(accepted(&schema, r#"{"id":"18446744073709551615",}"#)["id"], u64::MAX);
    assert_eq!(accepted(&schema, r#"{"id":3.0}"#).to_string(), r#"{"id":3}"#);

    let wide = r#"{"id":123456789012345678901234567890}"#;
    let contract = Contract::new(Arc::new(schema.clone()));
    assert_eq!(contract.prepare(wide, UnknownArguments::Refuse).unwrap().text, wide);
    for repaired in [wide.replace('}', ",}"), wide.replace(':', ":\"").replace('}', "\"}")] {
        assert_eq!(contract.prepare(&repaired, UnknownArguments::Refuse).unwrap().text, wide);
    }
}

#[test]
fn null_in_quotes_is_no_item_and_its_refusal_says_whether_null_is_taken() {
    const ADVICE: &str = "send null without quotes";
    let schema = object(json!({
        "tags": { "type": ["array", "null"], "items": { "type": "string" } },
        "id": { "type": ["integer", "null"] },
        "due": { "type": ["string", "null"], "format": "date" },
        "plain": { "type": "array" },
    }));
    for word in ["null", "None", "NULL", "undefined"] {
        for key in ["tags", "id", "due", "plain"] {
            let message = refusal(&schema, &json!({ key: word }).to_string());
            assert_eq!(message.ends_with(ADVICE), key != "plain", "{message}");
        }
    }
}

#[test]
fn an_empty_string_that_a_keyword_refuses_is_left_out_of_an_optional_parameter() {
    for keywords in [json!({ "format": "date" }), json!({ "minLength": 1 }), json!({ "pattern": "^a" })] {
        let mut schema = object(json!({ "p": keywords }));
        schema["properties"]["p"]["type"] = json!(["string", "null"]);
        let left_out = (json!({}), vec![r#"`p`: treated "" as left out"#.to_owned()]);
        assert_eq!(prepare(&schema, r#"{"p":""}"#).unwrap(), left_out);
        schema["required"] = json!(["p"]);
        assert!(refusal(&schema, r#"{"p":""}"#).contains("`p`: expected"));
    }
}

#[test]
fn a_lone_value_becomes_an_array_but_half_a_list_does_not() {
    let schema = object(json!({ "tags": { "type": "array", "items": { "type": "string" } } }));
    assert_eq!(accepted(&schema, r#"{"tags":"[draft] one"}"#), json!({ "tags": ["[draft] one"] }));
    assert_eq!(accepted(&schema, r#"{"tags":"7"}"#), json!({ "tags": ["7"] }));
    assert!(refusal(&schema, r#"{"tags":"[\"a\", \"b"}"#).contains("expected an array"));
}

#[test]
fn letter_case_is_mended_only_when_one_value_fits() {
    let schema = object(json!({ "unit": { "enum": ["mb", "Mb", "km"] } }));
    assert_eq!(accepted(&schema, r#"{"unit":"KM"}"#)["unit"], "km");
    assert!(refusal(&schema, r#"{"unit":"MB"}"#).contains(r#"expected "mb", "Mb" or "km", got "MB""#));
}

#[test]
fn an_empty_optional_is_left_out_but_an_empty_value_that_fits_stays() {
    let text = json!({ "type": "string" });
    let number = json!({ "type": "integer" });
    let page = json!({ "type": ["integer", "null"], "default": 1 });
    let schema =
        object(json!({ "q": text, "limit": number, "sort": text, "new_string": text, "page": page }));
    let value = accepted(&schema, r#"{"q":"tea","limit":"","sort":null,"new_string":"","page":null}"#);
    assert_eq!(value, json!({ "q": "tea", "new_string": "", "page": null }));
}

#[test]
fn nullable_admits_null_on_the_fast_path_and_in_the_validator() {
    let text = json!({ "type": "string" });
    for mut parameter in [
        text.clone(),
        json!({ "enum": ["a"] }),
        json!({ "$ref": "#/$defs/text" }),
        json!({ "allOf": [text] }),
        json!({ "oneOf": [text, { "type": "integer" }] }),
        json!({ "type": "string", "pattern": "^a", "not": { "const": "ab" } }),
    ] {
        let taking =
            |p: &Value| json!({ "properties": { "p": p }, "required": ["p"], "$defs": { "text": text } });
        assert!(refusal(&taking(&parameter), r#"{"p":null}"#).contains("got null"), "{parameter}");
        parameter["nullable"] = true.into();
        let schema = taking(&parameter);
        assert_eq!(prepare(&schema, r#"{"p":null}"#).unwrap(), (json!({ "p": null }), vec![]), "{parameter}");
        assert!(compile(&schema).unwrap().is_valid(&json!({ "p": null })), "{parameter}");
        assert_eq!(accepted(&schema, r#"{"p":"a"}"#), json!({ "p": "a" }));
        assert!(refusal(&schema, r#"{"p":{}}"#).contains("got an object"), "{parameter}");
    }
}

#[test]
fn nullable_does_not_overrule_the_schema_around_it() {
    let parameter = json!({ "type": "string", "allOf": [{ "nullable": true }] });
    let schema = json!({ "properties": { "p": parameter }, "required": ["p"] });
    assert!(refusal(&schema, r#"{"p":null}"#).contains("expected a string, got null"));
}

#[test]
fn blank_arguments_are_an_empty_object() {
    let needs_path = json!({ "properties": { "path": { "type": "string" } }, "required": ["path"] });
    for blank in ["", " ", "null", "\"\"", "{}"] {
        assert_eq!(prepare(&object(json!({})), blank).unwrap(), (json!({}), vec![]), "{blank:?}");
        assert_eq!(refusal(&needs_path, blank), "invalid arguments:\n- `path`: missing; expected a string");
    }
}

#[test]
fn punctuation_is_repaired_and_listed_without_touching_a_string() {
    let (value, repairs) = prepare(&open(), r#"{"ids":[4,5,],"note":None,"text":",] None '",}"#).unwrap();
    assert_eq!(value, json!({ "ids": [4, 5], "note": null, "text": ",] None '" }));
    assert_eq!(repairs, ["removed a trailing comma", "read Python's True, False or None as JSON"]);

    let wanted = json!({ "k": "it's\n```" });
    for text in [
        "```json\n{\"k\":\"it's\\n```\"}\n```",
        r"{'k': 'it\'s\n```'}",
        "{\"k\":\"it's\n```\"}",
        &Value::String(wanted.to_string()).to_string(),
        &wanted.to_string().repeat(2),
    ] {
        let (value, repairs) = prepare(&open(), text).unwrap();
        assert_eq!((value, repairs.len()), (wanted.clone(), 1), "{text}");
    }
}

#[test]
fn two_different_objects_or_values_are_refused() {
    assert!(refusal(&open(), r#"{"k":2}{"k":3}"#).contains("several different objects"));
    assert!(refusal(&object(json!({ "k": {} })), r#"{"k":2,"k":3}"#).contains("`k` is given twice"));
}

#[test]
fn every_problem_is_listed_with_its_path() {
    let stop = json!({
        "type": "object",
        "properties": { "city": { "type": "string", "minLength": 2 }, "dry_run": { "type": "boolean" } },
        "required": ["city"],
    });
    let schema = object(json!({
        "days": { "type": "integer", "maximum": 14 },
        "stops": { "type": "array", "items": stop },
        "home": { "type": "string", "format": "uri" },
    }));
    let message =
        refusal(&schema, r#"{"days":15,"stops":[{"city":"O"},{"dryrun":true}],"home":"not a url"}"#);
    let expected = "invalid arguments:
- `days`: expected at most 14, got 15
- `stops[0].city`: expected a length of at least 2, got 1
- `stops[1].dryrun`: unknown key; did you mean `dry_run`?
- `stops[1].city`: missing; expected a string
- `home`: expected text in the format `uri`, got \"not a url\", which lacks a scheme; write it like https://example.com/page";
    assert_eq!(message, expected);
}

#[test]
fn an_unknown_key_is_dropped_and_listed_only_on_request() {
    let contract = Contract::new(Arc::new(object(json!({ "path": {} }))));
    let prepared = contract.prepare(r#"{"path":"x","dryrun":true}"#, UnknownArguments::Ignore).unwrap();
    assert_eq!(prepared.text, r#"{"path":"x"}"#);
    assert_eq!(prepared.repairs[0].to_string(), "`dryrun`: ignored an unknown key");

    let says_open = json!({ "properties": { "path": {} }, "additionalProperties": { "type": "integer" } });
    assert_eq!(accepted(&says_open, r#"{"extra":"1"}"#), json!({ "extra": 1 }));
}

#[test]
fn keywords_that_need_the_whole_schema_are_enforced_too() {
    let mut schema = object(json!({ "kind": { "type": "string" } }));
    schema["if"] = json!({ "properties": { "kind": { "const": "card" } } });
    schema["then"] = json!({ "properties": { "number": { "type": "string" } }, "required": ["number"] });
    assert_eq!(accepted(&schema, r#"{"kind":"card","number":"1"}"#)["number"], "1");
    assert!(refusal(&schema, r#"{"kind":"card"}"#).contains("`number`: it is required here, and missing"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let nested = |levels: usize| format!("{{\"a\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    let schema = object(json!({ "a": {} }));
    assert!(prepare(&schema, &nested(64)).is_ok());
    for text in [nested(65), nested(100_000), format!("{{\"a\":\"{}\"}}", "x".repeat(MAX_ARGUMENT_BYTES))] {
        assert_eq!(prepare(&schema, &text).unwrap_err().kind(), ErrorKind::TooLarge);
    }
}

#[test]
fn a_flood_of_problems_is_counted_rather_than_listed() {
    let schema = object(json!({ "a": { "items": { "type": "integer" } } }));
    let message = refusal(&schema, &json!({ "a": vec!["x"; 5000] }).to_string());
    assert_eq!((message.lines().count(), message.lines().last()), (52, Some("- and 4950 more")));
}

#[test]
fn a_deep_recursive_union_is_judged_without_trying_every_way_through_it() {
    let node = |op: &str| {
        let properties = json!({ "arg": { "$ref": "#" }, "op": { "const": op }, "n": { "type": "integer" } });
        json!({ "type": "object", "properties": properties, "required": ["op"] })
    };
    let schema = json!({ "oneOf": [node("not"), node("neg"), node("abs")] });
    let nested = |leaf: &str| format!("{}{leaf}{}", r#"{"arg":"#.repeat(60), r#","op":"abs"}"#.repeat(60));
    assert!(prepare(&schema, &nested(r#"{"op":"neg","n":1}"#)).is_ok());
    assert!(refusal(&schema, &nested(r#"{"op":"neg","n":"x"}"#)).ends_with("expected an integer, got \"x\""));
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-3_i64..12).prop_map(Value::from),
        prop_oneof![Just(0.5), Just(2.0)].prop_map(Value::from),
        "(a|A|7|true|é\\\\\"\n🦀,\\]){0,2}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), objects(inner)]
    })
}

fn objects(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    prop::collection::btree_map("[ab]", values, 0..3)
        .prop_map(|entries| Value::Object(entries.into_iter().collect()))
}

/// Objects in these say outright that they are closed, so that jsonschema is the whole truth.
fn closed(properties: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    (objects(properties), any::<bool>()).prop_map(|(properties, needs_a)| {
        let required = if needs_a && properties.get("a").is_some() { json!(["a"]) } else { json!([]) };
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    })
}

fn schemas() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!({}),
        json!({ "type": "integer", "minimum": 0, "maximum": 7 }),
        json!({ "type": ["number", "null"], "exclusiveMinimum": 0 }),
        json!({ "type": "number" }),
        json!({ "type": "string", "maxLength": 1 }),
        json!({ "type": "string", "pattern": "^a" }),
        json!({ "type": "boolean" }),
        json!({ "type": "boolean", "nullable": true }),
        json!({ "enum": ["a", 7, null] }),
    ]);
    closed(leaf.prop_recursive(3, 10, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|items| json!({ "type": "array", "items": items, "maxItems": 1 })),
            (prop::sample::select(vec!["anyOf", "oneOf", "allOf"]), inner.clone(), inner.clone())
                .prop_map(|(keyword, one, other)| json!({ keyword: [one, other] })),
            closed(inner),
        ]
    }))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

    #[test]
    fn what_is_handed_on_is_valid_and_what_was_valid_needs_no_repair(schema in schemas(), value in objects(values())) {
        let validator = compile(&schema).unwrap();
        match prepare(&schema, &value.to_string()) {
            Ok((handed_on, repairs)) => {
                prop_assert!(validator.is_valid(&handed_on));
                prop_assert_eq!(repairs.is_empty(), validator.is_valid(&value));
            }
            Err(error) => prop_assert!(!validator.is_valid(&value), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_part_of_a_call_is_ever_completed(value in objects(values())) {
        let text = format!("{value:#}");
        prop_assert_eq!(accepted(&open(), &text), value);
        for (end, _) in text.char_indices().skip(1) {
            prop_assert_eq!(prepare(&open(), &text[..end]).unwrap_err().kind(), ErrorKind::CutOff);
        }
    }

    #[test]
    fn any_text_gives_json_or_an_error(text in r#"[{}\[\]:,"'\\`uaNone0-9 é\n.-]{0,24}"#) {
        let contract = Contract::new(Arc::new(object(json!({ "a": {} }))));
        for text in [text.clone(), format!("{{\"a\":{text}}}")] {
            if let Ok(prepared) = contract.prepare(&text, UnknownArguments::Refuse) {
                prop_assert!(serde_json::from_str::<Value>(&prepared.text).unwrap().is_object());
            }
        }
    }
}

#[test]
fn a_reference_is_followed_however_it_is_spelt() {
    for reference in ["#/$defs/A%20B", "#point"] {
        let mut schema = object(json!({ "p": { "$ref": reference } }));
        schema["$defs"] =
            json!({ "A B": { "$anchor": "point", "properties": { "n": { "type": "integer" } } } });
        assert_eq!(accepted(&schema, r#"{"p": {"n": "7"}}"#), json!({ "p": { "n": 7 } }));
        assert!(refusal(&schema, r#"{"p": {"n": 1, "typo": 2}}"#).contains("`p.typo`: unknown key"));
    }
}

#[test]
fn a_bound_binds_a_number_in_a_string_exactly_and_at_any_depth() {
    for (bound, inside, outside) in [
        (json!({ "minimum": -1.5 }), "-1.50 -0 +3 .5 auto", "-1.500000000000000000001 -2e0 -inf"),
        (
            json!({ "maximum": 500 }),
            "500.0 5e2 0499 -9e99",
            "500.00000000000000000001 1_000 1e99999999999 NaN",
        ),
        (json!({ "exclusiveMinimum": 0 }), "1e-400", "0 -0.0"),
        (json!({ "exclusiveMaximum": u64::MAX }), "18446744073709551614", "18446744073709551615"),
        (json!({ "multipleOf": 0.04 }), "0 0.12 1 1e999 -123456789012345678901234567.08", "0.1 0.041 1e-9"),
    ] {
        let schema = object(json!({ "lines": { "items": object(json!({ "price": bound })) } }));
        let call = |price| json!({ "lines": [{ "price": price }] });
        for price in inside.split(' ') {
            assert_eq!(accepted(&schema, &call(price).to_string()), call(price));
        }
        for price in outside.split(' ') {
            assert!(
                refusal(&schema, &call(price).to_string()).contains("`lines[0].price`: expected"),
                "{price}"
            );
        }
    }
}

#[test]
fn unions_that_double_at_each_level_give_a_value_fewer_variants_than_the_schema_has_bytes() {
    let to = |level: u32| json!({ "$ref": format!("#/$defs/{level}") });
    let mut schema = object(json!({ "a": to(0) }));
    for level in 0..30 {
        schema["$defs"][level.to_string()] = json!({ "anyOf": [to(level + 1), to(level + 1)] });
    }
    schema["$defs"]["30"] = json!({ "type": "integer", "not": { "const": 1 } });
    let table = VariantTable::new(&schema, &schema);
    assert!((0..table.choice_count()).all(|id| table.variants(id).len() < schema.to_string().len()));
    assert_eq!(accepted(&schema, r#"{"a":2}"#), json!({ "a": 2 }));
    assert!(refusal(&schema, r#"{"a":1}"#).contains("`a`"));
}
