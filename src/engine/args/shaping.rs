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

use super::coerce::Mode;
use super::problems::{Problem, Problems, path_below};
use super::{Contract, Matcher, Prepared, Reserved, UnknownArguments, syntax};
use crate::engine::config::variables;
use crate::engine::schema::{ShapedParameter, ShapedParameters, sorted_schema};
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
    /// The keys by which a model could get round a guard.
    pub(in crate::engine) reserved: Vec<Reserved>,
    pub(in crate::engine) narrowed: Vec<Narrowed>,
    /// Whether a model's arguments are repaired.
    pub(in crate::engine) is_repairing: bool,
}

/// The constraints on one parameter.
pub(in crate::engine) struct Narrowed {
    pub(in crate::engine) parameter: String,
    pub(in crate::engine) matchers: Vec<Matcher>,
    /// Whether a call that has a place for the parameter has to have it.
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
    /// Prepares a model's arguments, which have the names of the `shown` contract.
    pub(in crate::engine) fn prepare<'a>(
        &self,
        text: &'a str,
        shown: &Contract,
        target: Target<'_>,
    ) -> Result<Prepared<'a>> {
        let mode = if self.is_repairing { Mode::Repair(target.unknown) } else { Mode::AsSent };
        let sent = shown.prepare_in(mode, text, &Problems::into_result)?;
        if self.parameters.is_empty() {
            return Ok(sent);
        }
        let renamed = fields_of(&sent.text)?.into_iter().map(|(key, value)| (self.original_name(key), value));
        let mut prepared = self.complete(renamed.collect(), mode, target)?;
        prepared.repairs.splice(..0, sent.repairs);
        Ok(prepared)
    }

    /// Prepares what a hook or an approver has put in the place of a call's arguments, under the original names.
    pub(in crate::engine) fn prepare_replaced(
        &self,
        text: &str,
        target: Target<'_>,
    ) -> Result<Prepared<'static>> {
        let mode = Mode::Repair(target.unknown);
        if let Ok(fields) = fields_of(text) {
            return self.complete(fields, mode, target);
        }
        let syntax::Parsed { value, repairs, numerals, .. } = syntax::arguments(text)?;
        let mut prepared = self.complete(fields_of(&numerals.json_of(&value)?)?, mode, target)?;
        prepared.repairs.splice(..0, repairs);
        Ok(prepared)
    }

    fn original_name<'a>(&'a self, key: Cow<'a, str>) -> Cow<'a, str> {
        let renamed = self.parameters.iter().find(|(_, shaped)| shaped.name.as_deref() == Some(&key));
        renamed.map_or(key, |(name, _)| Cow::Borrowed(name))
    }

    /// Adds the defaults and the pinned values to `fields`, and checks the whole.
    fn complete(&self, fields: Fields<'_>, mode: Mode, target: Target<'_>) -> Result<Prepared<'static>> {
        let own = target.own;
        let mut added = self.pins(own, target.vars).map_err(Error::new)?;
        // A model that is held to a strict schema sends null for what it leaves out.
        let is_absent = |name: &str| fields.get(name).is_none_or(|value| value.get() == "null");
        let defaults = self
            .parameters
            .iter()
            .filter_map(|(name, shaped)| Some((name.as_str(), shaped.default.as_ref()?)));
        added
            .extend(defaults.filter(|(name, _)| is_absent(name)).map(|(name, default)| (name, raw(default))));
        let mut all: Fields<'_> = fields;
        all.extend(added.iter().map(|(name, value)| (Cow::Borrowed(*name), &**value)));
        for (name, _) in &added {
            if !own.has_place_for(name, &all) {
                all.shift_remove(*name);
            }
        }

        let text = serde_json::to_string(&all).map_err(Error::internal)?;
        let Prepared { text: checked, mut repairs } =
            own.prepare_in(mode, &text, &|problems| self.conclude(problems))?;
        repairs.retain(|repair| self.pin_at(&repair.path).is_none());
        let repaired = match checked {
            Cow::Borrowed(_) => self.check(&all, own).map(|()| None)?,
            Cow::Owned(repaired) => {
                self.check(&fields_of(&repaired)?, own)?;
                Some(repaired)
            }
        };
        Ok(Prepared { text: repaired.unwrap_or(text).into(), repairs })
    }

    /// The name of the pinned parameter that `path` leads into, if it leads into one.
    fn pin_at(&self, path: &str) -> Option<&str> {
        let mut pinned = self.parameters.iter().filter(|(_, shaped)| shaped.value.is_some());
        pinned.find(|(name, _)| path_below(path, name).is_some()).map(|(name, _)| name.as_str())
    }

    /// Makes the error of `problems` under the original names. It has the names that a model knows, and quotes no
    /// pinned value.
    fn conclude(&self, mut problems: Problems) -> Result<()> {
        for (path, problem) in &mut problems.listed {
            let shown = |(name, shaped): (&String, &ShapedParameter)| {
                Some(format!("{}{}", shaped.name.as_ref()?, path_below(path, name)?))
            };
            if let Some(name) = self.pin_at(path) {
                *problem = Problem::Wrong(
                    "its value is fixed, and does not go with the other arguments".into(),
                    None,
                );
                *path = name.to_owned();
            } else if let Some(shown) = self.parameters.iter().find_map(shown) {
                *path = shown;
            }
        }
        problems.into_result()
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
            let fitted = own.parameter(name).and_then(|parameter| parameter.fit_pin(&expanded).ok());
            let fitted = fitted.filter(|value| matchers().all(|matcher| matcher.problem(value).is_none()));
            let unfit = || {
                format!("the value that its variables give the pinned `{name}` does not fit that parameter")
            };
            pins.push((name.as_str(), raw(&fitted.ok_or_else(unfit)?)));
        }
        Ok(pins)
    }

    /// Judges what the handler is to get by the constraints, and by whether a repair has left every pin in place.
    fn check(&self, fields: &Fields<'_>, own: &Contract) -> Result<()> {
        let mut problems = Problems::default();
        let pinned =
            self.parameters.iter().filter(|(_, shaped)| shaped.value.is_some()).map(|(name, _)| name);
        let required =
            self.narrowed.iter().filter(|narrowed| narrowed.is_required).map(|narrowed| &narrowed.parameter);
        for name in pinned.chain(required) {
            if !fields.contains_key(name.as_str()) && own.has_place_for(name, fields) {
                problems.add(|| (name.clone(), Problem::Missing("a value".into())));
            }
        }
        for Narrowed { parameter, matchers, .. } in &self.narrowed {
            let Some(text) = fields.get(parameter.as_str()).map(|value| value.get()) else { continue };
            let problem =
                |matcher: &Matcher| matcher.read(text).map_or_else(Some, |value| matcher.problem(&value));
            if let Some(why) = matchers.iter().find_map(problem) {
                problems.add(|| (parameter.clone(), Problem::Wrong(why, None)));
            }
        }
        self.conclude(problems)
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
