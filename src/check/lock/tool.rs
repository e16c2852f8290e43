//! Compares one tool with its record.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Comparison;
use super::change::{Finding, differences, was_and_is};
use super::sources::impact;
use super::types::SharedTypes;
use crate::Impact::{self, Breaking, Drift, Widening};
use crate::engine::ext::inspect::{InspectedTool, Lock, LockedTool, Names, Origin};
use crate::engine::ext::source::{Source, ToolKeys, widens};
use crate::engine::ext::{bare_schema, narrowings, ordered_schema};
use crate::sys::json::pointer::step;
use crate::sys::text::show::{excerpt, list};

pub(super) struct ToolComparison<'a, 'b> {
    whole: &'b mut Comparison<'a>,
    pub(super) tool: &'b InspectedTool<'b>,
    pub(super) old: &'b LockedTool,
    pub(super) new: &'b LockedTool,
}

impl<'a, 'b> ToolComparison<'a, 'b> {
    pub(super) fn run(
        whole: &'b mut Comparison<'a>,
        tool: &'b InspectedTool<'b>,
        old: &'b LockedTool,
        new: &'b LockedTool,
    ) {
        let mut comparison = Self { whole, tool, old, new };
        comparison.listing();
        comparison.variables();
        if old == new && !comparison.has_other_types() {
            return;
        }
        comparison.policy();
        comparison.verdicts();
        comparison.parameters();
        comparison.requirements();
        comparison.definition();
        comparison.output_schema();
        comparison.declaration();
        comparison.report_inside(Widening, "action", [json!(old.action), json!(new.action)]);
    }

