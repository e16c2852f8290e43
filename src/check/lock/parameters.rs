//! Compares the calls that a tool takes, and what it sends for them.
//!
//! A limit may stand in the tool's own schema or under `arguments`, and means the same in both. So the two schemas
//! that are compared have `arguments` applied, though under the original names.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::change::{Finding, differences, shown, was_and_is};
use super::tool::ToolComparison;
use crate::Impact::{self, Breaking, Drift, Widening};
use crate::engine::ext::inspect::LockedTool;
use crate::engine::ext::{
    ALIASES, How, Narrowing, ShapedParameter, bare_schema, mended, narrowings, ordered_schema, reshaped,
    subschemas, ties_parameters,
};
use crate::sys::json::pointer::step;
use crate::sys::text::show::excerpt;

/// The keywords with which one part of a schema bears on another.
const FAR_REACHING: [&str; 7] = ["$ref", "allOf", "anyOf", "oneOf", "if", "not", "patternProperties"];

/// One thing that has happened to one parameter, or to the arguments as a whole.
struct Found {
    impact: Impact,
    /// The parameter's place in the schema.
    pointer: String,
    name: String,
    /// Words that follow the parameter's name.
    how: String,
}

impl Found {
    fn of(impact: Impact, Narrowing { place, how }: &Narrowing) -> Self {
        let how = if impact == Breaking { how.as_loss() } else { how.as_gain() };
        Self { impact, pointer: place.pointer.clone(), name: place.name.clone(), how }
    }

    fn at(impact: Impact, parameter: &str, how: String) -> Self {
        Self { impact, pointer: format!("/properties/{}", step(parameter)), name: parameter.to_owned(), how }
    }

    /// The parameter at the top of the path.
    fn parameter(&self) -> &str {
        self.name.split(['.', '[']).next().unwrap_or_default()
    }
}

impl ToolComparison<'_, '_> {
    pub(super) fn parameters(&mut self) {
        let tools = [self.old, self.new];
        let [old, new] = tools;
        if old.input_schema == new.input_schema
            && old.arguments() == new.arguments()
            && !self.has_other_types()
        {
            return;
        }
        let written = tools.map(|tool| &tool.input_schema);
        let own = match self.shared_types() {
            Some(types) => types.added_to(written).each_ref().map(ordered_schema),
            None if self.tool.is_foreign() && new.action.is_none() => {
                written.map(|one| ordered_schema(&mended(one)))
            }
            None => written.map(ordered_schema),
        };
        let taken = [taken(old, &own[0]), taken(new, &own[1])];
        let mut found = self.taken_changes(&taken);
        found.extend(shaping_changes(tools, &taken, &found));
        found.extend(default_changes(&taken, &found));
        if own[0] != own[1] && !new.arguments().is_empty() && own.iter().any(ties_parameters) {
            let known: BTreeSet<_> = found.iter().map(|one| (one.impact, one.name.clone())).collect();
            let more = self.taken_changes(&own).into_iter();
            found.extend(more.filter(|one| !known.contains(&(one.impact, one.name.clone()))));
        }

        let is_foreign_change = self.tool.is_foreign() && own[0] != own[1];
        // An operation's schema keeps no keyword that is not understood, so its words are all in known places.
        let may_say_more = new.action.is_none() || !words(&own[1]).is_subset(&words(&own[0]));
        let is_reworded =
            is_foreign_change && may_say_more && !found.iter().any(|one| one.impact == Widening);
        if is_reworded || found.is_empty() {
            // Another's words can instruct a model, and nothing shows that they do not.
            let (impact, schemas) = if is_reworded { (Widening, &own) } else { (Drift, &taken) };
            let how = match differences(schemas.each_ref()).first() {
                Some((path, values)) => {
                    format!(
                        "has changed: `{}` {}",
                        excerpt(&path.join(".")),
                        was_and_is(&values.map(Value::clone))
                    )
                }
                None if own[0] == own[1] => return,
                None => "has changed, and takes what it did".to_owned(),
            };
            found.push(Found { impact, pointer: String::new(), name: String::new(), how });
        }

        let bare = taken.each_ref().map(bare_schema);
        let is_entangled = bare.iter().chain(&own).any(|schema| {
            subschemas(schema).iter().any(|(_, part)| FAR_REACHING.iter().any(|key| part.get(key).is_some()))
        });
        for one in found {
            let values = [0, 1].map(|side| match tools[side].arguments() {
                all if is_foreign_change => json!([own[side], all]),
                all if is_entangled || one.name.is_empty() => json!([bare_schema(&own[side]), all]),
                all => json!([part(&bare[side], &one.pointer), all.get(one.parameter())]),
            });
            self.report_parameter(one, values);
        }
    }

