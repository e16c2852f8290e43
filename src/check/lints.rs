//! The problems that cost too much to look for at every start.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{keywords, names, patterns};
use crate::engine::ext::inspect::{InspectedTool, Inspection, Origin};
use crate::engine::ext::source::Flaw;
use crate::engine::ext::{self, StrictSchema};
use crate::sys::json::pointer::step;
use crate::sys::text::show::list;
use crate::{Code, Diagnostic};

pub(super) fn all(rack: &Inspection<'_>, diagnostics: &mut Vec<Diagnostic>) {
    let mut mentions = BTreeMap::new();
    // A mounted tool is not the user's to correct. One that cannot be used is withheld. A view has its source's schema.
    for tool in rack.tools().filter(|tool| !tool.is_mounted && !tool.is_view) {
        let mut lint =
            Lint { rack, tool: &tool, pointer: format!("/tools/{}", step(tool.name)), diagnostics };
        if lint.compiles() {
            lint.defaults();
            lint.providers();
            lint.patterns();
        }
        lint.keywords();
        lint.declaration();

        mentions.insert(tool.name, mentioned(rack, &tool));
    }
    for (pointer, source) in rack.section_entries() {
        let name = pointer.rsplit('/').next().unwrap_or_default();
        diagnostics
            .extend(source.lints(name).into_iter().map(|flaw| rack.tools_yaml().place(&pointer, flaw)));
    }
    diagnostics.extend(rack.own_findings());
    names::missing_scripts(rack, diagnostics);
    names::misspelt_homes(rack, diagnostics);
    absent_mentions(rack, &mentions, diagnostics);
    budgets(rack, diagnostics);
}

/// The lints of one tool.
struct Lint<'a> {
    rack: &'a Inspection<'a>,
    tool: &'a InspectedTool<'a>,
    /// The pointer to the tool's entry in `tools.yaml`, whether or not it has one.
    pointer: String,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Lint<'_> {
    /// Finds where the part of the tool's schema at `inner` was written.
    fn in_schema(&self, inner: &str) -> Origin {
        let Self { pointer, tool, .. } = self;
        let yaml = self.rack.tools_yaml();
        let parameter = inner.strip_prefix("/properties").unwrap_or_default();
        match yaml.find(&format!("{pointer}/input_schema")) {
            _ if tool.declaration.is_none() => tool.origin.clone(),
            Some(_) => yaml.at(&format!("{pointer}/input_schema{inner}")),
            None => yaml.at(&format!("{pointer}/parameters{parameter}")),
        }
    }

    /// Reports a schema that does not compile. The validator is not kept, so that memory does not grow with the
    /// number of tools.
    fn compiles(&mut self) -> bool {
        let Some((pointer, reason)) = ext::schema_error(self.tool.input_schema()) else { return true };
        let message = format!("the schema of `{}` is invalid: {reason}", self.tool.name);
        let help =
            "correct it; a `$ref` must point inside the schema, and a `pattern` be a regular expression";
        let origin = self.in_schema(&pointer);
        self.diagnostics.push(Diagnostic::error(Code::InvalidSchema, origin, message, help));
        false
    }

    /// Reports each default, and each listed value, that the schema around it refuses.
    fn defaults(&mut self) {
        let tool = self.tool.name;
        let root = self.tool.input_schema();
        for (location, schema) in ext::subschemas(root) {
            let pointer = location.pointer;
            let default = schema.get("default").map(|value| ("default".to_owned(), value));
            let listed = schema.get("enum").and_then(Value::as_array).into_iter().flatten().enumerate();
            let listed = listed.map(|(index, value)| (format!("enum/{index}"), value));
            let mut strict = None;
            // A null default is how many schemas say that there is none.
            for (place, value) in default.into_iter().chain(listed).filter(|(_, value)| !value.is_null()) {
                let strict = strict.get_or_insert_with(|| StrictSchema::of_part(root, schema));
                let Some((_, problem)) = strict.first_problem(value) else { continue };
                let (code, what) = if place == "default" {
                    (Code::InvalidDefault, "the default")
                } else {
                    (Code::InvalidSchema, "a listed value")
                };
                let name = pointer.rsplit('/').next().unwrap_or_default();
                let message =
                    format!("{what} of `{name}` in `{tool}` is refused by its own schema: {problem}");
                let is_unquoted = schema["type"] == "string" && !value.is_string();
                let help = if is_unquoted { "put it in quotes" } else { "change it, or the schema" };
                let origin = self.in_schema(&format!("{pointer}/{place}"));
                // Loading has reported the defaults that a declared tool would use.
                let is_known = self.tool.declaration.is_some()
                    && self.diagnostics.iter().any(|known| known.code() == code && known.is_at(&origin));
                if !is_known {
                    self.diagnostics.push(Diagnostic::error(code, origin, message, help));
                }
            }
        }
    }

    fn keywords(&mut self) {
        let InspectedTool { name, is_compiled, .. } = *self.tool;
        for (location, schema) in ext::subschemas(self.tool.input_schema()) {
            let at = location.pointer;
            let slips = if is_compiled { Vec::new() } else { keywords::slips(schema) };
            for mut flaw in keywords::impossible_ranges(schema).chain(slips) {
                flaw.message = match at.rsplit_once('/') {
                    Some((_, part)) => format!("`{part}` in `{name}`: {}", flaw.message),
                    None => format!("`{name}`: {}", flaw.message),
                };
                let origin = self.in_schema(&format!("{at}{}", flaw.pointer));
                self.diagnostics.push(flaw.at(origin));
            }
        }
    }

    fn patterns(&mut self) {
        if self.tool.is_compiled || self.tool.is_read_only {
            return;
        }
        for (location, schema) in ext::subschemas(self.tool.input_schema()) {
            let at = location.pointer;
            // Under these keywords a pattern searches the value, and does not describe it.
            let is_search = at.split('/').any(|step| ["contains", "if", "not"].contains(&step));
            if let Some(flaw) = patterns::unanchored(schema).filter(|_| !is_search) {
                let origin = self.in_schema(&format!("{at}{}", flaw.pointer));
                self.diagnostics.push(flaw.at(origin));
            }
        }
    }

    fn providers(&mut self) {
        for notice in ext::provider_notices(self.tool.input_schema()) {
            let message = format!("`{}`: {}", self.tool.name, notice.message);
            let origin = self.in_schema("");
            self.diagnostics.push(if notice.is_refusal {
                let help = "change it: one refused schema fails a whole request";
                Diagnostic::error(Code::ProviderRefusal, origin, message, help)
            } else {
                let help = "simplify the schema, or say the rest in its description";
                Diagnostic::warning(Code::ProviderRefusal, origin, message, help)
            });
        }
    }

    /// Reports the lints of a declared tool's own kind, and a variable in its description.
    fn declaration(&mut self) {
        let Some(source) = self.tool.declaration else { return };
        let mut flaws = source.lints(self.tool.name);
        if let Some(does) = source.plain_write().filter(|_| self.tool.is_read_only) {
            let message = format!("`{}` is `read_only`, but {does}", self.tool.name);
            let help = "write `read_only: false`, so that it is kept from sessions that may only read";
            flaws.push(Flaw::warning(Code::InvalidValue, "/read_only", message, help));
        }
        flaws.extend(keywords::literal_variable("description", &json!(self.tool.description)));
        self.diagnostics
            .extend(flaws.into_iter().map(|flaw| self.rack.tools_yaml().place(&self.pointer, flaw)));
    }
}

