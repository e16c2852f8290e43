use std::cell::RefCell;
use std::io;

use super::Fixture;
use crate::Approval::{Allow, Ask};
use crate::tools::created::Created;
use crate::tools::shell::{JudgeEnv, Judgement, judge};

impl Fixture {
    /// The judgement on `command`, and the programs that were started for it.
    fn observed(&self, command: &str, lacks_sandbox: bool) -> (Judgement, Vec<String>) {
        let started = RefCell::new(Vec::new());
        let env = JudgeEnv {
            workspace: &self.workspace,
            rules: &self.rules,
            created: &Created::default(),
            inspect: &|program, _, _| {
                started.borrow_mut().push(program.to_owned());
                Err(io::ErrorKind::NotFound.into())
            },
            lacks_sandbox,
            is_typed: false,
        };
        let judgement = judge(command, &self.workspace.root, env);
        (judgement, started.take())
    }
}

#[test]
fn a_command_that_destroys_nothing_starts_no_program() {
    let fixture = Fixture::new();
    std::fs::create_dir(fixture.workspace.root.join(".git")).unwrap();
    std::fs::write(fixture.workspace.root.join("notes"), "").unwrap();
    let looking =
        ["true", "ls", "cat * | wc 2>/dev/null", "cargo test", "git status", "find . -exec grep a {} +"];
    let writing =
        ["make > new", "echo a >> notes", "sed -i s/a/b/ notes", "mv notes new", "git checkout -b new"];
    for command in looking.iter().chain(&writing) {
        let (judgement, started) = fixture.observed(command, false);
        assert!(started.is_empty(), "{command}");
        assert_eq!(judgement.plan.surveyed.is_some(), writing.contains(command), "{command}");
    }
    let (judgement, started) = fixture.observed("rm notes", false);
    assert!(judgement.verdict.reason().ends_with("`git` is not on the PATH"));
    assert!(started.contains(&"git".into()));
}

#[test]
fn with_no_sandbox_only_what_the_rules_can_see_runs_unasked() {
    let fixture = Fixture::new();
    for command in [
        "ls -la && echo a > b; cat b | sort | head",
        "git status; git -C sub diff; git log -3; git add -A",
        "for f in *.txt; do wc -l \"$f\"; done",
        "sed -n '1,5p;/ew/d' a; sed -i 's|we|ew|g' a",
        "timeout 5 env A=1 /bin/ls",
        "bash -c 'mkdir a && cp b a'",
        "find . -name a -exec grep b {} +",
        "f() { pwd; }; f",
    ] {
        assert_eq!(fixture.observed(command, true).0.verdict.approval(), Allow, "{command}");
    }
    for command in [
        "./build.sh",
        "./build.sh --help",
        "./ls",
        "sh build.sh",
        "source env.sh",
        "frobnicate",
        "make",
        "cargo test",
        "npx ls",
        "python3 -c 'print(1)'",
        "awk 1 a",
        "sed 'w ../a' b",
        "sed 's/a/b/w ../a' b",
        "sed -f edit.sed a",
        "sort --compress-program=./a b",
        "git commit -m a",
        "git -c a=b status",
        "echo $(./a)",
        "ls | xargs ./a",
        "find . -exec ./a {} +",
        "bash -c make",
        "export PATH=$PWD/bin:$PATH",
        "GIT_CONFIG_GLOBAL=a git status",
        "read PATH",
        "(make() { :; }); make",
        "make() { :; }; env make",
    ] {
        let verdict = fixture.observed(command, true).0.verdict;
        assert_eq!(verdict.approval(), Ask, "{command}");
        assert!(verdict.reason().contains("`workspace: { sandbox: off }`"), "{command}");
        assert_eq!(fixture.approval(command), Allow, "{command}");
    }
}
