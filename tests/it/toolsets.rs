//! Toolset resolution, against a plain reading of its rules.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::subsequence;
use serde_json::{Map, Value, json};
use toolrack::{Rack, Tool};

use crate::support::{Sandbox, offered};

/// Each tool, with its home.
const TOOLS: [(&str, &str); 5] =
    [("a_x", "s0"), ("a_y", "s1"), ("b_x", "s1"), ("b_y", "default"), ("c", "default")];
const PATTERNS: [&str; 8] = ["a_x", "a_y", "b_x", "b_y", "c", "a_*", "*_y", "*"];
const SETS: [&str; 4] = ["s0", "s1", "s2", "s3"];

#[derive(Debug, Clone)]
struct Rules {
    tools: Option<Vec<&'static str>>,
    includes: Vec<&'static str>,
    exclude: Vec<&'static str>,
    is_gated: bool,
}

/// A toolset includes only earlier ones, so there is no cycle.
fn rules(index: usize) -> impl Strategy<Value = Rules> {
    let patterns = |most| subsequence(&PATTERNS[..], 0..=most);
    (
        prop::option::of(patterns(3)),
        subsequence(&SETS[..index], 0..=index),
        patterns(1),
        prop::bool::weighted(0.2),
    )
        .prop_map(|(tools, includes, exclude, is_gated)| Rules { tools, includes, exclude, is_gated })
}

fn holds(all: &[Rules], set: &str, tool: (&str, &str), obey_gates: bool) -> bool {
    let fits = |pattern: &&str| {
        pattern
            .split_once('*')
            .map_or(*pattern == tool.0, |(start, end)| tool.0.starts_with(start) && tool.0.ends_with(end))
    };
    let rules = &all[SETS.iter().position(|name| *name == set).unwrap()];
    let own = rules.tools.as_ref().map_or(tool.1 == set, |patterns| patterns.iter().any(fits));
    let included = rules.includes.iter().any(|inner| holds(all, inner, tool, obey_gates));
    (own || included) && !rules.exclude.iter().any(fits) && !(obey_gates && rules.is_gated)
}

proptest! {
    #![proptest_config(crate::support::seeded(200))]

    #[test]
    fn a_session_is_offered_its_toolsets_less_what_is_disabled_or_unavailable(
        all in [rules(0), rules(1), rules(2), rules(3)],
        chosen in subsequence(&SETS[..], 0..=3),
        disabled in subsequence(vec!["s0", "s3", "c"], 0..=1),
    ) {
        let entry = |rules: &Rules| {
            let gate = if rules.is_gated { json!(["TOOLRACK_TEST_UNSET"]) } else { json!([]) };
            json!({ "tools": rules.tools, "includes": rules.includes, "exclude": rules.exclude, "requires_env": gate })
        };
        let toolsets: Map<String, Value> = SETS.iter().zip(&all).rev().map(|(name, rules)| ((*name).to_owned(), entry(rules))).collect();
        let sandbox = Sandbox::configured("", &json!({ "toolsets": toolsets }).to_string());
        let rack = TOOLS.iter().fold(Rack::builder(), |rack, (name, home)| {
            rack.tool(Tool::new(*name, "A tool.", json!({}), async |_, _| Ok(())).toolset(home))
        });
        let session = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let rack = rack.config_dir(sandbox.dir().join("conf")).build().await.unwrap();
            rack.session().toolsets(chosen.clone()).disable(disabled.clone()).open().await.unwrap()
        });

        let is_offered = |tool: &&(&str, &str)| {
            let is_disabled = disabled.iter().any(|name| *name == tool.0 || *name != "c" && holds(&all, name, **tool, false));
            let home_is_gated = SETS.iter().zip(&all).any(|(name, rules)| *name == tool.1 && rules.is_gated);
            chosen.iter().any(|set| holds(&all, set, **tool, true)) && !is_disabled && !home_is_gated
        };
        let expected: BTreeSet<_> = TOOLS.iter().filter(is_offered).map(|tool| tool.0.to_owned()).collect();
        prop_assert_eq!(BTreeSet::from_iter(offered(&session)), expected);
    }
}

#[test]
fn numbered_toolsets_are_no_slips_of_each_other() {
    let tool = |n| format!("  t{n}: {{ description: A tool., toolset: team_{n}, command: [echo] }}\n");
    let sandbox = Sandbox::configured(&format!("tools:\n{}", [1, 2, 10, 100].map(tool).concat()), "");
    sandbox.run(&["check", "--deny-warnings"]).exits(0);
}
