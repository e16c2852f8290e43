//! Applies `tools.yaml`: declares its tools, and tunes them and the compiled ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Entry, LeftOut, Name, Suggestions, is_mounted};
use crate::args::{Exact, Problem};
use crate::config::declared::Declaration;
use crate::config::duration;
use crate::config::keys::{Policy, Requirement, ToolEntry};
use crate::config::{Code, Config, Diagnostic, Document, step, variables};
use crate::sources;
use crate::tool::text::excerpt;
use crate::tool::{EnvNeed, Service, name};

pub(super) fn apply(
    config: &Config,
    entries: &mut BTreeMap<Name, Entry>,
    left_out: &mut BTreeMap<Name, LeftOut>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let (yaml, defaults) = (&config.tools_yaml, &config.tools.defaults.policy);
    let mut reader = Reader { yaml, diagnostics };
    let default_times = reader.verify(defaults, "/defaults");
    reader.verify_rest(config);

    let (mut suggestions, nothing) = (Suggestions::new(), ToolEntry::default());
    let mut times = BTreeMap::new();
    for name in yaml.keys("/tools") {
        let pointer = format!("/tools/{}", step(name));
        let given = config.tools.tools.get(name).unwrap_or(&nothing);
        times.insert(name, reader.verify(&given.policy, &pointer));

        let is_damaged = yaml.is_damaged(&pointer);
        let declares = given.declaration != Declaration::default();
        if entries.contains_key(name) && declares {
            let message = format!("`{name}` is a compiled tool, so it can be tuned but not declared");
            reader.error(Code::DuplicateTool, yaml.key(&pointer), message, "give this tool another name");
        } else if entries.contains_key(name)
            || !declares && (left_out.contains_key(name) || is_mounted(config, name))
        {
        } else if declares || is_damaged {
            let home = given.policy.toolset.as_deref().or(defaults.toolset.as_deref()).unwrap_or("default");
            match reader.declare(name, given, defaults, &pointer) {
                Some(mut entry) => {
                    entry.tool.toolset = home.into();
                    entries.insert(name.into(), entry);
                }
                None => drop(left_out.insert(name.into(), LeftOut { toolset: home.into(), cfg: "".into() })),
            }
        } else if !config.is_partial {
            let known = entries.keys().chain(left_out.keys()).map(|known| &**known);
            let help = suggestions.help(name, known, "to declare it, give it a `command` or an `http`");
            reader.error(
                Code::UnknownTool,
                yaml.key(&pointer),
                format!("there is no tool called `{}`", excerpt(name)),
                help,
            );
        }
    }

    reader.verify_hooks(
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
        let (defaults, default_times) = if entry.tool.service.is_none() {
            (defaults, default_times)
        } else {
            (&nothing.policy, Times::default())
        };
        let own_times = times.get(&**name).copied().unwrap_or_default();
        entry.timeout =
            own_times.timeout.or(entry.tool.timeout).or(default_times.timeout).unwrap_or(entry.timeout);
        entry.max_wait = own_times.max_wait.or(default_times.max_wait).unwrap_or(entry.max_wait);
        entry.tool.rate_limit = own_times.rate_limit.or(entry.tool.rate_limit).or(default_times.rate_limit);
        tune(entry, own, defaults);
        let pointer = format!("/tools/{name}");
        for key in yaml.keys(&pointer).filter(|key| {
            entry.tool.service == Some(Service::Forward) && !["enabled", "description"].contains(key)
        }) {
            let message =
                format!("`{name}` goes by the rules of the tool that it calls, so `{key}` would do nothing");
            reader.error(
                Code::UnknownKey,
                yaml.key(&format!("{pointer}/{}", step(key))),
                message,
                "set it on those tools, or in `defaults`",
            );
        }
        reader.settings(entry);
    }
}

/// The keys of a policy that are written with a unit.
#[derive(Clone, Copy, Default)]
struct Times {
    timeout: Option<Duration>,
    max_wait: Option<Duration>,
    rate_limit: Option<(usize, Duration)>,
}

fn rate(text: &str) -> Option<(usize, Duration)> {
    let (calls, period) = text.split_once('/')?;
    Some((
        calls.trim().parse().ok().filter(|calls| *calls > 0)?,
        duration(period).or_else(|| duration(&format!("1{period}")))?,
    ))
}

