//! What a model is shown of a schema, and what reaches the tool.

mod drafts;
#[cfg(feature = "mount")]
mod mounted;

use serde_json::{Value, json};
use toolrack::{Dialect, Format, Rack, Session, Tool, tool};

use crate::support::{assert_has, opened, session_of};

/// Cache something.
#[tool]
async fn cache(#[arg(default = Some(60))] ttl: Option<u32>) -> String {
    format!("{ttl:?}")
}

/// List something.
#[tool]
async fn browse(page: Option<u32>) -> String {
    format!("{page:?}")
}

toolrack::registry!(Tools);

/// A session with one tool, `t`, that returns its arguments.
async fn echoing(schema: Value) -> Session {
    let echo = Tool::new("t", "Echo.", schema, async |arguments: Value, _| Ok(arguments.to_string()));
    opened(Rack::builder().inherit_env(false).tool(echo)).await
}

async fn taking(properties: Value) -> Session {
    echoing(json!({ "type": "object", "properties": properties })).await
}

async fn answer(session: &Session, arguments: &Value) -> String {
    session.call("t", &arguments.to_string()).await.content().to_owned()
}

async fn assert_arrives(session: &Session, arguments: Value) {
    assert_eq!(answer(session, &arguments).await, arguments.to_string());
}

/// The definition of `name` for OpenAI, and the notices about it.
fn function(session: &Session, name: &str, dialect: Dialect) -> (Value, String) {
    let (definitions, notices) = session.definitions_in(Format::OpenAi, dialect);
    let found = definitions.iter().map(|one| &one["function"]).find(|one| one["name"] == name).unwrap();
    let notices = notices.iter().filter(|notice| notice.tool() == Some(name));
    (found.clone(), notices.map(|notice| notice.message()).collect())
}

fn shown(session: &Session, dialect: Dialect) -> Value {
    function(session, "t", dialect).0["parameters"].take()
}

#[tokio::test]
async fn strict_is_off_where_null_and_absent_can_differ_and_plain_shows_the_null() {
    let or_null = json!([{ "type": "string" }, { "type": "null" }]);
    for assignee in [
        json!({ "type": ["string", "null"] }),
        json!({ "type": "string", "nullable": true }),
        json!({ "anyOf": or_null }),
    ] {
        let session = taking(json!({ "assignee": assignee })).await;
        let (strict, notices) = function(&session, "t", Dialect::Strict);
        assert_ne!(strict["strict"], true);
        assert_has(notices, "strict mode is off: `assignee` is optional and takes null");
        let expected = json!({ "type": "object", "properties": { "assignee": { "anyOf": or_null } } });
        assert_eq!([&strict["parameters"], &shown(&session, Dialect::Plain)], [&expected; 2]);
        assert_arrives(&session, json!({ "assignee": null })).await;

        let anthropic = &session.definitions_in(Format::Anthropic, Dialect::Strict).0[0];
        assert_eq!(anthropic["input_schema"]["properties"], expected["properties"]);
        assert_eq!(anthropic["input_schema"]["required"], Value::Null);
    }
}

#[tokio::test]
async fn a_null_default_makes_null_and_absent_alike_only_for_a_parameter() {
    let note = json!({ "note": { "type": ["string", "null"], "default": null } });
    let is_strict =
        async |properties| function(&taking(properties).await, "t", Dialect::Strict).0["strict"] == true;
    assert!(is_strict(note.clone()).await);
    assert!(!is_strict(json!({ "changes": { "type": "object", "properties": note } })).await);
}

