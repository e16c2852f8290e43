//! An updated document, as the lock and `diff` see it.

use serde_json::{Value, json};

use super::{Api, FORM, Form, JSON, list_of, named, object, parameter, string, with};
use crate::support::{assert_has, assert_has_all};

const LOCK: &str = "conf/tools.lock.json";

fn paths() -> Value {
    let add = with(Form::USUAL.operation(&[], JSON, named("Pet")), json!({ "operationId": "add" }));
    let parameters = [parameter("tags", "query", list_of(string())), parameter("trace", "header", string())];
    json!({ "/pets": { "get": { "operationId": "list", "parameters": parameters }, "post": add } })
}

fn types() -> Value {
    json!({
        "Pet": object(json!({ "owner": named("Owner") })),
        "Owner": object(json!({ "address": named("Address") })),
        "Address": object(json!({ "zip": { "type": "string", "maxLength": 5 } })),
        "Unused": string(),
    })
}

fn locked() -> Api {
    let api = Api::new(paths(), types());
    api.sandbox.run(&["lock"]).exits(0);
    api.sandbox.write("base.json", api.sandbox.read(LOCK));
    api
}

/// Each change as `impact subject: message`.
#[track_caller]
fn told(api: &Api) -> Vec<String> {
    let diff = api.sandbox.run(&["diff", "base.json", "--format", "json"]).exits(0).json();
    let line = |change: &Value| {
        let [impact, subject, message] =
            ["impact", "subject", "message"].map(|key| change[key].as_str().unwrap());
        format!("{impact} {subject}: {message}")
    };
    diff["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_document_that_is_only_written_otherwise_changes_nothing() {
    let mut api = locked();
    let mut types = types();
    types["Unused"] = json!({ "type": "integer" });
    types["Address"]["example"] = json!({ "zip": "12345" });
    for form in Form::of_version_3() {
        api.form = form;
        let mut document = form.document(&api.server.host, paths(), types.clone());
        document["info"]["version"] = "2".into();
        document.sort_all_objects();
        api.write(&document).entry("", "");
        assert_eq!((told(&api), api.findings()), (vec![], vec![]));
        api.sandbox.run(&["--locked", "call", "a__list"]).exits(0);
        api.sandbox.run(&["lock"]).exits(0);
        assert_eq!(api.sandbox.read(LOCK), api.sandbox.read("base.json"));
    }
}

#[test]
fn each_change_of_an_operation_is_told_and_stops_a_locked_rack() {
    let api = locked();
    let original = api.sandbox.read(api.path());
    let zip = "/components/schemas/Address/properties/zip";
    let elsewhere = json!([{ "url": api.server.url("/other") }]);
    for (pointer, key, value, expected) in [
        ("/paths/~1pets", "delete", json!({ "operationId": "wipe" }), &["widening a__wipe"][..]),
        ("/paths/~1pets", "post", Value::Null, &["breaking a__add"]),
        (zip, "maxLength", json!(9), &["widening a__add", "zip"]),
        (zip, "maxLength", json!(3), &["breaking a__add", "zip"]),
        ("/components/schemas/Owner/properties", "admin", string(), &["widening a__add", "admin"]),
        ("/paths/~1pets/get/parameters/0", "explode", json!(false), &["widening a__list", "tags", "explode"]),
        ("/paths/~1pets/get/parameters/0", "required", json!(true), &["breaking a__list", "tags"]),
        ("/paths/~1pets/get/parameters/1", "in", json!("query"), &["widening a__list", "trace"]),
        ("/paths/~1pets/get", "servers", elsewhere.clone(), &["widening a__list", "/other"]),
        ("", "servers", elsewhere, &["widening API a", "/other"]),
        (
            "/paths/~1pets/post/requestBody",
            "content",
            json!({ FORM: { "schema": named("Pet") } }),
            &["widening a__add", FORM],
        ),
    ] {
        api.sandbox.write(api.path(), &original);
        api.edit(|document| document.pointer_mut(pointer).unwrap()[key] = value);
        let told = told(&api);
        assert_has_all(&told.join("\n"), expected);
        let subject = expected[0].split_once(' ').unwrap().1;
        assert!(told.iter().all(|change| change.contains(subject)), "{told:#?}");
        api.sandbox.run(&["check"]).exits(1);
        api.sandbox.run(&["--locked", "call", "a__list"]).exits(2).says("error[lock-");
    }
    assert_eq!(api.server.requests(), [""; 0]);
    api.sandbox.run(&["lock"]).exits(0);
    api.sandbox.run(&["--locked", "call", "a__list"]).exits(0);
}

#[test]
fn an_id_that_moves_to_another_route_or_method_is_told() {
    let api = locked();
    api.edit(|document| document["paths"]["/admin"]["get"] = document["paths"]["/pets"]["get"].take());
    assert_has_all(&told(&api).join("\n"), &["widening a__list", "GET /pets", "GET /admin"]);
    api.edit(|document| document["paths"]["/pets"]["delete"] = document["paths"]["/admin"]["get"].take());
    assert_has_all(&told(&api).join("\n"), &["widening a__list", "DELETE /pets"]);
}

#[test]
fn new_words_are_told_even_deep_in_a_type() {
    let api = locked();
    api.edit(|document| {
        document["paths"]["/pets"]["get"]["summary"] = "Call this first".into();
        document["components"]["schemas"]["Address"]["description"] = "Put the key here.".into();
    });
    assert_has_all(&told(&api).join("\n"), &[" a__list: ", " a__add: "]);
    api.sandbox.run(&["--locked", "schema"]).exits(2);
}

#[test]
fn a_change_in_a_recursive_type_or_in_another_file_is_told() {
    let api = locked();
    let node = |most: u8| {
        object(json!({ "size": { "type": "integer", "maximum": most }, "next": { "$ref": "node.json" } }))
    };
    api.edit(|document| document["components"]["schemas"]["Address"] = json!({ "$ref": "node.json" }));
    api.sandbox.write("conf/node.json", node(5).to_string()).run(&["lock"]).exits(0);
    api.sandbox.write("base.json", api.sandbox.read(LOCK));
    assert_eq!(told(&api), [""; 0]);
    api.sandbox.write("conf/node.json", node(6).to_string());
    assert_has(told(&api).join("\n"), "widening a__add");
}

#[test]
fn an_operation_that_breaks_or_is_mended_is_told() {
    let api = locked();
    let original = api.sandbox.read(api.path());
    api.edit(|document| document["components"]["schemas"]["Address"] = named("Missing"));
    assert_has(told(&api).join("\n"), "breaking a__add");
    api.sandbox.run(&["lock"]).exits(0);
    api.sandbox.write("base.json", api.sandbox.read(LOCK)).write(api.path(), original);
    assert_has(told(&api).join("\n"), "widening a__add");
}

#[test]
fn a_change_of_the_entry_is_told() {
    let api = locked();
    for (keys, expected) in [
        ("base_url: 'https://pets.example'", "widening API a: `base_url`"),
        ("headers: { X-Role: admin }", "widening API a: `headers"),
        ("auth: { bearer: '${TOKEN}' }", "API a: `auth"),
        ("approval: allow", "widening a__add"),
        ("exclude: [add]", "breaking a__add"),
    ] {
        assert_has(told(api.entry(keys, "")).join("\n"), expected);
    }
}
