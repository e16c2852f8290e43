//! Says what is wrong with arguments, in words that a model can act on.

use std::fmt::Write as _;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::Value;

use crate::engine::schema::{JsonType, Types, Variant, Violation};
use crate::engine::tool::{Error, Result};
use crate::sys::json::pointer::steps;
use crate::sys::text::name::nearest;
use crate::sys::text::show::excerpt;

/// How many problems, or repairs, are spelt out. The rest are counted.
pub(super) const MAX_LISTED: usize = 50;

/// What is wrong at one place.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(in crate::engine) enum Problem {
    /// The object has no such key. The text says what to write instead.
    #[error("unknown key; {0}")]
    UnknownKey(String),
    /// A required key is absent. The text says what its value should be.
    #[error("missing; expected {0}")]
    Missing(String),
    /// The value does not fit. The fields are the reason and the nearest listed value.
    #[error("{}{}", .0, .1.as_ref().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default())]
    Wrong(String, Option<String>),
}

#[derive(Default)]
pub(super) struct Problems {
    /// The problems that are spelt out, each with its path.
    pub(super) listed: Vec<(String, Problem)>,
    pub(super) count: usize,
    /// Whether every problem is listed, however many there are.
    pub(super) unlimited: bool,
}

impl Problems {
    pub(super) fn add(&mut self, describe: impl FnOnce() -> (String, Problem)) {
        self.count += 1;
        if self.unlimited || self.listed.len() < MAX_LISTED {
            self.listed.push(describe());
        }
    }

    pub(super) fn into_result(self) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let mut message = String::from("invalid arguments:");
        for (path, reason) in &self.listed {
            let place = if path.is_empty() { String::new() } else { format!("`{path}`: ") };
            let _ = write!(message, "\n- {place}{reason}");
        }
        if self.count > self.listed.len() {
            let _ = write!(message, "\n- and {} more", self.count - self.listed.len());
        }
        Err(Error::invalid_arguments(message))
    }
}

/// One step into a value.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// A path as code would write it: `stops[2].city`.
pub(super) fn path<'a>(steps: impl IntoIterator<Item = Step<'a>>) -> String {
    let mut path = String::new();
    for step in steps {
        let _ = match step {
            Step::Key(key) => write!(path, "{}{}", if path.is_empty() { "" } else { "." }, excerpt(key)),
            Step::Index(index) => write!(path, "[{index}]"),
        };
    }
    path
}

/// The rest of `path`, if it leads to the top-level key `name` or into its value.
pub(super) fn path_below<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    path.strip_prefix(&excerpt(name)).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The path that a JSON pointer into `value` stands for.
pub(super) fn path_of(pointer: &str, mut value: &Value) -> String {
    let keys: Vec<_> = steps(pointer).collect();
    path(keys.iter().map(|key| {
        let index = key.parse::<usize>().ok().filter(|_| value.is_array());
        value = index.map_or_else(|| &value[key], |index| &value[index]);
        index.map_or(Step::Key(key), Step::Index)
    }))
}

/// Shows a scalar, and names only the type of an array or an object.
pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Array(_) => "an array".into(),
        Value::Object(_) => "an object".into(),
        Value::String(text) => format!("\"{}\"", excerpt(text)),
        scalar => scalar.to_string(),
    }
}

