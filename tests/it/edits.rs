//! `write_file` and `patch`, through a session.

#[cfg(target_os = "linux")]
mod attributes;
mod contention;
mod copies;
mod disk;
mod masking;
mod naming;
mod placement;
#[cfg(target_os = "linux")]
mod syncing;
mod v4a;

use std::path::PathBuf;

use proptest::prelude::*;
use serde_json::{Value, json};
use toolrack::Session;

use crate::support::{Sandbox, assert_refused, seeded, utf16};

const TOKEN: &str = "sk-4f9a77c1e05b";
const KEY: &str = "first-half-of-a-key\nsecond-half-of-it";

/// The content of a result, or the message of an error.
type Reply = Result<String, String>;

/// A folder, and a session in it that has two secrets and nobody to ask.
struct Project {
    sandbox: Sandbox,
    session: Session,
    runtime: tokio::runtime::Runtime,
}

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let rack = sandbox.rack().data_dir(sandbox.dir().with_file_name("data"));
        let session = runtime.block_on(async {
            let session = rack.build().await.unwrap().session().toolsets(["file"]);
            session.root(sandbox.dir()).secret("TOKEN", TOKEN).secret("KEY", KEY).open().await.unwrap()
        });
        Self { sandbox, session, runtime }
    }

    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.sandbox.write(name, bytes);
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.sandbox.dir().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        self.sandbox.read(name)
    }

    /// The entries of the root, hidden ones included.
    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("")).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    fn call(&self, tool: &str, arguments: Value) -> Reply {
        let outcome = self.runtime.block_on(self.session.call(tool, &arguments.to_string()));
        outcome.error().map_or_else(|| Ok(outcome.content().to_owned()), |error| Err(error.to_string()))
    }

    fn read(&self, path: &str) -> String {
        self.call("read_file", json!({ "path": path })).unwrap()
    }

    fn write(&self, path: &str, content: &str) -> Reply {
        self.call("write_file", json!({"path": path, "content": content}))
    }

    fn replace(&self, path: &str, old: &str, new: &str) -> Reply {
        self.call("patch", json!({"path": path, "old_string": old, "new_string": new}))
    }

    fn patch(&self, patch: &str) -> Reply {
        self.call("patch", json!({"mode": "patch", "patch": patch}))
    }
}

#[track_caller]
fn assert_says(reply: Reply, expected: &str) {
    assert!(reply.as_ref().is_ok_and(|content| content.contains(expected)), "{reply:?}");
}

/// Each way of saving a text that the tools keep.
const ENCODINGS: [fn(&str) -> Vec<u8>; 5] = [
    |text| text.into(),
    |text| format!("\u{FEFF}{text}").into(),
    |text| utf16(&format!("\u{FEFF}{text}"), u16::to_le_bytes),
    |text| utf16(&format!("\u{FEFF}{text}"), u16::to_be_bytes),
    |text| text.chars().map(|character| character as u8).collect(),
];

#[test]
fn the_result_is_a_diff_of_the_changed_lines_alone() {
    let project =
        Project::new().with("a", (1..=99).map(|number| format!("line {number}\n")).collect::<String>());
    assert_eq!(
        project.replace("a", "line 50\n", "fifty\nand a half\n").unwrap(),
        "Patched a (1 replacement).\n@@ -48,5 +48,6 @@\n line 48\n line 49\n-line 50\n+fifty\n+and a half\n line 51\n line 52"
    );
    let all = json!({"path": "a", "old_string": "line ", "new_string": "", "replace_all": true});
    let result = project.call("patch", all).unwrap();
    assert!(result.starts_with("Patched a (98 replacements).") && result.lines().count() < 65, "{result}");
    assert!(project.text("a").ends_with("\n98\n99\n"));
}

#[test]
fn a_long_line_is_shown_where_it_changes() {
    let project = Project::new().with("a", format!("{0} old {0}", "é".repeat(50_000)));
    let result = project.replace("a", "old", "new").unwrap();
    assert!(result.contains("é new é") && result.len() < 800, "{result}");
}

