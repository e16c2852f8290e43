//! Compares a tool's `rules` by the calls that they fire on.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::change::{Finding, shown};
use super::tool::ToolComparison;
use crate::Approval;
use crate::Impact::{Breaking, Drift, Widening};
use crate::engine::ext::inspect::LockedRule;
use crate::engine::ext::{bare_schema, narrowings};

impl ToolComparison<'_, '_> {
    pub(super) fn verdicts(&mut self) {
        let [old, new] = [self.old, self.new].map(|tool| tool.rules());
        let name = self.tool.name;
        let lost: Vec<_> = uncovered(old, new).collect();
        let mut gained: Vec<_> = uncovered(new, old).collect();
        let mut changes = Vec::new();
        for before in lost {
            // A rule on the same parameters, or on more, is taken for the edited form of the one that is lost.
            let now = new
                .iter()
                .find(|now| before.when.keys().all(|name| now.when.contains_key(name)) && !old.contains(now));
            gained.retain(|rule| Some(*rule) != now || rule.approval == Approval::Deny);
            let message = match now {
                Some(now) => format!("`{name}` had the rule {}, and now has {}", words(before), words(now)),
                None => format!("`{name}` no longer has the rule {}", words(before)),
            };
            changes.push((Widening, message));
        }
        for now in gained {
            let impact = if now.approval == Approval::Deny { Breaking } else { Drift };
            changes.push((impact, format!("`{name}` now has the rule {}", words(now))));
        }
        let values = [old, new].map(|rules| rules.iter().map(meaning).collect::<BTreeSet<_>>());
        let reasons = [old, new].map(|rules| rules.iter().map(|rule| &rule.reason).collect::<BTreeSet<_>>());
        if changes.is_empty() && (values[0] != values[1] || reasons[0] != reasons[1]) {
            changes.push((Drift, format!("the rules of `{name}` have changed, and give the same verdicts")));
        }
        for (impact, message) in changes {
            let values = values.each_ref().map(|rules| json!(rules));
            self.report(Finding { impact, origin: self.origin("rules"), part: "rules", values, message });
        }
    }
}

/// Lists the `rules` for which none of the `others` is sure to be as strict on every call.
fn uncovered<'a>(rules: &'a [LockedRule], others: &'a [LockedRule]) -> impl Iterator<Item = &'a LockedRule> {
    rules.iter().filter(|rule| !others.iter().any(|other| covers(other, rule)))
}

fn covers(rule: &LockedRule, other: &LockedRule) -> bool {
    let is_implied =
        |(parameter, wide)| other.when.get(parameter).is_some_and(|narrow| holds_all(wide, narrow));
    rule.approval >= other.approval && rule.when.iter().all(is_implied)
}

/// Whether every value that the condition `narrow` fires on fires `wide` too.
///
/// Whether a condition fires on null, or on text that is no plain number, depends on which keywords it has. So two
/// conditions are compared only if they have the same sorts of keyword, with no schema inside.
fn holds_all(wide: &Value, narrow: &Value) -> bool {
    fn sorts(condition: &Value) -> Option<BTreeSet<&str>> {
        let sort = |keyword: &str| match keyword {
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => Some("bound"),
            "enum" | "const" | "type" => Some("list"),
            "minLength" | "maxLength" | "minItems" | "maxItems" | "pattern" | "multipleOf" => Some("limit"),
            _ => None,
        };
        condition.as_object()?.keys().map(|keyword| sort(keyword)).collect()
    }
    bare_schema(wide) == bare_schema(narrow)
        || sorts(wide).is_some_and(|wide| Some(wide) == sorts(narrow)) && narrowings(narrow, wide).is_empty()
}

/// Writes all that decides a rule's verdict, in one fixed form.
fn meaning(rule: &LockedRule) -> String {
    let conditions: Vec<_> =
        rule.when.iter().map(|(name, condition)| (name, bare_schema(condition))).collect();
    json!([conditions, rule.approval]).to_string()
}

fn words(rule: &LockedRule) -> String {
    format!("to {} when {}", shown(&json!(rule.approval)), shown(&json!(rule.when)))
}
