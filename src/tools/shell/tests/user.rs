use super::Place;
use crate::Approval::{Allow, Ask, Deny};
use crate::engine::ext::Commands;
use crate::tools::shell::flaw_in_rule;

fn place(allow: &[&str], ask: &[&str], deny: &[&str]) -> Place {
    let list = |rules: &[&str]| rules.iter().map(ToString::to_string).collect();
    Place { rules: Commands { allow: list(allow), ask: list(ask), deny: list(deny) }, ..Place::new() }
}

#[test]
fn the_longer_of_an_allow_and_an_ask_wins() {
    let place = place(&["cargo test"], &["cargo"], &[]);
    place.expect(Allow, &["cargo test", "RUST_LOG=debug cargo test -q", "timeout 60 cargo test"]);
    place.expect(Ask, &["cargo build", "./cargo test", "PATH=x cargo test", "cargo test; rm -r src"]);
}

#[test]
fn an_allow_lifts_an_ask_for_its_own_command_only() {
    let place = place(&["rm", "git reset"], &[], &[]);
    place.expect(Allow, &["rm -rf build", "sh -c 'git reset --hard'"]);
    place.expect(
        Ask,
        &["rm a > ../b", "rm $(git clean -f)", "sudo rm a", "env PATH=. rm a", "export PATH=.; rm a"],
    );
    place.expect(Deny, &["rm -rf /"]);
}

#[test]
fn ask_and_deny_see_through_paths_wrappers_and_options() {
    let place = place(
        &["terraform destroy -target x"],
        &["git push"],
        &["terraform destroy", "make clean", "ls -la"],
    );
    place.expect(Ask, &["git -C x push", "/usr/bin/git push", "make $goal", "echo a | xargs make"]);
    place.expect(
        Deny,
        &["terraform -chdir=x destroy", "terraform destroy -target x", "env make -j 4 clean", "ls -a -l"],
    );
    place.expect(Allow, &["git commit -m push", "terraform plan", "make test", "ls -l"]);
}

#[test]
fn an_entry_that_could_never_match_is_flawed() {
    for rule in ["", " ", "git *", "a && b", "a > b", "$X", "A=1 make", "git commit -m 'x'"] {
        assert!(flaw_in_rule(rule).is_some(), "{rule}");
    }
    assert_eq!(flaw_in_rule("./deploy.sh --env=test"), None);
}
