//! A value gets one verdict, whether it is plainly right or goes to the full validator.

use serde_json::{Value, json};

use super::echoing;

const DRAFT_4: &str = "http://json-schema.org/draft-04/schema#";
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019: &str = "https://json-schema.org/draft/2019-09/schema";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

/// Sends each value as the property `v`: alone, and beside a property that only the full validator can judge.
async fn assert_takes(draft: &str, property: Value, good: Value, bad: Value) {
    let session = echoing(json!({
        "$schema": draft,
        "type": "object",
        "properties": { "v": property, "judged": { "not": { "type": "null" } } },
        "components": { "text": { "type": "string" }, "note": { "type": "string", "nullable": true } },
        "required": ["v"],
    }))
    .await;
    for (value, is_good) in [(good, true), (bad, false)] {
        for arguments in [json!({ "v": value }), json!({ "v": value, "judged": 1 })] {
            let outcome = session.call("t", &arguments.to_string()).await;
            assert_eq!(outcome.is_ok(), is_good, "{draft} {property} {arguments}: {}", outcome.content());
        }
    }
}

#[tokio::test]
async fn prefix_items_is_a_tuple_in_every_draft() {
    for draft in [DRAFT_4, DRAFT_7, DRAFT_2019, DRAFT_2020] {
        let tuple = json!({ "prefixItems": [{ "type": "string" }], "items": { "type": "integer" } });
        assert_takes(draft, tuple, json!(["a", 1]), json!(["a", "b"])).await;
    }
    let two_tuples = json!({ "items": [{ "type": "integer" }], "prefixItems": [{}] });
    assert_takes(DRAFT_7, two_tuples, json!([1]), json!(["a"])).await;
}

#[tokio::test]
async fn const_counts_in_draft_4() {
    let either = json!({ "oneOf": [{ "const": 1 }, { "type": "string" }] });
    assert_takes(DRAFT_4, either, json!("a"), json!(2)).await;
}

#[tokio::test]
async fn nullable_counts_wherever_a_reference_leads_and_lifts_no_other_rule() {
    for draft in [DRAFT_4, DRAFT_7, DRAFT_2020] {
        assert_takes(draft, json!({ "$ref": "#/components/note" }), Value::Null, json!({})).await;
        let not_root = json!({ "type": "string", "nullable": true, "not": { "enum": ["root"] } });
        assert_takes(draft, not_root, Value::Null, json!("root")).await;
    }
    let text = "#/components/text";
    let both = json!({ "allOf": [{ "$ref": text, "nullable": true }, { "$ref": text }] });
    assert_takes(DRAFT_2020, both, json!("a"), Value::Null).await;
}
