//! Turns the arguments of a shaped tool, as a model sends them, into those that its handler gets.
//!
//! A model's text is first checked against the schema that it was shown. The names are then put back, and the
//! defaults and the pinned values are added. The tool's own schema and the constraints judge the outcome, and they
//! judge whatever a hook or an approver makes of it too. So nothing can widen what the handler gets.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;

use super::problems::{Problem, Problems};
use super::{Contract, Matcher, Prepared, UnknownArguments, syntax};
use crate::engine::config::variables;
use crate::engine::schema::{ShapedParameters, sorted_schema};
use crate::engine::tool::{Error, Result, Vars};
use crate::sys::json::object::raw;

/// The keys of an object, each with its value as it was written.
pub(super) type Fields<'a> = IndexMap<Cow<'a, str>, &'a RawValue, foldhash::fast::RandomState>;

/// What YAML makes of one tool's arguments, if anything.
#[derive(Clone, Default)]
pub(in crate::engine) struct Arguments(pub(in crate::engine) Option<Arc<Shaping>>);

pub(in crate::engine) struct Shaping {
    pub(in crate::engine) parameters: ShapedParameters,
    pub(in crate::engine) shown_schema: Arc<Value>,
    pub(in crate::engine) shown: Contract,
    pub(in crate::engine) narrowed: Vec<Narrowed>,
}

/// The constraints on one parameter.
pub(in crate::engine) struct Narrowed {
    pub(in crate::engine) parameter: String,
    pub(in crate::engine) matchers: Vec<Matcher>,
    /// Whether every call has to have the parameter.
    pub(in crate::engine) is_required: bool,
}

/// What shaping needs beside a call's text.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Target<'a> {
    /// The contract of the tool's own schema.
    pub(in crate::engine) own: &'a Contract,
    pub(in crate::engine) unknown: UnknownArguments,
    pub(in crate::engine) vars: &'a Vars,
}

/// Splits arguments that a contract has accepted.
pub(super) fn fields_of(arguments: &str) -> Result<Fields<'_>> {
    serde_json::from_str(arguments)
        .map_err(|cause| Error::invalid_arguments(format!("invalid arguments: {cause}")))
}

impl Shaping {
    /// Prepares a model's arguments, which have the names that it was shown.
    pub(in crate::engine) fn prepare<'a>(&self, text: &'a str, target: Target<'_>) -> Result<Prepared<'a>> {
        let sent = self.shown.prepare(text, target.unknown)?;
        if self.parameters.is_empty() {
            return Ok(sent);
        }
        let renamed = fields_of(&sent.text)?.into_iter().map(|(key, value)| (self.original_name(key), value));
        let mut prepared = self.complete(renamed.collect(), target)?;
        prepared.repairs.splice(..0, sent.repairs);
        Ok(prepared)
    }

    /// Prepares what a hook or an approver has put in the place of a call's arguments, under the original names.
    pub(in crate::engine) fn prepare_replaced(
        &self,
        text: &str,
        target: Target<'_>,
    ) -> Result<Prepared<'static>> {
        if let Ok(fields) = fields_of(text) {
            return self.complete(fields, target);
        }
        let syntax::Parsed { value, repairs, numerals, .. } = syntax::arguments(text)?;
        let mut prepared = self.complete(fields_of(&numerals.json_of(&value)?)?, target)?;
        prepared.repairs.splice(..0, repairs);
        Ok(prepared)
    }

    fn original_name<'a>(&'a self, key: Cow<'a, str>) -> Cow<'a, str> {
        let renamed = self.parameters.iter().find(|(_, shaped)| shaped.name.as_deref() == Some(&key));
        renamed.map_or(key, |(name, _)| Cow::Borrowed(name))
    }

    /// Adds the defaults and the pinned values to `fields`, and checks the whole.
    fn complete(&self, fields: Fields<'_>, target: Target<'_>) -> Result<Prepared<'static>> {
        let mut added = self.pins(target.own, target.vars).map_err(Error::new)?;
        let absent = self.parameters.iter().filter(|(name, _)| !fields.contains_key(name.as_str()));
        added
            .extend(absent.filter_map(|(name, shaped)| Some((name.as_str(), raw(shaped.default.as_ref()?)))));
        let mut all: Fields<'_> = fields;
        all.extend(added.iter().map(|(name, value)| (Cow::Borrowed(*name), &**value)));

        let text = serde_json::to_string(&all).map_err(Error::internal)?;
        let Prepared { text: checked, repairs } = target.own.prepare(&text, target.unknown)?;
        match checked {
            Cow::Borrowed(_) => self.check(&all).map(|()| Prepared { text: text.clone().into(), repairs }),
            Cow::Owned(repaired) => {
                self.check(&fields_of(&repaired)?)?;
                Ok(Prepared { text: repaired.into(), repairs })
            }
        }
    }

    /// The pinned values, with `vars` put in and in their parameters' types, or why one does not fit.
    ///
    /// The reason quotes no value, since a model is not to learn it.
    pub(in crate::engine) fn pins(
        &self,
        own: &Contract,
        vars: &Vars,
    ) -> Result<Vec<(&str, Box<RawValue>)>, String> {
        let mut pins = Vec::new();
        for (name, shaped) in &self.parameters {
            let Some(written) = &shaped.value else { continue };
            let Some(expanded) = variables::expand_all(written, vars)? else {
                pins.push((name.as_str(), raw(written)));
                continue;
            };
            let narrowed = self.narrowed.iter().filter(|narrowed| narrowed.parameter == *name);
            let matchers = || narrowed.clone().flat_map(|narrowed| &narrowed.matchers);
            let fitted = own.parameter(name).and_then(|parameter| parameter.fit(&expanded).ok());
            let fitted = fitted.filter(|value| matchers().all(|matcher| matcher.problem(value).is_none()));
            let unfit = || {
                format!("the value that its variables give the pinned `{name}` does not fit that parameter")
            };
            pins.push((name.as_str(), raw(&fitted.ok_or_else(unfit)?)));
        }
        Ok(pins)
    }

    fn check(&self, fields: &Fields<'_>) -> Result<()> {
        let mut problems = Problems::default();
        for Narrowed { parameter, matchers, is_required } in &self.narrowed {
            let problem = match fields.get(parameter.as_str()) {
                None => is_required.then(|| Problem::Missing("a value".into())),
                Some(sent) => matchers
                    .iter()
                    .find_map(|matcher| {
                        matcher.read(sent.get()).map_or_else(Some, |value| matcher.problem(&value))
                    })
                    .map(|why| Problem::Wrong(why, None)),
            };
            if let Some(problem) = problem {
                let shown = self.parameters.get(parameter).and_then(|shaped| shaped.name.as_ref());
                problems.add(|| (shown.unwrap_or(parameter).clone(), problem));
            }
        }
        problems.into_result()
    }
}

impl From<Arguments> for ShapedParameters {
    /// Leaves out all that depends on the machine, or on the order in which keys were written.
    fn from(arguments: Arguments) -> Self {
        let mut parameters = arguments.0.map(|shaping| shaping.parameters.clone()).unwrap_or_default();
        for shaped in parameters.values_mut() {
            shaped.value = shaped.value.take().map(variables::all_as_written);
            shaped.value.iter_mut().chain(&mut shaped.default).for_each(Value::sort_all_objects);
            shaped.constraints = shaped.constraints.drain(..).map(sorted_schema).collect();
        }
        parameters
    }
}
