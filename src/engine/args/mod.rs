//! Turns the text that a model wrote into arguments that a tool's schema accepts.
//!
//! Nearly every call is right as it is, so `fast_validate` tries first to prove that in one pass, and such
//! text is handed on untouched. Any other text is parsed by `syntax`, which repairs punctuation, then fitted
//! to the schema by `coerce`, and last judged by the full validator. A repair is made only where the text has
//! one reading, and `numerals` sees that none costs a digit. `strict` checks values from files by the same rules, with no repairs.
//! `shaping` and `rules` apply what YAML says of a tool's arguments.

mod coerce;
mod defaults;
#[cfg(test)]
mod dialect_tests;
pub(in crate::engine) mod direct;
mod fast_validate;
#[cfg(any(fuzzing, test))]
pub(super) mod fuzz;
mod matcher;
#[cfg(test)]
mod number_tests;
mod numerals;
mod parameter;
mod problems;
mod rules;
mod shaping;
mod strict;
mod syntax;
#[cfg(test)]
mod tests;
mod unions;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::coerce::Mode;
use self::defaults::Defaults;
pub(in crate::engine) use self::matcher::{Matcher, Purpose};
pub(in crate::engine) use self::parameter::Parameter;
pub(in crate::engine) use self::problems::Problem;
use self::problems::Problems;
pub(crate) use self::rules::LockedRule;
pub(in crate::engine) use self::rules::{Condition, Rule, Rules};
pub(in crate::engine) use self::shaping::{Arguments, Narrowed, Shaping, Target};
pub(in crate::engine) use self::strict::Guide;
pub(crate) use self::strict::StrictSchema;
use crate::engine::schema::{
    VariantTable, Violation, binding_digits, compile, same_letters, violations, without_formats,
};
use crate::engine::tool::{Error, ErrorKind, Repair, Result};
use crate::sys::text::show::excerpt;

/// The most text that one call's arguments may be.
pub(crate) const MAX_ARGUMENT_BYTES: usize = 16 << 20;

/// Less text than this is repaired too quickly to keep other calls waiting.
pub(in crate::engine) const QUICK_BYTES: usize = 16 << 10;

/// The most levels of arrays and objects that arguments may have.
const MAX_DEPTH: usize = 64;

/// What to do with a key that the schema does not list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::engine) enum UnknownArguments {
    /// Refuse the call, and name the nearest key.
    #[default]
    Refuse,
    /// Drop the key, and list that as a repair.
    Ignore,
}

/// A tool's schema, ready to check arguments.
pub(in crate::engine) struct Contract {
    schema: Arc<Value>,
    table: VariantTable,
    /// Top-level keys that the tool is known not to support, each with the reason that the model is told.
    unsupported: Vec<(String, String)>,
    reserved: Vec<Reserved>,
    /// Whether the tool belongs to another server, which checks its arguments too.
    is_foreign: bool,
    /// The validator is compiled on first use, since most calls never need it.
    validator: OnceLock<Result<Validator, String>>,
    defaults: OnceLock<Defaults>,
}

/// A top-level key that is refused in any letter case in which the schema does not list it, since some servers
/// read `Region` as `region`. That holds even where the schema is open or unknown keys are ignored.
#[derive(Clone)]
pub(in crate::engine) struct Reserved {
    pub(in crate::engine) key: String,
    /// Whether only its other letter cases are refused.
    pub(in crate::engine) is_taken_as_written: bool,
    /// What the model is told to do instead.
    pub(in crate::engine) advice: String,
}

/// Arguments that the schema accepts.
#[derive(Debug)]
pub(in crate::engine) struct Prepared<'a> {
    /// One JSON object, with no key twice.
    pub(in crate::engine) text: Cow<'a, str>,
    pub(in crate::engine) repairs: Vec<Repair>,
}

