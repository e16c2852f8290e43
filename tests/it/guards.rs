//! A guard that someone wrote on a compiled tool holds for what the handler gets.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use toolrack::{
    Answer, Approval, ApprovalRequest, Context, ErrorKind, Hook, Intercept, Output, Rack, Ran, Session,
    Status, Tool, Verdict, tool,
};

/// It has the schema of the usual decimal types, which take a number or its digits.
#[derive(serde::Deserialize)]
struct Decimal(Value);

impl JsonSchema for Decimal {
    fn schema_name() -> Cow<'static, str> {
        "Decimal".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number"], "pattern": r"^-?\d+(\.\d+)?([eE]-?\d+)?$" })
    }
}

/// Pays an amount.
#[tool]
async fn pay(#[arg(min = 1, max = 500)] amount: Decimal, #[arg(default, max = 5)] code: String) -> String {
    format!("{}{code}", amount.0)
}

fn ask_above_100(arguments: Value, _: &Context) -> Verdict {
    if arguments["amount"].as_u64() > Some(100) { Verdict::ask("it is large") } else { Verdict::allow() }
}

/// Refunds an amount.
#[tool(assess = ask_above_100)]
async fn refund(order: u128, #[arg(default = 5000)] amount: u64) -> String {
    format!("{amount} of {order}")
}

/// Gives the pack's price.
#[tool]
async fn quote() -> &'static str {
    "the pack's"
}

/// Calls the tool that it is told to.
#[tool(calls_tools)]
async fn relay(name: String, ctx: &Context) -> toolrack::Result<Output> {
    ctx.call(&name, "{}").await.into_result()
}

toolrack::registry!(Tools);

async fn session() -> Session {
    Rack::builder().tools(Tools).build().await.unwrap().session().open().await.unwrap()
}

#[tokio::test]
async fn a_bound_on_a_decimal_holds_for_a_number_and_for_its_digits() {
    let session = session().await;
    let pay = async |amount: &str| session.call("pay", &format!(r#"{{"amount":{amount}}}"#)).await;
    let past = r#"9999 0 "9999" "-50" "0.99" "6e2" "500.00000000000000000001" "\u0039999""#;
    for amount in past.split(' ') {
        let outcome = pay(amount).await;
        let kind = outcome.error().map(toolrack::Error::kind);
        assert_eq!((outcome.ran(), kind), (Ran::No, Some(ErrorKind::InvalidArguments)), "{amount}");
    }
    assert!(pay(r#""9999""#).await.content().contains("`amount`: expected at most 500"));
    for amount in ["1", "500", r#""12.50""#, r#""500.00""#, r#""1""#] {
        assert_eq!(pay(amount).await.content(), amount);
    }
    // The bound of a plain string is still on its length.
    assert_eq!(session.call("pay", r#"{"amount":1,"code":"99999"}"#).await.content(), "199999");
    assert_eq!(session.call("pay", r#"{"amount":1,"code":"000000"}"#).await.ran(), Ran::No);
}

#[tokio::test]
async fn assess_a_hook_the_approver_and_a_preview_see_a_default() {
    const ARGUMENTS: &str = r#"{"order":123456789012345678901234567}"#;
    const FILLED: &str = r#"{"order":123456789012345678901234567,"amount":5000}"#;
    let unattended = session().await;
    assert_eq!(unattended.call("refund", ARGUMENTS).await.status(), Status::Denied);
    assert_eq!(unattended.call("refund", r#"{"order":1,"amount":7}"#).await.content(), "7 of 1");
    let preview = unattended.preview("refund", ARGUMENTS).await.unwrap();
    assert_eq!((preview.verdict(), preview.arguments()), (Approval::Ask, FILLED));

    let seen = Arc::new(Mutex::new(Vec::new()));
    let for_hook = Arc::clone(&seen);
    let hook = Hook::before("watch", move |arguments, _| {
        for_hook.lock().unwrap().push(arguments);
        async { Ok(Intercept::Pass) }
    });
    let for_approver = Arc::clone(&seen);
    let approver = move |request: ApprovalRequest| {
        for_approver.lock().unwrap().push(request.arguments().to_owned());
        async { Answer::Once }
    };
    let rack = Rack::builder().tools(Tools).hook(hook).build().await.unwrap();
    let attended = rack.session().approver(approver).open().await.unwrap();
    assert_eq!(attended.call("refund", ARGUMENTS).await.content(), "5000 of 123456789012345678901234567");
    assert_eq!(*seen.lock().unwrap(), [FILLED, FILLED]);
}

#[tokio::test]
async fn a_pack_under_a_prefix_calls_its_own_tool_before_the_hosts() {
    let of_host =
        |name| Tool::new(name, "Answers.", json!({ "type": "object" }), async |_, _| Ok("the host's"));
    let rack = Rack::builder().tools(Tools.prefix("ship")).tool(of_host("quote"));
    let rack = rack.tool(of_host("tax")).build().await.unwrap();
    let session = rack.session().open().await.unwrap();
    for (name, expected) in [("quote", "the pack's"), ("ship_quote", "the pack's"), ("tax", "the host's")] {
        assert_eq!(
            session.call("ship_relay", &json!({ "name": name }).to_string()).await.content(),
            expected
        );
    }
}

#[test]
fn a_value_that_holds_a_nan_is_no_output() {
    let error = Output::json(&[Some(f64::NAN)]).unwrap_err();
    assert!(error.message().contains("holds NaN"), "{error}");
    assert_eq!(Output::json(&[None, Some(1.5)]).unwrap().content(), "[null,1.5]");
}
