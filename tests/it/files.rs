//! `read_file` and `search_files`, through the command line.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_refused, utf16};

/// A sandbox with shorthands for the two tools.
struct Tree(Sandbox);

impl Tree {
    fn new() -> Self {
        Self(Sandbox::new())
    }

    fn with(self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Self {
        self.0.write(name, bytes);
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.dir().join(name)
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        call_with(self.0.command(&[]), tool, &arguments)
    }

    fn read(&self, path: &str) -> Result<String, String> {
        self.call("read_file", json!({ "path": path }))
    }

    fn search(&self, arguments: Value) -> String {
        self.call("search_files", arguments).expect("a search that succeeds")
    }
}

/// The content of a result, or the message of an error.
fn call_with(mut command: Command, tool: &str, arguments: &Value) -> Result<String, String> {
    let output = command.args(["call", tool, &arguments.to_string(), "--json"]).output().expect("it runs");
    let outcome: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let text = |value: &Value| value.as_str().unwrap_or_else(|| panic!("{outcome}")).to_owned();
    match output.status.code() {
        Some(0) => Ok(text(&outcome["content"])),
        Some(1) => Err(text(&outcome["error"]["message"])),
        _ => panic!("{output:?}"),
    }
}

#[test]
fn read_numbers_every_line_even_a_last_one_without_a_newline() {
    let tree = Tree::new().with("a.txt", "one\n\nthree");
    for path in ["a.txt", "a.txt", "~/project/a.txt", tree.path("a.txt").to_str().unwrap()] {
        assert_eq!(tree.read(path).unwrap(), "1|one\n2|\n3|three\n[3 lines; no final newline]");
    }
}

#[test]
fn read_stops_at_500_lines_and_gives_the_true_total() {
    let tree = Tree::new().with("a", "x\n".repeat(501));
    assert!(tree.read("a").unwrap().ends_with("500|x\n[lines 1-500 of 501; continue with offset=501]"));
    assert_eq!(
        tree.call("read_file", json!({"path": "a", "offset": 501})).unwrap(),
        "501|x\n[line 501 of 501]"
    );
    assert_refused(tree.call("read_file", json!({"path": "a", "offset": 502})), "the file has 501 lines");
}

#[test]
fn cursors_rebuild_a_300_kb_line_exactly() {
    let line: String = (0..30_000).map(|number| format!("{number:05}é€")).collect();
    let tree = Tree::new().with("a", &line);
    let (mut rebuilt, mut column) = (String::new(), Some(1));
    while let Some(from) = column {
        let page = tree.call("read_file", json!({"path": "a", "column": from})).unwrap();
        let (text, footer) = page.strip_prefix("1|").unwrap().split_once('\n').unwrap();
        rebuilt += text;
        column =
            footer.split_once("column=").map(|(_, rest)| rest.trim_end_matches(']').parse::<u64>().unwrap());
    }
    assert!(rebuilt == line);
}

#[test]
fn both_tools_decode_each_encoding_and_read_names_it() {
    let text = "déjà vu\nun café noir\n";
    let marked = format!("\u{FEFF}{text}");
    for (bytes, note) in [
        (text.into(), ""),
        (marked.clone().into(), "; UTF-8 with BOM"),
        (text.replace('\n', "\r\n").into(), "; CRLF line ends"),
        (utf16(&marked, u16::to_le_bytes), "; UTF-16LE with BOM"),
        (utf16(&marked, u16::to_be_bytes), "; UTF-16BE with BOM"),
        (text.chars().map(|character| character as u8).collect(), "; encoding assumed to be windows-1252"),
    ] {
        let tree = Tree::new().with("a", bytes);
        assert_eq!(tree.read("a").unwrap(), format!("1|déjà vu\n2|un café noir\n[2 lines{note}]"));
        let found = tree.search(json!({"pattern": "^déjà vu$"}));
        assert_eq!(found, "a\n1:déjà vu\n[1 matching line in 1 file]", "{note}");
    }
}

#[test]
fn utf16_with_no_mark_is_named_by_a_read_and_by_a_search() {
    for text in ["déjà vu\nun café noir\n", "Привет, мир\n", "这是一个测试。\n第二行\n"]
    {
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let tree = Tree::new().with("a", utf16(text, unit));
            assert_refused(tree.read("a"), "a is probably UTF-16 with no byte-order mark");
            assert_refused(tree.read("a"), "convert it to UTF-8");
            let found = tree.search(json!({"pattern": "."}));
            assert!(
                found.contains("could not read: a (it is probably utf-16 with no byte-order mark"),
                "{found}"
            );
        }
    }
}

#[test]
fn read_flags_lossy_decoding() {
    let page = Tree::new().with("a", ["déjà ".as_bytes(), b"\xFF\n"].concat()).read("a").unwrap();
    assert!(page.starts_with("1|déjà \u{FFFD}\n[1 line; lossy"), "{page}");
}