#[test]
fn line_ends_are_kept_and_new_lines_take_them() {
    for (before, old, new, after) in [
        ("a\r\nb\r\n", "b", "b\nc", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\nc\r\nd", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\nd"),
        ("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"),
        ("a\r\nb\n", "a\r\n", "a\n", "a\nb\n"),
    ] {
        let project = Project::new().with("a", before);
        project.replace("a", old, new).unwrap();
        assert_eq!(project.text("a"), after);
    }
    for (before, content, after) in
        [("a\r\n", "a\nb\n", "a\r\nb\r\n"), ("a\n", "b\r\n", "b\n"), ("a\r\nb\n", "a\nb\nc\n", "a\r\nb\nc\n")]
    {
        let project = Project::new().with("a", before);
        assert_says(project.write("a", content), "with the line ends that it had");
        assert_eq!(project.text("a"), after);
    }
}

#[test]
fn both_tools_keep_the_encoding_and_the_mark() {
    for encode in ENCODINGS {
        let project = Project::new().with("a", encode("port=1\ndéjà vu, un café\n"));
        project.replace("a", "port=1\ndéjà", "port=2\ndéjà").unwrap();
        assert_eq!(project.bytes("a"), encode("port=2\ndéjà vu, un café\n"));
        project.write("a", "crème\n").unwrap();
        assert_eq!(project.bytes("a"), encode("crème\n"));
    }
}

#[test]
fn utf16_with_no_mark_is_refused_by_both_tools_and_left_as_it_is() {
    let bytes = utf16("port=1\ndéjà vu, un café\n", u16::to_le_bytes);
    let project = Project::new().with("a", &bytes);
    assert_refused(project.replace("a", "port=1", "port=2"), "UTF-16 with no byte-order mark");
    assert_refused(project.write("a", "crème\n"), "convert it to UTF-8");
    assert_eq!(project.bytes("a"), bytes);
}

#[test]
fn what_an_encoding_cannot_keep_is_refused() {
    let project = Project::new()
        .with("a", b"d\xE9j\xE0 vu\n")
        .with("b", b"\xFF\xFEa\0\0\xD8")
        .with("c", b"\x89PNG\0\0");
    assert_refused(project.replace("a", "vu", "→"), "in windows-1252, which has no '→' (U+2192)");
    assert_refused(project.replace("b", "a", "b"), "would not survive being saved as UTF-16LE");
    assert_refused(project.replace("c", "PNG", "GIF"), "c is a binary file");
    assert_eq!(project.bytes("a"), b"d\xE9j\xE0 vu\n");
}

#[test]
fn a_refused_character_says_that_the_encoding_is_a_guess() {
    let project = Project::new().with("a", b"Item,Price\r\nTea,\xA32.50\r\n");
    assert_refused(project.replace("a", "Tea", "→"), "That encoding is a guess");
}

#[test]
fn a_file_that_changed_stays_stale_when_it_is_moved() {
    let project = Project::new().with("a", "one\n");
    project.read("a");
    let project = project.with("a", "one\ntwo\n");
    assert_says(project.patch("*** Move File: a -> b"), "b had changed since");
    assert_refused(project.write("b", "mine\n"), "has changed since");
    project.read("b");
    project.write("b", "mine\n").unwrap();
}

#[test]
fn stray_bytes_in_utf8_survive_even_inside_the_match() {
    let project = Project::new().with("a", ["déjà ".as_bytes(), b"\xFF vu\n"].concat());
    assert_says(project.replace("a", "\u{FFFD} vu", "\u{FFFD} lu"), "+déjà \u{FFFD} lu");
    assert_refused(project.write("a", "déjà \u{FFFD}\n"), "use patch");
    assert_eq!(project.bytes("a"), ["déjà ".as_bytes(), b"\xFF lu\n"].concat());
}

