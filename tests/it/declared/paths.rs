//! `${config.dir}`.

use super::{declaring, outcome};
use crate::support::{Sandbox, assert_has};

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
