//! Reads the constraints that YAML puts on one parameter, so that each of them binds.
//!
//! JSON Schema passes any value of a type that a keyword is not about: `maximum` passes null, and `pattern` passes
//! a list. So a keyword that could never apply is an error, and narrowing refuses the types that none is about.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::Shaper;
use crate::engine::args::{Guide, Matcher, Parameter};
use crate::engine::config::{Code, step, variables};
use crate::engine::schema::{Types, checked_formats, has_bound};
use crate::sys::text::show::excerpt;

/// Keywords, each with its value and the pointer to where that is written.
pub(super) type Keywords<'a> = IndexMap<&'a str, (&'a Value, String)>;

/// What constraints are for, which decides the safe reading of a value that they say nothing of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Such a value is refused.
    Narrowing,
    /// Such a value fits, as JSON Schema has it.
    Condition,
}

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
        let matcher = Matcher::new(schema).map_err(|(inner, reason)| {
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
                let help = match types.has(Types::ARRAY) {
                    true => "put it under `items`, or use `minItems` or `maxItems`",
                    false => "use a keyword for that type, or `enum`",
                };
                self.error(Code::InvalidSchema, pointer, message, help);
                continue;
            }
            schema.insert(keyword.to_owned(), self.keyword(keyword, value, pointer, guide, purpose));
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
            (Purpose::Narrowing, None) if !lists_values => {
                let subjects =
                    keywords.keys().filter_map(|keyword| subject(keyword)).reduce(std::ops::BitOr::bitor);
                Some(subjects.unwrap_or(Types::NOT_NULL)).filter(|meant| *meant & types != types)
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
            "const" => variables::all_as_written(self.typed(pointer, guide)),
            "enum" => {
                items.map(|(_, pointer)| variables::all_as_written(self.typed(&pointer, guide))).collect()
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