/// What a user filled into a form, as the JSON that its `schema` asks for.
pub(crate) fn filled_form(schema: &Value, filled: &Value) -> Result<String> {
    let contract = Contract::new(Arc::new(schema.clone()));
    let text = filled.to_string();
    let prepared = contract.prepare(&text, UnknownArguments::Ignore);
    let unfit = |error| Error::new(format!("the user's answer does not fit the form: {error}"));
    Ok(prepared.map_err(unfit)?.text.into_owned())
}

/// The object that a call's arguments amount to once their syntax is repaired.
pub(crate) fn repaired_arguments(text: &str) -> Option<Value> {
    let text = Some(text).filter(|text| text.len() <= MAX_ARGUMENT_BYTES)?;
    Some(syntax::arguments(text).ok()?.value)
}

/// The error of arguments that would need `repair`, for a tool that has `repair: false`.
pub(in crate::engine) fn refused_repair(repair: &Repair) -> Error {
    Error::invalid_arguments(format!(
        "invalid arguments: send exact JSON, since this tool takes none that is repaired ({repair})"
    ))
}

impl Contract {
    /// Makes the contract of a schema, in which a bound on a number also binds a number in a string.
    pub(in crate::engine) fn new(schema: Arc<Value>) -> Self {
        Self::as_written(binding_digits(&schema).map_or(schema, Arc::new))
    }

    fn as_written(schema: Arc<Value>) -> Self {
        let table = VariantTable::new(&schema, &schema);
        Self {
            schema,
            table,
            unsupported: Vec::new(),
            reserved: Vec::new(),
            is_foreign: false,
            validator: OnceLock::new(),
            defaults: OnceLock::new(),
        }
    }

    /// Makes the contract of another server's tool. Formats and numbers in strings are left to that server,
    /// and so is whatever the validator cannot compile.
    pub(in crate::engine) fn foreign(schema: Arc<Value>) -> Self {
        Self { is_foreign: true, ..Self::as_written(without_formats(&schema).map_or(schema, Arc::new)) }
    }

    pub(in crate::engine) fn without(self, unsupported: &[(String, String)]) -> Self {
        Self { unsupported: unsupported.into(), ..self }
    }

    pub(in crate::engine) fn reserving(self, reserved: Vec<Reserved>) -> Self {
        Self { reserved, ..self }
    }

    /// The quick check passes only keys that the schema lists, so it passes no reserved one.
    #[inline]
    fn is_plainly_valid(&self, text: &str) -> bool {
        text.len() <= MAX_ARGUMENT_BYTES && fast_validate::passes(&self.table, text)
    }

    /// Why the schema cannot be used, if there is a reason.
    pub(in crate::engine) fn flaw(&self) -> Option<&str> {
        if self.is_foreign { None } else { self.validator().err() }
    }

    fn validator(&self) -> Result<&Validator, &str> {
        let located = |(pointer, flaw): (String, String)| {
            if pointer.is_empty() { flaw } else { format!("at `{pointer}`, {flaw}") }
        };
        self.validator.get_or_init(|| compile(&self.schema).map_err(located)).as_ref().map_err(String::as_str)
    }

