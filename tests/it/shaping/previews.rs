//! A dry run goes the way of a real call, as far as its verdict.

use serde_json::{Value, json};
use toolrack::{Approval, Context, Hook, Intercept, Rack, Tool};

use super::{declared, dry_run};
use crate::support::{Sandbox, assert_has, opened};

/// With a hook that notes its input in `seen`, and prints the file `answer`.
fn hooked(keys: &str, answer: &str) -> Sandbox {
    let hook = "hooks: { h: { before: [sh, -c, 'cat >seen; cat answer'] } }";
    let sandbox = Sandbox::configured(&declared(&format!("{keys}\n{hook}")), "");
    sandbox.write("answer", answer);
    sandbox
}

#[test]
fn a_hooks_refusal_is_a_denial_in_the_words_of_the_real_call() {
    let sandbox = hooked("", r#"{"refuse":"not today"}"#);
    let preview = dry_run(&sandbox, "refund", json!({ "amount": 1 }));
    assert_eq!(preview["verdict"], "deny");
    assert_eq!(preview["reason"], "the hook `h` refused it: not today");
    let seen = || serde_json::from_str::<Value>(&sandbox.read("seen")).unwrap();
    assert_eq!(seen()["dry_run"], true);

    let real = sandbox.run(&["call", "refund", r#"{"amount":1}"#]).exits(1);
    assert_has(real.stdout, preview["reason"].as_str().unwrap());
    assert_eq!(seen().get("dry_run"), None);
}

#[test]
fn what_a_hook_rewrites_is_checked_judged_and_shown() {
    let rule = "    rules: [{ when: { amount: { minimum: 100 } }, approval: ask, reason: Large. }]";
    let sandbox = hooked(rule, r#"{"arguments":{"amount":300}}"#);
    let preview = dry_run(&sandbox, "refund", json!({ "amount": 1 }));
    assert_eq!(preview["arguments"], json!({ "amount": 300 }));
    assert_eq!((&preview["verdict"], &preview["reason"]), (&json!("ask"), &json!("Large.")));

    sandbox.write("answer", r#"{"arguments":{"amount":"lots"}}"#);
    let refusal = dry_run(&sandbox, "refund", json!({ "amount": 1 }));
    assert_eq!(refusal["error"]["kind"], "invalid_arguments");
    assert_has(&refusal["content"], "the hook `h` rewrote the arguments");
}

#[test]
fn no_hook_runs_in_a_folder_that_is_not_trusted_or_for_a_tool_that_is_denied() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", declared("hooks: { h: { before: [touch, seen] } }"));
    sandbox.run(&["call", "refund", r#"{"amount":1}"#, "--dry-run"]).exits(2).says("error[untrusted]");
    assert!(!sandbox.dir().join("seen").exists());

    let sandbox = hooked("    approval: deny", "");
    assert_eq!(dry_run(&sandbox, "refund", json!({ "amount": 1 }))["reason"], "its approval is `deny`");
    assert!(!sandbox.dir().join("seen").exists());
}

#[test]
fn the_action_of_a_command_is_shown_masked_and_is_not_run() {
    let tools = "tools:
  mark:
    description: Leave a mark.
    parameters: { name: { type: string } }
    command: [touch, '{{ name }}', '${MARK_TOKEN}']";
    let sandbox = Sandbox::configured(tools, "").with_var("MARK_TOKEN", "dummy-Zq81'xK47-pw93Lm");
    let action = format!("cd {} && touch a '[secret:MARK_TOKEN]'", sandbox.dir().display());
    assert_eq!(dry_run(&sandbox, "mark", json!({ "name": "a" }))["action"], action);
    let printed = sandbox.run(&["call", "mark", r#"{"name":"a"}"#, "--dry-run"]).exits(0).stdout;
    assert_eq!(
        printed,
        format!("allow: nothing in it needs approval\nmark {{\"name\":\"a\"}}\nruns: {action}\n")
    );
    assert!(!sandbox.dir().join("a").exists());
}

#[cfg(feature = "http")]
#[test]
fn the_action_of_a_request_is_shown_masked_and_is_not_sent() {
    let server = crate::loopback::Mock::new(|_, _| crate::loopback::response("200 OK", ""));
    let url = server.url("/refunds");
    let tools = format!(
        "tools:
  refund:
    description: Refund an order.
    parameters: {{ amount: {{ type: integer }} }}
    http: {{ method: POST, url: '{url}', query: {{ key: '${{API_KEY}}' }}, body: {{ amount: '{{{{ amount }}}}' }} }}"
    );
    let sandbox = Sandbox::configured(&tools, "").with_var("API_KEY", "dummy-Zq81/xK47+pw93Lm");
    let action = format!(r#"POST {url}?key=[secret:API_KEY] {{"amount":20}}"#);
    assert_eq!(dry_run(&sandbox, "refund", json!({ "amount": 20 }))["action"], action);
    assert_eq!(server.requests(), [""; 0]);
}

#[cfg(feature = "mount")]
#[test]
fn the_action_of_a_mounted_tool_names_the_server_and_its_own_name_for_the_tool() {
    let view = "tools: { one: { from: m__echo, arguments: { n: { value: 1 } } } }";
    let tools = format!("mcp_servers:\n{}{view}", crate::mount::entry("m", "old", ""));
    let sandbox = Sandbox::configured(&tools, "");
    assert_eq!(dry_run(&sandbox, "one", json!({}))["action"], r#"m: echo {"n":1}"#);
    assert!(!sandbox.read("m/log").contains("tools/call"));
}

#[tokio::test]
async fn a_hook_in_code_sees_a_preview_and_can_tell_it_from_a_call() {
    let tool = Tool::new("ping", "Ping.", json!({}), async |_, _| Ok("pong")).defer();
    let hook = Hook::before("h", async |_, ctx: Context| {
        Ok(Intercept::Refuse(format!("{} {}", ctx.tool_name(), ctx.is_dry_run())))
    });
    let session = opened(Rack::builder().tool(tool).hook(hook)).await;
    for (name, arguments) in [("ping", "{}"), ("tool_call", r#"{"name":"ping"}"#)] {
        let preview = session.preview(name, arguments).await.unwrap();
        assert_eq!((preview.verdict(), preview.action()), (Approval::Deny, None));
        assert_has(preview.reason(), "ping true");
        assert_has(session.call(name, arguments).await.content(), "ping false");
    }
}
