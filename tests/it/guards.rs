//! A guard that someone wrote on a compiled tool holds for what the handler gets.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use toolrack::{
    Answer, Approval, ApprovalRequest, Context, Effects, Error, ErrorKind, Format, Hook, Intercept, Output,
    Rack, Ran, ReplyError, Session, Status, Tool, Verdict, tool,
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

/// The arguments that `note_effects` was given.
static SEEN_BY_EFFECTS: Mutex<Vec<Value>> = Mutex::new(Vec::new());

fn note_effects(arguments: Value, _: &Context) -> Effects {
    SEEN_BY_EFFECTS.lock().unwrap().push(arguments);
    Effects::none()
}

/// Rotates the logs.
#[tool(effects = note_effects)]
async fn rotate(reason: String, #[arg(default = 7)] keep: u8) -> String {
    format!("{reason}: {keep}")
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

#[derive(serde::Deserialize, JsonSchema)]
struct Line {
    #[serde(alias = "title")]
    name: String,
    #[serde(default = "dozen")]
    count: u8,
    #[schemars(extend("maximum" = 500))]
    price: Option<Decimal>,
    #[serde(default)]
    parts: Vec<Line>,
}

fn dozen() -> u8 {
    12
}

/// Orders goods.
#[tool]
async fn order(#[arg(alias = "items")] lines: Vec<Line>, #[arg(default)] rush: bool) -> String {
    let Line { name, count, price, parts } = &lines[0];
    format!("{count} {name} {} {} {rush}", price.is_some(), parts.len())
}

/// Was `amount` before its guard was last read.
#[tool(assess = ask_above_100)]
async fn renamed(total: u64) -> u64 {
    total
}

/// Gives the size of a number.
#[tool]
async fn size(of: i128, also: Option<Vec<i128>>) -> Value {
    json!([of.to_string(), also.map(|all| all.len())])
}

/// Gives the greatest number.
#[tool]
async fn greatest() -> u128 {
    u128::MAX
}

/// Fails for good, by way of a standard error.
#[tool]
async fn charge() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    Err(Error::new("no card").fatal().into_std().into())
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
async fn effects_sees_a_default() {
    assert_eq!(session().await.call("rotate", r#"{"reason":"full"}"#).await.content(), "full: 7");
    let mut seen = SEEN_BY_EFFECTS.lock().unwrap().clone();
    // Other sessions probe the function for the keys that it reads.
    seen.retain(|arguments| arguments["reason"] == "full");
    seen.dedup();
    assert_eq!(seen, [json!({ "reason": "full", "keep": 7 })]);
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

#[tokio::test]
async fn a_bound_on_a_nested_decimal_holds_in_a_preview_too() {
    let session = session().await;
    let arguments = r#"{"lines":[{"name":"a","price":"500.01"}]}"#;
    let refusals =
        [session.call("order", arguments).await, session.preview("order", arguments).await.unwrap_err()];
    for refusal in refusals {
        assert!(refusal.content().contains("`lines[0].price`: expected at most 500"), "{refusal:?}");
    }
}

#[tokio::test]
async fn a_guard_sees_own_names_in_the_place_of_aliases_and_serdes_defaults() {
    let session = session().await;
    let arguments = r#"{"items":[{"title":"egg","parts":[{"title":"yolk","count":1}]}]}"#;
    assert_eq!(session.call("order", arguments).await.content(), "12 egg false 1 false");
    let preview = session.preview("order", arguments).await.unwrap();
    let line = json!({ "name": "egg", "count": 12, "parts": [{ "name": "yolk", "count": 1 }] });
    let seen: Value = serde_json::from_str(preview.arguments()).unwrap();
    assert_eq!(seen, json!({ "lines": [line], "rush": false }));
    let twice = session.call("order", r#"{"lines":[{"title":"a","name":"b"}]}"#).await;
    assert!(twice.content().contains("given twice"), "{twice:?}");
}

#[test]
fn a_tool_lists_the_aliases_of_its_parameters() {
    let schema = json!({ "properties": { "name": { "x-toolrack-aliases": ["title"] }, "age": {} } });
    let tool = Tool::new("greet", "Greets.", schema, async |_, _| Ok(""));
    assert_eq!(tool.aliases(), [("title".to_owned(), "name".to_owned())]);
}

#[tokio::test]
async fn a_compiled_tool_that_writes_tells_of_a_dropped_value() {
    let outcome = session().await.call("order", r#"{"lines":[{"name":"a"}],"rush":null}"#).await;
    assert!(outcome.is_ok() && outcome.content().contains("ran without"), "{outcome:?}");
}

#[tokio::test]
async fn a_guard_that_reads_a_key_which_no_call_has_stops_its_tool() {
    #[derive(serde::Deserialize)]
    struct Old {
        amount: Option<u64>,
    }
    #[derive(serde::Deserialize)]
    struct Nested {
        lines: Option<Vec<Old>>,
    }
    #[derive(serde::Deserialize)]
    struct Either {
        #[serde(alias = "total")]
        amount: Option<u64>,
    }
    let ask = |is_set| if is_set { Verdict::ask("money") } else { Verdict::allow() };
    let line = json!({ "type": "object", "properties": { "total": {} } });
    let schema = json!({ "type": "object", "properties": { "total": {}, "lines": { "type": "array", "items": line } } });
    let tool = |name| Tool::new(name, "Pays.", schema.clone(), async |_, _| Ok("paid"));
    let rack = Rack::builder()
        .tools(Tools)
        .tool(tool("typed").assess(move |old: Old, _| ask(old.amount.is_some())))
        .tool(tool("nested").assess(move |nested: Nested, _| ask(nested.lines.is_some())))
        .tool(tool("paths").effects(|_: Old, _| Effects::none()))
        .tool(tool("either").assess(move |either: Either, _| ask(either.amount.is_some())));
    let session = rack.build().await.unwrap().session().open().await.unwrap();
    for (name, reason) in [
        ("renamed", "`assess` reads `amount`"),
        ("typed", "`assess` reads `amount`"),
        ("nested", "`assess` reads `lines.amount`"),
        ("paths", "`effects` reads `amount`"),
    ] {
        let outcome = session.call(name, r#"{"total":9999}"#).await;
        assert!(outcome.ran() == Ran::No && outcome.content().contains(reason), "{outcome:?}");
    }
    assert_eq!(session.call("either", r#"{"total":9999}"#).await.status(), Status::Denied);
    assert_eq!(session.call("either", "{}").await.content(), "paid");

    let report = Rack::builder().tools(Tools).check().run().await.unwrap().to_string();
    assert!(report.contains("`renamed`: its `assess` reads `amount`"), "{report}");
}

#[tokio::test]
async fn a_wide_integer_is_exact_or_refused_as_an_invalid_argument() {
    let session = session().await;
    for arguments in [r#"{"of":1e16}"#, r#"{"of":100000000000000000000.0}"#, r#"{"of":1,"also":[1e16]}"#] {
        let outcome = session.call("size", arguments).await;
        assert_eq!(outcome.error().map(Error::kind), Some(ErrorKind::InvalidArguments), "{outcome:?}");
        assert!(outcome.content().contains("all its digits"), "{outcome:?}");
    }
    let least = session.call("size", &format!(r#"{{"of":{}}}"#, i128::MIN)).await;
    assert_eq!(least.content(), format!(r#"["{}",null]"#, i128::MIN));
    let written = serde_json::to_string(&session.call("greatest", "{}").await).unwrap();
    assert!(written.contains(&format!(r#""structured":{}"#, u128::MAX)), "{written}");
}

#[tokio::test]
async fn a_fatal_error_reaches_the_host_through_respond_and_a_standard_error() {
    let session = session().await;
    let call =
        |name| json!({ "id": name, "type": "function", "function": { "name": name, "arguments": "{}" } });
    let reply = json!({ "role": "assistant", "tool_calls": [call("quote"), call("charge")] });
    let Err(ReplyError::Fatal { tool, message, messages, .. }) =
        session.respond(Format::OpenAi, &reply).await
    else {
        panic!("the turn was not ended");
    };
    assert_eq!((&*tool, &*message, messages.len()), ("charge", "no card", 2));

    let standard = session.call("charge", "{}").await.into_result().unwrap_err().into_std();
    assert!(Error::within(&standard).is_some_and(Error::is_fatal));
}
