//! What a model is shown of an operation, and how it asks for more.

use serde_json::{Map, Value, json};

use super::{Api, JSON, getting, named, object, parameter, posting, string, with};
use crate::support::{Run, assert_has, assert_has_all};

/// Six levels of twelve fields each, which would be three million if they were written out.
fn huge() -> Api {
    let level = |n: usize| {
        let inner =
            if n < 5 { named(&format!("L{}", n + 1)) } else { json!({ "type": "integer", "maximum": 9 }) };
        (format!("L{n}"), object((0..12).map(|field| (format!("f{n}_{field}"), inner.clone())).collect()))
    };
    let mut paths = posting(JSON, named("L0"));
    paths["/small"] = json!({ "get": { "operationId": "small" } });
    Api::new(paths, (0..6).map(level).collect())
}

fn tool_schema(api: &Api, name: &str, path: &str) -> Run {
    api.sandbox.run(&["call", "tool_schema", &json!({ "name": name, "path": path }).to_string()])
}

#[test]
fn a_definition_has_no_markup_no_examples_and_nothing_of_the_replies() {
    let extras = json!({ "example": "EXTRA", "examples": ["EXTRA"], "title": "EXTRA", "xml": { "name": "EXTRA" }, "x-own": "EXTRA" });
    let kind = with(
        parameter("kind", "query", with(string(), extras)),
        json!({ "description": "<p>A <b>kind</b> &amp; more.</p>", "example": "EXTRA" }),
    );
    let mut paths = getting("/x", &[kind]);
    let operation = paths["/x"]["get"].take();
    paths["/x"]["get"] = with(
        operation,
        json!({
            "summary": "List pets",
            "description": "See **the** [guide](https://pets.example/guide).<br/>\n\n![A cat](cat.png)",
            "deprecated": true,
            "responses": { "200": { "description": "EXTRA", "content": { JSON: { "schema": named("EXTRA") } } } },
        }),
    );
    let definition = Api::new(paths, json!({ "EXTRA": string() })).definition("a__op");
    assert_eq!(definition["description"], "Deprecated. List pets. See the guide.");
    assert_eq!(
        definition["inputSchema"],
        object(json!({ "kind": { "type": "string", "description": "A kind & more." } }))
    );
}

#[test]
fn a_long_description_is_cut_at_a_sentence() {
    let paths =
        json!({ "/x": { "get": { "operationId": "op", "description": "It lists pèts. ".repeat(500) } } });
    let definition = Api::new(paths, json!({})).definition("a__op");
    let description = definition["description"].as_str().unwrap();
    assert!((500..=1024).contains(&description.len()) && description.ends_with("pèts."), "{description}");
}

#[test]
fn a_huge_body_is_abridged_says_so_and_is_checked_in_full() {
    let api = huge();
    let definition = api.definition("a__op");
    assert!(definition.to_string().len() < 4000, "{definition}");
    assert_has_all(&definition.to_string(), &["abridged", "`tool_schema`", "f0_11", "not shown"]);
    let deep = |last: Value| (0..5).rev().fold(last, |inner, n| json!({ format!("f{n}_3"): inner }));
    assert_eq!(api.sent("op", deep(json!({ "f5_0": 9 }))).json(), deep(json!({ "f5_0": 9 })));
    assert_has(api.refusal("op", deep(json!({ "f5_0": 10 }))), "f4_3.f5_0`");
    assert_has(api.refusal("op", deep(json!({ "unknown": 1 }))), "unknown");
}

#[test]
fn a_long_list_of_values_is_abridged_and_checked_in_full() {
    let zones: Vec<_> = (0..2000).map(|n| format!("zone-{n}")).collect();
    let api = Api::new(
        getting("/x", &[parameter("zone", "query", json!({ "type": "string", "enum": zones }))]),
        json!({}),
    );
    assert_has(api.schema("op"), "One of 2000 values");
    assert_eq!(api.sent("op", json!({ "zone": "zone-1999" })).line, "GET /x?zone=zone-1999");
    assert!(api.refusal("op", json!({ "zone": "zone-2000" })).len() < 2000);
}

