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

use self::defaults::Defaults;
pub(in crate::engine) use self::matcher::Matcher;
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
    /// Top-level keys that are refused in any letter case unless the schema lists them, each with advice.
    reserved: Vec<(String, String)>,
    /// Whether a reserved key could pass for one that the schema leaves open.
    may_hide_reserved: bool,
    is_repairing: bool,
    /// Whether the tool belongs to another server, which checks its arguments too.
    is_foreign: bool,
    /// The validator is compiled on first use, since most calls never need it.
    validator: OnceLock<Result<Validator, String>>,
    defaults: OnceLock<Defaults>,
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
            may_hide_reserved: false,
            is_repairing: true,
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

    /// Refuses these keys, even where the schema is open or unknown keys are ignored. Letter case does not count,
    /// since some servers read `Region` as `region`.
    pub(in crate::engine) fn reserving(self, reserved: Vec<(String, String)>) -> Self {
        Self { may_hide_reserved: !reserved.is_empty() && !self.is_closed(), reserved, ..self }
    }

    /// Refuses all that it would otherwise repair.
    pub(in crate::engine) fn without_repair(self) -> Self {
        Self { is_repairing: false, ..self }
    }

    #[inline]
    fn is_plainly_valid(&self, text: &str) -> bool {
        text.len() <= MAX_ARGUMENT_BYTES
            && !self.may_hide_reserved
            && fast_validate::passes(&self.table, text)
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
        if self.is_plainly_valid(text) {
            return Ok(Prepared { text: Cow::Borrowed(text), repairs: Vec::new() });
        }
        self.repair(text, unknown)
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
        if is_long { Ok(None) } else { self.repair(text, unknown).map(Some) }
    }

    /// The `accepted` arguments with the schema's defaults written in, if they lack any.
    pub(in crate::engine) fn with_defaults(&self, accepted: &str) -> Option<String> {
        self.defaults.get_or_init(|| Defaults::of(&self.table)).added_to(&self.table, accepted)
    }

    fn repair<'a>(&self, text: &'a str, unknown: UnknownArguments) -> Result<Prepared<'a>> {
        if text.len() > MAX_ARGUMENT_BYTES {
            let size = text.len();
            let message =
                format!("the arguments are {size} bytes, and the limit is 16 MiB: send less at a time");
            return Err(Error::of(ErrorKind::TooLarge, message));
        }
        let syntax::Parsed { mut value, repairs, rewritten, numerals } = syntax::arguments(text)?;
        if let Some(repair) = repairs.first().filter(|_| !self.is_repairing) {
            return Err(refused_repair(repair));
        }
        self.refuse_reserved(&value)?;
        let is_respelt = numerals.has_respelt && self.is_repairing;
        let coerced = coerce::coerce(self, &mut value, unknown, repairs, numerals);
        if let Some(doubt) = coerced.numerals.doubt(&self.schema) {
            return Err(Error::invalid_arguments(format!("invalid arguments: {doubt}")));
        }
        coerced.problems.into_result()?;

        let changed = rewritten || is_respelt || coerced.changed;
        let text = if changed { Cow::Owned(coerced.numerals.json_of(&value)?) } else { Cow::Borrowed(text) };
        if !(changed && fast_validate::passes(&self.table, &text)) {
            self.validate(&value)?;
        }
        Ok(Prepared { text, repairs: coerced.repairs })
    }

    fn refuse_reserved(&self, arguments: &Value) -> Result<()> {
        let mut problems = Problems::default();
        for key in arguments.as_object().into_iter().flat_map(|fields| fields.keys()) {
            if let Some((_, advice)) = self.reserved.iter().find(|(name, _)| same_letters(name, key))
                && !self.parameter_names().any(|listed| listed == key)
            {
                problems.add(|| (excerpt(key), Problem::UnknownKey(advice.clone())));
            }
        }
        problems.into_result()
    }

    /// Judges `value` by the whole schema, since the variants leave out keywords such as `not` and `if`.
    fn validate(&self, value: &Value) -> Result<()> {
        if self.is_foreign && self.validator().is_err() {
            return Ok(());
        }
        let validator = self.validator().map_err(|flaw| {
            let message = format!("the tool's own schema is invalid, so it cannot be called: {flaw}");
            Error::of(ErrorKind::Internal, message)
        })?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let mut problems = Problems::default();
        let mut add = |pointer: &str, violation: Violation<'_>| {
            problems.add(|| (problems::path_of(pointer, value), problems::of_violation(&violation)));
        };
        violations(&self.schema, value, &mut add);
        if problems.count == 0 {
            let reason = "they break a rule of the tool's schema that spans several values";
            problems.add(|| (String::new(), Problem::Wrong(reason.into(), None)));
        }
        problems.into_result()
    }
}
