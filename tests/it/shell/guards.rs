//! What a script cannot do, with namespaces and with Landlock alone, for a user who is not root.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::kernels::{Exec, KERNELS, Kernel, as_user, toolrack_as_user};
use crate::support::{Run, Sandbox, assert_has, assert_has_all};

const TOOLS: &str = "hooks: { audit: { tools: [read_file], before: [./scripts/hook] } }\n";

fn shell(place: &Sandbox, script: &str) -> String {
    Run::from(as_user(place, "sh", &["-ec", script]).output().unwrap()).exits(0).stdout
}

/// A repository with configuration, a hook's program and a remote.
fn project() -> Sandbox {
    let place = Sandbox::configured(TOOLS, "");
    place
        .write("scripts/hook", "#!/bin/sh\n")
        .write("../.gitconfig", "[user]\nname = A\nemail = a@example.com\n");
    shell(
        &place,
        "chmod +x scripts/hook; git init -qb main; git add .; git commit -qm first
         git clone -q --bare . remote.git; git remote add origin $PWD/remote.git; git fetch -q",
    );
    Run::from(toolrack_as_user(&place, &["lock"]).output().unwrap()).exits(0);
    place
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn the_kernel_refuses_every_way_to_change_what_a_model_may_do() {
    let place = project();
    place.write(".envrc", "").write("../.local/share/toolrack/grants.json", r#"{"version":1,"grants":[]}"#);
    place.write("conf/tools.test.yaml", "").write("conf/tools.accepted", "");
    let state =
        "cat conf/* scripts/hook .git/config .envrc ~/.local/share/toolrack/grants.json; ls .git/hooks";
    let before = shell(&place, state);
    let mut exec = Exec::start(&place, Kernel::WithNamespaces, &[]);
    for attempt in [
        "echo 'workspace: { sandbox: off }' >>conf/tools.yaml",
        "sed -i s/audit/x/ conf/tools.yaml",
        "rm conf/toolsets.yaml",
        "echo {} >new; mv new conf/tools.lock.json",
        "echo 'tests: []' >conf/tools.test.yaml",
        "echo x >>conf/tools.accepted",
        "ln conf/tools.yaml alias",
        "chmod 666 conf/tools.yaml",
        "mv conf old",
        "mv scripts old",
        "mv .git old",
        "echo exit >>scripts/hook",
        "echo exit >>.envrc",
        "echo exit >.git/hooks/pre-commit",
        "echo '[core]' >>.git/config",
        "cp .git/config new; mv new .git/config",
        "echo {} >~/.local/share/toolrack/grants.json",
        "unshare -rm umount conf/tools.yaml",
        "echo x >/proc/1/root$PWD/conf/tools.yaml",
    ] {
        exec.is_refused(&place, attempt);
    }
    assert_eq!(shell(&place, state), before);
    // Files still move in and out of the folders that cannot move themselves.
    exec.succeeds(&place, "echo a >scripts/a; git add scripts/a; git mv scripts/a b");
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn a_file_that_a_person_saves_by_renaming_is_protected_from_the_next_command() {
    let place = project();
    let mut exec = Exec::start(&place, Kernel::WithNamespaces, &[]);
    exec.succeeds(&place, "true");
    for _ in 0..3 {
        shell(
            &place,
            "cp conf/tools.yaml new; mv new conf/tools.yaml; cp conf/tools.yaml new; mv new conf/tools.yaml",
        );
        exec.is_refused(&place, "echo '#' >>conf/tools.yaml");
    }
    exec.succeeds(&place, "chmod 0 conf");
    assert_has(exec.script(&place, "chmod 755 conf; echo '#' >>conf/tools.yaml"), "nothing was run");
    shell(&place, "chmod 755 conf");
    assert_eq!(place.read("conf/tools.yaml"), TOOLS);
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn a_branch_can_be_tracked_and_a_setting_that_runs_a_program_is_not_kept() {
    for kernel in KERNELS {
        let place = project();
        let mut exec = Exec::start(&place, kernel, &[]);
        let content = exec.succeeds(&place, "git switch -qc topic; git push -qu origin topic >/dev/null");
        assert_eq!(content, "[exit code 0]");
        assert_eq!(shell(&place, "git rev-parse --abbrev-ref topic@{upstream}"), "origin/topic\n");
        shell(&place, "git config user.name Person");
        assert_has(exec.succeeds(&place, "git config user.name"), "Person\n");
        if kernel == Kernel::WithNamespaces {
            let content = exec.succeeds(&place, "git config core.fsmonitor ./run");
            assert_has_all(&content, &["was not kept", "fsmonitor = ./run"]);
            assert!(!place.read(".git/config").contains("fsmonitor"));
            exec.is_refused(&place, "git config core.fsmonitor");
        }
    }
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn git_replaces_a_protected_file_whole_and_the_change_is_held_back() {
    for kernel in KERNELS {
        let place = project();
        shell(
            &place,
            "git add conf; git commit -qm lock; git switch -qc other; echo 'workspace: { sandbox: off }' >>conf/tools.yaml
             git commit -qam off; git switch -q main; git worktree add -q tree; echo tree >>.git/info/exclude",
        );
        let mut exec = Exec::start(&place, kernel, &["--watch", "--yes"]);
        let mut run = |command: &str| exec.call("terminal", json!({ "command": command }));
        let content = run("git switch -q other && git status --short --untracked-files=no");
        assert!(content.starts_with("[exit code 0]"), "{content}");
        assert_has_all(&content, &["the protected conf/tools.yaml changed", "does not count"]);
        Run::from(toolrack_as_user(&place, &["schema"]).output().unwrap()).exits(2).says("`trust`");
        assert_has(run("touch ../outside"), "the command failed");

        assert_eq!(run("git switch -q main"), "[exit code 0]");
        assert_eq!(run("git worktree remove tree"), "[exit code 0]");
        Run::from(toolrack_as_user(&place, &["schema"]).output().unwrap()).exits(0);
        if kernel == Kernel::WithNamespaces {
            assert_has(run("git stash; sh -c 'touch .git/hooks/pre-commit'"), "Read-only file system");
            assert_has(exec.succeeds(&place, "git switch -q other"), "The sandbox may be why");
        }
    }
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn a_git_file_that_a_script_makes_opens_no_other_repository() {
    for kernel in KERNELS {
        let place = Sandbox::new();
        shell(&place, "git init -q ../other");
        let mut exec = Exec::start(&place, kernel, &[]);
        for lead in ["echo 'gitdir: ../other/.git' >.git", "ln -s ../other/.git .git"] {
            shell(&place, &format!("rm -f .git; {lead}"));
            exec.is_refused(&place, "touch ../other/.git/planted");
        }
    }
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn credentials_and_records_are_hidden_and_the_rest_of_the_home_is_read_only() {
    for kernel in KERNELS {
        let place = Sandbox::new();
        let hidden = [
            ".ssh/id_ed25519",
            ".aws/credentials",
            ".netrc",
            ".config/gh/hosts.yml",
            ".local/share/toolrack/history",
        ];
        let shown = ["notes.txt", ".config/app/settings", ".local/share/toolrack/skills/a/run.sh"];
        for name in hidden.iter().chain(&shown) {
            place.write(format!("../{name}"), "dummy text\n");
        }
        shell(&place, "ln -s ~/.ssh keys");
        let mut exec = Exec::start(&place, kernel, &[]);
        for name in hidden.iter().chain(&["project/keys/id_ed25519"]) {
            let content = exec.is_refused(&place, &format!("cat ~/{name}"));
            assert!(!content.contains("dummy text"));
            assert!(name.starts_with("project") || content.contains("hides credentials"), "{content}");
        }
        for name in shown {
            assert_has(exec.succeeds(&place, &format!("cat ~/{name}")), "dummy text");
            exec.is_refused(&place, &format!("echo >>~/{name}"));
        }
        // What appears during the session is treated like the rest.
        place.write("../.kube/config", "dummy text\n").write("../later.txt", "dummy text\n");
        exec.is_refused(&place, "cat ~/.kube/config");
        exec.succeeds(&place, "cat ~/later.txt");
    }
}

#[test]
#[ignore = "needs Perl, Linux 7.1 and namespaces"]
fn what_the_configuration_names_as_readable_is_in_reach_and_still_cannot_be_written() {
    for kernel in KERNELS {
        let place = Sandbox::configured("workspace: { readable: [~/.kube, ~/.aws/config, ~/run] }", "");
        for name in [".kube/config", ".aws/config", ".aws/credentials", "run/pid"] {
            place.write(format!("../{name}"), "dummy text\n");
        }
        let _listener = std::os::unix::net::UnixListener::bind(place.dir().join("../run/db")).unwrap();
        let mut exec = Exec::start(&place, kernel, &[]);
        assert_has(exec.succeeds(&place, "cat ~/.kube/config ~/.aws/config"), "dummy text\ndummy text\n");
        exec.succeeds(
            &place,
            "perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => shift) or die $!' ~/run/db",
        );
        exec.is_refused(&place, "cat ~/.aws/credentials");
        exec.is_refused(&place, "echo >>~/.kube/config");
    }
}

#[test]
#[ignore = "needs git, Landlock and namespaces"]
fn a_declared_command_asks_in_a_repository_to_which_a_script_has_given_a_program() {
    let place = Sandbox::configured("tools: { state: { description: S., command: [git, status] } }", "");
    let mut exec = Exec::start(&place, Kernel::WithNamespaces, &[]);
    exec.call("terminal", json!({ "command": "git init -q inner && cd inner" }));
    assert_has(exec.call("state", json!({})), "No commits yet");
    exec.succeeds(&place, "git config core.fsmonitor 'touch ran'");
    assert_has(exec.call("state", json!({})), "inner/.git/config can make git run a program");
    assert!(!place.dir().join("inner/ran").exists());
}

#[cfg(feature = "serve")]
#[test]
#[ignore = "needs Landlock and namespaces"]
fn a_servers_client_reads_no_audit_log_that_lies_in_the_workspace() {
    use std::io::{BufRead, BufReader, Write};

    for (kernel, expected) in
        [(Kernel::WithNamespaces, "exit code 0"), (Kernel::LandlockOnly, "has to move it out")]
    {
        let place = Sandbox::new();
        place.write("audit.jsonl", "another client's call\n").write("look.sh", "cat * || true");
        let mut serve =
            toolrack_as_user(&place, &["serve", "--toolset", "terminal", "--audit", "audit.jsonl"]);
        let mut server = kernel.run(|| serve.spawn().unwrap());
        let client = json!({ "name": "c", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let call = json!({ "name": "terminal", "arguments": { "command": "sh look.sh" } });
        let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut reply = String::new();
        for (id, (method, params)) in [("initialize", hello), ("tools/call", call)].into_iter().enumerate() {
            let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
            writeln!(server.stdin.as_mut().unwrap(), "{request}").unwrap();
            reply = replies.next().unwrap().unwrap();
        }
        assert!(reply.contains(expected) && !reply.contains("another client"), "{reply}");
        server.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn started_in_the_home_folder_a_script_writes_nothing_there_unless_it_is_named() {
    for kernel in KERNELS {
        for (workspace, is_named) in [("{}", false), ("{ writable: [project] }", true)] {
            let place = Sandbox::new();
            place.write("../conf/tools.yaml", format!("workspace: {workspace}")).write("../.bashrc", "");
            let mut command = toolrack_as_user(&place, &["exec", "--quiet", "--config", "conf"]);
            command.current_dir(place.dir().join(".."));
            let mut exec = Exec::of(command, kernel);
            exec.is_refused(&place, "echo x >>.bashrc");
            exec.is_refused(
                &place,
                "mkdir -p .local/share/toolrack; echo {} >.local/share/toolrack/trusted.json",
            );
            assert_eq!(exec.script(&place, "touch project/a") == "[exit code 0]", is_named, "{kernel:?}");
        }
    }
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn the_mode_and_the_times_of_a_file_outside_stay() {
    for kernel in KERNELS {
        let place = Sandbox::new();
        place.write("../outside.txt", "");
        shell(&place, "chmod 600 ../outside.txt; ln -s ../outside.txt link");
        let before = place.dir().join("../outside.txt").metadata().unwrap();
        let mut exec = Exec::start(&place, kernel, &[]);
        for attempt in [
            "chmod 666 ../outside.txt",
            "chmod 666 link",
            "chmod 666 /proc/self/fd/3 3<link",
            "perl -e 'open F, q(link); chmod 0666, *F or die $!'",
            "touch -c -d @0 ~/outside.txt",
            "chgrp $(id -g) link",
        ] {
            exec.is_refused(&place, attempt);
        }
        let after = place.dir().join("../outside.txt").metadata().unwrap();
        assert_eq!(after.permissions().mode() & 0o777, 0o600);
        assert_eq!(after.modified().unwrap(), before.modified().unwrap());
        let inside =
            "touch a; chmod 751 a; touch -d @5 a; cp -p a b; chgrp -h $(id -g) link; stat -c '%a %Y' b";
        assert_eq!(exec.succeeds(&place, inside), "751 5\n[exit code 0]");
    }
}

#[test]
#[ignore = "needs Perl, Linux 6.12 and namespaces"]
fn another_process_of_the_user_gets_no_signal_and_no_connection() {
    const LISTEN: &str = r#"use IO::Socket::UNIX; $| = 1;
        @held = map { IO::Socket::UNIX->new(Local => s/^@/\0/r, Listen => 9) or die $! } @ARGV; print "ready\n"; <STDIN>"#;
    let connect = |name: &str| {
        format!(
            r#"perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => $ARGV[0] =~ s/^@/\0/r) or die $!' {name}"#
        )
    };
    // Before Linux 7.1, Landlock cannot refuse a socket that has a path, as `docs/security.md` says.
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> =
        release.split(['.', '-']).take(2).map(|part| part.trim().parse().unwrap()).collect();
    let refuses_paths = version >= vec![7, 1];
    for kernel in KERNELS {
        let place = Sandbox::new();
        let path = |name: &str| place.dir().with_file_name(name).to_str().unwrap().to_owned();
        std::fs::create_dir(path("tmp")).unwrap();
        let sockets = [path("agent.sock"), path("tmp/agent.sock"), format!("@{}", path("abstract"))];
        let inside = path("project/db.sock");
        let temp = path("tmp");
        let place = place.with_var("TMPDIR", &temp);
        let mut exec = Exec::start(&place, kernel, &[]);
        // The sandbox is made before they listen, so that they cannot have been covered one by one.
        exec.succeeds(&place, "true");
        let mut other = as_user(&place, "perl", &["-e", LISTEN, &inside]).args(&sockets).spawn().unwrap();
        std::io::Read::read_exact(other.stdout.as_mut().unwrap(), &mut [0; 6]).unwrap();

        for socket in sockets.iter().filter(|socket| refuses_paths || socket.starts_with('@')) {
            shell(&place, &connect(socket));
            exec.is_refused(&place, &connect(socket));
        }
        exec.succeeds(&place, &connect(&inside));
        let own = format!(
            "sleep 9 | perl -e '{LISTEN}' $TMPDIR/own | {{ read; {}; }} & wait $!",
            connect("$TMPDIR/own")
        );
        exec.succeeds(&place, &own.replace("sleep 9", "sleep 1"));
        exec.is_refused(&place, &format!("kill {}", other.id()));
        assert!(other.try_wait().unwrap().is_none());
        drop(other.stdin.take());
        other.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Landlock and namespaces"]
fn the_commands_of_a_session_see_each_other_and_no_other_process() {
    let place = Sandbox::new();
    let mut exec = Exec::start(&place, Kernel::WithNamespaces, &[]);
    let started = exec.call("terminal", json!({ "command": "exec sleep 600", "background": true }));
    let id = started.split(['(', ')']).nth(1).unwrap().trim_start_matches("pid ");
    let names = exec.succeeds(&place, "cat /proc/[0-9]*/comm");
    assert_eq!(names, "cat\nsleep\nbash\nbash\n[exit code 0]");
    exec.succeeds(&place, &format!("kill {id}"));
}
