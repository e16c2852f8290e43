//! Judges one value by constraints from YAML, in which a bound on a number also binds a number in a string.
//!
//! A tool may well read `$900` as a number, so no bound can vouch for text that is not in plain digits. Such text
//! is read in the way that guards: narrowing refuses it, and a rule fires on it.

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value, json};

use super::problems::{explain, shown};
use super::syntax;
use crate::engine::schema::{binding_digits, compile, is_bound};

const PLAIN_NUMBER: &str = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,9})?$";

/// What constraints are for, which decides the safe reading of a value that they say nothing of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Purpose {
    /// Such a value is refused.
    Narrowing,
    /// Such a value fits, as JSON Schema has it.
    Condition,
}

/// Constraints that are ready to judge values.
pub(in crate::engine) struct Matcher {
    schema: Value,
    validator: Validator,
}

impl Matcher {
    /// The error is the JSON pointer to what is wrong in `schema`, and the reason.
    pub(in crate::engine) fn new(schema: Value, purpose: Purpose) -> Result<Self, (String, String)> {
        let mut settled = schema.clone();
        settle_text(&mut settled, purpose == Purpose::Condition);
        let compiled = compile(binding_digits(&settled).as_ref().unwrap_or(&settled));
        // The pointer has to lead into what was written.
        let validator = compiled.map_err(|flaw| compile(&schema).err().unwrap_or(flaw))?;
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

    /// Says why `value` does not fit, if it does not.
    pub(in crate::engine) fn problem(&self, value: &Value) -> Option<String> {
        let error = self.validator.validate(value).err()?;
        Some(match error.kind() {
            ValidationErrorKind::Pattern { pattern } if pattern == PLAIN_NUMBER => {
                format!("expected a number in plain digits, got {}", shown(error.instance()))
            }
            _ => explain(&error),
        })
    }

    pub(in crate::engine) fn fits(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
    }

    /// Whether `value` fits, or is a listed number but for its quotes.
    pub(super) fn may_fit(&self, value: &Value) -> bool {
        let requoted = || match value {
            _ if self.schema.get("enum").or(self.schema.get("const")).is_none() => None,
            Value::Number(number) => Some(number.to_string().into()),
            Value::String(digits) => digits.trim().parse().ok().map(Value::Number),
            _ => None,
        };
        self.fits(value) || requoted().is_some_and(|other| self.fits(&other))
    }
}

/// Has each bound in `schema` say of text that is no plain number whether it `fits`. Under `not` that turns round.
fn settle_text(schema: &mut Value, fits: bool) {
    let Value::Object(keywords) = schema else { return };
    for (keyword, inner) in keywords.iter_mut() {
        match (keyword.as_str(), inner) {
            ("not", inner) => settle_text(inner, !fits),
            ("items" | "contains", inner) => settle_text(inner, fits),
            ("properties", Value::Object(all)) => all.values_mut().for_each(|inner| settle_text(inner, fits)),
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                all.iter_mut().for_each(|inner| settle_text(inner, fits))
            }
            _ => {}
        }
    }
    let (bounds, rest): (Map<_, _>, _) =
        std::mem::take(keywords).into_iter().partition(|(keyword, _)| is_bound(keyword));
    let plain = json!({ "pattern": PLAIN_NUMBER });
    *schema = match fits {
        _ if bounds.is_empty() => rest.into(),
        true => json!({ "allOf": [rest, { "anyOf": [bounds, { "not": plain }] }] }),
        false => json!({ "allOf": [rest, plain, bounds] }),
    };
}
