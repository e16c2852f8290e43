use serde_json::json;
use toolrack::{Approval, Call, ErrorKind, Status};

use super::{Desk, first_line, job_in};
use crate::support::assert_ends;

#[tokio::test]
async fn output_is_merged_in_order_without_colours_and_ends_with_the_exit_code() {
    let desk = Desk::new("").await;
    let content = desk.run(r"printf '\033[31mred\033[0m\n'; echo two >&2; printf three").await;
    assert_eq!(content, "red\ntwo\nthree\n[exit code 0]");
    assert_eq!(desk.run("echo uvicorn").await, "uvicorn\n[exit code 0]");
    assert_eq!(desk.run("cat; echo $# $0").await, "0 bash\n[exit code 0]");
}

#[tokio::test]
async fn a_command_that_fails_is_an_error_and_one_that_only_says_no_is_not() {
    let desk = Desk::new("").await;
    let failed = desk.call("terminal", json!({ "command": "echo oops; exit 3" })).await;
    assert_eq!(
        (failed.status(), failed.content()),
        (Status::Error, "oops\nError: the command failed with exit code 3")
    );
    assert!(desk.run("no_such_program").await.contains("line 1: no_such_program: command not found"));
    assert!(desk.ok("terminal", json!({ "command": "echo a | grep b" })).await.starts_with("[exit code 1: "));
}

#[tokio::test]
async fn the_folder_and_exported_variables_are_kept_per_session() {
    let desk = Desk::with("", |session| session.var("DOOMED", "x")).await;
    desk.place.write("sub é/note.txt", "inside\n");
    let moved = desk.run("cd 'sub é'; export A=$'two\\nlines \"$q\"'; B=local; unset DOOMED").await;
    assert!(moved.ends_with("project/sub é]"), "{moved}");
    let probe = r#"echo "${PWD##*/}|$A|$B|${DOOMED-gone}""#;
    assert_eq!(desk.run(probe).await, "sub é|two\nlines \"$q\"||gone\n[exit code 0]");
    assert!(desk.ok("read_file", json!({ "path": "note.txt" })).await.contains("inside"));

    let other = desk.rack.session().root(desk.place.dir()).open().await.unwrap();
    let seen = other.call("terminal", &json!({ "command": probe }).to_string()).await;
    assert_eq!(first_line(seen.content()), "project|||gone");
}

#[tokio::test]
async fn state_is_kept_however_the_shell_ends_and_its_bookkeeping_stays_unseen() {
    let desk = Desk::new("").await;
    let endings =
        ["exit 2", "set -eu; false", "trap 'echo bye' EXIT", "set -ax", "set -o posix", "exec 9>lock 2>&1"];
    for (number, ending) in endings.iter().enumerate() {
        let content = desk.run(&format!("export N={number}; {ending}")).await;
        assert!(!content.contains("toolrack") && !content.contains("declare"), "{ending}: {content}");
        assert_eq!(first_line(&desk.run("echo $N").await), number.to_string(), "{ending}");
    }
    assert_eq!(desk.place.read("lock"), "");
    assert!(!desk.run("env").await.contains("__toolrack"));
}

#[tokio::test]
async fn a_variable_too_large_to_pass_on_is_named_and_breaks_no_later_command() {
    let desk = Desk::new("").await;
    let content = desk.run("printf -v BIG '%0400000d' 0; export BIG SMALL=1").await;
    assert!(content.ends_with("[too large to keep for the next command: `BIG`]"), "{content}");
    assert_eq!(desk.run("echo ${#BIG} $SMALL").await, "0 1\n[exit code 0]");
}

#[tokio::test]
async fn a_workdir_holds_for_one_command_and_a_removed_folder_is_left() {
    let desk = Desk::new("").await;
    desk.place.write("é/a", "");
    assert_eq!(
        desk.ok("terminal", json!({ "command": "ls; cd /", "workdir": "é" })).await,
        "a\n[exit code 0]"
    );
    let missing = desk.call("terminal", json!({ "command": "ls", "workdir": "nowhere" })).await;
    assert!(missing.content().contains("nowhere is not a folder"));

    desk.run("mkdir gone && cd gone && rmdir ../gone").await;
    assert!(desk.run("touch x").await.contains("gone no longer exists"));
    assert_eq!(desk.run("ls").await, "conf\né\n[exit code 0]");
}

