//! Which paths the file tools use without asking.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use toolrack::Answer;

use crate::support::Sandbox;

/// The reason why a call needs approval, if it does.
fn concern(sandbox: &Sandbox, tool: &str, arguments: Value) -> Option<String> {
    let preview = sandbox.run(&["call", tool, &arguments.to_string(), "--dry-run", "--json"]).json();
    (preview["verdict"] != "allow").then(|| preview["reason"].as_str().unwrap().to_owned())
}

fn writing(sandbox: &Sandbox, path: &str) -> Option<String> {
    concern(sandbox, "write_file", json!({"path": path, "content": ""}))
}

fn patching(sandbox: &Sandbox, patch: &str) -> Option<String> {
    concern(sandbox, "patch", json!({"mode": "patch", "patch": patch}))
}

#[test]
fn a_write_outside_is_judged_by_where_it_really_leads() {
    let sandbox = Sandbox::new();
    sandbox.write("../other/a", "x\n");
    symlink("../other", sandbox.dir().join("folder")).unwrap();
    symlink("../other/a", sandbox.dir().join("file")).unwrap();
    let reason = format!("{} is outside the workspace", sandbox.dir().with_file_name("other/a").display());
    for path in ["../other/a", "~/other/a", "new/../../other/a", "folder/a", "folder/../other/a", "file"] {
        assert_eq!(writing(&sandbox, path).as_ref(), Some(&reason), "{path}");
    }
    for patch in [
        "*** Add File: b\n*** Update File: file\n-x",
        "*** Move File: b -> folder/a",
        "*** Delete File: folder/a",
    ] {
        assert_eq!(patching(&sandbox, patch).as_ref(), Some(&reason), "{patch}");
    }
    assert_eq!(writing(&sandbox, "../project/new/a"), None);
    assert_eq!(patching(&sandbox, "*** Delete File: file"), None);

    let arguments = r#"{"path": "file", "content": "y\n"}"#;
    sandbox.run(&["call", "write_file", arguments]).exits(1);
    assert_eq!(sandbox.read("../other/a"), "x\n");
    sandbox.run(&["call", "write_file", arguments, "--yes"]).exits(0);
    assert_eq!(sandbox.read("../other/a"), "y\n");
}

#[test]
fn configuration_grants_and_hooks_need_approval_inside_the_workspace_too() {
    let sandbox = Sandbox::configured("workspace: { writable: [., ../other] }", "");
    let data = sandbox.dir().join("data");
    let sandbox = sandbox.with_var("TOOLRACK_HOME", data.to_str().unwrap());
    for path in ["conf/tools.yaml", "toolsets.yaml", "data/grants.json", ".git/hooks/pre-commit"] {
        assert!(writing(&sandbox, path).is_some(), "{path}");
    }
    assert_eq!(writing(&sandbox, "../other/a"), None);
}

#[tokio::test]
async fn a_link_that_moves_while_the_user_is_asked_voids_the_approval() {
    let write = json!({"path": "link/a", "content": "x"});
    for (tool, arguments) in [("write_file", write), ("read_file", json!({"path": "link/.env"}))] {
        let sandbox = Sandbox::new();
        sandbox.write("../shown/.env", "").write("../hidden/.env", "");
        let link = sandbox.dir().join("link");
        symlink("../shown", &link).unwrap();
        let approver = move |_| {
            std::fs::remove_file(&link).and_then(|()| symlink("../hidden", &link)).unwrap();
            async { Answer::Once }
        };
        let rack = sandbox.rack().build().await.unwrap();
        let session = rack.session().root(sandbox.dir()).approver(approver).open().await.unwrap();
        let outcome = session.call(tool, &arguments.to_string()).await;
        assert!(outcome.content().contains("not what was approved"), "{}", outcome.content());
        assert!(!sandbox.dir().join("../hidden/a").exists());
    }
}

