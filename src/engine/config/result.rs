//! The YAML of `result`, and the mistakes that its text shows. The catalog puts the layers together.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::config::{Code, Flaw};
use crate::engine::tool::Severity;
use crate::sys::text::show::excerpt;

/// The most keys in a path or a pointer.
pub(in crate::engine) const MAX_KEYS: usize = 64;

/// What is shown of a result's JSON: `pick`, then `fields`, then `omit`.
#[derive(Debug, Deserialize, JsonSchema)]
pub(in crate::engine) struct ResultEntry {
    /// A JSON pointer to the only part that is shown, such as `/data/0`.
    pub(in crate::engine) pick: Option<String>,
    /// The only paths that are kept, such as `customer.name`. They start after `pick`, and go through arrays.
    #[schemars(length(min = 1))]
    pub(in crate::engine) fields: Option<Vec<String>>,
    /// Paths that nothing may show. The lists of all layers add up.
    pub(in crate::engine) omit: Option<Vec<String>>,
}

impl ResultEntry {
    pub(in crate::engine) fn is_malformed(&self) -> bool {
        flaws(self, "").iter().any(|flaw| flaw.severity == Severity::Error)
    }
}

pub(super) fn flaws(entry: &ResultEntry, at: &str) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    if let Some(pick) = &entry.pick
        && let Some(help) = pointer_mistake(pick)
    {
        let message = format!("`{}` is not a JSON pointer", excerpt(pick));
        flaws.push(Flaw::error(Code::InvalidValue, format!("{at}/pick"), message, help));
    }
    for (key, paths) in [("fields", &entry.fields), ("omit", &entry.omit)] {
        let paths = paths.iter().flatten().enumerate();
        flaws.extend(paths.filter_map(|(index, path)| path_flaw(path, format!("{at}/{key}/{index}"))));
    }
    flaws
}

fn pointer_mistake(pointer: &str) -> Option<&'static str> {
    Some(match pointer {
        "" => return None,
        _ if !pointer.starts_with('/') => "start each key with `/`, as in `/data/0/title`",
        _ if pointer.contains("${") => "write it out, since no variable is read here",
        _ if pointer.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) => {
            "write `~0` for a `~` in a key, and `~1` for a `/`"
        }
        _ if pointer.matches('/').count() > MAX_KEYS => "give it at most 64 keys",
        _ => return None,
    })
}

/// Refuses the forms of other path languages, since as plain keys they would silently match nothing.
fn path_flaw(path: &str, at: String) -> Option<Flaw> {
    let has_key = |is_wrong: fn(&str) -> bool| path.split('.').any(is_wrong);
    let help = match path {
        _ if path.contains("${") => "write it out, since no variable is read here",
        _ if path.starts_with(['/', '.']) || path.starts_with("$.") || has_key(str::is_empty) => {
            "join its keys with single dots, as in `customer.name`"
        }
        _ if has_key(has_subscript) => {
            "leave out the brackets, since a path goes through every item of an array"
        }
        _ if path.contains('*') => {
            "name each key, since there is no wildcard; a path goes through every item of an array"
        }
        _ if path.contains(',') || has_key(|key| key != key.trim()) => {
            "write each path as an item of its own, with no blanks around its keys"
        }
        _ if path.split('.').count() > MAX_KEYS => "give it at most 64 keys",
        _ if has_key(|key| matches!(key.as_bytes(), [b'0'..=b'9'])) => {
            let message = format!("the digit in `{}` names a key, and no item of an array", excerpt(path));
            let help = "if it is meant as an index, leave it out: a path goes through every item";
            return Some(Flaw::warning(Code::NoEffect, at, message, help));
        }
        _ => return None,
    };
    Some(Flaw::error(Code::InvalidValue, at, format!("`{}` is not a path", excerpt(path)), help))
}

/// Whether `key` ends in `[]`, `[*]` or an index. Other brackets are found in real keys, such as `filter[name]`.
fn has_subscript(key: &str) -> bool {
    let inside = key.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')).map(|(_, inside)| inside);
    inside.is_some_and(|inside| inside.chars().all(|c| c.is_ascii_digit() || "*-:".contains(c)))
}
