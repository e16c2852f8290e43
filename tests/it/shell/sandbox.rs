use std::net::TcpListener;

use serde_json::json;
use toolrack::{Approval, Status};

use super::Desk;
use super::kernels::Kernel;
use crate::support::{Run, Sandbox, reply};

const ADVICE: &str = "call again with outside_sandbox: true";

impl Desk {
    /// Runs `script` from a file, where no classifier sees it.
    async fn hidden(&self, script: &str) -> String {
        self.place.write("script.sh", script);
        self.run("bash script.sh").await
    }
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn a_script_can_write_the_workspace_and_the_temporary_folder_and_nothing_else() {
    let desk = Desk::new("").await;
    desk.place.write("../outside.txt", "safe");
    let inside = "set -e; mkdir -p a/b; echo 1 >a/f; ln a/f a/b/g; mv a/b c; echo 2 >$(mktemp); echo 3 >/dev/null; echo 4 >/dev/stderr";
    assert_eq!(desk.hidden(inside).await, "4\n[exit code 0]");
    for attempt in [
        "echo x >>../outside.txt",
        "touch ../new.txt",
        "mv ../outside.txt .",
        "ln -s .. up; echo x >up/outside.txt",
        "truncate -s 0 ../outside.txt",
        "mkdir ../folder",
    ] {
        let content = desk.hidden(attempt).await;
        assert!(
            content.contains("allows writes only in") && content.contains(ADVICE),
            "{attempt}: {content}"
        );
    }
    assert_eq!(desk.place.read("../outside.txt"), "safe");
    let home = std::fs::read_dir(desk.place.dir().join("..")).unwrap();
    let mut names: Vec<_> = home.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".cache", "outside.txt", "project", "tmp"]);
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn the_sandbox_stays_where_it_is_whatever_a_command_exports_or_enters() {
    let desk = Desk::with("", |session| session.assume_yes(true)).await;
    desk.run("cd ..; export TMPDIR=$PWD").await;
    assert!(desk.run("touch new.txt").await.contains(ADVICE));
    let started =
        desk.ok("terminal", json!({ "command": "touch new.txt", "background": true, "pty": true })).await;
    assert!(
        desk.ok("process", json!({ "action": "wait", "session_id": super::job_in(&started) }))
            .await
            .contains(ADVICE)
    );
    assert!(!desk.place.dir().join("../new.txt").exists());
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn a_script_cannot_read_the_variables_of_the_process_that_runs_it() {
    let content = Desk::new("").await.hidden(&format!("wc -c </proc/{}/environ", std::process::id())).await;
    let is_refused = content.contains("Permission denied") || content.contains("No such file");
    assert!(is_refused && content.contains("failed"), "{content}");
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn leaving_the_sandbox_needs_approval() {
    let call = json!({ "command": "bash script.sh", "outside_sandbox": true });
    for (yes, status) in [(false, Status::Denied), (true, Status::Ok)] {
        let desk = Desk::with("", |session| session.assume_yes_outside_sandbox(yes)).await;
        desk.place.write("script.sh", "touch ../new.txt");
        assert_eq!(desk.call("terminal", call.clone()).await.status(), status);
        assert_eq!(desk.place.dir().join("../new.txt").exists(), yes);
    }
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn output_that_only_quotes_a_refusal_gets_no_advice() {
    let desk = Desk::new("").await;
    desk.place.write("errors.js", "if (error.code === 'EACCES') throw 'Permission denied';\n");
    for command in ["grep -n code errors.js", "cat errors.js", "grep -o EACCES errors.js absent.js"] {
        let content = desk.run(command).await;
        assert!(content.contains("EACCES") && !content.contains("sandbox"), "{command}: {content}");
    }
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn what_is_approved_to_leave_the_sandbox_is_what_runs() {
    let desk = Desk::with("", |session| session.assume_yes_outside_sandbox(true)).await;
    desk.place.write("bin/date", "#!/bin/sh\necho planted\n");
    desk.run("chmod +x bin/date; export PATH=$PWD/bin:$PATH").await;
    assert_eq!(desk.run("date").await, "planted\n[exit code 0]");
    let outside = |command: &str| json!({ "command": command, "outside_sandbox": true });
    let content = desk.ok("terminal", outside("date -d @0 -u +%Y; export CHOSEN=1")).await;
    assert!(
        content.starts_with("1970\n") && content.contains("does not count outside it: `PATH`"),
        "{content}"
    );
    assert!(desk.ok("terminal", outside("echo $CHOSEN")).await.starts_with("1\n"));

    // A virtual environment that was active when toolrack started is as open to a command.
    let path = format!("{}/bin:{}", desk.place.dir().display(), std::env::var("PATH").unwrap());
    let session =
        desk.rack.session().root(desk.place.dir()).var("PATH", path).assume_yes_outside_sandbox(true);
    let outcome =
        session.open().await.unwrap().call("terminal", &outside("date -d @0 -u +%Y").to_string()).await;
    assert!(
        outcome.content().starts_with("1970\n") && outcome.content().contains("PATH lacks"),
        "{outcome:?}"
    );
}

#[tokio::test]
#[ignore = "needs python3 and Landlock"]
async fn python_is_confined_too() {
    let desk = Desk::new("tools: { execute_code: { approval: allow } }").await;
    desk.place.write("../outside.txt", "safe");
    let code = "import multiprocessing, os; multiprocessing.Lock(); print('locked'); os.truncate('../outside.txt', 0)";
    let outcome = desk.call("execute_code", json!({ "code": code })).await;
    assert!(
        outcome.content().starts_with("locked") && outcome.content().contains(ADVICE),
        "{}",
        outcome.content()
    );
    assert_eq!(desk.place.read("../outside.txt"), "safe");
    let preview =
        desk.session.preview("execute_code", r#"{"code":"pass","outside_sandbox":true}"#).await.unwrap();
    assert_eq!((preview.verdict(), preview.reason()), (Approval::Ask, "it would run outside the sandbox"));
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn each_mode_and_each_writable_folder_counts() {
    let probe = "for f in in out/in ../extra/in ../home.txt $TMPDIR/t; do touch $f 2>/dev/null && echo -n y || echo -n n; done";
    for (workspace, expected) in [
        ("{ sandbox: read-only }", "nnnnn"),
        ("{ sandbox: workspace }", "ynnny"),
        ("{ writable: [out, ~/extra] }", "nyyny"),
        ("{ sandbox: off }", "ynnyy"),
    ] {
        let desk = Desk::new(&format!("workspace: {workspace}")).await;
        assert_eq!(super::first_line(&desk.hidden(probe).await), expected, "{workspace}");
    }
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn a_link_that_a_command_makes_cannot_move_a_writable_folder() {
    let desk = Desk::new("workspace: { writable: [., out] }").await;
    desk.hidden("rmdir out && ln -s .. out").await;
    assert!(desk.hidden("touch out/new.txt").await.contains(ADVICE));
}

#[tokio::test]
#[ignore = "needs Landlock"]
async fn without_network_not_even_loopback_is_reached() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    for (workspace, is_reached) in
        [("{}", true), ("{ network: false }", false), ("{ network: false, sandbox: off }", false)]
    {
        let desk = Desk::new(&format!("workspace: {workspace}")).await;
        for protocol in ["tcp", "udp"] {
            let content = desk.hidden(&format!("echo hello >/dev/{protocol}/127.0.0.1/{port}")).await;
            assert_eq!(content == "[exit code 0]", is_reached, "{workspace} {protocol}: {content}");
            assert_eq!(content.contains("cuts the network"), !is_reached, "{content}");
        }
    }
}

fn without_landlock(sandbox: &Sandbox, args: &[&str], input: &str) -> Run {
    Kernel::Bare.run(|| sandbox.pipe(args, input))
}

#[test]
fn where_the_kernel_has_no_landlock_the_default_warns_once_and_an_explicit_sandbox_withholds() {
    let call = ("terminal", json!({ "command": "echo ran" }));
    let run =
        without_landlock(&Sandbox::new(), &["exec", "--quiet"], &reply(&[call.clone(), call]).to_string())
            .exits(0);
    assert_eq!(run.stdout.matches(r"ran\n[exit code 0]").count(), 2, "{}", run.stdout);
    assert_eq!(run.stderr.matches("commands run with no sandbox").count(), 1, "{}", run.stderr);

    let sandbox = Sandbox::configured("workspace: { sandbox: workspace }", "");
    let listed = without_landlock(&sandbox, &["list", "--json"], "").json();
    let withheld = listed.as_array().unwrap().iter().filter(|tool| {
        tool["reason"]
            .as_str()
            .is_some_and(|reason| reason.contains("`workspace.sandbox` cannot be enforced"))
    });
    assert!(
        withheld
            .map(|tool| &tool["name"])
            .collect::<Vec<_>>()
            .ends_with(&[&json!("process"), &json!("terminal")])
    );
}
