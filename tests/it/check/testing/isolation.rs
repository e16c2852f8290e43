//! A test that is not live sees nothing of the user's, and changes nothing.

use serde_json::json;
use toolrack::{Answer, ApprovalRequest, Rack, Tool};

use super::{TESTS, TOOLS, assert_fail, assert_pass, file_of, project, results};
use crate::support::{Sandbox, assert_has, assert_has_all};

#[test]
fn variables_come_from_the_test_or_are_stand_ins() {
    let tools = r#"tools:
  show:
    description: Show.
    read_only: true
    command: [sh, -c, 'echo "$1 $2 $3 ${OTHER:-none} $(printenv OTHER)."', sh, "${PLACE}", "${KIND}", "${file:key}"]
"#;
    let sandbox = Sandbox::configured(tools, "").with_var("PLACE", "process").with_var("OTHER", "process");
    sandbox.write("conf/.env", "KIND=dotenv").write("conf/key", "the-real-key");
    assert_pass(
        &sandbox,
        &[],
        &[
            "call: show, expect: { contains: 'stand-in-value-for-place stand-in-value-for-kind [secret:file:key] none .' }",
            "env: { PLACE: 1, KIND: no, 'file:key': x }, call: show, expect: { contains: '1 no x none' }",
            "env: { PLACE: null }, expect: { withheld: [show] }",
            "env: { 'file:key': '' }, expect: { withheld: [show] }",
        ],
    );
    assert_pass(
        &sandbox,
        &["--live"],
        &["live: true, call: show, expect: { contains: 'process dotenv [secret:file:key] process' }"],
    );
    std::fs::remove_file(sandbox.dir().join("conf/key")).unwrap();
    assert_pass(&sandbox, &[], &["expect: { offered: [show] }"]);
}

#[test]
fn a_real_secret_that_a_tool_prints_is_not_in_the_report() {
    let tools = "tools:\n  show: { description: Show., read_only: true, requires_env: [A_KEY], env: { B: '${file:key}' }, \
                 command: [cat, conf/.env, conf/key] }\n";
    let sandbox = Sandbox::configured(tools, "");
    sandbox.write("conf/.env", "A_KEY=q8Zk3vXw91LmTn27Rb\n").write("conf/key", "p4Hd7sYc52NqWe68Fg");
    let failure = results(&sandbox, &[], &["call: show, expect: { status: error }"])[0].to_string();
    assert_has_all(&failure, &["[secret:A_KEY]", "[secret:file:key]"]);
    assert!(!failure.contains("q8Zk") && !failure.contains("p4Hd"), "{failure}");
}

#[test]
fn a_tool_that_writes_runs_only_in_a_live_test_with_the_flag() {
    let sandbox = project();
    let tests = ["call: mark, expect: { status: ok }", "call: mark, expect: { status: denied }"];
    assert_fail(&sandbox, &["--live", "--yes"], &tests.map(|test| (test, &["it is not `read_only`"][..])));
    let live = "live: true, call: mark, expect: { status: ok }";
    assert_has(sandbox.write(TESTS, file_of(&[live])).run(&["test"]).exits(0).stdout, "1 skipped; `--live`");
    assert!(!sandbox.dir().join("marked").exists());
    assert_pass(&sandbox, &["--live"], &[live]);
    assert!(sandbox.dir().join("marked").exists());
}

#[test]
#[cfg(all(feature = "files", feature = "memory"))]
fn a_built_in_that_writes_does_not_run_and_the_data_folder_is_not_the_users() {
    let sandbox = project().with_var("TOOLRACK_HOME", "data").with_own_tmp();
    let write = "call: write_file, arguments: { path: new, content: x }, expect: { status: ok }";
    assert_fail(&sandbox, &[], &[(write, &["it is not `read_only`"])]);
    assert_pass(
        &sandbox,
        &["--live"],
        &[
            "call: read_file, arguments: { path: conf/tools.yaml }, expect: { contains: Say a text }",
            "toolsets: [memory], expect: { offered: [memory] }",
            "live: true, call: memory, arguments: { target: memory, action: add, content: Hi. }, expect: { status: ok }",
        ],
    );
    let names: Vec<_> = sandbox.dir().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["conf"]);
}

#[test]
fn a_real_call_that_asks_is_denied_unless_the_user_says_yes() {
    let sandbox = project();
    let loud = "call: say, arguments: { text: loud }, expect: { status: ok }";
    assert_fail(&sandbox, &[], &[(loud, &["needs approval"])]);
    assert_pass(&sandbox, &["--yes"], &[loud]);
}

