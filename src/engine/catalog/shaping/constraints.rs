//! Reads the constraints that YAML puts on one parameter, so that each of them binds.
//!
//! JSON Schema passes any value of a type that a keyword is not about: `maximum` passes null, and `pattern` passes
//! a list. So a keyword that could never apply is an error, and narrowing refuses the types that none is about.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Shaper;
use crate::engine::args::{Guide, Matcher, Parameter, Purpose};
use crate::engine::config::policy::add_missing;
use crate::engine::config::variables::{self, Piece};
use crate::engine::config::{Code, step};
use crate::engine::schema::{Types, checked_formats, has_bound};
use crate::engine::tool::Vars;
use crate::sys::text::show::excerpt;

/// Keywords, each with its value and the pointer to where that is written.
pub(super) type Keywords<'a> = IndexMap<&'a str, (&'a Value, String)>;

pub(super) fn keywords<'a>(written: &'a Map<String, Value>, pointer: &str) -> Keywords<'a> {
    written.iter().map(|(key, value)| (key.as_str(), (value, format!("{pointer}/{}", step(key))))).collect()
}

/// The types that `keyword` says something of; `None` if it is about all.
fn subject(keyword: &str) -> Option<Types> {
    Some(match keyword {
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            Types::NUMBER | Types::STRING
        }
        "minLength" | "maxLength" | "pattern" | "format" => Types::STRING,
        "items" | "contains" | "minItems" | "maxItems" | "uniqueItems" => Types::ARRAY,
        "properties" | "required" | "additionalProperties" | "minProperties" | "maxProperties" => {
            Types::OBJECT
        }
        _ => return None,
    })
}

/// Requires each narrowed key of an object, unless it has a default that fits. The tool would otherwise choose a
/// value that no constraint has judged.
fn require_narrowed_keys(schema: &mut Map<String, Value>, guide: Guide<'_>) {
    let has_fitting_default = |key: &str, inner: &Value| {
        let defaults = guide.defaults_of(key);
        let all_fit =
            |matcher: Matcher| defaults.iter().all(|default| default.is_some_and(|one| matcher.fits(one)));
        !defaults.is_empty() && Matcher::new(inner.clone(), Purpose::Narrowing).is_ok_and(all_fit)
    };
    let narrowed = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let keys: Vec<Value> = narrowed
        .filter(|(key, inner)| !has_fitting_default(key, inner))
        .map(|(key, _)| key.as_str().into())
        .collect();
    if !keys.is_empty()
        && let Value::Array(required) = schema.entry("required").or_insert(Value::Array(Vec::new()))
    {
        add_missing(required, keys);
    }
}

