//! Narrowing, defaults, new names and `repair`, on every kind of tool.

use serde_json::{Value, json};

use super::{Shop, assert_invalid, call, got, shown};

#[tokio::test]
async fn a_narrowed_parameter_is_shown_and_checked_so() {
    for shop in
        Shop::of_each_kind("    arguments: { amount: { maximum: 500, description: In euros. } }").await
    {
        let session = shop.session().await;
        let amount = &shown(&session, shop.tool)["properties"]["amount"];
        assert_eq!((&amount["maximum"], &amount["description"]), (&json!(500), &json!("In euros.")));
        for sent in [json!(500), json!("500")] {
            assert_eq!(got(call(&session, shop.tool, json!({ "amount": sent })).await)["amount"], 500);
        }
        for sent in [json!(501), json!("501"), json!(5.01e2)] {
            assert_invalid(call(&session, shop.tool, json!({ "amount": sent })).await, "at most 500");
        }
    }
}

#[tokio::test]
async fn the_tools_own_schema_still_holds() {
    for shop in
        Shop::of_each_kind("    arguments: { region: { enum: [us, asia] }, amount: { type: number } }").await
    {
        let session = shop.session().await;
        assert_eq!(
            got(call(&session, shop.tool, json!({ "amount": 1, "region": "us" })).await)["region"],
            "us"
        );
        for region in ["asia", "eu"] {
            assert_invalid(
                call(&session, shop.tool, json!({ "amount": 1, "region": region })).await,
                "`region`",
            );
        }
        assert_invalid(call(&session, shop.tool, json!({ "amount": 1.5 })).await, "`amount`");
    }
}

#[tokio::test]
async fn a_narrowed_parameter_is_required_unless_its_default_fits() {
    for shop in
        Shop::of_each_kind("    arguments: { region: { enum: [eu] }, acct_no: { maxLength: 4 } }").await
    {
        let session = shop.session().await;
        let schema = shown(&session, shop.tool);
        assert_eq!(schema["required"], json!(["amount", "region", "acct_no"]));
        assert_eq!(schema["properties"]["region"].get("default"), None);
        assert_invalid(
            call(&session, shop.tool, json!({ "amount": 1, "acct_no": "a" })).await,
            "`region`: missing",
        );
        assert_invalid(
            call(&session, shop.tool, json!({ "amount": 1, "region": "eu", "acct_no": null })).await,
            "`acct_no`",
        );
    }
    for shop in Shop::of_each_kind("    arguments: { region: { enum: [us] } }").await {
        let session = shop.session().await;
        assert_eq!(shown(&session, shop.tool)["required"], json!(["amount"]));
        assert_eq!(got(call(&session, shop.tool, json!({ "amount": 1 })).await)["amount"], 1);
    }
}

#[tokio::test]
async fn a_default_is_always_sent_also_for_null() {
    let keys =
        "    arguments: { amount: { default: 5 }, region: { default: eu }, acct_no: { default: 007 } }";
    for shop in Shop::of_each_kind(keys).await {
        let session = shop.session().await;
        let schema = shown(&session, shop.tool);
        assert_eq!(
            (schema.get("required"), &schema["properties"]["region"]["default"]),
            (None, &json!("eu"))
        );
        for sent in [json!({}), json!({ "amount": null, "region": null, "acct_no": null })] {
            assert_eq!(
                got(call(&session, shop.tool, sent).await),
                json!({ "amount": 5, "region": "eu", "acct_no": "007" })
            );
        }
        assert_eq!(got(call(&session, shop.tool, json!({ "region": "us" })).await)["region"], "us");
    }
}

#[tokio::test]
async fn a_renamed_parameter_has_only_its_new_name() {
    let keys = "    unknown_arguments: ignore\n    arguments: { acct_no: { name: account, maxLength: 4 } }";
    for shop in Shop::of_each_kind(keys).await {
        let session = shop.session().await;
        assert!(!shown(&session, shop.tool).to_string().contains("acct_no"));
        let refund = async |arguments| call(&session, shop.tool, arguments).await;
        assert_eq!(
            got(refund(json!({ "amount": 1, "account": "DE12", "other": 1 })).await)["acct_no"],
            "DE12"
        );
        assert_invalid(
            refund(json!({ "amount": 1, "account": "DE12", "acct_no": "x" })).await,
            "write `account`",
        );
        assert_invalid(
            refund(json!({ "amount": 1, "account": "DE123" })).await,
            "`account`: expected a length",
        );
    }
}

#[tokio::test]
async fn two_parameters_can_trade_names() {
    let shop =
        Shop::declared("    arguments: { region: { name: acct_no }, acct_no: { name: region } }").await;
    let outcome =
        call(&shop.session().await, "refund", json!({ "amount": 1, "acct_no": "eu", "region": "DE12" }))
            .await;
    assert_eq!(got(outcome), json!({ "amount": 1, "region": "eu", "acct_no": "DE12" }));
}