    /// The types that the tool shares with others, if it is generated.
    pub(super) fn shared_types(&self) -> Option<&SharedTypes<'b>> {
        self.whole.types.get(self.tool.server()?)
    }

    pub(super) fn has_other_types(&self) -> bool {
        self.shared_types().is_some_and(|types| types.affect(&self.new.input_schema))
    }

    /// Records a change. A tool that cannot be called widens nothing, and one that could not be called breaks nothing.
    pub(super) fn report(&mut self, finding: Finding<'_>) {
        let impact = match finding.impact {
            Widening if !self.new.is_callable() => Drift,
            Breaking if !self.old.is_callable() => Drift,
            impact => impact,
        };
        self.whole.report_tool(self.tool.name, Finding { impact, ..finding });
    }

    /// Records that the value at the path `keys` has changed, with both values.
    fn report_key(&mut self, impact: Impact, keys: &[&str], values: [Value; 2]) {
        let part = keys.iter().map(|key| step(key)).collect::<Vec<_>>().join("/");
        let message =
            format!("`{}` of `{}` {}", excerpt(&keys.join(".")), self.tool.name, was_and_is(&values));
        self.report(Finding { impact, origin: self.origin(&part), part: &part, values, message });
    }

    fn report_inside(&mut self, impact: Impact, key: &str, values: [Value; 2]) {
        for (path, values) in differences(values.each_ref()) {
            self.report_key(impact, &[&[key], &path[..]].concat(), values.map(Value::clone));
        }
    }

    /// Finds the strongest layer that has the key at `pointer`, or else the nearest place in the tool's declaration.
    pub(super) fn origin(&self, pointer: &str) -> Origin {
        let Comparison { rack, new, .. } = *self.whole;
        let name = self.tool.name;
        let entries =
            std::iter::once(name).chain(new.sources(name)).map(|name| format!("/tools/{}", step(name)));
        let sections = self.tool.server().into_iter().flat_map(|server| rack.section_pointer(server));
        let mut layers = entries.chain(sections).chain(["/defaults".to_owned()]);
        let written = layers.find_map(|layer| rack.tools_yaml().find(&format!("{layer}/{pointer}")));
        written.unwrap_or_else(|| match rack.tool(new.sources(name).last().unwrap_or(name)) {
            Some(handler) if handler.declaration.is_some() => {
                rack.tools_yaml().key(&format!("/tools/{}/{pointer}", step(handler.name)))
            }
            _ => self.tool.origin.clone(),
        })
    }

    /// Finds the place that the pointer `within` the tool's own schema comes from.
    pub(super) fn origin_in_schema(&self, within: &str) -> Origin {
        let handler = self.whole.new.sources(self.tool.name).last().unwrap_or(self.tool.name);
        self.origin(&match self
            .whole
            .rack
            .tools_yaml()
            .find(&format!("/tools/{}/input_schema", step(handler)))
        {
            Some(_) => format!("input_schema{within}"),
            None => format!("parameters{}", within.strip_prefix("/properties").unwrap_or_default()),
        })
    }

    fn policy(&mut self) {
        for (key, impact, values) in self.new.policy_changes(self.old) {
            // These two are compared by what they come to, in files of their own.
            if !["arguments", "rules"].contains(&key) {
                self.report_key(impact, &[key], values);
            }
        }
    }

    /// A requirement is a guard too: a tool that needs `ALLOW_DEPLOY` runs only where that is set.
    fn requirements(&mut self) {
        let Self { old, new, .. } = *self;
        let name = self.tool.name;
        let values = self.requirement_values();
        let added = new.requires.added(&old.requires).into_iter().map(|found| (Breaking, "now", found));
        let dropped =
            old.requires.added(&new.requires).into_iter().map(|found| (Widening, "no longer", found));
        for (impact, when, (key, what)) in added.chain(dropped) {
            let message = format!("`{name}` {when} requires {what}");
            self.report(Finding {
                impact,
                origin: self.origin(key),
                part: key,
                values: values.clone(),
                message,
            });
        }
    }

    /// A tool is given the variables that it or its home requires, even credentials and those of a `.env`.
    fn variables(&mut self) {
        let given = |lock: &Lock, tool: &LockedTool| -> Names {
            let home = lock.toolsets.get(&tool.toolset).map(|home| &home.requires.env);
            tool.requires.env.iter().chain(home.into_iter().flatten()).flatten().cloned().collect()
        };
        let gained = &given(self.whole.new, self.new) - &given(self.whole.old, self.old);
        // A request has only the variables that it names, and a change of those is reported as that.
        if gained.is_empty() || self.source().is_some_and(|source| source.only_sends_requests()) {
            return;
        }
        self.report(Finding {
            impact: Widening,
            origin: self.origin(if self.old.toolset == self.new.toolset {
                "requires_env"
            } else {
                "toolset"
            }),
            part: "requires_env",
            values: self.requirement_values(),
            message: format!("`{}` is now given {}", self.tool.name, list(&gained)),
        });
    }

    /// What the tool and its home require, before and now.
    fn requirement_values(&self) -> [Value; 2] {
        [(self.whole.old, self.old), (self.whole.new, self.new)].map(|(lock, tool)| {
            json!([tool.requires, lock.toolsets.get(&tool.toolset).map(|home| &home.requires)])
        })
    }

    /// The entry that declares or gives the tool's handler, if one does.
    fn source(&self) -> Option<&'a dyn Source> {
        let handler = self.whole.new.sources(self.tool.name).last().unwrap_or(self.tool.name);
        self.whole.rack.catalog().source_of(self.whole.rack.catalog().tool(handler)?)
    }

    fn definition(&mut self) {
        let Self { old, new, .. } = *self;
        let LockedTool { from, description, toolset, settings, .. } = new;
        if old.from != *from {
            self.report_key(Widening, &["from"], [json!(old.from), json!(from)]);
        }
        if old.description != *description {
            // Another's words can instruct a model, and nothing shows that they do not.
            let impact = widens(self.tool.has_foreign_description());
            self.report_key(impact, &["description"], [json!(old.description), json!(description)]);
        }
        if old.toolset != *toolset {
            let [before, now] = [(self.whole.old, old), (self.whole.new, new)]
                .map(|(lock, tool)| lock.toolsets.get(&tool.toolset).map(|home| &home.requires));
            let is_freed =
                before.is_some_and(|before| !before.added(now.unwrap_or(&Default::default())).is_empty());
            self.report_key(widens(is_freed), &["toolset"], [json!(old.toolset), json!(toolset)]);
        }
        self.report_inside(
            Widening,
            "settings",
            [&old.settings, settings].map(|all| all.clone().unwrap_or(json!({}))),
        );
        if let Some((impact, values)) = self.whole.new.stock_change(self.tool.name, old) {
            let what = if impact == Drift { "the description of" } else { "what is taken or given by" };
            let message = format!("{what} `{}` is another in this version of toolrack", self.tool.name);
            self.report(Finding {
                impact,
                origin: self.whole.saved.at(&["tools", self.tool.name]),
                part: "digest",
                values,
                message,
            });
        }
    }

    fn output_schema(&mut self) {
        let schemas =
            [self.old, self.new].map(|tool| tool.output_schema.as_ref().map_or(json!({}), ordered_schema));
        let [old, new] = &schemas;
        if old == new {
            return;
        }
        let name = self.tool.name;
        let gains = narrowings(new, old);
        let impact = widens(self.tool.is_foreign() || !gains.is_empty());
        let message = match gains.first().map(|gain| excerpt(&gain.place.name)) {
            Some(field) if !field.is_empty() => format!("the result of `{name}` may show more, in `{field}`"),
            _ => format!("`output_schema` of `{name}` {}", was_and_is(&schemas)),
        };
        let values = if self.tool.is_foreign() { schemas } else { schemas.each_ref().map(bare_schema) };
        self.report(Finding {
            impact,
            origin: self.origin("output_schema"),
            part: "output_schema",
            values,
            message,
        });
    }

    /// Compares what a server says of the tool beside its description and its schemas.
    fn listing(&mut self) {
        let Some(server) = self.tool.server() else { return };
        let listed = |lock: &'a Lock| lock.mounted.get(server)?.tools.get(self.tool.name);
        let Some((old, new)) = listed(self.whole.old).zip(listed(self.whole.new)) else { return };
        if old.name != new.name {
            self.report_key(Widening, &["name"], [json!(old.name), json!(new.name)]);
        }
        // The first release recorded neither of the other two.
        if old.hints.is_some() {
            let needs = widens(new.needs.is_none());
            self.report_inside(Widening, "hints", [json!(old.hints), json!(new.hints)]);
            self.report_inside(needs, "needs", [json!(old.needs), json!(new.needs)]);
        }
    }

    /// Compares what a declared tool's kind records of it.
    fn declaration(&mut self) {
        let source = self.source();
        let records = [self.old, self.new].map(|tool| Value::Object(tool.source.clone()));
        self.writings(records.each_ref().map(|record| &record["written"]));
        for (path, values) in differences(records.each_ref()) {
            let key = match path[..] {
                ["written", ..] => continue,
                ["allow_dash"] => {
                    self.dashes(values);
                    continue;
                }
                [kind, key, ..] if ToolKeys::all().any(|keys| keys.key == kind) => format!("{kind}/{key}"),
                _ => path.first().copied().unwrap_or_default().to_owned(),
            };
            let impact = match path[..] {
                // A result that starts elsewhere may escape the paths of `result`.
                [.., "pick"] if self.new.shapes_result() => Widening,
                _ => impact(source, &key, values),
            };
            self.report_key(impact, &path, values.map(Value::clone));
        }
    }

    /// Compares the lists of the parameters that may start with a dash.
    fn dashes(&mut self, lists: [&Value; 2]) {
        let [before, now] = lists.map(|list| Names::deserialize(list).unwrap_or_default());
        for pointer in before.symmetric_difference(&now) {
            let is_allowed = now.contains(pointer);
            let parameter = parameter_at(pointer);
            let (impact, verb) = if is_allowed { (Widening, "may now") } else { (Breaking, "may no longer") };
            let within = format!("/properties{pointer}");
            // A parameter that has gone is reported as that.
            if is_allowed || self.new.input_schema.pointer(&within).is_some() {
                self.report(Finding {
                    impact,
                    origin: self.origin_in_schema(&within),
                    part: &format!("allow_dash{pointer}"),
                    values: [!is_allowed, is_allowed].map(Value::from),
                    message: format!(
                        "the parameter `{parameter}` of `{}` {verb} start with `-`",
                        self.tool.name
                    ),
                });
            }
        }
    }
}

/// Names the parameter at a `pointer` from `parameters`, as in `order.lines[]`.
pub(super) fn parameter_at(pointer: &str) -> String {
    let rest = pointer.trim_start_matches('/');
    excerpt(&rest.replace("/properties/", ".").replace("/items", "[]"))
}