impl Shaper<'_> {
    /// Makes the matcher of `keywords`, which stand under `pointer`, unless they have a mistake.
    pub(super) fn matcher(
        &mut self,
        keywords: &Keywords<'_>,
        pointer: &str,
        parameter: &Parameter<'_>,
        purpose: Purpose,
    ) -> Option<Matcher> {
        let before = self.found.len();
        let schema = self.constraints(keywords, parameter.guide(), parameter.types(), purpose);
        let matcher = Matcher::new(schema, purpose).map_err(|(inner, reason)| {
            self.error(
                Code::InvalidSchema,
                &format!("{pointer}{inner}"),
                reason,
                "correct it, as JSON Schema has it",
            );
        });
        matcher.ok().filter(|_| self.found.len() == before)
    }

    /// Reads the value at `pointer` as `guide` wants it, so that `007` can be a name and `no` can be false.
    pub(super) fn typed(&self, pointer: &str, guide: Guide<'_>) -> Value {
        self.yaml.value_as(pointer, guide).unwrap_or_default()
    }

    /// Reads a value as [`typed`](Self::typed) does, where no variable is put in. One that is written there would
    /// be taken for text, and a rule on it would never fire.
    pub(super) fn literal(&mut self, pointer: &str, guide: Guide<'_>) -> Value {
        let mut value = self.typed(pointer, guide);
        variables::each_text(&mut value, &mut pointer.to_owned(), &mut |pointer, text| {
            let pieces = variables::pieces(text).unwrap_or_default();
            if pieces.iter().any(|piece| matches!(piece, Piece::Variable { .. }))
                || variables::as_written(text) != *text
            {
                let help = "write the value out, or `$${` for a plain `${`";
                self.error(Code::InvalidTemplate, pointer, "only a pinned `value` reads variables", help);
            } else if let Ok(plain) = variables::expand(text, &Vars::default()) {
                *text = plain;
            }
        });
        value
    }

    fn constraints(
        &mut self,
        keywords: &Keywords<'_>,
        guide: Guide<'_>,
        types: Types,
        purpose: Purpose,
    ) -> Value {
        let mut schema = Map::new();
        for (&keyword, (value, pointer)) in keywords {
            if subject(keyword).is_some_and(|subject| !subject.has(types)) {
                let message = format!(
                    "`{keyword}` says nothing of {}, which is what `{}` takes here",
                    types.words(),
                    self.entry.tool.name
                );
                let help = match (types.has(Types::ARRAY), purpose) {
                    (true, Purpose::Narrowing) => "put it under `items`, or use `minItems` or `maxItems`",
                    (true, Purpose::Condition) => "put it under `contains`, or use `minItems` or `maxItems`",
                    (false, _) => "use a keyword for that type, or `enum`",
                };
                self.error(Code::InvalidSchema, pointer, message, help);
                continue;
            }
            schema.insert(keyword.to_owned(), self.keyword(keyword, value, pointer, guide, purpose));
        }
        if purpose == Purpose::Narrowing {
            require_narrowed_keys(&mut schema, guide);
        }
        if schema.contains_key("properties") {
            // A list of keys would otherwise close the object.
            schema.entry("additionalProperties").or_insert(true.into());
        }
        let mut schema = Value::Object(schema);
        let stated = schema.get("type").and_then(|stated| Types::parse(stated).ok());
        let lists_values = schema.get("enum").or(schema.get("const")).is_some();
        let meant = match (purpose, stated) {
            (Purpose::Condition, Some(stated)) if stated.has(Types::NUMBER) && has_bound(&schema) => {
                Some(stated | Types::STRING)
            }
            // Each keyword has to bind the value, so that to add one never lets another type through.
            (Purpose::Narrowing, None) => {
                let subjects = keywords
                    .keys()
                    .filter_map(|keyword| subject(keyword))
                    .filter(|subject| subject.has(types));
                let shared = subjects.reduce(std::ops::BitAnd::bitand);
                if let Some((_, (_, pointer))) =
                    keywords.first().filter(|_| shared.is_some_and(|shared| !shared.has(types)))
                {
                    let help = "list the types under `type`, or keep the keywords of one";
                    self.error(
                        Code::InvalidSchema,
                        pointer,
                        "these keywords are about different types",
                        help,
                    );
                }
                shared.or((!lists_values).then_some(Types::NOT_NULL)).filter(|meant| *meant & types != types)
            }
            _ => None,
        };
        if let Some(meant) = meant.map(|meant| meant & types).filter(|meant| *meant != Types::NONE) {
            schema["type"] = meant.keyword();
        }
        schema
    }

    fn keyword(
        &mut self,
        keyword: &str,
        value: &Value,
        pointer: &str,
        guide: Guide<'_>,
        purpose: Purpose,
    ) -> Value {
        let items = value.as_array().into_iter().flatten().enumerate();
        let items = items.map(|(index, item)| (item, format!("{pointer}/{index}")));
        match keyword {
            "const" => self.literal(pointer, guide),
            "enum" => items.map(|(_, pointer)| self.literal(&pointer, guide)).collect(),
            "pattern" if value.as_str().is_some_and(|text| text.contains("${")) => {
                self.literal(pointer, guide.anything())
            }
            // To refuse more types under `not` would be to let them through.
            "not" => self.inner(value, pointer, guide, Purpose::Condition),
            "items" | "contains" => self.inner(value, pointer, guide.item(0), purpose),
            "allOf" | "anyOf" | "oneOf" => {
                items.map(|(item, pointer)| self.inner(item, &pointer, guide, purpose)).collect()
            }
            "properties" => {
                let mut properties = Map::new();
                for (key, inner) in value.as_object().into_iter().flatten() {
                    let pointer = format!("{pointer}/{}", step(key));
                    let Some(guide) = guide.key(key) else {
                        let message = format!(
                            "this object of `{}` has no key `{}`",
                            self.entry.tool.name,
                            excerpt(key)
                        );
                        self.error(
                            Code::UnknownParameter,
                            &pointer,
                            message,
                            "write it as the tool's schema has it",
                        );
                        continue;
                    };
                    properties.insert(key.clone(), self.inner(inner, &pointer, guide, purpose));
                }
                properties.into()
            }
            "format" if !checked_formats().any(|known| value == known) => {
                let message = "this format is not one that is checked";
                self.error(
                    Code::InvalidSchema,
                    pointer,
                    message,
                    "use `pattern`, or a format such as `date` or `uri`",
                );
                value.clone()
            }
            _ => value.clone(),
        }
    }

    fn inner(&mut self, written: &Value, pointer: &str, guide: Guide<'_>, purpose: Purpose) -> Value {
        let keywords = written.as_object().map(|written| keywords(written, pointer)).unwrap_or_default();
        self.constraints(&keywords, guide, guide.types(), purpose)
    }
}
