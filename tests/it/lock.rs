//! The lock file: writing it, comparing with it, and letting it stand in for a program.

use serde_json::{Value, json};
use toolrack::{Code, LockError, Rack, RackBuilder, Settings, Tool, Verdict, tool};

use crate::support::{Sandbox, utf16};

const LOCK: &str = "conf/tools.lock.json";

const TOOLS: &str = r#"tools:
  log:
    description: Show commits.
    toolset: git
    read_only: true
    parameters:
      count: { type: integer, maximum: 50, default: 10 }
      path: { type: string }
    command: [git, log, -n, "{{ count }}", "{{ path }}"]
  push:
    description: Push.
    toolset: git
    approval: ask
    rate_limit: 5/min
    env: { A: "1", B: "${REMOTE}" }
    command: [git, push]
  ticket:
    description: Fetch a ticket.
    read_only: true
    untrusted: true
    http: { method: GET, url: "https://tracker.example/", retries: 1 }
  wipe: { description: Wipe., enabled: false, command: [wipe] }
commands: { allow: [ls], ask: [git push], deny: [halt] }
workspace: { writable: [src], sandbox: workspace }
network: { allow_hosts: [one.example] }
mcp_servers:
  fs: { command: [serve, .], enabled: false }
hooks:
  audit: { before: [audit], timeout: 5s }
"#;

const TOOLSETS: &str = "default: [review]
toolsets:
  review: { tools: [log, ticket] }
  spare: { tools: [log] }
";

fn locked() -> Sandbox {
    let sandbox = Sandbox::configured(TOOLS, TOOLSETS);
    sandbox.run(&["lock"]).exits(0).says(LOCK);
    sandbox
}

/// Replaces `from` in whichever file has it, and restores the other.
fn edit(sandbox: &Sandbox, from: &str, to: &str) {
    assert!(TOOLS.contains(from) != TOOLSETS.contains(from), "{from}");
    sandbox.write("conf/tools.yaml", TOOLS.replacen(from, to, 1));
    sandbox.write("conf/toolsets.yaml", TOOLSETS.replacen(from, to, 1));
}

/// Each diagnostic as `severity code file: the line that it points at`.
fn found(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    let report = sandbox.run(&[&["check", "--format", "json"], flags].concat()).json();
    let brief = |found: &Value| {
        let [severity, code, file] = ["severity", "code", "file"].map(|key| found[key].as_str().unwrap());
        let text = std::fs::read(sandbox.dir().join(file)).unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let line = text.lines().nth(found["line"].as_u64().unwrap() as usize - 1).unwrap_or_default();
        let key = line.trim().split(':').next().unwrap();
        format!("{severity} {code} {} {key}", file.trim_start_matches("conf/")).trim_end().to_owned()
    };
    let all = report["diagnostics"].as_array().unwrap().iter();
    all.filter(|found| found["code"] != "no-effect").map(brief).collect()
}

#[track_caller]
fn each_edit_gives(what: &str, edits: &[(&str, &str, &str)]) {
    let sandbox = locked();
    for (from, to, place) in edits {
        edit(&sandbox, from, to);
        assert_eq!(found(&sandbox, &[]), [format!("{what} {place}")], "{from} -> {to}");
    }
}

#[test]
fn the_lock_is_the_same_whatever_the_variables_the_folder_and_the_order_of_keys() {
    let one = "tools:\n  b: { description: B., command: [b, '${KEY}'], env: { X: x, Y: y } }
  a:
    description: A.
    parameters: { p: { type: string }, q: { type: integer } }
    http: { method: POST, url: 'https://a.example/', query: { p: '{{ p }}', q: '{{ q }}' }, body: { m: 1, n: 2 } }\n";
    let other = "# Reordered.\ntools:
  a:
    http: { body: { n: 2, m: 1 }, query: { q: '{{ q }}', p: '{{ p }}' }, url: 'https://a.example/', method: POST }
    parameters: { q: { type: integer }, p: { type: string } }
    description: A.
  b: { env: { Y: y, X: x }, command: [b, '${KEY}'], description: B. }\n";
    let (one, other) =
        (Sandbox::configured(one, ""), Sandbox::configured(other, "").with_var("KEY", "hunter2"));
    one.run(&["lock"]).exits(0);
    other.run(&["lock"]).exits(0);
    assert_eq!(one.read(LOCK), other.read(LOCK));
    let lock: Value = serde_json::from_str(&other.read(LOCK)).unwrap();
    assert_eq!(json!([lock["version"], lock["tools"]["b"]["command"]]), json!([2, ["b", "${KEY}"]]));
    other.run(&["check", "--locked", "--deny-warnings"]).exits(0);
}

