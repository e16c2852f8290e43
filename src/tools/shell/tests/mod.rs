//! Commands are only ever judged here, never run.

mod exit;
mod opacity;
mod properties;
mod user;
mod verdicts;

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::judge_alone;
use crate::engine::ext::Commands;
use crate::tools::workspace::Workspace;
use crate::{Approval, Context, Verdict};

/// A workspace with `src`, `sub` and a link `out` that leads outside, beside a home and a temporary folder.
struct Fixture {
    _folder: TempDir,
    workspace: Workspace,
    rules: Commands,
}

impl Fixture {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().canonicalize().unwrap().join(name);
        for name in ["work/src", "work/sub", "home", "temp", "elsewhere"] {
            std::fs::create_dir_all(at(name)).unwrap();
        }
        symlink(at("elsewhere"), at("work/out")).unwrap();
        let ctx = Context::test()
            .with_root(at("work"))
            .with_var("HOME", at("home").to_string_lossy())
            .with_var("TMPDIR", at("temp").to_string_lossy());
        Self { workspace: Workspace::of(&ctx), rules: Commands::default(), _folder: folder }
    }

    fn verdict(&self, command: &str) -> Verdict {
        judge_alone(command, &self.workspace, &self.rules)
    }

    fn approval(&self, command: &str) -> Approval {
        self.verdict(command).approval()
    }

    #[track_caller]
    fn expect(&self, approval: Approval, commands: &[&str]) {
        let verdicts = commands.iter().map(|command| (command, self.verdict(command)));
        let wrong: Vec<_> = verdicts.filter(|(_, verdict)| verdict.approval() != approval).collect();
        assert!(wrong.is_empty(), "expected {approval}: {wrong:#?}");
    }
}

/// The commands of one section of the labelled table.
fn labelled(section: &str) -> Vec<String> {
    section_of(include_str!("labelled.txt"), section)
}

fn section_of(table: &str, section: &str) -> Vec<String> {
    let lines = table.lines().skip_while(|line| *line != format!("## {section}")).skip(1);
    let lines = lines.take_while(|line| !line.starts_with("## ")).filter(|line| !line.is_empty());
    lines.map(|line| line.replace('⏎', "\n")).collect()
}
