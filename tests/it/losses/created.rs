//! Which files count as the session's own, after commands that really run.

use serde_json::json;

use super::{Project, as_owner};
use crate::support::eventually;

#[tokio::test]
#[ignore = "needs git"]
async fn a_file_that_a_command_made_can_be_changed_replaced_and_removed() {
    let project =
        Project::new("echo 'mkdir -p made/deep; echo 1 > made/deep/data.csv; echo 2 > loose.txt' > make.sh")
            .await;
    for command in
        ["ls > list.txt", "ls > list.txt", "echo x >> list.txt", "sed -i.orig s/x/y/ list.txt", "sh make.sh"]
    {
        project.run(command).await;
    }
    project.run("mv loose.txt renamed.txt && cp -r src copy").await;
    project.run("rm list.txt renamed.txt && rm -r made copy").await;
    project.guards("rm make.sh", "make.sh").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_file_that_a_tool_made_or_then_changed_is_the_sessions_own() {
    let project = Project::new("put notes.txt").await;
    project.call("write_file", json!({ "path": "tool.txt", "content": "one\n" })).await;
    project.run("echo one > command.txt").await;
    for (path, old) in [("tool.txt", "one"), ("command.txt", "one"), ("notes.txt", "notes")] {
        project.call("patch", json!({ "path": path, "old_string": old, "new_string": "two" })).await;
    }
    project.allows("rm tool.txt command.txt").await;
    project.guards("rm notes.txt", "notes.txt").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn someones_file_stays_theirs_however_a_script_replaces_or_renames_it() {
    for (script, file) in [
        ("sed -i.orig s/n/m/ notes.txt", "notes.txt"),
        ("cat notes.txt > new; mv new notes.txt", "notes.txt"),
        ("text=$(cat notes.txt); rm notes.txt; echo $text > notes.txt", "notes.txt"),
        ("mv notes.txt other.txt", "other.txt"),
        ("mv notes.txt other.log", "other.log"),
        ("mv notes.txt mine.txt", "mine.txt"),
        ("mkdir fresh; mv notes.txt fresh", "fresh/notes.txt"),
        ("cat notes.txt > other.txt; rm notes.txt", "other.txt"),
        ("gzip notes.txt", "notes.txt.gz"),
    ] {
        let project = Project::new("put notes.txt").await;
        project.place.write("step.sh", script);
        project.run("echo x > mine.txt").await;
        project.run("sh step.sh").await;
        project.guards(&format!("rm {file}"), file).await;
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn work_that_an_earlier_command_moved_into_a_build_folder_is_not_lost_with_it() {
    for (command, file) in [
        ("mv work.py target/", "target/work.py"),
        ("mv work.py target/ && sed -i.orig s/w/v/ target/work.py", "target/work.py"),
        ("mv drafts target/debug", "target/debug/drafts"),
        ("sh hide.sh", "target/debug/work.py"),
    ] {
        let project =
            Project::new("put work.py drafts/one.md; echo 'mv work.py target/debug' > hide.sh").await;
        project.allows("rm -rf target").await;
        project.run(command).await;
        project.guards("rm -rf target", file).await;
        project.guards("git clean -fdX", file).await;
        project.allows("rm -rf node_modules").await;
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn what_the_user_writes_between_commands_is_theirs() {
    let project = Project::new("").await;
    project.run("echo x > edited.txt").await;
    project.allows("echo x > previewed.txt").await;
    as_owner(&project.place, "echo mine >> edited.txt; echo mine > previewed.txt; echo mine > fresh.txt");
    for _ in 0..2 {
        for file in ["edited.txt", "previewed.txt", "fresh.txt"] {
            project.guards(&format!("rm {file}"), file).await;
        }
        project.run("sed -i.orig s/mine/ours/ edited.txt previewed.txt fresh.txt").await;
    }
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_file_that_comes_back_from_a_stash_is_not_the_sessions() {
    let project = Project::new("put notes.txt; git stash -qu").await;
    project.run("git stash pop").await;
    project.guards("rm notes.txt", "notes.txt").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_generator_may_replace_its_own_output_in_a_tracked_file() {
    let project = Project::new("").await;
    project.run("ls src > a.py").await;
    project.run("ls src > a.py").await;
    project.guards("git show HEAD:a.py > a.py", "a.py").await;
    as_owner(&project.place, "echo mine >> a.py");
    project.guards("ls src > a.py", "a.py").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn the_output_of_a_background_command_is_the_sessions_own() {
    let project = Project::new("").await;
    project.call("terminal", json!({ "command": "echo up > server.txt", "background": true })).await;
    eventually(async || project.place.dir().join("server.txt").exists()).await;
    project.allows("echo up > server.txt").await;
}

#[tokio::test]
#[ignore = "needs git"]
async fn another_sessions_file_is_someones_work() {
    let first = Project::new("").await;
    first.run("echo x > made.txt").await;
    let second = Project::at(first.place, &std::env::var("PATH").unwrap()).await;
    second.guards("rm made.txt", "made.txt").await;
}

#[tokio::test]
#[ignore = "needs git, and birth times"]
async fn work_that_was_moved_into_a_build_folder_before_the_session_is_known_by_its_times() {
    let changes =
        "put old.py target/young.py; sleep 0.1; mkdir build; mv old.py build; mv target/young.py web/dist";
    let project = Project::new(changes).await;
    project.guards("rm -rf build", "build/old.py").await;
    project.guards("rm -rf web/dist", "web/dist/young.py").await;
    as_owner(&project.place, "echo x > target/out.txt; sleep 0.1; chmod -R g+w target");
    project.allows("rm -rf target").await;
}
