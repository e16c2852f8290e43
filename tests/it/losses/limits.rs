//! Where git is not asked, cannot answer, or does not have the last word.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{COMMITTED, Project, as_owner};
use crate::support::{Sandbox, assert_has};

/// A repository in which the session's `git` is `script`.
async fn with_git_as(script: &str) -> Project {
    let place = Sandbox::new();
    as_owner(&place, COMMITTED);
    place.write("../bin/git", format!("#!/bin/sh\n{script}"));
    let folder = place.dir().with_file_name("bin");
    std::fs::set_permissions(folder.join("git"), PermissionsExt::from_mode(0o755)).unwrap();
    Project::at(place, &format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())).await
}

#[tokio::test]
async fn outside_a_repository_the_rules_decide_alone() {
    let place = Sandbox::new();
    place.write("notes.txt", "x").write("node_modules/a.js", "x");
    let project = Project::at(place, &std::env::var("PATH").unwrap()).await;
    project.allows("rm notes.txt").await;
    project.allows("echo x > notes.txt").await;
    project.asks("rm -rf node_modules", "removes folders with everything in them").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn when_git_fails_whatever_would_destroy_a_file_asks_and_says_why() {
    let project = with_git_as("exit 128").await;
    for command in ["rm a.py", "echo x > a.py", "rm -rf node_modules"] {
        project.asks(command, "cannot be checked, since `git` exited with code 128").await;
    }
    for command in ["git reset --hard", "git clean -fd", "git checkout feature/lockfile"] {
        project.asks(command, "discards uncommitted work").await;
    }
    project.run("echo x > made.txt").await;
    project.allows("echo x > made.txt; rm made.txt").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_repositorys_monitor_is_not_run_and_its_index_is_not_written() {
    let project =
        Project::new("git config core.fsmonitor 'touch ran; false'; touch -t 200001010000 a.py").await;
    let index = || std::fs::read(project.place.dir().join(".git/index")).unwrap();
    let before = index();
    project.allows("rm a.py").await;
    assert!(index() == before && !project.place.dir().join("ran").exists());
}

#[tokio::test]
#[ignore = "needs git"]
async fn git_is_not_believed_once_a_command_has_pointed_it_elsewhere() {
    let project = Project::new("").await;
    project.allows("git reset --hard").await;
    project.run("export GIT_WORK_TREE=$PWD/src").await;
    project.asks("git reset --hard", "discards uncommitted work").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_committed_file_that_decides_what_runs_still_needs_approval() {
    let changes = "put .vscode/tasks.json; git add .vscode; git commit -qm Tasks";
    let project = Project::new(changes).await;
    project.asks("rm -r .vscode", "removes").await;
    project.asks("git checkout feature/lockfile -- .vscode", "discards").await;
    project.asks("find . -name tasks.json -delete", "removes").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_reason_names_a_few_files_and_counts_the_rest() {
    let project = Project::new("put few/{1..7}; mkdir many; touch many/{1..300}").await;
    project.asks("rm -r few", "in `few/1`, `few/2`, `few/3`, `few/4`, `few/5` and 2 more").await;
    project.asks("rm -r many", "and many more").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_folder_too_large_to_look_through_asks_unless_a_build_made_it() {
    let project = Project::new("mkdir objects; cd objects; seq -f %g.o 20001 | xargs touch").await;
    project.asks("rm -r objects", "there is too much to look through").await;
    as_owner(&project.place, "mv objects target/");
    project.allows("rm -r target").await;
}

#[test]
#[ignore = "needs git"]
fn an_allow_entry_lifts_the_question_for_its_command_but_not_for_a_redirect() {
    let place = Sandbox::configured("commands: { allow: [rm] }", "");
    as_owner(&place, &format!("{COMMITTED}put new.py"));
    let verdict = |command: &str| {
        let arguments = json!({ "command": command }).to_string();
        place.run(&["call", "terminal", &arguments, "--dry-run", "--json"]).json()
    };
    assert_eq!(verdict("rm new.py")["verdict"], "allow");
    assert_has(&verdict("rm a.py > new.py")["reason"], "git has no copy of, in `new.py`");
}

#[cfg(feature = "serve")]
#[test]
fn a_servers_client_reads_with_a_command_only_what_it_could_with_read_file() {
    use crate::serve::client::{Client, MODERN, text};

    let place = Sandbox::new();
    place.write("inside.txt", "inside").write("../outside.txt", "private");
    place.write("../.local/share/toolrack/note.txt", "private");
    let command = place.command(&["serve", "--toolset", "terminal", "--toolset", "file"]);
    let mut client = Client::start(command, 0).speaking(MODERN, false);
    assert_has(text(&client.call("terminal", json!({ "command": "cat inside.txt" }))), "inside\n");
    for (path, why) in [
        ("../outside.txt", "outside the folder that is served"),
        ("../.local/share/toolrack/note.txt", "server's own records"),
    ] {
        assert_has(text(&client.call("read_file", json!({ "path": path }))), why);
        for command in
            [format!("cat {path}"), format!("wc -l < {path}"), format!("ls {path}"), format!("head {path}*")]
        {
            assert_has(text(&client.call("terminal", json!({ "command": command }))), why);
        }
    }
    client.leave();
}

#[tokio::test]
async fn a_command_that_prints_a_credential_asks() {
    let project = Project::at(Sandbox::new(), &std::env::var("PATH").unwrap()).await;
    for command in ["gh auth token", "TOKEN=$(gcloud auth print-access-token)", "git credential fill"] {
        project.asks(command, "prints a credential").await;
    }
    project.asks("cat ~/.npmrc", "holds credentials").await;
    project.allows("gh auth status").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_reset_may_take_commits_off_a_branch_once_a_remote_has_them() {
    let project = Project::new("put d.py; git add d.py; git commit -qm Second").await;
    project.asks("git reset --hard HEAD~1", "takes commits off the branch").await;
    as_owner(&project.place, "git update-ref refs/remotes/origin/main HEAD");
    project.allows("git reset --hard HEAD~1").await;
}
