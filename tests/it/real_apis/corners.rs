//! Shapes of those documents that few others have, in tests that need nothing installed.

use serde_json::{Value, json};

use crate::loopback::{Mock, response};
use crate::support::{Sandbox, assert_has};

/// Calls an operation whose body has this `content`, and returns the body that was sent or else the refusal.
fn post(content: &Value, types: &Value, arguments: Value) -> Result<String, String> {
    let server = Mock::new(|_, _| response("200 OK", "done"));
    let document = json!({
        "openapi": "3.0.3",
        "servers": [{ "url": format!("http://{}", server.host) }],
        "paths": { "/x": { "post": { "operationId": "op", "requestBody": { "content": content } } } },
        "components": { "schemas": types },
    });
    let sandbox = Sandbox::configured("apis: { a: { openapi: a.json } }", "default: [a]");
    sandbox.write("conf/a.json", document.to_string());
    let outcome = sandbox.run(&["call", "--yes", "--json", "a__op", &arguments.to_string()]).json();
    let body = server.requests().first().map(|request| request.split_once("\r\n\r\n").unwrap().1.to_owned());
    body.ok_or_else(|| outcome["content"].to_string())
}

#[test]
fn a_comma_cannot_split_an_item_of_a_list_that_is_one_part_of_a_multipart_body() {
    let joined = json!({ "style": "form", "explode": false });
    let content = json!({ "multipart/form-data": {
        "schema": { "properties": { "tags": { "type": "array" }, "meta": { "type": "object" }, "note": {} } },
        "encoding": { "tags": joined, "meta": joined, "note": joined },
    } });
    let post = |arguments| post(&content, &json!({}), arguments);
    assert_has(post(json!({ "tags": ["a", "b"] })).unwrap(), "\r\n\r\na,b\r\n");
    assert_has(post(json!({ "note": "a,b" })).unwrap(), "\r\n\r\na,b\r\n");
    for arguments in [json!({ "tags": ["a,b"] }), json!({ "meta": { "role": "user,admin,true" } })] {
        assert_has(post(arguments).unwrap_err(), "with ',' between them");
    }
}

#[test]
fn a_type_takes_the_field_of_its_discriminator_though_it_does_not_list_it() {
    let branches = ["Cat", "Dog"].map(|name| json!({ "$ref": format!("#/components/schemas/{name}") }));
    let pet = json!({ "oneOf": branches, "discriminator": { "propertyName": "kind" } });
    let content = json!({ "application/json": { "schema": { "properties": { "pet": pet } } } });
    let types = json!({ "Cat": { "properties": { "lives": {} } }, "Dog": { "properties": { "bones": {} } } });
    let cat = json!({ "pet": { "kind": "Cat", "lives": 9 } });
    assert_eq!(post(&content, &types, cat.clone()), Ok(cat.to_string()));
    assert_has(post(&content, &types, json!({ "pet": { "kind": "Cat", "wings": 2 } })).unwrap_err(), "wings");
}

#[test]
fn a_body_takes_unlisted_fields_if_a_branch_of_its_union_does() {
    let arguments = json!({ "a": 1, "other": 2 });
    for is_open in [true, false] {
        let branches = ["a", "b"].map(|name| json!({ "required": [name], "additionalProperties": is_open }));
        let schema = json!({ "properties": { "a": {}, "b": {} }, "anyOf": branches });
        let sent = post(&json!({ "application/json": { "schema": schema } }), &json!({}), arguments.clone());
        assert_eq!(sent.ok(), is_open.then(|| arguments.to_string()));
    }
}