/// Returns the other tools that the descriptions of `tool` name. One that is an ordinary word, such as `search`,
/// counts only in backticks.
fn mentioned<'a>(rack: &'a Inspection<'_>, tool: &InspectedTool<'_>) -> BTreeSet<&'a str> {
    let parameters = tool.input_schema().get("properties").and_then(Value::as_object);
    let descriptions =
        parameters.into_iter().flatten().filter_map(|(_, parameter)| parameter.get("description")?.as_str());
    let words = descriptions
        .chain([tool.description])
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-`".contains(c)));
    let names = words.filter(|word| word.contains(['_', '`'])).map(|word| word.trim_matches('`'));
    let others =
        names.filter(|name| *name != tool.name && !parameters.is_some_and(|own| own.contains_key(*name)));
    others.filter_map(|name| rack.tool(name)).map(|other| other.name).collect()
}

/// Reports each tool that is mentioned where it is not offered, since a model calls whatever it reads about.
fn absent_mentions(
    rack: &Inspection<'_>,
    mentions: &BTreeMap<&str, BTreeSet<&str>>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut lacking = BTreeMap::<_, BTreeSet<_>>::new();
    for toolset in rack.toolsets() {
        let is_offered = |name: &str| {
            toolset.members.contains(name) && rack.tool(name).is_some_and(|tool| tool.is_enabled)
        };
        for tool in toolset.members {
            for other in mentions.get(&**tool).into_iter().flatten().filter(|other| !is_offered(other)) {
                lacking.entry((tool, *other)).or_default().insert(toolset.name);
            }
        }
    }
    for ((tool, other), toolsets) in lacking {
        let in_toolset = |name: &&str| rack.toolsets_yaml().find(&format!("/toolsets/{}", step(name)));
        let written = rack.tools_yaml().find(&format!("/tools/{}/description", step(tool)));
        let origin = written.or_else(|| toolsets.iter().find_map(in_toolset));
        let origin = origin.or_else(|| Some(rack.tool(tool)?.origin.clone()));
        let message =
            format!("`{tool}` mentions `{other}`, which is not offered with it in {}", list(&toolsets));
        let help = format!("add `{other}` there, or leave it out of the description");
        diagnostics
            .extend(origin.map(|origin| Diagnostic::warning(Code::AbsentMention, origin, message, help)));
    }
}

/// Reports each toolset whose definitions take more than its `max_tokens`.
fn budgets(rack: &Inspection<'_>, diagnostics: &mut Vec<Diagnostic>) {
    let mut costs = BTreeMap::new();
    for toolset in rack.toolsets() {
        let Some(budget) = toolset.max_tokens else { continue };
        let name = toolset.name;
        let tools = toolset.members.iter().filter_map(|tool| rack.tool(tool)).filter(|tool| tool.is_enabled);
        let each: Vec<_> = tools
            .map(|tool| (*costs.entry(tool.name).or_insert_with(|| tool.estimated_tokens()), tool.name))
            .collect();
        let total: usize = each.iter().map(|(cost, _)| cost).sum();
        if let Some((cost, tool)) = each.iter().max().filter(|_| total > budget) {
            let origin = rack.toolsets_yaml().at(&format!("/toolsets/{}/max_tokens", step(name)));
            let message =
                format!("the toolset `{name}` takes an estimated {total} tokens, and its limit is {budget}");
            let help = format!("remove tools or shorten descriptions; the largest is `{tool}`, at {cost}");
            diagnostics.push(Diagnostic::error(Code::OverBudget, origin, message, help));
        }
    }
}