#[test]
fn similar_text_is_shown_and_never_replaced() {
    let project = Project::new().with("a", "start\nrate=3\nend");
    for old in ["start\nrate=8\nend", "rate=8"] {
        assert_refused(project.replace("a", old, "x"), "which differ at line 2:\n1|start\n2|rate=3\n3|end");
    }
    assert_eq!(project.text("a"), "start\nrate=3\nend");
}

#[test]
fn a_match_must_be_unique_and_says_what_it_forgave() {
    let project = Project::new().with("a", "\tx = 1\ny\n\tx = 1\n");
    assert_refused(project.replace("a", "x = 1", "z"), "has 2 matches for old_string, at lines 1, 3");
    assert_says(project.replace("a", "y\n  x = 1", "y\n  x = 2"), "the match forgave indentation");
    assert_eq!(project.text("a"), "\tx = 1\ny\n\tx = 2\n");
}

#[test]
fn trailing_blanks_of_a_joined_line_do_not_land_inside_the_new_one() {
    let project = Project::new().with("a", "if (a and  \n    b): go()\n");
    project.replace("a", "if (a and\n    b):", "if c:").unwrap();
    assert_eq!(project.text("a"), "if c: go()\n");
}

#[test]
fn arguments_that_do_not_fit_the_mode_are_refused_with_the_fix() {
    let project = Project::new().with("notes", "x");
    for (arguments, expected) in [
        (json!({"path": "notes", "old_string": "x"}), "`new_string` is missing"),
        (json!({"patch": "*** Delete File: notes", "old_string": "x"}), "set mode to \"patch\""),
        (json!({"mode": "patch", "path": "notes"}), "`patch` is missing"),
        (json!({"mode": "patch", "patch": "*** Delete File: notes", "old_string": "x"}), "leave it out"),
        (json!({"path": "notes", "old_string": "", "new_string": "y"}), "old_string is empty"),
        (json!({"path": "notes", "old_string": "x", "new_string": "x"}), "are the same"),
        (json!({"path": "ntoes", "old_string": "x", "new_string": "y"}), "did you mean notes?"),
    ] {
        assert_refused(project.call("patch", arguments), expected);
    }
    assert_refused(project.write("new/", ""), "does not name a file");
    assert_eq!(project.names(), ["notes"]);
}

#[test]
fn a_file_that_changed_is_not_overwritten_until_it_is_read_again() {
    for padding in [0, 300_000] {
        let project = Project::new().with("a", "one\n".to_owned() + &"\n".repeat(padding));
        project.read("a");
        let project = project.with("a", "one\ntwo\n".to_owned() + &"\n".repeat(padding));
        assert_refused(project.write("./a", "mine\n"), "has changed since this session last read it");
        assert_refused(project.patch("*** Delete File: a"), "has changed since");
        assert_says(project.replace("a", "one", "1"), "a had changed since");
        assert_refused(project.write("a", "mine\n"), "has changed since");
        project.read("a");
        assert!(!project.replace("a", "two", "2").unwrap().contains("changed"));
        project.write("a", "mine\n").unwrap();
        project.write("a", "mine again\n").unwrap();
    }
}

#[test]
fn numbered_lines_are_refused_but_a_table_is_not() {
    let project = Project::new().with("a", "one\ntwo\n");
    for content in [&*project.read("a"), "1|one\n2|two\n"] {
        assert_refused(project.write("a", content), "without the `number|` prefixes");
    }
    assert_refused(project.replace("a", "1|one", "1|uno"), "leave out read_file's `number|` prefixes");
    for (path, table) in
        [("b.psv", "1|Ann\n2|Bo\n"), ("c", "id|name\n1|Ann\n2|Bo\n"), ("d", "1|A|x\n2|B|y\n")]
    {
        project.write(path, table).unwrap();
    }
}

