//! Finds the tools that have come or gone, and hands on those that have changed.

use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, Subject, shown};
use super::tool::ToolComparison;
use crate::Impact::{Breaking, Drift, Widening};
use crate::engine::ext::each_referred_type;
use crate::engine::ext::inspect::{InspectedTool, Lock, LockedTool};
use crate::engine::ext::source::ToolKeys;
use crate::sys::text::show::{excerpt, list};

impl Comparison<'_> {
    pub(super) fn tools(&mut self) {
        let Self { rack, old, new, .. } = *self;
        for name in old.tools.keys().filter(|name| !new.tools.contains_key(*name)) {
            let how = match rack.left_out(name) {
                _ if self.is_broken(name) => continue,
                Some(_) => "is no longer compiled in",
                None if old.code.as_ref().is_some_and(|code| code.tools.contains_key(name)) => {
                    "is not in this program (for another program's tools, use `--tools-from-lock`)"
                }
                None => "has been removed",
            };
            let finding = Finding {
                impact: Breaking,
                origin: self.saved.at(&["tools", name]),
                part: "",
                values: [true.into(), Value::Null],
                message: format!("the tool `{}` {how}", excerpt(name)),
            };
            self.report_tool(name, finding);
        }
        for (name, now) in &new.tools {
            let Some(tool) = rack.tool(name).filter(|_| !self.is_broken(name)) else { continue };
            match old.tools.get(name) {
                Some(before) => ToolComparison::run(self, &tool, before, now),
                None => self.new_tool(&tool, now),
            }
        }
    }

    fn new_tool(&mut self, tool: &InspectedTool<'_>, record: &LockedTool) {
        let name = tool.name;
        let message = if record.is_callable() {
            let effects = if record.is_read_only() { "is read-only" } else { "is not read-only" };
            let asked = if record.is_asked_about() { ", is asked about" } else { "" };
            let joined = Some(list(self.holders(name))).filter(|names| !names.is_empty());
            let joined = joined.unwrap_or_else(|| "no toolset".to_owned());
            format!(
                "the new tool `{name}` {effects}{asked}, and joins {joined}{}",
                what_it_does(record, self.new)
            )
        } else {
            format!("the tool `{name}` is new, and cannot be called")
        };
        let mut whole = json!(record);
        // Words of the team's own may change without a new id.
        if !tool.is_foreign() {
            whole["description"].take();
        }
        if let Some(types) = tool.server().and_then(|entry| self.types.get(entry)) {
            let mut has_types = false;
            each_referred_type(&record.input_schema, &mut |_| has_types = true);
            whole["types"] = json!(has_types.then_some(&types.digest));
        }
        let impact = if record.is_callable() { Widening } else { Drift };
        let values = [Value::Null, whole];
        self.report_tool(name, Finding { impact, origin: tool.origin.clone(), part: "", values, message });
    }

    /// Reports the changes in code that YAML hides. They alter nothing now, but a stand-in would be out of date.
    pub(super) fn code(&mut self) {
        let Self { old, new, .. } = *self;
        let Some((before, now)) = old.code.as_ref().zip(new.code.as_ref()) else { return };
        let drift =
            |origin, values, message| Finding { impact: Drift, origin, part: "code", values, message };
        for (name, compiled) in &now.tools {
            if before.tools.get(name) != Some(compiled)
                && old.tools.get(name) == new.tools.get(name)
                && let Some(tool) = self.rack.tool(name)
            {
                let values = [json!(before.tools.get(name)), json!(compiled)];
                let message = format!("what the code says of `{name}` has changed");
                self.report_tool(name, drift(tool.origin.clone(), values, message));
            }
        }
        // A tool that has come or gone is reported as that.
        let stays = |(name, _): &(&String, _)| old.tools.contains_key(*name) == new.tools.contains_key(*name);
        let left_out = [before, now].map(|code| json!(Vec::from_iter(code.left_out.iter().filter(stays))));
        let embedded = [before, now].map(|code| json!(code.embedded));
        for (key, values, message) in [
            ("left_out", left_out, "the tools that are not compiled in have changed"),
            ("embedded", embedded, "the YAML that is embedded in the program has changed"),
        ] {
            if values[0] != values[1] {
                let finding = drift(self.saved.at(&["code", key]), values, message.to_owned());
                self.report(Subject::Named("code", key), Vec::new(), finding);
            }
        }
    }
}

/// Quotes what a view adds to its source's arguments, or the start of a declared tool's command or request.
fn what_it_does(record: &LockedTool, lock: &Lock) -> String {
    let declaration = ToolKeys::all().find_map(|kind| Some((kind.key, record.source.get(kind.key)?)));
    let declaration = declaration.or_else(|| Some(("action", record.action.as_ref()?)));
    match (&record.from, declaration) {
        (Some(source), _) => {
            let inherited = |name| lock.tools.get(source)?.arguments().get(name);
            let own = record.arguments().iter().filter(|(name, shaped)| inherited(*name) != Some(shaped));
            let own: Value = own.map(|(name, shaped)| (name.clone(), json!(shaped))).collect();
            format!(": it is a view of `{source}`, with the arguments {}", shown(&own))
        }
        (None, Some((key, value))) => format!(": its `{key}` is {}", shown(value)),
        (None, None) => String::new(),
    }
}
