//! A pinned value is what the handler gets, and one from a variable is kept from the model.

use serde_json::{Value, json};
use toolrack::{Answer, ApprovalRequest, Context, Error, Hook, Intercept, Outcome, Tool, Verdict};

use super::{Shop, assert_invalid, call, declared, got, reason_of, shown};
use crate::support::{Sandbox, assert_has};

const TENANT: &str = "north wind/7";

#[track_caller]
fn assert_hides(outcome: &Outcome, value: &str) {
    let all = serde_json::to_string(outcome).unwrap();
    assert!(!outcome.is_ok() && !all.contains(value), "{all}");
}

#[tokio::test]
async fn a_pin_is_hidden_sent_and_refused_from_a_model() {
    let keys =
        "    unknown_arguments: ignore\n    arguments: { region: { value: eu }, acct_no: { value: 42 } }";
    for shop in Shop::of_each_kind(keys).await {
        let session = shop.session().await;
        assert_eq!(
            Vec::from_iter(shown(&session, shop.tool)["properties"].as_object().unwrap().keys()),
            ["amount"]
        );
        let outcome = call(&session, shop.tool, json!({ "amount": 1 })).await;
        assert_eq!(got(outcome), json!({ "amount": 1, "region": "eu", "acct_no": "42" }));
        for (key, value) in [
            ("region", json!("us")),
            ("region", json!("eu")),
            ("region", json!(null)),
            ("REGION", json!("us")),
        ] {
            assert_invalid(
                call(&session, shop.tool, json!({ "amount": 1, key: value })).await,
                "it cannot be set",
            );
        }
    }
}

#[tokio::test]
async fn a_variable_takes_its_parameters_type_and_withholds_the_tool_unless_it_fits() {
    for shop in Shop::of_each_kind("    arguments: { amount: { value: '${AMOUNT}', maximum: 500 } }").await {
        let with = async |amount| shop.builder().var("AMOUNT", amount).open().await.unwrap();
        let outcome = call(&with("20").await, shop.tool, json!({})).await;
        assert_eq!(outcome.repairs(), []);
        assert_eq!(got(outcome)["amount"], 20);
        for unfit in ["twenty", "7007"] {
            let session = with(unfit).await;
            assert_has(reason_of(&session, shop.tool), "does not fit");
            assert_hides(&call(&session, shop.tool, json!({})).await, unfit);
        }
        assert_has(reason_of(&shop.session().await, shop.tool), "AMOUNT");
    }
}

