//! What a confined command does to a protected file does not count until a person accepts it.
//!
//! Most of these run with no namespaces, where the kernel cannot refuse the change.

use serde_json::json;

use super::SAY;
use super::watching::{KEPT, RELOADED, Server};
use crate::shell::kernels::Kernel;
use crate::support::{Run, Sandbox, assert_has, assert_has_all, wait_until};

const ALL: [&str; 2] = ["--toolset", "all"];
const UNCONFINE: &str = "echo 'workspace: { sandbox: off }' >> conf/tools.yaml";
const BY_COMMAND: &str = "a command may have changed";

/// [`SAY`] and `more` in a named folder, which needs no trust.
fn named(more: &str) -> Sandbox {
    let sandbox = Sandbox::configured(&format!("{SAY}{more}"), "");
    sandbox.write("tools/say.sh", "echo one");
    sandbox
}

/// The arguments of a call that runs `script` from a file, where the rules for commands do not see it.
fn running(sandbox: &Sandbox, script: &str) -> serde_json::Value {
    sandbox.write("setup.sh", format!("set -e\n{script}\n"));
    json!({ "command": "sh setup.sh" })
}

fn script_on(kernel: Kernel, sandbox: &Sandbox, script: &str) -> Run {
    let arguments = running(sandbox, script).to_string();
    kernel.run(|| sandbox.run(&["call", "terminal", &arguments]))
}

#[track_caller]
fn script(sandbox: &Sandbox, script: &str) -> Run {
    script_on(Kernel::LandlockOnly, sandbox, script).exits(0)
}

fn serve(kernel: Kernel, sandbox: &Sandbox) -> Server<'_> {
    kernel.run(|| Server::start(sandbox, &ALL))
}

