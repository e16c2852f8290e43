//! What the configuration says about variables.

use std::collections::BTreeSet;

use super::policy::Verifier;
use crate::engine::config::variables::{self, Piece};
use crate::engine::config::{Code, Config, Diagnostic};
use crate::engine::tool::secrets::{VariableRules, judge};
use crate::sys::text::show::excerpt;

/// The rules of `config`, whose tools and toolsets name the variables in `required`.
pub(super) fn rules(config: &Config, required: BTreeSet<String>) -> VariableRules {
    let secrets = &config.tools.secrets;
    let mut rules = VariableRules {
        named: required,
        used: BTreeSet::new(),
        added: secrets.add.iter().cloned().collect(),
        ignored: secrets.ignore.iter().cloned().collect(),
    };
    config.tools_yaml.each_labelled_text(&mut |_, label, text| {
        if text.contains("${") {
            note_variables(label, text, &mut rules);
        }
    });
    rules.used.extend(super::models::usual_keys().map(str::to_owned));
    rules.named.extend(super::models::usual_addresses().map(str::to_owned));
    rules
}

/// Notes the variables that `text` reads. One is used as a credential if a value written in its place would be one.
fn note_variables(label: &str, text: &str, rules: &mut VariableRules) {
    let pieces = variables::pieces(text).unwrap_or_default();
    let marker = |index: usize| format!("v{index}v");
    let spell = |(index, piece): (usize, &Piece<'_>)| match piece {
        Piece::Text(text) => (*text).to_owned(),
        Piece::Variable { .. } => marker(index),
    };
    let example: String = pieces.iter().enumerate().map(spell).collect();
    let parts = judge(label, &example).map(|credential| credential.parts).unwrap_or_default();
    for (index, piece) in pieces.iter().enumerate() {
        if let Piece::Variable { name, .. } = *piece {
            rules.named.insert(name.to_owned());
            if parts.iter().any(|part| part.text.contains(&marker(index))) {
                rules.used.insert(name.to_owned());
            }
        }
    }
}

impl Verifier<'_> {
    pub(super) fn verify_secrets(&mut self) {
        let secrets = &self.config.tools.secrets;
        for (key, names) in [("add", &secrets.add), ("ignore", &secrets.ignore)] {
            for (index, name) in names.iter().enumerate() {
                let origin = self.yaml.at(&format!("/secrets/{key}/{index}"));
                // The text is not quoted, since it may be the value that was meant to be hidden.
                if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
                    let help = "write the whole name alone, with no `${…}`, no `*` and no value";
                    self.error(Code::InvalidValue, origin, "this is not the name of a variable", help);
                } else if key == "ignore" && secrets.add.contains(name) {
                    let message = format!("`{}` is under `add` too, so it stays a credential", excerpt(name));
                    let help = "remove it from one of the lists";
                    self.diagnostics.push(Diagnostic::warning(Code::InvalidValue, origin, message, help));
                }
            }
        }
    }
}
