//! A browser ends with its session, and a session outlives its browser.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use toolrack::Status;

use super::{Surfer, reference};
use crate::support::{assert_ends, assert_has_all, eventually, reply};

/// The processes whose profile is in `folder`, with their command lines.
fn browsers(folder: &Path) -> Vec<(String, String)> {
    let listed = Command::new("ps").args(["-Aww", "-o", "pid=,args="]).output().unwrap().stdout;
    let flag = format!("--user-data-dir={}/", folder.display());
    let lines = String::from_utf8_lossy(&listed);
    let ours =
        lines.lines().filter(|line| line.contains(&flag)).filter_map(|line| line.trim().split_once(' '));
    ours.map(|(id, line)| (id.to_owned(), line.to_owned())).collect()
}

fn entries(folder: &Path) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn closing_the_session_after_a_timeout_leaves_no_browser_or_profile() {
    let surfer = Surfer::new(&[("/", "Up")]).await;
    let folder = surfer.place.dir().join("tmp");
    surfer.open("/").await;
    let impatient = super::allowing(&surfer.site) + "tools: { browser_navigate: { timeout: 1s } }";
    surfer.place.write("conf/tools.yaml", impatient);
    surfer.rack.reload().await.unwrap();
    let outcome = surfer.call("navigate", json!({ "url": surfer.site.url("/never") })).await;
    assert_eq!(outcome.status(), Status::Timeout, "{}", outcome.content());

    let started = browsers(&folder);
    assert!(!started.is_empty());
    surfer.session.close().await;
    started.iter().for_each(|(id, _)| assert_ends(id));
    assert_eq!(entries(&folder), 0);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_killed_toolrack_takes_its_browser_along_and_a_crash_is_recovered_from() {
    let surfer = Surfer::new(&[("/", "<button>Up</button>")]).await;
    let folder = surfer.place.dir().join("tmp");
    let mut toolrack = surfer.place.command(&["exec"]).env("TMPDIR", &folder).spawn().unwrap();
    let call = reply(&[("browser_navigate", json!({ "url": surfer.site.url("/") }))]);
    writeln!(toolrack.stdin.as_mut().unwrap(), "{call}").unwrap();
    eventually(async || surfer.site.log().contains(&"/".to_owned())).await;
    let orphans = browsers(&folder);
    assert!(!orphans.is_empty());
    toolrack.kill().unwrap();
    toolrack.wait().unwrap();
    orphans.iter().for_each(|(id, _)| assert_ends(id));

    // The next launch clears the abandoned profile away.
    assert_eq!(entries(&folder), 1);
    let first = surfer.open("/").await;
    assert_eq!(entries(&folder), 1);

    let kill = |is_chosen: fn(&str) -> bool| {
        for (id, _) in browsers(&folder).iter().filter(|(_, line)| is_chosen(line)) {
            Command::new("kill").args(["-KILL", id]).status().unwrap();
            assert_ends(id);
        }
    };
    kill(|line| line.contains("--type=renderer"));
    assert_has_all(&surfer.fails("snapshot", json!({})).await, &["page has crashed", "browser_navigate"]);
    surfer.open("/").await;
    kill(|line| !line.contains("--type="));
    assert_has_all(&surfer.fails("snapshot", json!({})).await, &["browser has crashed", "browser_navigate"]);
    assert_has_all(&surfer.open("/").await, &["Up", "a new one"]);
    assert_has_all(&surfer.fails("click", json!({ "ref": reference(&first, "Up") })).await, &["stale"]);
}