    /// Checks `text`, and repairs it where it has only one reading.
    #[inline]
    pub(in crate::engine) fn prepare<'a>(
        &self,
        text: &'a str,
        unknown: UnknownArguments,
    ) -> Result<Prepared<'a>> {
        self.prepare_in(Mode::Repair(unknown), text, &Problems::into_result)
    }

    /// Checks `text`, and repairs it if `mode` says so. `conclude` makes the error of whatever problems it has.
    #[inline]
    fn prepare_in<'a>(
        &self,
        mode: Mode,
        text: &'a str,
        conclude: &dyn Fn(Problems) -> Result<()>,
    ) -> Result<Prepared<'a>> {
        if self.is_plainly_valid(text) {
            return Ok(Prepared { text: Cow::Borrowed(text), repairs: Vec::new() });
        }
        self.repair(mode, text, conclude)
    }

    /// Does what [`prepare`](Self::prepare) does, or gives `None` if that would hold the thread for long.
    #[inline]
    pub(in crate::engine) fn prepare_if_quick<'a>(
        &self,
        text: &'a str,
        unknown: UnknownArguments,
    ) -> Result<Option<Prepared<'a>>> {
        if self.is_plainly_valid(text) {
            return Ok(Some(Prepared { text: Cow::Borrowed(text), repairs: Vec::new() }));
        }
        let is_long = (QUICK_BYTES..=MAX_ARGUMENT_BYTES).contains(&text.len());
        if is_long {
            Ok(None)
        } else {
            self.repair(Mode::Repair(unknown), text, &Problems::into_result).map(Some)
        }
    }

    /// The `accepted` arguments with the schema's defaults written in, if they lack any.
    pub(in crate::engine) fn with_defaults(&self, accepted: &str) -> Option<String> {
        self.defaults.get_or_init(|| Defaults::of(&self.table)).added_to(&self.table, accepted)
    }

    fn repair<'a>(
        &self,
        mode: Mode,
        text: &'a str,
        conclude: &dyn Fn(Problems) -> Result<()>,
    ) -> Result<Prepared<'a>> {
        if text.len() > MAX_ARGUMENT_BYTES {
            let size = text.len();
            let message =
                format!("the arguments are {size} bytes, and the limit is 16 MiB: send less at a time");
            return Err(Error::of(ErrorKind::TooLarge, message));
        }
        let syntax::Parsed { mut value, repairs, rewritten, numerals } = syntax::arguments(text)?;
        if let Some(repair) = repairs.first().filter(|_| !mode.can_repair()) {
            return Err(refused_repair(repair));
        }
        self.refuse_reserved(&value)?;
        let is_respelt = numerals.has_respelt && mode.can_repair();
        let coerced = coerce::coerce(self, &mut value, mode, repairs, numerals);
        if let Some(doubt) = coerced.numerals.doubt(&self.schema) {
            return Err(Error::invalid_arguments(format!("invalid arguments: {doubt}")));
        }
        conclude(coerced.problems)?;

        let changed = rewritten || is_respelt || coerced.changed;
        let text = if changed { Cow::Owned(coerced.numerals.json_of(&value)?) } else { Cow::Borrowed(text) };
        if !(changed && fast_validate::passes(&self.table, &text)) {
            conclude(self.violations(&value)?)?;
        }
        Ok(Prepared { text, repairs: coerced.repairs })
    }

    fn refuse_reserved(&self, arguments: &Value) -> Result<()> {
        let mut problems = Problems::default();
        for key in arguments.as_object().into_iter().flat_map(|fields| fields.keys()) {
            let refuses = |one: &&Reserved| {
                same_letters(&one.key, key) && !(one.is_taken_as_written && one.key == *key)
            };
            if let Some(Reserved { advice, .. }) = self.reserved.iter().find(refuses)
                && !self.parameter_names().any(|listed| listed == key)
            {
                problems.add(|| (excerpt(key), Problem::UnknownKey(advice.clone())));
            }
        }
        problems.into_result()
    }

    /// Judges `value` by the whole schema, since the variants leave out keywords such as `not` and `if`.
    fn violations(&self, value: &Value) -> Result<Problems> {
        let mut problems = Problems::default();
        if self.is_foreign && self.validator().is_err() {
            return Ok(problems);
        }
        let validator = self.validator().map_err(|flaw| {
            let message = format!("the tool's own schema is invalid, so it cannot be called: {flaw}");
            Error::of(ErrorKind::Internal, message)
        })?;
        if validator.is_valid(value) {
            return Ok(problems);
        }
        let mut add = |pointer: &str, violation: Violation<'_>| {
            let usual = || (problems::path_of(pointer, value), problems::of_violation(&violation));
            problems.add(|| problems::missing_parameter(pointer, &violation).unwrap_or_else(usual));
        };
        violations(&self.schema, value, &mut add);
        if problems.count == 0 {
            let reason = "they break a rule of the tool's schema that spans several values";
            problems.add(|| (String::new(), Problem::Wrong(reason.into(), None)));
        }
        Ok(problems)
    }
}
