//! The actions of `skill_manage`, alone and beside other processes.

use std::io::{BufRead, BufReader, Write};

use super::*;
use crate::support::{assert_has, reply};

#[test]
fn a_patch_is_exact_or_forgiven_and_unique_but_never_similar() {
    let (sandbox, path) = (sandbox(), format!("{OWN}/tea/notes/steps.md"));
    manage(&sandbox, create("tea"));
    manage(&sandbox, write("tea", "notes/steps.md", "wait 3 minutes\nstir\nsay “done”\nstir\n"));
    let of_file = |old, new, all| {
        let mut arguments = patch("tea", old, new);
        (arguments["file_path"], arguments["replace_all"]) = ("notes/steps.md".into(), Value::Bool(all));
        arguments
    };
    refused(&sandbox, of_file("wait 4 minutes", "x", false), "has no match");
    refused(&sandbox, of_file("stir", "x", false), "has 2 matches");
    assert_has(manage(&sandbox, of_file("say \"done\"", "serve", false)), "forgave typography");
    manage(&sandbox, of_file("stir", "rest", true));
    assert_eq!(sandbox.read(path), "wait 3 minutes\nrest\nserve\nrest\n");
}

#[test]
fn arguments_that_mean_something_else_change_nothing() {
    let sandbox = sandbox();
    manage(&sandbox, create("tea"));
    let nested = |category| json!({ "action": "create", "name": "x", "category": category, "content": skill("x", "y") });
    for (arguments, reason) in [
        (create("tea"), "already exists"),
        (nested("tea"), "is a skill"),
        (nested("../out"), "cannot be a category"),
        (json!({ "action": "delete", "name": "tea", "file_path": "a.md" }), "not for this action"),
        (json!({ "action": "delete", "name": "tea", "category": "other" }), "not in the category"),
        (json!({ "action": "delete", "name": "tea", "absorbed_into": "tea" }), "into itself"),
        (json!({ "action": "delete", "name": "tea", "absorbed_into": "milk" }), "no skill `milk`"),
        (json!({ "action": "delete", "name": " " }), "`name` is missing"),
        (json!({ "action": "patch", "name": "tea", "old_string": "Boil" }), "`new_string` is missing"),
        (json!({ "action": "remove_file", "name": "tea", "file_path": "SKILL.md" }), "cannot do without"),
    ] {
        refused(&sandbox, arguments, reason);
    }
    assert_eq!(list(&sandbox), "- tea: Make it.\n[1 skill]");
}

#[test]
fn what_was_deleted_comes_back_and_overwrites_nothing() {
    let sandbox = sandbox();
    let act = |action| json!({ "action": action, "name": "tea" });
    let on_file = |action| json!({ "action": action, "name": "tea", "file_path": "notes/a.md" });
    put(&sandbox, &format!("{OWN}/drinks/tea"), "First.");
    manage(&sandbox, write("tea", "notes/a.md", "old"));
    manage(&sandbox, on_file("remove_file"));
    manage(&sandbox, act("delete"));
    assert!(list(&sandbox) == "[0 skills]" && !sandbox.dir().join(OWN).join("drinks").exists());
    refused(&sandbox, json!({ "action": "restore", "name": "te" }), "these can be restored: `tea`");

    manage(&sandbox, create("tea"));
    refused(&sandbox, act("restore"), "nothing is overwritten");
    manage(&sandbox, act("delete"));
    manage(&sandbox, act("restore"));
    assert_has(list(&sandbox), "- tea: Make it.");
    manage(&sandbox, act("delete"));
    manage(&sandbox, json!({ "action": "restore", "name": "drinks/tea" }));
    assert_has(list(&sandbox), "- tea (drinks): First.");

    let file = format!("{OWN}/drinks/tea/notes/a.md");
    refused(sandbox.write(&file, "new"), on_file("restore"), "nothing is overwritten");
    std::fs::remove_file(sandbox.dir().join(&file)).unwrap();
    manage(&sandbox, on_file("restore"));
    assert_eq!(sandbox.read(&file), "old");
}

#[test]
fn a_record_of_a_newer_version_or_with_a_path_out_of_the_folder_is_left_alone() {
    let sandbox = sandbox();
    for (id, version, folder) in [("1", 2, "tea"), ("2", 1, "../kept/tea")] {
        let record = json!({ "version": version, "name": "tea", "folder": folder });
        put(
            sandbox.write(format!("{OWN}/.deleted/{id}/record.json"), record.to_string()),
            &format!("{OWN}/.deleted/{id}/kept/tea"),
            "x",
        );
    }
    refused(&sandbox, json!({ "action": "restore", "name": "tea" }), "2 more in .deleted");
}

