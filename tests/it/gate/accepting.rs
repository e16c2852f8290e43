//! `diff`, and `tools.accepted`.

use super::{LOCK, TOOLS, TOOLSETS, changes, edit, locked};
use crate::support::{Sandbox, assert_has, assert_has_all, utf16};

const AGAINST: [&str; 4] = ["check", "--locked", "--against", "base.json"];

fn first_id(sandbox: &Sandbox) -> String {
    changes(sandbox)[0]["id"].as_str().unwrap().to_owned()
}

/// A project whose limit has been raised and locked again, and the id of that change.
fn widened() -> (Sandbox, String) {
    let sandbox = locked();
    edit(&sandbox, "maximum: 500", "maximum: 900");
    sandbox.run(&["lock"]).exits(0);
    let id = first_id(&sandbox);
    (sandbox, id)
}

#[test]
fn diff_and_lock_say_who_can_now_do_what() {
    let sandbox = locked();
    assert_eq!(sandbox.run(&["diff", "base.json"]).exits(0).stdout, "No change.\n");
    sandbox.write(
        "conf/tools.yaml",
        TOOLS.replace("maximum: 500", "maximum: 900").replace("List sal", "Show sal"),
    );
    let id = first_id(&sandbox);
    let message = "the parameter `amount` of `refund` had `maximum: 500`, and now has `maximum: 900`";
    let expected = format!(
        "In `money`, `night`, `shift`, `support`, and with no toolset chosen:
  widening  {message}
            id {id}

In `hr`:
  drift     `description` of `salaries` was `\"List salaries.\"`, and is now `\"Show salaries.\"`

1 widening, 0 breaking, 1 drift.\n"
    );
    assert_eq!(sandbox.run(&["diff", "base.json"]).exits(0).stdout, expected);
    let markdown = sandbox.run(&["diff", "base.json", "--format", "markdown"]).exits(0).stdout;
    assert_has_all(&markdown, &["**In `hr`**\n", &format!("\n- **widening**: {message} (`{id}`)\n")]);
    assert_eq!(changes(&sandbox)[0]["subject"], "refund");
    assert_eq!(sandbox.run(&["lock"]).exits(0).stdout, expected);
}

#[test]
fn diff_refuses_what_it_cannot_compare() {
    let sandbox = locked();
    sandbox.run(&["diff", "absent.json"]).exits(2).says("lock-missing");
    sandbox.run(&["diff", "base.json", "--toolset", "hr"]).exits(2).says("every tool");
    edit(&sandbox, "maximum: 500", "maximum: [");
    sandbox.run(&["diff", "base.json"]).exits(2).says("syntax");
}

#[test]
fn a_line_lets_through_one_change_and_no_other() {
    let (sandbox, id) = widened();
    let report = sandbox.run(&[&AGAINST[..], &["--format", "json"]].concat()).exits(1).json();
    assert_eq!(report["diagnostics"][0]["id"], id);
    assert_has(&report["diagnostics"][0]["help"], &format!("`{id} REASON` in conf/tools.accepted"));

    sandbox.write("conf/tools.accepted", format!("# Agreed.\n\n{id} Larger orders.\n"));
    sandbox.run(&[&AGAINST[..], &["--deny-warnings"]].concat()).exits(0);
    assert_has(sandbox.run(&["diff", "base.json"]).stdout, &format!("{id}, accepted: Larger orders."));

    let raised = TOOLS.replace("maximum: 500", "maximum: 900");
    for (tools, toolsets, errors) in [
        (raised.replace("900", "901"), TOOLSETS.to_owned(), 1),
        (raised.replace("[card, cash]", "[card, cash, gold]"), TOOLSETS.to_owned(), 1),
        // The change now reaches others than it was accepted for.
        (raised.clone(), TOOLSETS.replace("[ticket]", "[ticket, refund]"), 2),
    ] {
        sandbox.write("conf/tools.yaml", tools).write("conf/toolsets.yaml", toolsets).run(&["lock"]).exits(0);
        assert_eq!(sandbox.run(&AGAINST).exits(1).stdout.matches("error[lock-widening]").count(), errors);
    }
}

#[test]
fn an_accepted_change_still_has_to_be_locked() {
    let (sandbox, id) = widened();
    sandbox.write(LOCK, sandbox.read("base.json")).write("conf/tools.accepted", format!("{id} Agreed."));
    assert_has(sandbox.run(&AGAINST).exits(1).stdout, "error[lock-drift]");
    assert_has(sandbox.run(&["check"]).exits(1).stdout, "error[lock-widening]");
    sandbox.run(&["call", "ticket", "--dry-run", "--locked"]).exits(2).says("lock-widening");
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let (sandbox, id) = widened();
    let windows = format!("\u{feff}# Agreed.\r\n  {}\tFür größere Bestellungen\r\n", id.to_uppercase());
    for bytes in [utf16(&windows, u16::to_le_bytes), windows.into_bytes()] {
        sandbox.write("conf/tools.accepted", bytes).run(&AGAINST).exits(0);
    }
}

#[test]
fn each_bad_line_is_reported_and_accepts_nothing() {
    let (sandbox, id) = widened();
    sandbox.write("conf/tools.accepted", format!("{id}\n<<<<<<< ours\n{} Short.\n", &id[..8]));
    let report = sandbox.run(&AGAINST).exits(1).stdout;
    let expected = [
        "tools.accepted:1:1",
        "with no reason",
        "tools.accepted:2:1",
        "merge conflict",
        "is not the id",
        "lock-widening",
    ];
    assert_has_all(&report, &expected);
    sandbox.run(&["check"]).exits(1);
}
