//! What a model is told about a tool.

use std::sync::Arc;

use serde_json::Value;

use super::Hints;
use crate::engine::schema::{Author, Written};

/// A tool's name, description and schemas, in no provider's format. Cheap to clone.
#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) description: Arc<str>,
    pub(in crate::engine) input_schema: Arc<Value>,
    pub(in crate::engine) author: Author,
    pub(in crate::engine) is_repaired: bool,
    pub(in crate::engine) output_schema: Option<Arc<Value>>,
    pub(in crate::engine) read_only: bool,
    pub(in crate::engine) hints: Arc<Hints>,
}

impl Definition {
    /// The name that a model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does, for a model to read.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The full JSON Schema that arguments are checked against. For an operation of an API it is an outline of that.
    pub fn input_schema(&self) -> &Value {
        &self.input_schema
    }

    pub(in crate::engine) fn written_schema(&self) -> Written<'_> {
        Written { schema: &self.input_schema, author: self.author, is_repaired: self.is_repaired }
    }

    /// The JSON Schema of its result, if it returns a value that has one.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_deref()
    }

    /// Whether it declares that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }
}
