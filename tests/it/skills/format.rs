//! Reading leniently, and writing strictly.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::support::{assert_has, seeded};

#[test]
fn an_unquoted_colon_loads_with_a_warning() {
    let sandbox = sandbox();
    put(&sandbox, &format!("{PROJECT}/tea"), "Tea guide: green and black");
    put(&sandbox, &format!("{PROJECT}/wrapped"), "Use it\n  when: asked\nlicense: |\n  a: b: c");
    let listed = list(&sandbox);
    assert_has(
        &listed,
        "- tea: Tea guide: green and black\n  Warning: the value of `description` needs quotes",
    );
    assert_has(&listed, "- wrapped: Use it when: asked\n  Warning: the value of `description` needs");
    assert_has(view(&sandbox, "tea"), "needs quotes");
}

#[test]
fn text_that_yaml_would_cut_or_refuse_is_read_whole_and_saved_in_quotes() {
    let (sandbox, folder) = (sandbox(), format!("{OWN}/tea"));
    for text in ["Pick colour #12 now", "[WIP] Make tea", "\"Fast\" tea", "`git` helper"] {
        put(&sandbox, &folder, text);
        assert_has(
            list(&sandbox),
            &format!("- tea: {text}\n  Warning: the value of `description` needs quotes"),
        );
        manage(&sandbox, patch("tea", "Boil", "Heat"));
        assert_eq!(list(&sandbox), format!("- tea: {text}\n[1 skill]"));
    }
    put(&sandbox, &folder, "Make tea # a comment\nlicense: 'MIT' #1");
    assert_eq!(list(&sandbox), "- tea: Make tea\n[1 skill]");
    put(&sandbox, &folder, "Make tea\nargument-hint: [kind] [cups]\nplatforms: [linux, macos]");
    assert_has(list(&sandbox), "- tea: Make tea\n  Warning: the value of `argument-hint` needs quotes");
}

#[test]
fn a_skill_saved_on_windows_reads_like_a_clean_one_and_is_saved_as_utf8() {
    let (sandbox, path) = (sandbox(), format!("{OWN}/tea/SKILL.md"));
    let clean = skill("tea", "Blå te, très bon à goûter.");
    sandbox.write(&path, &clean);
    let expected = (list(&sandbox), view(&sandbox, "tea"));
    let crlf = clean.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(unit));
    let latin = Vec::from_iter(crlf.chars().map(|c| c as u8));
    for bytes in [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), latin] {
        sandbox.write(&path, bytes);
        assert_eq!((list(&sandbox), view(&sandbox, "tea")), expected);
        assert_has(manage(&sandbox, patch("tea", "Boil", "Heat")), "now plain UTF-8");
        assert_eq!(sandbox.read(&path), crlf.replace("Boil", "Heat"));
    }
}

