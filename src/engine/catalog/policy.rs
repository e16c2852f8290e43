//! Applies `tools.yaml`: declares its tools, and resolves the policy and the settings of every tool.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::layers::{LayerKind, layers};
use super::{Entry, LeftOut, Name, Suggestions, is_mounted};
use crate::engine::args::{Problem, StrictSchema};
use crate::engine::config::keys::ToolEntry;
use crate::engine::config::policy::{RawToolPolicy, ToolPolicy};
use crate::engine::config::sources::{SIGNATURE_KEYS, each_tool_kind};
use crate::engine::config::{Code, Config, Diagnostic, Document, Flaw, step, variables};
use crate::engine::ext::source::{Pool, ToolKeys};
use crate::engine::tool::{EnvNeed, MetaTool, Origin};
use crate::sys::text::name;
use crate::sys::text::show::excerpt;

/// Reports what is wrong in `tools.yaml` beyond its schema. Each section adds its own methods.
pub(super) struct Verifier<'a> {
    pub(super) config: &'a Config,
    pub(super) yaml: &'a Document,
    pub(super) pool: &'a Pool,
    pub(super) diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Verifier<'a> {
    pub(super) fn new(config: &'a Config, pool: &'a Pool, diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Self { config, yaml: &config.tools_yaml, pool, diagnostics }
    }

    pub(super) fn apply(
        &mut self,
        entries: &mut BTreeMap<Name, Entry>,
        left_out: &mut BTreeMap<Name, LeftOut>,
    ) {
        let Self { config, yaml, .. } = *self;
        let defaults = &config.tools.defaults.policy;
        self.place("/defaults", defaults.flaws());
        self.verify_rest();

        let mut suggestions = Suggestions::new();
        let nothing = ToolEntry::default();
        for name in yaml.keys("/tools") {
            let pointer = format!("/tools/{}", step(name));
            let given = config.tools.tools.get(name).unwrap_or(&nothing);
            self.place(&pointer, given.policy.flaws());

            let is_damaged = yaml.is_damaged(&pointer);
            let declares = !given.only_tunes();
            if let Some(known) = entries.get(name).filter(|_| declares) {
                let how = if known.mounted.is_some() { "generated" } else { "compiled" };
                let message = format!("`{name}` is a {how} tool, so it can be tuned but not declared");
                self.error(Code::DuplicateTool, yaml.key(&pointer), message, "give this tool another name");
            } else if entries.contains_key(name)
                || given.from.is_some()
                || !declares && (left_out.contains_key(name) || is_mounted(config, name))
            {
            } else if declares || is_damaged {
                let home =
                    given.policy.toolset.as_deref().or(defaults.toolset.as_deref()).unwrap_or("default");
                match self.declare(name, given, &pointer) {
                    Some(entry) => drop(entries.insert(name.into(), entry)),
                    None => {
                        drop(left_out.insert(name.into(), LeftOut { toolset: home.into(), cfg: "".into() }))
                    }
                }
            } else if !config.is_partial {
                let keys = each_tool_kind(|kind| kind.noun.to_owned(), " or ");
                let known = entries.keys().chain(left_out.keys());
                let help = suggestions.help(name, known, &format!("to declare it, give it {keys}"));
                let message = format!("there is no tool called `{}`", excerpt(name));
                self.error(Code::UnknownTool, yaml.key(&pointer), message, help);
            }
        }

        for (name, entry) in entries.iter_mut() {
            self.resolve(entry);
            let pointer = format!("/tools/{name}");
            for key in yaml.keys(&pointer).filter(|key| {
                entry.tool.meta == Some(MetaTool::ToolCall) && !["enabled", "description"].contains(key)
            }) {
                let message = format!(
                    "`{name}` goes by the rules of the tool that it calls, so `{key}` would do nothing"
                );
                let help = "set it on those tools, or in `defaults`";
                self.error(Code::UnknownKey, yaml.key(&format!("{pointer}/{}", step(key))), message, help);
            }
            self.settings(entry);
        }
        self.add_views(entries, left_out);
        self.shape_all(entries);

        let hookable = entries.iter().filter(|(_, entry)| entry.is_hookable()).map(|(name, _)| name);
        self.verify_hooks(&hookable.chain(left_out.keys()).collect::<Vec<_>>());
    }

    /// Merges the tool's code with every layer of YAML that speaks of it.
    pub(super) fn resolve(&self, entry: &mut Entry) {
        let layers = layers(self.config, entry);
        let nothing = RawToolPolicy::default();
        let (defaults, written) = match &layers[..] {
            [first, rest @ ..] if first.kind == LayerKind::Defaults => (first.policy, rest),
            all => (&nothing, all),
        };
        let written: Vec<_> = written.iter().map(|layer| layer.policy).collect();
        entry.policy = ToolPolicy::resolve(&written, &entry.tool.unresolved, defaults, entry.defined_in());
    }

    pub(super) fn error(
        &mut self,
        code: Code,
        origin: Origin,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.diagnostics.push(Diagnostic::error(code, origin, message, help));
    }

    /// Reports `flaws` in the value at `pointer`.
    pub(super) fn place(&mut self, pointer: &str, flaws: impl IntoIterator<Item = Flaw>) {
        self.diagnostics.extend(flaws.into_iter().map(|flaw| self.yaml.place(pointer, flaw)));
    }

    fn declare(&mut self, name: &'a str, given: &ToolEntry, pointer: &str) -> Option<Entry> {
        let Self { config, yaml, .. } = *self;
        let origin = yaml.key(pointer);
        let defaults = &config.tools.defaults.policy;
        if !name::is_legal(name) {
            let message = format!("providers refuse the name `{}`", excerpt(name));
            self.error(Code::InvalidName, origin.clone(), message, name::RULE);
        }
        let description = given.policy.description.as_deref().or(defaults.description.as_deref());
        if description.is_none() && !yaml.is_damaged(pointer) {
            let message = format!("the tool `{}` has no description", excerpt(name));
            let help = "add `description`, and tell a model what it does";
            self.error(Code::InvalidValue, origin.clone(), message, help);
        }
        // What is left of a damaged declaration would only give more errors for the same mistake.
        let mut loading = self.loading(name, pointer);
        let mut parts = ToolKeys::all().map(|kind| kind.key).chain(SIGNATURE_KEYS);
        if loading.is_damaged
            && (given.declaration.source().is_none()
                || parts.any(|key| yaml.is_damaged(&format!("{pointer}/{key}"))))
        {
            return None;
        }
        loading.description = description.unwrap_or_default();
        let tool = given.declaration.tool(&mut loading);
        self.place(pointer, loading.flaws);
        let mut entry = Entry::new(tool?);
        entry.is_declared = true;
        Some(entry)
    }

    /// Gives a tool its settings, checked as far as they can be without their variables.
    fn settings(&mut self, entry: &mut Entry) {
        let yaml = self.yaml;
        let tool = &entry.tool;
        let own = Some(format!("/tools/{}/settings", tool.name)).filter(|own| yaml.find(own).is_some());
        let is_shared = own.is_none();
        const SHARED: &str = "/defaults/settings";
        let shared = || (tool.settings.is_some() && yaml.find(SHARED).is_some()).then(|| SHARED.to_owned());
        let Some(pointer) = own.or_else(shared).filter(|pointer| !yaml.is_damaged(pointer)) else { return };
        if entry.is_declared || entry.mounted.is_some() || !tool.takes_settings() {
            let message = format!("the tool `{}` takes no settings", tool.name);
            return self.error(Code::InvalidSettings, yaml.key(&pointer), message, "remove them");
        }

        let reader = tool.settings.as_ref().filter(|_| !yaml.is_ours());
        let schema =
            reader.map_or_else(StrictSchema::anything, |settings| StrictSchema::new(&(settings.schema)()));
        let Some(mut value) = yaml.value_as(&pointer, schema.guide()) else { return };
        for (inner, problem) in schema.problems(&mut value) {
            let has_variable =
                value.pointer(&inner).and_then(Value::as_str).is_some_and(|text| text.contains("${"));
            if !(has_variable && matches!(problem, Problem::Wrong(..))) {
                let mut found = yaml.diagnose(Code::InvalidSettings, &format!("{pointer}{inner}"), &problem);
                if is_shared {
                    found.help = format!(
                        "`{}` gets these settings too: put them under the tool that they are for",
                        tool.name
                    );
                }
                self.diagnostics.push(found);
            }
        }
        variables::each_text(&mut value, &mut pointer.clone(), &mut |pointer, text| {
            if let Err(flaw) = variables::pieces(text) {
                self.error(Code::InvalidTemplate, yaml.at(pointer), flaw, variables::HELP);
            }
            entry.require(variables::required(text).map(|name| EnvNeed(vec![name.to_owned()])));
        });
        entry.settings = Some(Arc::new(value));
    }
}
