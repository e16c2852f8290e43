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
    assert_eq!(write.stdout.trim_end(), "Wrote app/.env (1 line).");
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
