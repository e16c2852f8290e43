//! The examples in the manual work. Those in Rust are doctests.

use std::path::{Path, PathBuf};

use crate::support::Sandbox;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<(PathBuf, String)> {
    let manual = std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        manual.chain([repository().join("README.md")]).filter(|path| path.extension().unwrap() == "md");
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_configuration_in_the_manual_passes_the_check() {
    let mut checked = 0;
    for (page, text) in pages() {
        // A page's toolsets may use the tools before them.
        let sandbox = Sandbox::configured("", "");
        sandbox.write("conf/tracker.yaml", include_str!("../../examples/api/tracker.yaml"));
        for block in text.split("```yaml\n# ").skip(1).map(|rest| rest.split_once("```").unwrap().0) {
            let (file @ ("tools.yaml" | "toolsets.yaml"), example) = block.split_once('\n').unwrap() else {
                continue;
            };
            sandbox.write("conf/toolsets.yaml", "").write(format!("conf/{file}"), example);
            let run = sandbox.run(&["check", "--deny-warnings"]);
            assert_eq!(run.code, 0, "{}: {}", page.display(), run.stdout);
            checked += 1;
        }
    }
    assert!(checked >= 25);
}

#[test]
fn every_page_is_a_doctest_and_is_listed_in_the_readme() {
    for (page, _) in pages().iter().filter(|(page, _)| !page.ends_with("README.md")) {
        let name = format!("docs/{}", page.file_name().unwrap().display());
        assert!(include_str!("../../README.md").contains(&name), "{name} is not in the README");
        assert!(include_str!("../../src/manual.rs").contains(&name), "{name} is not in src/manual.rs");
    }
}

#[test]
fn the_page_on_apis_shows_the_example_whose_tests_pass() {
    let folder = repository().join("examples/api");
    for file in ["tools.yaml", "tools.test.yaml"] {
        let example = std::fs::read_to_string(folder.join(file)).unwrap();
        assert!(include_str!("../../docs/apis.md").contains(&format!("# {file}\n{example}```")), "{file}");
    }
    let run = Sandbox::new().run(&["test", "--config", folder.to_str().unwrap()]).exits(0);
    assert!(run.stdout.contains("3 passed"), "{}", run.stdout);
}

#[test]
fn the_readme_opens_with_the_example_that_is_built() {
    let (_, code) = include_str!("../../examples/convert.rs").split_once("\n\n").unwrap();
    assert!(include_str!("../../README.md").contains(code));
}

#[test]
fn the_readmes_reply_is_answered() {
    let sandbox = Sandbox::new();
    sandbox.write("LICENSE-MIT", include_str!("../../LICENSE-MIT"));
    let messages =
        sandbox.pipe(&["exec"], include_str!("../../examples/replies/openai.json")).exits(0).json();
    assert!(messages[0]["content"].as_str().unwrap().contains("MIT License"), "{messages}");
    assert!(messages[1]["content"].as_str().unwrap().contains("did you mean `read_file`?"), "{messages}");
}

#[test]
fn the_example_layers_and_the_embedded_files_pass_the_check() {
    let folder = |name: &str| format!("--config={}", repository().join(name).display());
    let (own, base, prod) = (folder(""), folder("examples/config/base"), folder("examples/config/prod"));
    for folders in [&[&*own][..], &[&base], &[&base, &prod]] {
        Sandbox::new().run(&[&["check", "--deny-warnings"], folders].concat()).exits(0);
    }
}

#[test]
fn the_manual_lists_every_code() {
    let rows: Vec<_> =
        toolrack::Code::ALL.iter().map(|code| format!("| `{code}` | {} |\n", code.summary())).collect();
    let table = format!("|---|---|\n{}\n", rows.concat());
    assert!(include_str!("../../docs/check.md").contains(&table), "docs/check.md should have:\n{table}");
}
