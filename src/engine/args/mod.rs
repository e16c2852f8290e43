//! Turns the text that a model wrote into arguments that a tool's schema accepts.
//!
//! Text that is plainly right passes the `screen` and is handed on untouched. Anything else is
//! parsed with its `syntax` repaired, made to `conform` to the schema's `shape`, and validated.

mod coerce;
pub(crate) mod direct;
mod fast_validate;
mod problems;
mod shape;
mod strict;
mod syntax;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::problems::Problem;
use self::problems::Problems;
use self::shape::Shapes;
pub(crate) use self::strict::{Guide, StrictSchema, StrictSchema as Exact};
use crate::engine::tool::{Error, ErrorKind, Repair, Result};
pub(crate) use MAX_ARGUMENT_BYTES as MAX_BYTES;
pub(crate) use repaired_arguments as repaired;

/// The most text that one call's arguments may be.
pub(crate) const MAX_ARGUMENT_BYTES: usize = 16 << 20;

/// The most levels of arrays and objects that they may have.
const MAX_DEPTH: usize = 64;

/// What to do with a key that the schema does not list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UnknownArguments {
    /// Refuse the call, and name the nearest key.
    #[default]
    Refuse,
    /// Drop the key, and list that as a repair.
    Ignore,
}

/// A tool's schema, ready to check arguments.
pub(crate) struct Contract {
    schema: Arc<Value>,
    shapes: Shapes,
    /// Unknown keys at the top whose refusal has a reason of its own.
    unsupported: Vec<(String, String)>,
    /// Compiled on first use: most calls never get past the screen.
    validator: OnceLock<Result<Validator, String>>,
}

/// Arguments that the schema accepts.
#[derive(Debug)]
pub(crate) struct Prepared<'a> {
    /// One JSON object, with no key twice.
    pub(crate) text: Cow<'a, str>,
    pub(crate) repairs: Vec<Repair>,
}

/// What a user filled into a form, as the JSON that its `schema` asks for.
pub(crate) fn filled_form(schema: &Value, filled: &Value) -> Result<String> {
    let (contract, text) = (Contract::new(Arc::new(schema.clone())), filled.to_string());
    let prepared = contract.prepare(&text, UnknownArguments::Ignore);
    prepared
        .map(|prepared| prepared.text.into_owned())
        .map_err(|error| Error::new(format!("the user's answer does not fit the form: {error}")))
}

/// The object that a call's arguments amount to once their syntax is repaired.
pub(crate) fn repaired_arguments(text: &str) -> Option<Value> {
    (text.len() <= MAX_BYTES).then(|| syntax::arguments(text).ok()).flatten().map(|parsed| parsed.value)
}

impl Contract {
    pub(crate) fn new(schema: Arc<Value>) -> Self {
        Self { shapes: Shapes::of(&schema), schema, unsupported: Vec::new(), validator: OnceLock::new() }
    }

    pub(crate) fn without(self, unsupported: &[(String, String)]) -> Self {
        Self { unsupported: unsupported.into(), ..self }
    }

    /// Why the schema cannot be used, if it cannot.
    pub(crate) fn flaw(&self) -> Option<&str> {
        self.validator().err()
    }

    fn validator(&self) -> Result<&Validator, &str> {
        let located = |(pointer, flaw): (String, String)| {
            if pointer.is_empty() { flaw } else { format!("at `{pointer}`, {flaw}") }
        };
        self.validator.get_or_init(|| compile(&self.schema).map_err(located)).as_ref().map_err(String::as_str)
    }

    /// Checks `text`, and repairs it where it has only one reading.
    #[inline]
    pub(crate) fn prepare<'a>(&self, text: &'a str, unknown: UnknownArguments) -> Result<Prepared<'a>> {
        if text.len() <= MAX_BYTES && fast_validate::passes(&self.shapes, text) {
            return Ok(Prepared { text: Cow::Borrowed(text), repairs: Vec::new() });
        }
        self.repair(text, unknown)
    }

    fn repair<'a>(&self, text: &'a str, unknown: UnknownArguments) -> Result<Prepared<'a>> {
        if text.len() > MAX_BYTES {
            let message = format!(
                "the arguments are {} bytes, and the limit is 16 MiB: send less at a time",
                text.len()
            );
            return Err(Error::of(ErrorKind::TooLarge, message));
        }
        let syntax::Parsed { mut value, repairs, rewritten, inexact } = syntax::arguments(text)?;
        let found = coerce::conform(self, &mut value, unknown, repairs);
        found.problems.into_result()?;

        let changed = rewritten || found.changed;
        if changed && inexact {
            return Err(Error::invalid_arguments(
                "the arguments need repair, which would round an integer in them that is wider than 64 bits: \
                 send them as exact JSON that fits the schema",
            ));
        }
        let text = if changed { Cow::Owned(value.to_string()) } else { Cow::Borrowed(text) };
        if !(changed && fast_validate::passes(&self.shapes, &text)) {
            self.validate(&value)?;
        }
        Ok(Prepared { text, repairs: found.repairs })
    }

    /// The last word, on the whole schema: the shapes leave out keywords such as `not` and `if`.
    fn validate(&self, value: &Value) -> Result<()> {
        let validator = self.validator().map_err(|flaw| {
            Error::of(
                ErrorKind::Internal,
                format!("the tool's own schema is invalid, so it cannot be called: {flaw}"),
            )
        })?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let mut problems = Problems::default();
        for error in validator.iter_errors(value) {
            problems.add(|| {
                (
                    problems::path_of(error.instance_path().as_str(), value),
                    Problem::Wrong(problems::explain(&error), None),
                )
            });
        }
        problems.into_result()
    }
}

/// A validator that checks formats and never fetches a reference; or else a JSON pointer to what
/// is wrong in the schema, and why.
pub(crate) fn compile(schema: &Value) -> Result<Validator, (String, String)> {
    let built = jsonschema::options().should_validate_formats(true).build(schema);
    built.map_err(|error| (error.instance_path().to_string(), error.to_string()))
}
