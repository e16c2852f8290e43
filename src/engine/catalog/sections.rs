//! Checks the sections of `tools.yaml` that are no one tool's.

use super::policy::Verifier;
use super::{Name, Suggestions, UNKNOWN_TOOL_HELP, is_mounted};
use crate::engine::config::{Code, Flaw, step, variables};
use crate::engine::ext::source::Section;
use crate::sys::host::HostPattern;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;

impl Verifier<'_> {
    pub(super) fn verify_hooks(&mut self, tools: &[&Name]) {
        let Self { config, yaml, .. } = *self;
        for (name, hook) in &config.tools.hooks {
            let pointer = format!("/hooks/{}", step(name));
            self.place(&pointer, hook.timeout.as_deref().and_then(|text| Flaw::in_time(text, "/timeout")));
            if hook.before.is_none() && hook.after.is_none() && !yaml.is_damaged(&pointer) {
                let help = "give it `before` or `after`";
                self.error(Code::InvalidValue, yaml.key(&pointer), "this hook runs nothing", help);
            }
            for (index, pattern) in hook.tools.iter().flatten().enumerate() {
                let is_known = tools.iter().any(|tool| matches(pattern, tool));
                if !is_known && !config.is_partial && !is_mounted(config, pattern) {
                    let help = Suggestions::new().help(pattern, tools.iter().copied(), UNKNOWN_TOOL_HELP);
                    let message = format!("there is no tool that matches `{}`", excerpt(pattern));
                    let origin = yaml.at(&format!("{pointer}/tools/{index}"));
                    self.error(Code::UnknownTool, origin, message, help);
                }
            }
        }
    }

    /// Checks the keys beside `defaults` and `tools`.
    pub(super) fn verify_rest(&mut self) {
        let Self { config, yaml, .. } = *self;
        let reads_variables = |key: &str| ["model", "hooks"].contains(&key) || Section::named(key).is_some();
        if yaml.keys("").any(reads_variables) {
            yaml.each_text(&mut |pointer, text| {
                if pointer[1..].split_once('/').is_some_and(|(key, _)| reads_variables(key))
                    && let Err(flaw) = variables::pieces(text)
                {
                    self.error(Code::InvalidTemplate, yaml.at(pointer), flaw, variables::HELP);
                }
            });
        }
        for (index, entry) in config.access.allow_hosts.iter().enumerate() {
            if let Err(flaw) = entry.parse::<HostPattern>() {
                let help = "write a host such as `localhost`, `10.0.0.5:8080` or `*.corp.example`";
                self.error(Code::InvalidValue, yaml.at(&format!("/network/allow_hosts/{index}")), flaw, help);
            }
        }
        let writable = config.access.writable.as_deref().unwrap_or_default();
        for (key, paths) in [("writable", writable), ("readable", &config.access.readable)] {
            for (index, _) in paths.iter().enumerate().filter(|(_, path)| path.contains("${")) {
                let place = yaml.at(&format!("/workspace/{key}/{index}"));
                let help = "write the path out; `~` is the home folder";
                self.error(Code::InvalidValue, place, "a variable is not expanded here", help);
            }
        }
        // What a variable supplies is judged once a session has it.
        self.place(
            "/model",
            config.tools.model.iter().flat_map(|model| model.flaws(|text| !text.contains("${"))),
        );
        self.verify_commands();
        self.verify_secrets();
    }

    /// Reports each entry of `commands` that could never match a command.
    fn verify_commands(&mut self) {
        let Some(commands) = &self.config.tools.commands else { return };
        let Some(flaw_in_rule) = crate::FLAW_IN_COMMAND_RULE else { return };
        let help = "write the first words of one command, such as `git push`; any arguments may follow them";
        for (key, rules) in [("allow", &commands.allow), ("ask", &commands.ask), ("deny", &commands.deny)] {
            for (index, rule) in rules.iter().enumerate() {
                let Some(flaw) = flaw_in_rule(rule) else { continue };
                let origin = self.yaml.at(&format!("/commands/{key}/{index}"));
                self.error(Code::InvalidValue, origin, format!("the entry `{}` {flaw}", excerpt(rule)), help);
            }
        }
    }
}