#[test]
fn what_breaks_a_caller_is_an_error_at_its_line() {
    let wipe = "  wipe: { description: Wipe., enabled: false, command: [wipe] }\n";
    each_edit_gives(
        "error lock-breaking",
        &[
            (wipe, "", "tools.lock.json \"wipe\""),
            ("approval: ask", "approval: ask\n    enabled: false", "tools.yaml enabled"),
            ("approval: ask", "approval: deny", "tools.yaml approval"),
            (", default: 10", "", "tools.yaml count"),
            ("maximum: 50", "maximum: 20", "tools.yaml count"),
            ("path: { type: string }", "path: { enum: [src] }", "tools.yaml path"),
            ("approval: ask", "approval: ask\n    requires_bin: [ssh]", "tools.yaml requires_bin"),
            ("  spare: { tools: [log] }\n", "", "tools.lock.json \"spare\""),
            ("[log, ticket]", "[log]", "toolsets.yaml review"),
            ("{ tools: [log] }", "{ tools: [log], requires_env: [KEY] }", "toolsets.yaml spare"),
            ("[review]", "[spare]", "toolsets.yaml default"),
        ],
    );
}

#[test]
fn what_widens_a_models_reach_is_an_error_at_its_line() {
    each_edit_gives(
        "error lock-widening",
        &[
            ("approval: ask", "approval: allow", "tools.yaml approval"),
            ("    approval: ask\n", "", "tools.yaml push"),
            ("read_only: true", "read_only: false", "tools.yaml read_only"),
            ("enabled: false", "enabled: true", "tools.yaml wipe"),
            ("maximum: 50", "maximum: 99", "tools.yaml count"),
            ("{ tools: [log] }", "{ tools: [log, ticket] }", "toolsets.yaml spare"),
            ("5/min", "5/s", "tools.yaml rate_limit"),
            ("untrusted: true", "untrusted: false", "tools.yaml untrusted"),
            ("[git, push]", "[git, push, --force]", "tools.yaml command"),
            ("A: \"1\"", "A: \"2\"", "tools.yaml env"),
            ("path: { type: string }", "path: { type: string, allow_dash: true }", "tools.yaml path"),
            ("GET", "POST", "tools.yaml http"),
            ("tracker.example", "other.example", "tools.yaml http"),
            ("  wipe:", "  more: { description: More., command: [more] }\n  wipe:", "tools.yaml more"),
            ("[log, ticket]", "[log, ticket, push]", "toolsets.yaml review"),
            ("[review]", "[review, git]", "toolsets.yaml default"),
            ("allow: [ls]", "allow: [ls, rm]", "tools.yaml commands"),
            ("ask: [git push]", "ask: []", "tools.yaml commands"),
            (", deny: [halt]", "", "tools.lock.json \"commands\""),
            ("sandbox: workspace", "sandbox: off", "tools.yaml workspace"),
            ("[src]", "[src, src/../..]", "tools.yaml workspace"),
            ("[one.example]", "[one.example, two.example]", "tools.yaml network"),
            ("[serve, .]", "[serve, /]", "tools.yaml fs"),
            ("timeout: 5s", "timeout: 5s, guard: false", "tools.yaml audit"),
            ("  audit: { before: [audit], timeout: 5s }\n", "", "tools.lock.json \"hooks\""),
        ],
    );
}

#[test]
fn any_other_change_is_a_warning() {
    each_edit_gives(
        "warning lock-drift",
        &[
            ("Show commits.", "Show the log.", "tools.yaml description"),
            ("read_only: true", "read_only: true\n    timeout: 9s", "tools.yaml timeout"),
            ("read_only: true", "read_only: true\n    approval: ask", "tools.yaml approval"),
            ("5/min", "2/min", "tools.yaml rate_limit"),
            ("retries: 1", "retries: 2", "tools.yaml http"),
            (
                "  wipe:",
                "  more: { description: More., enabled: false, command: [more] }\n  wipe:",
                "tools.yaml more",
            ),
            ("[review]", "[review, spare]", "toolsets.yaml default"),
            ("deny: [halt]", "deny: [halt, reboot]", "tools.yaml commands"),
            ("sandbox: workspace", "sandbox: read-only", "tools.yaml workspace"),
            ("[src]", "[src, src/gen]", "tools.yaml workspace"),
            ("timeout: 5s", "timeout: 6s", "tools.yaml audit"),
        ],
    );
}

#[test]
fn locked_demands_a_current_lock_and_locking_again_accepts_a_change() {
    let sandbox = Sandbox::configured(TOOLS, TOOLSETS);
    sandbox.run(&["check"]).exits(0);
    assert_eq!(found(&sandbox, &["--locked"]), ["error lock-missing tools.lock.json"]);
    sandbox.run(&["lock"]).exits(0);
    edit(&sandbox, "Push.", "Push it.");
    sandbox.run(&["check"]).exits(0);
    assert!(sandbox.run(&["check", "--locked"]).exits(1).stdout.contains("run the `lock` command"));
    sandbox.run(&["lock"]).exits(0);
    sandbox.run(&["check", "--locked"]).exits(0);
}