#[tokio::test]
async fn a_cd_moves_the_later_calls_of_its_batch_and_never_the_workspace() {
    let desk = Desk::new("").await;
    let calls = [
        Call::new("1", "terminal", r#"{"command":"mkdir sub; cd sub"}"#),
        Call::new("2", "write_file", r#"{"path":"a.txt","content":"a"}"#),
        Call::new("3", "terminal", r#"{"command":"cd ../.."}"#),
        Call::new("4", "write_file", r#"{"path":"b.txt","content":"b"}"#),
    ];
    let statuses: Vec<_> =
        desk.session.run(calls).await.outcomes().iter().map(|outcome| outcome.status()).collect();
    assert_eq!(statuses, [Status::Ok, Status::Ok, Status::Ok, Status::Denied]);
    assert_eq!(desk.place.read("sub/a.txt"), "a");
}

#[tokio::test]
async fn a_timeout_keeps_the_partial_output_and_ends_even_what_has_left_the_group() {
    let desk = Desk::new("").await;
    let stray = if cfg!(target_os = "linux") { "timeout 90" } else { "" };
    let command = format!("sleep 90 & echo $!; trap '' TERM; {stray} sleep 90 & echo $!; sleep 90");
    let outcome = desk.call("terminal", json!({ "command": command, "timeout": 2 })).await;
    let [first, second, error] = outcome.content().lines().collect::<Vec<_>>()[..] else {
        panic!("{outcome:?}")
    };
    assert_eq!((outcome.status(), error), (Status::Timeout, "Error: the tool did not finish within 2s"));
    [first, second].into_iter().for_each(assert_ends);
}

#[tokio::test]
async fn a_command_that_never_stops_printing_still_times_out() {
    let desk = Desk::new("tools: { terminal: { settings: { default_timeout: 1 } } }").await;
    assert_eq!(desk.call("terminal", json!({ "command": "yes" })).await.status(), Status::Timeout);
}

#[tokio::test]
async fn a_model_cannot_ask_for_more_time_than_the_tool_has() {
    let desk = Desk::new("tools: { terminal: { timeout: 30s } }").await;
    let outcome = desk.call("terminal", json!({ "command": "touch ran", "timeout": 31 })).await;
    assert_eq!(outcome.error().unwrap().kind(), ErrorKind::InvalidArguments);
    assert!(outcome.content().contains("at most 30") && !desk.place.dir().join("ran").exists());
}

#[tokio::test]
async fn a_leftover_child_holds_up_nothing_is_tracked_and_ends_with_the_session() {
    let desk = Desk::new("").await;
    let content = desk.run("sleep 600 & echo $!").await;
    let listed = desk.ok("process", json!({ "action": "list" })).await;
    assert!(listed.starts_with(&format!("{} is running", job_in(&content))), "{listed}");
    desk.session.close().await;
    assert_ends(first_line(&content));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_outlives_its_command_but_not_the_session() {
    let desk = Desk::new("").await;
    let content = desk.run("setsid sleep 600 >/dev/null 2>&1 & echo $!").await;
    let daemon = first_line(&content);
    assert_eq!(
        desk.run(&format!("ps -o comm= -p {daemon} | grep -qE 'sleep|setsid'")).await,
        "[exit code 0]"
    );
    drop(desk.session);
    assert_ends(daemon);
}

#[tokio::test]
async fn a_flood_keeps_its_start_its_end_its_exit_code_and_a_way_to_the_rest() {
    let desk = Desk::with("", |session| session.toolsets(["terminal", "output"])).await;
    let content = desk.run("head -c 3000000 /dev/zero | tr '\\0' x; echo; echo FAILED; exit 2").await;
    assert!(
        content.starts_with("xxx") && content.ends_with("FAILED\nError: the command failed with exit code 2")
    );
    assert!(
        content.contains("2950050 of 3000050 bytes left out") && content.contains("read_output"),
        "{}",
        &content[24_990..25_200]
    );
}

#[tokio::test]
async fn bytes_of_a_legacy_code_page_are_spelt_out() {
    let content = Desk::new("").await.run(r"printf 'caf\351 ok'").await;
    assert!(content.starts_with("caf\\xe9 ok\n[exit code 0]\n[The output is not all UTF-8"), "{content}");
}

#[tokio::test]
async fn a_pty_is_a_terminal_and_without_one_there_is_none_to_reach() {
    let desk = Desk::new("").await;
    let command = "test -t 0 && test -t 1 && stty size && echo direct >/dev/tty";
    assert_eq!(
        desk.ok("terminal", json!({ "command": command, "pty": true })).await,
        "30 120\ndirect\n[exit code 0]"
    );
    assert!(!desk.call("terminal", json!({ "command": "echo direct >/dev/tty" })).await.is_ok());
}

#[tokio::test]
async fn a_command_gets_no_credential_and_a_secret_that_it_finds_is_masked() {
    let desk =
        Desk::with("", |session| session.secret("PLAIN", "hunter22").var("MY_API_KEY", "abcdef")).await;
    desk.place.write("found.txt", "hunter22\n");
    let content = desk.run("echo $PLAIN$MY_API_KEY; cat found.txt").await;
    assert!(content.starts_with("\n[secret:PLAIN]\n[exit code 0]\n"), "{content}");
    assert!(content.contains("credentials are withheld: `MY_API_KEY`, `PLAIN`"), "{content}");
}

#[tokio::test]
async fn the_configured_rules_and_the_current_folder_decide_the_verdict() {
    let desk =
        Desk::new("commands: { allow: [git clean], ask: [git push], deny: [terraform destroy] }").await;
    let verdict = async |command: &str| {
        desk.session.preview("terminal", &json!({ "command": command }).to_string()).await.unwrap().verdict()
    };
    assert_eq!(verdict("grep -n 'rm -rf' notes.md > found.txt").await, Approval::Allow);
    assert_eq!(verdict("sh -c 'rm -rf build'").await, Approval::Ask);
    assert_eq!(verdict("git clean -fd").await, Approval::Allow);
    assert_eq!(verdict("git push").await, Approval::Ask);
    assert_eq!(verdict("env terraform destroy").await, Approval::Deny);
    desk.run("cd ..").await;
    assert_eq!(verdict("grep -n 'rm -rf' notes.md > found.txt").await, Approval::Ask);
}

#[tokio::test]
async fn allowing_a_compound_command_for_good_allows_none_of_its_parts() {
    let always = |_| async { toolrack::Answer::Always };
    let desk = Desk::with("commands: { ask: [touch] }", |session| session.approver(always)).await;
    desk.ok("terminal", json!({ "command": "ls && touch out" })).await;
    for (command, expected) in
        [("ls && touch out", Approval::Allow), ("touch docs", Approval::Ask), ("touch out", Approval::Ask)]
    {
        let preview = desk.session.preview("terminal", &json!({ "command": command }).to_string()).await;
        assert_eq!(preview.unwrap().verdict(), expected, "{command}");
    }
}
