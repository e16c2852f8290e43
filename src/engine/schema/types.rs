//! The types of JSON values, by name and as a set.

use std::ops::{BitAnd, BitOr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A name that a schema's `type` can have. Null is left out, since each reader treats null in its own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "The type of a parameter.")]
pub(crate) enum JsonType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// Each name with its values, its spelling in a schema, and its words in a message.
const NAMES: [(JsonType, Types, &str, &str); 6] = [
    (JsonType::String, Types::STRING, "string", "a string"),
    (JsonType::Integer, Types::INTEGER, "integer", "an integer"),
    (JsonType::Number, Types::NUMBER, "number", "a number"),
    (JsonType::Boolean, Types::BOOLEAN, "boolean", "true or false"),
    (JsonType::Array, Types::ARRAY, "array", "an array"),
    (JsonType::Object, Types::OBJECT, "object", "an object"),
];

impl JsonType {
    pub(super) fn types(self) -> Types {
        NAMES[self as usize].1
    }

    pub(super) fn name(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub(in crate::engine) fn words(self) -> &'static str {
        NAMES[self as usize].3
    }

    pub(super) fn holds(self, value: &Value) -> bool {
        self.types().has(Types::of(value))
    }
}

/// A set of JSON types. Each value has one bit, so numbers are split into integers and fractions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) struct Types(u8);

impl Types {
    pub(in crate::engine) const NONE: Self = Self(0);
    pub(in crate::engine) const NULL: Self = Self(1);
    pub(in crate::engine) const BOOLEAN: Self = Self(2);
    pub(in crate::engine) const INTEGER: Self = Self(4);
    pub(in crate::engine) const FRACTION: Self = Self(8);
    pub(in crate::engine) const NUMBER: Self = Self(4 | 8);
    pub(in crate::engine) const STRING: Self = Self(16);
    pub(in crate::engine) const ARRAY: Self = Self(32);
    pub(in crate::engine) const OBJECT: Self = Self(64);
    pub(in crate::engine) const NOT_NULL: Self = Self(126);
    pub(in crate::engine) const ALL: Self = Self(127);

    pub(in crate::engine) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() != 0.0) => Self::FRACTION,
            Value::Number(_) => Self::INTEGER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Reads the value of a `type` keyword. The error is the name that is not a type.
    pub(in crate::engine) fn parse(keyword: &Value) -> Result<Self, &Value> {
        match keyword {
            Value::Array(names) => names.iter().map(Self::parse).collect(),
            name if name == "null" => Ok(Self::NULL),
            name => NAMES.iter().find(|row| name == row.2).map(|row| row.1).ok_or(name),
        }
    }

    /// Whether the two sets share a type.
    #[inline]
    pub(in crate::engine) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The fewest names that cover the set, null apart.
    pub(in crate::engine) fn names(self) -> impl Iterator<Item = JsonType> {
        let unused = if self.has(Self::FRACTION) { JsonType::Integer } else { JsonType::Number };
        NAMES.iter().map(|row| row.0).filter(move |name| *name != unused && self.has(name.types()))
    }

    /// The set as the value of a `type` keyword.
    pub(in crate::engine) fn keyword(self) -> Value {
        let names: Vec<_> =
            self.names().map(JsonType::name).chain(self.has(Self::NULL).then_some("null")).collect();
        if let [only] = names[..] { only.into() } else { names.into() }
    }

    /// The set in the words of a message, null apart.
    pub(in crate::engine) fn words(self) -> String {
        self.names().map(JsonType::words).collect::<Vec<_>>().join(" or ")
    }

    /// The name that covers the set, null apart, if one name is enough.
    pub(super) fn sole_name(self) -> Option<JsonType> {
        self.names().next().filter(|_| self.names().count() == 1)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Self> for Types {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, Self::bitor)
    }
}