/// Says in words what any of `variants` would take.
pub(super) fn wanted<'a>(variants: impl Iterator<Item = &'a Variant>) -> String {
    const SHOWN: usize = 40;
    let mut types = Types::NONE;
    let mut values = Vec::new();
    for variant in variants {
        match &variant.values {
            Some(listed) => values.extend(listed.iter().filter(|value| !value.is_null())),
            None => types = types | variant.types,
        }
    }
    let mut choices: Vec<_> = values.iter().take(SHOWN).map(|value| excerpt(&value.to_string())).collect();
    choices.extend((values.len() > SHOWN).then(|| format!("one of {} more", values.len() - SHOWN)));
    choices.extend(types.names().map(JsonType::words).map(str::to_owned));
    // Null mostly means "left out", so it is worth naming only when nothing else fits.
    if choices.is_empty() && types.has(Types::NULL) {
        return "null".into();
    }
    match choices.split_last() {
        None => "no value at all".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

/// The problem that none of `variants` takes `value`, with the nearest listed value.
pub(super) fn mismatch<'a>(variants: impl Iterator<Item = &'a Variant> + Clone, value: &Value) -> Problem {
    let listed =
        variants.clone().filter_map(|variant| variant.values.as_ref()).flatten().filter_map(Value::as_str);
    let near = value.as_str().and_then(|text| nearest(text, listed)).map(str::to_owned);
    Problem::Wrong(format!("expected {}, got {}", wanted(variants), shown(value)), near)
}

/// Places a parameter that only a condition requires at its own path, where shaping gives it the name that a model
/// knows.
pub(super) fn missing_parameter(pointer: &str, violation: &Violation<'_>) -> Option<(String, Problem)> {
    let Violation::Keyword(error) = violation else { return None };
    let Kind::Required { property } = error.kind() else { return None };
    let name = property.as_str().filter(|_| pointer.is_empty())?;
    Some((path([Step::Key(name)]), Problem::Wrong("it is required here, and missing".into(), None)))
}

pub(super) fn of_violation(violation: &Violation<'_>) -> Problem {
    let words = match violation {
        Violation::Keyword(error) => explain(error),
        Violation::NoBranch(value) => format!("{} fits none of the allowed forms", shown(value)),
        Violation::Other(words) => (*words).to_owned(),
    };
    Problem::Wrong(words, None)
}

/// Ends a message with what `text` lacks of its `format`, if that is plain, and with an example.
fn format_advice(format: &str, text: &str) -> String {
    let example = match format {
        "date-time" => "2030-01-31T09:00:00Z",
        "date" => "2030-01-31",
        "time" => "09:00:00+01:00",
        "duration" => "P1DT2H30M",
        "email" => "name@example.com",
        "hostname" => "example.com",
        "ipv4" => "192.0.2.1",
        "ipv6" => "2001:db8::1",
        "uri" | "iri" => "https://example.com/page",
        "uuid" => "123e4567-e89b-12d3-a456-426614174000",
        "json-pointer" => "/items/0",
        _ => return String::new(),
    };
    let clock =
        if format == "time" { Some(text) } else { text.split_once(['T', 't', ' ']).map(|(_, clock)| clock) };
    let lacking = match (format, clock) {
        ("date-time", None) if text.contains('-') => "a time of day and a time zone",
        ("date-time" | "time", Some(clock)) if clock.contains(':') => {
            let zone = clock.find(['Z', 'z', '+', '-']);
            let has_seconds = clock[..zone.unwrap_or(clock.len())].matches(':').count() > 1;
            match (has_seconds, zone) {
                (true, Some(_)) => "",
                (true, None) => "a time zone",
                (false, Some(_)) => "seconds",
                (false, None) => "seconds and a time zone",
            }
        }
        ("uri" | "iri", _) if !text.contains(':') => "a scheme",
        _ => "",
    };
    let lack = if lacking.is_empty() { String::new() } else { format!(", which lacks {lacking}") };
    format!("{lack}; write it like {example}")
}

/// A validator's finding, without the whole value that its own message would quote.
pub(super) fn explain(error: &ValidationError<'_>) -> String {
    let value = &**error.instance();
    let size = match value {
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.len(),
        other => other.as_object().map_or(0, serde_json::Map::len),
    };
    let got = shown(value);
    match error.kind() {
        Kind::Minimum { limit } => format!("expected at least {limit}, got {got}"),
        Kind::Maximum { limit } => format!("expected at most {limit}, got {got}"),
        Kind::ExclusiveMinimum { limit } => format!("expected more than {limit}, got {got}"),
        Kind::ExclusiveMaximum { limit } => format!("expected less than {limit}, got {got}"),
        Kind::MultipleOf { multiple_of } => format!("expected a multiple of {multiple_of}, got {got}"),
        Kind::MinLength { limit } => format!("expected a length of at least {limit}, got {size}"),
        Kind::MaxLength { limit } => format!("expected a length of at most {limit}, got {size}"),
        Kind::MinItems { limit } | Kind::MinProperties { limit } => {
            format!("expected {limit} or more entries, got {size}")
        }
        Kind::MaxItems { limit } | Kind::MaxProperties { limit } => {
            format!("expected {limit} or fewer entries, got {size}")
        }
        Kind::Pattern { pattern } => format!("expected text that matches the pattern {pattern}, got {got}"),
        Kind::Format { format } => {
            let advice = format_advice(format, value.as_str().unwrap_or_default());
            format!("expected text in the format `{format}`, got {got}{advice}")
        }
        Kind::UniqueItems => "expected no item twice".into(),
        Kind::Required { property } => format!("{property} is required here, and missing"),
        _ => error.masked_with(got).to_string(),
    }
}
