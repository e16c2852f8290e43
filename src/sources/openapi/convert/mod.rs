//! Turns a schema of any version of OpenAPI into JSON Schema for a request.
//!
//! What only documents a type, or only occurs in a reply, is left out. What a real document gets wrong is read as it
//! was meant where that is plain, and is otherwise left to the server, so that no valid call is refused.

mod respell;
mod subtypes;

use serde_json::{Map, Value, json};

use self::respell::{respell, with_null};
use super::Broken;
use super::document::{Address, At, EMPTY_REFERENCE};
use super::types::Types;
use crate::engine::ext::{mend_keywords, type_reference};

type Schema = Map<String, Value>;

/// How many references are followed to see whether a field is read-only.
const MAX_HOPS: usize = 8;

/// How many of the types that a schema extends are looked at for such fields, which bounds the stack.
const MAX_BASES: usize = 16;

/// Which meaning of a type that has subtypes is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A value of the type, or of any of its subtypes.
    Any,
    /// What those have in common.
    Base,
}

/// Converts the schema at one place of a document.
pub(super) struct Converter<'a> {
    types: &'a Types,
    at: At<'a>,
    /// How many schemas have lost a keyword that had no reading.
    loosened: usize,
}

impl<'a> Converter<'a> {
    pub(super) fn new(types: &'a Types, at: At<'a>) -> Self {
        Self { types, at, loosened: 0 }
    }

    /// Converts a schema that is written where it is used.
    pub(super) fn inline(mut self) -> Result<Value, Broken> {
        let schema = self.written()?;
        self.schema(schema, None)
    }

    /// Converts the schema that a reference to `address` leads to.
    pub(super) fn named(mut self, address: &Address, role: Role) -> Result<Value, Broken> {
        let mut schema = self.written()?;
        if role == Role::Any
            && let Some(family) = self.family(address, &schema)?
        {
            return Ok(family);
        }
        if let (Role::Base, Value::Object(keywords)) = (role, &mut schema) {
            keywords.retain(|keyword, _| !["oneOf", "anyOf", "discriminator"].contains(&keyword.as_str()));
        }
        // A type that is only another name for a second has all the subtypes of that.
        let holder = schema.get("$ref").is_none().then_some(address);
        self.schema(schema, holder)
    }

    fn written(&self) -> Result<Value, Broken> {
        let schema = self.at.value()?;
        if schema.is_object() || schema.is_boolean() {
            Ok(schema)
        } else {
            Err(self.at.broken("this schema is not a mapping"))
        }
    }

    /// `holder` is the address of the named type whose `allOf` has this schema, or that it is itself.
    fn schema(&mut self, schema: Value, holder: Option<&Address>) -> Result<Value, Broken> {
        let Value::Object(mut keywords) = schema else { return Ok(schema) };
        if keywords.get("$ref").is_some_and(Value::is_null) {
            return Err(self.at.broken(EMPTY_REFERENCE));
        }
        let is_nullable =
            ["nullable", "x-nullable"].iter().any(|keyword| keywords.get(*keyword) == Some(&json!(true)));
        let discriminator = keywords.get("discriminator").cloned();
        self.drop_read_only(&mut keywords);
        respell(&mut keywords);
        keywords.retain(|keyword, _| is_kept(keyword));
        self.loosened += usize::from(mend_keywords(&mut keywords));

        let tags = discriminator.map(|discriminator| self.tags_of_branches(&discriminator, &keywords));
        if let Some(Value::String(reference)) = keywords.get_mut("$ref") {
            let (address, target) = self.at.follow(reference)?;
            let role = holder.map_or(Role::Any, |holder| subtypes::role_of_part(target, holder));
            *reference = type_reference(&self.types.name(address, role));
        } else {
            keywords.shift_remove("$ref");
        }
        self.inner_schemas(&mut keywords, holder)?;
        if let Some((branches, tags)) = keywords.get_mut("anyOf").and_then(Value::as_array_mut).zip(tags) {
            branches.iter_mut().zip(tags).for_each(|(branch, tag)| tag.add_to(branch));
        }
        Ok(if is_nullable { with_null(keywords) } else { keywords }.into())
    }

