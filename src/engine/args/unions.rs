//! Tells which variant of a union a value was meant for.

use foldhash::HashMap;
use serde_json::{Map, Value};

use crate::engine::schema::{ChoiceId, Property, Types, Variant, VariantTable, same_letters};

pub(super) fn is_empty(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Whether `value` is what a model puts in an optional parameter that it has no use for.
pub(super) fn is_filler(table: &VariantTable, property: &Property, value: &Value) -> bool {
    !property.required && is_empty(value) && !fits_unchanged(table, property.choice, value)
}

/// Whether `value` fits a variant of `id` as it is. Each part of the value is compared with a choice once.
pub(super) fn fits_unchanged(table: &VariantTable, id: ChoiceId, value: &Value) -> bool {
    Comparison { table, known: HashMap::default() }.choice(id, value)
}

struct Comparison<'a> {
    table: &'a VariantTable,
    /// The answers for arrays and objects, by their address.
    known: HashMap<(ChoiceId, *const Value), bool>,
}

impl Comparison<'_> {
    fn choice(&mut self, id: ChoiceId, value: &Value) -> bool {
        if id == VariantTable::ANY {
            return true;
        }
        let key = (value.is_object() || value.is_array()).then_some((id, std::ptr::from_ref(value)));
        if let Some(&fits) = key.and_then(|key| self.known.get(&key)) {
            return fits;
        }
        let fits =
            self.table.variants(id).any(|variant| variant.admits(value) && self.variant(variant, value));
        self.known.extend(key.map(|key| (key, fits)));
        fits
    }

    fn variant(&mut self, variant: &Variant, value: &Value) -> bool {
        let parts_fit = match value {
            Value::Object(object) => {
                variant.required().all(|property| object.contains_key(&property.name))
                    && object.iter().all(|(key, inner)| {
                        variant.shown_as(key).is_none()
                            && variant.value_of(key).is_some_and(|id| self.choice(id, inner))
                    })
            }
            Value::Array(items) => {
                items.iter().enumerate().all(|(index, item)| self.choice(variant.item(index), item))
            }
            Value::Number(number) => !number.is_f64() || variant.types.has(Types::FRACTION),
            _ => true,
        };
        parts_fit && variant.rules().is_none_or(|rules| rules.is_valid(value))
    }
}

/// The keys of one object that some variant of its union lists, with the choice for each key's value.
///
/// An object may fit several branches of an `anyOf`, so such a key is no slip in the other branches.
#[derive(Default)]
pub(super) struct SharedKeys(HashMap<String, ChoiceId>);

impl SharedKeys {
    pub(super) fn of(table: &VariantTable, variants: &[&Variant], object: &Map<String, Value>) -> Self {
        let mut shared = Self::default();
        for variant in variants.iter().filter(|variant| !variant.forbids_other_keys()) {
            // A variant that another key's value rules out has no say, as in a tagged enum.
            let wrong: Vec<_> =
                object.iter().filter(|(key, value)| !tag_fits(table, variant, key, value)).collect();
            for property in &variant.properties {
                let Some(value) = object.get(&property.name) else { continue };
                let admits = table.admits(property.choice, value);
                let is_filler = is_empty(value) && (variant.is_exclusive || !admits);
                let is_better = admits || !shared.0.contains_key(&property.name);
                if is_better && !is_filler && wrong.iter().all(|(key, _)| **key == property.name) {
                    shared.0.insert(property.name.clone(), property.choice);
                }
            }
        }
        shared
    }

    /// The choice for a key that `variant` does not list, if it may have the key all the same.
    pub(super) fn get(&self, variant: &Variant, key: &str) -> Option<ChoiceId> {
        self.0.get(key).copied().filter(|_| !variant.forbids_other_keys())
    }
}

/// The key that every variant requires and lists the values of, as a tagged enum has.
pub(super) fn tag_of<'a>(table: &VariantTable, variants: &[&'a Variant]) -> Option<&'a str> {
    let is_tag = |property: &Property| {
        property.required && table.variants(property.choice).all(|variant| variant.values.is_some())
    };
    let mut names = variants.first()?.properties.iter().map(|property| property.name.as_str());
    names.find(|name| variants.iter().all(|variant| variant.property(name).is_some_and(is_tag)))
}

/// Whether `value` is, or can be coerced to, one that `variant` lists for `key`. Any value fits if none is
/// listed.
pub(super) fn tag_fits(table: &VariantTable, variant: &Variant, key: &str, value: &Value) -> bool {
    let fits = |tag: &Variant| {
        let Some(listed) = &tag.values else { return true };
        let is_spelt = |text: &str| {
            let mut others = listed.iter().filter(|one| !one.is_string());
            !tag.alike(text).is_empty() || others.any(|one| same_letters(&one.to_string(), text))
        };
        tag.admits(value) || value.as_str().is_some_and(is_spelt)
    };
    let Some(property) = variant.property(key) else { return true };
    is_filler(table, property, value) || table.variants(property.choice).any(fits)
}

/// How far `object` is from `variant`, by its own keys alone: wrong tags, wrong keys, then
/// unknown keys that hold nothing.
pub(super) fn distance(
    table: &VariantTable,
    variant: &Variant,
    object: &Map<String, Value>,
    shared: &SharedKeys,
) -> (usize, usize, usize) {
    let wrong_tags = object.iter().filter(|(key, value)| !tag_fits(table, variant, key, value)).count();
    let missing = variant.required().filter(|property| !object.contains_key(&property.name));
    let unknown =
        || object.iter().filter(|(key, _)| variant.value_of(key).or(shared.get(variant, key)).is_none());
    let empty = unknown().filter(|(_, value)| is_empty(value)).count();
    (wrong_tags, missing.count() + unknown().count() - empty, empty)
}
