//! Which skills a session sees, and how they are shown.

use super::*;
use crate::support::assert_has;

#[test]
fn the_first_folder_wins_and_the_shadowed_are_listed_and_checked() {
    let sandbox = configured("tools: { skills_list: { settings: { folders: [~/team, gone] } } }");
    let folders = [PROJECT, OWN, HOME, "../team"];
    for (rank, folder) in folders.iter().enumerate() {
        put(&sandbox, &format!("{folder}/drinks/hot/tea"), &format!("Rank {rank}."));
    }
    sandbox.write(format!("{OWN}/broken/SKILL.md"), "---\nname: broken\ndescription: [open\n---\nx");
    let report = sandbox.run(&["check", "--format", "json"]).exits(0).json();
    let warnings = report["diagnostics"].to_string();
    for text in [&list(&sandbox), &warnings] {
        assert_eq!(text.matches("is shadowed by").count(), 3, "{text}");
        assert_has(text, "broken cannot be read, since its front matter fails at line");
        assert_has(text, "gone cannot be read: no such file");
    }
    let shadowed = sandbox.dir().with_file_name("team/drinks/hot/tea");
    assert_has(view(&sandbox, shadowed.to_str().unwrap()), "Rank 3.");
    for (rank, folder) in folders.iter().enumerate() {
        assert_has(list(&sandbox), &format!("- tea (drinks/hot): Rank {rank}.\n"));
        assert_has(view(&sandbox, "drinks/hot/tea"), &format!("Rank {rank}."));
        std::fs::remove_dir_all(sandbox.dir().join(folder).join("drinks")).unwrap();
    }
    sandbox.write("conf/tools.yaml", "tools: { skills_list: { enabled: false } }");
    sandbox.run(&["check"]).exits(0).stdout.lines().for_each(|line| assert!(!line.contains("broken")));
}

#[test]
fn a_main_file_with_a_slip_in_its_name_is_listed_and_checked() {
    let sandbox = sandbox();
    sandbox.write(format!("{PROJECT}/tea/SKILL.md.txt"), skill("tea", "From Notepad."));
    sandbox.write(format!("{PROJECT}/toast/Skills.md"), skill("toast", "Brown."));
    sandbox.write(format!("{PROJECT}/drinks/README.md"), "About these.");
    for text in [list(&sandbox), sandbox.run(&["check", "--format", "json"]).exits(0).stdout] {
        assert_has(&text, "tea/SKILL.md.txt is not used");
        assert_eq!(text.matches("call it SKILL.md").count(), 2, "{text}");
    }
}

#[test]
fn a_wrong_name_or_category_gets_the_right_ones() {
    let sandbox = sandbox();
    assert_eq!(list(&sandbox), "[0 skills]");
    put(&sandbox, &format!("{OWN}/drinks/coffee"), "Grind.");
    put(&sandbox, &format!("{OWN}/toast"), "Brown.");
    let of = |status, category| ends(status, &sandbox, "skills_list", json!({ "category": category }));
    assert_eq!(of("ok", "drinks"), "- coffee (drinks): Grind.\n[1 skill]");
    assert_has(of("error", "drink"), "the categories are `drinks`");
    assert_has(ends("error", &sandbox, "skill_view", json!({ "name": "cofee" })), "did you mean `coffee`?");
}

#[test]
fn a_linked_skill_is_found_once_and_cycles_and_depths_end() {
    let sandbox = sandbox();
    put(&sandbox, "../elsewhere/tea", "Linked.");
    link(&sandbox, &format!("{PROJECT}/tea"), "../../../elsewhere/tea");
    link(&sandbox, &format!("{OWN}/tea"), "../../elsewhere/tea");
    link(&sandbox, &format!("{PROJECT}/a/up"), "..");
    link(&sandbox, &format!("{PROJECT}/knot"), "knot");
    put(&sandbox, &format!("{PROJECT}/{}deep", "d/".repeat(9)), "Too deep.");
    let listed = list(&sandbox);
    assert!(listed.starts_with("- tea: Linked.\nNot used: "), "{listed}");
    assert_has(&listed, "knot leads nowhere");
    assert_has(&listed, "over 8 levels down");
    assert_has(&listed, "[1 skill, and 2 problems from offset=1]");
}

#[tokio::test]
async fn the_index_fits_its_budget_and_says_how_to_get_the_rest() {
    let sandbox = sandbox();
    assert_eq!(session(&sandbox, None).await.briefing(), "");
    put(&sandbox, &format!("{PROJECT}/tea"), "|\n  Two\n  lines.");
    sandbox.write(format!("{OWN}/paint/SKILL.md"), "---\ndescription: Draw.\nplatforms: [windows]\n---\nx");
    assert!(session(&sandbox, None).await.briefing().ends_with("follow it.\n- tea: Two lines."));
    assert_has(list(&sandbox), "it is only for windows");
    (0..200).for_each(|n| put(&sandbox, &format!("{OWN}/s{n}"), &"word ".repeat(100)));
    let index = session(&sandbox, None).await.briefing().to_owned();
    assert!(index.len() <= 8000 && index.contains("- tea: "), "{index}");
    assert_has(&index, &format!("[{} more: skills_list", 201 - index.matches("\n- ").count()));
}

/// The pages of a result, without their footers.
async fn pages(session: &Session, tool: &str, mut arguments: Value) -> Vec<String> {
    let mut pages = Vec::new();
    loop {
        let page = said(session, tool, arguments.clone()).await;
        assert!(page.len() <= 1000, "{page}");
        let Some((_, next)) = page.rsplit_once("continue with offset=") else {
            return [pages, vec![page]].concat();
        };
        arguments["offset"] = next.trim_end_matches(']').parse::<u64>().unwrap().into();
        pages.push(page.rsplit_once("\n[").unwrap().0.to_owned());
    }
}

#[tokio::test]
async fn pages_add_up_to_the_whole_and_split_no_secret() {
    let sandbox = configured("defaults: { max_output: 1000 }");
    (0..150).for_each(|n| put(&sandbox, &format!("{OWN}/s{n:03}"), "Short."));
    let text = "blå hunter2-hunter2 ".repeat(300) + &"\nline".repeat(500);
    sandbox.write(format!("{OWN}/s000/long.md"), &text);
    let session = session(&sandbox, None).await;
    let listed = pages(&session, "skills_list", json!({})).await.join("\n");
    assert_eq!(listed, (0..150).map(|n| format!("- s{n:03}: Short.\n")).collect::<String>() + "[150 skills]");
    let read =
        pages(&session, "skill_view", json!({ "name": "s000", "file_path": "long.md" })).await.concat();
    let mask = read.split("blå").nth(1).unwrap().trim();
    assert!(!mask.contains("hunter2"));
    assert_eq!(read, text.replace("hunter2-hunter2", mask));
    assert_has(&said(&session, "skill_manage", write("s000", "copy.md", &read)).await, "only hides a secret");
}

#[test]
fn a_skill_names_its_files_and_a_binary_one_gives_its_size() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{OWN}/tea"), "Brew.");
    sandbox.write(format!("{OWN}/tea/assets/cup.png"), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    let file =
        |status, path| ends(status, &sandbox, "skill_view", json!({ "name": "tea", "file_path": path }));
    assert_has(view(&sandbox, "tea"), "for file_path: assets/cup.png.]\n---\nname: tea");
    assert_has(file("ok", "assets/cup.png"), "of 16 bytes");
    assert_eq!(file("ok", "."), "SKILL.md\nassets/cup.png");
    assert_has(file("error", "cup.png"), "it has SKILL.md, assets/cup.png");
}
