//! Leaving the sandbox needs a yes of its own.

use std::sync::{Arc, Mutex};

use serde_json::json;
use toolrack::{Answer, ApprovalRequest, Session, Status};

use crate::support::{Sandbox, assert_has};

const LEAVE: &str = r#"{"command": "touch ../outside", "outside_sandbox": true}"#;
const LOOK: &str = r#"{"command": "true", "outside_sandbox": true}"#;
const OUTSIDE: &str = "--yes-outside-sandbox";

#[test]
fn yes_does_not_approve_leaving_the_sandbox_and_the_denial_does_not_recommend_it() {
    let sandbox = Sandbox::new();
    let denied = sandbox.run(&["call", "terminal", LEAVE, "--yes"]).exits(1).stdout;
    assert!(denied.contains(OUTSIDE) && !denied.contains("`--yes`"), "{denied}");
    assert!(!sandbox.dir().join("../outside").exists());
    sandbox.run(&["call", "terminal", LEAVE, "--yes", OUTSIDE]).exits(0);
    assert!(sandbox.dir().join("../outside").exists());
}

#[test]
fn a_yes_to_leaving_the_sandbox_answers_nothing_else() {
    Sandbox::new().run(&["call", "terminal", LOOK, OUTSIDE]).exits(0);
    for tools in ["tools: { terminal: { approval: ask } }", "commands: { ask: ['true'] }"] {
        let sandbox = Sandbox::configured(tools, "");
        assert_has(sandbox.run(&["call", "terminal", LOOK, OUTSIDE]).exits(1).stdout, "needs approval");
        sandbox.run(&["call", "terminal", LOOK, OUTSIDE, "--yes"]).exits(0);
    }
}

#[test]
fn a_denial_for_what_the_arguments_would_do_does_not_recommend_yes() {
    let arguments = json!({ "path": "tools.yaml", "content": "" }).to_string();
    let denied = Sandbox::new().run(&["call", "write_file", &arguments]).exits(1).stdout;
    assert!(denied.contains("needs approval") && !denied.contains("--yes"), "{denied}");
}

#[test]
#[cfg(feature = "serve")]
fn a_server_with_yes_keeps_its_clients_in_the_sandbox() {
    for (flag, expected) in [("--yes", OUTSIDE), (OUTSIDE, "exit code 0")] {
        let sandbox = Sandbox::new();
        let mut server = super::watching::Server::start(&sandbox, &["--toolset", "terminal", flag]);
        assert_has(server.call("terminal", serde_json::from_str(LOOK).unwrap()), expected);
    }
}

#[test]
#[cfg(all(feature = "agent-cli", feature = "cron"))]
fn a_job_leaves_the_sandbox_only_if_its_runner_may() {
    let sandbox = Sandbox::new();
    let arguments: serde_json::Value = serde_json::from_str(LOOK).unwrap();
    let job = json!({ "action": "create", "schedule": "@daily", "tool": "terminal", "arguments": arguments });
    assert_has(
        sandbox.run(&["call", "cronjob", &job.to_string(), "--yes", OUTSIDE]).exits(0).stdout,
        OUTSIDE,
    );
    sandbox.run(&["cron", "tick", "--now=2200-01-01T00:00Z", "--yes"]).exits(1);
    sandbox.run(&["cron", "tick", "--now=2200-02-01T00:00Z", OUTSIDE]).exits(0);
}

#[tokio::test]
async fn a_child_can_give_up_the_yes_to_leaving_and_cannot_gain_it() {
    let sandbox = Sandbox::new();
    let rack = sandbox.rack().build().await.unwrap();
    let open = || rack.session().root(sandbox.dir()).assume_yes(true);
    let status = async |session: Session| session.call("terminal", LOOK).await.status();

    let confined = open().open().await.unwrap();
    assert_eq!(
        status(confined.child().assume_yes_outside_sandbox(true).open().await.unwrap()).await,
        Status::Denied
    );
    let free = open().assume_yes_outside_sandbox(true).open().await.unwrap();
    assert_eq!(status(free.child().open().await.unwrap()).await, Status::Ok);
    assert_eq!(status(free.child().assume_yes(false).open().await.unwrap()).await, Status::Denied);
}

#[tokio::test]
async fn a_grant_for_a_command_inside_the_sandbox_does_not_cover_it_outside() {
    let sandbox = Sandbox::configured("commands: { ask: ['true'] }", "");
    let rack = sandbox.rack().config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&asked);
    let approver = move |request: ApprovalRequest| {
        log.lock().unwrap().push(request.leaves_sandbox());
        async { Answer::Session }
    };
    let session = rack.session().root(sandbox.dir()).approver(approver).open().await.unwrap();
    for arguments in [r#"{"command": "true"}"#, LOOK] {
        assert!(session.call("terminal", arguments).await.is_ok());
    }
    assert_eq!(*asked.lock().unwrap(), [false, true]);
}
