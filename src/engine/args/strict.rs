//! The same schemas, for values that a person wrote in a file: nothing is repaired there.

use serde_json::Value;

use super::shape::{ANY, Id, Shapes, Types};
use super::{Problem, coerce};

/// A schema that takes values only as they are.
pub(crate) struct StrictSchema(Shapes);

/// What a schema wants at one place, which settles what a bare word there means.
#[derive(Clone, Copy)]
pub(crate) struct Guide<'a> {
    shapes: &'a Shapes,
    id: Id,
}

impl StrictSchema {
    pub(crate) fn new(schema: &Value) -> Self {
        Self(Shapes::of(schema))
    }

    pub(crate) fn anything() -> Self {
        Self::new(&Value::Bool(true))
    }

    /// For `part`, which is inside `schema` and may refer to the rest of it.
    pub(crate) fn of_part(schema: &Value, part: &Value) -> Self {
        Self(Shapes::of_part(schema, part))
    }

    /// Every problem, each with the JSON pointer of its place. A whole number that is written with
    /// a fraction becomes an integer.
    pub(crate) fn problems(&self, value: &mut Value) -> Vec<(String, Problem)> {
        coerce::objections(&self.0, value)
    }

    /// The JSON pointer and the words of the first problem, if `value` has any.
    pub(crate) fn first_problem(&self, value: &Value) -> Option<(String, String)> {
        let (pointer, problem) = self.problems(&mut value.clone()).into_iter().next()?;
        Some((pointer, problem.to_string()))
    }

    pub(crate) fn guide(&self) -> Guide<'_> {
        Guide { shapes: &self.0, id: self.0.root }
    }
}

impl Guide<'_> {
    /// For the value of `key`; `None` if no object here takes that key.
    pub(crate) fn key(self, key: &str) -> Option<Self> {
        let mut objects = self.shapes.plain(self.id).filter(|plain| plain.types.has(Types::OBJECT));
        let id =
            objects.find_map(|plain| plain.property(key).map(|property| property.shape).or(plain.others))?;
        Some(Self { id, ..self })
    }

    pub(crate) fn item(self, index: usize) -> Self {
        let array = self.shapes.plain(self.id).find(|plain| plain.types.has(Types::ARRAY));
        Self { id: array.map_or(ANY, |plain| plain.item(index)), ..self }
    }

    /// For a place about which the schema says nothing.
    pub(crate) fn anything(self) -> Self {
        Self { id: ANY, ..self }
    }

    /// Whether any value at all can stand here, null included.
    pub(crate) fn is_free(self) -> bool {
        let kinds = [Types::NULL, Types::STRING, Types::ARRAY, Types::OBJECT];
        self.shapes.plain(self.id).any(|plain| kinds.iter().all(|kind| plain.types.has(*kind)))
    }

    /// Whether a value of the type of `value` can stand here.
    pub(crate) fn takes_type_of(self, value: &Value) -> bool {
        self.shapes.plain(self.id).any(|plain| plain.types.has(Types::of(value)))
    }
}