#[tokio::test]
async fn without_repair_arguments_arrive_as_sent_or_are_refused() {
    let slips = [
        r#"{"amount":"1"}"#,
        r#"{"amount":1,}"#,
        "{'amount': 1}",
        r#"{"amount":1,"region":"EU"}"#,
        r#"{"amount":1,"region":""}"#,
    ];
    for (keys, is_repaired) in [("    repair: false", false), ("    repair: true", true)] {
        for shop in Shop::of_each_kind(keys).await {
            let session = shop.session().await;
            assert_eq!(got(session.call(shop.tool, r#"{"amount":1}"#).await)["amount"], 1);
            for slip in slips {
                assert_eq!(session.call(shop.tool, slip).await.is_ok(), is_repaired, "{}: {slip}", shop.tool);
            }
        }
    }
    let shop = Shop::declared("    repair: false\n    arguments: { region: { value: eu } }").await;
    let outcome = shop.session().await.call("refund", r#"{"amount":3.0}"#).await;
    assert_eq!(outcome.content().trim(), r#"{"amount":3.0,"region":"eu"}"#);
}

fn taking(amount: Value) -> Value {
    json!({ "type": "object", "properties": { "amount": amount } })
}

#[tokio::test]
async fn a_bound_binds_a_number_in_a_string_and_refuses_other_text() {
    for bound in [
        "{ maximum: 500 }",
        "{ anyOf: [{ const: all }, { maximum: 500 }] }",
        "{ not: { exclusiveMinimum: 500 } }",
    ] {
        let keys = format!("{{ arguments: {{ amount: {bound} }} }}");
        let session =
            Shop::with_schema(taking(json!({ "type": ["string", "number"] })), &keys).await.session().await;
        let pay = async |amount: &str| session.call("t", &format!(r#"{{"amount":{amount}}}"#)).await;
        for amount in ["500", r#""500.00""#, r#""5e2""#] {
            assert!(pay(amount).await.is_ok(), "{bound}: {amount}");
        }
        for amount in r#"501 "501" "6e2" "500.00000000000000000001" 500.00000000000000000001 "$900" "9,000" "NaN" "0x900""#.split(' ') {
            assert!(!pay(amount).await.is_ok(), "{bound}: {amount}");
        }
        assert_eq!(pay(r#""all""#).await.is_ok(), bound.contains("const"));
    }
}

#[tokio::test]
async fn a_value_of_a_type_that_the_keywords_are_not_about_is_refused() {
    let schema = taking(json!({ "type": ["string", "array", "number", "null"] }));
    for keywords in ["pattern: '^1'", "pattern: '^1', maximum: 50"] {
        let keys = format!("{{ arguments: {{ amount: {{ {keywords} }} }} }}");
        let session = Shop::with_schema(schema.clone(), &keys).await.session().await;
        assert_eq!(got(call(&session, "t", json!({ "amount": "12" })).await)["amount"], "12");
        for amount in [json!(["9"]), json!(9), json!(null)] {
            assert_invalid(call(&session, "t", json!({ "amount": amount })).await, "`amount`");
        }
    }
}

#[tokio::test]
async fn a_narrowed_key_inside_a_parameter_is_required_unless_its_default_fits() {
    let limits = json!({ "rows": { "type": "integer", "default": 1000 }, "depth": { "type": "integer", "default": 1 }, "note": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": { "limits": { "type": "object", "properties": limits, "default": {} } } });
    let keys = "{ arguments: { limits: { properties: { rows: { maximum: 10 }, depth: { maximum: 3 } } } } }";
    let session = Shop::with_schema(schema, keys).await.session().await;
    assert_invalid(call(&session, "t", json!({})).await, "`limits`: missing");
    assert_invalid(call(&session, "t", json!({ "limits": {} })).await, "`limits.rows`: missing");
    assert_invalid(call(&session, "t", json!({ "limits": { "rows": 1, "depth": 4 } })).await, "at most 3");
    let sent = json!({ "limits": { "rows": 10, "note": "a" } });
    assert_eq!(got(call(&session, "t", sent.clone()).await), sent);
}

#[tokio::test]
async fn long_arguments_are_shaped_as_short_ones_are() {
    let shop = Shop::declared(
        "    max_output: 100000\n    arguments: { region: { value: eu }, amount: { maximum: 5 } }",
    )
    .await;
    let session = shop.session().await;
    let long = "x".repeat(20_000);
    assert_eq!(got(call(&session, "refund", json!({ "amount": 5, "acct_no": long })).await)["region"], "eu");
    assert_invalid(call(&session, "refund", json!({ "amount": 6, "acct_no": long })).await, "at most 5");
}
