//! The `memory` tool, its files and its briefing.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};
use toolrack::Builtins;

use crate::support::{Run, Sandbox, offered, reply, session_of, utf16};

const FILE: &str = "data/memories/MEMORY.md";
const MARK: &str = "<!-- toolrack memory, format 1 -->\n";

fn with_settings(settings: &str) -> Sandbox {
    let sandbox = Sandbox::configured(&format!("tools: {{ memory: {{ settings: {{ {settings} }} }} }}"), "");
    let home = sandbox.dir().join("data");
    sandbox.with_var("TOOLRACK_HOME", home.to_str().unwrap())
}

fn holding(contents: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = with_settings("");
    sandbox.write(FILE, contents);
    sandbox
}

fn add(content: &str) -> Value {
    json!({ "action": "add", "content": content })
}

fn replace(old_text: &str, content: &str) -> Value {
    json!({ "action": "replace", "old_text": old_text, "content": content })
}

fn remove(old_text: &str) -> Value {
    json!({ "action": "remove", "old_text": old_text })
}

fn aimed(mut arguments: Value) -> Value {
    arguments.as_object_mut().unwrap().entry("target").or_insert("memory".into());
    arguments
}

fn call(sandbox: &Sandbox, arguments: Value) -> Run {
    sandbox.run(&["call", "memory", &aimed(arguments).to_string(), "--json"])
}

#[track_caller]
fn assert_says(sandbox: &Sandbox, arguments: Value, code: i32, expected: &str) {
    let outcome = call(sandbox, arguments).exits(code).json();
    assert!(outcome["content"].as_str().unwrap().contains(expected), "no {expected:?} in {outcome}");
}

fn entries(sandbox: &Sandbox) -> Vec<String> {
    serde_json::from_value(call(sandbox, json!({})).exits(0).json()["structured"]["entries"].take()).unwrap()
}