#[test]
fn read_says_what_a_path_is_when_it_has_no_text() {
    let tree = Tree::new().with("empty", "").with("logo", b"\x89PNG\r\n\x1A\n\0\0").with("src/main.rs", "");
    assert_eq!(tree.read("empty").unwrap(), "[empty file]");
    assert_refused(tree.read("logo"), "logo is a binary file, a PNG image (10 bytes)");
    assert_refused(tree.read("src"), "src is a folder, not a file; it holds main.rs");
    assert_refused(tree.read("src/mian.rs"), "did you mean src/main.rs?");
    assert_eq!(tree.read("empty/a").unwrap_err(), "cannot read empty/a: not a directory");
    assert_refused(tree.read(""), "the path is empty");
}

#[test]
fn search_gives_the_same_partial_page_each_time_with_true_totals() {
    let tree =
        (10..50).fold(Tree::new(), |tree, number| tree.with(format!("d{}/f{number}", number / 7), "hit\n"));
    for _ in 0..5 {
        assert_eq!(
            tree.search(json!({"pattern": "hit", "limit": 3})),
            "d1/f10\n1:hit\nd1/f11\n1:hit\nd1/f12\n1:hit\n\
             [partial: 1-3 of 40 matching lines in 40 files; continue with offset=3]"
        );
    }
    assert_eq!(
        tree.search(json!({"pattern": "f*", "target": "files", "offset": 38})),
        "d6/f48\nd7/f49\n[partial: 39-40 of 40 matching files]"
    );
    assert_refused(tree.call("search_files", json!({"pattern": "hit", "offset": 40})), "from 0 to 39");
}

#[test]
fn search_shows_lines_files_or_counts() {
    let tree = Tree::new().with("a.rs", "p->x\n2\n3\n4\nq->x\n").with("b.py", "->x\n");
    let search = |mode| tree.search(json!({"pattern": "->x", "output_mode": mode, "context": 1}));
    assert_eq!(
        search("content"),
        "a.rs\n1:p->x\n2-2\n--\n4-4\n5:q->x\nb.py\n1:->x\n[3 matching lines in 2 files]"
    );
    assert_eq!(search("files_only"), "a.rs\nb.py\n[2 matching files]");
    assert_eq!(search("count"), "a.rs:2\nb.py:1\n[3 matching lines in 2 files]");
    for narrowed in [json!({"pattern": "x", "file_glob": "*.py"}), json!({"pattern": "x", "path": "b.py"})] {
        assert_eq!(tree.search(narrowed), "b.py\n1:->x\n[1 matching line in 1 file]");
    }
}

#[test]
fn search_covers_hidden_files_and_skips_ignored_ones_until_asked() {
    let files = ["kept", "build/out", ".github/ci.yml", ".git/config"];
    let tree = files
        .into_iter()
        .fold(Tree::new(), |tree, name| tree.with(name, "hit"))
        .with(".gitignore", "build\n");
    let files = |mut arguments: Value| {
        (arguments["pattern"], arguments["output_mode"]) = (json!("hit"), json!("files_only"));
        tree.search(arguments)
    };
    assert_eq!(files(json!({})), ".github/ci.yml\nkept\n[2 matching files]");
    assert_eq!(
        files(json!({"include_ignored": true})),
        ".github/ci.yml\nbuild/out\nkept\n[3 matching files]"
    );
    assert_eq!(files(json!({"file_glob": ".github/*"})), ".github/ci.yml\n[1 matching file]");
    assert_eq!(files(json!({"path": "build"})), "build/out\n[1 matching file]");
    assert!(files(json!({"file_glob": "out"})).contains("set include_ignored=true"));
}

#[test]
fn a_glob_finds_a_folder_with_brackets_in_its_name() {
    let tree = Tree::new().with("app/[lang]/page.tsx", "hit\n").with("app/[id]/page.tsx", "hit\n");
    let by_name = tree.search(json!({"pattern": "app/[lang]/**", "target": "files"}));
    assert_eq!(by_name, "app/[lang]/page.tsx\n[1 matching file]");
    let by_content = tree.search(json!({"pattern": "hit", "file_glob": "app/[lang]/**"}));
    assert_eq!(by_content, "app/[lang]/page.tsx\n1:hit\n[1 matching line in 1 file]");
}

#[test]
fn search_enters_a_root_under_a_dot_directory() {
    let tree = Tree::new().with(".config/app/a.toml", "hit\n");
    for path in [".config", "./.config/app/"] {
        let found = tree.search(json!({"pattern": "hit", "path": path}));
        assert_eq!(found, ".config/app/a.toml\n1:hit\n[1 matching line in 1 file]");
    }
}

#[test]
fn search_reports_an_ignore_rule_that_does_not_parse() {
    let tree = Tree::new().with("d/.gitignore", "[z-a]\nb\n").with("d/a", "hit").with("d/b", "hit");
    let found = tree.search(json!({"pattern": "hit"}));
    assert!(found.starts_with("d/a\n1:hit\n[ignore rules not applied: d/.gitignore (line 1: "), "{found}");
}