/// Weakest first: `defaults`, the tool's code, and its `own` entry.
fn tune(entry: &mut Entry, own: &Policy, defaults: &Policy) {
    let tool = &mut entry.tool;
    entry.enabled = own.enabled.or(defaults.enabled).unwrap_or(true);
    // A server's is written in YAML as the tool's own is, so it may be looser than the default.
    let of_server = tool.approval.filter(|_| entry.mounted.is_some());
    entry.approval = own.approval.or(of_server).or(tool.approval.max(defaults.approval)).unwrap_or_default();
    entry.unknown_arguments = own.unknown_arguments.or(defaults.unknown_arguments).unwrap_or_default();
    tool.max_concurrency = own.max_concurrency.or(tool.max_concurrency).or(defaults.max_concurrency);
    let flag = |own: Option<bool>, in_code: bool, default: Option<bool>| {
        own.unwrap_or(in_code || default == Some(true))
    };
    tool.finish_on_cancel = flag(own.finish_on_cancel, tool.finish_on_cancel, defaults.finish_on_cancel);
    tool.defer = flag(own.defer, tool.defer, defaults.defer);
    tool.untrusted = flag(own.untrusted, tool.untrusted, defaults.untrusted);
    // A mounted tool has had the default already, where its server's entry could override it.
    tool.stateful = flag(own.stateful, tool.stateful, defaults.stateful.filter(|_| entry.mounted.is_none()));
    entry.max_output = own.max_output.or(tool.max_output).or(defaults.max_output).unwrap_or(entry.max_output);

    // Code that claims no effect has said that it may do anything, which a default must not undo.
    let claim = |own: Option<bool>, default: Option<bool>| own.or(default.filter(|_| entry.is_declared));
    tool.read_only = claim(own.read_only, defaults.read_only).unwrap_or(tool.read_only);
    tool.parallel = claim(own.parallel, defaults.parallel).unwrap_or(tool.parallel);
    if let Some(description) = &own.description {
        tool.description = description.trim().into();
    }
    if let Some(toolset) = &own.toolset {
        tool.toolset = toolset.as_str().into();
    }

    // What a declaration implies is no list to be replaced.
    let replaces = |own_is_given: bool| own_is_given && !entry.is_declared;
    let env = own
        .requires_env
        .as_ref()
        .or(defaults.requires_env.as_ref().filter(|_| entry.is_declared || tool.requires_env.is_empty()));
    if replaces(env.is_some()) {
        tool.requires_env.clear();
    }
    env.into_iter().flatten().for_each(|need| require(&mut tool.requires_env, need.names()));
    let bin = own
        .requires_bin
        .as_ref()
        .or(defaults.requires_bin.as_ref().filter(|_| entry.is_declared || tool.requires_bin.is_empty()));
    if replaces(bin.is_some()) {
        tool.requires_bin.clear();
    }
    for program in bin.into_iter().flatten() {
        if !tool.requires_bin.contains(program) {
            tool.requires_bin.push(program.clone());
        }
    }
}

fn require(needs: &mut Vec<EnvNeed>, names: &[String]) {
    if !needs.iter().any(|need| need.0 == names) {
        needs.push(EnvNeed(names.to_vec()));
    }
}

/// Whether `name` can name a toolset: it has to survive a comma-separated flag and a pattern.
pub(super) fn is_toolset_name(name: &str) -> bool {
    name != "all" && !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

pub(super) const TOOLSET_NAME_HELP: &str =
    "use letters, digits, `_`, `-` and `.`; `all` stands for every tool";

/// Reports a required name that cannot be a variable's.
pub(super) fn verify_requirements(
    yaml: &Document,
    needs: &[Requirement],
    pointer: &str,
    diagnostics: &mut Vec<Diagnostic>,
) {
    for (index, need) in needs.iter().enumerate() {
        for wrong in need.names().iter().filter(|name| !variables::is_name(name)) {
            let message = format!(
                "`{}` is not the name of a variable",
                excerpt(wrong.split('=').next().unwrap_or_default())
            );
            let origin = yaml.at(&format!("{pointer}/requires_env/{index}"));
            diagnostics.push(Diagnostic::error(
                Code::InvalidValue,
                origin,
                message,
                "write one bare name, such as `API_KEY`",
            ));
        }
    }
}

pub(super) struct Reader<'a> {
    pub(super) yaml: &'a Document,
    pub(super) diagnostics: &'a mut Vec<Diagnostic>,
}