#[tokio::test]
async fn an_edit_does_not_undo_a_change_by_hand() {
    let sandbox = sandbox();
    let session = session(&sandbox, None).await;
    let edit = json!({ "action": "edit", "name": "tea", "content": skill("tea", "Mine.") });
    said(&session, "skill_manage", create("tea")).await;
    said(&session, "skill_view", json!({ "name": "tea" })).await;
    put(&sandbox, &format!("{OWN}/tea"), "By hand.");
    assert_has(&said(&session, "skill_manage", edit.clone()).await, "has changed since");
    assert_has(&said(&session, "skill_view", json!({ "name": "tea" })).await, "By hand.");
    assert_has(&said(&session, "skill_manage", edit).await, "Wrote SKILL.md");
}

#[test]
fn a_read_sees_the_writes_before_it_in_its_batch() {
    let by_file = json!({ "path": format!("{PROJECT}/milk/SKILL.md"), "content": skill("milk", "Pour.") });
    let batch = reply(&[
        ("skill_manage", create("tea")),
        ("skill_manage", patch("tea", "Boil", "Heat")),
        ("skill_view", json!({ "name": "tea" })),
        ("write_file", by_file),
        ("skills_list", json!({})),
    ]);
    let messages = sandbox().pipe(&["exec"], batch.to_string()).exits(0).json();
    assert_has(messages[2]["content"].as_str().unwrap(), "Heat the water.");
    assert_eq!(messages[4]["content"], "- milk: Pour.\n- tea: Make it.\n[2 skills]");
}

#[test]
fn processes_side_by_side_lose_no_patch_and_create_a_name_once() {
    let sandbox = sandbox();
    manage(&sandbox, create("tea"));
    let work = |process: usize| {
        let mut contested = create("milk");
        contested["category"] = format!("c{process}").into();
        let step = |n| ("skill_manage", patch("tea", "Boil", &format!("step {process}.{n}\nBoil")));
        let calls = Vec::from_iter([("skill_manage", contested)].into_iter().chain((0..8).map(step)));
        sandbox.pipe(&["exec"], reply(&calls).to_string()).exits(0).stdout
    };
    let results = std::thread::scope(|scope| {
        [0, 1, 2, 3].map(|process| scope.spawn(move || work(process))).map(|it| it.join().unwrap()).concat()
    });
    assert_eq!(results.matches("Created the skill").count(), 1);
    assert_eq!(view(&sandbox, "tea").matches("step ").count(), 32);
    assert!(list(&sandbox).ends_with("[2 skills]"));
}

#[test]
fn a_kill_leaves_each_skill_whole_or_absent() {
    let sandbox = sandbox();
    let content = |name: &str| skill(name, "Long.") + &"text\n".repeat(2000);
    for round in 0..12 {
        let mut child = sandbox.command(&["exec"]).spawn().unwrap();
        let lines = (0..40).map(|n| format!("s{round}-{n}")).flat_map(|name| {
            let act = |action| json!({ "action": action, "name": name });
            [
                json!({ "action": "create", "name": name, "content": content(&name) }),
                act("delete"),
                act("restore"),
            ]
        });
        let input: String = lines.map(|call| format!("{}\n", reply(&[("skill_manage", call)]))).collect();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        answers.nth(2 + round % 3).unwrap().unwrap();
        std::thread::sleep(std::time::Duration::from_micros(700 * round as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        // Its second skill may have been deleted, or on its way in or out of the bin.
        if round % 3 > 0 {
            let name = format!("s{round}-1");
            sandbox.run(&["call", "skill_manage", &json!({ "action": "restore", "name": name }).to_string()]);
            assert_has(view(&sandbox, &name), "Long.");
        }
        assert_has(view(&sandbox, &format!("s{round}-0")), "Long.");
    }
    for folder in std::fs::read_dir(sandbox.dir().join(OWN)).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        assert!(name.starts_with('.') || sandbox.read(format!("{OWN}/{name}/SKILL.md")) == content(&name));
    }
    manage(sandbox.write(format!("{OWN}/.draft/SKILL.md"), "half"), create("after"));
}
