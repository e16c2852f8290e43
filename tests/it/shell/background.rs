use serde_json::{Value, json};
use toolrack::{Approval, Status};

use super::{Desk, first_line, job_in};
use crate::support::{Sandbox, assert_ends, eventually};

const WAIT: &str = "until [ -e go ]; do sleep 0.02; done";

impl Desk {
    /// The first result of another command that tells of the job `id`.
    async fn next_news(&self, id: &str) -> String {
        let mut content = String::new();
        eventually(async || {
            content = self.run("true").await;
            content.contains(id)
        })
        .await;
        content
    }

    async fn start(&self, mut arguments: Value) -> String {
        arguments["background"] = true.into();
        job_in(&self.ok("terminal", arguments).await).to_owned()
    }

    async fn manage(&self, action: &str, id: &str, mut arguments: Value) -> String {
        (arguments["action"], arguments["session_id"]) = (action.into(), id.into());
        self.ok("process", arguments).await.replace(id, "ID")
    }
}

#[tokio::test]
async fn input_reaches_a_job_with_and_without_a_pty() {
    let desk = Desk::new("").await;
    for pty in [false, true] {
        let id = desk.start(json!({ "command": "sort | tr a-z A-Z; exit 4", "pty": pty })).await;
        desk.manage("write", &id, json!({ "data": "pe" })).await;
        desk.manage("submit", &id, json!({ "data": "ar" })).await;
        desk.manage("write", &id, json!({ "data": "apple" })).await;
        desk.manage("close", &id, json!({})).await;
        let content = desk.manage("wait", &id, json!({})).await;
        assert!(content.ends_with("APPLE\nPEAR\n[ID exited with code 4]"), "pty {pty}: {content}");
        let late = desk.call("process", json!({ "action": "submit", "session_id": id })).await;
        assert!(late.content().contains("its input is closed"), "{}", late.content());
    }
}

#[tokio::test]
async fn a_watched_text_ends_a_wait_a_poll_gives_only_what_is_new_and_kill_ends_everything() {
    let desk = Desk::new("").await;
    let command = "trap 'echo tidied; exit' TERM; sleep 600 & printf '%s\\nready\\n' $!; wait";
    let id = desk.start(json!({ "command": command, "watch_patterns": ["ready"] })).await;
    let content = desk.manage("wait", &id, json!({})).await;
    assert!(
        content.contains("ready\n[ID is running") && content.ends_with("[ID has printed `ready`]"),
        "{content}"
    );
    assert!(desk.manage("poll", &id, json!({})).await.starts_with("[no new output]\n[ID is running"));
    assert!(
        desk.manage("wait", &id, json!({ "timeout": 1 }))
            .await
            .ends_with("[it did not end within 1 seconds]")
    );
    assert_eq!(
        desk.manage("kill", &id, json!({})).await,
        "tidied\n[ID was killed, since that was asked for]"
    );
    assert_ends(first_line(&content));
}

#[tokio::test]
async fn a_match_that_another_result_has_told_of_still_ends_a_wait() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": "cat", "watch_patterns": ["ready"] })).await;
    if !desk.manage("submit", &id, json!({ "data": "ready" })).await.contains("has printed") {
        eventually(async || desk.run("true").await.contains("has printed")).await;
    }
    let content = desk.manage("wait", &id, json!({ "timeout": 20 })).await;
    assert!(content.starts_with("ready\n") && !content.contains("did not end"), "{content}");
}

#[tokio::test]
async fn a_log_shows_its_tail_or_pages_from_a_line() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": "seq 500" })).await;
    desk.manage("wait", &id, json!({})).await;
    let tail = desk.manage("log", &id, json!({ "limit": 2 })).await;
    assert!(tail.starts_with("499\n500\n[lines 499-500 of 500; offset=1 starts at the oldest]"), "{tail}");
    let page = desk.manage("log", &id, json!({ "offset": 3, "limit": 2 })).await;
    assert!(page.starts_with("3\n4\n[lines 3-4 of 500; continue with offset=5]"), "{page}");
    assert!(desk.manage("kill", &id, json!({})).await.ends_with("[ID exited with code 0]"));
}

#[tokio::test]
async fn an_exit_is_told_once_in_a_later_result() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": WAIT, "notify_on_complete": true })).await;
    desk.place.write("go", "");
    assert_eq!(desk.next_news(&id).await, format!("[exit code 0]\n[{id} exited with code 0: {WAIT}]"));
    assert_eq!(desk.run("true").await, "[exit code 0]");
}

#[tokio::test]
async fn a_server_that_dies_is_told_of_although_nobody_asked() {
    let desk = Desk::new("").await;
    let command = "echo port in use; exit 7";
    let started = desk.ok("terminal", json!({ "command": command, "background": true })).await;
    let id = job_in(&started);
    // On a busy machine, the exit may come too late for the result of the start.
    let told = if started.contains("ended already") { started.clone() } else { desk.next_news(id).await };
    assert!(told.contains(&format!("[{id} exited with code 7")), "{told}");
    assert_eq!(desk.run("true").await, "[exit code 0]");
    assert!(desk.manage("poll", id, json!({})).await.starts_with("port in use\n"));

    let id = desk.start(json!({ "command": format!("{WAIT}; exit 3") })).await;
    desk.place.write("go", "");
    assert!(desk.next_news(&id).await.contains("exited with code 3"));
}