#[test]
fn a_skill_that_cannot_be_read_has_its_reason_and_can_be_repaired() {
    let sandbox = sandbox();
    let flawed: [(&[u8], &str); 5] = [
        (b"# Tea\n", "it has no front matter"),
        (b"---\nname: tea\n", "is not closed"),
        (b"---\nname: tea\n---\nx", "has no description"),
        (b"\n---\ndescription: a\ndescription: b\n---\nx", "line 4: the key `description` is given twice"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a binary file"),
    ];
    for (bytes, reason) in flawed {
        assert_has(list(sandbox.write(format!("{OWN}/tea/SKILL.md"), bytes)), reason);
        manage(&sandbox, json!({ "action": "edit", "name": "tea", "content": skill("tea", "Mended.") }));
        assert_eq!(list(&sandbox), "- tea: Mended.\n[1 skill]");
    }
}

#[test]
fn what_can_be_made_valid_is_and_the_result_says_how() {
    let (sandbox, path) = (sandbox(), format!("{OWN}/tea/SKILL.md"));
    let content = "---\ndescription: Guide: green --- black\nversion: 1.10 # bump it\ntags: [a, b]\n\
        allowed-tools: [Read, Grep]\nmetadata:\n  hermes:\n    related_skills: [milk]\n---\nBoil.\n";
    let report = manage(&sandbox, json!({ "action": "create", "name": "tea", "content": content }));
    for change in ["`description` in quotes", "added `name`", "moved `version`, `tags` under `metadata`"] {
        assert_has(&report, change);
    }
    let expected = r#"---
# bump it
name: tea
description: "Guide: green --\u002d black"
allowed-tools: Read Grep
metadata:
  hermes: "{\"related_skills\":[\"milk\"]}"
  version: "1.10"
  tags: "[\"a\",\"b\"]"
---
Boil.
"#;
    assert_eq!(sandbox.read(&path), expected);
    assert_eq!(list(&sandbox), "- tea: Guide: green --- black\n[1 skill]");

    let valid = "---\ndescription: >\n  Folded\n  text.\n# why\nname: 'tea'\n---\n\nBoil.";
    manage(&sandbox, json!({ "action": "edit", "name": "tea", "content": valid }));
    assert_eq!(sandbox.read(&path), valid);
}

#[test]
fn what_cannot_be_made_valid_is_refused_with_the_fix_by_every_action() {
    let sandbox = sandbox();
    manage(&sandbox, create("tea"));
    for (content, fix) in [
        (skill("other", "x"), "write `name: "),
        ("---\ndescription: x\n---\n\n".to_owned(), "no instructions"),
        (format!("---\ndescription: {}\n---\nx", "é".repeat(1025)), "shorten it to 1024"),
        ("---\ndescription: x\nv: 1\nmetadata: { v: 2 }\n---\nx".to_owned(), "keep only the one"),
        (format!("---\ndescription: x\n---\n{}", "x".repeat(1 << 20)), "split it"),
    ] {
        refused(&sandbox, json!({ "action": "create", "name": "new", "content": content }), fix);
        refused(&sandbox, json!({ "action": "edit", "name": "tea", "content": content }), fix);
        refused(&sandbox, write("tea", "./skill.md", &content), fix);
    }
    refused(&sandbox, patch("tea", "description:", "summary:"), "no description");
    for name in ["Tea", "a--b", "-a", "a_b", "../up", &"a".repeat(65)] {
        refused(&sandbox, create(name), "cannot be a skill's name");
    }
    assert_eq!(list(&sandbox), "- tea: Make it.\n[1 skill]");
    assert_eq!(sandbox.read(format!("{OWN}/tea/SKILL.md")), skill("tea", "Make it."));
}

/// Tries to create skills from seeded scraps of YAML, and gives the names of those that were saved.
async fn create_from_scraps(sandbox: &Sandbox, cases: u32) -> Vec<String> {
    let scraps = [
        "word",
        "word",
        "blå",
        " ",
        " ",
        ": ",
        ":",
        " #",
        "---",
        "...",
        "'",
        "\"",
        "\\",
        "\n  ",
        "\n",
        "[a, b]",
        "{a: b}",
        "&x ",
        "*x",
        "!!str ",
        "|\n  ",
        ">-\n  ",
        "\t",
        "\u{85}",
        "\u{2028}",
        "\u{1f}",
        "\u{a0}",
        "\r",
        "- ",
        "=",
        "~",
        "12",
        "<<",
        "? ",
        "%",
        "@",
        "🍵",
        "\n  k: v",
        "\"a\\tb\"",
        "''",
        ",",
        "\n\n",
    ];
    let keys =
        ["license", "compatibility", "allowed-tools", "metadata", "tags", "metadata:\n  key", "\"<<\"", "7"];
    let value =
        || prop::collection::vec(prop::sample::select(scraps.to_vec()), 0..5).prop_map(|it| it.concat());
    let front = (value(), prop::collection::vec((prop::sample::select(keys.to_vec()), value()), 0..3));
    let (mut runner, session) = (TestRunner::new(seeded(cases)), session(sandbox, None).await);
    let mut saved = Vec::new();
    for case in 0..cases {
        let (description, more) = front.new_tree(&mut runner).unwrap().current();
        let more: String = more.iter().map(|(key, value)| format!("\n{key}: {value}")).collect();
        let (name, lead) = (format!("s{case}"), if case % 2 == 0 { "Text" } else { "" });
        let content = skill(&name, &format!("{lead}{description}{more}"));
        let arguments = json!({ "action": "create", "name": name, "content": content });
        let report = said(&session, "skill_manage", arguments).await;
        if report.starts_with("Created") {
            // Out of the way, so that each case costs the same.
            let [from, to] = [OWN, "saved"].map(|folder| sandbox.dir().join(folder).join(&name));
            std::fs::create_dir_all(to.parent().unwrap()).unwrap();
            std::fs::rename(from, to).unwrap();
            saved.push(name);
        } else {
            assert_has(&report, "nothing was changed");
        }
    }
    assert!(saved.len() * 4 > cases as usize, "only {} were saved", saved.len());
    saved
}

#[tokio::test]
async fn whatever_is_saved_reads_back_without_a_warning() {
    let sandbox = configured("tools: { skills_list: { settings: { folders: [saved] } } }");
    let saved = create_from_scraps(&sandbox, 150).await;
    let listed = list(&sandbox);
    assert!(
        !listed.contains("Warning") && listed.ends_with(&format!("[{} skills]", saved.len())),
        "{listed}"
    );
}

#[tokio::test]
#[ignore = "needs TOOLRACK_TEST_PYTHON with skills-ref"]
async fn whatever_is_saved_passes_the_reference_validator() {
    const VALIDATE: &str = "import pathlib, sys, skills_ref
for folder in map(pathlib.Path, sys.argv[1:]):
    try:
        errors = skills_ref.validate(folder)
    except Exception as error:
        errors = [error]
    print((folder.name, errors, (folder / 'SKILL.md').read_bytes()) if errors else 'valid')";
    let (sandbox, python) = (sandbox(), std::env::var("TOOLRACK_TEST_PYTHON").unwrap());
    let saved = create_from_scraps(&sandbox, 3000).await;
    let mut validate = sandbox.program(&python, &["-c", VALIDATE]);
    let run = crate::support::Run::from(
        validate.args(saved.iter().map(|it| format!("saved/{it}"))).output().unwrap(),
    );
    let verdicts = run.exits(0).stdout;
    assert_eq!(Vec::from_iter(verdicts.lines().filter(|line| *line != "valid")), [""; 0]);
    assert_eq!(verdicts.lines().count(), saved.len());

    let hermes =
        "\u{feff}---\r\nname: tea\r\ndescription: Tea: hot\r\nplatforms: [linux]\r\n---\r\nBoil.\r\n";
    manage(sandbox.write(format!("{OWN}/tea/SKILL.md"), hermes), patch("tea", "Boil", "Heat"));
    let command = Path::new(&python).with_file_name("agentskills");
    let run = sandbox.program(command.to_str().unwrap(), &["validate", &format!("{OWN}/tea")]).output();
    crate::support::Run::from(run.unwrap()).exits(0);
}