#[test]
fn a_mask_is_never_written_over_its_secret() {
    let project =
        Project::new().with("conf", format!("token={TOKEN}\nport=1\n")).with("doc", "[secret:TOKEN]\n");
    assert!(project.read("conf").starts_with("1|token=[secret:TOKEN]\n"));
    assert_refused(project.write("conf", "token=[secret:TOKEN]\nport=2\n"), "only hides a secret");
    assert_refused(project.replace("conf", "port=1", "again=[secret:TOKEN]"), "only hides a secret");
    assert_says(project.replace("conf", "port=1", "port=2"), " token=[secret:TOKEN]\n-port=1");
    assert_eq!(project.text("conf"), format!("token={TOKEN}\nport=2\n"));
    project.write("doc", "[secret:TOKEN] is a mask\n").unwrap();
}

#[test]
fn no_result_shows_a_piece_of_a_secret() {
    let project = Project::new().with("a", format!("{KEY}\n{}{TOKEN}\nport=1\n", "x".repeat(290)));
    let replies = [("port=1", "port=2"), ("port=9", "x"), ("sk-", "pk-")]
        .map(|(old, new)| project.replace("a", old, new));
    assert_says(replies[0].clone(), "+port=2");
    assert_refused(replies[1].clone(), "has no match");
    for reply in replies.map(|reply| reply.unwrap_or_else(|message| message)) {
        assert!(!reply.contains("half") && !reply.contains("4f9a"), "{reply}");
    }
}

#[test]
fn an_edit_that_breaks_a_data_file_is_made_and_says_so() {
    for (name, valid, old, new, problem) in [
        ("a.json", "{\n\"a\": 1\n}", "1", "1,", "JSON: line 3: "),
        ("a.yml", "a: 1\nb: 2\n", "2", "c: d", "YAML: line 2: "),
        ("a.yaml", "a: 1\nb: 2\n", "b: 2", "a: 2", "YAML: line 2: duplicate key"),
        ("b.yaml", "- a: [x]\n  b: 2\n", "b", "'a'", "YAML: line 2: duplicate key"),
        ("a.toml", "a = 1\nb = 2\n", "b", "a", "TOML: line 2: duplicate key"),
    ] {
        let project = Project::new().with(name, valid);
        let result = project.replace(name, old, new).unwrap();
        assert!(
            result.starts_with(&format!("WARNING: {name} was saved, but is no longer valid {problem}")),
            "{result}"
        );
        assert_says(
            project.write(&format!("new/{name}"), &project.text(name)),
            &format!("is not valid {problem}"),
        );
    }
}

#[test]
fn dialects_and_streams_raise_no_alarm() {
    for (name, text) in [
        ("a.json", "// c\n{\"a\": 1}"),
        ("b.json", "\u{FEFF}[1]"),
        ("a.yaml", "a: !Ref x\n---\nb: 1\n"),
        ("b.yaml", "a: &x {a: a}\nb: *x\nc: [a, a]\n3: a\n'3': 1\n---\na: a\n"),
    ] {
        assert!(
            Project::new().with(name, text).replace(name, "1", "2").unwrap().starts_with("Patched"),
            "{name}"
        );
    }
}

#[test]
fn a_patch_changes_only_the_bytes_that_it_was_asked_to() {
    let project = Project::new();
    let lines = || "([ a-c\t]{0,6}( café)?(\n|\r\n)){0,5}";
    proptest!(seeded(150), |(before in lines(), after in lines(), new in "[a-z ]{0,8}", kind in 0..ENCODINGS.len(), way in 0..3)| {
        let file = |word: &str| ENCODINGS[kind](&format!("le début\n{before}\tset  {word};\r\n{after}"));
        project.sandbox.write("a", file("X"));
        let new = format!("<{new}>");
        match way {
            0 => project.replace("a", "X", &new),
            1 => project.replace("a", "  set X;", &format!("  set {new};")),
            _ => project.patch(&format!("*** Update File: a\n-set X;\n+set {new};")),
        }
        .unwrap();
        prop_assert_eq!(project.bytes("a"), file(&new));
    });
}
