//! Checks values that a person wrote in a file. The rules are those for arguments, but nothing is repaired.

use serde_json::Value;

use super::{Problem, coerce};
use crate::engine::schema::{ChoiceId, Types, VariantTable};

/// A schema that takes values only as they are.
pub(crate) struct StrictSchema(VariantTable);

/// What a schema wants at one place, which settles what a bare word there means.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Guide<'a> {
    table: &'a VariantTable,
    id: ChoiceId,
}

impl StrictSchema {
    pub(in crate::engine) fn new(schema: &Value) -> Self {
        Self(VariantTable::new(schema, schema))
    }

    pub(in crate::engine) fn anything() -> Self {
        Self::new(&Value::Bool(true))
    }

    /// Makes the schema of `part`, which is inside `schema` and may refer to the rest of it.
    pub(crate) fn of_part(schema: &Value, part: &Value) -> Self {
        Self(VariantTable::new(schema, part))
    }

    /// Every problem, each with the JSON pointer of its place. A whole number that is written with
    /// a fraction becomes an integer.
    pub(in crate::engine) fn problems(&self, value: &mut Value) -> Vec<(String, Problem)> {
        coerce::strict_problems(&self.0, value)
    }

    /// The JSON pointer and the words of the first problem, if `value` has any.
    pub(crate) fn first_problem(&self, value: &Value) -> Option<(String, String)> {
        let (pointer, problem) = self.problems(&mut value.clone()).into_iter().next()?;
        Some((pointer, problem.to_string()))
    }

    pub(in crate::engine) fn guide(&self) -> Guide<'_> {
        Guide { table: &self.0, id: VariantTable::START }
    }
}

impl<'a> Guide<'a> {
    pub(super) fn new(table: &'a VariantTable, id: ChoiceId) -> Self {
        Self { table, id }
    }

    pub(in crate::engine) fn types(self) -> Types {
        self.table.variants(self.id).map(|variant| variant.types).collect()
    }

    /// The guide for the value of `key`; `None` if no object here takes that key.
    pub(in crate::engine) fn key(self, key: &str) -> Option<Self> {
        let mut objects = self.table.variants(self.id).filter(|variant| variant.types.has(Types::OBJECT));
        let id = objects.find_map(|variant| variant.value_of(key))?;
        Some(Self { id, ..self })
    }

    /// The defaults of `key`, one for each object here that lists it.
    pub(in crate::engine) fn defaults_of(self, key: &str) -> Vec<Option<&'a Value>> {
        let listed = self.table.variants(self.id).filter_map(|variant| variant.property(key));
        listed.map(|property| property.default.as_deref()).collect()
    }

    pub(in crate::engine) fn item(self, index: usize) -> Self {
        let array = self.table.variants(self.id).find(|variant| variant.types.has(Types::ARRAY));
        Self { id: array.map_or(VariantTable::ANY, |variant| variant.item(index)), ..self }
    }

    /// The guide for a place about which the schema says nothing.
    pub(in crate::engine) fn anything(self) -> Self {
        Self { id: VariantTable::ANY, ..self }
    }

    /// Whether any value at all can stand here, null included.
    pub(in crate::engine) fn is_free(self) -> bool {
        let kinds = [Types::NULL, Types::STRING, Types::ARRAY, Types::OBJECT];
        self.table.variants(self.id).any(|variant| kinds.iter().all(|kind| variant.types.has(*kind)))
    }

    /// Whether a value of the type of `value` can stand here.
    pub(in crate::engine) fn takes_type_of(self, value: &Value) -> bool {
        self.table.variants(self.id).any(|variant| variant.types.has(Types::of(value)))
    }
}
