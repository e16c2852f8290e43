//! Applies `tools.yaml`: declares its tools, and resolves the policy and the settings of every tool.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Entry, LeftOut, Name, Suggestions, is_mounted};
use crate::engine::args::{Problem, StrictSchema};
use crate::engine::config::keys::{Requirement, ToolEntry};
pub(super) use crate::engine::config::policy::verify::{TOOLSET_NAME_HELP, is_toolset_name};
use crate::engine::config::policy::{RawToolPolicy, ToolPolicy, verify};
use crate::engine::config::sources::{SIGNATURE_KEYS, each_tool_kind};
use crate::engine::config::{Code, Config, Diagnostic, Document, Flaw, step, variables};
use crate::engine::ext::source::{Pool, ToolKeys};
use crate::engine::tool::{EnvNeed, MetaTool};
use crate::sys::text::name;
use crate::sys::text::show::excerpt;

pub(super) fn apply(
    config: &Config,
    pool: &Pool,
    entries: &mut BTreeMap<Name, Entry>,
    left_out: &mut BTreeMap<Name, LeftOut>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let yaml = &config.tools_yaml;
    let defaults = &config.tools.defaults.policy;
    let mut verifier = Verifier { yaml, diagnostics };
    verifier.verify(defaults, "/defaults");
    verifier.verify_rest(config);

    let mut suggestions = Suggestions::new();
    let nothing = ToolEntry::default();
    for name in yaml.keys("/tools") {
        let pointer = format!("/tools/{}", step(name));
        let given = config.tools.tools.get(name).unwrap_or(&nothing);
        verifier.verify(&given.policy, &pointer);

        let is_damaged = yaml.is_damaged(&pointer);
        let declares = !given.declaration.is_empty();
        if let Some(known) = entries.get(name).filter(|_| declares) {
            let how = if known.mounted.is_some() { "generated" } else { "compiled" };
            let message = format!("`{name}` is a {how} tool, so it can be tuned but not declared");
            verifier.error(Code::DuplicateTool, yaml.key(&pointer), message, "give this tool another name");
        } else if entries.contains_key(name)
            || !declares && (left_out.contains_key(name) || is_mounted(config, name))
        {
        } else if declares || is_damaged {
            let home = given.policy.toolset.as_deref().or(defaults.toolset.as_deref()).unwrap_or("default");
            match verifier.declare(config, pool, name, given, &pointer) {
                Some(entry) => drop(entries.insert(name.into(), entry)),
                None => drop(left_out.insert(name.into(), LeftOut { toolset: home.into(), cfg: "".into() })),
            }
        } else if !config.is_partial {
            let keys = each_tool_kind(|kind| kind.noun.to_owned(), " or ");
            let known = entries.keys().chain(left_out.keys()).map(|known| &**known);
            let help = suggestions.help(name, known, &format!("to declare it, give it {keys}"));
            verifier.error(
                Code::UnknownTool,
                yaml.key(&pointer),
                format!("there is no tool called `{}`", excerpt(name)),
                help,
            );
        }
    }

    verifier.verify_hooks(
        config,
        &entries
            .iter()
            .filter(|(_, entry)| entry.is_hookable())
            .map(|(name, _)| name)
            .chain(left_out.keys())
            .collect::<Vec<_>>(),
    );

    for (name, entry) in entries {
        let own = &config.tools.tools.get(&**name).unwrap_or(&nothing).policy;
        // The tool layer's own tools are no tools of the application's, which `defaults` is about.
        let defaults = if entry.tool.meta.is_none() { defaults } else { &nothing.policy };
        entry.policy = ToolPolicy::resolve(own, &entry.tool.unresolved, defaults, entry.defined_in());
        let pointer = format!("/tools/{name}");
        for key in yaml.keys(&pointer).filter(|key| {
            entry.tool.meta == Some(MetaTool::ToolCall) && !["enabled", "description"].contains(key)
        }) {
            let message =
                format!("`{name}` goes by the rules of the tool that it calls, so `{key}` would do nothing");
            verifier.error(
                Code::UnknownKey,
                yaml.key(&format!("{pointer}/{}", step(key))),
                message,
                "set it on those tools, or in `defaults`",
            );
        }
        verifier.settings(entry);
    }
}

/// Reports a required name that cannot be a variable's.
pub(super) fn verify_requirements(
    yaml: &Document,
    needs: &[Requirement],
    pointer: &str,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let flaws = verify::requirements(needs, "/requires_env");
    diagnostics.extend(flaws.into_iter().map(|flaw| yaml.place(pointer, flaw)));
}

/// Reports what is wrong in `tools.yaml` beyond its schema. Each section adds its own methods.
pub(super) struct Verifier<'a> {
    pub(super) yaml: &'a Document,
    pub(super) diagnostics: &'a mut Vec<Diagnostic>,
}

impl Verifier<'_> {
    pub(super) fn error(
        &mut self,
        code: Code,
        origin: crate::engine::tool::Origin,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.diagnostics.push(Diagnostic::error(code, origin, message, help));
    }

    /// Checks what a schema cannot.
    fn verify(&mut self, policy: &RawToolPolicy, pointer: &str) {
        self.place(pointer, policy.flaws());
    }

    /// Reports `flaws` in the value at `pointer`.
    pub(super) fn place(&mut self, pointer: &str, flaws: impl IntoIterator<Item = Flaw>) {
        self.diagnostics.extend(flaws.into_iter().map(|flaw| self.yaml.place(pointer, flaw)));
    }

    fn declare(
        &mut self,
        config: &Config,
        pool: &Pool,
        name: &str,
        given: &ToolEntry,
        pointer: &str,
    ) -> Option<Entry> {
        let yaml = self.yaml;
        let origin = yaml.key(pointer);
        let defaults = &config.tools.defaults.policy;
        if !name::is_legal(name) {
            self.error(
                Code::InvalidName,
                origin.clone(),
                format!("providers refuse the name `{}`", excerpt(name)),
                name::RULE,
            );
        }
        let description = given.policy.description.as_deref().or(defaults.description.as_deref());
        if description.is_none() && !yaml.is_damaged(pointer) {
            let message = format!("the tool `{}` has no description", excerpt(name));
            self.error(
                Code::InvalidValue,
                origin.clone(),
                message,
                "add `description`, and tell a model what it does",
            );
        }
        // What is left of a damaged declaration would only give more errors for the same mistake.
        let mut loading = config.loading(name, pointer, pool);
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
        let shared = || {
            Some("/defaults/settings".to_owned())
                .filter(|shared| tool.settings.is_some() && yaml.find(shared).is_some())
        };
        let Some(pointer) = own.or_else(shared).filter(|pointer| !yaml.is_damaged(pointer)) else { return };
        if entry.is_declared || entry.mounted.is_some() || !tool.takes_settings() {
            let message = format!("the tool `{}` takes no settings", tool.name);
            return self.error(Code::InvalidSettings, yaml.key(&pointer), message, "remove them");
        }

        let reader = tool.settings.as_ref().filter(|_| !yaml.is_ours());
        let schema =
            reader.map_or_else(StrictSchema::anything, |settings| StrictSchema::new(&(settings.schema)()));
        let Some(mut value) = yaml.value(&pointer, &schema) else { return };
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
            for need in variables::required(text).map(|name| EnvNeed(vec![name.to_owned()])) {
                if !entry.policy.requires_env.contains(&need) {
                    entry.policy.requires_env.push(need);
                }
            }
        });
        entry.settings = Some(Arc::new(value));
    }
}