#[test]
fn every_format_has_an_abridged_definition_with_no_reference() {
    let api = huge();
    for format in ["openai", "openai-responses", "anthropic", "gemini"] {
        let text = api.sandbox.run(&["schema", "--format", format]).exits(0).json().to_string();
        assert!(text.contains("f0_11") && !text.contains("$ref") && text.len() < 6000, "{format}: {text}");
    }
}

#[test]
fn tool_schema_gives_the_rest_a_field_at_a_time() {
    let api = huge();
    let outer = tool_schema(&api, "a__op", "f0_0").exits(0).stdout;
    assert_has_all(&outer, &["f1_11", "abridged too"]);
    let fields: Map<_, _> =
        (0..12).map(|n| (format!("f5_{n}"), json!({ "type": "integer", "maximum": 9 }))).collect();
    assert_eq!(tool_schema(&api, "a__op", "f0_0.f1_1.f2_2.f3_3.f4_4").exits(0).json(), object(fields.into()));
    assert_has_all(&tool_schema(&api, "a__op", "f0_0.nope").exits(1).stdout, &["no field `nope`", "`f1_0`"]);
}

#[test]
fn tool_schema_is_offered_only_beside_an_abridged_tool_and_is_named_only_if_it_is_offered() {
    let api = huge();
    assert_eq!(api.sandbox.offered(&[]), ["a__op", "a__small", "tool_schema"]);
    assert_eq!(api.sandbox.offered(&["--disable", "a__op"]), ["a__small"]);
    assert_eq!(
        api.entry("defer: true", "").sandbox.offered(&[]),
        ["tool_call", "tool_schema", "tool_search"]
    );
    api.entry("", "tools:\n  tool_schema: { enabled: false }");
    let description = api.definition("a__op")["description"].to_string();
    assert!(description.contains("abridged") && !description.contains("tool_schema"), "{description}");
}

#[test]
fn tool_schema_shows_no_tool_that_is_not_offered() {
    let api = huge();
    api.entry(
        "",
        "  b: { openapi: api.json }\n  c: { openapi: api.json }\ntools:\n  c__op: { approval: deny }",
    );
    api.sandbox.write("conf/toolsets.yaml", "default: [a, c]");
    for name in ["b__op", "c__op", "a__none"] {
        let told = tool_schema(&api, name, "").exits(1).stdout;
        assert!(told.contains(name) && !told.contains("f0_0"), "{told}");
    }
}

#[test]
fn tool_schema_shows_a_tool_as_it_is_shaped_and_never_a_pinned_parameter() {
    let fields =
        json!({ "tenant": string(), "old": string(), "size": { "type": "integer" }, "tree": named("Node") });
    let ties = json!({ "anyOf": [{ "required": ["tenant", "size"], "properties": { "tenant": { "minLength": 2 } } }, { "required": ["old"] }] });
    for body in [object(fields.clone()), with(object(fields), ties)] {
        let api = Api::new(posting(JSON, body), json!({ "Node": object(json!({ "next": named("Node") })) }));
        api.entry("", "tools:\n  a__op:\n    arguments: { tenant: { value: acme }, old: { name: new }, size: { maximum: 5, default: 1 } }");
        for shown in [tool_schema(&api, "a__op", "").exits(0).stdout, api.schema("op").to_string()] {
            assert_has_all(&shown, &[r#""new""#, r#""maximum":5"#]);
            assert!(!["tenant", "acme", r#""old""#].iter().any(|word| shown.contains(word)), "{shown}");
        }
        assert_has(tool_schema(&api, "a__op", "tenant").exits(1).stdout, "no field `tenant`");
        assert_eq!(
            api.sent("op", json!({ "new": "n" })).json(),
            json!({ "tenant": "acme", "old": "n", "size": 1 })
        );
    }
}