    /// Finds the arguments that only one of two schemas takes.
    fn taken_changes(&self, [old, new]: &[Value; 2]) -> Vec<Found> {
        let mut found = Vec::new();
        for loss in narrowings(old, new) {
            found.push(Found::of(Breaking, &loss));
            if loss.how == How::Removed && self.new.ignores_unknown_arguments() {
                let how = "is now dropped from a call, which runs without it".to_owned();
                found.push(Found { how, ..Found::of(Widening, &loss) });
            }
        }
        found.extend(narrowings(new, old).iter().map(|gain| Found::of(Widening, gain)));

        for one in &mut found {
            let [before, now] =
                [self.old, self.new].map(|tool| tool.arguments().get(&one.name)?.value.as_ref());
            match (before, now, one.impact) {
                (None, Some(_), Breaking) => one.how = "can no longer be set".to_owned(),
                (Some(_), None, Widening) => one.how = "can now be set".to_owned(),
                _ => {}
            }
        }
        found
    }

    fn report_parameter(&mut self, found: Found, values: [Value; 2]) {
        let tool = self.tool.name;
        let parameter = found.parameter();
        let origin = if self.old.arguments().get(parameter) == self.new.arguments().get(parameter) {
            self.origin_in_schema(&found.pointer)
        } else {
            self.origin(&format!("arguments/{}", step(parameter)))
        };
        let message = match found.name.as_str() {
            "" => format!("the schema of `{tool}` {}", found.how),
            name => format!("the parameter `{}` of `{tool}` {}", excerpt(name), found.how),
        };
        let part = format!("parameters/{}", found.name);
        self.report(Finding { impact: found.impact, origin, part: &part, values, message });
    }
}

/// Returns the schema of the calls that `tool` takes, with every parameter under its original name.
fn taken(tool: &LockedTool, own: &Value) -> Value {
    let mut arguments = tool.arguments().clone();
    for shaped in arguments.values_mut() {
        shaped.name = None;
    }
    if arguments.is_empty() { own.clone() } else { ordered_schema(&reshaped(own, &arguments)) }
}

/// Collects the free text that a model reads in `schema`.
fn words(schema: &Value) -> BTreeSet<String> {
    let parts = subschemas(schema).into_iter();
    let of_part = |part: &'_ Value| {
        ["description", "format", "pattern", "enum", "const"].map(|key| part.get(key).cloned())
    };
    let values = parts.flat_map(|(_, part)| of_part(part)).flatten();
    let items = values.flat_map(|value| if let Value::Array(items) = value { items } else { vec![value] });
    items.map(|item| item.to_string()).collect()
}

/// Returns the schema of the parameter at `pointer`, and whether that parameter is required.
fn part(schema: &Value, pointer: &str) -> Value {
    let is_required = pointer.rsplit_once("/properties/").is_some_and(|(outer, name)| {
        let required = schema.pointer(&format!("{outer}/required")).and_then(Value::as_array);
        required.into_iter().flatten().filter_map(Value::as_str).any(|other| step(other) == name)
    });
    json!([schema.pointer(pointer), is_required])
}

