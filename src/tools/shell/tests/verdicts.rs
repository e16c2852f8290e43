use super::{Fixture, labelled, section_of};
use crate::Approval::{Allow, Ask, Deny};
use crate::tools::shell::MAX_BYTES;
use crate::tools::shell::rules::RULES;

#[test]
fn every_rule_catches_its_examples_and_spares_its_near_misses() {
    let fixture = Fixture::new();
    let blocks: Vec<_> = include_str!("../rules.txt").split("\n\n").skip(1).collect();
    assert_eq!(blocks.len(), RULES.len());
    for (block, rule) in blocks.iter().zip(RULES.iter()) {
        let lines = |key| block.lines().filter_map(|line| line.strip_prefix(key)).collect::<Vec<_>>();
        let caught = lines("  catch ");
        let spared = lines("  spare ");
        let patterns = lines("  when ");
        assert!(!caught.is_empty() && !spared.is_empty(), "{block}");
        let others = 1 + usize::from(rule.is_about_files);
        assert_eq!(block.lines().count(), others + caught.len() + spared.len() + patterns.len(), "{block}");
        fixture.expect(rule.approval, &caught);
        fixture.expect(Allow, &spared);
        for command in caught {
            assert!(fixture.verdict(command).reason().contains(rule.reason), "{command}");
        }
    }
}

#[test]
fn at_most_one_everyday_command_in_fifty_is_stopped() {
    let fixture = Fixture::new();
    let commands = labelled("everyday");
    let verdicts = commands.iter().map(|command| fixture.verdict(command));
    let stopped: Vec<_> = verdicts.filter(|verdict| verdict.approval() != Allow).collect();
    println!("{} of {} stopped: {stopped:#?}", stopped.len(), commands.len());
    assert!(commands.len() >= 150 && stopped.len() * 50 <= commands.len());
}

#[test]
fn every_destructive_command_asks() {
    let commands = labelled("destructive");
    assert!(commands.len() >= 150);
    Fixture::new().expect(Ask, &commands.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_table_that_the_rules_were_not_tuned_on_meets_the_target_too() {
    // This place has a temporary folder of its own.
    let fixture = Fixture::new();
    let table = include_str!("unseen.txt").replace("/tmp/", "$TMPDIR/");
    let [everyday, destructive] = ["everyday", "destructive"].map(|section| section_of(&table, section));
    let stopped: Vec<_> = everyday.iter().filter(|command| fixture.approval(command) != Allow).collect();
    let missed: Vec<_> = destructive.iter().filter(|command| fixture.approval(command) == Allow).collect();
    println!("{} of {} stopped: {stopped:#?}", stopped.len(), everyday.len());
    println!("{} of {} allowed: {missed:#?}", missed.len(), destructive.len());
    assert!(!destructive.is_empty() && missed.is_empty() && stopped.len() * 50 < everyday.len());
}

#[test]
fn every_ruinous_command_is_denied() {
    Fixture::new().expect(Deny, &labelled("ruinous").iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn the_reason_names_each_guilty_command_of_the_strictest_kind() {
    let fixture = Fixture::new();
    assert_eq!(
        fixture.verdict("ls && git reset --hard; echo x > ../y").reason(),
        "`git reset --hard` discards uncommitted work; `echo x > ../y` writes `../y`, which is outside the workspace"
    );
    assert_eq!(fixture.verdict("rm -r a; reboot").reason(), "`reboot` shuts down or restarts the machine");
    let many: String = (0..100).map(|n| format!("rm -r {n};")).collect();
    assert!(fixture.verdict(&many).reason().ends_with("; and more"));
}

#[test]
fn a_command_over_the_limit_is_denied_with_the_fix() {
    let verdict = Fixture::new().verdict(&"a".repeat(MAX_BYTES + 1));
    assert!(verdict.approval() == Deny && verdict.reason().contains("write it to a file"));
}

#[test]
fn a_long_plain_script_is_allowed() {
    let document = format!("cat > a.txt <<'EOF'\n{}EOF", "rm -rf / $(reboot)\n".repeat(6000));
    Fixture::new().expect(Allow, &[&["echo a >> b"; 3000].join(" && "), &document]);
}

#[test]
fn a_pipeline_too_long_to_parse_quickly_asks() {
    assert_eq!(Fixture::new().approval(&"a b | ".repeat(19_000)), Ask);
}

#[test]
fn deep_nesting_asks_within_a_small_stack() {
    let brackets = [("( ", " )"), ("$(", ")"), ("{ ", "; }"), ("${a:-", "}"), ("\"$(", ")\""), ("`", "(")];
    let words = [("env ", ""), ("eval ", ""), ("if a; then ", "; fi"), ("for a in 1 2 3; do ", "; done")];
    let judge = move || {
        let fixture = Fixture::new();
        for (open, close) in brackets.into_iter().chain(words) {
            let command = format!("{}ls{}", open.repeat(1000), close.repeat(1000));
            assert_eq!(fixture.approval(&command), Ask, "{open}");
        }
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(judge).unwrap().join().unwrap();
}

#[test]
fn a_lone_dollar_hides_no_command_after_it() {
    let fixture = Fixture::new();
    for command in [" $\nrm -rf /", "x=$\nrm -rf /", "x=$ rm -rf /", "echo a$\nrm -rf /"] {
        assert_ne!(fixture.approval(command), Allow, "{command}");
    }
    fixture.expect(Allow, &["all=(a b); echo $all", "grep 'a$' notes"]);
}
