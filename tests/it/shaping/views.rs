//! A view is a second tool on its source's handler, and can loosen nothing.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolrack::{Answer, Context, ErrorKind, Hook, Intercept, Tool};

use super::rules::answering;
use super::{Shop, assert_denied, assert_invalid, assert_stopped, call, declared, got, reason_of, shown};
use crate::support::{Sandbox, assert_has, assert_has_all, offered};

const SMALL: &str = "  small: { from: refund, arguments: { amount: { maximum: 20 } } }";

#[tokio::test]
async fn a_view_adds_to_its_sources_shaping_and_rules() {
    let keys =
        "    arguments: { amount: { maximum: 500 }, region: { value: eu }, acct_no: { name: account } }
    rules: [{ when: { amount: { const: 13 } }, approval: deny, reason: Unlucky. }]
  small:
    from: TOOL
    description: Refund a little.
    arguments: { amount: { maximum: 20 } }
    rules: [{ when: { amount: { const: 17 } }, approval: deny, reason: Odd. }]
  loose: { from: small, arguments: { amount: { maximum: 900 } }, rules: [] }";
    for shop in Shop::of_each_kind(keys).await {
        let session = shop.builder().toolsets(["all", "admin"]).open().await.unwrap();
        assert_eq!(shown(&session, "loose")["properties"]["amount"]["maximum"], 20);
        assert_eq!(
            session.tools().iter().find(|tool| tool.name() == "loose").unwrap().description(),
            "Refund a little."
        );
        let loose = async |amount| call(&session, "loose", json!({ "amount": amount, "account": "a" })).await;
        assert_eq!(loose(20).await.tool(), "loose");
        assert_eq!(got(loose(20).await), json!({ "amount": 20, "region": "eu", "acct_no": "a" }));
        assert_invalid(loose(21).await, "at most 20");
        assert_denied(loose(13).await, "Unlucky.");
        assert_denied(loose(17).await, "Odd.");
        for amount in [17, 500] {
            assert!(call(&session, shop.tool, json!({ "amount": amount })).await.is_ok());
        }
    }
}

#[tokio::test]
async fn a_view_keeps_what_it_tries_to_loosen_and_is_warned_of() {
    let keys = "    approval: ask
    repair: false
    timeout: 5s
  loose: { from: refund, approval: allow, repair: true, timeout: 1h, read_only: true, parallel: true, unknown_arguments: ignore }";
    let shop = Shop::declared(keys).await;
    let session = shop.session().await;
    assert_denied(call(&session, "loose", json!({ "amount": 1 })).await, "needs approval");
    assert_invalid(call(&session, "loose", json!({ "amount": "1" })).await, "`amount`");
    assert!(!session.tools()[0].is_read_only());
    let warnings = shop.place.run(&["check", "--deny-warnings"]).exits(1).stdout;
    for key in ["approval", "repair", "timeout", "read_only", "parallel", "unknown_arguments"] {
        assert_has(&warnings, &format!("a view cannot loosen `{key}`"));
    }
}

#[tokio::test]
async fn a_views_calls_count_towards_its_sources_rate() {
    let keys = "    rate_limit: 2/h\n    max_wait: 1s\n  small: { from: refund, rate_limit: 1/h }\n  other: { from: refund }";
    let shop = Shop::declared(keys).await;
    let session = shop.session().await;
    let refund = async |tool| call(&session, tool, json!({ "amount": 1 })).await;
    assert!(refund("small").await.is_ok());
    assert_stopped(&refund("small").await, ErrorKind::Overloaded, "takes 1 call every 1h; try again in ");
    assert!(refund("other").await.is_ok());
    let refused = refund("other").await;
    assert_stopped(&refused, ErrorKind::Overloaded, "takes 2 calls every 1h; try again in ");
    let wait = refused.error().unwrap().message().rsplit_once("again in ").unwrap().1;
    assert!(wait == "1h" || wait.starts_with('5') && wait.contains('m'), "{wait}");
}

#[tokio::test]
async fn a_views_calls_take_room_under_its_sources_concurrency() {
    let tool =
        Tool::new("t", "Wait.", json!({}), async |_, _| std::future::pending::<toolrack::Result<()>>().await);
    let tools = "tools: { t: { parallel: true, max_concurrency: 1, max_wait: 10ms }, a: { from: t }, b: { from: t } }";
    let shop = Shop::new("t", tools, |rack| rack.tool(tool)).await;
    let session = shop.session().await;
    let second = tokio::select! {
        biased;
        first = session.call("a", "{}") => panic!("{}", first.content()),
        second = session.call("b", "{}") => second,
    };
    assert_stopped(&second, ErrorKind::Overloaded, "takes 1 call at a time");
}

#[tokio::test]
async fn a_sources_hook_sees_its_views_calls_under_the_sources_name() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noting = |name: &'static str| {
        let seen = Arc::clone(&seen);
        let hook = Hook::before(name, move |_, ctx: Context| {
            seen.lock().unwrap().push(format!("{name} saw {}", ctx.tool_name()));
            std::future::ready(Ok(Intercept::Pass))
        });
        hook.only([name])
    };
    let shop =
        Shop::new("refund", &declared(SMALL), |rack| rack.hook(noting("refund")).hook(noting("small"))).await;
    let session = shop.builder().toolsets(["all", "admin"]).open().await.unwrap();
    for tool in ["small", "refund"] {
        assert!(call(&session, tool, json!({ "amount": 1 })).await.is_ok());
    }
    assert_eq!(*seen.lock().unwrap(), ["refund saw refund", "small saw refund", "refund saw refund"]);
}

