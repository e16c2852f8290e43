//! The kinds of source: the ways in which `tools.yaml` gives tools that need no code.
//!
//! Each folder but `auth` is one kind. It holds the kind's YAML types, makes and runs its tools, and says what `check`, trust
//! and the lock need to know, all through the one trait in `engine/ext/source/`. So no other part of the crate names
//! a kind. The files beside the folders are what declared tools of any kind share: parameters and templates.

mod arguments;
mod auth;
mod binder;
pub(crate) mod command;
mod declared;
mod defaults;
pub(crate) mod http;
mod lint;
pub(crate) mod mcp;
pub(crate) mod openapi;
mod parameters;
mod slot;
mod splices;
mod template;
#[cfg(test)]
pub(crate) mod tests;
mod writing;

use serde_json::Value;

#[cfg(any(fuzzing, test))]
pub(crate) use self::template::fuzz;

/// The JSON pointer to `key` under `parent`.
fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", crate::sys::json::pointer::step(key))
}

/// The properties that `schema` itself lists.
fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

fn is_header_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
}

/// Whether `text` starts as an HTTP address does, or with a variable that may hold one.
fn is_http_address(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["http://", "https://", "${"].iter().any(|start| text.starts_with(start))
}
