//! Verdicts by value, and what approvers, grants and reloads make of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use toolrack::{
    Answer, Approval, ApprovalRequest, Context, ErrorKind, Hook, Intercept, Session, SessionBuilder, Tool,
    Verdict,
};

use super::{Shop, assert_denied, assert_stopped, call, declared, got, refund_schema};

const TIERS: &str = "    rules:
      - { when: { amount: { exclusiveMinimum: 100 } }, approval: ask, reason: Over 100 euros. }
      - { when: { amount: { exclusiveMinimum: 1000 }, region: { const: us } }, approval: deny, reason: Too much. }";

async fn verdict(session: &Session, tool: &str, arguments: impl ToString) -> Approval {
    session.preview(tool, &arguments.to_string()).await.unwrap().verdict()
}

/// Opens a session whose approver always gives `answer`, with the count of its answers.
pub(super) async fn answering(builder: SessionBuilder, answer: Answer) -> (Session, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&count);
    let approver = move |_: ApprovalRequest| {
        counted.fetch_add(1, Ordering::Relaxed);
        std::future::ready(answer.clone())
    };
    (builder.approver(approver).open().await.unwrap(), move || count.load(Ordering::Relaxed))
}

#[tokio::test]
async fn a_rule_fires_when_all_of_its_parameters_fit_and_the_strictest_wins() {
    for shop in Shop::of_each_kind(TIERS).await {
        let unattended = shop.session().await;
        let willing = shop.builder().assume_yes(true).open().await.unwrap();
        assert_eq!(got(call(&unattended, shop.tool, json!({ "amount": 100 })).await)["amount"], 100);
        for asked in
            [json!({ "amount": 101 }), json!({ "amount": "101" }), json!({ "amount": 1001, "region": "eu" })]
        {
            let outcome = call(&unattended, shop.tool, asked.clone()).await;
            assert!(!outcome.content().contains("approval: allow"), "{}", outcome.content());
            assert_denied(outcome, "it needs approval (Over 100 euros.)");
            assert!(call(&willing, shop.tool, asked).await.is_ok());
        }
        // The schema's default counts, whether it is sent or not.
        for region in [json!("us"), json!("US"), json!(null), json!("")] {
            assert_denied(
                call(&willing, shop.tool, json!({ "amount": 1001, "region": region })).await,
                "Too much.",
            );
        }
        assert_denied(call(&willing, shop.tool, json!({ "amount": 1001 })).await, "Too much.");
    }
}

#[tokio::test]
async fn a_rule_judges_pins_defaults_and_renamed_parameters_by_their_original_names() {
    let keys = "    arguments: { amount: { name: euros, default: 500 }, region: { value: eu } }
    rules: [{ when: { amount: { minimum: 500 }, region: { const: eu } }, approval: deny }]";
    for shop in Shop::of_each_kind(keys).await {
        let session = shop.session().await;
        assert_eq!(verdict(&session, shop.tool, json!({ "euros": 499 })).await, Approval::Allow);
        assert_eq!(verdict(&session, shop.tool, json!({ "euros": 500 })).await, Approval::Deny);
        assert_eq!(verdict(&session, shop.tool, json!({})).await, Approval::Deny);
    }
}