#[test]
fn search_refuses_a_bad_regex_glob_or_path() {
    let tree = Tree::new().with("src/a", "");
    for (arguments, expected) in [
        (json!({"pattern": "run("}), "not a valid regular expression: unclosed group"),
        (json!({"pattern": "*.{a", "target": "files"}), "pattern is not a valid glob"),
        (json!({"pattern": "a", "file_glob": "[a"}), "file_glob is not a valid glob"),
        (json!({"pattern": "a", "path": "scr"}), "scr does not exist; did you mean src?"),
    ] {
        assert_refused(tree.call("search_files", arguments), expected);
    }
}

#[test]
fn search_clips_a_huge_line_around_the_match_at_a_column_that_read_takes() {
    let tree = Tree::new().with("a", format!("{0}needle{0}", "é".repeat(150_000)));
    let found = tree.search(json!({"pattern": "needle"}));
    let (shown, range) = found.strip_prefix("a\n1:").unwrap().split_once(" [clipped: characters ").unwrap();
    assert!(shown.contains("éneedleé") && shown.len() < 510 && range.contains(" of 300006]"), "{found}");
    let column: u64 = range.split_once('-').unwrap().0.parse().unwrap();
    let page = tree.call("read_file", json!({"path": "a", "column": column})).unwrap();
    assert!(page.starts_with(&format!("1|{shown}")));
}

#[cfg(unix)]
mod unix {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn pipes_devices_and_dangling_links_are_named_and_never_waited_on() {
        let tree = Tree::new().with("a", "hit\n").with("blob", b"hit\0\0\0");
        assert!(Command::new("mkfifo").arg(tree.path("pipe")).status().unwrap().success());
        symlink("gone", tree.path("dangling")).unwrap();
        symlink(".", tree.path("loop")).unwrap();
        assert_refused(tree.read("pipe"), "pipe is a named pipe (FIFO)");
        assert_refused(tree.read("/dev/null"), "/dev/null is a device");
        assert_refused(tree.read("dangling"), "dangling is a link to gone, which does not exist");
        assert_refused(tree.call("search_files", json!({"pattern": "a", "path": "pipe"})), "named pipe");
        assert_eq!(
            tree.search(json!({"pattern": "hit"})),
            "a\n1:hit\n[1 matching line in 1 file; skipped 1 binary file, 2 links, 1 special file]"
        );
    }

    #[test]
    fn a_link_given_as_the_path_is_followed() {
        let tree = Tree::new().with("real/a", "hit\n");
        symlink("real", tree.path("folder")).unwrap();
        symlink("real/a", tree.path("file")).unwrap();
        assert_eq!(tree.read("file").unwrap(), "1|hit\n[1 line]");
        assert!(tree.search(json!({"pattern": "hit", "path": "folder"})).starts_with("folder/a\n1:hit\n"));
        assert!(tree.search(json!({"pattern": "hit", "path": "file"})).starts_with("file\n1:hit\n"));
    }

    #[test]
    fn names_and_lines_cannot_forge_results() {
        let tree =
            Tree::new().with("a\n9:hit", "hit\r8:hit\n").with("7:hit", "hit").with("[no matches]", "hit");
        let expected = ["./7:hit", "1:hit", "./[no matches]", "1:hit", r#""a\n9:hit""#, r"1:hit\r8:hit"];
        assert_eq!(
            tree.search(json!({"pattern": "hit"})),
            expected.join("\n") + "\n[3 matching lines in 3 files]"
        );
    }

    #[test]
    fn what_may_not_be_read_is_reported() {
        let tree = Tree::new().with("open", "hit\n").with("secret", "hit\n").with("vault/a", "hit\n");
        let set_mode =
            |name, mode| fs::set_permissions(tree.path(name), fs::Permissions::from_mode(mode)).unwrap();
        for (name, mode) in [("..", 0o755), ("", 0o755), ("open", 0o644), ("secret", 0), ("vault", 0)] {
            set_mode(name, mode);
        }
        // Modes do not bind root, so root runs the tool as another user, from a folder that user can reach.
        let as_root = fs::metadata(tree.path("open")).unwrap().uid() == 0;
        let mut program = PathBuf::from(env!("CARGO_BIN_EXE_toolrack"));
        if as_root {
            // Copied by another process: a file that this one had open for writing may not be runnable yet.
            assert!(
                Command::new("cp").arg(&program).arg(tree.path("../toolrack")).status().unwrap().success()
            );
            set_mode("../toolrack", 0o755);
            program = tree.path("../toolrack");
        }
        let call = |tool, arguments| {
            let mut command = Command::new(&program);
            command.current_dir(tree.path("")).env_clear().env("HOME", tree.path(".."));
            if as_root {
                command.uid(65534).gid(65534);
            }
            call_with(command, tool, &arguments)
        };
        let read = call("read_file", json!({"path": "secret"}));
        let in_vault = call("search_files", json!({"pattern": "hit", "path": "vault"}));
        let everywhere = call("search_files", json!({"pattern": "hit"}));
        set_mode("vault", 0o755);

        assert_refused(read, "no permission to read secret");
        assert_refused(in_vault, "no permission to read vault");
        assert_eq!(
            everywhere.unwrap(),
            "open\n1:hit\n[could not read: secret (permission denied), vault (permission denied)]\n\
             [at least 1 matching line in 1 file]"
        );
    }
}
