//! Where an edit lands, and at what depth.

use super::*;

/// The reply to `hunks`, and the file afterwards.
fn patched(text: &str, hunks: &str) -> (Reply, String) {
    let project = Project::new().with("a", text);
    (project.patch(&format!("*** Update File: a\n{hunks}")), project.text("a"))
}

fn replaced(text: &str, old: &str, new: &str) -> (Reply, String) {
    let project = Project::new().with("a", text);
    (project.replace("a", old, new), project.text("a"))
}

#[test]
fn an_exact_match_outside_the_hinted_block_does_not_beat_the_hint() {
    let hunk = "@@ def f(s):\n-    return 1\n+    return 2";
    let text = "class A:\n    def f(s):\n        return 1\n\ndef g():\n    return 1\n";
    assert_eq!(patched(text, hunk).1, text.replacen('1', "2", 1));
    let nested = "def f(s):\n    if s:\n        return 1\n    return 1\n";
    assert_eq!(patched(nested, hunk).1, "def f(s):\n    if s:\n        return 1\n    return 2\n");
    let outside = "def f(s):\n    pass\ndef g():\n\treturn 1\ndef h():\n    return 1\n";
    assert_refused(patched(outside, hunk).0, "at lines 4, 6");
}

#[test]
fn a_hint_that_is_not_in_the_file_is_mentioned() {
    assert_says(patched("a\n", "@@ def h():\n-a\n+b").0, "`@@ def h():` of hunk 1 was not found");
    assert_refused(patched("a\na\n", "@@ def h():\n-a\n+b").0, "its `@@` line was not found");
    assert_refused(patched("a\n", "@@ a\n@@ def h():\n+b").0, "has no line like `@@ def h():`");
}

#[test]
fn a_forgiving_match_starts_and_ends_at_a_blank_or_a_line_end() {
    for (text, old) in
        [("timeout  = 3.5", "timeout = 3"), ("\treturn user.name", "    return user"), ("a.b  = 1", "b = 1")]
    {
        assert_refused(replaced(text, old, "x").0, "has no match");
    }
}

#[test]
fn a_line_quoted_too_shallow_is_edited_at_its_true_depth() {
    let text = "def f():\n    if x:\n        a()\n        b()\n";
    let (reply, after) = replaced(text, "    a()", "    a()\n    c()");
    assert_says(reply, "forgave indentation");
    assert_eq!(after, text.replace("a()", "a()\n        c()"));
    assert_eq!(replaced(text, "    a()\n", "").1, "def f():\n    if x:\n        b()\n");
    assert_eq!(replaced(text, "a()", "a()\n        c()").1, after);
}

#[test]
fn context_without_marks_keeps_its_indentation() {
    for (indent, head) in [("    ", "def f():\n"), ("    ", ""), ("\t", "def f():\n")] {
        let (_, after) =
            patched(&format!("def f():\n{indent}a()\n"), &format!("@@\n{head}    a()\n+    c()"));
        assert_eq!(after, format!("def f():\n{indent}a()\n{indent}c()\n"));
    }
}

#[test]
fn aligned_lines_stay_aligned_when_they_are_indented_anew() {
    for (text, old, added, expected) in [
        (
            "a:\n  b:\n    c: 1\n",
            "    b:\n        c: 1",
            "\n        l:\n          - x: 1\n            y: 2",
            "    l:\n      - x: 1\n        y: 2\n",
        ),
        (
            "b:\n    c: 1\n",
            "b:\n  c: 1",
            "\n  l:\n    - x: 1\n      y: 2",
            "    l:\n        - x: 1\n          y: 2\n",
        ),
        ("if a:\n\tb\n", "if a:\n  b", "\n  call(x,\n       y)", "\tcall(x,\n\t     y)\n"),
    ] {
        assert_eq!(replaced(text, old, &format!("{old}{added}")).1, format!("{text}{expected}"));
    }
}

#[test]
fn line_numbers_alone_do_not_place_added_lines() {
    assert_refused(patched("a\nb\nc\n", "@@ -1,0 +2 @@\n+x").0, "line numbers after `@@` are not used");
    assert_eq!(patched("", "@@ -0,0 +1 @@\n+x").1, "x\n");
}

#[test]
fn a_line_that_one_hunk_changed_is_no_match_for_the_next() {
    for first in ["1", "#x"] {
        let (_, after) = patched("x\na\nx\nb\nx\n", &format!("@@\n a\n-x\n+{first}\n@@\n-x\n+2"));
        assert_eq!(after, format!("x\na\n{first}\nb\n2\n"));
    }
}

#[test]
fn a_last_line_may_be_quoted_with_the_newline_that_it_lacks() {
    let (reply, after) = replaced("a\nb", "b\n", "c\n");
    assert_says(reply, "no final newline");
    assert_eq!(after, "a\nc");
}
