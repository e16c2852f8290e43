//! The lock file's size, and its earlier version.

use super::{LOCK, edit, locked};
use crate::support::{Sandbox, assert_has};

#[test]
fn the_lock_of_the_starter_files_is_short() {
    let sandbox = Sandbox::new();
    sandbox.run(&["init"]).exits(0);
    sandbox.run(&["lock"]).exits(0);
    let text = sandbox.read("tools.lock.json");
    assert!(text.lines().count() < 200 && text.lines().all(|line| line.len() <= 300), "{text}");
    sandbox.run(&["check", "--locked", "--deny-warnings"]).exits(0);
    sandbox.run(&["check", "--locked", "--tools-from-lock"]).exits(0);
}

#[test]
fn a_small_edit_changes_one_line_of_the_lock() {
    let sandbox = locked();
    let before = sandbox.read(LOCK);
    for (from, to) in [
        ("maximum: 500", "maximum: 900"),
        ("[ticket]", "[ticket, salaries]"),
        ("method: POST", "method: PUT"),
    ] {
        edit(&sandbox, from, to);
        sandbox.run(&["lock"]).exits(0);
        let now = sandbox.read(LOCK);
        assert_eq!(before.lines().zip(now.lines()).filter(|(before, now)| before != now).count(), 1, "{to}");
    }
}

#[test]
fn a_built_in_tool_of_another_version_drifts_by_its_words_and_widens_by_its_parameters() {
    let sandbox = locked();
    let mut lock: serde_json::Value = serde_json::from_str(&sandbox.read(LOCK)).unwrap();
    let digest = lock["tools"]["read_output"]["digest"].as_str().unwrap().to_owned();
    for (other, expected) in [
        (format!("{digest}0"), "drift: the description of"),
        (format!("0{digest}"), "widening: what is taken"),
    ] {
        lock["tools"]["read_output"]["digest"] = other.into();
        sandbox.write("base.json", lock.to_string());
        assert_has(super::told(&sandbox).join("\n"), expected);
    }
}

#[test]
fn a_view_is_recorded_once_and_changes_with_its_source() {
    let sandbox = locked();
    let with_view = super::TOOLS
        .replace("  wipe:", "  small: { from: refund, arguments: { amount: { maximum: 20 } } }\n  wipe:");
    sandbox.write("conf/tools.yaml", &with_view).run(&["lock"]).exits(0);
    assert_eq!(sandbox.read(LOCK).matches("{{ amount }}").count(), 1);
    sandbox.run(&["check", "--locked"]).exits(0);

    sandbox.write("base.json", sandbox.read(LOCK));
    sandbox.write(
        "conf/tools.yaml",
        with_view.replace("maximum: 500", "maximum: 900").replace("[card, cash]", "[card, cash, gold]"),
    );
    let subjects: Vec<_> = super::changes(&sandbox).iter().map(|change| change["subject"].clone()).collect();
    assert_eq!(subjects, ["refund", "refund, small"]);
    // The toolsets have only the view, whose own limit still holds.
    assert_eq!(super::changes(&sandbox)[0]["toolsets"], serde_json::json!(["night", "shift"]));
}