#[tokio::test]
async fn no_spelling_of_a_number_escapes_a_rule() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": ["string", "number"] } }, "required": ["n"] });
    for (when, fires, passes) in [
        (
            "{ exclusiveMinimum: 100 }",
            r#"101 "101" "1.01e2" "$900" "1_000" 100.00000000000000000001"#,
            r#"100 "100" "-900""#,
        ),
        ("{ type: number, minimum: 100 }", r#"100 "100" "$900""#, r#"99 "99""#),
        ("{ not: { maximum: 100 } }", r#"101 "101" "$900""#, r#"100 "100""#),
        ("{ anyOf: [{ const: all }, { minimum: 100 }] }", r#""all" "100" "1_000""#, r#"99 "99""#),
        ("{ enum: [7, '8'] }", r#"7 7.0 "7" 8 "8""#, r#"9 "9" "seven""#),
    ] {
        let keys = format!("{{ rules: [{{ when: {{ n: {when} }}, approval: deny }}] }}");
        let session = Shop::with_schema(schema.clone(), &keys).await.session().await;
        for (values, is_run) in [(fires, false), (passes, true)] {
            for n in values.split(' ') {
                assert_eq!(
                    session.call("t", &format!(r#"{{"n":{n}}}"#)).await.is_ok(),
                    is_run,
                    "{when}: {n}"
                );
            }
        }
    }
}

#[tokio::test]
async fn a_default_inside_a_parameter_counts_and_one_item_of_a_list_is_enough_for_contains() {
    let options = json!({ "type": "object", "properties": { "force": { "type": "boolean", "default": true } }, "default": {} });
    let schema =
        json!({ "type": "object", "properties": { "options": options, "paths": { "type": "array" } } });
    let keys = "{ rules: [
        { when: { options: { properties: { force: { const: true } }, required: [force] } }, approval: ask },
        { when: { paths: { contains: { pattern: ^/etc } } }, approval: deny } ] }";
    let session = Shop::with_schema(schema, keys).await.session().await;
    for (sent, expected) in [
        (json!({}), Approval::Ask),
        (json!({ "options": {} }), Approval::Ask),
        (json!({ "options": { "force": false }, "paths": ["a"] }), Approval::Allow),
        (json!({ "paths": ["a", "/etc/x"] }), Approval::Deny),
        (json!({ "paths": "/etc/x" }), Approval::Deny),
    ] {
        assert_eq!(verdict(&session, "t", &sent).await, expected, "{sent}");
    }
}

#[tokio::test]
async fn what_a_hook_or_an_approver_makes_of_a_call_meets_the_rules() {
    const LARGE: &str = r#"{"amount":1001}"#;
    let hook = Hook::before("h", async |_, _| Ok(Intercept::Rewrite(LARGE.into())));
    let hooked = Shop::new("refund", &declared(TIERS), |rack| rack.hook(hook)).await;
    assert_denied(call(&hooked.session().await, "refund", json!({ "amount": 1 })).await, "Too much.");

    let shop = Shop::declared(TIERS).await;
    let (edited, _) = answering(shop.builder(), Answer::Edit(LARGE.into())).await;
    assert_denied(call(&edited, "refund", json!({ "amount": 101 })).await, "Too much.");

    let (later, _) = answering(shop.builder(), Answer::Later).await;
    let batch = later.run([toolrack::Call::new("c", "refund", r#"{"amount":101}"#)]).await;
    let mut pending = batch.pending().unwrap().clone();
    assert!(pending.answer(0, Answer::Edit(LARGE.into())));
    assert_denied(later.resume(pending).await.unwrap().outcomes()[0].clone(), "Too much.");
}

#[tokio::test]
async fn a_wide_grant_answers_for_no_rule() {
    let tool = Tool::new("refund", "Refund.", refund_schema(), async |arguments, _| Ok(arguments));
    let tool = tool.assess(|_: Value, _: &Context| Verdict::ask("it is money").with_rule("any refund"));
    let shop = Shop::new("refund", &format!("tools:\n  refund:\n{TIERS}"), |rack| rack.tool(tool)).await;
    let (session, asked) = answering(shop.builder(), Answer::Session).await;
    for (amount, times) in [(1, 1), (2, 1), (101, 2), (101, 2), (102, 3)] {
        assert!(call(&session, "refund", json!({ "amount": amount })).await.is_ok());
        assert_eq!(asked(), times, "{amount}");
    }
    assert_denied(call(&session, "refund", json!({ "amount": 1001 })).await, "Too much.");
}

#[tokio::test]
async fn a_rule_that_a_reload_brings_denies_what_was_granted_and_what_is_being_approved() {
    let shop = Arc::new(Shop::declared("    approval: ask").await);
    let (granted, _) = answering(shop.builder(), Answer::Session).await;
    assert!(call(&granted, "refund", json!({ "amount": 1001 })).await.is_ok());

    let reloaded = Arc::clone(&shop);
    let reloading = move |_| {
        let shop = Arc::clone(&reloaded);
        async move {
            shop.reload(&declared(TIERS)).await;
            Answer::Once
        }
    };
    let waiting = shop.builder().approver(reloading).open().await.unwrap();
    for session in [waiting, granted] {
        assert_denied(call(&session, "refund", json!({ "amount": 1001 })).await, "Too much.");
    }
}

#[tokio::test]
async fn new_shaping_counts_from_the_next_call_and_stops_one_that_waits() {
    let shop = Arc::new(Shop::declared("    approval: ask").await);
    let reloaded = Arc::clone(&shop);
    let reloading = move |_| {
        let shop = Arc::clone(&reloaded);
        async move {
            shop.reload(&declared("    arguments: { region: { value: eu } }")).await;
            Answer::Once
        }
    };
    let session = shop.builder().approver(reloading).open().await.unwrap();
    assert_stopped(
        &call(&session, "refund", json!({ "amount": 1 })).await,
        ErrorKind::NotOffered,
        "changed while it waited",
    );
    assert_eq!(got(call(&session, "refund", json!({ "amount": 1 })).await)["region"], "eu");
}
