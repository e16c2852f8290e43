//! What a function's signature becomes: its schema, its arguments and its result.

// The expansion must not trouble a crate with strict lints.
#![deny(clippy::pedantic, clippy::nursery, unused, unused_qualifications, unused_results, rust_2018_idioms)]
#![allow(clippy::unused_async, clippy::needless_pass_by_value, clippy::unnecessary_wraps)]

use std::path::Path;

use serde_json::{Value, json};
use toolrack::{
    Context, Dialect, Error, ErrorKind, Format, Outcome, Output, Rack, Ran, Session, Settings, State, tool,
};

#[toolrack::data]
struct Address {
    /// Street and number.
    street: String,
    #[schemars(range(max = 99))]
    floor: Option<u8>,
}

#[toolrack::data]
#[serde(rename_all = "lowercase")]
enum Speed {
    /// Within a week.
    Slow,
    /// Tomorrow.
    Fast,
}

#[toolrack::data]
struct Menu {
    items: Vec<Self>,
}

#[toolrack::data]
#[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
enum Op {
    Add { text: String },
    Drop { id: u32 },
}

#[toolrack::data]
#[derive(Default)]
#[serde(default)]
struct Units {
    metric: bool,
}

struct Orders(u32);

/// No parameters.
#[tool]
const fn uptime() -> u32 {
    42
}

/// Ship a parcel.
///
/// It cannot be
/// called back.
/// - Weigh it.
#[tool]
async fn ship(
    /// Where to.
    to: Address,
    speed: Speed,
    note: Option<String>,
) -> Address {
    let _ = (speed, note);
    to
}

/// Defaults and bounds.
#[tool]
async fn page(
    #[arg(default = 3, min = 1, max = 14)] days: u8,
    #[arg(default = "en", max = 5, pattern = r"^\w+$")] language: &str,
    #[arg(default, max = 2, name = "tag")] tags: &[String],
    #[arg(default = ".")] folder: &Path,
    page: Option<u32>,
) -> String {
    format!("{days} {language} {tags:?} {} {page:?}", folder.display())
}

/// Types that providers stumble on.
#[tool]
async fn awkward(
    extra: Value,
    retries: u8,
    menu: Option<Menu>,
    home: Option<url::Url>,
    from: Option<Address>,
) -> Value {
    json!([extra, retries, menu, home, from])
}

/// A tagged enum as the arguments.
#[tool]
async fn edit(#[arg(flatten)] op: Op, dry_run: Option<bool>) -> String {
    match op {
        Op::Add { text } => format!("add {text} {dry_run:?}"),
        Op::Drop { id } => format!("drop {id} {dry_run:?}"),
    }
}

/// Injected parameters.
#[tool]
async fn orders(ctx: &Context, n: u32, orders: State<Orders>, units: Settings<Units>) -> String {
    format!("{} {} {}", ctx.tool_name(), n + orders.0, units.metric)
}

type Parsed = Result<u8, std::num::ParseIntError>;

/// A `Result` behind an alias.
#[tool]
async fn aliased(text: &str) -> Parsed {
    text.parse()
}

/// A `Result` in a `Result`.
#[tool]
async fn nested() -> toolrack::Result<Result<u8, String>> {
    Ok(Err("inner".into()))
}

/// Fails in private.
#[tool]
fn secretive() -> toolrack::Result<()> {
    Err(Error::internal("password hunter2 rejected").retryable().fatal())
}

/// Borrows its result.
#[tool]
async fn first_word(text: &str) -> &str {
    text.split(' ').next().unwrap_or_default()
}

/// A picture.
#[tool]
async fn chart() -> Output {
    Output::text("chart").with_image("image/png", [1, 2, 3])
}

/// A result with no name, and a large future.
#[tool]
async fn opaque() -> impl serde::Serialize {
    let large = [7_u8; 8000];
    tokio::task::yield_now().await;
    (large[0], large.len())
}

toolrack::registry!(Tools);

async fn session() -> Session {
    let rack = Rack::builder().tools(Tools).state(Orders(10)).build().await.unwrap();
    rack.session().open().await.unwrap()
}

async fn call(name: &str, arguments: Value) -> Outcome {
    session().await.call(name, &arguments.to_string()).await
}

async fn shown(name: &str, format: Format) -> Value {
    session().await.definitions(format).into_iter().find(|tool| tool["name"] == name).unwrap()
}