#[test]
fn against_finds_what_a_fresh_lock_would_hide() {
    let sandbox = locked();
    sandbox.write("base.json", sandbox.read(LOCK));
    let flags = ["--locked", "--against", "base.json"];
    edit(&sandbox, "Push.", "Push it.");
    sandbox.run(&["lock"]).exits(0);
    assert_eq!(found(&sandbox, &flags), [""; 0]);

    edit(&sandbox, "Push.\n    toolset: git\n    approval: ask", "Push it.\n    toolset: git");
    assert_eq!(found(&sandbox, &flags), ["error lock-widening tools.yaml push"], "once for both locks");
    sandbox.run(&["lock"]).exits(0);
    assert_eq!(found(&sandbox, &flags), ["error lock-widening tools.yaml push"]);
    assert_eq!(found(&sandbox, &["--against", "absent.json"]), ["error lock-missing absent.json"]);
}

#[test]
fn a_mistake_is_reported_alone_and_keeps_the_lock_from_being_written() {
    let sandbox = locked();
    let before = sandbox.read(LOCK);
    for (from, to, code) in [
        ("{{ path }}", "{{ pth }}", "unknown-parameter"),
        ("approval: ask", "aproval: ask", "unknown-key"),
        ("commands:", "comands:", "unknown-key"),
        ("sandbox: workspace", "sandbox: [", "syntax"),
        ("[log, ticket]", "[log, tickt]", "unknown-tool"),
        (
            "  wipe:",
            "  key: { description: K., read_only: true, command: [k, --token, abc123def] }\n  wipe:",
            "literal-secret",
        ),
    ] {
        edit(&sandbox, from, to);
        let errors: Vec<_> =
            found(&sandbox, &[]).into_iter().filter(|found| found.starts_with("error")).collect();
        assert!(matches!(&errors[..], [only] if only.contains(code)), "{errors:?}");
        sandbox.run(&["lock"]).exits(2).says(code);
        assert_eq!(sandbox.read(LOCK), before);
    }
}

#[test]
fn a_folder_that_was_merely_found_needs_trust_to_be_locked() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", TOOLS).run(&["lock"]).exits(2).says("untrusted");
    sandbox.run(&["trust"]).exits(0);
    sandbox.run(&["lock", "--disable", "push"]).exits(2).says("every tool");
    sandbox.run(&["lock"]).exits(0);
    assert!(sandbox.read("tools.lock.json").contains("\"push\""));
}

#[test]
fn a_lock_reads_the_same_however_it_was_saved() {
    let sandbox = locked();
    let text = sandbox.read(LOCK);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let compact = serde_json::from_str::<Value>(&text).unwrap().to_string();
    let utf16 = utf16(&windows, u16::to_le_bytes);
    for bytes in
        [windows.into_bytes(), utf16, compact.into_bytes(), (text + &" ".repeat(17 << 20)).into_bytes()]
    {
        sandbox.write(LOCK, bytes).run(&["check", "--locked"]).exits(0);
    }
}

#[test]
fn a_damaged_lock_is_named_and_replaced_but_a_newer_one_is_left_alone() {
    let sandbox = locked();
    let text = sandbox.read(LOCK);
    for (damaged, cause) in [
        (Vec::new(), "it is empty"),
        (text[..text.len() / 2].into(), "cut off"),
        (text.replacen("  \"tools\"", "<<<<<<< ours\n  \"tools\"", 1).into(), "merge conflict"),
        (text.replace("\"approval\": \"ask\"", "\"approval\": \"maybe\"").into(), "`maybe`"),
        (b"{\"version\": \xff}".into(), "not UTF-8"),
    ] {
        let report = sandbox.write(LOCK, damaged).run(&["check"]).exits(1).stdout;
        assert!(report.contains("lock-damaged") && report.contains(cause), "{report}");
        sandbox.run(&["lock"]).exits(0);
        assert_eq!(sandbox.read(LOCK), text);
    }
    let newer = "{\"version\": 3, \"shape\": []}";
    sandbox.write(LOCK, newer).run(&["lock"]).exits(2).says("upgrade");
    assert_eq!(sandbox.read(LOCK), newer);
    assert_eq!(found(&sandbox, &[]), ["error version tools.lock.json {\"version\""]);
}

#[toolrack::data]
struct Units {
    label: String,
}

