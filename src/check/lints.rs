//! The problems that cost too much to look for at every start.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::keywords;
use crate::engine::args::{self, Exact};
use crate::engine::catalog::{Catalog, Entry, Offered};
use crate::engine::config::{Flaw, step};
use crate::engine::schema::{self, Provider};
use crate::engine::tool::{Origin, SessionState, Vars};
use crate::sys::text::show::list;
use crate::{Code, Context, Diagnostic, Dialect, Finding, Severity, sources};

/// What a tool's own `lint` sees of the machine: the folders that a session would have by default, and no
/// variable but `HOME`, so no secret.
pub(super) struct Surroundings {
    environment: Arc<SessionState>,
    vars: Arc<Vars>,
}

impl Surroundings {
    pub(super) fn new(data_dir: Option<PathBuf>, given: &Vars) -> Self {
        let root = std::env::current_dir().unwrap_or_default();
        let mut vars = Vars::default();
        if let Some(home) = given.get("HOME") {
            vars.set("HOME".to_owned(), home.to_owned());
        }
        Self {
            environment: Arc::new(SessionState { root, data_dir, ..Default::default() }),
            vars: vars.into(),
        }
    }
}

pub(super) fn all(catalog: &Catalog, surroundings: &Surroundings, diagnostics: &mut Vec<Diagnostic>) {
    let mut mentions = BTreeMap::new();
    // A mounted tool is not the user's to correct. One that cannot be used is withheld.
    for (name, entry) in catalog.entries.iter().filter(|(_, entry)| entry.mounted.is_none()) {
        let mut tool = Lint { catalog, entry, pointer: format!("/tools/{}", step(name)), diagnostics };
        if tool.compiles() {
            tool.defaults();
            tool.providers();
        }
        tool.keywords();
        tool.declaration();
        tool.own_findings(surroundings);
        mentions.insert(&**name, tool.mentions());
    }
    absent_mentions(catalog, &mentions, diagnostics);
    budgets(catalog, diagnostics);
}

struct Lint<'a, 'd> {
    catalog: &'a Catalog,
    entry: &'a Arc<Entry>,
    pointer: String,
    diagnostics: &'d mut Vec<Diagnostic>,
}

