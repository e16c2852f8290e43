//! What a server says of its tools, and the names that the tools of a section's entry have here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::tool::Hints;
use crate::sys::json::pointer::step;
use crate::sys::text::name::is_legal;
use crate::sys::text::show::excerpt;

/// How many differences between two definitions are spelt out.
const DIFFERENCES_SHOWN: usize = 5;

/// All that a server has for a model to read before any call. A lock file records it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    /// How the server wants its tools to be used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) instructions: Option<String>,
    /// Its tools, by their names here. Each of those has `__` in it, and so is not the name of another field.
    #[serde(flatten)]
    pub(crate) tools: BTreeMap<String, Listed>,
}

/// All of a tool's definition that has an effect here. A lock file records it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listed {
    /// The server's own name for it.
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output_schema: Option<Value>,
    pub(crate) read_only_hint: bool,
    /// Only a record that the first release wrote has none. Such a lock has no instructions either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) hints: Option<Hints>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) needs: Option<Need>,
}

/// What a server's tool cannot be called without, and no session has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Need {
    App,
    Tasks,
}

impl Need {
    pub(in crate::engine) fn reason(self) -> &'static str {
        match self {
            Self::App => "its server keeps it for the user interface of an app, and from a model",
            Self::Tasks => "it runs only as a task of MCP, and tasks are not supported",
        }
    }
}

impl Listing {
    /// Says in words how the instructions differ from those that were `recorded`, if they do.
    pub(in crate::engine) fn changed_instructions(&self, recorded: &Self) -> Option<String> {
        let [old, new] = [recorded, self].map(|listing| listing.instructions.as_deref().map(Value::from));
        let mut found = Vec::new();
        compare("instructions", old.as_ref(), new.as_ref(), &mut found);
        found.pop()
    }
}

/// Returns `server__tool`, or, if providers would refuse that, as much of it as they take and a digest.
///
/// It depends on no other tool, so a name stays the same whatever else the server lists.
pub(crate) fn local_name(server: &str, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    if is_legal(&plain) { plain } else { name_with_digest(&plain, tool) }
}

/// Returns as much of `name` as providers take, and a digest of `identity`, which tells it from other such names.
pub(crate) fn name_with_digest(name: &str, identity: &str) -> String {
    // FNV-1a, which unlike the standard hasher is the same in every release.
    let digest = identity
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let legal = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    format!("{}_{digest:08x}", legal.take(55).collect::<String>())
}

impl Listed {
    /// Returns a stand-in for a tool of which only the name is known.
    pub(in crate::engine) fn unknown(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: String::new(),
            input_schema: json!({ "type": "object" }),
            output_schema: None,
            read_only_hint: false,
            hints: None,
            needs: None,
        }
    }

    /// Says in words how the tool differs from what was `recorded`, if it does. What the first release did not
    /// record is no difference from its records.
    pub(in crate::engine) fn difference(&self, recorded: &Self) -> Option<String> {
        if self == recorded {
            return None;
        }
        let compared = match recorded.hints {
            Some(_) => json!(self),
            None => json!(Self { hints: None, needs: None, ..self.clone() }),
        };
        let mut found = Vec::new();
        compare("", Some(&json!(recorded)), Some(&compared), &mut found);
        let more = found.len().saturating_sub(DIFFERENCES_SHOWN);
        found.truncate(DIFFERENCES_SHOWN);
        found.extend((more > 0).then(|| format!("and {more} more")));
        (!found.is_empty()).then(|| found.join("; "))
    }
}

fn compare(pointer: &str, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<String>) {
    let place = || excerpt(pointer.trim_start_matches('/'));
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(&format!("{pointer}/{}", step(key)), old.get(key), new.get(key), found);
            }
        }
        (Some(old), Some(new)) => {
            let [old, new] = where_they_part(&old.to_string(), &new.to_string());
            found.push(format!("`{}` was {old}, and is now {new}", place()));
        }
        (None, _) => found.push(format!("`{}` is new", place())),
        (_, None) => found.push(format!("`{}` is gone", place())),
    }
}

/// An excerpt of each text from just before their first difference, which may be far in.
fn where_they_part(old: &str, new: &str) -> [String; 2] {
    let shared = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let skipped = shared.saturating_sub(30);
    let lead = if skipped > 0 { "…" } else { "" };
    [old, new].map(|text| format!("{lead}{}", excerpt(&text.chars().skip(skipped).collect::<String>())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_kept_if_it_is_legal_and_otherwise_gets_a_digest_that_never_changes() {
        assert_eq!(local_name("fs", "read-file"), "fs__read-file");
        assert_eq!(local_name("fs", "é"), "fs____1e9de8c1");
        assert_ne!(local_name("fs", "a.b"), local_name("fs", "a/b"));
        let longest = "s".repeat(crate::engine::config::sources::MAX_ENTRY_NAME);
        assert!(is_legal(&local_name(&longest, &"x.".repeat(500))));
    }

    #[test]
    fn a_change_at_the_end_of_a_long_description_is_what_is_shown() {
        let tool = |end: &str| Listed {
            description: format!("{}{end}", "word ".repeat(99)),
            ..Listed::unknown("a")
        };
        assert!(tool("Also do this.").difference(&tool("")).unwrap().contains("Also do this."));
    }
}