impl Reader<'_> {
    pub(super) fn error(
        &mut self,
        code: Code,
        origin: crate::tool::Origin,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.diagnostics.push(Diagnostic::error(code, origin, message, help));
    }

    /// Checks what a schema cannot, and reads the times.
    fn verify(&mut self, policy: &Policy, pointer: &str) -> Times {
        let yaml = self.yaml;
        let at = |key: &str| yaml.at(&format!("{pointer}/{key}"));
        verify_requirements(
            yaml,
            policy.requires_env.as_deref().unwrap_or_default(),
            pointer,
            self.diagnostics,
        );
        if let Some(toolset) = policy.toolset.as_ref().filter(|toolset| !is_toolset_name(toolset)) {
            self.error(
                Code::InvalidName,
                at("toolset"),
                format!("`{}` cannot name a toolset", excerpt(toolset)),
                TOOLSET_NAME_HELP,
            );
        }
        if policy.description.as_ref().is_some_and(|text| text.trim().is_empty()) {
            self.error(
                Code::InvalidValue,
                at("description"),
                "the description is blank",
                "tell a model what the tool does",
            );
        }
        let rate_limit = policy.rate_limit.as_deref().and_then(rate);
        if policy.rate_limit.is_some() && rate_limit.is_none() {
            self.error(
                Code::InvalidValue,
                at("rate_limit"),
                "this is not a rate",
                "write calls and a period, such as `10/min` or `5/2s`",
            );
        }
        let timeout = self.time(policy.timeout.as_deref(), &format!("{pointer}/timeout"));
        Times {
            timeout,
            max_wait: self.time(policy.max_wait.as_deref(), &format!("{pointer}/max_wait")),
            rate_limit,
        }
    }

    pub(super) fn time(&mut self, text: Option<&str>, pointer: &str) -> Option<Duration> {
        let time = duration(text?);
        if time.is_none() {
            let flaw = if text?.parse::<f64>().is_ok_and(|number| number > 0.0) {
                "has no unit"
            } else {
                "is not a time above zero"
            };
            let message = format!("`{}` {flaw}", excerpt(text?));
            self.error(
                Code::InvalidValue,
                self.yaml.at(pointer),
                message,
                "write a number and its unit, such as `30s` or `3m`",
            );
        }
        time
    }

    fn declare(&mut self, name: &str, given: &ToolEntry, defaults: &Policy, pointer: &str) -> Option<Entry> {
        let (yaml, origin) = (self.yaml, self.yaml.key(pointer));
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
        let parts = ["", "/command", "/http", "/parameters", "/input_schema"];
        let lacks_body = given.declaration.command.is_none() && given.declaration.http.is_none();
        if parts[usize::from(!lacks_body)..].iter().any(|part| yaml.is_damaged(&format!("{pointer}{part}"))) {
            return None;
        }
        let (tool, flaws) =
            sources::declare(name, description.unwrap_or_default(), origin, &given.declaration);
        self.diagnostics.extend(flaws.into_iter().map(|flaw| yaml.place(pointer, flaw)));
        let mut entry = Entry::new(tool?);
        entry.is_declared = true;
        Some(entry)
    }

    /// Gives a tool its settings, checked as far as they can be without their variables.
    fn settings(&mut self, entry: &mut Entry) {
        let (yaml, tool) = (self.yaml, &mut entry.tool);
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
        let schema = reader.map_or_else(Exact::anything, |settings| Exact::new(&(settings.schema)()));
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
        variables::each_text(&mut value, &mut pointer.clone(), &mut |pointer, text| match variables::pieces(
            text,
        ) {
            Ok(_) => {
                variables::required(text).for_each(|name| require(&mut tool.requires_env, &[name.to_owned()]))
            }
            Err(flaw) => self.error(Code::InvalidTemplate, yaml.at(pointer), flaw, variables::HELP),
        });
        entry.settings = Some(Arc::new(value));
    }
}