/// Finds the changes of `arguments` that no schema shows: of a name, of a pinned value, and of whether a default is sent.
fn shaping_changes(tools: [&LockedTool; 2], taken: &[Value; 2], known: &[Found]) -> Vec<Found> {
    let unshaped = ShapedParameter::default();
    let names: BTreeSet<_> = tools.iter().flat_map(|tool| tool.arguments().keys()).collect();
    let mut found = Vec::new();
    for name in names {
        let [old, new] = tools.map(|tool| tool.arguments().get(name).unwrap_or(&unshaped));
        let pins = [old, new].map(|shaped| shaped.value.as_ref().map(shown));
        match pins {
            _ if old.value == new.value => {}
            [Some(_), Some(_)] => {
                let how = format!(
                    "is pinned to a value that {}",
                    was_and_is(&[json!(old.value), json!(new.value)])
                );
                found.push(Found::at(Widening, name, how));
            }
            [Some(old), None] => {
                found.push(Found::at(Widening, name, format!("is no longer pinned to {old}")))
            }
            [None, new] => {
                found.push(Found::at(
                    Widening,
                    name,
                    format!("is now pinned to {}", new.unwrap_or_default()),
                ));
            }
        }
        if old.value.is_some() || new.value.is_some() {
            continue;
        }
        if old.name != new.name {
            let [old, new] = [old, new].map(|shaped| excerpt(shaped.name.as_ref().unwrap_or(name)));
            found.push(Found::at(Breaking, name, format!("is no longer called `{old}`")));
            found.push(Found::at(Widening, name, format!("is now called `{new}`")));
        }
        let [before, now] = taken.each_ref().map(|schema| &schema["properties"][name]["default"]);
        if old.default != new.default && before == now && !is_now_required(known, name) {
            let values = [json!(old.default), json!(new.default)];
            found.push(Found::at(
                Widening,
                name,
                format!("is sent with a default that {}", was_and_is(&values)),
            ));
        }
    }
    found
}

fn is_now_required(known: &[Found], name: &str) -> bool {
    known.iter().any(|one| one.impact == Breaking && one.name == name && one.how == How::Required.as_loss())
}

/// Finds the defaults and the aliases that have changed, since the same call then does something else.
fn default_changes(taken: &[Value; 2], known: &[Found]) -> Vec<Found> {
    let [old, new] = taken.each_ref().map(|schema| {
        let parts = subschemas(schema).into_iter();
        parts.map(|(place, part)| (place.pointer, (place.name, part))).collect::<BTreeMap<_, _>>()
    });
    let has_defaults = old.values().chain(new.values()).any(|(_, part)| part.get("default").is_some());
    // A parameter that has come or gone is reported as that, with all that is inside it.
    let is_known = |pointer: &str| {
        let is_around = |one: &&Found| {
            pointer.strip_prefix(&one.pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        known
            .iter()
            .filter(is_around)
            .any(|one| !old.contains_key(&one.pointer) || !new.contains_key(&one.pointer))
    };
    let mut found = Vec::new();
    for pointer in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let Some((name, _)) = new.get(pointer).or(old.get(pointer)).filter(|_| !is_known(pointer)) else {
            continue;
        };
        let values =
            |keyword| [&old, &new].map(|parts| parts.get(pointer).and_then(|(_, part)| part.get(keyword)));
        for (keyword, noun) in
            [("default", "a default"), (ALIASES, "a list of other names"), ("$ref", "a definition")]
        {
            let [before, now] = values(keyword);
            let is_harmless = match keyword {
                "default" => now.is_none() && is_now_required(known, name),
                // A reference to another definition may bring other defaults.
                "$ref" => !has_defaults,
                _ => false,
            };
            if before != now && !is_harmless {
                let how = format!("has {noun} that {}", was_and_is(&[json!(before), json!(now)]));
                found.push(Found { impact: Widening, pointer: pointer.clone(), name: name.clone(), how });
            }
        }
    }
    found
}
