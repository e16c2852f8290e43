//! Finds the property names that a provider refuses, and shows legal ones in their place.

use serde_json::Value;

use super::Provider;
use super::shape::sentences;
use crate::engine::schema::names::{legal_name, suits_anthropic, suits_gemini};
use crate::engine::schema::walk::{Location, properties, subschemas};

pub(super) fn find(lowered: &Value) -> Vec<String> {
    let mut refusals = Vec::new();
    for (at, schema) in subschemas(lowered) {
        let path = at.name;
        for (name, _) in properties(schema) {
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

/// Shows each property that `provider` would refuse under a legal name. Checking maps it back.
pub(super) fn rename(lowered: &mut Value, provider: Provider) {
    let is_refused = |name: &str, is_parameter: bool| match provider {
        Provider::OpenAi => false,
        Provider::Anthropic => !suits_anthropic(name),
        Provider::Gemini => is_parameter && !suits_gemini(name),
    };
    let has_refused = |(at, schema): &(Location, &Value)| {
        properties(schema).any(|(name, _)| is_refused(name, at.name.is_empty()))
    };
    let places: Vec<_> = subschemas(lowered).into_iter().filter(has_refused).map(|(at, _)| at).collect();
    // Inner schemas come first, since the pointers to them hold the old names.
    for at in places.iter().rev() {
        let Some(schema) = lowered.pointer_mut(&at.pointer) else { continue };
        let renamed = |name: &str| is_refused(name, at.name.is_empty()).then(|| legal_name(name));
        for name in schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some(shown) = name.as_str().and_then(renamed) {
                *name = shown.into();
            }
        }
        let Value::Object(listed) = schema["properties"].take() else { continue };
        let show = |(name, mut property): (String, Value)| {
            let Some(shown) = renamed(&name) else { return (name, property) };
            let description = property["description"].as_str().unwrap_or_default().to_owned();
            property["description"] = sentences(&[description, format!("Stands for `{name}`.")]).into();
            (shown, property)
        };
        schema["properties"] = listed.into_iter().map(show).collect();
    }
}