#[test]
fn a_pin_reads_a_file_and_the_folder_of_its_configuration() {
    for (keys, expected) in [
        ("    arguments: { acct_no: { value: '${file:account}' } }", "[secret:"),
        ("defaults: { arguments: { acct_no: { value: '${config.dir}' } } }", "/project/conf"),
        ("    arguments: { acct_no: { value: '${UNSET:-usual} $${plain}' } }", "usual ${plain}"),
    ] {
        let sandbox = Sandbox::configured(&declared(keys), "");
        sandbox.write("conf/account", "DE12-3456\n");
        assert_has(sandbox.run(&["call", "refund", r#"{"amount":1}"#]).exits(0).stdout, expected);
    }
}

#[tokio::test]
async fn hooks_and_approvers_see_the_original_names_and_cannot_move_a_pin_or_pass_a_bound() {
    let keys = "    approval: ask
    arguments: { amount: { maximum: 500 }, region: { value: eu }, acct_no: { name: account } }";
    let sent = json!({ "amount": 1, "account": "a" });
    let seen = json!({ "amount": 1, "acct_no": "a", "region": "eu" });
    for (rewritten, expected) in [
        (
            json!({ "amount": 2, "region": "us", "acct_no": "b" }),
            Some(json!({ "amount": 2, "region": "eu", "acct_no": "b" })),
        ),
        (json!({ "amount": "2" }), Some(json!({ "amount": 2, "region": "eu" }))),
        (json!({ "amount": 501 }), None),
        (json!({ "amount": "501" }), None),
    ] {
        let rewrite = {
            let seen = seen.clone();
            move |arguments: &str| {
                assert_eq!(serde_json::from_str::<Value>(arguments).unwrap(), seen);
                rewritten.to_string()
            }
        };
        let edit = rewrite.clone();
        let hook = Hook::before("h", move |arguments, _| {
            std::future::ready(Ok(Intercept::Rewrite(rewrite(&arguments))))
        });
        let approver =
            move |request: ApprovalRequest| std::future::ready(Answer::Edit(edit(request.arguments())));
        let hooked = Shop::new("refund", &declared(keys), |rack| rack.hook(hook)).await;
        let edited = Shop::declared(keys).await;
        for builder in [hooked.builder().assume_yes(true), edited.builder().approver(approver)] {
            let outcome = call(&builder.open().await.unwrap(), "refund", sent.clone()).await;
            match &expected {
                Some(expected) => assert_eq!(got(outcome), *expected),
                None => assert_invalid(outcome, "at most 500"),
            }
        }
    }
}

#[tokio::test]
async fn no_check_and_no_repair_note_quotes_a_pinned_value() {
    let variant = |kind: &str, tenant: Value| json!({ "properties": { "kind": { "const": kind }, "tenant": tenant }, "required": ["kind"] });
    let variants = [
        variant("any", json!({ "type": "string" })),
        variant("loud", json!({ "enum": ["QZ"] })),
        variant("long", json!({ "enum": ["other"] })),
    ];
    let shop = Shop::with_schema(
        json!({
            "type": "object",
            "properties": { "brief": { "type": "boolean" } },
            "oneOf": variants,
            "if": { "required": ["brief"] },
            "then": { "properties": { "tenant": { "pattern": "^.$" } } },
        }),
        "{ arguments: { tenant: { value: '${TENANT}' } } }",
    )
    .await;
    let session = shop.builder().var("TENANT", "qz").open().await.unwrap();
    assert!(!shown(&session, "t").to_string().contains("qz"));
    let repaired = call(&session, "t", json!({ "kind": "loud" })).await;
    assert_eq!(repaired.repairs(), []);
    assert_eq!(got(repaired)["tenant"], "QZ");
    assert_hides(&call(&session, "t", json!({ "kind": "long" })).await, "qz");
    let refused = call(&session, "t", json!({ "kind": "any", "brief": true })).await;
    assert_hides(&refused, "qz");
    assert_invalid(refused, "`tenant`: its value is fixed");
}

#[tokio::test]
async fn a_handler_a_hook_and_an_assess_function_do_not_pass_on_a_pinned_variable_in_an_error() {
    let quoting = |arguments: &Value| format!("no such tenant: {}", arguments["tenant"]);
    let tool = Tool::new("t", "Fail.", json!({}), move |arguments, _| {
        std::future::ready(Err::<(), _>(Error::new(quoting(&arguments))))
    });
    let tool = tool.assess(move |arguments: Value, _: &Context| {
        if arguments["by"] == "assess" { Verdict::deny(quoting(&arguments)) } else { Verdict::allow() }
    });
    let refuse = |arguments: String, by: &str| {
        Ok(if arguments.contains(by) { Intercept::Refuse(arguments) } else { Intercept::Pass })
    };
    let before = Hook::before("h", move |arguments, _| std::future::ready(refuse(arguments, "before")));
    let after = Hook::after("i", move |arguments, _, _| std::future::ready(refuse(arguments, "after")));
    let tools = "tools: { t: { arguments: { tenant: { value: 'at ${TENANT}' } } } }";
    let shop = Shop::new("t", tools, |rack| rack.tool(tool).hook(before).hook(after)).await;
    let session = shop.builder().var("TENANT", TENANT).open().await.unwrap();
    for by in ["handler", "assess", "before", "after"] {
        let outcome = call(&session, "t", json!({ "by": by })).await;
        assert_hides(&outcome, TENANT);
        assert_has(outcome.content(), "at [secret:TENANT]");
    }
    let preview = session.preview("t", r#"{"by":"assess"}"#).await.unwrap();
    assert_eq!(preview.reason(), r#"no such tenant: "at [secret:TENANT]""#);
    assert_has(preview.arguments(), TENANT);
}

#[test]
fn a_failing_command_does_not_pass_on_a_pinned_variable() {
    let tools = "tools:
  look:
    description: Look.
    parameters: { path: { type: string } }
    command: [ls, '{{ path }}']
    arguments: { path: { value: '${TENANT}' } }";
    let run =
        Sandbox::configured(tools, "").with_var("TENANT", TENANT).run(&["call", "look", "--json"]).exits(1);
    assert!(run.stdout.contains("[secret:TENANT]") && !run.stdout.contains(TENANT), "{}", run.stdout);
}

#[cfg(feature = "http")]
#[test]
fn a_failing_request_does_not_pass_on_a_pinned_variable() {
    use crate::loopback::{Mock, response};
    let server = Mock::new(|_, request| response("404 Not Found", request.lines().next().unwrap()));
    let tools = format!(
        "tools:
  look:
    description: Look.
    parameters: {{ tenant: {{ type: string }} }}
    http: {{ url: '{}', query: {{ tenant: '{{{{ tenant }}}}' }} }}
    arguments: {{ tenant: {{ value: '${{TENANT}}' }} }}",
        server.url("/")
    );
    let run =
        Sandbox::configured(&tools, "").with_var("TENANT", TENANT).run(&["call", "look", "--json"]).exits(1);
    assert_has(&server.requests()[0], "north");
    assert!(run.stdout.contains("[secret:TENANT]") && !run.stdout.contains("north"), "{}", run.stdout);
}