    fn inner_schemas(&mut self, keywords: &mut Schema, holder: Option<&Address>) -> Result<(), Broken> {
        let mut lost = Vec::new();
        for (keyword, value) in keywords.iter_mut() {
            let inner: Vec<_> = match (keyword.as_str(), value) {
                ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                    named.values_mut().collect()
                }
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(list)) => {
                    list.iter_mut().collect()
                }
                (keyword, one) if ONE_SCHEMA.contains(&keyword) => vec![one],
                _ => continue,
            };
            let loosened = self.loosened;
            for one in inner {
                *one = self.schema(one.take(), holder.filter(|_| keyword == "allOf"))?;
            }
            // These would refuse more, once a schema inside them accepts more.
            if self.loosened > loosened && matches!(keyword.as_str(), "not" | "if") {
                lost.push(keyword.clone());
            }
        }
        keywords.retain(|keyword, _| !lost.contains(keyword));
        Ok(())
    }

    /// Removes the fields that only a reply has, also from what `required` lists.
    fn drop_read_only(&self, keywords: &mut Schema) {
        let mut names = Vec::new();
        if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
            names.extend(
                fields
                    .iter()
                    .filter(|(_, field)| is_read_only(self.at, field, MAX_HOPS))
                    .map(|(name, _)| name.clone()),
            );
            fields.retain(|name, _| !names.contains(name));
        }
        // One part of an `allOf` may require what another has.
        let parts = || keywords.get("allOf").and_then(Value::as_array).into_iter().flatten();
        if keywords.contains_key("required") || parts().any(|part| part.get("required").is_some()) {
            parts().for_each(|part| add_read_only_fields(self.at, part, &mut Vec::new(), &mut names));
        }
        let unrequire = |required: Option<&mut Value>| {
            if let Some(Value::Array(required)) = required {
                required.retain(|name| !names.iter().any(|dropped| name == dropped));
            }
        };
        unrequire(keywords.get_mut("required"));
        for part in keywords.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten() {
            unrequire(part.get_mut("required"));
        }
    }
}

/// The keywords whose value is one schema.
const ONE_SCHEMA: [&str; 8] =
    ["items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"];

fn is_kept(keyword: &str) -> bool {
    ONE_SCHEMA.contains(&keyword)
        || matches!(
            keyword,
            "$ref"
                | "type"
                | "description"
                | "default"
                | "enum"
                | "const"
                | "format"
                | "pattern"
                | "properties"
                | "required"
                | "patternProperties"
                | "dependentRequired"
                | "dependentSchemas"
                | "allOf"
                | "anyOf"
                | "oneOf"
                | "prefixItems"
                | "uniqueItems"
                | "multipleOf"
                | "minimum"
                | "maximum"
                | "exclusiveMinimum"
                | "exclusiveMaximum"
                | "minLength"
                | "maxLength"
                | "minItems"
                | "maxItems"
                | "minProperties"
                | "maxProperties"
        )
}

fn is_read_only(at: At<'_>, field: &Value, hops: usize) -> bool {
    let of_target = |reference: &str| {
        let (_, target) = at.follow(reference).ok().filter(|_| hops > 0)?;
        target
            .flag("readOnly")
            .or_else(|| Some(is_read_only(target, &json!({ "$ref": target.text_of("$ref")? }), hops - 1)))
    };
    field["readOnly"].as_bool().unwrap_or_else(|| {
        field["$ref"].as_str().and_then(of_target).unwrap_or(false)
            || field["allOf"]
                .as_array()
                .is_some_and(|parts| parts.iter().any(|part| is_read_only(at, part, hops)))
    })
}

/// Adds the names of the read-only fields of `schema`, and of the schemas that it extends. `seen` has the types that
/// have been looked at.
fn add_read_only_fields(at: At<'_>, schema: &Value, seen: &mut Vec<Address>, names: &mut Vec<String>) {
    let fields = schema["properties"].as_object().into_iter().flatten();
    names.extend(fields.filter(|(_, field)| is_read_only(at, field, MAX_HOPS)).map(|(name, _)| name.clone()));
    for part in schema["allOf"].as_array().into_iter().flatten() {
        add_read_only_fields(at, part, seen, names);
    }
    if let Some(Ok((address, target))) = schema["$ref"].as_str().map(|reference| at.follow(reference))
        && seen.len() < MAX_BASES
        && !seen.contains(&address)
        && let Ok(schema) = target.value()
    {
        seen.push(address);
        add_read_only_fields(target, &schema, seen, names);
    }
}
