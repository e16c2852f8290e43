//! The `skills` toolset.

mod changing;
mod finding;
mod format;
mod limits;

use std::path::Path;

use serde_json::{Value, json};
use toolrack::Session;

use crate::support::{Sandbox, assert_has};

/// The session's own folder of skills, and the project's and the home folder's, from the working folder.
const OWN: &str = "../data/skills";
const PROJECT: &str = ".agents/skills";
const HOME: &str = "../.agents/skills";

fn sandbox() -> Sandbox {
    configured("")
}

fn configured(tools: &str) -> Sandbox {
    let sandbox = Sandbox::configured(tools, "").with_var("TOOLRACK_HOME", "../data");
    sandbox.run(&["trust"]).exits(0);
    sandbox
}

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nBoil the water.\n")
}

/// Saves a valid skill in `folder`.
fn put(sandbox: &Sandbox, folder: &str, description: &str) {
    sandbox.write(format!("{folder}/SKILL.md"), skill(folder.rsplit('/').next().unwrap(), description));
}

fn link(sandbox: &Sandbox, path: &str, target: impl AsRef<Path>) {
    let path = sandbox.dir().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(target, path).unwrap();
}

/// The content of a call that ends with `status`.
#[track_caller]
fn ends(status: &str, sandbox: &Sandbox, tool: &str, arguments: Value) -> String {
    let outcome = sandbox.pipe(&["call", tool, "-", "--json"], arguments.to_string()).json();
    assert_eq!(outcome["status"], status, "{outcome}");
    outcome["content"].as_str().unwrap().to_owned()
}

#[track_caller]
fn list(sandbox: &Sandbox) -> String {
    ends("ok", sandbox, "skills_list", json!({}))
}

#[track_caller]
fn view(sandbox: &Sandbox, name: &str) -> String {
    ends("ok", sandbox, "skill_view", json!({ "name": name }))
}

#[track_caller]
fn manage(sandbox: &Sandbox, arguments: Value) -> String {
    ends("ok", sandbox, "skill_manage", arguments)
}

#[track_caller]
fn refused(sandbox: &Sandbox, arguments: Value, reason: &str) {
    assert_has(ends("error", sandbox, "skill_manage", arguments), reason);
}

fn create(name: &str) -> Value {
    json!({ "action": "create", "name": name, "content": skill(name, "Make it.") })
}

fn patch(name: &str, old: &str, new: &str) -> Value {
    json!({ "action": "patch", "name": name, "old_string": old, "new_string": new })
}

fn write(name: &str, path: &str, text: &str) -> Value {
    json!({ "action": "write_file", "name": name, "file_path": path, "file_content": text })
}

async fn session(sandbox: &Sandbox, scope: Option<&str>) -> Session {
    let rack = sandbox.rack().secret("TEA_KEY", "hunter2-hunter2").data_dir(sandbox.dir().join("../data"));
    let rack = rack.config_dir(sandbox.dir().join("conf")).build().await.unwrap();
    let session = rack.session().toolsets(["skills"]).root(sandbox.dir());
    scope.into_iter().fold(session, |session, scope| session.scope(scope)).open().await.unwrap()
}

async fn said(session: &Session, tool: &str, arguments: Value) -> String {
    session.call(tool, &arguments.to_string()).await.content().to_owned()
}
