//! The powers of a `.env` file: the values that could choose a host or a program.

use std::path::Path;

use super::{Power, Powers};
use crate::engine::config::dotenv::Dotenv;
use crate::engine::config::{Config, sources, variables};
use crate::engine::tool::secrets::{Part, judge, names_credential};
use crate::sys::ids::digest;

/// Keys of `tools.yaml` whose values are sent or shown, and choose neither a host nor a program. Each
/// kind of source adds its own.
const DATA_KEYS: &[&str] = &["api_key", "description", "headers"];

impl Powers {
    /// The powers of the file at `path`. Each key is a variable's name.
    pub(in crate::engine) fn of_dotenv(path: &Path) -> Self {
        let mut file = Dotenv::default();
        file.add_foreign(path);
        let mut powers = Self::default();
        for (name, value, _) in file.iter() {
            powers.add_variable(name, value);
        }
        powers
    }

    /// Credentials are left out, so that to replace one needs no trust and no digest of one is stored.
    pub(super) fn add_variable(&mut self, name: &str, value: &str) {
        let key = format!("/{name}");
        // The last line for a name is the one that counts.
        self.items.remove(&key);
        self.shown.remove(&key);
        let (kept, shown) = match (address(value), judge(name, value)) {
            (Some((origin, path)), _) => (format!("{origin}{path}"), Some(origin)),
            (None, _) if value.trim().is_empty() || names_credential(name) && !value.starts_with("./") => {
                return;
            }
            // The rest of a connection string names its host.
            (None, Some(credential)) => {
                let without = |text: String, part: &Part| text.replace(&part.text, "\0");
                (credential.parts.iter().fold(value.to_owned(), without), None)
            }
            (None, None) => (value.to_owned(), value.contains('/').then(|| value.to_owned())),
        };
        self.add(key, Power::Allows([digest(kept)].into()), shown);
    }
}

/// The origin of a URL without its user and password, and all that follows the origin.
fn address(value: &str) -> Option<(String, &str)> {
    let (scheme, rest) = value.split_once("://")?;
    // A backslash ends the host for the HTTP client.
    let (authority, path) = rest.split_at(rest.find(['/', '\\', '?', '#']).unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or(authority);
    Some((format!("{scheme}://{host}"), path))
}

impl Config {
    /// Whether `tools.yaml` reads the variable `name`, and only to send or show its value.
    pub(in crate::engine) fn only_sends(&self, name: &str) -> bool {
        let mut uses = Vec::new();
        self.tools_yaml.each_text(&mut |pointer, text| {
            let pieces = variables::pieces(text).unwrap_or_default();
            let is_it =
                |piece: &_| matches!(piece, variables::Piece::Variable { name: read, .. } if *read == name);
            if pieces.iter().any(is_it) {
                let mut keys = pointer.split('/').skip(if pointer.starts_with("/model/") { 2 } else { 3 });
                uses.push(keys.any(|key| DATA_KEYS.contains(&key) || sources::is_data_key(key)));
            }
        });
        !uses.is_empty() && !uses.contains(&false)
    }
}
