//! Learns which keys a type reads, by pretending to deserialize it.
//!
//! A schema leaves out serde's aliases, and the type of a guard has no schema at all. Serde's derive tells a
//! deserializer both. An enum, and a struct with a `#[serde(flatten)]` field, tell it nothing.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};

/// One step into a value.
#[derive(Debug, Clone, Copy)]
pub enum Step<'a> {
    /// To the value of this key.
    Key(&'a str),
    /// To an item of an array.
    Item,
    /// To the field that this key fills. It ends a path.
    FieldOf(&'a str),
}

/// What a probe found. It is an error to serde, since no value is made.
#[derive(Debug, thiserror::Error)]
#[error("the type was only probed")]
pub enum Found {
    /// A struct, with the names and aliases of all its fields.
    Keys(&'static [&'static str]),
    /// A number that stands for one field of its struct.
    Field(u64),
    /// Something that does not name its keys.
    Nothing,
}

impl de::Error for Found {
    fn custom<T>(_: T) -> Self {
        Self::Nothing
    }
}

/// Says what one type has at the end of a path.
pub type Probe = fn(&[Step<'_>]) -> Found;

/// The [`Probe`] of `T`.
pub(in crate::engine) fn probe<T: DeserializeOwned>(path: &[Step<'_>]) -> Found {
    T::deserialize(Path(path)).err().unwrap_or(Found::Nothing)
}

/// The fields of the struct at `path`, each as all the keys that fill it.
pub(in crate::engine) fn fields(probe: Probe, path: &[Step<'_>]) -> Vec<Vec<&'static str>> {
    let Found::Keys(keys) = probe(path) else { return Vec::new() };
    let mut fields = IndexMap::<_, Vec<_>>::new();
    for &key in keys {
        let field = match probe(&[path, &[Step::FieldOf(key)]].concat()) {
            Found::Field(number) => Ok(number),
            _ => Err(key),
        };
        fields.entry(field).or_default().push(key);
    }
    fields.into_values().collect()
}

/// A value that holds nothing but the steps that remain.
struct Path<'a>(&'a [Step<'a>]);

impl<'de> de::Deserializer<'de> for Path<'_> {
    type Error = Found;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found::Nothing)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_seq(self)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Found> {
        if self.0.is_empty() { Err(Found::Keys(keys)) } else { visitor.visit_map(self) }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple tuple_struct enum identifier ignored_any
    }
}

impl<'de> de::MapAccess<'de> for Path<'_> {
    type Error = Found;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Found> {
        match self.0.first() {
            Some(Step::Key(key)) => seed.deserialize(StrDeserializer::new(key)).map(Some),
            // Serde's derive reads a key as an enum with a variant for each field.
            Some(Step::FieldOf(key)) if std::any::type_name::<K::Value>().contains("__Field") => {
                let field = seed.deserialize(StrDeserializer::<Found>::new(key))?;
                Err(Found::Field(FixedState::default().hash_one(std::mem::discriminant(&field))))
            }
            _ => Err(Found::Nothing),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Found> {
        let [_, rest @ ..] = std::mem::take(&mut self.0) else { return Err(Found::Nothing) };
        seed.deserialize(Path(rest))
    }
}

impl<'de> de::SeqAccess<'de> for Path<'_> {
    type Error = Found;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Found> {
        let [Step::Item, rest @ ..] = std::mem::take(&mut self.0) else { return Err(Found::Nothing) };
        seed.deserialize(Path(rest)).map(Some)
    }
}