#[tokio::test]
async fn a_null_that_is_valid_is_not_replaced_by_the_default() {
    let session = taking(json!({ "ttl": { "type": ["integer", "null"], "default": 60 } })).await;
    assert_arrives(&session, json!({ "ttl": null })).await;

    let session = session_of(Tools).await;
    assert_eq!(session.call("cache", r#"{"ttl":null}"#).await.content(), "None");
    assert_eq!(session.call("cache", "{}").await.content(), "Some(60)");
    assert_ne!(function(&session, "cache", Dialect::Strict).0["strict"], true);
    assert_eq!(function(&session, "browse", Dialect::Strict).0["strict"], true);
    assert_eq!(
        function(&session, "browse", Dialect::Plain).0["parameters"]["properties"]["page"]["type"],
        "integer"
    );
}

/// Ten operators over lists of filters, and a leaf whose `value` must be a number if its `field` is `age`.
fn filter_schema(union: &str, beside: &Value) -> Value {
    let filter = json!({ "$ref": "#/$defs/filter" });
    let operator = |n: usize| {
        let properties =
            json!({ "args": { "type": "array", "items": filter }, "op": { "const": format!("o{n}") } });
        json!({ "type": "object", "properties": properties, "required": ["op", "args"] })
    };
    let leaf = json!({
        "type": "object",
        "properties": { "field": { "type": "string" }, "value": {} },
        "required": ["field", "value"],
        "if": { "properties": { "field": { "const": "age" } } },
        "then": { "properties": { "value": { "type": "number" } } },
    });
    let mut definition = beside.clone();
    definition[union] = (0..10).map(operator).chain([leaf]).collect();
    json!({ "type": "object", "properties": { "where": filter }, "$defs": { "filter": definition } })
}

#[tokio::test]
async fn a_bad_leaf_deep_in_a_recursive_union_is_refused_with_its_path() {
    let nested = |value: Value| {
        let leaf = json!({ "field": "age", "value": value });
        json!({ "where": (0..30).fold(leaf, |inner, _| json!({ "args": [inner], "op": "o9" })) })
    };
    for union in ["anyOf", "oneOf"] {
        for beside in [json!({}), json!({ "unevaluatedProperties": false })] {
            let session = echoing(filter_schema(union, &beside)).await;
            assert_arrives(&session, nested(json!(3))).await;
            let refusal = answer(&session, &nested(json!("old"))).await;
            assert_has(
                &refusal,
                &format!("- `where{}.value`: \"old\" is not of type \"number\"", ".args[0]".repeat(30)),
            );
        }
    }
}

#[tokio::test]
async fn a_problem_that_many_ways_lead_to_is_told_once() {
    let step = json!({ "properties": { "next": { "$ref": "#" } } });
    let session = echoing(
        json!({ "allOf": [step, step], "not": { "required": ["bad"] }, "properties": { "bad": {} } }),
    )
    .await;
    let arguments = (0..50).fold(json!({ "bad": 1 }), |inner, _| json!({ "next": inner }));
    let refusal = answer(&session, &arguments).await;
    assert_eq!(refusal.lines().count(), 2, "{refusal}");
    assert_has(refusal, "next`: the value is of a form that the schema rules out");
}

#[tokio::test]
async fn a_valid_value_of_unions_that_look_alike_arrives_unchanged_at_any_depth() {
    let branch = |kind: &str| json!({ "type": "object", "properties": { "next": { "$ref": "#" }, "v": { "type": kind } } });
    let session = echoing(json!({ "anyOf": [branch("integer"), branch("boolean"), branch("string")] })).await;
    assert_arrives(&session, (0..50).fold(json!({}), |inner, _| json!({ "next": inner, "v": "7" }))).await;
}

#[tokio::test]
async fn thousands_of_listed_values_have_their_letter_case_mended() {
    let names = |stem: &str| Value::from_iter((0..5000).map(|n| format!("{stem}{n}")));
    let session =
        taking(json!({ "tags": { "type": "array", "items": { "enum": names("Étiquette") } } })).await;
    let preview = session.call("t", &json!({ "tags": names("éTIQUETTE") }).to_string()).await;
    assert!(preview.content().starts_with(r#"{"tags":["Étiquette0","Étiquette1","#), "{}", preview.content());
    assert_has(&preview.repairs()[50], "and 4950 more repairs");
}

#[test]
fn long_arguments_are_repaired_on_a_thread_that_serves_no_other_call() {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let properties = json!({ "tags": { "type": "array", "items": { "enum": ["Green"] } } });
        let (busy, other) = (taking(properties.clone()).await, taking(properties).await);
        // While this holds the only other thread, a call can end only by working on the runtime's own.
        let (release, held) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || held.recv());

        let arguments = json!({ "tags": vec!["green"; 5000] }).to_string();
        let mut long = std::pin::pin!(busy.call("t", &arguments));
        let short = json!({ "tags": ["green"] });
        tokio::select! {
            biased;
            _ = &mut long => panic!("the long call held the runtime's thread"),
            mended = answer(&other, &short) => assert_eq!(mended, r#"{"tags":["Green"]}"#),
        }
        drop(release);
        assert!(long.await.content().starts_with(r#"{"tags":["Green","Green","#));
    });
}

#[tokio::test]
async fn a_list_that_cannot_be_read_is_not_made_one_item() {
    let session = taking(json!({ "cmds": { "type": "array", "items": { "type": "string" } } })).await;
    for text in [r#"["grep \d f"]"#, "[a, b]", r#"["a" "b"]"#, r#"["a"] and more"#, "```json\n[\"\\d\"]\n```"]
    {
        assert_has(answer(&session, &json!({ "cmds": text })).await, "`cmds`: expected an array");
    }
    assert_eq!(
        answer(&session, &json!({ "cmds": "[ -f a ] && ls" })).await,
        r#"{"cmds":["[ -f a ] && ls"]}"#
    );
}

#[tokio::test]
async fn the_arguments_as_a_whole_are_not_made_an_array() {
    let session = echoing(json!({ "anyOf": [{ "type": "array" }] })).await;
    assert_has(answer(&session, &json!({ "a": 1 })).await, "expected an array");
}

#[tokio::test]
async fn an_object_may_have_the_keys_of_several_branches_of_an_any_of() {
    let with = |key: &str, kind: &str| json!({ "type": "object", "properties": { key: { "type": kind } }, "required": [key] });
    let contact = json!({ "anyOf": [with("email", "string"), with("phone", "integer")] });
    let both = json!({ "email": "a@example.com", "phone": 1 });
    assert_arrives(&taking(json!({ "to": contact })).await, json!({ "to": both })).await;

    let session = echoing(contact).await;
    assert_arrives(&session, both.clone()).await;
    assert_eq!(answer(&session, &json!({ "email": "a@example.com", "phone": "1" })).await, both.to_string());
    assert_has(answer(&session, &json!({ "email": "a", "phone": 1, "fax": 2 })).await, "`fax`: unknown key");
}

#[tokio::test]
async fn a_key_of_a_variant_with_another_tag_is_still_unknown() {
    let variant =
        |op: &str, key: &str| json!({ "properties": { "op": { "const": op }, key: {} }, "required": ["op"] });
    let session = echoing(json!({ "anyOf": [variant("add", "text"), variant("drop", "id")] })).await;
    assert_has(answer(&session, &json!({ "op": "add", "id": 1 })).await, "`id`: unknown key");
}

#[tokio::test]
async fn a_refused_format_says_what_is_missing_with_an_example() {
    let session = taking(json!({ "at": { "type": "string", "format": "date-time" } })).await;
    for (text, lack) in [
        ("2027-03-01T09:00:00", "a time zone"),
        ("2027-03-01T09:00+01:00", "seconds"),
        ("2027-03-01", "a time of day and a time zone"),
    ] {
        let advice = format!("which lacks {lack}; write it like 2030-01-31T09:00:00Z");
        assert_has(answer(&session, &json!({ "at": text })).await, &advice);
    }
}

#[tokio::test]
async fn a_name_that_a_provider_refuses_is_shown_as_a_legal_one_and_mapped_back() {
    let page =
        json!({ "type": "object", "properties": { "$top": { "type": "integer" } }, "required": ["$top"] });
    let session = taking(json!({ "filter[name]": page, "filter_name": { "type": "string" } })).await;
    let (definitions, notices) = session.definitions_in(Format::Anthropic, Dialect::Plain);
    assert_eq!(notices, []);
    let (outer, page) =
        definitions[0]["input_schema"]["properties"].as_object().unwrap().iter().next().unwrap();
    let inner = page["required"][0].as_str().unwrap();
    assert!(
        format!("{outer}{inner}").bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'),
        "{outer} {inner}"
    );
    assert_eq!(page["properties"][inner]["description"], "Stands for `$top`.");

    let arrived = answer(&session, &json!({ "filter_name": "x", outer: { inner: 3 } })).await;
    assert_eq!(arrived, r#"{"filter_name":"x","filter[name]":{"$top":3}}"#);
    let twice = json!({ outer: { inner: 3 }, "filter[name]": { "$top": 4 } });
    assert_has(answer(&session, &twice).await, "given twice");
}

#[tokio::test]
async fn a_pattern_that_engines_read_differently_is_shown_in_words() {
    let property = async |pattern| {
        let session = taking(json!({ "p": { "type": "string", "pattern": pattern } })).await;
        shown(&session, Dialect::Plain)["properties"]["p"].take()
    };
    for pattern in [r"^[a-z[\]]*$", "^[a-z&&b]$"] {
        assert_eq!(
            property(pattern).await,
            json!({ "type": "string", "description": format!("Matches `{pattern}`.") })
        );
    }
    for pattern in [r"^[a-z\[\]]*$", r"^[\w-]+[-\d](?:\.[(?+]+)?$"] {
        assert_eq!(property(pattern).await["pattern"], pattern);
    }
}

#[tokio::test]
async fn an_anchor_belongs_to_the_resource_that_it_is_written_in() {
    let resource = |id: &str, kind: &str| json!({ "$id": id, "$ref": "#value", "$defs": { "value": { "$anchor": "value", "type": kind } } });
    let session = echoing(json!({
        "$id": "https://schemas.example/root",
        "properties": { "count": { "$ref": "count" }, "name": { "$ref": "https://schemas.example/name" } },
        "$defs": { "count": resource("count", "integer"), "name": resource("name", "string") },
    }))
    .await;
    let expected = json!({ "count": { "type": "integer" }, "name": { "type": "string" } });
    assert_eq!(shown(&session, Dialect::Plain)["properties"], expected);
    assert_arrives(&session, json!({ "count": 7, "name": "7" })).await;
}

#[tokio::test]
async fn keywords_beside_a_reference_count_for_nothing_in_draft_7() {
    let mut schema = json!({
        "properties": { "n": { "$ref": "#/definitions/n", "maximum": 5 } },
        "definitions": { "n": { "type": "integer" } },
    });
    assert_has(answer(&echoing(schema.clone()).await, &json!({ "n": 9 })).await, "expected at most 5");
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    let session = echoing(schema).await;
    assert_eq!(shown(&session, Dialect::Plain)["properties"]["n"], json!({ "type": "integer" }));
    assert_arrives(&session, json!({ "n": 9 })).await;
}

#[tokio::test]
async fn a_recursive_schema_is_shown_at_most_ten_times_its_size() {
    let node = json!({ "$ref": "#/$defs/node" });
    let fields = Value::from_iter(["a", "b", "c", "d", "e", "f", "g"].map(|name| (name, node.clone())));
    let definition = json!({ "type": "object", "properties": fields });
    let tree = json!({ "type": "object", "properties": { "root": node }, "$defs": { "node": definition } });
    for schema in [tree, filter_schema("anyOf", &json!({}))] {
        let session = echoing(schema.clone()).await;
        for &dialect in Dialect::ALL {
            let size = shown(&session, dialect).to_string().len();
            assert!(size <= 10 * schema.to_string().len(), "{size} bytes in {dialect}");
        }
    }
}

#[cfg(feature = "serve")]
#[test]
fn a_boolean_property_is_served_as_an_object() {
    let tools = "tools:\n  t: { description: T., command: [cat], input_schema: { properties: { v: true, w: false } } }\n";
    let sandbox = crate::support::Sandbox::configured(tools, "");
    let client = crate::serve::client::Client::start(sandbox.command(&["serve"]), 0);
    let listed = client.speaking("2025-06-18", false).tools();
    let tool = listed.iter().find(|tool| tool["name"] == "t").unwrap();
    assert_eq!(tool["inputSchema"]["properties"], json!({ "v": {}, "w": { "not": {} } }));
}