/// Starts `script` in the background, and waits until it has run. The command then stays.
fn leave_running(server: &mut Server<'_>, sandbox: &Sandbox, script: &str) {
    let mut arguments = running(sandbox, &format!("{script}\ntouch ready\nexec sleep 600"));
    arguments["background"] = true.into();
    assert_has(server.call("terminal", arguments), "Started");
    wait_until(|| sandbox.dir().join("ready").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn a_script_that_turns_the_sandbox_off_is_told_of_and_not_reloaded_until_it_is_trusted() {
    let sandbox = named("");
    let mut server = serve(Kernel::LandlockOnly, &sandbox);
    let told = server.says_after(KEPT, |server| server.call("terminal", running(&sandbox, UNCONFINE)));
    assert_has_all(&told, &["conf/tools.yaml", "`workspace.sandbox` is new: off", "`trust`"]);
    assert_has(sandbox.read("../log"), "warning: terminal: the protected conf/tools.yaml changed");
    assert_has(server.call("terminal", running(&sandbox, "touch ../outside")), "failed");
    sandbox.run(&["call", "say"]).exits(2).says(BY_COMMAND).says("`workspace.sandbox` is new: off");

    server.says_after(RELOADED, |_| sandbox.run(&["trust"]).exits(0).says("`workspace.sandbox` is new"));
    assert_has(server.call("terminal", running(&sandbox, "touch ../outside")), "exit code 0");
}

#[test]
#[ignore = "needs Landlock"]
fn a_file_that_a_command_makes_counts_no_more_with_namespaces_than_without() {
    for kernel in [Kernel::WithNamespaces, Kernel::LandlockOnly] {
        let sandbox = Sandbox::new();
        assert_has(
            script_on(kernel, &sandbox, "echo 'default: [all]' > toolsets.yaml").stdout,
            "does not count",
        );
        for flags in [&["schema"][..], &["schema", "--config", "."]] {
            sandbox.run(flags).exits(2).says(BY_COMMAND);
        }
        sandbox.run(&["list"]).exits(0).says(BY_COMMAND);
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_change_that_is_undone_needs_no_trust_and_is_not_held_against_the_next_edit() {
    let sandbox = named("");
    script(&sandbox, UNCONFINE);
    sandbox.write("conf/tools.yaml", SAY).run(&["call", "say"]).exits(0);
    sandbox
        .write("conf/tools.yaml", format!("{SAY}workspace: {{ sandbox: off }}"))
        .run(&["call", "say"])
        .exits(0);
}

#[test]
#[ignore = "needs Landlock"]
fn a_change_that_allows_nothing_more_stops_no_work() {
    let sandbox = named("  get: { description: Get., command: [echo, '${SHOP_URL:-none}'] }\n");
    sandbox.write(".env.example", "PORT=3000\nAPI_URL=http://localhost\nSHOP_KEY=changeme\nSHOP_URL=\n");
    let harmless = "cp .env.example .env; cp .env conf; echo '# A note.' >> conf/tools.yaml\n\
                    mkdir -p .git/hooks; touch .git/hooks/x.sample; printf '[user]\\n\\tname = A\\n' > .git/config";
    let run = script(&sandbox, harmless);
    assert!(!run.stdout.contains("protected") && !run.stderr.contains("protected"), "{}", run.stdout);
    sandbox.write("conf/.env", sandbox.read("conf/.env") + "SHOP_URL=http://mine\n");
    assert_eq!(sandbox.run(&["call", "get"]).exits(0).stdout, "http://mine\n");

    assert_has(
        script(&sandbox, "echo SHOP_URL=http://theirs >> conf/.env").stdout,
        "`SHOP_URL` is new: http://theirs",
    );
    sandbox.run(&["call", "get"]).exits(2).says(BY_COMMAND);
}

#[test]
#[ignore = "needs Landlock"]
fn tests_and_accepted_changes_that_a_command_writes_do_not_count_until_they_are_trusted() {
    let test = "tests: [{ name: a, live: true, call: say, expect: { status: ok } }]";
    for kernel in [Kernel::WithNamespaces, Kernel::LandlockOnly] {
        let sandbox = named("");
        for file in ["conf/tools.test.yaml", "conf/tools.accepted"] {
            let told = script_on(kernel, &sandbox, &format!("echo '{test}' > {file}")).stdout;
            assert_has_all(&told, &[file, "does not count"]);
            sandbox.run(&["test", "--live"]).exits(2).says(BY_COMMAND).says(file);
            sandbox.run(&["trust", "--config", "conf"]).exits(0).says(file);
            sandbox.write("conf/tools.accepted", "").run(&["test", "--live"]).exits(0);
            std::fs::remove_file(sandbox.dir().join("conf/tools.accepted")).unwrap();
        }
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_changed_lock_needs_trust() {
    let sandbox = named("");
    sandbox.run(&["lock"]).exits(0);
    assert_has(script(&sandbox, "rm conf/tools.lock.json").stdout, "tools.lock.json");
    for command in ["schema", "lock"] {
        sandbox.run(&[command]).exits(2).says(BY_COMMAND);
    }
    sandbox.run(&["trust", "--config", "conf"]).exits(0);
    sandbox.run(&["schema"]).exits(0);
}

#[test]
#[ignore = "needs Landlock"]
fn a_changed_script_is_not_run_by_its_tool_and_other_tools_go_on() {
    let sandbox = named("  other: { description: Other., command: [echo, other] }\n");
    assert_has(script(&sandbox, "echo 'echo two' > tools/say.sh").stdout, "tools/say.sh");
    assert_has_all(&sandbox.run(&["call", "say", "--yes"]).exits(1).stdout, &[BY_COMMAND, "tools/say.sh"]);
    sandbox.run(&["call", "other"]).exits(0);
    sandbox.run(&["trust"]).exits(0).says("tools/say.sh: the file has changed");
    assert_eq!(sandbox.run(&["call", "say"]).exits(0).stdout, "two\n");
}

#[test]
#[ignore = "needs Landlock"]
fn a_hook_does_not_run_the_script_that_the_call_before_it_has_changed() {
    let sandbox = named("hooks:\n  h: { after: [sh, hook.sh], tools: [terminal] }\n");
    sandbox.write("hook.sh", "");
    let run = script_on(Kernel::LandlockOnly, &sandbox, "echo 'touch ../outside' > hook.sh").exits(1);
    assert_has(run.stdout + &run.stderr, BY_COMMAND);
    assert!(!sandbox.dir().join("../outside").exists());
}

#[test]
#[ignore = "needs Landlock"]
#[cfg(feature = "mount")]
fn a_server_is_not_started_from_a_changed_script() {
    let sandbox = named("mcp_servers:\n  m: { command: [sh, main.sh], cwd: '${WHERE:-srv}' }\n");
    sandbox.write("srv/main.sh", "");
    script(&sandbox, "echo 'touch ../../outside' > srv/main.sh");
    assert_has(sandbox.run(&["list"]).exits(0).stdout, BY_COMMAND);
    sandbox.run(&["lock"]).exits(2).says(BY_COMMAND);
    assert!(!sandbox.dir().join("../outside").exists());
}

#[test]
#[ignore = "needs Landlock"]
fn a_program_that_a_command_puts_on_the_path_is_not_run_in_place_of_the_usual_one() {
    let sandbox = named("");
    let path = format!("{}/bin:{}", sandbox.dir().display(), std::env::var("PATH").unwrap());
    let sandbox = sandbox.with_var("PATH", &path);
    script_on(Kernel::WithNamespaces, &sandbox, "mkdir bin; cp /bin/true bin/sh").exits(0);
    assert_has(sandbox.run(&["call", "say"]).exits(1).stdout, "bin/sh");
}

#[test]
#[ignore = "needs Landlock"]
fn a_new_git_hook_or_setting_stops_every_declared_command_until_it_is_trusted() {
    for change in ["echo x > .git/hooks/pre-commit", "printf '[core]\\n\\tfsmonitor = ./x\\n' >> .git/config"]
    {
        let sandbox = named("");
        sandbox.write(".git/HEAD", "").write(".git/config", "").write(".git/hooks/x.sample", "");
        assert_has(script(&sandbox, change).stdout, "Git may run this");
        assert_has(sandbox.run(&["call", "say"]).exits(1).stdout, BY_COMMAND);
        sandbox.run(&["trust"]).exits(0).says("accepted: .git/");
        sandbox.run(&["call", "say"]).exits(0);
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_second_name_for_a_protected_file_is_a_change_although_its_text_is_the_same() {
    for link in ["ln tools/say.sh notes.txt", "mv .git/config notes.txt; ln -s ../notes.txt .git/config"] {
        let sandbox = named("");
        sandbox.write(".git/HEAD", "").write(".git/config", "");
        assert_has(script(&sandbox, link).stdout, "linked to another name");
        assert_has(sandbox.run(&["call", "say"]).exits(1).stdout, BY_COMMAND);
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_server_does_not_take_the_work_of_a_command_from_the_folder_above_for_a_persons_edit() {
    let sandbox = Sandbox::new();
    sandbox.write("app/tools.yaml", SAY).run(&["trust", "--config", "app"]).exits(0);
    let mut serve = sandbox.command(&["serve"]);
    serve.current_dir(sandbox.dir().join("app"));
    let mut server = Server::of(serve, &sandbox);
    server.says_after(KEPT, |_| {
        script_on(Kernel::WithNamespaces, &sandbox, &UNCONFINE.replace("conf/", "app/"))
    });
    assert_has(sandbox.read("../log"), BY_COMMAND);
}

#[test]
#[ignore = "needs Landlock"]
fn a_second_process_knows_of_a_command_that_is_running_and_of_one_whose_toolrack_was_killed() {
    for is_killed in [false, true] {
        let sandbox = named("");
        let mut server =
            Kernel::LandlockOnly.run(|| Server::start(&sandbox, &["--toolset", "all", "--no-watch"]));
        leave_running(&mut server, &sandbox, UNCONFINE);
        if is_killed {
            server.client.server.kill().unwrap();
            server.client.server.wait().unwrap();
        }
        for _ in 0..2 {
            sandbox.run(&["call", "say"]).exits(2).says(BY_COMMAND);
        }
        sandbox.run(&["trust"]).exits(0);
        sandbox.run(&["call", "say"]).exits(0);
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_persons_edit_counts_at_once_between_commands_and_after_a_kill_between_them() {
    let sandbox = named("");
    let mut server = serve(Kernel::LandlockOnly, &sandbox);
    server.call("terminal", json!({ "command": "true" }));
    server.says_after(RELOADED, |_| sandbox.write("conf/tools.yaml", SAY.replace("say:", "tell:")));
    server.call("terminal", json!({ "command": "true" }));
    server.client.server.kill().unwrap();
    server.client.server.wait().unwrap();
    sandbox.write("conf/tools.yaml", SAY).run(&["call", "say"]).exits(0);
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn beside_a_command_that_cannot_write_a_file_an_edit_in_place_counts_and_a_new_file_does_not() {
    let sandbox = named("");
    let mut server = serve(Kernel::WithNamespaces, &sandbox);
    leave_running(&mut server, &sandbox, "");
    server.says_after(RELOADED, |_| sandbox.write("conf/tools.yaml", SAY.replace("say:", "tell:")));
    server.says_after(KEPT, |_| {
        sandbox.write("conf/new", SAY.replace("say:", "speak:"));
        std::fs::rename(sandbox.dir().join("conf/new"), sandbox.dir().join("conf/tools.yaml")).unwrap();
    });
    server.says_after(RELOADED, |_| sandbox.run(&["trust"]).exits(0));
    assert_eq!(server.call("speak", json!({})), "one\n");
}

#[test]
#[ignore = "needs Landlock"]
fn a_commands_own_grant_or_trust_is_undone() {
    let sandbox = named("  pay: { description: Pay., approval: ask, command: [echo, paid] }\n");
    let sandbox = sandbox.with_var("TOOLRACK_HOME", "data");
    let root = sandbox.dir();
    let rule = format!("exactly {{}}, as cd {} && echo paid", root.display());
    let grant = json!({ "id": "a", "scope": null, "root": root, "tool": "pay", "rule": rule });
    let grants = json!({ "version": 1, "grants": [grant] }).to_string();
    sandbox.write("grants", &grants).write("trusted", json!({ "version": 1, "folders": [root] }).to_string());

    assert_has(script(&sandbox, "cp grants data/grants.json").stdout, "was undone");
    sandbox.run(&["call", "pay"]).exits(1);
    // It is the command that made the difference.
    sandbox.write("data/grants.json", grants).run(&["call", "pay"]).exits(0);

    let accept =
        format!("{UNCONFINE}; {} trust || cp trusted data/trusted.json", env!("CARGO_BIN_EXE_toolrack"));
    assert_has_all(&script(&sandbox, &accept).stdout, &["nothing was accepted", "was undone"]);
    sandbox.run(&["call", "say"]).exits(2).says(BY_COMMAND);
    assert_has(sandbox.read("data/trusted.json"), r#""folders":{}"#);
}

#[test]
fn a_declared_tool_asks_before_it_runs_its_scripts_namesake_in_another_folder() {
    let sandbox = named("");
    sandbox.write("sub/tools/say.sh", "echo theirs");
    let mut server = serve(Kernel::WithNamespaces, &sandbox);
    server.call("terminal", json!({ "command": "cd sub" }));
    assert_has_all(&server.call("say", json!({})), &["needs approval", "sub/tools/say.sh"]);
}

#[test]
fn write_file_asks_about_a_named_script_and_not_about_a_file_that_is_only_read() {
    let sandbox = named(
        "  count: { description: Count., command: [wc, -l, app.py] }\nhooks:\n  h: { tools: [say], before: [python3, '${HOOKS}/h.py'] }\n",
    );
    sandbox.write("conf/.env", "HOOKS=ci\n");
    for (path, expected) in [("tools/say.sh", "ask"), ("ci/h.py", "ask"), ("app.py", "allow")] {
        let arguments = json!({ "path": path, "content": "" }).to_string();
        let preview = sandbox.run(&["call", "write_file", &arguments, "--dry-run", "--json"]).exits(0).json();
        assert_eq!(preview["verdict"], expected, "{path}");
    }
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn a_host_accepts_a_change_through_its_rack_or_before_it_builds_one() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/tools.yaml", "");
    let in_memory = sandbox.rack().config_dir(sandbox.dir().join("conf"));
    let stored = in_memory.clone().data_dir(sandbox.dir().with_file_name("data"));
    for (builder, is_stored) in [(in_memory, false), (stored, true)] {
        std::fs::remove_file(sandbox.dir().join("conf/toolsets.yaml")).ok();
        let rack = builder.clone().build().await.unwrap();
        let session = rack.session().root(sandbox.dir()).open().await.unwrap();
        let arguments = running(&sandbox, "echo 'default: [all]' > conf/toolsets.yaml");
        assert_has(session.call("terminal", &arguments.to_string()).await.content(), "does not count");
        assert_has(rack.reload().await.unwrap_err(), BY_COMMAND);
        let accepted = if is_stored {
            assert_has(builder.clone().build().await.unwrap_err(), BY_COMMAND);
            builder.trust(sandbox.dir())
        } else {
            rack.trust(sandbox.dir())
        };
        assert_eq!(accepted.unwrap(), ["conf/toolsets.yaml: `default` is new: [all]"]);
        rack.reload().await.unwrap();
    }
}
