//! What a lock records of secrets, and of the user's own folder.

use super::shell;
use crate::support::{Sandbox, assert_has};

const OWN: &str = "../.config/toolrack/tools.yaml";

#[test]
fn a_new_ignore_or_a_lost_add_widens_and_a_lock_without_them_has_no_such_key() {
    let sandbox = Sandbox::configured("", "");
    sandbox.run(&["lock"]).exits(0);
    assert!(!sandbox.read("conf/tools.lock.json").contains("\"secrets\""));
    let check = |yaml: &str| sandbox.write("conf/tools.yaml", yaml).run(&["check"]);
    assert_has(
        check("secrets: { ignore: [A_TOKEN] }").exits(1).stdout,
        "error[lock-widening]: `secrets.ignore` has gained",
    );
    assert_has(check("secrets: { add: [DB_CONN] }").exits(0).stdout, "warning[lock-drift]");
    sandbox.run(&["lock"]).exits(0);
    assert_has(check("").exits(1).stdout, "error[lock-widening]: `secrets.add` has lost `DB_CONN`");
}

#[test]
fn a_lock_has_only_the_projects_layers_and_check_agrees_with_it() {
    let sandbox = Sandbox::new();
    sandbox.write(OWN, format!("tools:\n{}workspace: {{ sandbox: off }}\n", shell("diary", "true", "")));
    sandbox.write("tools.yaml", format!("tools:\n{}", shell("build", "true", ""))).run(&["trust"]).exits(0);
    sandbox.run(&["lock"]).exits(0);
    let lock = sandbox.read("tools.lock.json");
    assert!(lock.contains("\"build\"") && !lock.contains("diary") && !lock.contains("\"off\""));
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
    sandbox.run(&["check", "--locked"]).exits(0);
    sandbox.run(&["check", "--locked", "--config", "."]).exits(0);

    sandbox.write("tools.yaml", format!("tools:\n{}", shell("build", "false", "")));
    assert_has(sandbox.run(&["check"]).exits(1).stdout, "lock-widening");
    assert_has(sandbox.write(OWN, "tols: {}").run(&["check"]).exits(1).stdout, "tols");
}

#[cfg(feature = "mount")]
#[test]
fn a_projects_lock_does_not_bind_the_users_own_server_and_its_own_get_the_users_key() {
    use crate::mount::entry;

    let sandbox = Sandbox::new();
    sandbox.write(OWN, format!("mcp_servers:\n{}", entry("mine", "old", "")));
    sandbox.write("../.config/toolrack/.env", "A_TOKEN=word");
    let ours = entry("ours", "old", "").replace("MOCK:", "KEY: '${A_TOKEN}', MOCK:");
    sandbox.write("tools.yaml", format!("mcp_servers:\n{ours}")).run(&["trust"]).exits(0);
    sandbox.run(&["lock"]).exits(0);
    let lock = sandbox.read("tools.lock.json");
    assert!(lock.contains("ours__echo") && !lock.contains("mine__"));
    let offered = sandbox.offered(&[]);
    assert!(
        ["mine__echo", "ours__echo"].iter().all(|tool| offered.contains(&(*tool).to_owned())),
        "{offered:?}"
    );
}
