//! `result`: what is picked, kept and omitted of a tool's JSON.

mod layers;
mod leaks;
mod model;
#[cfg(all(feature = "mount", feature = "serve"))]
mod mounted;
#[cfg(feature = "http")]
mod requests;
mod schemas;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has, assert_has_all};

/// The value that every test omits.
const SSN: &str = "078-05-1120";

const RECORD: &str =
    r#"{"data":{"id":7,"status":"paid","customer":{"name":"Ada","ssn":"078-05-1120"}},"trace":"t1"}"#;

/// An entry of `tools` that runs `script`. `keys` are its other keys.
fn shell(name: &str, script: &str, keys: &str) -> String {
    format!("  {name}: {{ description: Runs., command: [sh, -c, {}], {keys} }}\n", json!(script))
}

/// With the tool `t`, which prints the file `reply` and has this `result`.
fn printing(result: &str) -> Sandbox {
    Sandbox::configured(&format!("tools:\n{}", shell("t", "cat reply", &format!("result: {result}"))), "")
}

fn outcome(sandbox: &Sandbox, tool: &str) -> Value {
    sandbox.run(&["call", tool, "--json"]).json()
}

fn content(sandbox: &Sandbox, tool: &str) -> String {
    outcome(sandbox, tool)["content"].as_str().unwrap().to_owned()
}

fn shaped(result: &str, reply: impl AsRef<[u8]>) -> String {
    printing(result).write("reply", reply).run(&["call", "t"]).exits(0).stdout.trim_end().to_owned()
}

/// About 10 MB of records.
fn large() -> String {
    let record = json!({ "id": 1, "note": "n".repeat(950), "customer": { "ssn": SSN } }).to_string();
    format!(r#"{{"data":[{}]}}"#, vec![record; 10_000].join(","))
}

/// Asserts that `outcome` has the ids of all of [`large`].
#[track_caller]
fn assert_all_ids(outcome: &Value) {
    assert_eq!(outcome["structured"], json!(vec![json!({ "id": 1 }); 10_000]), "{}", outcome["error"]);
}

#[test]
fn a_result_is_picked_and_then_kept_and_omitted_with_nothing_beside_it() {
    let keys = "result: { pick: /data, fields: [id, customer], omit: [customer.ssn] }";
    let sandbox =
        Sandbox::configured(&format!("tools:\n{}", shell("t", "cat reply; echo 2 skipped >&2", keys)), "");
    let outcome = outcome(sandbox.write("reply", RECORD), "t");
    assert_eq!(outcome["content"], r#"{"id":7,"customer":{"name":"Ada"}}"#);
    assert_eq!(outcome["structured"], json!({ "id": 7, "customer": { "name": "Ada" } }));
}

#[test]
fn no_way_of_writing_a_key_gets_it_past_omit() {
    for (reply, shown) in [
        (r#"{"a":{"ssn":1,"b":2,"ssn":3},"a":{"ssn":4}}"#, r#"{"a":{"b":2},"a":{}}"#),
        (r#"{"\u0061":{"s\u0073n":1,"\ud800":2}}"#, r#"{"\u0061":{"\ud800":2}}"#),
        (r#"{"a.ssn":1,"a.ssn.last4":2,"a.b":3}"#, r#"{"a.b":3}"#),
        (r#"[[{"a":[[{"ssn":1}],null,2]}]]"#, r#"[[{"a":[[{}],null,2]}]]"#),
        ("\u{feff} { \"a\" : { \"ssn\" : 1 } }\r\n", r#"{"a":{}}"#),
        (r#"{"a":"{\"ssn\": 1}","b":"{\"ssn\": 1}"}"#, r#"{"a":"[withheld]","b":"{\"ssn\": 1}"}"#),
    ] {
        assert_eq!(shaped("{ omit: [a.ssn] }", reply), shown);
    }
}

#[test]
fn numbers_keep_their_digits() {
    let numbers = "[123456789012345678901234567,0.10000000000000000000001,19.90,1E400,-0]";
    assert_eq!(shaped("{ pick: /n }", format!(r#"{{"n": {numbers}}}"#)), numbers);
}

#[test]
fn fields_show_no_scalar_that_stands_where_an_object_was_expected() {
    let reply = r#"[{"a":"all of it"},{"a":null},{"a":["all of it",{"b":1,"c":2}]}]"#;
    assert_eq!(shaped("{ fields: [a.b] }", reply), r#"[{},{"a":null},{"a":[null,{"b":1}]}]"#);
}

#[test]
fn a_success_that_cannot_be_shaped_says_that_the_call_ran_and_quotes_nothing() {
    let deep = format!("{}\"{SSN}\"{}", "[".repeat(100_000), "]".repeat(100_000));
    for (result, reply, kind, why) in [
        ("{ omit: [ssn] }", format!("ssn: {SSN}").into_bytes(), "failed", "is not JSON"),
        ("{ omit: [ssn] }", format!("{RECORD}\n{RECORD}").into_bytes(), "failed", "is not JSON"),
        ("{ omit: [ssn] }", [b"[\"\xff", SSN.as_bytes(), b"\"]"].concat(), "failed", "is not JSON"),
        ("{ pick: /data/id }", RECORD[..RECORD.len() - 1].into(), "failed", "is not JSON"),
        ("{ pick: /date }", RECORD.into(), "failed", "has nothing at `/date`"),
        ("{ fields: [id] }", format!("\"{SSN}\"").into_bytes(), "failed", "no object or array"),
        ("{ omit: [ssn] }", deep.into_bytes(), "too_large", "128 levels"),
    ] {
        let outcome = outcome(printing(result).write("reply", reply), "t");
        assert_eq!([&outcome["status"], &outcome["ran"], &outcome["error"]["kind"]], ["error", "yes", kind]);
        assert_has_all(outcome["content"].as_str().unwrap(), &["the call ran, so do not repeat it", why]);
        assert!(!outcome.to_string().contains(SSN), "{outcome}");
    }
}

#[test]
fn an_empty_success_is_ok() {
    let outcome = outcome(printing("{ pick: /data, omit: [ssn] }").write("reply", "\n"), "t");
    assert_eq!([&outcome["status"], &outcome["content"]], ["ok", ""]);
}

#[test]
fn ten_megabytes_from_a_command_are_shaped_and_more_than_the_limit_is_refused() {
    assert_all_ids(&outcome(printing("{ pick: /data, fields: [id] }").write("reply", large()), "t"));
    let flood = shell("t", "head -c 70000000 /dev/zero", "result: { omit: [ssn] }");
    assert_has(content(&Sandbox::configured(&format!("tools:\n{flood}"), ""), "t"), "is over 64 MiB");
}

#[test]
fn each_malformed_path_is_an_error_at_its_line() {
    let paths = ["a..b", ".a", "/a/b", "$.a", "items[].a", "items[0]", "users.*.a", "a, b", "${KEY}", ""];
    let omit: String = paths.iter().map(|path| format!("      - '{path}'\n")).collect();
    let tools = format!("tools:\n  read_output:\n    result:\n      pick: data\n      omit:\n{omit}");
    let sandbox = Sandbox::configured(&tools, "");
    let stderr = sandbox.run(&["list"]).exits(2).says("`data` is not a JSON pointer").stderr;
    for (path, line) in paths.iter().zip(6..) {
        assert_has_all(&stderr, &[&format!("`{path}` is not a path"), &format!("tools.yaml:{line}:")]);
    }
    assert_has(printing("{ omit: [items.0.a] }").run(&["check"]).exits(0).stdout, "names a key");
    printing("{ fields: [] }").run(&["list"]).exits(2);
}
