//! Writes a schema's defaults into arguments that it has accepted, so that a guard sees them.
//!
//! The missing keys are inserted into the text, which is not checked again. So every digit that was sent
//! arrives, and only the values that may lack a default are looked into.

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::unions::fits_unchanged;
use crate::engine::schema::{ChoiceId, Types, Variant, VariantTable};

/// For each choice of a table, whether a value of it may lack a default, at any depth.
pub(super) struct Defaults(Vec<bool>);

impl Defaults {
    pub(super) fn of(table: &VariantTable) -> Self {
        let mut reaches = vec![false; table.choice_count()];
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for id in (0..reaches.len()).rev() {
                let leads_to_default = |variant: &Variant| {
                    variant.properties.iter().any(|property| property.default.is_some())
                        || variant.inner_choices().any(|inner| reaches[inner])
                };
                if !reaches[id] && table.variants(id).any(leads_to_default) {
                    reaches[id] = true;
                    is_settled = false;
                }
            }
        }
        Self(reaches)
    }

    /// The text with each default that it lacks after the other keys of its object; `None` if it lacks none.
    pub(super) fn added_to(&self, table: &VariantTable, text: &str) -> Option<String> {
        let mut filling = Filling { table, reaches: &self.0, text, copied: 0, filled: String::new() };
        filling.value(VariantTable::START, text.trim());
        (filling.copied > 0).then(|| filling.filled + &text[filling.copied..])
    }
}

struct Filling<'a> {
    table: &'a VariantTable,
    reaches: &'a [bool],
    text: &'a str,
    /// How much of `text` is in `filled`.
    copied: usize,
    filled: String,
}

impl<'a> Filling<'a> {
    /// Fills in `part`, which is a slice of the text. It gives `None` where there is nothing to look into.
    fn value(&mut self, id: ChoiceId, part: &'a str) -> Option<()> {
        match part.as_bytes().first().filter(|_| self.reaches[id])? {
            b'{' => self.object(self.variant(id, Types::OBJECT, part)?, part),
            b'[' => {
                let variant = self.variant(id, Types::ARRAY, part)?;
                let items: Vec<&RawValue> = serde_json::from_str(part).ok()?;
                for (index, item) in items.into_iter().enumerate() {
                    self.value(variant.item(index), item.get());
                }
                Some(())
            }
            _ => None,
        }
    }

    fn object(&mut self, variant: &Variant, part: &'a str) -> Option<()> {
        let given: IndexMap<String, &RawValue> = serde_json::from_str(part).ok()?;
        for (key, value) in &given {
            if let Some(id) = variant.value_of(key) {
                self.value(id, value.get());
            }
        }
        let closing_brace = part.as_ptr().addr() - self.text.as_ptr().addr() + part.len() - 1;
        let mut separator = if given.is_empty() { "" } else { "," };
        for property in variant.properties.iter().filter(|property| !given.contains_key(&property.name)) {
            // A type may write itself in a form that it does not read. Such a default is left to the handler.
            let is_readable = |default: &&Value| self.table.admits(property.choice, default);
            let Some(default) = property.default.as_deref().filter(is_readable) else { continue };
            self.filled += &self.text[self.copied..closing_brace];
            self.filled += &format!("{separator}{}:{default}", Value::from(property.name.as_str()));
            self.copied = closing_brace;
            separator = ",";
        }
        Some(())
    }

    /// The variant that serde would read `part` as: the first that fits, whatever other keys there are.
    fn variant(&self, id: ChoiceId, types: Types, part: &str) -> Option<&'a Variant> {
        let table = self.table;
        let mut candidates = table.variants(id).filter(|variant| variant.types.has(types));
        if candidates.clone().count() == 1 {
            return candidates.next();
        }
        let value: Value = serde_json::from_str(part).ok()?;
        candidates.find(|variant| match &value {
            Value::Object(object) => {
                let fits = |(key, inner): (&String, &Value)| match variant.value_of(key) {
                    Some(id) => fits_unchanged(table, id, inner),
                    None => !variant.forbids_other_keys(),
                };
                variant.required().all(|property| object.contains_key(&property.name))
                    && object.iter().all(fits)
            }
            other => {
                let mut items = other.as_array().into_iter().flatten().enumerate();
                items.all(|(index, item)| fits_unchanged(table, variant.item(index), item))
            }
        })
    }
}
