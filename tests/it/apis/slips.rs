//! What real documents say wrongly, or leave to be guessed.

use serde_json::json;

use super::{Api, FORM, JSON, getting, object, parameter, posting, string, with};
use crate::support::{assert_has, assert_has_all};

#[test]
fn a_slip_that_would_change_the_request_withholds_its_operation() {
    let id = [parameter("id", "path", string())];
    for (paths, cause) in [
        (json!({ "/a": { "GET": { "operationId": "op" } } }), "has to be written `get`"),
        (getting("/a/:id", &id), "the path has `:id`: write `{id}`"),
        (json!({ "/a": { "get": { "paramters": id } } }), "write `parameters`"),
        (json!({ "/a": { "post": { "requestbody": {} } } }), "write `requestBody`"),
        (getting("/a", &[json!({ "$ref": null })]), "needs quotes"),
        (posting(JSON, object(json!({ "pet": { "$ref": null } }))), "needs quotes"),
    ] {
        assert_has_all(&Api::new(paths, json!({})).finding(), &["is withheld", cause]);
    }
}

#[test]
fn a_programmers_name_for_a_type_a_quoted_bound_and_yes_for_true_are_understood() {
    let count = with(
        parameter("count", "query", json!({ "type": "int", "maximum": "9" })),
        json!({ "required": "yes" }),
    );
    let api =
        Api::new(getting("/a", &[count, parameter("name", "query", json!({ "type": "String" }))]), json!({}));
    let expected = object(json!({ "count": { "type": "integer", "maximum": 9 }, "name": string() }));
    assert_has_all(
        &api.schema("op").to_string(),
        &[&expected["properties"].to_string(), r#""required":["count"]"#],
    );
}

#[test]
fn an_id_that_is_typed_as_a_number_keeps_its_zeros() {
    let number = || json!({ "type": "number" });
    let paths = with(
        posting(FORM, object(json!({ "ts": number() }))),
        json!({ "/get": { "get": { "parameters": [parameter("ts", "query", number())] } } }),
    );
    let api = Api::new(paths, json!({}));
    for written in ["1700000000.123400", "\"1700000000.123400\""] {
        for tool in ["a__op", "a__get_get"] {
            api.sandbox.run(&["call", "--yes", tool, &format!("{{\"ts\": {written}}}")]).exits(0);
            assert_has(api.server.requests().pop().unwrap(), "ts=1700000000.123400");
        }
    }
}

#[test]
fn a_name_that_loses_its_meaning_is_given_in_the_description() {
    let names = ["Date", "Date<", "Date>", "$.xgafv"];
    let api = Api::new(getting("/a", &names.map(|name| parameter(name, "query", string()))), json!({}));
    assert_eq!(api.parameters("op"), ["Date", "query_Date", "query_Date_2", "xgafv"]);
    assert_eq!(api.schema("op")["properties"]["query_Date_2"]["description"], "Sent as `Date>`.");
    assert_eq!(api.sent("op", json!({ "query_Date_2": "x" })).line, "GET /a?Date%3E=x");
}

#[test]
fn an_object_that_is_called_bytes_is_sent_and_labelled_as_json() {
    let api = Api::new(posting("application/octet-stream", object(json!({ "name": string() }))), json!({}));
    let request = api.sent("op", json!({ "name": "x" }));
    assert_eq!((request.header("content-type"), request.json()), (vec![JSON], json!({ "name": "x" })));
}

#[test]
fn import_asks_for_the_token_address_that_a_document_gives_only_as_a_path() {
    let api = Api::new(getting("/a", &[]), json!({}));
    api.edit(|document| {
        let flow = json!({ "tokenUrl": "token", "scopes": { "pets:read": "" } });
        document["components"]["securitySchemes"] =
            json!({ "id": { "type": "oauth2", "flows": { "clientCredentials": flow } } });
        document["security"] = json!([{ "id": ["pets:read"] }]);
    });
    let run = api.sandbox.run(&["import", &api.path()]).exits(0).says("pets:read");
    assert_has(&run.stdout, r#"token_url: "${PETS_TOKEN_URL}""#);
}
