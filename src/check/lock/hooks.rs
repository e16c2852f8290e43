//! Compares the hooks of `tools.yaml` with their records.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject, differences, shown, was_and_is};
use crate::Impact::{self, Widening};
use crate::engine::ext::inspect::LockedHook;
use crate::engine::ext::source::widens;
use crate::sys::text::show::{excerpt, list};

impl Comparison<'_> {
    pub(super) fn hooks(&mut self) {
        let [old, new] = [self.old, self.new].map(|lock| &lock.rules.hooks);
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let Some(origin) = self.origin_of_rule(["hooks", name]) else { continue };
            let subject = format!("the hook `{}`", excerpt(name));
            let mut records = [old, new].map(|hooks| json!(hooks.get(name)));
            let mut report = |impact, part: &str, values, message| {
                let finding = Finding { impact, origin: origin.clone(), part, values, message };
                self.report(Subject::Named("hook", name), Vec::new(), finding);
            };
            // A hook runs a program and can rewrite a call, so to add one widens as much as to drop one.
            let (before, now) = match (old.get(name), new.get(name)) {
                (Some(before), Some(now)) => (before, now),
                (None, now) => {
                    let runs = now.and_then(|now| now.before.as_ref().or(now.after.as_ref()));
                    report(
                        Widening,
                        "",
                        records,
                        format!("{subject} is new, and runs {}", shown(&json!(runs))),
                    );
                    continue;
                }
                (_, None) => {
                    report(Widening, "", records, format!("{subject} has been removed"));
                    continue;
                }
            };
            let came_after =
                |other: &&String| old.get(*other).is_some_and(|other| other.follows.contains(name));
            let overtaking: Vec<_> = now.follows.iter().filter(came_after).collect();
            if !overtaking.is_empty() {
                let message = format!("{subject} ran before {}, and now runs after", list(&overtaking));
                report(Widening, "follows", [Value::Null, json!(overtaking)], message);
            }
            for record in &mut records {
                record["follows"] = Value::Null;
            }
            for (path, values) in differences(records.each_ref()) {
                let key = path.join(".");
                let values = values.map(Value::clone);
                let message = format!("`{key}` of {subject} {}", was_and_is(&values));
                report(impact(&key, before, now), &key, values, message);
            }
        }
    }
}

fn impact(key: &str, old: &LockedHook, new: &LockedHook) -> Impact {
    widens(match key {
        "guard" => !new.guard,
        // A call goes on when a hook that is no guard runs out of time.
        "timeout" => !new.guard && new.time_limit() < old.time_limit(),
        _ => true,
    })
}
