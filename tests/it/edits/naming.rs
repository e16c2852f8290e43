//! Names that only look the same, and paths after the current folder has moved.

use super::*;

const SHOT: &str = "Shot 9.15\u{202F}AM.txt";

#[test]
fn the_only_look_alike_is_read_and_the_result_says_so() {
    let project = Project::new().with(SHOT, "one\n").with("cafe\u{301}/Ann\u{2019}s", "two\n");
    assert_eq!(
        project.read("Shot 9.15 AM.txt"),
        "1|one\n[nothing has that exact name, so this is the only one that looks the same: \
         \"Shot 9.15\\u202fAM.txt\"]\n[1 line]"
    );
    assert!(project.read("caf\u{E9}/Ann's").starts_with("1|two\n[nothing has that exact name"));
    let found = project.call("search_files", json!({"pattern": "two", "path": "caf\u{E9}"})).unwrap();
    assert!(found.starts_with("cafe\u{301}/Ann\u{2019}s\n1:two\n[nothing has that exact name"), "{found}");
}

#[test]
fn of_two_look_alikes_neither_is_read_and_both_are_spelt_out() {
    let project = Project::new().with(SHOT, "one\n").with("Shot 9.15\u{A0}AM.txt", "two\n");
    assert_refused(
        project.call("read_file", json!({"path": "Shot 9.15 AM.txt"})),
        r#"did you mean "Shot 9.15\u00a0AM.txt" or "Shot 9.15\u202fAM.txt"?"#,
    );
}

#[test]
fn a_look_alike_is_judged_by_its_own_name() {
    let project = Project::new().with(".env", "A=1\n");
    assert_refused(project.call("read_file", json!({"path": ".e\u{200B}nv"})), "holds credentials");
}

#[test]
fn a_look_alike_is_patched_but_never_overwritten_or_deleted() {
    let project = Project::new().with(SHOT, "one\n");
    assert_says(project.replace("Shot 9.15 AM.txt", "one", "two"), "the only one that looks the same");
    assert_refused(
        project.patch("*** Delete File: Shot 9.15 AM.txt"),
        r#"did you mean "Shot 9.15\u202fAM.txt"?"#,
    );
    assert_says(project.write("Shot 9.15 AM.txt", "new\n"), "another file has a name that looks the same");
    assert_eq!(project.text(SHOT), "two\n");
}

#[cfg(feature = "terminal")]
#[test]
fn after_cd_results_give_paths_from_the_root() {
    let sandbox = Sandbox::new();
    sandbox.write("c/old", "one\n").write("top", "one\n");
    let calls = [
        ("terminal", json!({"command": "cd c"})),
        ("write_file", json!({"path": "tests/a.py", "content": "hit\n"})),
        ("patch", json!({"patch": "*** Move File: old -> ../new"})),
        ("search_files", json!({"pattern": "hit"})),
        ("read_file", json!({"path": "top"})),
    ];
    let replies = String::from_iter(calls.map(|call| format!("{}\n", crate::support::reply(&[call]))));
    let messages = sandbox.pipe(&["exec"], replies).exits(0).json_lines();
    let result = |index: usize| messages[index][0]["content"].as_str().unwrap();
    assert_eq!(
        result(1),
        "Created c/tests/a.py (1 line).\n\
         Note: paths here are from the root; those of a call start in the current folder, c."
    );
    assert!(result(2).starts_with("Moved c/old to new."), "{}", result(2));
    assert_eq!(
        result(3),
        "tests/a.py\n1:hit\n[1 matching line in 1 file; paths start in the current folder, c]"
    );
    assert!(
        result(4).contains(&format!("did you mean {}?", sandbox.dir().join("top").display())),
        "{}",
        result(4)
    );
}
