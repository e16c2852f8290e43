//! What a host sees of calls: events, spans and the audit log.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolrack::{Answer, Context, EventKind, Rack, RackBuilder, tool};

use crate::support::{Sandbox, opened};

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

pub(crate) fn rack() -> RackBuilder {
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
    let _ = opened(rack()).await.run([toolrack::Call::new("c1", "double", "")]).await;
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

pub(crate) const TOUCH: &str = "tools:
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
