//! `${config.dir}` and `${file:…}`.

use super::{declaring, outcome};
use crate::support::{Sandbox, assert_has, opened};

const TOOLS: &str = "tools: { t: { description: T., command: [sh, '${config.dir}/t.sh', '$${config.dir}'] } }
hooks: { h: { before: [sh, '${config.dir}/h.sh'] } }";

fn project(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let files = [("tools.yaml", TOOLS), ("t.sh", "printf 'ran %s' \"$1\""), ("h.sh", "touch hooked")];
    for (name, text) in files {
        sandbox.write(format!("{folder}/{name}"), text);
    }
    sandbox
}

#[test]
fn the_config_dir_is_that_of_the_layer_which_names_it() {
    let sandbox = project("my base").with_var("TOOLRACK_CONFIG", "my base:over");
    sandbox.write("over/tools.yaml", "tools: { t: { timeout: 30s } }");
    assert_eq!(outcome(&sandbox, "{}")["content"], "ran ${config.dir}");
    assert!(sandbox.dir().join("hooked").exists());
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
}

#[test]
fn a_lock_holds_no_path_of_the_machine() {
    let [one, other] = ["a", "b"].map(|folder| project(folder).with_var("TOOLRACK_CONFIG", folder));
    one.run(&["lock"]).exits(0);
    let lock = one.read("a/tools.lock.json");
    assert_has(&lock, "${config.dir}/t.sh");
    other.write("b/tools.lock.json", lock).run(&["check", "--locked"]).exits(0);
}

#[test]
fn trust_covers_a_script_that_is_named_by_the_config_dir() {
    let sandbox = project(".");
    sandbox.run(&["trust"]).exits(0);
    sandbox.run(&["call", "t", "{}"]).exits(0);
    let run = sandbox.write("t.sh", "echo changed").run(&["call", "t", "{}"]).says("t.sh");
    assert!(run.code != 0 && !run.stdout.contains("changed\n"), "{}", run.stdout);
}

#[test]
fn a_file_cannot_choose_another_folder_for_the_config_dir() {
    declaring("command: ['${config.dir=/bin}/ls']").run(&["list"]).says("takes no value");
}

const KEYS: [&str; 2] = ["q7Zk2Vx9Lm4Tb8Rw1Hs6Yd3N", "Bn5Xc8Jt2Pw7Kf4Md9Gz3RvQa"];

/// The keys of a tool that writes its secret to `got`, and prints the file `log` and its environment.
const USES_FILE: &str = r#"command: [sh, -c, 'printf %s "$MY_TOKEN" > got; cat log; env'], env: { MY_TOKEN: '${file:keys/api}' }"#;

#[test]
fn a_files_text_is_a_secret_without_which_its_tool_is_withheld() {
    let sandbox = declaring(USES_FILE);
    assert_has(&outcome(&sandbox, "{}")["content"], "needs the file `keys/api`");
    sandbox.write("conf/keys/api", format!("{}\r\n", KEYS[0])).write("log", "");
    let content = outcome(&sandbox, "{}")["content"].to_string();
    assert_eq!(sandbox.read("got"), KEYS[0]);
    assert_has(&content, "MY_TOKEN=[secret:file:keys/api]");
    assert!(!content.contains(KEYS[0]) && !content.contains("keys/api="), "{content}");
}

#[tokio::test]
async fn an_open_session_follows_a_rotated_file_and_still_masks_the_old_text() {
    let sandbox = declaring(&format!("{USES_FILE}, cwd: '${{config.dir}}'"));
    sandbox.write("conf/keys/api", KEYS[0]).write("conf/log", KEYS[0]);
    let session = opened(sandbox.rack().config_dir(sandbox.dir().join("conf"))).await;
    for key in KEYS {
        sandbox.write("conf/keys/api", key);
        let outcome = session.call("t", "{}").await;
        assert_eq!(sandbox.read("conf/got"), key);
        assert!(KEYS.iter().all(|key| !outcome.content().contains(key)), "{}", outcome.content());
    }
    std::fs::remove_file(sandbox.dir().join("conf/keys/api")).unwrap();
    assert_has(session.call("t", "{}").await.content(), "needs the file `keys/api`");
}

#[test]
fn a_check_and_a_lock_need_no_secret_file_and_hold_none_of_it() {
    let sandbox = declaring(USES_FILE);
    sandbox.run(&["lock"]).exits(0);
    sandbox.run(&["check", "--locked", "--deny-warnings"]).exits(0);
    let lock = sandbox.read("conf/tools.lock.json");
    sandbox.write("conf/keys/api", KEYS[0]).run(&["lock"]).exits(0);
    assert_eq!(sandbox.read("conf/tools.lock.json"), lock);
    assert!(!lock.contains(sandbox.dir().to_str().unwrap()));
}

#[test]
fn a_replaced_credential_needs_no_trust_and_a_file_that_chooses_a_program_does() {
    let sandbox = Sandbox::new();
    let tool = "{ description: T., command: ['${file:program}'], env: { MY_TOKEN: '${file:key}' } }";
    sandbox
        .write("tools.yaml", format!("tools: {{ t: {tool} }}"))
        .write("program", "true")
        .write("key", KEYS[0]);
    sandbox.run(&["trust"]).exits(0);
    sandbox.write("key", KEYS[1]).run(&["call", "t", "{}"]).exits(0);
    sandbox.write("program", "env").run(&["call", "t", "{}"]).says("untrusted");
}

#[cfg(feature = "files")]
#[test]
fn a_model_replaces_a_secrets_file_only_if_someone_agrees() {
    let sandbox = declaring("command: [env], env: { MY_TOKEN: '${file:~/project/plain}' }");
    let write = |path| {
        let arguments = serde_json::json!({ "path": path, "content": "x" }).to_string();
        sandbox.run(&["call", "write_file", &arguments, "--json"]).json()["status"].clone()
    };
    assert_eq!([write("plain"), write("other")], ["denied", "ok"]);
}

#[test]
fn two_layers_cannot_read_two_files_under_one_name() {
    let sandbox = declaring(USES_FILE).with_var("TOOLRACK_CONFIG", "conf:over");
    sandbox.write("over/tools.yaml", format!("tools: {{ u: {{ description: U., {USES_FILE} }} }}"));
    sandbox.run(&["list"]).says("write `./keys/api` in one of them");
}

#[test]
fn a_hook_can_read_a_secrets_file() {
    let hook = r#"hooks: { h: { before: [sh, -c, 'printf %s "$0" > got', '${file:key}'] } }"#;
    let sandbox =
        Sandbox::configured(&format!("tools: {{ t: {{ description: T., command: [ls] }} }}\n{hook}"), "");
    sandbox.write("conf/key", KEYS[0]).run(&["call", "t", "{}"]).exits(0);
    assert_eq!(sandbox.read("got"), KEYS[0]);
}
