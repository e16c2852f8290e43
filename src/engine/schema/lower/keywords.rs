//! Which keywords each target takes, and the words that stand in for the rest.

use serde_json::Value;

use crate::engine::schema::Types;

/// A way of writing a schema out.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Target {
    Plain,
    Local,
    OpenAiStrict,
    AnthropicStrict,
    /// The plain keywords, for a result: nothing is assumed, and every null is kept.
    Output,
}

/// The string formats of both strict modes. Anthropic's mode also has `uri`.
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// A longer piece of JSON in a description costs more tokens than it saves mistakes.
const MAX_QUOTED: usize = 160;

/// Stands in for a constraint that cannot be quoted.
pub(super) const FURTHER: &str = "Further conditions apply.";

impl Target {
    pub(super) fn is_strict(self) -> bool {
        matches!(self, Self::OpenAiStrict | Self::AnthropicStrict)
    }

    pub(super) fn takes(self, keyword: &str, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        match (self, keyword) {
            // Ollama silently drops these keywords, and a large bound or a `\d` breaks llama.cpp's grammar.
            (Self::Local, _) => false,
            (_, "pattern") => is_portable(text),
            (Self::Plain | Self::Output, _) => matches!(
                keyword,
                "default" | "minimum" | "maximum" | "minLength" | "maxLength" | "minItems" | "maxItems"
            ),
            (_, "format") => STRICT_FORMATS.contains(&text) || (self, text) == (Self::AnthropicStrict, "uri"),
            (Self::OpenAiStrict, _) => {
                subject(keyword) == Some(Types::NUMBER) || matches!(keyword, "minItems" | "maxItems")
            }
            (Self::AnthropicStrict, "minItems") => value.as_u64().is_some_and(|count| count <= 1),
            (Self::AnthropicStrict, _) => keyword == "default",
        }
    }
}

/// The type that a limit applies to. A `format` on a number is a Rust type name, and so is dropped.
pub(super) fn subject(keyword: &str) -> Option<Types> {
    Some(match keyword {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => Types::NUMBER,
        "minLength" | "maxLength" | "pattern" | "format" => Types::STRING,
        "minItems" | "maxItems" | "uniqueItems" => Types::ARRAY,
        "minProperties" | "maxProperties" => Types::OBJECT,
        _ => return None,
    })
}

/// Whether this is a well-formed keyword that bounds a value without holding a schema.
pub(super) fn is_limit(keyword: &str, value: &Value) -> bool {
    match (keyword, subject(keyword)) {
        (_, None) => false,
        ("pattern" | "format", _) => value.is_string(),
        ("uniqueItems", _) => value == true,
        ("multipleOf", _) => value.as_f64().is_some_and(|step| step > 0.0),
        (_, Some(Types::NUMBER)) => value.is_number(),
        _ => value.is_u64(),
    }
}

/// A limit or a default as a sentence.
pub(super) fn in_words(keyword: &str, value: &Value) -> String {
    let text = value.as_str().unwrap_or_default();
    let count = |noun| format!("{value} {noun}{}", if value == 1 { "" } else { "s" });
    match keyword {
        "minimum" => format!("At least {value}."),
        "maximum" => format!("At most {value}."),
        "exclusiveMinimum" => format!("More than {value}."),
        "exclusiveMaximum" => format!("Less than {value}."),
        "multipleOf" => format!("A multiple of {value}."),
        "minLength" => format!("At least {}.", count("character")),
        "maxLength" => format!("At most {}.", count("character")),
        "minItems" => format!("At least {}.", count("item")),
        "maxItems" => format!("At most {}.", count("item")),
        "minProperties" => format!("At least {}.", count("key")),
        "maxProperties" => format!("At most {}.", count("key")),
        "uniqueItems" => "No duplicates.".to_owned(),
        "pattern" => format!("Matches `{text}`."),
        "format" => format!("Format: {text}."),
        "default" => format!("Default: {value}."),
        _ => format!("{keyword}: {value}."),
    }
}

/// A sentence for a keyword that no target takes, if the keyword tells a model anything.
pub(super) fn remark(keyword: &str, value: &Value) -> Option<String> {
    let lead = match keyword {
        "deprecated" if value == true => return Some("Deprecated.".to_owned()),
        "if" => return Some(FURTHER.to_owned()),
        "patternProperties" => {
            let patterns: Vec<_> = value.as_object()?.keys().map(|pattern| format!("`{pattern}`")).collect();
            return (!patterns.is_empty()).then(|| format!("Keys match {}.", patterns.join(" or ")));
        }
        "examples" => return quoted(value).map(|examples| format!("Examples: {examples}.")),
        "contentEncoding" => "Encoding:",
        "not" => "Must not match",
        "contains" => "Some item matches",
        "propertyNames" => "Keys match",
        "dependentRequired" | "dependentSchemas" | "dependencies" => "Keys that need others:",
        _ => return None,
    };
    Some(quoted(value).map_or_else(|| FURTHER.to_owned(), |json| format!("{lead} {json}.")))
}

fn quoted(value: &Value) -> Option<String> {
    Some(value.to_string()).filter(|json| json.len() <= MAX_QUOTED && !json.contains("\"$ref\""))
}

/// Whether every provider's engine takes a pattern, and reads it alike. That rules out lookaround, named
/// groups, backreferences, word boundaries, Unicode classes and the anchors that only some engines have.
fn is_portable(pattern: &str) -> bool {
    let mut rest = pattern.chars();
    let mut is_in_class = false;
    let mut open_groups = 0;
    while let Some(c) = rest.next() {
        let after = rest.as_str();
        let is_class_escape =
            |text: &str| text.strip_prefix('\\').is_some_and(|text| text.starts_with(CLASS_ESCAPES));
        let refused = match c {
            '\\' => match rest.next() {
                // A range cannot start at a class.
                Some(class) if CLASS_ESCAPES.contains(&class) => {
                    is_in_class && rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]")
                }
                Some(other) => other.is_ascii_alphanumeric() && !"tnrfvxu".contains(other),
                None => true,
            },
            // Inside a class, some engines read these as nested classes and as operations on sets.
            '[' if is_in_class => true,
            '&' | '~' if is_in_class => after.starts_with(c),
            '-' if is_in_class => {
                after.starts_with('-') || is_class_escape(after) && !starts_class(pattern, after)
            }
            '[' => {
                is_in_class = true;
                after.starts_with(']') || after.starts_with("^]")
            }
            ']' => {
                is_in_class = false;
                false
            }
            '(' if !is_in_class => {
                open_groups += 1;
                after.starts_with(['?', '*', '+']) && !after.starts_with("?:")
            }
            ')' if !is_in_class => {
                open_groups -= 1;
                open_groups < 0
            }
            '*' | '+' | '?' if !is_in_class => after.starts_with('+'),
            _ => false,
        };
        if refused {
            return false;
        }
    }
    // Another server may list a pattern that no engine takes, such as a glob.
    open_groups == 0 && !is_in_class && !pattern.starts_with(['?', '*', '+'])
}

const CLASS_ESCAPES: [char; 6] = ['d', 'D', 'w', 'W', 's', 'S'];

/// Whether the hyphen just before `rest` is the first member of its class, and so stands for itself.
fn starts_class(pattern: &str, rest: &str) -> bool {
    let before = &pattern[..pattern.len() - rest.len()];
    before.ends_with("[-") || before.ends_with("[^-")
}
