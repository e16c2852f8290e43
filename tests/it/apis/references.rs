//! References within a document and between its files.

use serde_json::{Value, json};

use super::{Api, Form, JSON, getting, json_reply, list_of, named, object, parameter, posting, string, with};
use crate::loopback::Mock;
use crate::support::{assert_has, assert_has_all};

fn to(reference: &str) -> Value {
    json!({ "$ref": reference })
}

#[test]
fn a_chain_of_types_comes_along_and_an_unused_type_does_not() {
    let short = json!({ "type": "string", "maxLength": 2 });
    let types = json!({
        "A": object(json!({ "b": named("B") })),
        "B": object(json!({ "c": named("C") })),
        "C": short,
        "Unused": object(json!({ "broken": named("Nowhere") })),
    });
    for form in Form::all() {
        let api = Api::of(form, form.posting(JSON, named("A")), types.clone());
        assert_eq!(api.schema("op"), object(json!({ "b": object(json!({ "c": short })) })));
        assert_eq!(api.sent("op", json!({ "b": { "c": "ab" } })).body, r#"{"b":{"c":"ab"}}"#);
        assert_has(api.refusal("op", json!({ "b": { "c": "abc" } })), "`b.c`");
    }
}

#[test]
fn a_type_that_holds_itself_is_shown_once_and_checked_at_every_depth() {
    let node = object(json!({ "size": { "type": "integer" }, "kids": list_of(named("Node")) }));
    let tree = |size: Value| (0..12).fold(json!({ "size": size }), |kid, _| json!({ "kids": [kid] }));
    for form in Form::all() {
        let api = Api::of(form, form.posting(JSON, named("Node")), json!({ "Node": node }));
        let definition = api.definition("a__op").to_string();
        assert!(definition.len() < 1000 && !definition.contains("$ref"), "{definition}");
        assert_has_all(&definition, &["Nests further", "abridged"]);
        assert_eq!(api.sent("op", tree(json!(1))).json(), tree(json!(1)));
        assert_has(api.refusal("op", tree(json!("big"))), "expected an integer");
    }
}

#[test]
fn a_type_that_is_only_itself_hangs_nothing() {
    for types in [
        json!({ "A": named("A") }),
        json!({ "A": named("B"), "B": { "allOf": [named("A")] } }),
        json!({ "A": { "anyOf": [named("A"), string()] } }),
    ] {
        let api = Api::new(posting(JSON, object(json!({ "a": named("A") }))), types);
        api.sandbox.run(&["lock"]).exits(0);
        assert_eq!(api.parameters("op"), ["a"]);
        assert_eq!(api.sent("op", json!({ "a": "x" })).body, r#"{"a":"x"}"#);
    }
}

#[test]
fn a_reference_is_resolved_from_the_file_that_holds_it() {
    for form in Form::all() {
        let ending = if form.is_yaml { "yaml" } else { "json" };
        let types = json!({ "Name": { "type": "string", "maxLength": 3 } });
        let api = Api::of(form, json!({ "/x/{id}": to(&format!("paths/x.{ending}")) }), types);
        let id = to(&format!("../all%20types/common.{ending}#/id"));
        let operation = form.operation(&[id], JSON, to(&format!("../all%20types/pet.{ending}#/Pet")));
        let name = to(&format!("../{}#/components/schemas/Name", form.file()));
        let pet =
            object(json!({ "name": name, "age": to("#/Age"), "tag": to(&format!("common.{ending}#/a~1b")) }));
        for (path, content) in [
            ("paths/x", json!({ "post": operation })),
            ("all types/pet", json!({ "Pet": pet, "Age": { "type": "integer" } })),
            (
                "all types/common",
                json!({ "id": form.parameter("id", "path", string()), "a/b": { "enum": ["t"] } }),
            ),
            ("common", json!({ "a/b": { "enum": ["from the wrong folder"] } })),
        ] {
            api.sandbox.write(format!("conf/{path}.{ending}"), form.text(&content));
        }
        let request = api.sent("op", json!({ "id": "7", "name": "Rex", "age": 2, "tag": "t" }));
        assert_eq!(
            (&*request.line, request.json()),
            ("POST /x/7", json!({ "name": "Rex", "age": 2, "tag": "t" }))
        );
        let refusal = api.refusal("op", json!({ "id": "7", "name": "Rover", "age": "old", "tag": "u" }));
        assert_has_all(&refusal, &["`name`", "`age`", "`tag`"]);
    }
}

#[test]
fn a_parameter_a_body_and_a_part_of_another_operation_can_be_referred_to() {
    let mut paths = getting("/y/{id}", &[parameter("q", "query", json!({ "type": "integer" }))]);
    let parameters = [to("#/components/parameters/Page"), to("#/paths/~1y~1%7Bid%7D/get/parameters/0")];
    paths["/x"] = json!({ "post": { "operationId": "post", "parameters": parameters, "requestBody": to("#/components/requestBodies/Pet") } });
    let api = Api::new(paths, json!({}));
    api.edit(|document| {
        document["components"]["parameters"] = json!({ "Page": parameter("page", "query", string()) });
        document["components"]["requestBodies"]["Pet"] =
            posting(JSON, object(json!({ "name": string() })))["/x"]["post"]["requestBody"].take();
    });
    let request = api.sent("post", json!({ "page": "2", "q": 3, "name": "Rex" }));
    assert_eq!((&*request.line, request.json()), ("POST /x?page=2&q=3", json!({ "name": "Rex" })));
}

#[test]
fn nothing_is_fetched_and_nothing_outside_the_folder_is_read() {
    let remote = Mock::new(|_, _| json_reply(r#"{"type":"string"}"#));
    let api = Api::new(json!({}), json!({}));
    let outside = api.sandbox.dir().join("outside.json");
    api.sandbox.write(&outside, r#"{"type": "string", "description": "Private words."}"#);
    std::os::unix::fs::symlink(&outside, api.sandbox.dir().join("conf/link.json")).unwrap();
    std::os::unix::fs::symlink("..", api.sandbox.dir().join("conf/up")).unwrap();
    for (reference, cause) in [
        (remote.url("/type.json"), "none is ever fetched"),
        (format!("//{}/type.json", remote.host), "none is ever fetched"),
        (format!("file://{}", outside.display()), "none is ever fetched"),
        (outside.display().to_string(), "out of the document's folder"),
        ("../outside.json".into(), "out of the document's folder"),
        ("a/%2E%2E/%2E%2E/outside.json".into(), "out of the document's folder"),
        ("link.json".into(), "by a link"),
        ("up/outside.json".into(), "by a link"),
    ] {
        let mut paths = posting(JSON, object(json!({ "a": to(&reference) })));
        paths["/y"] = json!({ "get": { "operationId": "sound" } });
        api.edit(|document| document["paths"] = paths);
        assert_eq!(api.sandbox.offered(&[]), ["a__sound"], "{reference}");
        assert_has_all(&api.finding(), &["warning conf/api.json:", cause]);
    }
    api.sandbox.write("conf/tools.yaml", format!("apis:\n  a: {{ openapi: '{}' }}", remote.url("/api.json")));
    assert_has_all(&api.finding(), &["error conf/tools.yaml:2", "never fetched"]);
    assert_eq!(remote.requests(), [""; 0]);
}

#[test]
fn a_link_that_stays_in_the_folder_is_followed() {
    let api = Api::new(posting(JSON, object(json!({ "a": to("link.json") }))), json!({}));
    let schema = with(string(), json!({ "minLength": 2 }));
    api.sandbox.write("conf/types/a.json", schema.to_string());
    std::os::unix::fs::symlink("types/a.json", api.sandbox.dir().join("conf/link.json")).unwrap();
    assert_eq!(api.schema("op")["properties"]["a"], schema);
}
