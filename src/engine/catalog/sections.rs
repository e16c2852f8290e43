//! Checks the sections of `tools.yaml` that are no one tool's.

use super::policy::Verifier;
use super::{Name, Suggestions, is_mounted};
use crate::engine::config::{Code, Config, Flaw, step, variables};
use crate::engine::ext::source::Section;
use crate::sys::host::HostPattern;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;

impl Verifier<'_> {
    pub(super) fn verify_hooks(&mut self, config: &Config, tools: &[&Name]) {
        for (name, hook) in &config.tools.hooks {
            let yaml = self.yaml;
            let pointer = format!("/hooks/{}", step(name));
            self.place(&pointer, hook.timeout.as_deref().and_then(|text| Flaw::in_time(text, "/timeout")));
            if hook.before.is_none() && hook.after.is_none() && !yaml.is_damaged(&pointer) {
                self.error(
                    Code::InvalidValue,
                    yaml.key(&pointer),
                    "this hook runs nothing",
                    "give it `before` or `after`",
                );
            }
            for (index, pattern) in hook.tools.iter().flatten().enumerate() {
                if !tools.iter().any(|tool| matches(pattern, tool))
                    && !config.is_partial
                    && !is_mounted(config, pattern)
                {
                    let help = Suggestions::new().help(
                        pattern,
                        tools.iter().map(|tool| &***tool),
                        "remove it here, or declare that tool in tools.yaml",
                    );
                    let message = format!("there is no tool that matches `{}`", excerpt(pattern));
                    self.error(
                        Code::UnknownTool,
                        yaml.at(&format!("{pointer}/tools/{index}")),
                        message,
                        help,
                    );
                }
            }
        }
    }

    /// Checks the keys beside `defaults` and `tools`.
    pub(super) fn verify_rest(&mut self, config: &Config) {
        super::commands::verify(config, self.diagnostics);
        let yaml = self.yaml;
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
        self.verify_models(config);
        self.verify_secrets(config);
    }
}
