//! Where a secret is masked, and what is left alone.

use serde_json::{Value, json};
use toolrack::{Error, Hook, Rack, Session, SessionBuilder, Status, Tool};

use super::{STRONG, shell, shown, with_tools};
use crate::support::{Sandbox, assert_has};

/// A session whose tool `echo` gives back its argument `value`, as a value.
async fn echoing(with: impl FnOnce(SessionBuilder) -> SessionBuilder) -> Session {
    let schema = json!({ "type": "object", "properties": { "value": {} } });
    let echo = Tool::new("echo", "Echoes.", schema, async |arguments, _| Ok(arguments["value"].clone()));
    let rack = Rack::builder().inherit_env(false).tool(echo).build().await.unwrap();
    with(rack.session()).open().await.unwrap()
}

#[test]
fn a_weak_value_leaves_ordinary_text_alone() {
    let sandbox = with_tools("model: { provider: openai, name: m, api_key: lm-studio }\n");
    let sandbox = sandbox.with_var("OPENAI_API_KEY", "ollama");
    sandbox.write("conf/.env", "STRIPE_KEY=test\nTOKEN_TTL=3600\nJIRA_PROJECT_KEY=PROJ\n");
    let text = "pytest tests/test_a.py, test 136000 3600 PROJ-12 ~/.ollama/models ollama lm-studio mailto:test@a.example\n\
        TOKEN_TTL=3600 JIRA_PROJECT_KEY=PROJ STRIPE_KEY=testing MY_STRIPE_KEY=test key=test";
    assert_eq!(shown(&sandbox, text), text);
}

#[test]
fn a_weak_value_is_masked_after_its_own_name_and_as_a_password_in_a_url() {
    let sandbox = with_tools("").with_var("DB_PASSWORD", "postgres").with_var("CONN", "Server=db;Pwd=tiger;");
    let lines = [
        "export DB_PASSWORD='%'",
        "DB_PASSWORD: %",
        r#"{"DB_PASSWORD": "%", "log": "a\nDB_PASSWORD=%\n"}"#,
        "env['DB_PASSWORD'] = \"%\"",
        "postgres://postgres:%@localhost/postgres",
    ];
    let with = |value: &str| lines.join("\n").replace('%', value);
    assert_eq!(shown(&sandbox, &with("postgres")), with("[secret:DB_PASSWORD]"));
    assert_eq!(shown(&sandbox, "a tiger; Pwd=tiger;"), "a tiger; Pwd=[secret:CONN];");
}

#[tokio::test]
async fn a_value_stays_valid_json_with_its_keys_and_numbers() {
    let session = echoing(|session| session.secret("PIN", "1234").secret("WORD", "total")).await;
    let kept = json!({ "total": 1_123_456, "1234": [1234, 0.1234], "order": "A1123456" });
    for (value, expected) in [
        (kept.clone(), kept),
        (json!(1234), json!(1234)),
        (json!({ "note": "the pin is\n1234" }), json!({ "note": "the pin is\n[secret:PIN]" })),
    ] {
        let outcome = session.call("echo", &json!({ "value": value }).to_string()).await;
        assert_eq!(serde_json::from_str::<Value>(outcome.content()).unwrap(), expected);
        assert_eq!(outcome.structured(), Some(expected));
    }
}

#[test]
fn json_that_a_program_prints_stays_valid_and_so_does_the_audit_log() {
    let sandbox =
        with_tools("secrets: { add: [PIN, WORD] }\n").with_var("PIN", "1234").with_var("WORD", "tool");
    let lines = "{\"pin\": 1234, \"text\": \"1234\"}\nINFO {\n  \"n\": [\n    1234\n  ]\n}\npin 1234";
    let expected = lines.replace("\"1234\"", "\"[secret:PIN]\"").replace("pin 1234", "pin [secret:PIN]");
    assert_eq!(shown(&sandbox, lines), expected);

    sandbox.run(&["call", "show", "--audit", "audit.jsonl"]).exits(0);
    for line in sandbox.read("audit.jsonl").lines() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["tool"], "show");
    }
}

#[test]
fn whatever_is_withheld_is_masked_though_no_configuration_names_it() {
    let sandbox = with_tools("").with_var("GITHUB_TOKEN", STRONG);
    assert_eq!(shown(&sandbox, &format!("GET /?t={STRONG}x 401")), "GET /?t=[secret:GITHUB_TOKEN]x 401");
}

#[test]
fn each_line_of_a_key_is_masked_however_the_lines_are_shown() {
    let lines = [STRONG.repeat(2), STRONG.chars().rev().collect(), "Zk9w+Q==".to_owned()];
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", lines.join("\n"));
    let sandbox = with_tools("").with_var("SIGNER", &key);
    assert_eq!(shown(&sandbox, &key.replace('\n', "\r\n")).matches("[secret:SIGNER]").count(), 3);
    let [first, second, last] = &lines;
    let text = format!("2|{first}\r\n    {second}\nkey.pem:4:{last}");
    assert_eq!(shown(&sandbox, &text), "2|[secret:SIGNER]\r\n    [secret:SIGNER]\nkey.pem:4:[secret:SIGNER]");
}

#[tokio::test]
async fn sessions_of_one_rack_mask_their_own_secrets_and_the_racks() {
    let tell = Tool::new("tell", "Tells.", json!({}), async |_, _| Ok("rack-word1 anns-word1 bobs-word1"));
    let rack = Rack::builder().tool(tell).secret("SHARED", "rack-word1").build().await.unwrap();
    for (key, expected) in [
        ("anns-word1", "[secret:SHARED] [secret:OWN] bobs-word1"),
        ("bobs-word1", "[secret:SHARED] anns-word1 [secret:OWN]"),
    ] {
        let session = rack.session().secret("OWN", key).open().await.unwrap();
        assert_eq!(session.call("tell", "").await.content(), expected);
    }
}

#[test]
fn the_stderr_of_an_after_hook_that_fails_goes_to_the_operator_and_not_to_the_model() {
    let tool = shell("salary", "echo 91000 euros", "");
    let hook = "hooks: { redact: { after: [sh, -c, 'cat >&2; exit 1'] } }";
    let run = Sandbox::configured(&format!("tools:\n{tool}{hook}"), "").run(&["call", "salary", "--json"]);
    let run = run.exits(1).says("the hook `redact` failed").says("91000 euros");
    assert_has(&run.json()["content"], "the hook `redact` withheld its result: it failed");
    assert!(!run.stdout.contains("91000"), "{}", run.stdout);
}

#[tokio::test]
async fn the_error_of_an_after_hook_in_code_is_the_hosts_alone() {
    let tool = Tool::new("salary", "Tells.", json!({}), async |_, _| Ok("91000 euros"));
    let hook =
        Hook::after("redact", async |_, outcome, _| Err(Error::new(format!("bad {}", outcome.content()))));
    let rack = Rack::builder().tool(tool).hook(hook).build().await.unwrap();
    let outcome = rack.session().open().await.unwrap().call("salary", "").await;
    assert!(outcome.status() == Status::Denied && !outcome.content().contains("91000"), "{outcome:?}");
    assert_has(outcome.error().unwrap().source().unwrap(), "bad 91000 euros");
}