#[test]
fn tests_share_no_limit_and_no_count_of_failures() {
    let sandbox = Sandbox::configured(&format!("{TOOLS}defaults: {{ rate_limit: 1/h }}"), "");
    let [runs, fails] = [
        "call: say, arguments: { text: a }, expect: { status: ok }",
        "call: say, expect: { status: error, lacks: times }",
    ];
    assert_pass(&sandbox, &[], &[runs, runs, fails, fails, fails]);
}

#[tokio::test]
async fn a_stored_grant_does_not_change_a_verdict() {
    let sandbox = project();
    let rack = Rack::builder().config_dir(sandbox.dir().join("conf")).data_dir(sandbox.dir().join("data"));
    let session = rack.clone().build().await.unwrap().session().root(sandbox.dir());
    let session = session.approver(async |_: ApprovalRequest| Answer::Always).open().await.unwrap();
    assert!(session.call("say", r#"{"text":"loud"}"#).await.is_ok());
    let grants = sandbox.read("data/grants.json");

    sandbox.write(TESTS, file_of(&["call: say, arguments: { text: loud }, expect: { verdict: ask }"]));
    let report = tokio::spawn(rack.test().root(sandbox.dir()).run()).await.unwrap().unwrap();
    assert!(report.is_success() && report.passed() == 1, "{report}");
    assert_eq!(sandbox.read("data/grants.json"), grants);
}

#[tokio::test]
async fn a_tool_in_code_cannot_have_another_do_what_it_may_not() {
    let relay = Tool::new("relay", "Call a tool.", json!({ "type": "object" }), async |arguments, ctx| {
        let name = arguments["name"].as_str().unwrap().to_owned();
        let call = async move { ctx.call(&name, r#"{"text":"hi"}"#).await.content().to_owned() };
        Ok(if arguments["apart"] == true { tokio::spawn(call).await? } else { call.await })
    });
    let sandbox = Sandbox::configured(&format!("{TOOLS}    unknown_arguments: ignore\n"), "");
    sandbox.write(
        TESTS,
        file_of(&[
            "call: relay, arguments: { name: say }, expect: { contains: hi }",
            "call: relay, arguments: { name: mark }, expect: { status: ok }",
            "call: relay, arguments: { name: say, apart: true }, expect: { status: ok }",
        ]),
    );
    let rack = Rack::builder().tool(relay.read_only().calls_tools()).config_dir(sandbox.dir().join("conf"));
    let report = rack.test().root(sandbox.dir()).run().await.unwrap();
    assert_eq!((report.passed(), report.failed()), (1, 2), "{report}");
    assert_has_all(&report.to_string(), &["`mark` was not run", "could reach the network"]);
    assert!(!sandbox.dir().join("marked").exists());
}

#[test]
fn a_found_folder_needs_trust_for_its_tools_and_for_a_tests_variables() {
    let sandbox = Sandbox::new();
    sandbox
        .write("tools.test.yaml", file_of(&["expect: { withheld: [tool_search] }"]))
        .run(&["test"])
        .exits(0);
    let with_env = file_of(&["env: { A: b }, expect: { withheld: [tool_search] }"]);
    sandbox.write("tools.test.yaml", &with_env).run(&["test"]).exits(2).says("error[untrusted]");
    sandbox.write("tools.test.yaml", file_of(&["expect: { offered: [say] }"])).write("tools.yaml", TOOLS);
    sandbox.run(&["test"]).exits(2).says("error[untrusted]");
    sandbox.run(&["test", "--config", "."]).exits(0);
    sandbox.run(&["trust"]).exits(0);
    sandbox.write("tools.test.yaml", &with_env).run(&["test"]).exits(0);
}

#[test]
#[cfg(feature = "files")]
fn a_models_write_to_the_tests_or_to_the_accepted_changes_asks() {
    let write = |path: &str, verdict: &str| {
        format!(
            "call: write_file, arguments: {{ path: {path}, content: x }}, expect: {{ verdict: {verdict} }}"
        )
    };
    assert_pass(
        &project(),
        &[],
        &[
            &write(TESTS, "ask"),
            &write("conf/tools.accepted", "ask"),
            &write("tools.test.yaml", "ask"),
            &write("conf/notes.txt", "allow"),
        ],
    );
}

#[test]
fn a_locked_run_stops_at_a_difference_from_the_lock() {
    let sandbox = project();
    sandbox.run(&["lock"]).exits(0);
    assert_pass(&sandbox, &["--locked"], &["expect: { offered: [say] }"]);
    sandbox.write("conf/tools.yaml", TOOLS.replace("approval: deny", "approval: ask"));
    assert_has_all(
        &sandbox.run(&["test", "--locked"]).exits(1).stdout,
        &["lock-widening", "no test was run"],
    );
}
