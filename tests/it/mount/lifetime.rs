//! When servers start, fail, come back and end.

use serde_json::json;
use toolrack::{Ran, Withheld};

use super::{entry, lines, mounted, rack_of, received, session_in, tool};
use crate::support::{Sandbox, assert_ends, assert_has, eventually};

#[test]
fn servers_start_side_by_side() {
    super::mock::serve_if_asked();
    let servers = [entry("a", "after b", ""), entry("b", "after a", "")].concat();
    let schema =
        Sandbox::configured(&format!("mcp_servers:\n{servers}"), "").run(&["schema"]).exits(0).stdout;
    assert!(schema.contains("a__echo") && schema.contains("b__echo"));
}

#[test]
fn a_server_that_is_not_needed_is_not_started() {
    let sandbox = mounted("", "tools:\n  hello: { description: Greet., command: [echo] }\n");
    for args in [
        &["list", "--toolset", "default"][..],
        &["list", "--disable", "m"],
        &["call", "hello"],
        &["check", "--toolset", "m"],
    ] {
        sandbox.run(args).exits(0);
        assert!(lines(&sandbox, "m/pids").is_empty(), "{args:?}");
    }
    sandbox.run(&["call", "cronjob", r#"{"action": "list"}"#]).exits(0);
    assert_eq!(lines(&sandbox, "m/pids").len(), 1, "a tool that calls others may need it");
    for (keys, why) in [
        (", enabled: false", "disabled"),
        (", approval: deny", "denied"),
        (", cwd: '${UNSET}'", "missing_variable"),
    ] {
        let sandbox = mounted(keys, "");
        assert_eq!(sandbox.row("m__*", &[])["withheld"], why);
        assert!(lines(&sandbox, "m/pids").is_empty(), "{keys}");
    }
}

#[test]
fn looking_at_an_untrusted_folder_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", format!("mcp_servers:\n{}", entry("m", "old", "")));
    assert_has(&sandbox.row("m__*", &[])["reason"], "not trusted");
    assert_has(sandbox.run(&["explain", "m__echo"]).exits(0).stdout, "not trusted");
    sandbox.run(&["lock"]).exits(2);
    assert!(lines(&sandbox, "m/pids").is_empty());
}

#[test]
fn a_server_that_is_missing_hangs_or_exits_is_withheld_with_its_stderr_and_harms_no_other() {
    let others = "  gone: { command: [no-such-server] }
  hung: { command: [sh, -c, 'echo $$ >>hung; exec sleep 600'], startup_timeout: 1s }
  dead: { command: [sh, -c, 'echo usage; echo bad key $KEY >&2; exit 4'], env: { KEY: '${A_TOKEN}' } }\n";
    let sandbox = mounted("", others).with_var("A_TOKEN", "a-7Kq2mXw9Lp");
    let listed = sandbox.run(&["list"]).exits(0).stdout;
    for part in [
        "`gone` needs the program `no-such-server`",
        "`hung` did not answer within its `startup_timeout` of 1s",
        "`dead` exited with code 4; it printed `usage`, which is not MCP; stderr: bad key [secret:A_TOKEN]",
    ] {
        assert_has(&listed, part);
    }
    assert_has(sandbox.run(&["explain", "dead"]).exits(0).stdout, "tools.yaml:5");
    assert_has(sandbox.run(&["call", "dead__any"]).exits(1).stdout, "exited with code 4");
    assert_has(sandbox.run(&["schema"]).exits(0).says("`dead__*` is withheld").stdout, "m__echo");
    let hung = lines(&sandbox, "hung");
    assert!(!hung.is_empty());
    hung.iter().for_each(|id| assert_ends(id));
}

#[tokio::test]
async fn a_call_that_its_server_dies_in_is_not_sent_again_and_the_server_comes_back() {
    let sandbox = mounted("", "");
    let session = session_in(&sandbox).await;
    let outcome = session.call("m__die", "{}").await;
    assert_eq!(outcome.ran(), Ran::Unknown);
    assert_has(outcome.content(), "exited with code 3; stderr:\nout of cheese");
    // No other task has run since the server went down.
    assert_eq!(session.explain("m__echo").unwrap().availability().withheld(), Some(Withheld::ServerDown));
    assert_eq!(session.call("m__echo", "{}").await.ran(), Ran::No);

    eventually(async || session.call("m__echo", "{}").await.is_ok()).await;
    assert_eq!((received(&sandbox, r#""name":"die""#), lines(&sandbox, "m/pids").len()), (1, 2));
}

#[tokio::test]
async fn a_server_that_stops_answering_is_replaced() {
    let sandbox = mounted(", timeout: 200ms, startup_timeout: 2s", "");
    let session = session_in(&sandbox).await;
    eventually(async || session.refresh().await.is_ok() && session.call("m__echo", "{}").await.is_ok()).await;
    let frozen = lines(&sandbox, "m/pids").pop().unwrap();
    assert_eq!(session.call("m__freeze", "{}").await.ran(), Ran::Unknown);
    eventually(async || lines(&sandbox, "m/pids").last() != Some(&frozen)).await;
    assert_ends(&frozen);
}

#[test]
fn a_server_with_too_many_tools_is_withheld() {
    let sandbox = mounted("", "");
    sandbox.write(
        "m/tools.json",
        json!((0..1001).map(|n| tool(&format!("t{n}"))).collect::<Vec<_>>()).to_string(),
    );
    assert_has(&sandbox.row("m__*", &[])["reason"], "more than 1,000 tools");
}

#[tokio::test]
async fn sessions_share_a_server_only_within_a_scope_and_it_ends_with_the_last() {
    let sandbox = mounted("", "");
    let rack = rack_of(&sandbox).await;
    assert!(rack.availability().iter().any(|tool| tool.withheld() == Some(Withheld::NotStarted)));
    let open = async |scope: &str| rack.session().root(sandbox.dir()).scope(scope).open().await.unwrap();
    let (first, second, stranger) = (open("a").await, open("a").await, open("b").await);
    assert!(first.child().open().await.unwrap().call("m__echo", "{}").await.is_ok());
    let pids = lines(&sandbox, "m/pids");
    assert_eq!(pids.len(), 2);

    first.close().await;
    assert!(second.call("m__echo", "{}").await.is_ok());
    second.close().await;
    assert_ends(&pids[0]);
    drop(stranger);
    assert_ends(&pids[1]);
}

#[tokio::test]
async fn a_reload_restarts_only_the_server_that_changed() {
    let sandbox = mounted("", &entry("n", "old", ""));
    let rack = rack_of(&sandbox).await;
    let session = rack.session().root(sandbox.dir()).open().await.unwrap();
    let servers = [entry("m", "old", ", timeout: 1m"), entry("n", "changed", "")].concat();
    sandbox.write("conf/tools.yaml", format!("mcp_servers:\n{servers}"));
    rack.reload().await.unwrap();

    assert_eq!(session.call("n__env", r#"{"name":"MODE"}"#).await.content(), "changed");
    assert!(session.call("m__echo", "{}").await.is_ok());
    assert_eq!((lines(&sandbox, "m/pids").len(), lines(&sandbox, "n/pids").len()), (1, 2));
    assert_ends(&lines(&sandbox, "n/pids")[0]);
}

/// With a mock whose environment has the text of the file `conf/token`.
fn needing_a_token() -> Sandbox {
    let server = entry("m", "old", "").replace("MOCK:", "API_TOKEN: '${file:token}', MOCK:");
    Sandbox::configured(&format!("mcp_servers:\n{server}"), "")
}

#[tokio::test]
async fn a_server_starts_again_once_its_secrets_file_is_back() {
    let sandbox = needing_a_token();
    let session = super::session_in(sandbox.write("conf/token", "first-dummy")).await;
    for token in ["second-dummy-token", "the-third-dummy-token"] {
        sandbox.write("conf/token", "");
        assert_has(session.call("m__echo", "{}").await.content(), "needs the file `token`");
        sandbox.write("conf/token", token);
        assert_eq!(session.call("m__echo", "{}").await.content(), "{}");
    }
}

#[cfg(feature = "serve")]
#[test]
fn a_served_tool_appears_once_its_secrets_file_does() {
    let sandbox = needing_a_token();
    let mut client = crate::serve::client::Client::start(sandbox.command(&["serve"]), 0)
        .speaking(crate::serve::client::MODERN, false);
    assert!(!client.names().contains(&"m__echo".to_owned()));
    sandbox.write("conf/token", "first-dummy");
    crate::support::wait_until(|| client.names().contains(&"m__echo".to_owned()));
    assert_has(client.leave(), "not serving `m__*`: it needs the file `token`");
}

#[test]
fn schema_and_exec_name_the_own_tools_that_lack_something_in_one_line() {
    let sandbox = needing_a_token();
    let tools = "tools:
  a: { description: A., command: [echo, '${UNSET}'] }
  b: { description: B., command: [no-such-program] }
  c: { description: C., command: [echo] }
  d: { description: D., command: [no-such-program], enabled: false }";
    sandbox.write("conf/tools.yaml", sandbox.read("conf/tools.yaml") + tools);
    let told = "warning: withheld for lack of a variable, file or program: `a`, `b`, `m__*`; the `list` command says which\n";
    for command in ["schema", "exec"] {
        assert_eq!(sandbox.run(&[command, "--toolset", "all"]).exits(0).stderr, told);
    }
}
