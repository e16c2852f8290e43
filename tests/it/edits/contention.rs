//! Several sessions and processes that edit the same files at once.

use std::fs::File;
use std::thread::scope;

use super::*;
use crate::support::reply;

const WRITERS: usize = 4;

/// A line for each writer, which counts its edits.
fn counters(count: usize) -> String {
    (0..WRITERS).map(|writer| format!("writer {writer} at {count};\n")).collect()
}

fn hunk(path: &str, writer: usize, step: usize) -> String {
    format!("*** Update File: {path}\n-writer {writer} at {step};\n+writer {writer} at {};\n", step + 1)
}

/// Has a process for each writer make `steps` calls, and gives the results of each.
fn race(
    sandbox: &Sandbox,
    steps: usize,
    call: impl Fn(usize, usize) -> (&'static str, Value) + Sync,
) -> Vec<String> {
    let run = |writer| {
        let replies = String::from_iter((0..steps).map(|step| format!("{}\n", reply(&[call(writer, step)]))));
        let messages = sandbox.pipe(&["exec"], replies).exits(0).json_lines();
        Vec::from_iter(messages.iter().map(|messages| messages[0]["content"].as_str().unwrap().to_owned()))
    };
    scope(|threads| {
        let writers = Vec::from_iter((0..WRITERS).map(|writer| threads.spawn(move || run(writer))));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_all_say(results: &[String], count: usize, expected: &str) {
    assert_eq!(results.len(), count);
    assert_eq!(results.iter().find(|result| !result.contains(expected)), None);
}

#[test]
fn every_patch_of_four_processes_to_one_file_is_made_and_stays() {
    let project = Project::new().with("a", counters(0));
    let results =
        race(&project.sandbox, 50, |writer, step| ("patch", json!({ "patch": hunk("a", writer, step) })));
    assert_all_say(&results, 200, "Patched a");
    assert_eq!(project.text("a"), counters(50));
    assert_eq!(project.names(), ["a"]);
}

#[test]
fn every_patch_of_sessions_in_one_process_is_made_and_stays() {
    let shared = Project::new().with("a", counters(0));
    let rack = shared.runtime.block_on(shared.sandbox.rack().build()).unwrap();
    let edit = async |writer| {
        let session = rack.session().root(shared.sandbox.dir()).open().await.unwrap();
        for step in 0..50 {
            let outcome =
                session.call("patch", &json!({ "patch": hunk("a", writer, step) }).to_string()).await;
            assert!(outcome.is_ok(), "{}", outcome.content());
        }
    };
    shared.runtime.block_on(async { tokio::join!(edit(0), edit(1), edit(2), edit(3)) });
    assert_eq!(shared.text("a"), counters(50));
}

#[test]
fn patches_that_name_two_files_in_opposite_orders_all_land() {
    let project = Project::new().with("a", counters(0)).with("d/b", counters(0));
    let results = race(&project.sandbox, 25, |writer, step| {
        let paths = if writer % 2 == 0 { ["a", "d/b"] } else { ["d/b", "a"] };
        ("patch", json!({ "patch": paths.map(|path| hunk(path, writer, step)).concat() }))
    });
    assert_all_say(&results, 100, "Patched d/b");
    assert_eq!(["a", "d/b"].map(|path| project.text(path)), [counters(25), counters(25)]);
}

#[test]
fn of_processes_that_write_one_new_file_one_creates_it_and_no_text_is_lost() {
    let project = Project::new();
    let results = race(&project.sandbox, 15, |writer, step| {
        ("write_file", json!({"path": format!("d{step}/a"), "content": format!("{writer} {step}")}))
    });
    assert_eq!(results.iter().filter(|result| result.starts_with("Created")).count(), 15);
    let copies = results.iter().filter_map(|result| result.split_once(" saved in "));
    let mut texts = std::collections::BTreeSet::from_iter(copies.map(|(_, copy)| project.text(copy)));
    texts.extend((0..15).map(|step| project.text(&format!("d{step}/a"))));
    assert_eq!(texts.len(), WRITERS * 15);
}

#[test]
fn a_file_that_another_program_keeps_locked_is_still_edited() {
    let project = Project::new().with("a", "one\n");
    let locks = ["a", ""].map(|name| File::open(project.path(name)).unwrap());
    for lock in &locks {
        lock.lock().unwrap();
    }
    project.replace("a", "one", "two").unwrap();
    assert_eq!(project.text("a"), "two\n");
}

#[test]
fn a_hundred_files_are_patched_with_256_descriptors() {
    let sandbox = Sandbox::new();
    let mut patch = String::new();
    for file in 0..100 {
        sandbox.write(format!("{file}/a"), counters(0));
        patch += &hunk(&format!("{file}/a"), 0, 0);
    }
    let arguments = json!({ "patch": patch }).to_string();
    let script = r#"ulimit -n 256; "$0" call patch "$1""#;
    let mut shell = sandbox.program("sh", &["-c", script, env!("CARGO_BIN_EXE_toolrack"), &arguments]);
    crate::support::Run::from(shell.output().unwrap()).exits(0);
    assert!(sandbox.read("99/a").starts_with("writer 0 at 1;"));
}

#[cfg(feature = "skills")]
#[test]
fn edits_to_a_skill_by_its_own_tool_and_by_patch_all_land() {
    let path = ".agents/skills/notes/counters.md";
    let main = "---\nname: notes\ndescription: Takes notes.\n---\nCount.\n";
    let project = Project::new().with(".agents/skills/notes/SKILL.md", main).with(path, counters(0));
    let results = race(&project.sandbox, 25, |writer, step| {
        let [old, new] = [step, step + 1].map(|count| format!("writer {writer} at {count};"));
        let by_name = json!({
            "action": "patch", "name": "notes", "file_path": "counters.md", "old_string": old, "new_string": new,
        });
        if writer % 2 == 0 {
            ("skill_manage", by_name)
        } else {
            ("patch", json!({ "patch": hunk(path, writer, step) }))
        }
    });
    assert_all_say(&results, 100, "Patched");
    assert_eq!(project.text(path), counters(25));
}
