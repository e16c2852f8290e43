//! Checks the sections of `tools.yaml` that are no one tool's.

use super::policy::Reader;
use super::{Name, Suggestions, is_mounted};
use crate::engine::config::{Code, Config, step, variables};
use crate::sys::host::HostPattern;
use crate::sys::text::name::matches;
use crate::sys::text::show::excerpt;

impl Reader<'_> {
    pub(super) fn verify_hooks(&mut self, config: &Config, tools: &[&Name]) {
        for (name, hook) in &config.tools.hooks {
            let (yaml, pointer) = (self.yaml, format!("/hooks/{}", step(name)));
            self.verify_time(hook.timeout.as_deref(), &format!("{pointer}/timeout"));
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

    /// The keys beside `defaults` and `tools`.
    pub(super) fn verify_rest(&mut self, config: &Config) {
        #[cfg(feature = "terminal")]
        super::commands::verify(config, self.diagnostics);
        let yaml = self.yaml;
        self.verify_servers(config);
        if yaml.keys("").any(|key| ["model", "mcp_servers", "hooks"].contains(&key)) {
            yaml.each_text(&mut |pointer, text| {
                if let (true, Err(flaw)) = (
                    ["/model/", "/mcp_servers/", "/hooks/"].iter().any(|start| pointer.starts_with(start)),
                    variables::pieces(text),
                ) {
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