#[tokio::test]
async fn a_job_ends_at_its_timeout() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": "sleep 600", "timeout": 1 })).await;
    assert!(
        desk.manage("wait", &id, json!({})).await.ends_with("[ID was killed, since its timeout had passed]")
    );
}

#[tokio::test]
async fn a_job_belongs_to_its_session_and_ends_with_it() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": "echo $$; sleep 600", "watch_patterns": ["\n"] })).await;
    let content = desk.manage("wait", &id, json!({})).await;
    let other = desk.rack.session().open().await.unwrap();
    let refused = other.call("process", &json!({ "action": "kill", "session_id": id }).to_string()).await;
    assert!(refused.content().ends_with("this session has started none"), "{}", refused.content());
    drop(desk.session);
    assert_ends(first_line(&content));
}

#[tokio::test]
async fn what_is_typed_into_an_approved_shell_is_judged_too_even_in_pieces() {
    let desk = Desk::with("", |session| session.assume_yes(true)).await;
    let (shell, cat) =
        (desk.start(json!({ "command": "bash" })).await, desk.start(json!({ "command": "cat" })).await);
    let verdict = async |id: &str, data: &str| {
        let arguments = json!({ "action": "submit", "session_id": id, "data": data }).to_string();
        desk.session.preview("process", &arguments).await.unwrap().verdict()
    };
    assert_eq!(verdict(&shell, "ls").await, Approval::Allow);
    assert_eq!(verdict(&shell, "git reset --hard").await, Approval::Ask);
    assert_eq!(verdict(&cat, "git reset --hard").await, Approval::Allow);
    desk.manage("write", &shell, json!({ "data": "git reset " })).await;
    assert_eq!(verdict(&shell, "--hard").await, Approval::Ask);
}

#[tokio::test]
async fn arguments_that_would_do_nothing_are_refused() {
    let desk = Desk::new("").await;
    let id = desk.start(json!({ "command": "cat", "pty": true })).await;
    for (tool, arguments, expected) in [
        ("terminal", json!({ "command": " " }), "`command` is empty"),
        ("terminal", json!({ "command": "ls", "watch_patterns": ["a"] }), "needs `background: true`"),
        ("process", json!({ "action": "poll" }), "needs a `session_id`"),
        ("process", json!({ "action": "poll", "session_id": "proc_0" }), &*id),
        ("process", json!({ "action": "poll", "session_id": id, "data": "a" }), "only `write` and `submit`"),
        (
            "process",
            json!({ "action": "submit", "session_id": id, "data": "a".repeat(5000) }),
            "nothing was sent",
        ),
    ] {
        let outcome = desk.call(tool, arguments).await;
        assert!(
            outcome.status() == Status::Error && outcome.content().contains(expected),
            "{}",
            outcome.content()
        );
    }
}

#[test]
fn one_call_from_the_command_line_says_that_its_job_ends_with_it() {
    let arguments = json!({ "command": "sleep 600", "background": true }).to_string();
    Sandbox::new()
        .run(&["call", "terminal", &arguments])
        .exits(0)
        .says("ending the processes that are still running");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_process_that_has_left_its_group_and_its_output_is_still_tracked_and_killed() {
    let desk = Desk::new("").await;
    let content = desk.run("timeout 600 sleep 600 >log 2>&1 & echo $!; sleep 0.3").await;
    assert!(desk.manage("poll", job_in(&content), json!({})).await.contains("is running"));
    assert!(desk.manage("kill", job_in(&content), json!({})).await.contains("was killed"));
    assert_ends(first_line(&content));
}

#[tokio::test]
async fn what_a_command_on_a_pty_leaves_running_survives_its_end() {
    let desk = Desk::new("").await;
    let content =
        desk.ok("terminal", json!({ "command": "(sleep 1; echo alive >state) &", "pty": true })).await;
    desk.manage("wait", job_in(&content), json!({})).await;
    assert_eq!(desk.place.read("state"), "alive\n");
}

#[tokio::test]
async fn a_secret_that_is_split_between_polls_is_masked() {
    let desk = Desk::with("", |session| session.secret("KEY", "hunter22")).await;
    let id = desk
        .start(json!({ "command": "printf 'key hun'; read; echo ter22", "watch_patterns": ["hun"] }))
        .await;
    assert!(desk.manage("wait", &id, json!({})).await.starts_with("key \n"));
    desk.manage("submit", &id, json!({})).await;
    assert!(desk.manage("wait", &id, json!({})).await.starts_with("[secret:KEY]\n"));
}