async fn schema(name: &str) -> Value {
    shown(name, Format::Anthropic).await["input_schema"].take()
}

#[tokio::test]
async fn a_tool_without_parameters_has_an_empty_object_schema_and_takes_blank_arguments() {
    assert_eq!(schema("uptime").await, json!({ "type": "object", "properties": {} }));
    for blank in ["", " ", "null", "{}"] {
        assert_eq!(session().await.call("uptime", blank).await.content(), "42");
    }
}

#[tokio::test]
async fn types_and_doc_comments_become_the_schema() {
    let tool = shown("ship", Format::Anthropic).await;
    assert_eq!(tool["description"], "Ship a parcel.\n\nIt cannot be called back.\n- Weigh it.");
    let Value::Object(properties) = &tool["input_schema"]["properties"] else { panic!("{tool}") };
    assert_eq!(tool["input_schema"]["required"], json!(["to", "speed"]));
    assert_eq!(properties["to"]["description"], "Where to.");
    assert_eq!(
        properties["to"]["properties"]["street"],
        json!({ "type": "string", "description": "Street and number." })
    );
    assert_eq!(properties["speed"]["enum"], json!(["slow", "fast"]));
    assert!(properties["speed"]["description"].as_str().unwrap().contains("Tomorrow"));
    assert_eq!(properties["note"], json!({ "type": "string" }));
}

#[tokio::test]
async fn awkward_types_are_shown_plainly() {
    let schema = schema("awkward").await;
    assert_eq!(schema["properties"]["retries"], json!({ "type": "integer", "minimum": 0, "maximum": 255 }));
    assert!(schema["properties"]["extra"].is_object());
    assert!(!schema.to_string().contains("$ref") && !schema.to_string().contains("$defs"));

    let (_, notices) = session().await.definitions_in(Format::OpenAi, Dialect::Plain);
    assert_eq!(notices.iter().map(toolrack::Notice::tool).collect::<Vec<_>>(), [Some("awkward")]);
}

#[tokio::test]
async fn what_a_dialect_hides_is_still_enforced() {
    let refused = call("awkward", json!({ "extra": 1, "retries": 1, "home": "not a url" })).await;
    assert!(refused.content().contains("`home`: expected text in the format `uri`"), "{refused:?}");
    let deep =
        json!({ "items": [{ "items": [{ "items": [{ "items": [{ "items": [{ "item": [] }] }] }] }] }] });
    let refused = call("awkward", json!({ "extra": 1, "retries": 1, "menu": deep })).await;
    assert!(refused.content().contains(".item`: unknown key; did you mean `items`?"), "{refused:?}");
}

