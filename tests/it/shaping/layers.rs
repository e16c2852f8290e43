//! Shaping over `defaults`, a server's entry and several files, and what of it needs new trust.

use serde_json::{Value, json};

use super::{declared, dry_run};
use crate::support::{Sandbox, assert_has};

/// With `later` in a folder that is laid over the first.
fn layered(sandbox: Sandbox, file: &str, later: &str) -> Sandbox {
    sandbox.write(format!("later/{file}"), later);
    sandbox.with_var("TOOLRACK_CONFIG", "conf:later")
}

fn verdict(sandbox: &Sandbox, amount: u32) -> Value {
    dry_run(sandbox, "refund", json!({ "amount": amount }))["verdict"].take()
}

fn denying(amount: u32) -> String {
    format!("rules: [{{ when: {{ amount: {{ const: {amount} }} }}, approval: deny }}]")
}

#[test]
fn rules_add_up_over_files_and_defaults_and_nothing_removes_one() {
    let first = declared(&format!("    {}\ndefaults: {{ {} }}", denying(1), denying(2)));
    let more = format!("tools: {{ refund: {{ {} }} }}", denying(3));
    for later in [
        &more,
        "tools: { refund: { rules: [] } }",
        "tools: { refund: { rules: null } }",
        "defaults: null",
        "defaults: { rules: null }",
    ] {
        let sandbox = layered(Sandbox::configured(&first, ""), "tools.yaml", later);
        let third = if later == more { "deny" } else { "allow" };
        assert_eq!([1, 2, 3].map(|amount| verdict(&sandbox, amount)), ["deny", "deny", third], "{later}");
    }
}

#[cfg(feature = "files")]
#[test]
fn to_remove_a_compiled_tools_entry_leaves_its_rules() {
    let first =
        "tools: { read_file: { approval: ask, rules: [{ when: { path: { const: a } }, approval: deny }] } }";
    let sandbox = layered(Sandbox::configured(first, ""), "tools.yaml", "tools: { read_file: null }");
    let verdict = |path| dry_run(&sandbox, "read_file", json!({ "path": path }))["verdict"].take();
    assert_eq!(["a", "b"].map(verdict), ["deny", "allow"]);
}

#[test]
fn arguments_merge_key_by_key() {
    let first = declared(
        "    arguments: { amount: { maximum: 500 }, acct_no: { value: a } }\ndefaults: { arguments: { amount: { minimum: 5, maximum: 6 }, region: { value: eu } } }",
    );
    let later = "tools: { refund: { arguments: { amount: { multipleOf: 5 }, acct_no: null } } }";
    let sandbox = layered(Sandbox::configured(&first, ""), "tools.yaml", later);
    assert_eq!(
        dry_run(&sandbox, "refund", json!({ "amount": 500 }))["arguments"],
        json!({ "amount": 500, "region": "eu" })
    );
    assert_eq!([0, 7, 505].map(|amount| verdict(&sandbox, amount)), [Value::Null, Value::Null, Value::Null]);
}

