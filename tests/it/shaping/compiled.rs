//! The compiled tools that the other files shape, and what only a compiled tool has.

use serde_json::{Value, json};
use toolrack::{Format, tool};

use super::{Shop, assert_denied, assert_invalid, call, got, shown};

#[toolrack::data]
#[serde(rename_all = "lowercase")]
#[derive(Default)]
enum Region {
    Eu,
    #[default]
    Us,
}

/// Refund an order.
#[tool]
async fn refund(
    amount: i64,
    #[arg(default)] region: Region,
    #[arg(alias = "iban")] acct_no: Option<String>,
) -> Value {
    let mut got = json!({ "amount": amount, "region": region, "acct_no": acct_no });
    got.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    got
}

#[toolrack::data]
#[serde(tag = "action", rename_all = "lowercase")]
enum Request {
    List { limit: Option<u32> },
    Add { title: String, owner: String },
    Remove { id: u32 },
}

/// Keep tickets.
#[tool(title = "Tickets", idempotent, destructive = false)]
async fn tickets(#[arg(flatten)] request: Request) -> Value {
    json!(request)
}

toolrack::registry!(pub(super) Tools);

async fn shop(tools: &str) -> Shop {
    Shop::new("refund", tools, |rack| rack.tools(Tools)).await
}

#[tokio::test]
async fn an_alias_is_no_way_round_a_pin_a_new_name_a_constraint_or_a_rule() {
    let sent = json!({ "amount": 1, "iban": "DE12" });
    for (entry, advice) in [("{ value: FR76 }", "leave it out"), ("{ name: account }", "write `account`")] {
        let tools = format!(
            "tools: {{ refund: {{ unknown_arguments: ignore, arguments: {{ acct_no: {entry} }} }} }}"
        );
        assert_invalid(call(&shop(&tools).await.session().await, "refund", sent.clone()).await, advice);
    }
    let narrowed =
        shop("tools: { refund: { arguments: { acct_no: { pattern: ^FR } } } }").await.session().await;
    assert_invalid(call(&narrowed, "refund", sent.clone()).await, "^FR");
    assert_eq!(
        got(call(&narrowed, "refund", json!({ "amount": 1, "iban": "FR76" })).await)["acct_no"],
        "FR76"
    );

    let ruled =
        shop("tools: { refund: { rules: [{ when: { acct_no: { pattern: ^DE } }, approval: deny }] } }").await;
    assert_denied(call(&ruled.session().await, "refund", sent).await, "`acct_no`");
}

#[tokio::test]
async fn a_pinned_or_narrowed_tag_leaves_only_its_variants() {
    for (entry, sent) in [
        ("{ value: list }", json!({ "limit": 2 })),
        ("{ enum: [list] }", json!({ "action": "list", "limit": 2 })),
    ] {
        let session = shop(&format!("tools: {{ tickets: {{ arguments: {{ action: {entry} }} }} }}"))
            .await
            .session()
            .await;
        let schema = shown(&session, "tickets").to_string();
        assert!(
            schema.contains("limit") && !schema.contains("owner") && !schema.contains("remove"),
            "{schema}"
        );
        assert_eq!(got(call(&session, "tickets", sent).await), json!({ "action": "list", "limit": 2 }));
        assert_invalid(call(&session, "tickets", json!({ "action": "remove", "id": 1 })).await, "`action`");
        assert_invalid(call(&session, "tickets", json!({ "id": 1 })).await, "`id`");
    }
}

#[tokio::test]
async fn what_is_said_of_one_variants_parameter_leaves_the_other_variants_alone() {
    let tools = "tools: { tickets: { arguments: { owner: { value: me }, limit: { default: 5 }, id: { minimum: 10 } } } }";
    let session = shop(tools).await.session().await;
    let tickets = async |arguments| call(&session, "tickets", arguments).await;
    assert_eq!(got(tickets(json!({ "action": "add", "title": "a" })).await)["owner"], "me");
    assert_eq!(got(tickets(json!({ "action": "list" })).await), json!({ "action": "list", "limit": 5 }));
    assert_eq!(got(tickets(json!({ "action": "remove", "id": 10 })).await)["id"], 10);
    assert_invalid(tickets(json!({ "action": "remove", "id": 9 })).await, "at least 10");
}

#[tokio::test]
async fn hints_come_from_the_attribute_and_yaml_overrides_them() {
    for (tools, title, is_idempotent, is_destructive) in [
        ("", "Tickets", true, false),
        ("tools: { tickets: { title: Issues, idempotent: no, destructive: yes } }", "Issues", false, true),
    ] {
        let listed = shop(tools).await.session().await.definitions(Format::Mcp);
        let tickets = listed.iter().find(|tool| tool["name"] == "tickets").unwrap();
        assert_eq!(tickets["title"], title);
        assert_eq!(tickets["annotations"]["idempotentHint"], is_idempotent);
        assert_eq!(tickets["annotations"]["destructiveHint"], is_destructive);
    }
}
