//! The `discriminator`, by which one field of a value says which of several types it has.
//!
//! Documents write that in two ways: as a union that lists the types, or as a base that the types extend with `allOf`.
//! Both become a union here, so that a model is shown each type's fields and the tag that goes with them.

use serde_json::{Value, json};

use super::{Converter, MAX_BASES, Role, Schema};
use crate::engine::ext::type_reference;
use crate::sources::openapi::Broken;
use crate::sources::openapi::document::{Address, At, Document};
use crate::sys::json::pointer;

/// What a discriminator says of one of its types.
pub(super) enum Tag {
    /// Its `mapping` gives these values of the field.
    Mapped {
        field: String,
        values: Vec<String>,
    },
    /// The type's name should be the value. Many servers have others, so this is only said, and not checked.
    Named {
        field: String,
        name: String,
        /// Whether the type lists fields and this is not among them, so that it would be refused as unknown.
        is_unlisted: bool,
    },
    Unknown,
}

impl Tag {
    pub(super) fn add_to(self, branch: &mut Value) {
        let Value::Object(keywords) = branch else { return };
        match self {
            Self::Mapped { field, values } => {
                let tag = json!({ "properties": { &field: { "type": "string", "enum": values } }, "required": [field] });
                *branch = json!({ "allOf": [tag, branch.take()] });
            }
            Self::Named { field, name, is_unlisted: true } => {
                let tag = json!({ "type": "string", "description": format!("{name}, for this type.") });
                *branch = json!({ "allOf": [{ "properties": { field: tag } }, branch.take()] });
            }
            Self::Named { field, name, is_unlisted: false } => {
                keywords
                    .entry("description")
                    .or_insert_with(|| format!("Where `{field}` says {name}.").into());
            }
            Self::Unknown => {}
        }
    }
}

/// A discriminator, with its references followed.
struct Discriminator {
    field: String,
    mapping: Vec<(String, Address)>,
}

impl Discriminator {
    fn tag(&self, address: &Address, document: &Document) -> Tag {
        let mapped = self.mapping.iter().filter(|(_, known)| known == address);
        let values: Vec<_> = mapped.map(|(value, _)| value.clone()).collect();
        let field = self.field.clone();
        match pointer::steps(&address.pointer).last() {
            _ if !values.is_empty() => Tag::Mapped { field, values },
            Some(name) => {
                let mut listed = Vec::new();
                if let Ok(target) = document.find(address) {
                    add_fields(target, &mut Vec::new(), &mut listed);
                }
                Tag::Named { is_unlisted: !listed.is_empty() && !listed.contains(&field), field, name }
            }
            None => Tag::Unknown,
        }
    }
}

/// Adds the names of the fields of `schema`, and of the types that it extends. `seen` has those that were looked at.
fn add_fields(schema: At<'_>, seen: &mut Vec<Address>, names: &mut Vec<String>) {
    names.extend(schema.get("properties").into_iter().flat_map(At::fields).map(|(name, _)| name.to_owned()));
    for part in schema.get("allOf").into_iter().flat_map(At::items) {
        add_fields(part, seen, names);
    }
    if let Some(Ok((address, target))) = schema.text_of("$ref").map(|reference| schema.follow(&reference))
        && seen.len() < MAX_BASES
        && !seen.contains(&address)
    {
        seen.push(address);
        add_fields(target, seen, names);
    }
}

impl Converter<'_> {
    fn discriminator(&self, written: &Value) -> Option<Discriminator> {
        let field = written.as_str().or(written["propertyName"].as_str())?.to_owned();
        let address = |target: &str| {
            let named = || Address {
                name: self.types.document.root().file.name.clone(),
                pointer: format!("{}{}", self.types.named_types(), pointer::step(target)),
            };
            let by_name = Some(named()).filter(|address| self.types.document.find(address).is_ok());
            by_name.or_else(|| self.at.follow(target).ok().map(|(address, _)| address))
        };
        let mapping = written["mapping"].as_object().into_iter().flatten();
        let mapping = mapping.filter_map(|(value, target)| Some((value.clone(), address(target.as_str()?)?)));
        Some(Discriminator { field, mapping: mapping.collect() })
    }

    /// Returns the tag of each branch of the union in `keywords`, whose references are still the document's.
    pub(super) fn tags_of_branches(&self, written: &Value, keywords: &Schema) -> Vec<Tag> {
        let Some(discriminator) = self.discriminator(written) else { return Vec::new() };
        let tag = |branch: &Value| {
            Some(
                discriminator
                    .tag(&self.at.file.address(branch["$ref"].as_str()?).ok()?, &self.types.document),
            )
        };
        let branches = keywords.get("anyOf").and_then(Value::as_array).into_iter().flatten();
        branches.map(|branch| tag(branch).unwrap_or(Tag::Unknown)).collect()
    }

    /// Returns the union of the type at `address` and its subtypes, if it is a base that has some.
    pub(super) fn family(&self, address: &Address, written: &Value) -> Result<Option<Value>, Broken> {
        let is_union = written.get("oneOf").or(written.get("anyOf")).is_some();
        let Some(discriminator) = self.discriminator(&written["discriminator"]).filter(|_| !is_union) else {
            return Ok(None);
        };
        let mapped = discriminator.mapping.iter().map(|(_, address)| address);
        let mut members = Vec::<&Address>::new();
        let add = |members: &mut Vec<_>, other| {
            if other != address && !members.contains(&other) {
                members.push(other);
            }
        };
        mapped.chain(self.types.extending(address)).for_each(|other| add(&mut members, other));
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            self.types.extending(member).for_each(|other| add(&mut members, other));
            next += 1;
        }
        if members.is_empty() {
            return Ok(None);
        }

        let reference = |address: &Address, role| json!({ "$ref": type_reference(&self.types.name(address.clone(), role)) });
        let mut branches = Vec::new();
        for member in members {
            let target = self.types.document.find(member).map_err(|why| self.at.broken(why))?;
            let mut branch = reference(member, role_in_family(target));
            discriminator.tag(member, &self.types.document).add_to(&mut branch);
            branches.push(branch);
        }
        // The base itself has any tag but those of its subtypes, whose own rules it would otherwise let a value escape.
        let mut base = reference(address, Role::Base);
        let taken =
            discriminator.mapping.iter().filter(|(_, other)| other != address).map(|(value, _)| value);
        let taken: Vec<_> = taken.collect();
        if !taken.is_empty() {
            let field = &discriminator.field;
            base["not"] = json!({ "properties": { field: { "enum": taken } }, "required": [field] });
        }
        branches.push(base);
        Ok(Some(json!({ "anyOf": branches })))
    }
}

/// A family lists the subtypes of its subtypes too, so each of them stands there for itself alone.
fn role_in_family(member: At<'_>) -> Role {
    let is_union = member.get("oneOf").or(member.get("anyOf")).is_some();
    if member.get("discriminator").is_some() && !is_union { Role::Base } else { Role::Any }
}

/// Says what `target` means in the `allOf` of the type at `holder`. A subtype extends its base, and not the union
/// that it is a branch of itself.
pub(super) fn role_of_part(target: At<'_>, holder: &Address) -> Role {
    let mut branches = ["oneOf", "anyOf"].into_iter().filter_map(|key| target.get(key)).flat_map(At::items);
    let is_holder = |branch: At<'_>| {
        branch.text_of("$ref").is_some_and(|text| target.file.address(&text).as_ref() == Ok(holder))
    };
    if branches.any(is_holder) { Role::Base } else { role_in_family(target) }
}