#[test]
fn only_looser_shaping_needs_new_trust() {
    let rule = format!("    {}", denying(1));
    let shared = format!("defaults: {{ {} }}", denying(2));
    let amount = |keys: &str| format!("    arguments: {{ amount: {{ {keys} }} }}");
    for (loose, tight) in [
        (String::new(), amount("maximum: 500")),
        (amount("maximum: 500"), amount("maximum: 20, description: Less.")),
        (amount("minimum: 1"), amount("minimum: 2")),
        (amount("enum: [1, 2]"), amount("enum: [2]")),
        (String::new(), rule.clone()),
        (shared.clone(), format!("{rule}\n{shared}")),
        (String::new(), "    repair: false".to_owned()),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("tools.yaml", declared(&loose)).run(&["trust"]).exits(0);
        sandbox.write("tools.yaml", declared(&tight)).run(&["schema"]).exits(0);
        sandbox.run(&["trust"]).exits(0);
        sandbox.write("tools.yaml", declared(&loose)).run(&["schema"]).exits(2).says("error[untrusted]");
    }
    for (old, new) in [
        (amount("value: 1"), amount("value: 2")),
        (amount("value: 1"), String::new()),
        (amount("default: 1"), amount("default: 2")),
        (amount("not: { minimum: 5 }"), amount("not: { minimum: 9 }")),
        (rule.clone(), rule.replace("deny", "ask")),
        ("  small: { from: refund }".to_owned(), String::new()),
        (
            "defaults: { arguments: { amount: { maximum: 5 } } }".to_owned(),
            amount("maximum: 9") + "\ndefaults: { arguments: { amount: { maximum: 5 } } }",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("tools.yaml", declared(&old)).run(&["trust"]).exits(0);
        sandbox.write("tools.yaml", declared(&new)).run(&["schema"]).exits(2).says("error[untrusted]");
    }
}

#[cfg(feature = "files")]
#[test]
fn what_a_toolset_excludes_stays_out_when_a_later_file_defines_it_anew() {
    let first = "toolsets: { work: { includes: [file], exclude: [write_file] } }";
    let with = |later: &str| {
        layered(Sandbox::configured("", first), "toolsets.yaml", &format!("toolsets: {{ work: {later} }}"))
    };
    for (later, expected) in [
        ("{ tools: ['*_file'] }", &["read_file"][..]),
        ("{ includes: [file], exclude: [patch] }", &["read_file", "search_files"]),
        ("{ tools: [patch] }", &["patch"]),
        ("{ tools: [write_file], exclude: null }", &["write_file"]),
    ] {
        let sandbox = with(later);
        assert_eq!(sandbox.offered(&["--toolset", "work"]), expected);
        sandbox.run(&["check", "--deny-warnings"]).exits(0);
    }
    let named = with("{ tools: [read_file, write_file] }");
    assert_eq!(named.offered(&["--toolset", "work"]), ["read_file"]);
    assert_has(
        named.run(&["check"]).exits(0).stdout,
        "`work` does not hold `write_file`, since conf/toolsets.yaml:1 excludes it",
    );
    with("null").run(&["schema", "--toolset", "work"]).exits(2);
}

#[cfg(feature = "mount")]
mod servers {
    use serde_json::json;

    use super::super::{dry_run, list_tools, refund_schema};
    use super::denying;
    use crate::mount::entry;
    use crate::support::{Sandbox, assert_has};

    /// With a server that has `echo`, which refunds; `closed`, which takes nothing; and `open`, which takes anything.
    fn mounted(keys: &str, rest: &str) -> Sandbox {
        let sandbox = Sandbox::configured(&format!("mcp_servers:\n{}{rest}", entry("m", "old", keys)), "");
        let [closed, open] = [json!({ "type": "object", "properties": {} }), json!({ "type": "object" })];
        list_tools(&sandbox, &[("echo", refund_schema()), ("closed", closed), ("open", open)]);
        sandbox
    }

    #[test]
    fn a_servers_entry_shapes_each_of_its_tools_that_has_the_parameter() {
        let keys = format!(", arguments: {{ region: {{ value: eu }} }}, {}", denying(1));
        let sandbox = mounted(&keys, &format!("tools: {{ m__echo: {{ {} }} }}", denying(2)));
        assert_eq!(
            sandbox.run(&["call", "m__echo", r#"{"amount":3}"#]).exits(0).json(),
            json!({ "amount": 3, "region": "eu" })
        );
        for amount in [1, 2] {
            assert_eq!(dry_run(&sandbox, "m__echo", json!({ "amount": amount }))["verdict"], "deny");
        }
        assert_eq!(dry_run(&sandbox, "m__closed", json!({}))["arguments"], json!({}));
        assert_eq!(dry_run(&sandbox, "m__open", json!({ "a": 1 }))["arguments"], json!({ "a": 1 }));
        for sent in [json!({ "region": "us" }), json!({ "amount": 1 })] {
            assert_has(&dry_run(&sandbox, "m__open", sent)["content"], "it cannot be set");
        }
    }

    #[test]
    fn a_servers_entry_takes_the_other_policy_keys_and_a_tool_overrides_them() {
        let sandbox = mounted(
            ", approval: ask, repair: false, destructive: false",
            "tools: { m__open: { approval: allow, title: Open } }",
        );
        assert_eq!(dry_run(&sandbox, "m__echo", json!({ "amount": 1 }))["verdict"], "ask");
        assert_eq!(
            dry_run(&sandbox, "m__echo", json!({ "amount": "1" }))["error"]["kind"],
            "invalid_arguments"
        );
        assert_eq!(dry_run(&sandbox, "m__open", json!({}))["verdict"], "allow");
        let open = &sandbox.run(&["schema", "--format", "mcp"]).exits(0).json()[2];
        assert_eq!(
            (&open["title"], &open["annotations"]["destructiveHint"]),
            (&json!("Open"), &json!(false))
        );
    }

    #[test]
    fn a_guard_that_cannot_hold_withholds_a_mounted_tool_and_its_views() {
        let sandbox = mounted(
            "",
            "tools: { m__echo: { arguments: { amont: { maximum: 5 } } }, small: { from: m__echo } }",
        );
        assert_eq!(sandbox.offered(&[]), ["m__closed", "m__open"]);
        assert_has(&sandbox.row("small", &[])["reason"], "did you mean `amount`?");

        let sandbox = mounted(", arguments: { regon: { value: eu } }", "");
        assert_has(&sandbox.row("m__echo", &[])["reason"], "none of the tools");
    }

    #[test]
    fn with_a_lock_file_such_a_guard_is_an_error() {
        let sandbox = mounted("", "tools: { m__echo: { arguments: { amount: { maximum: 5 } } } }");
        sandbox.run(&["lock"]).exits(0);
        sandbox.write("conf/tools.yaml", sandbox.read("conf/tools.yaml").replace("amount", "amont"));
        assert_has(sandbox.run(&["check"]).exits(1).stdout, "error[unknown-parameter]");
        sandbox.run(&["schema"]).exits(2);
    }
}
