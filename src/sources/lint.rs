//! What is probably a mistake in a declared tool of any kind, though the tool can run.

use serde_json::Value;

use super::binder::ALL;
use super::parameters::{Signature, kind_of};
use super::template::Template;
use super::{pointer, slot};
use crate::Code;
use crate::engine::ext::JsonType;
use crate::engine::ext::source::Flaw;
use crate::sys::text::show::excerpt;

/// Finds `$TOKEN` where `${TOKEN}` was meant, among `texts` and their pointers.
pub(super) fn bare_variables<'a>(texts: impl Iterator<Item = (String, &'a String)>, flaws: &mut Vec<Flaw>) {
    for (at, text) in texts {
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let mut names = text.split('$').skip(1).filter_map(|after| after.split(ends_name).next());
        // Lower case is left alone: OData's `$filter` is no variable.
        let is_capitals =
            |name: &&str| name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
        if let Some(name) = names.find(is_capitals).map(excerpt) {
            let message = format!("`${name}` is plain text here, and no variable is read");
            flaws.push(Flaw::warning(Code::InvalidTemplate, at, message, format!("write `${{{name}}}`")));
        }
    }
}

/// Finds the keywords of parameters that have no effect. `allow_dash` has one only if the tool `has_options`, and
/// those of a request only if it has none.
pub(super) fn idle_keywords(signature: &Signature, has_options: bool) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (at, parameter) in signature.all_parameters() {
        let kind = kind_of(parameter);
        let numbers = (matches!(kind, JsonType::Integer | JsonType::Number), "a number");
        let strings = (kind == JsonType::String, "a string");
        let arrays = (kind == JsonType::Array, "an array");
        let keywords = [
            ("minimum", parameter.minimum.is_some(), numbers),
            ("maximum", parameter.maximum.is_some(), numbers),
            ("minLength", parameter.min_length.is_some(), strings),
            ("maxLength", parameter.max_length.is_some(), strings),
            ("pattern", parameter.pattern.is_some(), strings),
            ("items", parameter.items.is_some(), arrays),
            ("minItems", parameter.min_items.is_some(), arrays),
            ("maxItems", parameter.max_items.is_some(), arrays),
            ("properties", parameter.properties.is_some(), (kind == JsonType::Object, "an object")),
            ("allow_dash", parameter.allow_dash, (has_options, "a `command`")),
            ("allow_slash", parameter.allow_slash, (!has_options, "an `http`")),
            ("style", parameter.style.is_some(), (!has_options, "an `http`")),
            ("explode", parameter.explode.is_some(), (!has_options, "an `http`")),
            ("format", parameter.format.as_deref() == Some("binary"), (!has_options, "an `http`")),
        ];
        for (key, is_set, (applies, subject)) in keywords {
            if is_set && !applies {
                let message = format!("`{key}` applies only to {subject}, so it does nothing here");
                let other_way =
                    if subject.ends_with('`') { "" } else { ", or set the `type` that it is for" };
                let help = format!("remove it{other_way}");
                flaws.push(Flaw::warning(Code::NoEffect, format!("/parameters{at}/{key}"), message, help));
            }
        }
    }
    flaws
}

/// Finds the parameters that no template of the `action` has `used`. `places` lists where one could stand.
pub(super) fn unsent(
    schema: &Value,
    used: &[String],
    signature: &Signature,
    action: &str,
    places: &str,
) -> Vec<Flaw> {
    let parent = if signature.parameters.is_some() { "/parameters" } else { "/input_schema/properties" };
    let is_used = |name: &&str| used.iter().any(|path| path == ALL || path.split('.').next() == Some(*name));
    let flaw = |name: &str| {
        let message = format!("the {action} sends `{name}` nowhere");
        let help = format!("put `{{{{ {name} }}}}` in {places}, or remove it");
        Flaw::warning(Code::UnusedParameter, pointer(parent, name), message, help)
    };
    slot::names(schema).filter(|name| !is_used(name)).map(flaw).collect()
}

/// Finds the nullable parameters whose null is sent nowhere, and so would pass for a value that was left out.
pub(super) fn unsent_nulls(signature: &Signature, is_sent: impl Fn(&str) -> bool, help: &str) -> Vec<Flaw> {
    let nullable = signature.parameters.iter().flatten().filter(|(_, parameter)| parameter.nullable);
    let flaw = |name: &String| {
        let message = format!("a null for `{name}` is sent nowhere, so it counts as left out");
        Flaw::warning(Code::NoEffect, pointer(&pointer("/parameters", name), "nullable"), message, help)
    };
    nullable.map(|(name, _)| name).filter(|name| !is_sent(name)).map(flaw).collect()
}

/// Finds the fixed words that are dropped together with an absent parameter.
pub(super) fn lost_words(template: &Template, at: &str, other_way: &str) -> Option<Flaw> {
    let slot = template.optional_among_words()?;
    let message = format!("when `{}` is left out, the words beside it go too", slot.name);
    let help = format!("make it required, or give it a default{other_way}");
    Some(Flaw::warning(Code::InvalidTemplate, at, message, help))
}