impl<'a> Lint<'a, '_> {
    /// Where the part of the tool's schema at `inner` was written.
    fn in_schema(&self, inner: &str) -> Origin {
        let yaml = &self.catalog.config.tools_yaml;
        match yaml.find(&format!("{}/input_schema", self.pointer)) {
            _ if !self.entry.is_declared => self.entry.tool.origin.clone(),
            Some(_) => yaml.at(&format!("{}/input_schema{inner}", self.pointer)),
            None => yaml.at(&format!(
                "{}/parameters{}",
                self.pointer,
                inner.strip_prefix("/properties").unwrap_or_default()
            )),
        }
    }

    /// The validator is not kept, so that memory does not grow with the number of tools.
    fn compiles(&mut self) -> bool {
        let Err((pointer, flaw)) = args::compile(self.entry.input_schema()) else { return true };
        let message = format!("the schema of `{}` is invalid: {flaw}", self.entry.tool.name);
        let help =
            "correct it; a `$ref` must point inside the schema, and a `pattern` be a regular expression";
        self.diagnostics.push(Diagnostic::error(
            Code::InvalidSchema,
            self.in_schema(&pointer),
            message,
            help,
        ));
        false
    }

    /// A default, or a listed value, that the schema around it refuses.
    fn defaults(&mut self) {
        let root = self.entry.input_schema();
        for (pointer, schema) in keywords::subschemas(root) {
            // A null default is how many schemas say that there is none.
            let default = schema
                .get("default")
                .filter(|value| !value.is_null())
                .map(|value| ("default".to_owned(), value));
            let listed = schema.get("enum").and_then(Value::as_array).into_iter().flatten().enumerate();
            let listed = listed
                .filter(|(_, value)| !value.is_null())
                .map(|(index, value)| (format!("enum/{index}"), value));
            let mut exact = None;
            for (place, value) in default.into_iter().chain(listed) {
                let exact = exact.get_or_insert_with(|| Exact::of_part(root, schema));
                let Some((_, problem)) = exact.problems(&mut value.clone()).into_iter().next() else {
                    continue;
                };
                let (code, what) = if place == "default" {
                    (Code::InvalidDefault, "the default")
                } else {
                    (Code::InvalidSchema, "a listed value")
                };
                let name = pointer.rsplit('/').next().unwrap_or_default();
                let message = format!(
                    "{what} of `{name}` in `{}` is refused by its own schema: {problem}",
                    self.entry.tool.name
                );
                let help = if schema["type"] == json!("string") && !value.is_string() {
                    "put it in quotes"
                } else {
                    "change it, or the schema"
                };
                let origin = self.in_schema(&format!("{pointer}/{place}"));
                // Loading has reported the defaults that a declared tool would use.
                let is_known = self.entry.is_declared
                    && self.diagnostics.iter().any(|known| known.code == code && known.origin == origin);
                if !is_known {
                    self.diagnostics.push(Diagnostic::error(code, origin, message, help));
                }
            }
        }
    }

    fn keywords(&mut self) {
        let (tool, is_declared) = (&self.entry.tool, self.entry.is_declared);
        for (at, schema) in keywords::subschemas(self.entry.input_schema()) {
            let slips = if tool.is_compiled() { Vec::new() } else { keywords::slips(schema) };
            for Flaw { severity, code, pointer, message, help } in
                keywords::impossible_ranges(schema).chain(slips)
            {
                let message = match at.rsplit_once('/') {
                    Some((_, name)) => format!("`{name}` in `{}`: {message}", tool.name),
                    None => format!("`{}`: {message}", tool.name),
                };
                let origin = self.in_schema(&format!("{at}{pointer}"));
                self.diagnostics.push(Diagnostic { severity, code, message, help, origin });
            }
        }
        if is_declared
            && let Some(flaw) =
                keywords::literal_variable("description", &json!(&*self.entry.policy.description))
        {
            self.diagnostics.push(self.catalog.config.tools_yaml.place(&self.pointer, flaw));
        }
    }

    fn providers(&mut self) {
        let (name, schema) = (&self.entry.tool.name, self.entry.input_schema());
        let refusals = schema::refusals(schema);
        for notice in schema::lower(schema, Dialect::Plain, Provider::OpenAi).notices {
            let (origin, message) = (self.in_schema(""), format!("`{name}`: {notice}"));
            self.diagnostics.push(match refusals.contains(&notice) {
                true => Diagnostic::error(
                    Code::ProviderRefusal,
                    origin,
                    message,
                    "change it: one refused schema fails a whole request",
                ),
                false => Diagnostic::warning(
                    Code::ProviderRefusal,
                    origin,
                    message,
                    "simplify the schema, or say the rest in its description",
                ),
            });
        }
    }

    fn declaration(&mut self) {
        let config = &self.catalog.config;
        if let Some(given) = config.tools.tools.get(&*self.entry.tool.name).filter(|_| self.entry.is_declared)
        {
            let flaws = sources::lint(&given.declaration);
            self.diagnostics
                .extend(flaws.into_iter().map(|flaw| config.tools_yaml.place(&self.pointer, flaw)));
        }
    }

    /// The tool's own `lint`, and whether its settings fit.
    fn own_findings(&mut self, Surroundings { environment, vars }: &Surroundings) {
        let (tool, yaml) = (&self.entry.tool, &self.catalog.config.tools_yaml);
        if tool.lint.is_none() && tool.settings.is_none() {
            return;
        }
        let ctx = Context::new(Offered::apart(self.entry, self.catalog, environment, vars).binding, "");
        let origin = [format!("{}/settings", self.pointer), self.pointer.clone()]
            .iter()
            .find_map(|pointer| yaml.find(pointer));
        let origin = origin.unwrap_or_else(|| tool.origin.clone());

        let written = self.entry.settings.as_deref();
        let fits_schema = |written: &Value| {
            tool.settings
                .as_ref()
                .is_some_and(|it| Exact::new(&(it.schema)()).problems(&mut written.clone()).is_empty())
        };
        if let Some(Err(error)) =
            tool.settings.as_ref().map(|settings| (settings.fits)(ctx.binding().settings.as_deref()))
            && self.entry.policy.enabled
            && written.is_none_or(|written| fits_schema(written) && !written.to_string().contains("${"))
        {
            let report = if written.is_some() { Diagnostic::error } else { Diagnostic::warning };
            let message = format!("`{}` is never offered, since {error}", tool.name);
            self.diagnostics.push(report(
                Code::InvalidSettings,
                origin.clone(),
                message,
                "correct its `settings:`, or give it `enabled: false`",
            ));
        }

        let findings =
            catch_unwind(AssertUnwindSafe(|| tool.lint.as_ref().map(|lint| lint(&ctx)).unwrap_or_default()));
        let findings = findings.unwrap_or_else(|_| {
            vec![Finding::error("its `lint` function panicked", "correct that function")]
        });
        // A warning about a tool that is turned off could not be silenced otherwise.
        let matters = |finding: &Finding| self.entry.policy.enabled || finding.severity == Severity::Error;
        for Finding { severity, message, help, unless_known } in findings.into_iter().filter(matters) {
            let hint = match unless_known {
                Some(name) if self.catalog.can_disable(&name) => continue,
                Some(name) => self.catalog.hint_to_disable(&name),
                None => String::new(),
            };
            let message = format!("`{}`: {message}{hint}", tool.name);
            self.diagnostics.push(Diagnostic {
                severity,
                code: Code::ToolLint,
                message,
                help,
                origin: origin.clone(),
            });
        }
    }

    /// The other tools that its descriptions name. One that is an ordinary word, such as `search`,
    /// counts only in backticks.
    fn mentions(&self) -> BTreeSet<&'a str> {
        let (tool, schema) = (&self.entry.tool, self.entry.input_schema());
        let parameters = schema.get("properties").and_then(Value::as_object);
        let descriptions = parameters
            .into_iter()
            .flatten()
            .filter_map(|(_, parameter)| parameter.get("description")?.as_str());
        let words = descriptions
            .chain([&*self.entry.policy.description])
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-`".contains(c)));
        let names = words.filter(|word| word.contains(['_', '`'])).map(|word| word.trim_matches('`'));
        let others = names
            .filter(|name| *name != &*tool.name && !parameters.is_some_and(|own| own.contains_key(*name)));
        let catalog = self.catalog;
        others.filter_map(|name| catalog.entries.get_key_value(name)).map(|(name, _)| &**name).collect()
    }
}

/// A model calls whatever it reads about, offered or not.
fn absent_mentions(
    catalog: &Catalog,
    mentions: &BTreeMap<&str, BTreeSet<&str>>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let mut lacking = BTreeMap::<_, BTreeSet<_>>::new();
    for (toolset, held) in catalog.toolsets.iter().map(|(name, toolset)| (name, &toolset.members)) {
        for tool in held {
            let is_absent =
                |other: &&&str| !held.contains(**other) || !catalog.entries[**other].policy.enabled;
            for other in mentions.get(&**tool).into_iter().flatten().filter(is_absent) {
                lacking.entry((tool, *other)).or_default().insert(toolset);
            }
        }
    }
    for ((tool, other), toolsets) in lacking {
        let written = catalog.config.tools_yaml.find(&format!("/tools/{}/description", step(tool)));
        let origin = written.or_else(|| {
            toolsets
                .iter()
                .find_map(|name| catalog.config.toolsets_yaml.find(&format!("/toolsets/{}", step(name))))
        });
        let message =
            format!("`{tool}` mentions `{other}`, which is not offered with it in {}", list(&toolsets));
        let help = format!("add `{other}` there, or leave it out of the description");
        diagnostics.push(Diagnostic::warning(
            Code::AbsentMention,
            origin.unwrap_or_else(|| catalog.entries[tool].tool.origin.clone()),
            message,
            help,
        ));
    }
}

fn budgets(catalog: &Catalog, diagnostics: &mut Vec<Diagnostic>) {
    let mut costs = BTreeMap::new();
    for (name, given) in &catalog.config.toolsets.toolsets {
        let (Some(budget), Some(toolset)) = (given.max_tokens, catalog.toolsets.get(name.as_str())) else {
            continue;
        };
        let entries = toolset
            .members
            .iter()
            .filter_map(|tool| catalog.entries.get(tool))
            .filter(|entry| entry.policy.enabled);
        let each: Vec<_> = entries
            .map(|entry| {
                (
                    *costs.entry(&entry.tool.name).or_insert_with(|| entry.definition().estimated_tokens()),
                    &entry.tool.name,
                )
            })
            .collect();
        let total: usize = each.iter().map(|(cost, _)| cost).sum();
        if let Some((cost, tool)) = each.iter().max().filter(|_| total > budget) {
            diagnostics.push(Diagnostic::error(
                Code::OverBudget,
                catalog.config.toolsets_yaml.at(&format!("/toolsets/{}/max_tokens", step(name))),
                format!("the toolset `{name}` takes an estimated {total} tokens, and its limit is {budget}"),
                format!("remove tools or shorten descriptions; the largest is `{tool}`, at {cost}"),
            ));
        }
    }
}
