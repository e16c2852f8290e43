//! A found folder is trusted for what it can run, and not for its path.

use super::{MARKING_SERVER, SAY, trusted};
use crate::support::Sandbox;

#[test]
fn a_new_server_or_hook_shows_its_difference_and_starts_nothing_until_it_is_trusted() {
    let hook = "hooks:\n  h: { before: [touch, started] }\n";
    for (added, shown) in
        [(MARKING_SERVER, "`mcp_servers.m.command` is new"), (hook, "`hooks.h.before` is new")]
    {
        let sandbox = trusted();
        sandbox.write("tools.yaml", format!("{SAY}{added}"));
        sandbox.run(&["list"]).exits(0).says(shown).says("not trusted");
        for refused in [&["call", "say"][..], &["schema"], &["lock"]] {
            sandbox
                .run(refused)
                .exits(2)
                .says("error[untrusted]")
                .says(&format!("{shown}: [touch, started]"));
        }
        assert!(!sandbox.dir().join("started").exists());
        let accepted = sandbox.run(&["trust"]).exits(0).says(shown).stderr;
        assert!(!accepted.contains("tools.say"), "{accepted}");
        sandbox.run(&["call", "say"]).exits(0);
    }
}

#[test]
fn the_first_trust_shows_all_that_can_run() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", SAY).write("tools/say.sh", "echo one");
    let run = sandbox.run(&["trust"]).exits(0);
    run.says("tools.yaml: `tools.say.command` is new: [sh, \"tools/say.sh\"]")
        .says("tools/say.sh: the file is new");
}

#[test]
fn a_comment_a_description_a_timeout_and_a_tighter_limit_need_no_new_trust() {
    let sandbox = trusted();
    let tools = SAY.replace("Say.", "Speak., timeout: 9s")
        + "# Ours.\nworkspace: { network: false }\ncommands: { deny: [make] }\n";
    sandbox.write("tools.yaml", tools).write("notes.txt", "x").write(".env", "UNNAMED=http://a\n");
    let run = sandbox.run(&["call", "say", "--quiet"]).exits(0);
    assert_eq!((&*run.stdout, &*run.stderr), ("one\n", ""));
}

#[test]
fn a_looser_guard_needs_new_trust() {
    for looser in [
        "workspace: { sandbox: off }",
        "commands: { allow: [sudo] }",
        "network: { allow_hosts: [db] }",
        "secrets: { ignore: [SHOP_KEY] }",
    ] {
        trusted()
            .write("tools.yaml", format!("{SAY}{looser}"))
            .run(&["schema"])
            .exits(2)
            .says("error[untrusted]");
    }
    trusted().write("toolsets.yaml", "default: [all]").run(&["schema"]).exits(2).says("`default` is new");
}

#[test]
fn a_limit_that_replaces_a_tighter_one_of_the_users_own_needs_new_trust() {
    let sandbox = trusted();
    sandbox.write("../.config/toolrack/tools.yaml", "defaults: { approval: deny }");
    sandbox.write("tools.yaml", SAY.replace("Say.", "Say., approval: ask"));
    sandbox.run(&["schema"]).exits(2).says("`tools.say.approval` is new: ask");
}

#[test]
fn a_named_script_is_part_of_what_is_trusted() {
    let sandbox = trusted();
    sandbox.write("tools/say.sh", "echo two").run(&["call", "say"]).exits(2).says("tools/say.sh");
    assert_eq!(sandbox.write("tools/say.sh", "echo one").run(&["call", "say"]).exits(0).stdout, "one\n");
    sandbox
        .write("tools/say.sh", "echo two")
        .run(&["trust"])
        .exits(0)
        .says("tools/say.sh: the file has changed");
    assert_eq!(sandbox.run(&["call", "say"]).exits(0).stdout, "two\n");
}

#[test]
fn a_host_in_dotenv_is_trusted_and_a_credential_is_neither_trusted_nor_stored() {
    let sandbox = Sandbox::new().with_var("TOOLRACK_HOME", "../data");
    let tools = "tools:\n  show: { description: Show., command: ['true', '${DB_URL}', '${SHOP_KEY}', inline-dummy] }\n";
    let dotenv = |host, secret| format!("DB_URL=postgres://app:{secret}@{host}/x\nSHOP_KEY={secret}\n");
    sandbox.write("tools.yaml", tools).write(".env", dotenv("db1", "first-dummy"));
    assert!(!sandbox.run(&["trust"]).exits(0).stderr.contains("first-dummy"));
    assert!(!sandbox.read("../data/trusted.json").contains("dummy"));

    sandbox.write(".env", dotenv("db1", "second-dummy")).run(&["call", "show"]).exits(0);
    let refused = sandbox.write(".env", dotenv("db2", "second-dummy")).run(&["call", "show"]).exits(2);
    assert!(!refused.says("`DB_URL` is now postgres://db2").stderr.contains("dummy"));
}

#[test]
fn a_named_folder_needs_no_trust_for_a_persons_edits() {
    let sandbox = trusted();
    sandbox
        .write("tools/say.sh", "echo two")
        .write("tools.yaml", format!("{SAY}workspace: {{ sandbox: off }}"));
    assert_eq!(sandbox.run(&["call", "say", "--config", "."]).exits(0).stdout, "two\n");
}

#[test]
fn init_on_a_full_disk_leaves_nothing() {
    let sandbox = Sandbox::new();
    for flags in ["", "--config new/conf"] {
        let script = format!(r#"trap '' XFSZ; ulimit -f 0; exec "$0" init {flags}"#);
        let output = sandbox.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_toolrack")]).output();
        crate::support::Run::from(output.unwrap()).exits(2).says("nothing was written");
        assert_eq!(sandbox.dir().read_dir().unwrap().count(), 0);
    }
    sandbox.run(&["init"]).exits(0);
}

#[test]
fn init_leaves_nothing_if_its_trust_cannot_be_stored() {
    let sandbox = Sandbox::new().with_var("TOOLRACK_HOME", "../file/data");
    sandbox.write("../file", "").run(&["init"]).exits(2);
    assert_eq!(sandbox.dir().read_dir().unwrap().count(), 0);
}
