//! What a host sees of calls and can do about them: events, spans, the audit log and hooks.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{Answer, Context, Error, EventKind, Hook, Intercept, Rack, RackBuilder, Ran, Status, tool};

use crate::support::Sandbox;

/// Reports progress, and makes an inner call.
#[tool(approval = ask)]
async fn outer(ctx: &Context) {
    ctx.progress("working");
    let _ = ctx.call("double", r#"{"n":"x"}"#).await;
}

fn small(arguments: Value, _: &Context) -> toolrack::Verdict {
    if arguments["n"] == 99 { toolrack::Verdict::deny("too big") } else { toolrack::Verdict::allow() }
}

/// Doubles.
#[tool(assess = small)]
async fn double(n: u8) -> u32 {
    u32::from(n) * 2
}

toolrack::registry!(Tools);

fn rack() -> RackBuilder {
    Rack::builder().tools(Tools)
}

#[tokio::test]
async fn events_follow_each_call_from_its_arrival_to_its_end() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heard);
    let listen = move |event: &toolrack::Event| {
        let step = match event.kind() {
            EventKind::Finished { status, .. } => format!("{status:?}"),
            other => format!("{other:?}").split([' ', '(']).next().unwrap().to_owned(),
        };
        log.lock().unwrap().push(format!("{} {:?} {} {step}", event.serial(), event.parent(), event.tool()));
    };
    let session = rack()
        .build()
        .await
        .unwrap()
        .session()
        .approver(async |_| Answer::Once)
        .on_event(listen)
        .open()
        .await
        .unwrap();
    let _ = session.call("outer", "").await;
    let expected = [
        "1 None outer Queued",
        "1 None outer AwaitingApproval",
        "1 None outer Started",
        "1 None outer Progress",
        "2 Some(1) double Queued",
        "2 Some(1) double Error",
        "1 None outer Ok",
    ];
    assert_eq!(*heard.lock().unwrap(), expected);
}

/// Writes down the fields of every span.
#[derive(Clone, Default)]
struct Fields(Arc<Mutex<Vec<String>>>);

impl tracing::field::Visit for Fields {
    fn record_debug(&mut self, field: &tracing::field::Field, value: &dyn std::fmt::Debug) {
        self.0.lock().unwrap().push(format!("{field}={value:?}"));
    }
}

impl tracing::Subscriber for Fields {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        std::thread::current().name().is_some_and(|name| name.ends_with("conventions"))
    }
    fn register_callsite(&self, _: &'static tracing::Metadata<'static>) -> tracing::subscriber::Interest {
        tracing::subscriber::Interest::sometimes()
    }
    fn new_span(&self, span: &tracing::span::Attributes<'_>) -> tracing::Id {
        span.record(&mut self.clone());
        tracing::Id::from_u64(1)
    }
    fn record(&self, _: &tracing::Id, values: &tracing::span::Record<'_>) {
        values.record(&mut self.clone());
    }
    fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
    fn event(&self, _: &tracing::Event<'_>) {}
    fn enter(&self, _: &tracing::Id) {}
    fn exit(&self, _: &tracing::Id) {}
}

#[tokio::test]
async fn a_calls_span_follows_the_genai_conventions() {
    // Global, since `tracing` remembers for all threads whether anyone listens.
    let fields = Fields::default();
    tracing::subscriber::set_global_default(fields.clone()).unwrap();
    let _ = rack()
        .build()
        .await
        .unwrap()
        .session()
        .open()
        .await
        .unwrap()
        .run([toolrack::Call::new("c1", "double", "")])
        .await;
    let expected = [
        "otel.name=execute_tool double",
        "gen_ai.operation.name=\"execute_tool\"",
        "gen_ai.tool.name=\"double\"",
        "gen_ai.tool.call.id=\"c1\"",
        "gen_ai.tool.type=\"function\"",
        "otel.status_code=\"ERROR\"",
        "error.type=\"invalid_arguments\"",
    ];
    assert_eq!(*fields.0.lock().unwrap(), expected);
}

const TOUCH: &str = "tools:
  touch:
    description: Makes a file.
    parameters: { name: { type: string } }
    command: [touch, '{{ name }}']
";

