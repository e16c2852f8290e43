//! Works out `arguments`: what is narrowed, pinned, renamed and described anew.
//!
//! A tool's entry overrides its section's and `defaults`, key by key. Each view then adds to the outcome.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::Shaper;
use super::constraints::{Keywords, keywords};
use crate::engine::args::{Condition, Matcher, Narrowed, Parameter, Purpose, Reserved, Rules, Shaping};
use crate::engine::catalog::layers::{Layer, LayerKind, is_guard};
use crate::engine::config::policy::shaping::OWN_KEYS;
use crate::engine::config::{Code, Diagnostic, step, variables};
use crate::engine::schema::{ShapedParameter, is_legal_parameter, reshaped};
use crate::sys::text::show::excerpt;

/// The parameters that some layer names, by their original names.
pub(super) type Drafts<'a> = BTreeMap<&'a str, Draft<'a>>;

/// One parameter, as far as the layers so far have shaped it.
pub(super) struct Draft<'a> {
    parameter: Parameter<'a>,
    pub(super) shaped: ShapedParameter,
    matchers: Vec<Matcher>,
    /// The pointer to the latest entry for it.
    pointer: String,
}

impl Draft<'_> {
    fn problem(&self, value: &Value) -> Option<String> {
        self.matchers.iter().find_map(|matcher| matcher.problem(value))
    }

    /// Passes on a value that has been `fitted` to the parameter's type, or says why the constraints refuse it.
    fn allowed(&self, fitted: Value) -> Result<Value, String> {
        self.problem(&fitted).map_or(Ok(fitted), Err)
    }
}

