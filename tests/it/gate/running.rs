//! `--locked` at run time.

use toolrack::{Rack, Status};

use super::{LOCK, TOOLS, edit, locked};
use crate::support::{Sandbox, assert_has};

#[test]
fn no_command_starts_while_the_configuration_differs_from_its_lock() {
    let sandbox = locked();
    let commands = [
        &["list"][..],
        &["schema"],
        &["exec"],
        &["call", "ticket", "--dry-run"],
        &["lock"],
        &["diff", "base.json"],
    ];
    for command in commands {
        sandbox.run(&[command, &["--locked"]].concat()).exits(0);
    }
    let written = sandbox.read(LOCK);
    edit(&sandbox, "Post a note.", "Post.");
    for command in commands {
        sandbox.run(&[&["--locked"], command].concat()).exits(2).says("lock-drift");
    }
    assert_eq!(sandbox.read(LOCK), written);

    sandbox.write("conf/tools.yaml", TOOLS).write("conf/guard.sh", "exit 0\n");
    sandbox.run(&["exec", "--locked"]).exits(2).says("guard.sh");
    std::fs::remove_file(sandbox.dir().join(LOCK)).unwrap();
    sandbox.run(&["exec", "--locked"]).exits(2).says("lock-missing");
}

#[tokio::test]
async fn a_reload_waits_until_the_lock_has_the_change() {
    let tools = |approval| {
        format!("tools: {{ say: {{ description: Say., approval: {approval}, command: [echo] }} }}")
    };
    let sandbox = Sandbox::configured(&tools("deny"), "");
    let builder = || Rack::builder().config_dir(sandbox.dir().join("conf"));
    builder().check().lock().await.unwrap();
    let rack = builder().locked(true).build().await.unwrap();
    let call = async || rack.session().open().await.unwrap().call("say", "{}").await.status();

    sandbox.write("conf/tools.yaml", tools("allow"));
    assert_has(rack.reload().await.unwrap_err(), "`approval` of `say` was deny, and is now allow");
    assert_ne!(call().await, Status::Ok);
    builder().check().lock().await.unwrap();
    rack.reload().await.unwrap();
    assert_eq!(call().await, Status::Ok);
}

#[tokio::test]
async fn a_script_that_is_edited_while_the_rack_runs_waits_for_the_lock_too() {
    let tools = "tools: { say: { description: Say., command: [echo] } }
hooks: { guard: { before: [sh, '${config.dir}/guard.sh'] } }";
    let sandbox = Sandbox::configured(tools, "");
    let builder = || Rack::builder().config_dir(sandbox.dir().join("conf"));
    sandbox.write("conf/guard.sh", "exit 1\n");
    builder().check().lock().await.unwrap();
    let rack = builder().locked(true).build().await.unwrap();
    let session = rack.session().open().await.unwrap();

    sandbox.write("conf/guard.sh", "exit 0\n");
    assert_has(session.call("say", "{}").await.content(), "guard.sh differs from the lock file");
    builder().check().lock().await.unwrap();
    rack.reload().await.unwrap();
    assert_eq!(session.call("say", "{}").await.status(), Status::Ok);
}
