use super::Fixture;
use crate::Approval::{Allow, Ask, Deny};
use crate::engine::ext::Commands;
use crate::tools::shell::flaw_in_rule;

fn fixture(allow: &[&str], ask: &[&str], deny: &[&str]) -> Fixture {
    let list = |rules: &[&str]| rules.iter().map(ToString::to_string).collect();
    Fixture { rules: Commands { allow: list(allow), ask: list(ask), deny: list(deny) }, ..Fixture::new() }
}

#[test]
fn the_longer_of_an_allow_and_an_ask_wins() {
    let fixture = fixture(&["cargo test"], &["cargo"], &[]);
    fixture.expect(Allow, &["cargo test", "RUST_LOG=debug cargo test -q", "timeout 60 cargo test"]);
    fixture.expect(Ask, &["cargo build", "./cargo test", "PATH=x cargo test", "cargo test; rm -r src"]);
}

#[test]
fn an_allow_lifts_an_ask_for_its_own_command_only() {
    let fixture = fixture(&["rm", "git reset"], &[], &[]);
    fixture.expect(Allow, &["rm -rf build", "sh -c 'git reset --hard'"]);
    fixture.expect(Ask, &["rm a > ../b", "rm $(git clean -f)", "sudo rm a"]);
    fixture.expect(Ask, &["env PATH=. rm a", "export PATH=.; rm a"]);
    fixture.expect(Deny, &["rm -rf /"]);
}

#[test]
fn ask_and_deny_see_through_paths_wrappers_and_options() {
    let denied = ["terraform destroy", "make clean", "ls -la"];
    let fixture = fixture(&["terraform destroy -target x"], &["git push"], &denied);
    fixture.expect(Ask, &["git -C x push", "/usr/bin/git push", "make $goal", "echo a | xargs make"]);
    fixture.expect(Deny, &["terraform -chdir=x destroy", "terraform destroy -target x"]);
    fixture.expect(Deny, &["env make -j 4 clean", "ls -a -l"]);
    fixture.expect(Allow, &["git commit -m push", "terraform plan", "make test", "ls -l"]);
}

#[test]
fn an_entry_that_could_never_match_is_flawed() {
    for rule in ["", " ", "git *", "a && b", "a > b", "$X", "A=1 make", "git commit -m 'x'"] {
        assert!(flaw_in_rule(rule).is_some(), "{rule}");
    }
    assert_eq!(flaw_in_rule("./deploy.sh --env=test"), None);
}
