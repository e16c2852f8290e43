//! Patches in the V4A format.

use super::*;

const TWINS: &str = "class A:\n  def f():\n    go()\nclass B:\n  def f():\n    go()\n";

#[test]
fn one_patch_updates_adds_moves_and_deletes() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n one\n-two\n+2\n\n\
        *** Add File: new/b\n+bee\n*** Update File: new/b\n+hive\n*** Delete File: c\n\
        *** Move File: d -> new/d\n*** Update File: e\n*** Move to: f\n@@\n-e\n+f\n*** End Patch\n";
    for patch in [
        patch,
        &patch.replace('\n', "\r\n"),
        &format!("```diff\n{patch}```"),
        &format!("apply_patch <<'EOF'\n{patch}EOF\n"),
    ] {
        let project =
            Project::new().with("a", "one\ntwo").with("c", "").with("d", b"\0\x01").with("e", "e\n");
        assert_says(project.patch(patch), "Deleted c.\nMoved d to new/d.\nPatched e (1 hunk).");
        assert_eq!(project.names(), ["a", "f", "new"]);
        assert_eq!(
            ["a", "new/b", "new/d", "f"].map(|name| project.text(name)),
            ["one\n2", "bee\nhive\n", "\0\x01", "f\n"]
        );
    }
}

#[test]
fn a_hint_or_the_end_of_the_file_picks_among_matches() {
    let change = "-    go()\n+    stop()\n";
    let (first, second) =
        (TWINS.replacen("go", "stop", 1), TWINS.replace("go", "stop").replacen("stop", "go", 1));
    for (hunk, expected) in [
        (format!("@@ class A:\n{change}"), &first),
        (format!("@@ class B @@\n{change}"), &second),
        (format!("@@ class B:\n@@ def f():\n{change}"), &second),
        (format!("@@ -6,1 +6,1 @@\n{change}*** End of File"), &second),
    ] {
        let project = Project::new().with("a", TWINS);
        project.patch(&format!("*** Update File: a\n{hunk}")).unwrap();
        assert_eq!(&project.text("a"), expected, "{hunk}");
    }
    for hint in ["", "def f():", "a remark"] {
        let reply =
            Project::new().with("a", TWINS).patch(&format!("*** Update File: a\n@@ {hint}\n{change}"));
        assert_refused(reply, "has 2 matches for hunk 1, at lines 3, 6");
    }
}

#[test]
fn hunks_match_whole_lines_and_may_share_context() {
    let project = Project::new().with("a", "max=1\r\nb\r\nc\r\n");
    assert_refused(project.patch("*** Update File: a\n-x=1\n+x=2"), "has no match for hunk 1");
    assert_refused(project.patch("*** Update File: a\n-b\n+1\n@@\n-b\n+2"), "by two hunks");
    project.patch("*** Update File: a\n-max=1\n+a\n b\n@@\n b\n-c\n+C\n@@ b\n+after b").unwrap();
    assert_eq!(project.text("a"), "a\r\nb\r\nafter b\r\nC\r\n");
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    for (last, expected) in [
        ("*** Update File: b\n-absent\n+x", "b has no match"),
        ("*** Add File: b\n+x", "b already exists"),
        ("*** Move File: a -> b", "b already exists"),
        ("*** Delete File: z", "z does not exist"),
        // Only the disk shows that these two clash, once the changes before them have been made.
        ("*** Add File: d\n+x\n*** Add File: d/e\n+x", "d cannot be written"),
    ] {
        let project = Project::new().with("a", "1\n").with("b", "2\n").with("c", "3\n");
        let patch =
            format!("*** Update File: a\n-1\n+one\n*** Delete File: c\n*** Add File: x/y/z\n+x\n{last}");
        assert_refused(project.patch(&patch), &format!("nothing was changed: {expected}"));
        assert_eq!(project.names(), ["a", "b", "c"]);
        assert_eq!(["a", "b", "c"].map(|name| project.text(name)), ["1\n", "2\n", "3\n"]);
    }
}