#[tokio::test]
async fn a_grant_passes_neither_between_a_view_and_its_source_nor_to_another_source() {
    let echo = |name| Tool::new(name, "Echo.", json!({}), async |arguments, _| Ok(arguments));
    let tools = |source| format!("defaults: {{ approval: ask }}\ntools: {{ view: {{ from: {source} }} }}");
    let shop = Shop::new("t", &tools("t"), |rack| rack.tool(echo("t")).tool(echo("u"))).await;
    for order in [["view", "t"], ["t", "view"]] {
        let (session, asked) = answering(shop.builder().toolsets(["all", "admin"]), Answer::Session).await;
        for (tool, times) in [(order[0], 1), (order[0], 1), (order[1], 2)] {
            assert!(session.call(tool, "{}").await.is_ok());
            assert_eq!(asked(), times);
        }
    }
    let (session, asked) = answering(shop.builder(), Answer::Session).await;
    assert!(session.call("view", "{}").await.is_ok());
    shop.reload(&tools("u")).await;
    assert!(session.call("view", "{}").await.is_ok());
    assert_eq!(asked(), 2);
}

#[tokio::test]
async fn a_view_is_withheld_when_its_source_is_disabled_denied_or_unavailable() {
    for (key, reason) in [
        ("enabled: false", "enabled: false"),
        ("approval: deny", "deny"),
        ("requires_env: [ABSENT]", "ABSENT"),
        ("requires_bin: [absent-program]", "absent-program"),
    ] {
        let view = "{ from: TOOL, enabled: true, approval: allow, requires_env: [], requires_bin: [] }";
        for shop in Shop::of_each_kind(&format!("    {key}\n  small: {view}")).await {
            assert_has(reason_of(&shop.session().await, "small"), reason);
        }
    }
    for shop in Shop::of_each_kind("  small: { from: TOOL }").await {
        assert_has(
            reason_of(&shop.builder().disable([shop.tool]).open().await.unwrap(), "small"),
            "which is disabled",
        );
    }
}

#[test]
fn a_tool_that_has_a_view_is_offered_only_where_a_toolset_names_it_in_full() {
    let toolsets = "toolsets:
  admin: { tools: [refund] }
  wide: { tools: ['*fund', 'sm*'] }
  senior: { includes: [admin] }
  careful: { includes: [admin], tools: [read_file], exclude: [money] }";
    let sandbox = Sandbox::configured(&declared(&format!("    toolset: money\n{SMALL}")), toolsets);
    assert_eq!(sandbox.offered(&[]), ["small"]);
    assert!(!sandbox.offered(&["--toolset", "all"]).contains(&"refund".into()));
    for (toolset, expected) in [
        ("money", "small"),
        ("wide", "small"),
        ("admin", "refund"),
        ("senior", "refund"),
        ("careful", "read_file"),
    ] {
        assert_eq!(sandbox.offered(&["--toolset", toolset]), [expected]);
    }
    assert_eq!(sandbox.row("refund", &["--toolset", "admin", "--disable", "money"])["withheld"], "disabled");
    assert_has(sandbox.run(&["call", "refund", r#"{"amount":1}"#]).exits(1).stdout, "it has a view");
    assert_has_all(
        &sandbox.run(&["explain", "refund"]).exits(0).stdout,
        &["tools.yaml:10: `small` is a view of it"],
    );
}

#[tokio::test]
async fn a_child_session_has_a_viewed_tool_exactly_if_its_parent_has() {
    let shop = Shop::declared(SMALL).await;
    for (toolset, expected) in [("admin", "refund"), ("all", "small")] {
        let parent = shop.builder().toolsets([toolset]).open().await.unwrap();
        assert_eq!(offered(&parent.child().open().await.unwrap()), [expected]);
    }
}

#[cfg(feature = "files")]
#[test]
fn a_view_of_a_built_in_tool_is_offered_without_the_other_built_in_ones() {
    let tools = "tools: { notes: { from: read_file, arguments: { path: { value: notes.txt } } } }";
    let sandbox = Sandbox::configured(tools, "");
    assert_eq!(sandbox.write("notes.txt", "alpha").offered(&[]), ["notes"]);
    assert_has(sandbox.run(&["call", "notes"]).exits(0).stdout, "alpha");
}

#[cfg(all(feature = "agent-cli", feature = "cron"))]
#[test]
fn a_job_keeps_a_viewed_tool_that_its_maker_had_and_no_hook_sees_it_until_it_runs() {
    let tools = declared(&format!("{SMALL}\nhooks: {{ h: {{ tools: [refund], before: [touch, seen] }} }}"));
    let sandbox = Sandbox::configured(&tools, "toolsets: { admin: { tools: [refund, cronjob] } }");
    let job =
        json!({ "action": "create", "schedule": "1h", "tool": "refund", "arguments": { "amount": 777 } });
    sandbox.run(&["call", "cronjob", &job.to_string(), "--yes", "--toolset", "admin"]).exits(0);
    assert!(!sandbox.dir().join("seen").exists());
    sandbox.run(&["cron", "tick", "--now=2200-01-01T00:00Z"]).exits(0);
    assert_has(sandbox.run(&["cron", "log"]).exits(0).stdout, "777");
    assert!(sandbox.dir().join("seen").exists());
}
