//! A call's arguments, as a declared tool reads them.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::properties;
use crate::sys::json::scan;
use crate::{Error, Result};

pub(super) struct Arguments<'a> {
    /// The arguments as JSON. It is the model's own text, unless a default was filled in.
    pub(super) text: Cow<'a, str>,
    pub(super) value: Value,
}

#[derive(Clone)]
pub(super) struct ArgumentReader {
    /// The schema whose defaults are filled in. Only `parameters` has that done.
    pub(super) defaults: Option<Arc<Value>>,
    /// Whether any template takes a value from the arguments.
    pub(super) is_templated: bool,
}

impl ArgumentReader {
    /// Reads text that the tool's schema has accepted.
    pub(super) fn read<'a>(&self, text: &'a str) -> Result<Arguments<'a>> {
        let mut value: Value = serde_json::from_str(text)
            .map_err(|cause| Error::invalid_arguments(format!("invalid arguments: {cause}")))?;
        let filled = self.defaults.as_ref().is_some_and(|schema| fill(schema, &mut value));
        if (filled || self.is_templated) && scan::wide_integer(text).is_some() {
            return Err(Error::invalid_arguments(
                "an integer in the arguments is wider than 64 bits, and this tool would round it",
            ));
        }
        Ok(Arguments { text: if filled { value.to_string().into() } else { text.into() }, value })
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