#[test]
fn a_malformed_patch_is_refused_with_its_line() {
    let project = Project::new().with("a", "1\n");
    for (patch, expected) in [
        ("*** Begin Patch\n*** End Patch", "names no file"),
        ("--- a\n+++ a\n@@\n-1\n+2", "line 1 of the patch starts a unified diff, which is not V4A"),
        ("*** Update File: a\n--- a/a\n+++ b/a\n@@\n-1\n+2", "line 2 of the patch starts a unified diff"),
        ("-1\n+2", "line 1 of the patch belongs to no file"),
        ("*** Begin Patch\n*** Update File: a\n-1\n+tw", "cut off"),
        ("```\n*** Update File: a\n-1\n+tw", "cut off"),
        ("apply_patch <<EOF\n*** Update File: a\n-1\n+tw", "cut off"),
        ("*** Add File: b\n+x\ny", "line 3 of the patch lacks its `+`"),
        ("*** Update File: a\n 1", "changes nothing"),
        ("*** Update File: a\n-1\n*** Copy File: a", "line 3 of the patch is not a header"),
    ] {
        assert_refused(project.patch(patch), expected);
    }
}

#[test]
fn a_patch_alone_needs_no_mode() {
    assert_says(Project::new().call("patch", json!({"patch": "*** Add File: a\n+x"})), "Created a");
}

#[test]
fn a_patch_names_at_most_a_hundred_files() {
    let project = Project::new();
    let adding = |files| String::from_iter((0..files).map(|file| format!("*** Add File: {file}\n")));
    assert_refused(project.patch(&adding(101)), "names 101 files, and the most is 100");
    project.patch(&adding(100)).unwrap();
}

#[test]
fn patches_to_one_file_in_one_batch_all_land() {
    let project = Project::new().with("a", "0\n");
    let calls = (0..12).map(|step| {
        let patch = format!("*** Add File: d/{step}\n*** Update File: a\n-{step}\n+{}", step + 1);
        toolrack::Call::new("", "patch", json!({"mode": "patch", "patch": patch}).to_string())
    });
    let batch = project.runtime.block_on(project.session.run(Vec::from_iter(calls)));
    assert!(batch.outcomes().iter().all(toolrack::Outcome::is_ok));
    assert_eq!(project.text("a"), "12\n");
}

#[test]
fn hundreds_of_hunks_each_find_their_place_among_equal_lines() {
    let class = |number, call: &str| format!("class C{number}:\n  def f():\n    {call}()\n");
    let expected: String =
        (0..600).map(|number| class(number, if number % 2 == 0 { "stop" } else { "go" })).collect();
    for (inner, indent) in [("", "    "), ("@@ def f():\n", "    "), ("", "\t")] {
        let hunk = |number| format!("@@ class C{number}:\n{inner}-{indent}go()\n+{indent}stop()\n");
        let hunks: String = (0..600).step_by(2).map(hunk).collect();
        let project =
            Project::new().with("a", (0..600).map(|number| class(number, "go")).collect::<String>());
        project.patch(&format!("*** Begin Patch\n*** Update File: a\n{hunks}*** End Patch\n")).unwrap();
        assert_eq!(project.text("a"), expected);
    }
}

#[test]
fn a_large_toml_file_is_patched_and_checked_around_the_change() {
    for head in ["", "[[row]]\n"] {
        let row = |number| format!("{head}key{number} = \"{}\"\n", "x".repeat(1000));
        let text = (0..2200).map(row).collect::<String>() + "last = 1\n";
        let line = text.lines().count();
        let project = Project::new().with("a.toml", text);
        let patch = |old, new| {
            project
                .patch(&format!("*** Begin Patch\n*** Update File: a.toml\n-{old}\n+{new}\n*** End Patch\n"))
        };
        assert_says(patch("last = 1", "last = 2"), "too large for a full check");
        assert_says(patch("last = 2", "last = two"), &format!("is no longer valid TOML: line {line}:"));
    }
}
