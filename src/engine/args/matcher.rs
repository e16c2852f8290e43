//! Judges one value by constraints from YAML, in which a bound on a number also binds a number in a string.

use jsonschema::Validator;
use serde_json::Value;

use super::problems::{explain, shown};
use super::syntax;
use crate::engine::schema::{binding_digits, compile, has_bound, is_plain_number};

/// Constraints that are ready to judge values.
pub(in crate::engine) struct Matcher {
    schema: Value,
    validator: Validator,
}

impl Matcher {
    /// The error is the JSON pointer to what is wrong in `schema`, and the reason.
    pub(in crate::engine) fn new(schema: Value) -> Result<Self, (String, String)> {
        let validator = compile(binding_digits(&schema).as_ref().unwrap_or(&schema))?;
        Ok(Self { schema, validator })
    }

    pub(in crate::engine) fn schema(&self) -> &Value {
        &self.schema
    }

    /// Parses a value of a call for these constraints, or says why they cannot judge it as it was written.
    pub(super) fn read(&self, json: &str) -> Result<Value, String> {
        let parsed = syntax::document(json, 0).map_err(|error| error.into_error().message().to_owned())?;
        parsed.numerals.doubt(&self.schema).map_or(Ok(parsed.value), Err)
    }

    /// Says why `value` is not sure to fit, if it is not.
    pub(in crate::engine) fn problem(&self, value: &Value) -> Option<String> {
        if let Err(error) = self.validator.validate(value) {
            return Some(explain(&error));
        }
        let text = unreadable_number(&self.schema, value)?;
        Some(format!("expected a number in plain digits, got {}", shown(text)))
    }

    /// Whether `value` fits, or cannot be shown not to.
    pub(in crate::engine) fn may_fit(&self, value: &Value) -> bool {
        self.validator.is_valid(value) || unreadable_number(&self.schema, value).is_some()
    }
}

/// Finds a string that stands under a bound and is no plain number. A tool may well read `$900` as one, so no
/// bound can vouch for it.
fn unreadable_number<'v>(schema: &Value, value: &'v Value) -> Option<&'v Value> {
    if value.as_str().is_some_and(|text| !is_plain_number(text)) && has_bound(schema) {
        return Some(value);
    }
    schema.as_object()?.iter().find_map(|(keyword, inner)| match (keyword.as_str(), inner) {
        ("items" | "contains", _) => value.as_array()?.iter().find_map(|item| unreadable_number(inner, item)),
        ("properties", Value::Object(all)) => {
            all.iter().find_map(|(key, inner)| unreadable_number(inner, value.get(key)?))
        }
        ("not", _) => unreadable_number(inner, value),
        ("allOf", Value::Array(parts)) => parts.iter().find_map(|part| unreadable_number(part, value)),
        ("anyOf" | "oneOf", Value::Array(branches)) => {
            branches.iter().map(|branch| unreadable_number(branch, value)).reduce(Option::and)?
        }
        _ => None,
    })
}