fn append(sandbox: &Sandbox, text: &str) {
    let mut file = fs::File::options().append(true).open(sandbox.dir().join(FILE)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    let found = sandbox.dir().join("data/memories").read_dir().unwrap();
    let mut names: Vec<_> = found.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn entries_are_added_replaced_and_removed_in_private_files_that_only_a_write_makes() {
    let sandbox = with_settings("");
    assert_says(&sandbox, json!({ "content": "", "operations": [] }), 0, "0 entries, in 0 of 2200");
    assert_eq!(sandbox.run(&["brief"]).exits(0).stdout.trim(), "");
    assert!(!sandbox.dir().join("data/memories").exists());

    assert_says(
        &sandbox,
        json!({ "operations": [add("Tea"), add("Tea pots:\r\n- iron"), add("Cups")] }),
        0,
        "3 entries",
    );
    assert_says(&sandbox, add(" Cups\n"), 0, "already there");
    assert_says(&sandbox, remove("Te"), 1, "2 places: give more of the one that you mean.\nTea\n§\nTea pots");
    assert_says(&sandbox, replace("Tea", "Sencha"), 0, "Replaced: Tea\n");
    assert_says(&sandbox, remove("iron"), 0, "Removed: Tea pots:\n- iron");
    assert_says(&sandbox, json!({ "target": "user", "action": "add", "content": "Åse" }), 0, "3 of 1375");
    assert_eq!(sandbox.read(FILE), format!("Sencha\n§\nCups\n§\n{MARK}"));
    let mode = |path| sandbox.dir().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["data/memories", FILE, "data/memories/USER.md"].map(mode), [0o700, 0o600, 0o600]);
}

#[test]
fn a_replace_makes_no_second_copy_of_an_entry() {
    let sandbox = holding("Python 3.11\n§\nPython 3.12\n");
    assert_says(&sandbox, replace("3.11", "Python 3.12"), 0, "already there");
    assert_says(&sandbox, replace("3.12", "Python 3.12"), 0, "Replaced");
    assert_eq!(entries(&sandbox), ["Python 3.12"]);
}

#[test]
fn a_bad_call_says_why_and_changes_nothing() {
    let sandbox = holding("Tea\n§\nCups").with_var("TEA_KEY", "7Kq2mXw9Lp");
    sandbox.write("conf/tools.yaml", "tools: { todo: { requires_env: [TEA_KEY] } }");
    for (arguments, expected) in [
        (add(" "), "needs `content`"),
        (json!({ "content": "x" }), "give either"),
        (json!({ "action": "add", "content": "x", "operations": [add("y")] }), "give either"),
        (json!({ "action": "remove", "content": "Tea" }), "needs `old_text`"),
        (replace("Tea", ""), "needs `old_text` and `content`"),
        (add("The key is 7Kq2mXw9Lp"), "holds a secret"),
        (add("a\n § \nb"), "the line `§`"),
        (add("<!-- toolrack memory, format 9 -->"), "the file's format"),
        (add("a\u{200d}b"), "U+200D"),
        (replace("Tea", "a\u{1b}[0m"), "U+001B"),
        (add(&"x".repeat(2200)), "13 too many"),
        (add(&"x".repeat(2200)), "\nTea\n§\nCups"),
        (json!({ "operations": [remove("Tea"), remove("Pot")] }), "`operations[1]`, no entry holds `Pot`"),
        (json!({ "operations": [remove("Tea"), remove("Pot")] }), "\nTea\n§\nCups"),
    ] {
        assert_says(&sandbox, arguments, 1, expected);
        assert_eq!(sandbox.read(FILE), "Tea\n§\nCups");
    }
    assert_says(&sandbox, add("👩\u{200d}💻 می\u{200c}روم, § 3"), 0, "Added");
}

#[test]
fn only_the_final_size_counts_and_a_file_over_its_budget_can_shrink() {
    let sandbox = with_settings("memory_char_limit: 10");
    sandbox.write(FILE, "first note\n§\nsecond note\n§\nthird");
    assert_says(&sandbox, add("x"), 1, "over its budget");
    assert_says(&sandbox, remove("second"), 0, "18 of 10");
    let swap = [add("éééééééééé"), remove("first"), remove("third")];
    assert_says(&sandbox, json!({ "operations": swap }), 0, "1 entry, in 10 of 10");
    with_settings("memory_char_limit: 0").run(&["check"]).exits(1);
}

#[test]
fn an_edit_never_takes_a_line_that_a_person_added() {
    let sandbox =
        holding("# Tea\n\n- green\n- black tea\n§\n\n§\nFrom Hermes,\nin two lines\n§\nLast\nBy hand\n");
    assert_eq!(entries(&sandbox).len(), 3);
    assert_says(&sandbox, add("green"), 0, "already there");
    assert_says(&sandbox, replace("black", "oolong"), 0, "other lines stay");
    assert_says(&sandbox, remove("Last"), 0, "other lines stay");
    assert_says(&sandbox, remove("From Hermes,\nin two lines"), 0, "2 entries");
    call(&sandbox, add("Ours,\nin two lines")).exits(0);
    sandbox.write(FILE, sandbox.read(FILE).replace("two lines\n", "two lines\n- slipped in\n").trim_end());
    append(&sandbox, "- appended\n- and again\n");
    call(&sandbox, json!({ "operations": [remove("Ours,\nin two"), remove("appended")] })).exits(0);
    assert_eq!(
        sandbox.read(FILE),
        format!("# Tea\n\n- green\n- oolong\n§\n\n§\nBy hand\n§\n- slipped in\n§\n- and again\n§\n{MARK}")
    );
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one_and_keeps_its_form() {
    let encodings: [fn(&str) -> Vec<u8>; 3] =
        [|text| text.into(), |text| utf16(text, u16::to_le_bytes), |text| utf16(text, u16::to_be_bytes)];
    for encode in encodings {
        let sandbox = holding(encode("\u{feff}Thé\r\n§\r\nTwo\r\nlines\r\n"));
        assert_eq!(entries(&sandbox), ["Thé", "Two\nlines"]);
        call(&sandbox, replace("Thé", "Tea")).exits(0);
        let expected = format!("\u{feff}Tea\n§\nTwo\nlines\n§\n{MARK}").replace('\n', "\r\n");
        assert_eq!(fs::read(sandbox.dir().join(FILE)).unwrap(), encode(&expected));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_left_alone_and_the_other_is_still_briefed() {
    for (bytes, expected) in [
        (b"Tea\n<!-- toolrack memory, format 2 -->\n".to_vec(), "newer toolrack"),
        (b"Tea\n\xa7\nCups".to_vec(), "line 2 is not UTF-8"),
        (vec![b'x'; 5 << 20], "larger than 4 MiB"),
    ] {
        let sandbox = holding(&bytes);
        assert_says(&sandbox, add("Pot"), 1, expected);
        assert!(fs::read(sandbox.dir().join(FILE)).unwrap() == bytes);
        let briefing =
            sandbox.write("data/memories/USER.md", "Is Ada").run(&["brief"]).exits(0).says(expected).stdout;
        assert!(briefing.contains("Is Ada") && briefing.contains(expected), "{briefing}");
    }
}

#[test]
fn a_file_directly_in_the_data_folder_is_used_or_else_named() {
    let sandbox = with_settings("");
    call(sandbox.write("data/MEMORY.md", "Beside"), add("More")).exits(0);
    assert_eq!(sandbox.read("data/MEMORY.md"), format!("Beside\n§\nMore\n§\n{MARK}"));
    assert_eq!(entries(sandbox.write(FILE, "Usual")), ["Usual"]);
    assert_says(&sandbox, add("More"), 0, "data/MEMORY.md is not");
    assert!(sandbox.run(&["brief"]).stdout.contains("memories/MEMORY.md is used"));
}

#[test]
fn a_link_stays_a_link_and_a_read_only_file_stays_as_it_is() {
    let sandbox = with_settings("");
    let (link, real) = (sandbox.dir().join(FILE), sandbox.dir().join("dotfiles/notes.md"));
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(&real, &link).unwrap();
    assert_says(&sandbox, add("Cups"), 1, "leads nowhere");
    call(sandbox.write(&real, "Tea"), add("Cups")).exits(0);
    fs::set_permissions(&real, fs::Permissions::from_mode(0o444)).unwrap();
    assert_says(&sandbox, remove("Tea"), 1, "read-only");
    assert!(link.is_symlink() && sandbox.read(real).starts_with("Tea\n§\nCups"));
}

#[test]
fn a_write_that_runs_out_of_room_or_is_killed_loses_nothing_and_leaves_nothing() {
    let sandbox = holding("Tea");
    let arguments = aimed(add(&"x".repeat(2000))).to_string();
    let limited = |trap: &str| {
        let script = format!(r#"{trap} ulimit -c 0; ulimit -f 1; exec "$0" call memory "$1" --json"#);
        sandbox.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_toolrack"), &arguments]).output().unwrap()
    };
    assert!(Run::from(limited("trap '' XFSZ;")).exits(1).stdout.contains("cannot save"));
    assert_eq!(names(&sandbox), ["MEMORY.md", "MEMORY.md.lock"]);
    assert_eq!((limited("").status.code(), names(&sandbox).len()), (None, 3));
    call(&sandbox, add("Cups")).exits(0);
    assert_eq!(entries(&sandbox), ["Tea", "Cups"]);
    assert_eq!(names(&sandbox), ["MEMORY.md", "MEMORY.md.lock"]);
}

fn adding(content: &str) -> String {
    format!("{}\n", reply(&[("memory", aimed(add(content)))]))
}

#[test]
fn two_processes_and_a_person_add_41_entries_and_a_replace_keeps_them_all() {
    let sandbox = &with_settings("");
    std::thread::scope(|threads| {
        for writer in ["a", "b"] {
            let input: String = (0..20).map(|number| adding(&format!("{writer}{number}."))).collect();
            threads.spawn(move || sandbox.pipe(&["exec"], input).exits(0));
        }
    });
    append(sandbox, "By hand\n");
    assert_says(sandbox, replace("a19.", "Changed"), 0, "41 entries");
    assert_eq!(entries(sandbox)[40], "By hand");
}

#[test]
fn eight_writers_killed_200_times_lose_no_acknowledged_entry() {
    let sandbox = &with_settings("memory_char_limit: 40000");
    let work = move |writer: u64| {
        let mut acknowledged = Vec::new();
        for round in 0..25 {
            let contents = [0, 1, 2, 3].map(|number| format!("{writer}-{round}-{number}"));
            let mut child = sandbox.command(&["exec", "--toolset=memory"]).spawn().unwrap();
            let input: String = contents.iter().map(|content| adding(content)).collect();
            child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
            let mut answers = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
            let first = answers.next().unwrap();
            std::thread::sleep(std::time::Duration::from_micros((writer * 25 + round) * 7919 % 20_000));
            child.kill().unwrap();
            child.wait().unwrap();
            for (answer, content) in std::iter::once(first).chain(answers).zip(contents) {
                assert!(answer.contains("Added."), "{answer}");
                acknowledged.push(content);
            }
        }
        acknowledged
    };
    let acknowledged = std::thread::scope(|threads| {
        [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|writer| threads.spawn(move || work(writer)))
            .map(|one| one.join().unwrap())
    });
    call(sandbox, add("Last")).exits(0);
    let kept = entries(sandbox);
    assert!(acknowledged.iter().flatten().all(|content| kept.contains(content)));
    assert_eq!(names(sandbox), ["MEMORY.md", "MEMORY.md.lock"]);
}

#[tokio::test]
async fn a_scope_sees_only_its_own_and_with_no_data_folder_it_is_withheld() {
    let sandbox = holding("Unscoped");
    sandbox.write("data/USER.md", "Unscoped");
    let rack = sandbox.rack().data_dir(sandbox.dir().join("data")).build().await.unwrap();
    let open = async |scope| rack.session().scope(scope).toolsets(["memory"]).open().await.unwrap();
    assert!(open("ada").await.call("memory", &aimed(add("Sencha")).to_string()).await.is_ok());
    assert!(sandbox.read("data/scopes/scope-ada/memories/MEMORY.md").starts_with("Sencha"));
    assert!(open("ada").await.briefing().contains("Sencha"));
    for other in ["Ada", "", "../.."] {
        assert_eq!(open(other).await.briefing(), "");
    }

    let homeless = session_of(Builtins).await;
    assert!(!offered(&homeless).contains(&"memory".into()));
    assert!(format!("{:?}", homeless.availability()).contains("no data folder to keep it in"));
}

#[test]
fn the_briefing_has_both_files_with_their_usage_and_hides_nothing() {
    let sandbox = holding(format!("Tea\u{202e}\n§\n{MARK}"));
    let briefing = sandbox.write("data/memories/USER.md", "Is Ada").run(&["brief"]).exits(0).stdout;
    for expected in [
        "Notes from earlier conversations",
        "6 of 1375 characters.\nIs Ada",
        "2200 characters.\nTea\\u{202e}\n\n",
    ] {
        assert!(briefing.contains(expected), "{briefing}");
    }
    assert!(!sandbox.run(&["brief", "--disable=memory"]).exits(0).stdout.contains("Ada"));
}

#[cfg(feature = "serve")]
#[test]
fn an_mcp_client_gets_the_briefing_as_instructions_and_can_write() {
    use crate::serve::client::{Client, MODERN, text};

    let sandbox = holding("Likes sencha");
    let start = || Client::start(sandbox.command(&["serve", "--toolset=memory"]), 0);
    let (mut old, mut modern) = (start(), start().speaking(MODERN, false));
    assert!(text(&modern.call("memory", aimed(add("Has cups")))).contains("Added"));
    let info = json!({ "name": "test", "version": "0" });
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    for answer in [old.request("initialize", hello), modern.request("server/discover", json!({}))] {
        assert!(
            answer["result"]["instructions"].as_str().unwrap().contains("sencha\n§\nHas cups"),
            "{answer}"
        );
    }
}

#[cfg(feature = "agent-cli")]
#[test]
fn the_agent_is_briefed_in_a_prompt_that_stays_and_its_children_get_no_memory() {
    use crate::agent::mock::{Mock, Scripted};

    let calls = [("a", "memory", aimed(add("Has cups"))), ("b", "delegate_task", json!({ "goal": "Rest." }))];
    let script = vec![Scripted::calls(&calls), Scripted::text("Rested."), Scripted::text("Done.")];
    let (mock, sandbox) = (Mock::script(toolrack::Format::Anthropic, script), holding("Likes sencha"));
    Run::from(sandbox.command(&["agent", "Go."]).args(mock.flags()).output().unwrap()).exits(0);
    let requests = mock.requests();
    assert!(requests[0]["system"].to_string().contains("Likes sencha"));
    assert_eq!(requests[2]["system"], requests[0]["system"]);
    let has_memory =
        |request: &Value| request["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == "memory");
    assert!(
        has_memory(&requests[0]) && !has_memory(&requests[1]) && !requests[1].to_string().contains("sencha")
    );
    assert_eq!(entries(&sandbox), ["Likes sencha", "Has cups"]);
}