#[tokio::test]
async fn nested_bounds_and_nested_unknown_keys_are_refused_on_the_direct_path_too() {
    let ctx = Context::test();
    for (to, problem) in [
        (json!({ "street": "x", "floor": 100 }), "`to.floor`: expected at most 99"),
        (json!({ "street": "x", "flor": 1 }), "`to.flor`: unknown key"),
    ] {
        let arguments = json!({ "to": to, "speed": "fast" });
        let direct = Tools.call("ship", &arguments.to_string(), &ctx).await.unwrap_err();
        let outcome = call("ship", arguments).await;
        assert!(direct.message().contains(problem) && outcome.content().contains(problem), "{direct}");
        assert_eq!((outcome.ran(), outcome.error().unwrap().kind()), (Ran::No, ErrorKind::InvalidArguments));
    }
    assert!(Tools.call("page", r#"{"days":15}"#, &ctx).await.is_err());
}

#[tokio::test]
async fn defaults_fill_in_and_bounds_follow_the_type() {
    let properties = schema("page").await["properties"].take();
    assert_eq!(properties["days"], json!({ "type": "integer", "minimum": 1, "maximum": 14, "default": 3 }));
    assert_eq!(
        (&properties["language"]["maxLength"], &properties["tag"]["maxItems"]),
        (&json!(5), &json!(2))
    );
    assert_eq!(properties["page"]["type"], "integer");

    let unused = call("page", json!({ "days": null, "page": null })).await;
    assert_eq!(unused.content().lines().next(), Some("3 en [] . None"));
    let given = json!({ "days": 1, "language": "nb", "tag": "a", "folder": "/x", "page": 2 });
    assert_eq!(call("page", given).await.content(), r#"1 nb ["a"] /x Some(2)"#);
    assert!(call("page", json!({ "language": "a b" })).await.content().contains(r"the pattern ^\w+$"));
}

#[tokio::test]
async fn a_value_that_the_schema_takes_and_the_type_cannot_hold_is_refused_with_its_path() {
    let outcome = call("page", json!({ "page": 5_000_000_000_u64 })).await;
    assert_eq!(outcome.ran(), Ran::No);
    assert!(
        outcome.content().contains("`page`: invalid value: integer `5000000000`, expected u32"),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn a_tagged_enum_is_one_root_object_and_each_variant_keeps_its_own_rules() {
    let schema = schema("edit").await;
    assert_eq!((&schema["type"], &schema["oneOf"]), (&json!("object"), &Value::Null));
    assert_eq!(schema["properties"]["op"]["enum"], json!(["add", "drop"]));

    assert_eq!(
        call("edit", json!({ "id": 1, "dry_run": true, "op": "drop" })).await.content(),
        "drop 1 Some(true)"
    );
    let as_strict_mode_sends = json!({ "op": "add", "text": "x", "id": null, "dry_run": null });
    assert_eq!(call("edit", as_strict_mode_sends).await.content().lines().next(), Some("add x None"));
    for (arguments, problem) in [
        (json!({ "op": "drop" }), "- `id`: missing; expected an integer"),
        (json!({ "op": "dorp" }), r#"- `op`: expected "add" or "drop", got "dorp"; did you mean `drop`?"#),
        (json!({ "id": 1 }), r#"- `op`: missing; expected "add" or "drop""#),
    ] {
        assert_eq!(call("edit", arguments).await.content(), format!("Error: invalid arguments:\n{problem}"));
    }
}

#[tokio::test]
async fn injected_parameters_are_hidden_and_cannot_be_sent() {
    assert_eq!(schema("orders").await["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["n"]);
    assert_eq!(call("orders", json!({ "n": 1 })).await.content(), "orders 11 false");
    assert!(call("orders", json!({ "n": 1, "ctx": {} })).await.content().contains("`ctx`: unknown key"));
}

#[tokio::test]
async fn a_tool_is_still_a_function_that_a_test_can_call() {
    let text =
        orders(&Context::test(), 1, State::new(Orders(2)), Settings::new(Units { metric: true })).await;
    assert_eq!(text, "test 3 true");
}

#[tokio::test]
async fn an_err_never_passes_as_a_value() {
    assert_eq!(call("aliased", json!({ "text": "7" })).await.structured(), Some(json!(7)));
    let failed = call("aliased", json!({ "text": "x" })).await;
    assert_eq!((failed.content(), failed.ran()), ("Error: invalid digit found in string", Ran::Yes));
    assert!(failed.error().unwrap().downcast_ref::<std::num::ParseIntError>().is_some());
    assert_eq!(call("nested", json!({})).await.error().unwrap().kind(), ErrorKind::Failed);
}

#[tokio::test]
async fn an_internal_error_is_kept_from_the_model_but_not_from_the_host() {
    let outcome = call("secretive", json!({})).await;
    let error = outcome.error().unwrap();
    assert!(!json!(outcome).to_string().contains("hunter2"));
    assert_eq!(error.source().unwrap().to_string(), "password hunter2 rejected");
    assert!(error.is_retryable() && error.is_fatal());
}

#[tokio::test]
async fn text_stays_text_and_a_value_is_structured_with_its_schema() {
    let text = call("first_word", json!({ "text": "\"quoted\" word" })).await;
    assert_eq!((text.content(), text.structured()), ("\"quoted\"", None));
    assert_eq!(call("opaque", json!({})).await.structured(), Some(json!([7, 8000])));
    assert_eq!(call("chart", json!({})).await.media()[0].data(), [1, 2, 3]);

    assert_eq!(shown("ship", Format::Mcp).await["outputSchema"]["properties"]["street"]["type"], "string");
    assert_eq!(shown("first_word", Format::Mcp).await.get("outputSchema"), None);
}

#[test]
fn one_large_future_does_not_enlarge_every_call() {
    let ctx = Context::test();
    assert!(size_of_val(&Tools.call("uptime", "", &ctx)) < 1000);
}
