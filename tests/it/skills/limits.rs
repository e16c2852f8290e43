//! What a session may reach: its skill, its workspace and its scope.

use toolrack::Status;

use super::*;
use crate::support::assert_has;

#[test]
fn no_path_leaves_its_skill() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{PROJECT}/tea"), "Brew.");
    sandbox.write("outside/note.md", "private");
    link(&sandbox, &format!("{PROJECT}/tea/folder"), "../../../outside");
    link(&sandbox, &format!("{PROJECT}/tea/file.md"), "../../../outside/note.md");
    link(&sandbox, &format!("{PROJECT}/tea/dangling.md"), "../../../outside/new.md");
    let absolute = sandbox.dir().join("outside/note.md");
    for path in
        ["../../../outside/note.md", absolute.to_str().unwrap(), "folder/note.md", "file.md", "dangling.md"]
    {
        assert_has(
            ends("error", &sandbox, "skill_view", json!({ "name": "tea", "file_path": path })),
            "the skill",
        );
        refused(&sandbox, write("tea", path, "changed"), "the skill");
    }
    refused(
        &sandbox,
        json!({ "action": "remove_file", "name": "tea", "file_path": "folder/note.md" }),
        "leads out",
    );
    manage(&sandbox, json!({ "action": "remove_file", "name": "tea", "file_path": "file.md" }));
    assert_eq!(sandbox.read("outside/note.md"), "private");
    assert!(!sandbox.dir().join("outside/new.md").exists());

    link(&sandbox, &format!("{PROJECT}/milk/SKILL.md"), "../tea/SKILL.md");
    assert_has(list(&sandbox), "is a link out of the skill");
}

#[test]
fn a_credential_file_stays_unread_in_the_bin_too() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{OWN}/tea"), "Brew.");
    sandbox.write(format!("{OWN}/tea/.env"), "KEY=opensesame");
    link(&sandbox, &format!("{OWN}/tea/alias.md"), ".env");
    for path in [".env", "alias.md"] {
        assert_has(
            ends("denied", &sandbox, "skill_view", json!({ "name": "tea", "file_path": path })),
            "credentials",
        );
        let mut probe = patch("tea", "KEY=x", "y");
        probe["file_path"] = path.into();
        ends("denied", &sandbox, "skill_manage", probe);
    }
    let approved = sandbox.run(&["call", "skill_view", r#"{"name":"tea","file_path":".env"}"#, "--yes"]);
    assert_has(&approved.exits(0).stdout, "opensesame");
    manage(&sandbox, json!({ "action": "remove_file", "name": "tea", "file_path": ".env" }));
    let entry = std::fs::read_dir(sandbox.dir().join(OWN).join(".deleted")).unwrap().next().unwrap().unwrap();
    assert_has(
        ends("denied", &sandbox, "read_file", json!({ "path": entry.path().join("kept/.env") })),
        "credentials",
    );
}

#[test]
fn a_change_outside_the_workspace_needs_approval() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{PROJECT}/near"), "x");
    put(&sandbox, &format!("{HOME}/far"), "x");
    put(&sandbox, "../elsewhere/linked", "x");
    link(&sandbox, &format!("{OWN}/linked"), "../../elsewhere/linked");
    manage(&sandbox, patch("near", "Boil", "Heat"));
    manage(&sandbox, create("own"));
    ends("denied", &sandbox, "skill_manage", write("own", ".git/hooks/pre-commit", "x"));
    let far = |action| json!({ "action": action, "name": "far" });
    for arguments in
        [patch("linked", "Boil", "Heat"), write("far", "a.md", "x"), far("delete"), far("restore")]
    {
        assert_has(ends("denied", &sandbox, "skill_manage", arguments.clone()), "outside the workspace");
        sandbox.run(&["call", "skill_manage", &arguments.to_string(), "--yes"]).exits(0);
    }
    assert_has(manage(&sandbox, json!({ "action": "delete", "name": "linked" })), "It was a link");
    assert_has(sandbox.read("../elsewhere/linked/SKILL.md"), "Heat");
    manage(&sandbox, json!({ "action": "restore", "name": "linked" }));
    assert_has(view(&sandbox, "linked"), "Heat");
}

#[tokio::test]
async fn a_scope_has_its_own_skills_and_cannot_change_the_shared() {
    let sandbox = configured("tools: { skills_list: { settings: { folders: [../data] } } }");
    put(&sandbox, &format!("{PROJECT}/shared"), "For all.");
    let mut sessions = Vec::new();
    for (scope, name) in [(None, "plain"), (Some("ann"), "anns"), (Some("../Bob"), "bobs")] {
        let session = session(&sandbox, scope).await;
        assert_has(&said(&session, "skill_manage", create(name)).await, "Created");
        sessions.push((session, name));
    }
    link(&sandbox, &format!("{PROJECT}/peek"), "../../../data/scopes/scope-ann/skills/anns");
    for (session, name) in &sessions {
        let listed = said(session, "skills_list", json!({})).await;
        assert!(listed.contains(&format!("- {name}: ")) && listed.ends_with("[2 skills]"), "{listed}");
    }
    let [(plain, _), _, (bob, _)] = &sessions[..] else { panic!() };
    for arguments in [patch("shared", "Boil", "Heat"), json!({ "action": "delete", "name": "shared" })] {
        assert_eq!(bob.call("skill_manage", &arguments.to_string()).await.status(), Status::Denied);
    }
    assert_has(&said(plain, "skill_manage", json!({ "action": "delete", "name": "plain" })).await, "Deleted");
    assert_has(
        &said(bob, "skill_manage", json!({ "action": "restore", "name": "plain" })).await,
        "nothing to restore",
    );
}

#[tokio::test]
async fn without_a_data_folder_skills_are_read_and_none_is_created() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{HOME}/tea"), "Brew.");
    let rack = sandbox.rack().build().await.unwrap();
    let session = rack.session().toolsets(["skills"]).root(sandbox.dir()).open().await.unwrap();
    assert_has(&said(&session, "skill_view", json!({ "name": "tea" })).await, "Boil");
    assert_has(&said(&session, "skill_manage", create("milk")).await, "no data folder");
}

#[test]
fn a_full_bin_takes_no_more_and_loses_nothing() {
    let sandbox = configured("tools: { skills_list: { settings: { max_bin_mib: 1 } } }");
    for name in ["tea", "milk"] {
        put(&sandbox, &format!("{OWN}/{name}"), "Brew.");
    }
    for number in 0..300 {
        sandbox.write(format!("{OWN}/tea/{number}.md"), "A leaf.");
    }
    manage(&sandbox, json!({ "action": "delete", "name": "tea" }));
    let delete = json!({ "action": "delete", "name": "milk" });
    refused(
        &sandbox,
        delete.clone(),
        "the limit is 1 MiB; the user can empty that folder, or raise `max_bin_mib`",
    );
    manage(&sandbox, json!({ "action": "restore", "name": "tea" }));
    manage(&sandbox, delete);
}
