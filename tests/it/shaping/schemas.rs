//! Shaping of the schemas that are more than a list of parameters.

use serde_json::json;

use super::{Shop, assert_denied, assert_invalid, call, got, shown};

#[tokio::test]
async fn an_open_schema_takes_no_guarded_key_in_another_letter_case() {
    let keys = "{ arguments: { region: { value: eu }, acct_no: { name: account }, amount: { maximum: 5 } },
        rules: [{ when: { force: { const: true } }, approval: deny }] }";
    let session = Shop::with_schema(json!({ "type": "object" }), keys).await.session().await;
    let outcome =
        call(&session, "t", json!({ "amount": 5, "account": "a", "force": false, "other": 1 })).await;
    assert_eq!(
        got(outcome),
        json!({ "amount": 5, "acct_no": "a", "force": false, "other": 1, "region": "eu" })
    );
    for key in ["region", "Region", "acct_no", "ACCT_NO", "Amount", "Force"] {
        assert_invalid(
            call(&session, "t", json!({ "amount": 5, key: true })).await,
            &format!("`{key}`: unknown key"),
        );
    }
    assert_invalid(session.call("t", r#"{"amount":5,"r\u0065gion":"us"}"#).await, "`region`");
    assert_denied(call(&session, "t", json!({ "amount": 5, "force": true })).await, "`force`");
}

#[tokio::test]
async fn a_parameter_that_refers_to_a_shaped_one_keeps_its_own_schema() {
    let properties =
        json!({ "from": { "type": "string", "maxLength": 3 }, "to": { "$ref": "#/properties/from" } });
    let schema = json!({ "type": "object", "properties": properties });
    for (entry, mut sent) in [
        ("{ value: a }", json!({})),
        ("{ name: source }", json!({ "source": "a" })),
        ("{ const: a }", json!({ "from": "a" })),
    ] {
        let session = Shop::with_schema(schema.clone(), &format!("{{ arguments: {{ from: {entry} }} }}"))
            .await
            .session()
            .await;
        sent["to"] = "abc".into();
        assert_eq!(got(call(&session, "t", sent.clone()).await), json!({ "from": "a", "to": "abc" }));
        sent["to"] = "abcd".into();
        assert_invalid(call(&session, "t", sent).await, "at most 3");
        let shown = shown(&session, "t");
        let target = shown["properties"]["to"]["$ref"].as_str().unwrap().trim_start_matches('#');
        assert_eq!(shown.pointer(target), Some(&properties["from"]));
    }
}

#[tokio::test]
async fn a_condition_over_several_parameters_still_holds_under_their_new_names() {
    let schema = json!({
        "type": "object",
        "properties": { "mode": { "type": "string" }, "n": { "type": "integer" } },
        "if": { "properties": { "mode": { "const": "safe" } }, "required": ["mode"] },
        "then": { "properties": { "n": { "maximum": 5 }, "retries": { "type": "integer" } } },
    });
    let keys = "{ arguments: { mode: { value: safe }, n: { name: count } } }";
    let session = Shop::with_schema(schema, keys).await.session().await;
    let outcome = call(&session, "t", json!({ "count": 5, "retries": 1 })).await;
    assert_eq!(got(outcome), json!({ "mode": "safe", "n": 5, "retries": 1 }));
    assert_invalid(call(&session, "t", json!({ "count": 6 })).await, "`count`: expected at most 5");
}

#[tokio::test]
async fn parameters_behind_a_reference_of_an_old_draft_are_shaped() {
    let input = json!({ "type": "object", "properties": { "n": { "$ref": "#/definitions/n" }, "org": { "type": "string" } }, "required": ["org"] });
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$ref": "#/definitions/input",
        "definitions": { "input": input, "n": { "type": "integer" } },
    });
    let session = Shop::with_schema(schema, "{ arguments: { n: { maximum: 5 }, org: { value: ours } } }")
        .await
        .session()
        .await;
    assert!(!shown(&session, "t").to_string().contains(r#""org""#));
    assert_eq!(got(call(&session, "t", json!({ "n": 5 })).await), json!({ "n": 5, "org": "ours" }));
    assert_invalid(call(&session, "t", json!({ "n": 6 })).await, "at most 5");
}
