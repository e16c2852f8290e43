//! What the configuration says about variables, and the `.env` files of a session's root.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::policy::Reader;
use crate::config::dotenv::Dotenv;
use crate::config::variables::{self, Piece};
use crate::config::{Code, Config, Diagnostic};
use crate::sys::stamp::Stamp;
use crate::tool::secrets::{VariableRules, judge};
use crate::tool::text::excerpt;
use crate::tool::{Vars, lock};

/// The files in which projects keep their own credentials. To try these costs less than to list the folder.
const ROOT_FILES: [&str; 9] = [
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.production",
    ".env.production.local",
    ".env.staging",
    ".env.test",
    ".envrc",
];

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
    #[cfg(feature = "model")]
    rules.used.extend(super::models::usual_keys().map(str::to_owned));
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

impl Reader<'_> {
    pub(super) fn verify_secrets(&mut self, config: &Config) {
        let secrets = &config.tools.secrets;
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

/// The values of the `.env` files in the root that was last asked about. A command can print them, whether
/// or not that folder is configuration, and whoever wrote it.
#[derive(Default)]
pub(super) struct RootFiles(Mutex<Option<(Stamps, Arc<Vars>)>>);

pub(super) type Stamps = [Option<Stamp>; ROOT_FILES.len()];

pub(super) fn stamps(root: &Path) -> Stamps {
    ROOT_FILES.map(|name| Stamp::of(&root.join(name)))
}

impl RootFiles {
    /// The values to mask under `root`. The files are read again only once one of them has changed.
    pub(super) fn values(&self, root: &Path, stamps: Stamps, config: &Config) -> Option<Arc<Vars>> {
        if stamps.iter().all(Option::is_none) {
            return None;
        }
        let mut known = lock(&self.0);
        known.take_if(|(read_at, _)| *read_at != stamps);
        let (_, values) = known.get_or_insert_with(|| {
            let mut values = Vars::default();
            let mut files = Dotenv::default();
            ROOT_FILES.iter().for_each(|name| files.add_foreign(&root.join(name)));
            // The root is usually a configuration folder too, whose values need not be searched for twice.
            let masked: BTreeSet<_> = config.dotenv.values().collect();
            for (name, value) in files.values().filter(|line| !masked.contains(line)) {
                values.note_unread(name.clone(), value.clone());
            }
            (stamps, Arc::new(values))
        });
        Some(Arc::clone(values))
    }
}