#[test]
fn calls_are_shown_on_plain_lines_when_piped_unless_quiet() {
    let sandbox = Sandbox::configured(TOUCH, "");
    let shown = sandbox.run(&["call", "touch", r#"{"name":"a\nb"}"#]).exits(0).stderr;
    assert!(
        shown.starts_with("started touch a\\nb\nok touch a\\nb (") && shown.lines().count() == 2,
        "{shown}"
    );
    assert_eq!(sandbox.run(&["call", "touch", r#"{"name":"a"}"#, "--quiet"]).exits(0).stderr, "");
}

#[test]
fn the_audit_log_has_each_start_and_end_and_a_call_that_it_cannot_take_does_not_run() {
    let sandbox = Sandbox::configured(TOUCH, "");
    sandbox.run(&["call", "touch", r#"{"name":"a"}"#, "--audit", "log"]).exits(0);
    sandbox.run(&["call", "nothing", "--audit", "log"]).exits(1);
    let lines: Vec<Value> =
        sandbox.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let brief: Vec<_> = lines
        .iter()
        .map(|line| json!([line["version"], line["event"], line["tool"], line["arguments"], line["status"]]))
        .collect();
    let expected = json!([[1, "start", "touch", { "name": "a" }, null], [1, "end", "touch", null, "ok"], [1, "end", "nothing", null, "error"]]);
    assert_eq!(json!(brief), expected);

    let run = sandbox
        .run(&["call", "touch", r#"{"name":"b"}"#, "--audit", "no/log", "--json"])
        .exits(1)
        .says("cannot write no/log");
    assert!(run.json()["ran"] == "no" && !sandbox.dir().join("b").exists());
}

#[tokio::test]
async fn rewritten_arguments_are_validated_and_approved_and_a_guard_that_crashes_refuses() {
    let hook = Hook::before("fix", async |arguments, _| match arguments.as_str() {
        r#"{"n":1}"# => Ok(Intercept::Rewrite(r#"{"n":2}"#.into())),
        r#"{"n":2}"# => Ok(Intercept::Rewrite(r#"{"n":256}"#.into())),
        r#"{"n":3}"# => Ok(Intercept::Rewrite(r#"{"n":99}"#.into())),
        r#"{"n":4}"# => Ok(Intercept::Refuse("unlucky".into())),
        r#"{"n":5}"# => Err(Error::new("no database")),
        _ => panic!("a bug"),
    });
    let session =
        rack().hook(hook.clone().only(["dou*"])).build().await.unwrap().session().open().await.unwrap();
    assert_eq!(session.call("double", r#"{"n":1}"#).await.content(), "4");
    for (n, told) in [
        (2, "at most 255"),
        (3, "too big"),
        (4, "`fix` refused it: unlucky"),
        (5, "no database"),
        (6, "it crashed"),
    ] {
        let outcome = session.call("double", &json!({ "n": n }).to_string()).await;
        assert!(outcome.ran() == Ran::No && outcome.content().contains(told), "{outcome:?}");
    }

    let observed =
        rack().hook(hook.clone().guard(false)).build().await.unwrap().session().open().await.unwrap();
    assert_eq!(observed.call("double", r#"{"n":6}"#).await.content(), "12");
    assert!(
        rack()
            .hook(hook.only(["duoble"]))
            .build()
            .await
            .unwrap_err()
            .to_string()
            .ends_with("did you mean `double`?")
    );
}

#[tokio::test]
async fn a_result_that_a_hook_rewrites_or_withholds_is_gone_whole() {
    let hook = Hook::after("redact", async |_, outcome, _| match outcome.content() {
        "2" => Ok(Intercept::Rewrite("a small number".into())),
        _ => Ok(Intercept::Refuse("private".into())),
    });
    let session = rack().hook(hook).build().await.unwrap().session().open().await.unwrap();
    let (rewritten, withheld) =
        (session.call("double", r#"{"n":1}"#).await, session.call("double", r#"{"n":21}"#).await);
    assert_eq!(
        (rewritten.status(), rewritten.content(), rewritten.structured()),
        (Status::Ok, "a small number", None)
    );
    assert_eq!((withheld.status(), withheld.ran(), withheld.structured()), (Status::Denied, Ran::Yes, None));
}

#[test]
fn a_hooks_program_gets_the_call_on_stdin_and_anything_but_a_clear_answer_refuses() {
    for (key, script, made, told) in [
        ("before", "cat > seen", "a", ""),
        ("before", r#"echo '{"arguments": {"name": "b"}}'"#, "b", ""),
        ("before", r#"echo '{"refuse": "not here"}'"#, "", "refused it: not here"),
        ("before", r#"echo '{"refsue": "typo"}'"#, "", "must print nothing, or a JSON object"),
        ("before", r#"echo '{"arguments": null}'"#, "", "must print nothing, or a JSON object"),
        ("before", "echo broken >&2; exit 3", "", "exited with code 3. broken"),
        ("timeout: 100ms, before", "sleep 30", "", "did not finish within 100ms"),
        ("guard: false, before", "exit 3", "a", ""),
        ("after", r#"grep -q '"status":"ok"' && echo '{"content": "reviewed"}'"#, "a", "reviewed"),
    ] {
        let sandbox = Sandbox::configured(
            &format!("{TOUCH}hooks:\n  check: {{ tools: [touch], {key}: [sh, -c, {}] }}\n", json!(script)),
            "",
        );
        let run = sandbox.run(&["call", "touch", r#"{"name":"a"}"#]).exits(i32::from(made.is_empty()));
        let files: String = ["a", "b"].into_iter().filter(|name| sandbox.dir().join(name).exists()).collect();
        assert!(files == made && run.stdout.contains(told), "{script}: {}", run.stdout);
        if script.ends_with("seen") {
            let expected = json!({ "version": 1, "event": "before", "id": "", "tool": "touch", "result": null, "arguments": { "name": "a" } });
            assert_eq!(serde_json::from_str::<Value>(&sandbox.read("seen")).unwrap(), expected);
        }
    }
    Sandbox::configured("hooks:\n  h: { before: ['true'], tools: [raed_file] }\n", "")
        .run(&["list"])
        .exits(2)
        .says("did you mean `read_file`?");
}

#[tokio::test]
async fn a_hook_sees_the_middle_of_a_long_result_and_only_what_it_lets_by_is_kept() {
    let text = format!("{0} private {0}", "x".repeat(500));
    let long =
        toolrack::Tool::new("long", "Long.", json!({}), move |_, _| std::future::ready(Ok(text.clone())));
    let hook = Hook::after("redact", async |_, outcome, _| {
        Ok(Intercept::Rewrite(outcome.content().replace("private", "***")))
    });
    let sandbox = Sandbox::new();
    let rack =
        Rack::builder().tool(long.max_output(100)).hook(hook).data_dir(sandbox.dir()).build().await.unwrap();
    assert!(
        rack.session().open().await.unwrap().call("long", "").await.content().contains("905 of 1005 bytes")
    );
    let saved = std::fs::read_dir(sandbox.dir().join("output/v1/none")).unwrap();
    let saved: Vec<_> = saved.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(saved.len() == 1 && saved[0].contains("x *** x"));
}
