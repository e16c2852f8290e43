//! Writes one value of a server's entry, as YAML: with the client's placeholders as our variables, and with a
//! variable in place of a credential.

use std::collections::HashMap;

use super::placeholders::Placeholders;
use crate::engine::ext::secrets::{Part, holds_known_key, judge, names_credential};
use crate::engine::ext::variables::{self, Piece};
use crate::sys::text::show::excerpt;

#[derive(Default)]
pub(super) struct ValueConverter {
    /// Each variable that stands for a credential, with that credential.
    credentials: HashMap<String, String>,
    /// How the current server's placeholders are read.
    pub(super) placeholders: Placeholders,
    pub(super) notes: Vec<String>,
}

impl ValueConverter {
    /// `label` is what the value is called: a variable, a header, an option or a key.
    pub(super) fn convert(&mut self, server: &str, label: &str, given: &str) -> String {
        let mut notes = Vec::new();
        let text = self.placeholders.rewrite(given, &mut notes);
        if !holds_credential(label, &text) {
            self.notes.extend(notes);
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
}

/// This test is more suspicious than `check`, since a needless variable costs a minute, and a copied
/// credential a leak. It reads what is written: the text around the variables, and their defaults.
fn holds_credential(label: &str, text: &str) -> bool {
    const VARIABLE: &str = "{}";

    let piece = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Variable { default, .. } => default.unwrap_or(VARIABLE),
    };
    let written: String =
        variables::pieces(text).unwrap_or(vec![Piece::Text(text)]).into_iter().map(piece).collect();
    // Beside a variable, a path, a scheme such as `Bearer` and a short prefix are no secret.
    let is_written = |part: &Part| {
        let has_long_word = part.text.split(|c: char| !c.is_alphanumeric()).any(|word| word.len() >= 6);
        written == text
            || !part.text.contains(VARIABLE)
            || has_long_word && !part.text.starts_with("{}/") && !part.text.ends_with(" {}")
    };
    let mut credentials =
        [label, &variable_name(label)].map(|name| judge(name, &written)).into_iter().flatten();
    holds_known_key(&written) || credentials.any(|credential| credential.parts.iter().any(is_written))
}

/// Writes `text` as the name of a variable.
pub(super) fn variable_name(text: &str) -> String {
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