impl<'a> Shaper<'a> {
    pub(super) fn parameters(&mut self) -> Drafts<'a> {
        let mut drafts = Drafts::new();
        for stage in self.layers.chunk_by(|_, next| !matches!(next.kind, LayerKind::View(_))) {
            let written = self.gather(stage, &mut drafts);
            let Some(last) = stage.last() else { continue };
            for (name, keywords) in written {
                if let Some(draft) = drafts.get_mut(name) {
                    self.for_layer(last, |shaper| shaper.add(name, draft, keywords));
                }
            }
        }
        drafts
    }

    /// Lays the entries of `layers` over each other, and starts a draft for each parameter that has none.
    fn gather(&mut self, layers: &[Layer<'a>], drafts: &mut Drafts<'a>) -> BTreeMap<&'a str, Keywords<'a>> {
        let mut written = BTreeMap::<_, Keywords<'_>>::new();
        for layer in layers {
            for (name, entry) in layer.policy.arguments.iter().flatten() {
                let pointer = format!("{}/arguments/{}", layer.pointer(), step(name));
                for meant in self.meant_by(layer, name) {
                    let Some(parameter) = self.parameter(layer, meant, &pointer) else { continue };
                    self.used.extend(layer.is_shared().then(|| pointer.clone()));
                    let mut given = keywords(&entry.0, &pointer);
                    given.retain(|key, _| meant == name || is_guard(key));
                    written.entry(meant).or_default().extend(given);
                    let fresh = Draft {
                        parameter,
                        shaped: Default::default(),
                        matchers: Vec::new(),
                        pointer: String::new(),
                    };
                    drafts.entry(meant).or_insert(fresh).pointer.clone_from(&pointer);
                }
            }
        }
        written
    }

    fn add(&mut self, name: &str, draft: &mut Draft<'_>, mut keywords: Keywords<'_>) {
        let [shown, pin, default, description] = OWN_KEYS.map(|key| keywords.shift_remove(key));
        if !keywords.is_empty() {
            self.narrow(name, draft, &keywords);
        }
        if let Some((_, pointer)) = &pin {
            self.pin(name, draft, pointer);
        }
        if draft.shaped.value.is_some() {
            let own = [&shown, &default, &description].into_iter().flatten();
            for (_, pointer) in own.filter(|(_, pointer)| pointer.starts_with(&draft.pointer)) {
                let message = format!("`{}` is pinned, so no model sees this", excerpt(name));
                self.found.push(Diagnostic::warning(
                    Code::NoEffect,
                    self.yaml.key(pointer),
                    message,
                    "remove it",
                ));
            }
            let ShapedParameter { value, constraints, .. } = std::mem::take(&mut draft.shaped);
            draft.shaped = ShapedParameter { value, constraints, ..Default::default() };
            return;
        }
        if let Some((_, pointer)) = default {
            let written = self.literal(&pointer, draft.parameter.guide());
            match draft.parameter.fit(&written).and_then(|fitted| draft.allowed(fitted)) {
                Ok(value) => draft.shaped.default = Some(value),
                Err(why) => {
                    let message = format!("`{}` refuses this default: {why}", self.entry.tool.name);
                    self.error(Code::InvalidDefault, &pointer, message, "give one that fits, or none");
                }
            }
        }
        if let Some((Value::String(shown), pointer)) = shown {
            if !is_legal_parameter(shown) {
                let message = format!("providers refuse a parameter called `{}`", excerpt(shown));
                self.error(
                    Code::InvalidName,
                    &pointer,
                    message,
                    "use at most 64 ASCII letters, digits, `_`, `.` and `-`",
                );
            }
            draft.shaped.name = Some(shown.clone()).filter(|shown| shown != name);
        }
        if let Some((Value::String(text), _)) = description {
            draft.shaped.description = Some(variables::as_written(text.trim()));
        }
        let default = draft.shaped.default.as_ref().or(draft.parameter.default);
        draft.shaped.required =
            !draft.matchers.is_empty() && default.is_none_or(|default| draft.problem(default).is_some());
    }

    fn narrow(&mut self, name: &str, draft: &mut Draft<'_>, keywords: &Keywords<'_>) {
        let Some(matcher) = self.matcher(keywords, &draft.pointer, &draft.parameter, Purpose::Narrowing)
        else {
            return;
        };
        draft.shaped.constraints.push(matcher.schema().clone());
        draft.matchers.push(matcher);
        let constraints: Vec<_> = draft.shaped.constraints.iter().collect();
        let pin = draft.shaped.value.as_ref().filter(|pin| !variables::any_in(pin));
        if !draft.parameter.can_meet(&constraints) || pin.is_some_and(|pin| draft.problem(pin).is_some()) {
            let message = format!(
                "no value that `{}` may have for `{}` fits this",
                self.entry.tool.name,
                excerpt(name)
            );
            let help = "`arguments` can only narrow what the tool takes; to withhold the tool, give it `enabled: false`";
            self.error(Code::InvalidValue, &draft.pointer, message, help);
        }
        if draft.shaped.default.as_ref().is_some_and(|default| draft.problem(default).is_some()) {
            draft.shaped.default = None;
        }
    }

    fn pin(&mut self, name: &str, draft: &mut Draft<'_>, pointer: &str) {
        let mut value = self.typed(pointer, draft.parameter.guide());
        variables::each_text(&mut value, &mut pointer.to_owned(), &mut |pointer, text| {
            if let Err(flaw) = variables::pieces(text) {
                self.error(Code::InvalidTemplate, pointer, flaw, variables::HELP);
            }
        });
        // What a variable supplies is judged once a session has it.
        let fitted = if variables::any_in(&value) {
            Ok(value)
        } else {
            draft.parameter.fit_pin(&value).and_then(|fitted| draft.allowed(fitted))
        };
        match (fitted, &draft.shaped.value) {
            (Err(why), _) => {
                let message =
                    format!("`{}` refuses this value for `{}`: {why}", self.entry.tool.name, excerpt(name));
                self.error(Code::InvalidValue, pointer, message, "pin a value that fits");
            }
            (Ok(value), Some(earlier)) if value != *earlier => {
                let message = format!("the source of this view pins `{}` already", excerpt(name));
                self.error(
                    Code::InvalidValue,
                    pointer,
                    message,
                    "remove it here, or move that pin to a view of its own",
                );
            }
            (Ok(value), _) => draft.shaped.value = Some(value),
        }
    }

    /// Makes what each call passes, unless the tool takes its calls as if nothing were said.
    pub(super) fn shaping(&mut self, mut drafts: Drafts<'a>, rules: &Rules) -> Option<Shaping> {
        drafts.retain(|_, draft| draft.shaped != ShapedParameter::default());
        let reserved = self.reserved(&drafts, rules);
        let is_repairing = self.entry.policy.repair;
        if drafts.is_empty() && reserved.is_empty() && is_repairing {
            return None;
        }
        self.verify_names(&drafts);
        let parameters =
            drafts.iter().map(|(name, draft)| ((*name).to_owned(), draft.shaped.clone())).collect();
        let shown_schema = Arc::new(reshaped(self.entry.arguments_schema(), &parameters));
        let narrowed = drafts.into_iter().filter(|(_, draft)| !draft.matchers.is_empty());
        let narrowed = narrowed.map(|(name, Draft { shaped, matchers, .. })| Narrowed {
            parameter: name.to_owned(),
            matchers,
            is_required: shaped.required,
        });
        Some(Shaping { parameters, shown_schema, reserved, narrowed: narrowed.collect(), is_repairing })
    }

    /// Reports each new name that another parameter is shown under too.
    fn verify_names(&mut self, drafts: &Drafts<'_>) {
        let own = self.own;
        let shown_as = |name| match drafts.get(name).map(|draft| &draft.shaped) {
            Some(shaped) if shaped.value.is_some() => None,
            shaped => Some(shaped.and_then(|shaped| shaped.name.as_deref()).unwrap_or(name)),
        };
        for (&name, draft) in drafts {
            let Some(shown) = &draft.shaped.name else { continue };
            let mut others =
                own.parameter_names().chain(drafts.keys().copied()).filter(|other| *other != name);
            if let Some(other) = others.find(|other| shown_as(*other) == Some(shown)) {
                let message =
                    format!("`{}` and `{}` would both be shown as `{shown}`", excerpt(name), excerpt(other));
                self.error(
                    Code::InvalidName,
                    &format!("{}/name", draft.pointer),
                    message,
                    "choose another name",
                );
            }
        }
    }

    /// Lists the keys by which a model could get round a guard.
    fn reserved(&self, drafts: &Drafts<'_>, rules: &Rules) -> Vec<Reserved> {
        const LEAVE_OUT: &str = "it cannot be set: leave it out";
        let refused = |key: &str, advice: &str| Reserved {
            key: key.into(),
            is_taken_as_written: false,
            advice: advice.into(),
        };
        let mut reserved = Vec::new();
        for (&name, Draft { parameter, shaped, .. }) in drafts {
            let advice = match &shaped.value {
                Some(_) => LEAVE_OUT.to_owned(),
                None => format!("write `{}`", shaped.name.as_deref().unwrap_or(name)),
            };
            let is_hidden = shaped.value.is_some() || shaped.name.is_some();
            let aliases = parameter.aliases.iter().copied().filter(|_| is_hidden);
            reserved.extend(aliases.chain([name]).map(|key| refused(key, &advice)));
        }
        for Condition { parameter, .. } in rules.iter().flat_map(|rule| &rule.conditions) {
            reserved.push(Reserved {
                is_taken_as_written: true,
                ..refused(parameter, &format!("write `{parameter}`"))
            });
        }
        // A shared guard is not applied to a tool that does not list its parameter, but an open schema would take it.
        let shared = self.layers.iter().filter(|layer| layer.is_shared()).flat_map(Layer::guarded_parameters);
        let unguarded =
            shared.filter(|name| self.own.parameter(name).is_some_and(|found| !self.has(name, &found)));
        reserved.extend(unguarded.map(|name| refused(name, LEAVE_OUT)));
        reserved
    }
}
