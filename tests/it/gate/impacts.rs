//! Which edits widen, break or only drift, and the words for each.

use serde_json::json;
use toolrack::{Impact, Rack, Tool};

use super::{TOOLS, changes, edit, locked, told};
use crate::support::{Sandbox, assert_has, assert_has_all};

/// Each edit gives just these changes, of which the starts are given.
#[track_caller]
fn each_edit_tells(edits: &[(&str, &str, &[&str])]) {
    let sandbox = locked();
    let mut wrong = Vec::new();
    for (from, to, expected) in edits {
        edit(&sandbox, from, to);
        let told = told(&sandbox);
        if told.len() != expected.len()
            || !told.iter().zip(*expected).all(|(line, start)| line.starts_with(start))
        {
            wrong.push(format!("{from} -> {to}: {told:#?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_call_that_was_refused_and_now_runs_is_a_widening() {
    let region = "      region: { type: string }\n    command: [echo,";
    each_edit_tells(&[
        (
            "maximum: 500",
            "maximum: 900",
            &["widening: the parameter `amount` of `refund` had `maximum: 500`, and now has `maximum: 900`"],
        ),
        (
            ", maximum: 500",
            "",
            &["widening: the parameter `amount` of `refund` no longer has `maximum: 500`"],
        ),
        (
            "[card, cash]",
            "[card, cash, gold, gift]",
            &[r#"widening: the parameter `kind` of `refund` now also takes "gift", "gold""#],
        ),
        (
            region,
            "      region: { type: string }\n      force: { type: boolean, default: false }\n    command: [echo,",
            &["widening: the parameter `force` of `refund` is new"],
        ),
        (
            "[card, cash]",
            "[card, gold]",
            &[
                r#"widening: the parameter `kind` of `refund` now also takes "gold""#,
                r#"breaking: the parameter `kind` of `refund` no longer takes "cash""#,
            ],
        ),
        (
            "    arguments: { region: { value: eu } }\n",
            "",
            &[
                "widening: the parameter `region` of `refund` can now be set; ",
                "breaking: the parameter `region` of `refund` is now required",
            ],
        ),
        (
            "    requires_env: [MAY_POST]\n",
            "",
            &["widening: `post` no longer requires the variable `MAY_POST`"],
        ),
        (
            ", requires_env: [ON_CALL]",
            "",
            &["widening: the toolset `night` no longer requires", "widening: the toolset `shift` may now"],
        ),
        (
            "{ includes: [night] }",
            "{ tools: [refund] }",
            &["widening: the toolset `shift` may now offer tools without"],
        ),
        ("enabled: false", "enabled: true", &["widening: `enabled` of `wipe` was false, and is now true"]),
    ]);
}

#[test]
fn a_call_that_does_something_else_is_asked_less_or_shows_more_is_a_widening() {
    let hooks = "  guard: { before: [sh, \"${config.dir}/guard.sh\"], tools: [refund] }\n  rewrite: { before: [\"true\"], tools: [refund] }\n";
    let swapped: String = hooks.lines().rev().map(|line| format!("{line}\n")).collect();
    each_edit_tells(&[
        (
            "default: true",
            "default: false",
            &["widening: the parameter `dry_run` of `refund` has a default that was true, and is now false"],
        ),
        (
            "value: eu",
            "value: us",
            &["widening: the parameter `region` of `refund` is pinned to a value that was eu, and is now us"],
        ),
        (", pick: /data", "", &[r#"widening: `http.pick` of `ticket` was `"/data"`, and is now unset"#]),
        ("omit: [ssn]", "omit: [pin]", &["widening: `result` of `ticket` was"]),
        ("exclusiveMinimum: 100", "exclusiveMinimum: 200", &["widening: `refund` had the rule to ask when"]),
        (
            "toolset: desk\n    requires_env",
            "toolset: desk\n    read_only: true\n    requires_env",
            &["widening: `read_only` of `post` was false"],
        ),
        (
            "toolset: hr,",
            "toolset: hr, max_output: 90000,",
            &["widening: `max_output` of `salaries` was 50000, and is now 90000"],
        ),
        (
            "hooks:\n",
            "model: { base_url: 'https://other.example' }\nhooks:\n",
            &["widening: `model.base_url` was unset"],
        ),
        (hooks, &swapped, &["widening: the hook `guard` ran before `rewrite`, and now runs after"]),
    ]);
}

#[test]
fn a_tool_that_a_session_gains_is_a_widening_even_if_it_only_reads() {
    let new = "  purge: { description: Purge., read_only: true, toolset: hr, http: { method: GET, url: 'https://tracker.example/purge' } }\n  wipe:";
    each_edit_tells(&[
        (
            "  wipe:",
            new,
            &["widening: the new tool `purge` is read-only, and joins `all`, `hr`: its `http` is"],
        ),
        ("[ticket]", "[ticket, salaries]", &["widening: the toolset `interns` has gained `salaries`"]),
        (
            "  night:",
            "  extra: { tools: [salaries] }\n  night:",
            &["widening: the toolset `extra` is new, and holds `salaries`"],
        ),
        ("[support]", "[support, hr]", &["widening: `default` has gained `salaries`"]),
    ]);
}

#[cfg(feature = "files")]
#[test]
fn naming_all_as_the_default_widens_since_it_serves_the_built_in_tools() {
    let sandbox = Sandbox::configured("tools: { say: { description: Say., command: [echo] } }", "");
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("base.json", sandbox.read(super::LOCK)).write("conf/toolsets.yaml", "default: [all]");
    assert_has_all(&told(&sandbox).join("\n"), &["widening: `default` has gained", "`read_file`"]);
}

#[test]
fn a_tighter_guard_or_an_edit_of_what_cannot_be_called_widens_nothing() {
    let rule = "approval: ask }\n";
    each_edit_tells(&[
        (
            "maximum: 500",
            "maximum: 400",
            &["breaking: the parameter `amount` of `refund` had `maximum: 500`"],
        ),
        (
            "{ region: { value: eu } }",
            "{ region: { value: eu }, amount: { maximum: 400 } }",
            &["breaking: the parameter `amount`"],
        ),
        ("exclusiveMinimum: 100", "minimum: 50", &["drift: `refund` now has the rule to ask when"]),
        (rule, "approval: deny }\n", &["breaking: `refund` now has the rule to deny when"]),
        (rule, "approval: ask, reason: Large. }\n", &["drift: the rules of `refund` have changed"]),
        ("omit: [ssn]", "omit: [ssn, pin]", &["drift: `result` of `ticket`"]),
        ("[echo, wiped]", "[echo, everything]", &["drift: `command` of `wipe`"]),
        ("Refund an order.", "Give money back.", &["drift: `description` of `refund`"]),
        (
            "[ticket]",
            "[ticket, wipe]",
            &["drift: the toolset `interns` has gained `wipe`, which cannot be called"],
        ),
        ("[card, cash]", "[cash, card]", &[]),
    ]);
}

#[test]
fn a_limit_that_moves_to_arguments_or_is_hidden_by_them_takes_the_same_calls() {
    let sandbox = locked();
    let moved = TOOLS
        .replace("maximum: 500", "maximum: 900")
        .replace("{ region:", "{ amount: { maximum: 500 }, region:");
    sandbox.write("conf/tools.yaml", moved);
    assert_eq!(told(&sandbox), ["drift: the schema of `refund` has changed, and takes what it did"]);
}

#[test]
fn a_script_counts_by_its_digest() {
    let sandbox = locked();
    sandbox.write("conf/guard.sh", "exit 0\n").write("salaries.sh", "cat /dev/null\n");
    let report = sandbox.run(&["check", "--locked", "--against", "base.json"]).exits(1).stdout;
    assert_has(&report, "error[lock-widening]: the script `${config.dir}/guard.sh` of `guard` has changed");
    assert_has(&report, "error[lock-widening]: the script `salaries.sh` of `salaries` has changed");

    std::fs::remove_file(sandbox.dir().join("salaries.sh")).unwrap();
    assert_has(told(&sandbox).join("\n"), "widening: the script `salaries.sh` of `salaries` is not found");
}

#[test]
fn what_each_machine_builds_or_installs_for_itself_has_no_digest() {
    let tools = "tools:
  a: { description: A., command: [./built] }
  b: { description: B., command: [node_modules/.bin/b] }
  c: { description: C., command: [sh, -c, '. ./.env.local; /bin/sh /etc/profile'] }\n";
    let sandbox = Sandbox::configured(tools, "");
    sandbox
        .write("built", b"\x7fELF\0")
        .write("node_modules/.bin/b", "#!/bin/sh\n")
        .write(".env.local", "A=1\n");
    sandbox.run(&["lock"]).exits(0);
    assert!(!sandbox.read(super::LOCK).contains("\"scripts\""));
}

#[test]
fn one_edit_of_many_tools_is_one_change() {
    let tools = |more: &str| {
        let each = (0..40).map(|n| format!("  t{n:02}: {{ description: A tool., command: [echo] }}\n"));
        format!("{more}tools:\n{}", each.collect::<String>())
    };
    let sandbox = Sandbox::configured(&tools("defaults: { approval: ask }\n"), "");
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("base.json", sandbox.read(super::LOCK)).write("conf/tools.yaml", tools(""));
    let [change] = &changes(&sandbox)[..] else { panic!("{:#?}", told(&sandbox)) };
    assert_has(&change["message"], "was ask, and is now allow; likewise");
    assert_has(&change["subject"], "t38, t39");
}

#[tokio::test]
async fn a_new_parameter_beside_many_definitions_only_widens() {
    let sandbox = Sandbox::configured("", "");
    let rack = |properties| {
        let link = |n: usize| json!({ "type": "object", "properties": { "next": { "$ref": format!("#/$defs/d{}", (n + 1) % 100) } } });
        let definitions: serde_json::Value = (0..100).map(|n| (format!("d{n}"), link(n))).collect();
        let schema = json!({ "type": "object", "properties": properties, "$defs": definitions });
        Rack::builder()
            .tool(Tool::new("deep", "Deep.", schema, async |_, _| Ok("")))
            .config_dir(sandbox.dir().join("conf"))
    };
    let first = json!({ "$ref": "#/$defs/d0" });
    let path = rack(json!({ "a": first })).check().lock().await.unwrap();
    let diff = rack(json!({ "a": first, "b": { "type": "string" } })).check().diff(path).await.unwrap();
    let told: Vec<_> = diff.changes().iter().map(|change| (change.impact(), change.message())).collect();
    assert_eq!(told, [(Impact::Widening, "the parameter `b` of `deep` is new")]);
}

#[test]
fn a_program_that_is_given_another_variable_widens_and_a_request_does_not() {
    let given = "widening: `salaries` is now given `ON_CALL`";
    each_edit_tells(&[
        (
            "toolset: hr,",
            "toolset: hr, requires_env: [ON_CALL],",
            &[given, "breaking: `salaries` now requires"],
        ),
        (
            "  night:",
            "  hr: { requires_env: [ON_CALL] }\n  night:",
            &[given, "breaking: the toolset `hr` now requires"],
        ),
        ("[MAY_POST]", "[MAY_POST, ON_CALL]", &["breaking: `post` now requires"]),
        ("{{ kind }}", "{{kind}}", &["drift: `command` of `refund`"]),
        ("pick: /data", "pick: /data, retries: 0", &["drift: `http.retries` of `ticket`"]),
    ]);

    let tools = |keys| format!("tools: {{ run: {{ description: Run., command: [env], {keys} }} }}");
    let toolsets = "toolsets: { plain: { tools: [run] }, paid: { tools: [run], requires_env: [TOKEN] } }";
    let sandbox = Sandbox::configured(&tools("toolset: plain, requires_env: [PATH]"), toolsets);
    sandbox.run(&["lock"]).exits(0);
    sandbox.write("base.json", sandbox.read(super::LOCK));
    for keys in [
        "toolset: paid, requires_env: [PATH]",
        "toolset: plain, requires_env: [PATH, { any_of: [PATH, TOKEN] }]",
    ] {
        sandbox.write("conf/tools.yaml", tools(keys));
        assert_eq!(told(&sandbox)[0], "widening: `run` is now given `TOKEN`");
    }
}

#[test]
fn a_script_is_found_on_a_tools_own_path() {
    let tools = "tools: { a: { description: A., command: [a.sh], env: { PATH: '${config.dir}/bin:/bin' } } }";
    let sandbox = Sandbox::configured(tools, "");
    sandbox.write("conf/bin/a.sh", "#!/bin/sh\n").run(&["lock"]).exits(0);
    sandbox.run(&["check", "--locked", "--deny-warnings"]).exits(0);
    sandbox.write("conf/bin/a.sh", "#!/bin/sh\necho more\n");
    assert_has(
        sandbox.run(&["check"]).exits(1).stdout,
        "the script `${config.dir}/bin/a.sh` of `a` has changed",
    );
}
