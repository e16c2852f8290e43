//! Writes one value of a server's entry, as YAML: with the client's placeholders as our variables, and with a
//! variable in place of a credential.

use std::collections::HashMap;

use crate::engine::ext::secrets::{judge, names_credential};
use crate::engine::ext::variables;
use crate::sys::text::show::excerpt;

#[derive(Default)]
pub(super) struct ValueConverter {
    /// Each variable that stands for a credential, with that credential.
    credentials: HashMap<String, String>,
    pub(super) notes: Vec<String>,
}

impl ValueConverter {
    /// `label` is what the value is called: a variable, a header, an option or a key.
    pub(super) fn convert(&mut self, server: &str, label: &str, given: &str) -> String {
        let text = self.placeholders(given);
        if !holds_credential(label, &text) {
            return scalar(&text);
        }
        let (kept, secret) = text.strip_prefix("Bearer ").map_or(("", &*text), |token| ("Bearer ", token));
        let is_variable = label == variable_name(label);
        let mut stem =
            if is_variable { label.to_owned() } else { variable_name(&format!("{server}_{label}")) };
        // Only a variable that is named like a credential is masked, and kept from other programs.
        if !names_credential(&stem) {
            stem.push_str("_SECRET");
        }
        let mut name = stem.clone();
        for number in 2.. {
            if self.credentials.entry(name.clone()).or_insert_with(|| secret.to_owned()) == secret {
                break;
            }
            name = format!("{stem}_{number}");
        }
        let part = if kept.is_empty() { "whole value" } else { "token" };
        self.notes.push(format!(
            "set {name} in `.env` to the {part} of `{}` in `{server}`: a credential is not copied",
            excerpt(label)
        ));
        scalar(&format!("{kept}${{{name}}}"))
    }

    fn placeholders(&mut self, mut rest: &str) -> String {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            let inside = after.split_once('}').map(|(inside, _)| inside);
            let ours = inside.and_then(|inside| self.placeholder(inside));
            rest = &after[inside.filter(|_| ours.is_some()).map_or(0, |inside| inside.len() + 1)..];
            text.extend([before, ours.as_deref().unwrap_or("$${")]);
        }
        text + rest
    }

    fn placeholder(&mut self, inside: &str) -> Option<String> {
        match (inside, inside.strip_prefix("input:")) {
            ("workspaceFolder", _) => Some(".".into()),
            ("userHome", _) => Some("${HOME}".into()),
            ("pathSeparator" | "/", _) => Some("/".into()),
            (_, Some(input)) => {
                let name = variable_name(input);
                let input = excerpt(input);
                self.notes.push(format!("set {name} in `.env` to what the client asked for as `{input}`"));
                Some(format!("${{{name}}}"))
            }
            _ => {
                let variable = format!("${{{}}}", inside.strip_prefix("env:").unwrap_or(inside));
                let is_ours = variables::pieces(&variable).is_ok();
                self.notes
                    .extend((!is_ours).then(|| format!("`{}` is kept as plain text", excerpt(&variable))));
                is_ours.then_some(variable)
            }
        }
    }
}

/// This test is more suspicious than `check`, since a needless variable costs a minute, and a copied
/// credential a leak.
fn holds_credential(label: &str, text: &str) -> bool {
    let parts = judge(&variable_name(label), text).map(|credential| credential.parts).unwrap_or_default();
    parts.iter().any(|part| !part.text.contains("${"))
}

/// Writes `text` as the name of a variable.
fn variable_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_uppercase();
    if variables::is_name(&name) { name } else { format!("MCP_{name}") }
}

/// Writes `text` so that YAML reads it back as that text, in a list too.
pub(super) fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
        && !["true", "false", "null", "yes", "no", "on", "off", "y", "n"]
            .contains(&&*text.to_ascii_lowercase());
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
