//! What `omit` removes is found nowhere, however the call ends.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{
    Context, Error, ErrorKind, Hook, Intercept, Outcome, Output, Rack, Result, Session, Status, Tool,
};

use super::{RECORD, SSN, content, shell};
use crate::support::{Sandbox, assert_has, assert_has_all};

const OMIT: &str = "result: { pick: /data, omit: [customer.ssn] }";

/// The text of every file under `folder`, but for the tool's own input.
fn written(folder: &Path) -> String {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| match path.is_dir() {
        true => written(&path),
        false => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned(),
    };
    paths.filter(|path| !path.ends_with("reply")).map(read).collect()
}

/// Runs `script` as a tool under [`OMIT`], with and without a hook, and gives what a model reads.
fn shown_without_a_trace(script: &str, keys: &str) -> String {
    ["hooks: { keep: { after: [sh, -c, 'cat > seen'] } }", ""].map(|hooks| {
        let tool = shell("t", script, &format!("{OMIT}, {keys}"));
        let sandbox = Sandbox::configured(&format!("tools:\n{tool}{hooks}"), "");
        let run = sandbox.write("reply", RECORD).run(&["call", "t", "--json", "--audit", "audit.jsonl"]);
        let everything = [&*run.stdout, &run.stderr, &written(sandbox.dir().parent().unwrap())].concat();
        assert!(everything.contains(r#""event":"end""#) && !everything.contains(SSN), "{everything}");
        assert_eq!(everything.contains(r#""event":"after""#), !hooks.is_empty());
        run.json()["content"].as_str().unwrap().to_owned()
    })[1]
        .clone()
}

#[test]
fn a_long_result_is_shaped_before_it_is_saved() {
    let shown = shown_without_a_trace("cat reply; cat reply >&2", "max_output: 20");
    assert_has(shown, "The whole output is in");
}

#[test]
fn a_failed_commands_json_loses_the_key_at_any_depth_and_its_other_text_is_withheld() {
    let shown = shown_without_a_trace("echo [; cat reply; echo ]; cat reply >&2; exit 3", "");
    let stripped = r#"{"data":{"id":7,"status":"paid","customer":{"name":"Ada"}},"trace":"t1"}"#;
    assert_eq!(shown, format!("[{stripped}]\nError: `sh` exited with code 3; stderr:\n{stripped}"));

    let loud = "echo bad; cat reply; for i in $(seq 200); do cat reply; done >&2; exit 3";
    assert_has_all(
        &shown_without_a_trace(loud, ""),
        &["exited with code 3; stderr:\n[withheld", "so far is withheld"],
    );
}

#[test]
fn a_timeout_shows_no_partial_output() {
    let shown = shown_without_a_trace("head -c 80 reply; cat reply >&2; sleep 30", "timeout: 300ms");
    assert_has_all(&shown, &["so far is withheld", "did not finish within 300ms"]);
}

#[test]
fn without_omit_a_failure_is_shown_as_it_is() {
    let tool = shell("t", "echo half; echo no such order >&2; exit 1", "result: { fields: [id] }");
    let sandbox = Sandbox::configured(&format!("tools:\n{tool}"), "");
    assert_eq!(content(&sandbox, "t"), "half\nError: `sh` exited with code 1; stderr:\nno such order");
}

#[test]
fn a_secret_in_what_is_kept_is_still_masked() {
    let tool =
        shell("t", r#"printf '{"key":"%s"}' $API_TOKEN"#, "requires_env: [API_TOKEN], result: { omit: [a] }");
    let sandbox =
        Sandbox::configured(&format!("tools:\n{tool}"), "").with_var("API_TOKEN", "n4Qz8Lw2Xv7Rt1Kp");
    assert_eq!(content(&sandbox, "t"), r#"{"key":"[secret:API_TOKEN]"}"#);
}

#[test]
fn a_failed_commands_long_stderr_is_not_saved_past_a_hook() {
    let tool = shell("t", "for i in $(seq 200); do cat reply; done >&2; exit 1", "");
    let hook = r#"hooks: { hide: { after: [echo, '{"content": "Hidden."}'] } }"#;
    let sandbox = Sandbox::configured(&format!("tools:\n{tool}{hook}"), "");
    assert_eq!(content(sandbox.write("reply", RECORD), "t"), "Hidden.");
    assert!(!written(sandbox.dir().parent().unwrap()).contains(SSN));
}

#[cfg(feature = "terminal")]
#[test]
fn a_script_gets_only_the_shaped_json() {
    let sandbox =
        Sandbox::configured(&format!("tools:\n{}", shell("t", "cat reply; cat reply >&2", OMIT)), "");
    let code = json!({ "code": "import tools\nprint(tools.t())" }).to_string();
    let run = sandbox.write("reply", RECORD).run(&["call", "execute_code", &code, "--yes"]).exits(0);
    assert!(run.stdout.contains("Ada") && ![run.stdout, run.stderr].concat().contains(SSN));
}

/// Tells the record in every way that a handler can, and then ends as `end` says.
async fn talkative(arguments: Value, ctx: Context) -> Result<Output> {
    ctx.progress(toolrack::Progress::new(SSN).with_steps(1, 2));
    ctx.warn(format!("odd number {SSN}"));
    ctx.output().push(SSN);
    let record: Value = serde_json::from_str(RECORD)?;
    match arguments["end"].as_str().unwrap() {
        "value" => {
            Ok(Output::from(record).with_image("image/png", SSN).with_resource("a:b", "text/plain", SSN))
        }
        "text" => Err(Error::new(format!("no customer {SSN}")).retryable()),
        "json" => Err(Error::new(json!({ "code": 404, "sent": [record], "raw": RECORD }).to_string())),
        "internal" => Err(Error::internal(SSN)),
        "panic" => std::panic::resume_unwind(Box::new(SSN)),
        _ => {
            Session::of(&ctx).unwrap().cancel();
            ctx.cancelled().await;
            Ok(record.into())
        }
    }
}

/// Calls [`talkative`], and asserts that no outcome, event or hook has the omitted value.
async fn told(arguments: Value) -> Outcome {
    let sandbox = Sandbox::configured(&format!("tools: {{ t: {{ {OMIT} }} }}"), "");
    let heard = Arc::new(Mutex::new(String::new()));
    let (hook_log, event_log) = (Arc::clone(&heard), Arc::clone(&heard));
    let hook = Hook::after("keep", move |_, outcome, _| {
        hook_log.lock().unwrap().push_str(&format!("{outcome:?}"));
        async { Ok(Intercept::Pass) }
    });
    let schema = json!({ "type": "object", "properties": { "end": { "type": "string" } } });
    let rack = Rack::builder().config_dir(sandbox.dir().join("conf")).hook(hook);
    let rack = rack.tool(Tool::new("t", "Tells.", schema, talkative)).build().await.unwrap();
    let session =
        rack.session().on_event(move |event| event_log.lock().unwrap().push_str(&format!("{event:?}")));
    let outcome = session.open().await.unwrap().call("t", &arguments.to_string()).await;
    let everything = format!("{outcome:?} {}", heard.lock().unwrap());
    assert!(!everything.contains(SSN) && outcome.media().is_empty(), "{everything}");
    assert!(outcome.ran() == toolrack::Ran::No || everything.contains("done: Some(1.0)"), "{everything}");
    outcome
}

#[tokio::test]
async fn a_handler_in_code_gets_nothing_past_omit() {
    let value = told(json!({ "end": "value" })).await;
    assert_eq!(value.content(), r#"{"id":7,"status":"paid","customer":{"name":"Ada"}}"#);
    let text = told(json!({ "end": "text" })).await;
    assert!(text.error().unwrap().is_retryable());
    assert_has(text.content(), "the tool failed: [withheld");
    assert_has_all(told(json!({ "end": "json" })).await.content(), &[r#""code":404"#, r#""name":"Ada""#]);
    assert_eq!(told(json!({ "end": "internal" })).await.error().unwrap().kind(), ErrorKind::Internal);
    assert_has(told(json!({ "end": "panic" })).await.content(), "the tool crashed");
    assert_eq!(told(json!({ "end": "cancel" })).await.status(), Status::Cancelled);
}

#[tokio::test]
async fn toolracks_own_errors_are_still_shown() {
    assert_has(told(json!({ "edn": "value" })).await.content(), "did you mean `end`?");
}
