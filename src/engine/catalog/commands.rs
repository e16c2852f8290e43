//! Checks the entries of the `commands` key.

use crate::engine::config::{Code, Config, Diagnostic};
use crate::sys::text::show::excerpt;

/// Reports each entry that could never match a command.
pub(super) fn verify(config: &Config, diagnostics: &mut Vec<Diagnostic>) {
    let Some(commands) = &config.tools.commands else { return };
    let Some(flaw_in_rule) = crate::FLAW_IN_COMMAND_RULE else { return };
    for (key, rules) in [("allow", &commands.allow), ("ask", &commands.ask), ("deny", &commands.deny)] {
        for (index, rule) in rules.iter().enumerate() {
            let Some(flaw) = flaw_in_rule(rule) else { continue };
            diagnostics.push(Diagnostic::error(
                Code::InvalidValue,
                config.tools_yaml.at(&format!("/commands/{key}/{index}")),
                format!("the entry `{}` {flaw}", excerpt(rule)),
                "write the first words of one command, such as `git push`; any arguments may follow them",
            ));
        }
    }
}
