//! Finds the property names that a provider refuses. Lowering keeps names, since the arguments must use them.

use serde_json::Value;

use crate::engine::schema::walk::{properties, subschemas};

pub(super) fn find(lowered: &Value) -> Vec<String> {
    let mut refusals = Vec::new();
    for (at, schema) in subschemas(lowered) {
        let path = at.name;
        for (name, _) in properties(schema) {
            // Gemini's rule is for parameters, not for the keys inside them.
            let providers = match (suits_anthropic(name), suits_gemini(name) || !path.is_empty()) {
                (true, true) => continue,
                (true, false) => "Gemini",
                (false, true) => "Anthropic",
                (false, false) => "Anthropic and Gemini",
            };
            let within = if path.is_empty() { String::new() } else { format!(" in `{path}`") };
            refusals.push(format!(
                "the property name `{name}`{within} is refused by {providers}; \
                 use up to 64 ASCII letters, digits and underscores, with no digit first"
            ));
        }
    }
    refusals
}

fn suits_anthropic(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

fn suits_gemini(name: &str) -> bool {
    suits_anthropic(name) && !name.contains(['.', '-']) && !name.starts_with(|c: char| c.is_ascii_digit())
}
