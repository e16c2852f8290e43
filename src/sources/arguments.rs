//! A call's arguments, as a declared tool reads them.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::properties;
use crate::sys::json::verbatim;
use crate::{Error, Result};

pub(super) struct Arguments<'a> {
    /// The arguments as JSON. It is the model's own text, unless a default was filled in.
    pub(super) text: Cow<'a, str>,
    /// A long number is a stand-in here, so only [`verbatim`] may write a part of this out.
    pub(super) value: Value,
}

#[derive(Clone)]
pub(super) struct ArgumentReader {
    /// The schema whose defaults are filled in. Only `parameters` has that done.
    pub(super) defaults: Option<Arc<Value>>,
}

impl ArgumentReader {
    /// Reads text that the tool's schema has accepted.
    pub(super) fn read<'a>(&self, text: &'a str) -> Result<Arguments<'a>> {
        let mut value = verbatim::parse_with_zeros(text)
            .map_err(|cause| Error::invalid_arguments(format!("invalid arguments: {cause}")))?;
        let filled = self.defaults.as_ref().is_some_and(|schema| fill(schema, &mut value));
        Ok(Arguments { text: if filled { verbatim::to_string(&value).into() } else { text.into() }, value })
    }
}

/// Adds the defaults that `value` lacks, at any depth, and says whether there were any.
fn fill(schema: &Value, value: &mut Value) -> bool {
    let mut filled = false;
    match (value, schema.get("items")) {
        (Value::Object(fields), _) => {
            for (name, property) in properties(schema) {
                if let Some(default) = property.get("default").filter(|_| !fields.contains_key(name)) {
                    fields.insert(name.clone(), default.clone());
                    filled = true;
                }
                filled |= fields.get_mut(name).is_some_and(|field| fill(property, field));
            }
        }
        (Value::Array(items), Some(schema)) => {
            for item in items {
                filled |= fill(schema, item);
            }
        }
        _ => {}
    }
    filled
}