/// Shows its settings.
#[tool(toolset = "measures", timeout = "7s", requires_env = ["SCALE"])]
async fn measure(units: Settings<Units>, times: u8) -> String {
    units.label.repeat(times.into())
}

/// Does nothing.
#[tool(toolset = "default", approval = ask)]
async fn spare() {}

#[cfg(not(test))]
/// Not in this build.
#[tool]
async fn optional() {}

toolrack::registry!(Tools, tools = "pack/tools.yaml", toolsets = "pack/toolsets.yaml");

fn refund(schema: Value) -> Tool {
    Tool::new("refund", "Refund.", schema, async |_, _| Ok("done"))
}

fn application(sandbox: &Sandbox, extra: Tool) -> RackBuilder {
    Rack::builder().tools(Tools.prefix("lab")).tool(extra).config_dir(sandbox.dir().join("conf"))
}

#[tokio::test]
async fn the_lock_stands_in_for_an_applications_tools() {
    let tools = "tools:\n  lab_measure: { approval: ask }\n  lab_spare: { approval: ask }\n  lab_optional: { timeout: 1s }\n";
    let sandbox = Sandbox::configured(tools, "default: [bench]\n");
    let guarded = || refund(json!({ "type": "object" })).assess(|_: Value, _| Verdict::ask("money"));
    application(&sandbox, guarded()).check().lock().await.unwrap();
    let written = sandbox.read(LOCK);
    sandbox.run(&["check"]).exits(1);
    sandbox
        .run(&["check", "--tools-from-lock", "--locked", "--deny-warnings", "--toolset", "bench"])
        .exits(0);
    sandbox.run(&["lock", "--tools-from-lock"]).exits(0);
    assert_eq!(sandbox.read(LOCK), written);

    for (from, to, expected) in [
        // The code asks too, so only one of these two overrides matters.
        ("  lab_spare: { approval: ask }\n", "", None),
        ("  lab_measure: { approval: ask }\n", "", Some(Code::LockWidening)),
        ("lab_optional", "read_file", Some(Code::UnknownTool)),
        ("lab_spare: {", "lab_spare: { settings: { a: 1 },", Some(Code::InvalidSettings)),
        ("lab_measure: {", "lab_measure: { settings: { lable: m },", Some(Code::InvalidSettings)),
        ("lab_measure: {", "lab_measure: { settings: null,", Some(Code::InvalidSettings)),
    ] {
        sandbox.write("conf/tools.yaml", tools.replace(from, to));
        let own = application(&sandbox, guarded()).check().run().await.unwrap();
        let mut own: Vec<_> = own.diagnostics().iter().map(|found| found.code().name()).collect();
        let stock = found(&sandbox, &["--tools-from-lock"]);
        let mut stock: Vec<_> = stock.iter().map(|found| found.split(' ').nth(1).unwrap()).collect();
        for codes in [&mut own, &mut stock] {
            codes.sort_unstable();
        }
        assert_eq!(stock, own, "{to}");
        // Settings that have changed are a widening, whether or not they fit.
        own.retain(|code| *code != "lock-drift" && (*code != "lock-widening" || !to.contains("settings")));
        assert_eq!(own, Vec::from_iter(expected.map(Code::name)), "{to}");
    }

    std::fs::remove_file(sandbox.dir().join(LOCK)).unwrap();
    assert_eq!(found(&sandbox, &["--tools-from-lock"]), ["error lock-missing tools.lock.json"]);
}

#[tokio::test]
async fn a_change_in_code_points_at_the_tools_source() {
    let sandbox = Sandbox::configured("", "");
    let schema =
        |properties| json!({ "type": "object", "properties": { "order": { "properties": properties } } });
    let old = refund(schema(json!({ "id": {}, "note": {} }))).assess(|_: Value, _| Verdict::ask("money"));
    application(&sandbox, old).check().lock().await.unwrap();

    let report = application(&sandbox, refund(schema(json!({ "id": {} })))).check().run().await.unwrap();
    let found: Vec<_> =
        report.diagnostics().iter().map(|found| (found.code(), found.file(), found.message())).collect();
    let expected = [
        (Code::LockBreaking, file!(), "the parameter `order.note` of `refund` has been removed"),
        (Code::LockWidening, file!(), "`assess` of `refund` was true, and is now false"),
    ];
    assert_eq!(found, expected);
    assert!(matches!(Rack::builder().check().lock().await, Err(LockError::NoFolder)));
}

#[test]
fn a_rate_with_no_calls_or_no_period_is_refused() {
    for rate in ["5/0s", "0/min", "5/2", "5"] {
        let sandbox = Sandbox::configured(&format!("defaults: {{ rate_limit: '{rate}' }}"), "");
        sandbox.run(&["lock"]).exits(2).says("this is not a rate");
    }
}
