//! Input at a stated limit works, one more is refused with the cause, and a full disk spoils nothing.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, reply};

const TOOLS: &str = "tools:
  count: { description: Counts., input_schema: { type: object }, command: [wc, -c] }
  pass: { description: Passes., parameters: { text: { type: string } }, command: ['true', '{{ text }}'] }
  long: { description: Goes on., command: [seq, '40000'], max_output: 40 }
";

fn sandbox() -> Sandbox {
    Sandbox::configured(TOOLS, "").with_var("TOOLRACK_HOME", "data")
}

/// Runs the binary under the shell's `ulimit` with each of `caps`.
fn capped(sandbox: &Sandbox, caps: &[&str], args: &[&str], input: &str) -> Run {
    let caps: String = caps.iter().map(|cap| format!("ulimit {cap}; ")).collect();
    let script = format!(r#"trap '' XFSZ; {caps}exec "$0" --quiet --yes "$@""#);
    let input = File::open(sandbox.write("input", input).dir().join("input")).unwrap();
    let mut command = sandbox.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_toolrack")]);
    command.args(args).stdin(input).output().unwrap().into()
}

/// With 1 GiB of memory, and a minute of the processor's time.
fn run(sandbox: &Sandbox, args: &[&str], input: &str) -> Run {
    capped(sandbox, &["-d 1048576", "-t 60"], args, input)
}

fn call(tool: &str, arguments: impl ToString) -> Run {
    run(&sandbox(), &["call", tool, "-"], &arguments.to_string())
}

fn check(file: &str, text: &str) -> Run {
    run(sandbox().write(format!("conf/{file}"), text), &["check"], "")
}

fn numbered<T>(count: usize, item: impl Fn(usize) -> T) -> Vec<T> {
    (0..count).map(item).collect()
}

fn todos(count: usize, content: &str) -> Run {
    let item = |id: usize| json!({ "id": id.to_string(), "content": content, "status": "pending" });
    call("todo", json!({ "todos": numbered(count, item) }))
}

/// A limit, a run with an input of a given size, and what its refusal says.
type Limit = (usize, fn(usize) -> Run, &'static str);

#[track_caller]
fn assert_exact(limits: &[Limit]) {
    for &(most, attempt, cause) in limits {
        let (within, past) = (attempt(most), attempt(most + 1));
        assert_eq!(within.code, 0, "{cause}: {}{}", within.stdout, within.stderr);
        let said = past.stdout + &past.stderr;
        assert!(matches!(past.code, 1 | 2) && said.contains(cause), "{cause}: {said}");
    }
}

#[test]
fn a_call_may_reach_each_limit_and_not_pass_it() {
    assert_exact(&[
        (16 << 20, |n| call("count", format!(r#"{{"a":"{}"}}"#, "x".repeat(n - 8))), "the limit is 16 MiB"),
        (64, |n| call("count", r#"{"a":"#.repeat(n) + "1" + &"}".repeat(n)), "more than 64 levels"),
        (
            1000,
            |n| {
                run(
                    &sandbox(),
                    &["exec", "--toolset", "all"],
                    &reply(&vec![("todo", json!({})); n]).to_string(),
                )
            },
            "at most 1000",
        ),
        (120_000, |n| call("terminal", json!({ "command": "#".repeat(n) })), "the limit is 120000"),
        (600, |n| call("terminal", json!({ "command": "true", "timeout": n })), "at most 600"),
        (256, |n| todos(n, "x"), "over 256 items"),
        (4000, |n| todos(1, &"é".repeat(n)), "over 4000 characters"),
        (
            2200,
            |n| call("memory", json!({ "target": "memory", "action": "add", "content": "é".repeat(n) })),
            "1 too many",
        ),
    ]);
}

#[test]
fn a_flood_of_calls_is_refused_in_every_format_without_being_held() {
    let call = r#"{"type":"function_call","name":"a"}"#;
    for (format, start, call, end) in [
        ("openai", r#"{"role":"assistant","tool_calls":["#, r#"{"function":{"name":"a"}}"#, "]}"),
        ("openai-responses", r#"{"output":["#, call, "]}"),
        ("openai-responses", "[", call, "]"),
        ("anthropic", r#"{"role":"assistant","content":["#, r#"{"type":"tool_use","name":"a"}"#, "]}"),
        ("gemini", r#"{"role":"model","parts":["#, r#"{"functionCall":{"name":"a"}}"#, "]}"),
    ] {
        let sandbox = sandbox().with_var("TOKIO_WORKER_THREADS", "2");
        let flood = |part| [start, &vec![part; 200_000].join(","), end].concat();
        let exec = |reply: String| capped(&sandbox, &["-d 65536"], &["exec", "--format", format], &reply);
        exec(flood(call)).exits(2).says("has 200000 tool calls");
        exec(flood("{}")).exits(2).says("over 10000 parts");
    }
}

#[test]
fn the_audit_log_holds_no_more_of_a_failure_than_the_model_gets_and_can_be_rotated() {
    let fails =
        "tools: { fail: { description: Fails., command: [sh, -c, 'seq 99999; seq 99999 >&2; exit 1'] } }";
    let sandbox = Sandbox::configured(fails, "");
    let replies =
        [reply(&[("fail", json!({}))]), reply(&[("rotate", json!({}))]), reply(&[("fail", json!({}))])];
    let tools = fails.replacen("{", "{ rotate: { description: Rotates., command: [mv, log, old] },", 1);
    let input: String = replies.iter().map(Value::to_string).collect();
    run(sandbox.write("conf/tools.yaml", tools), &["exec", "--audit", "log"], &input).exits(0);
    for file in ["old", "log"] {
        let log = sandbox.read(file);
        assert!(log.lines().count() == 3 && log.len() < 50_000, "{log}");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_script_may_make_fifty_calls_and_no_more() {
    let script = |n| {
        call("execute_code", json!({ "code": format!("import tools\nfor _ in range({n}): tools.todo()") }))
    };
    assert_exact(&[(50, script, "may make 50 tool calls")]);
}

#[test]
fn a_configuration_may_reach_each_limit_and_not_pass_it() {
    fn tool(name: &str, rest: &str) -> Run {
        check("tools.yaml", &format!("tools: {{ {name}: {{ description: Does it., {rest} }} }}"))
    }
    assert_exact(&[
        (16 << 20, |n| check("tools.yaml", &"#".repeat(n)), "larger than 16 MiB"),
        (16 << 20, |n| run(sandbox().write("conf/.env", "#".repeat(n)), &["list"], ""), "larger than 16 MiB"),
        (
            100,
            |n| check("tools.yaml", &format!("x-a: {}1{}", "[".repeat(n - 1), "]".repeat(n - 1))),
            "100 levels",
        ),
        (64, |n| tool(&"a".repeat(n), "command: [echo]"), "1 to 64"),
        (10, |n| tool("a", &format!("http: {{ url: 'http://127.0.0.1/', retries: {n} }}")), "at most 10"),
        (
            40,
            |n| check("tools.yaml", &format!("mcp_servers: {{ {}: {{ command: [echo] }} }}", "a".repeat(n))),
            "most 40",
        ),
    ]);
}

#[test]
fn too_many_tools_or_toolsets_are_reported_in_the_users_own_file() {
    for (key, count) in [("tools", 10_001), ("toolsets", 1001)] {
        let entries = numbered(count, |n| format!("  t{n}: {{ description: D. }}\n")).concat();
        let report = check(&format!("{key}.yaml"), &format!("{key}:\n{entries}")).exits(1).stdout;
        assert!(report.contains(&format!("conf/{key}.yaml:{}:", count + 1)), "{report}");
    }
}

#[test]
fn one_background_command_too_many_is_refused() {
    let calls = vec![("terminal", json!({ "command": "sleep 600", "background": true })); 65];
    let messages = run(&sandbox(), &["exec", "--toolset", "all"], &reply(&calls).to_string()).exits(0).json();
    let said = |index: usize| messages[index]["content"].as_str().unwrap();
    assert!(said(63).starts_with("Started") && said(64).ends_with("kill one first"), "{}", said(64));
}

#[test]
fn an_argument_that_is_too_long_for_the_system_says_what_to_do() {
    let said = call("pass", json!({ "text": "x".repeat(4 << 20) })).exits(1).stdout;
    assert!(said.contains("send less at a time"), "{said}");
}

/// No file can grow past a few KiB, which stands in for a full disk.
fn cramped(sandbox: &Sandbox, args: &[&str]) -> Run {
    capped(sandbox, &["-f 4"], args, "")
}

#[test]
fn an_audit_line_that_does_not_fit_spoils_no_other() {
    let sandbox = sandbox();
    let arguments = json!({ "text": "x".repeat(5000) }).to_string();
    let args = ["call", "pass", &arguments, "--audit", "log"];
    cramped(&sandbox, &args).exits(1).says("cannot write log");
    sandbox.run(&args).exits(0);
    let event = |line| serde_json::from_str::<Value>(line).unwrap()["event"].take();
    assert_eq!(sandbox.read("log").lines().map(event).collect::<Vec<_>>(), ["end", "start", "end"]);
}

#[test]
fn an_output_that_does_not_fit_leaves_no_part_of_itself() {
    let sandbox = sandbox();
    assert!(cramped(&sandbox, &["call", "long"]).exits(0).stdout.contains("could not be saved"));
    assert_eq!(sandbox.dir().join("data/output/v1/none").read_dir().unwrap().count(), 0);
}

#[cfg(all(feature = "agent-cli", feature = "cron"))]
#[test]
fn a_database_with_no_room_gives_the_systems_reason_and_keeps_what_it_has() {
    let sandbox = sandbox();
    let job =
        |name| json!({ "action": "create", "name": name, "schedule": "2h", "prompt": "Go." }).to_string();
    sandbox.run(&["call", "cronjob", &job("early"), "--yes"]).exits(0);
    let said = cramped(&sandbox, &["call", "cronjob", &job("late")]).exits(1).stdout;
    assert!(said.contains("jobs.db: File too large"), "{said}");
    let listed = sandbox.run(&["cron", "list"]).exits(0).stdout;
    assert!(listed.contains("early") && !listed.contains("late"), "{listed}");
}