#[test]
fn whatever_would_show_a_credential_file_needs_approval() {
    let sandbox = Sandbox::new();
    sandbox.write("app/.env", "A=1\n");
    symlink("app/.env", sandbox.dir().join("notes")).unwrap();
    for path in ["app/.env", "notes", "~/.ssh/id_ed25519", "~/.aws/credentials"] {
        assert!(concern(&sandbox, "read_file", json!({ "path": path })).is_some(), "{path}");
        assert!(concern(&sandbox, "search_files", json!({"pattern": "A", "path": path})).is_some(), "{path}");
        assert!(patching(&sandbox, &format!("*** Update File: {path}\n+B=2")).is_some(), "{path}");
    }
    assert!(patching(&sandbox, "*** Move File: app/.env -> plain").is_some());
    assert_eq!(concern(&sandbox, "read_file", json!({"path": ".env.example"})), None);
    let read = sandbox.run(&["call", "read_file", r#"{"path": "notes"}"#, "--yes"]).exits(0);
    assert!(read.stdout.starts_with("1|A=1"));
    let write = sandbox.run(&["call", "write_file", r#"{"path": "app/.env", "content": "B=2\n"}"#]).exits(0);
    let (report, copy) = write.stdout.trim_end().split_once(" saved in ").unwrap();
    assert_eq!(
        report,
        "Wrote app/.env (1 line).\nThis session had not seen all of app/.env, so its old contents are"
    );
    assert!(concern(&sandbox, "read_file", json!({ "path": copy })).is_some());
}

#[test]
fn variants_and_backups_of_credential_files_need_approval() {
    let sandbox = Sandbox::new();
    let asks = |path| concern(&sandbox, "read_file", json!({ "path": path })).is_some();
    for path in
        [".env~", ".env-prod", ".env_local", ".env2", "#.env#", "prod.env.bak", ".envrc.local", ".netrc~"]
    {
        assert!(asks(path), "{path}");
    }
    for path in [".env-example", ".environment", "vite.env.d.ts", "notes.bak"] {
        assert!(!asks(path), "{path}");
    }
}

#[test]
fn a_search_leaves_credential_files_out_and_counts_them() {
    let sandbox = Sandbox::new();
    sandbox.write("app/prod.env", "hit").write("app/a", "hit").write(".aws/credentials", "hit");
    symlink(".aws", sandbox.dir().join("cloud")).unwrap();
    let search = |path: &str| {
        let arguments = json!({"pattern": "hit", "path": path, "include_ignored": true}).to_string();
        sandbox.run(&["call", "search_files", &arguments, "--yes"]).exits(0).stdout.trim_end().to_owned()
    };
    assert_eq!(search("."), "app/a\n1:hit\n[1 matching line in 1 file; skipped 2 credential files, 1 link]");
    assert_eq!(search("cloud"), "[no matches in 0 files; skipped 1 credential file]");
    assert_eq!(search("app/prod.env"), "app/prod.env\n1:hit\n[1 matching line in 1 file]");
}

#[test]
fn a_link_in_the_workspace_does_not_widen_it_however_the_link_is_named() {
    for name in ["out", "~/project/out"] {
        let sandbox = Sandbox::configured(&format!("workspace: {{ writable: [., {name}] }}"), "");
        sandbox.write("../other/a", "");
        symlink("../other", sandbox.dir().join("out")).unwrap();
        let arguments = r#"{"path": "out/a", "content": "x"}"#;
        let preview = sandbox.run(&["call", "write_file", arguments, "--dry-run", "--json"]).json();
        assert_eq!(preview["verdict"], "ask", "{name}");
    }
}

#[track_caller]
fn assert_asks(concern: Option<String>, reason: &str) {
    assert!(concern.as_ref().is_some_and(|concern| concern.contains(reason)), "{concern:?}");
}

/// Why each way of changing `path` needs approval.
fn changing(sandbox: &Sandbox, path: &str) -> Vec<Option<String>> {
    let mut concerns = vec![
        writing(sandbox, path),
        patching(sandbox, &format!("*** Update File: {path}\n+x")),
        patching(sandbox, &format!("*** Move File: notes -> {path}")),
    ];
    if cfg!(feature = "terminal") {
        concerns.push(concern(sandbox, "terminal", json!({ "command": format!("echo x >> {path}") })));
    }
    concerns
}

#[test]
fn changing_a_program_that_the_configuration_runs_needs_approval() {
    let tools = "hooks:\n  guard: { tools: [deploy], before: [sh, bin/guard.sh] }\n\
                 tools:\n  deploy: { description: Deploys., command: [./scripts/deploy] }";
    let sandbox = Sandbox::configured(tools, "default: [all]");
    sandbox.write("real/guard.sh", "").write("scripts/deploy", "");
    symlink("real", sandbox.dir().join("bin")).unwrap();
    for path in ["bin/guard.sh", "real/guard.sh", "scripts/deploy"] {
        for concern in changing(&sandbox, path) {
            assert_asks(concern, "is a program that a hook, a declared tool or a server runs");
        }
    }
    assert_asks(patching(&sandbox, "*** Delete File: bin"), "is a program");
    assert_eq!(["bin/other.sh", "scripts/other"].map(|path| writing(&sandbox, path)), [None, None]);
}

#[test]
fn changing_what_shells_editors_and_agents_run_unasked_needs_approval() {
    let sandbox = Sandbox::new();
    for path in [
        ".mcp.json",
        ".envrc",
        "web/.envrc",
        ".vscode/tasks.json",
        ".VSCode/Settings.json",
        ".claude/settings.local.json",
        ".cursor/mcp.json",
        ".husky/pre-commit",
        "app.code-workspace",
    ] {
        for concern in changing(&sandbox, path) {
            assert_asks(concern, "what to run unasked");
        }
    }
    for path in [".vscode/extensions.json", "tasks.json", "src/mcp.json", ".github/workflows/ci.yml"] {
        assert_eq!(writing(&sandbox, path), None, "{path}");
    }
}

#[test]
fn gits_hooks_and_folders_need_approval_under_any_name() {
    let sandbox = Sandbox::new();
    sandbox.write(".git", "gitdir: store/worktrees/project\n").write("store/worktrees/project/HEAD", "");
    sandbox.write("store/config", "[core]\n\thooksPath = tools/hooks\n");
    sandbox.write("vendor/.git/HEAD", "").write("vendor/.git/config", "[core]\n\thooksPath = ci\n");
    for path in
        ["tools/hooks/pre-commit", "store/config", "store/worktrees/project/gitdir", "vendor/ci/pre-push"]
    {
        for concern in changing(&sandbox, path) {
            assert_asks(concern, "is one of git's own files");
        }
    }
    assert_eq!(["tools/build.sh", "vendor/a"].map(|path| writing(&sandbox, path)), [None, None]);
}

#[test]
fn a_startup_file_needs_approval_where_its_link_leads() {
    let sandbox = Sandbox::new();
    symlink("project/bashrc", sandbox.dir().with_file_name(".bashrc")).unwrap();
    assert_asks(writing(&sandbox, "bashrc"), "when the user logs in");
}

#[test]
fn reading_a_credential_store_or_a_private_key_needs_approval() {
    let sandbox = Sandbox::new();
    sandbox.write("plain/.npmrc", "save-exact=true\n//r.test/:_authToken=${NPM_TOKEN}\n");
    sandbox.write("token/.npmrc", "//r.test/:_authToken=dummy\n");
    sandbox
        .write("cert.pem", "-----BEGIN CERTIFICATE-----\n")
        .write("both.pem", "-----BEGIN EC PRIVATE KEY-----\n");
    sandbox.write("locales/auth.json", r#"{"password": "Passwort"}"#);
    let reading = |path| concern(&sandbox, "read_file", json!({ "path": path }));
    for path in [
        "~/.npmrc",
        "~/.my.cnf",
        "~/.codex/auth.json",
        "~/.config/gh/hosts.yml",
        "~/.m2/settings.xml.bak",
        "server.key",
        "tls/privkey.pem",
        "release.jks",
        "both.pem",
        "token/.npmrc",
    ] {
        assert_asks(reading(path), "holds credentials");
    }
    for path in [
        "plain/.npmrc",
        "cert.pem",
        "public.key",
        "locales/auth.json",
        ".aws/task.json",
        "library/cookies/jar.js",
        "~/.ssh/config",
    ] {
        assert_eq!(reading(path), None, "{path}");
    }
}

#[test]
fn a_search_of_the_home_folder_leaves_its_credential_stores_out() {
    let sandbox = Sandbox::new();
    sandbox.write("../.npmrc", "hit").write("../.kube/other", "hit").write("../.vimrc", "hit");
    let found = sandbox.run(&["call", "search_files", r#"{"pattern": "hit", "path": "~"}"#]).exits(0);
    assert_eq!(
        found.stdout.trim_end(),
        "~/.vimrc\n1:hit\n[1 matching line in 1 file; skipped 2 credential files]"
    );
}

#[test]
fn nothing_is_writable_unasked_in_or_above_the_home_folder_unless_it_is_named() {
    for home in ["", "users/me"] {
        let at_home = |sandbox: Sandbox| {
            let home = sandbox.dir().join(home);
            sandbox.with_var("HOME", home.to_str().unwrap())
        };
        let sandbox = at_home(Sandbox::new());
        for concern in changing(&sandbox, "notes/a") {
            assert_asks(concern, "start in a project's folder, or name folders in `workspace.writable`");
        }
        let sandbox = at_home(Sandbox::configured("workspace: { writable: [notes] }", ""));
        assert_eq!(writing(&sandbox, "notes/a"), None);
        assert_asks(writing(&sandbox, "a"), "is outside the workspace");
    }
}

#[cfg(feature = "serve")]
mod served {
    use super::*;
    use crate::serve::client::{Client, MODERN, text};
    use crate::support::assert_has;

    /// A server whose data folder and audit log lie in its root.
    fn server() -> (Client, std::path::PathBuf) {
        let sandbox = Sandbox::new();
        let root = sandbox.dir();
        let sandbox = sandbox.with_var("TOOLRACK_HOME", root.join("data").to_str().unwrap());
        for path in
            ["notes", "../outside", "audit.jsonl.1", "data/scopes/scope-bo/MEMORY.md", "data/media/own.txt"]
        {
            sandbox.write(path, "hit\n");
        }
        symlink("data/scopes", root.join("link")).unwrap();
        let command = sandbox.command(&["serve", "--toolset", "file", "--audit", "audit.jsonl"]);
        (Client::start(command, 0).speaking(MODERN, false).keeping(sandbox), root)
    }

    #[test]
    fn a_client_is_refused_the_data_folder_and_the_audit_log() {
        let (mut client, _) = server();
        for (tool, arguments) in [
            ("read_file", json!({"path": "data/scopes/scope-bo/MEMORY.md"})),
            ("read_file", json!({"path": "link/scope-bo/MEMORY.md"})),
            ("read_file", json!({"path": "data/media/../scopes/scope-bo/MEMORY.md"})),
            ("read_file", json!({"path": "audit.jsonl"})),
            ("read_file", json!({"path": "audit.jsonl.1"})),
            ("search_files", json!({"pattern": "hit", "path": "data"})),
            ("write_file", json!({"path": "audit.jsonl", "content": ""})),
            ("patch", json!({"patch": "*** Move File: data/scopes/scope-bo/MEMORY.md -> mine"})),
        ] {
            assert_has(text(&client.call(tool, arguments)), "which no client may use");
        }
    }

    #[test]
    fn a_clients_search_from_above_leaves_the_records_out() {
        let (mut client, _) = server();
        let found = client.call("search_files", json!({"pattern": "hit", "include_ignored": true}));
        assert_eq!(
            text(&found),
            "notes\n1:hit\n[1 matching line in 1 file; skipped 3 private paths, 1 link]"
        );
        let named = client.call("search_files", json!({"pattern": "*", "target": "files"}));
        assert_eq!(text(&named), "link\nnotes\n[2 matching files; skipped 3 private paths]");
    }

    #[test]
    fn a_clients_read_outside_the_root_needs_approval() {
        let (mut client, _) = server();
        let read = client.call("read_file", json!({"path": "../outside"}));
        assert_has(text(&read), "is outside the folder that is served");
        let search = client.call("search_files", json!({"pattern": "hit", "path": ".."}));
        assert_has(text(&search), "is outside the folder that is served");
    }

    #[test]
    fn a_client_reads_its_own_media_and_its_copies_of_replaced_files() {
        let (mut client, root) = server();
        let written = client.call("write_file", json!({"path": "notes", "content": "new\n"}));
        let copy = text(&written).split_once(" saved in ").unwrap().1;
        for path in [copy, root.join("data/media/own.txt").to_str().unwrap()] {
            assert_eq!(text(&client.call("read_file", json!({ "path": path }))), "1|hit\n[1 line]");
        }
    }
}
