//! Works out `rules`, which add up over all layers, and reports those that guard less than they seem to.

use serde_json::{Value, json};

use super::Shaper;
use super::arguments::Drafts;
use super::constraints::keywords;
use crate::engine::args::{Condition, Matcher, Parameter, Purpose, Rule};
use crate::engine::catalog::layers::Layer;
use crate::engine::config::policy::shaping::RuleEntry;
use crate::engine::config::{Code, Diagnostic, step, variables};
use crate::engine::schema::ShapedParameter;
use crate::sys::text::show::excerpt;

impl<'a> Shaper<'a> {
    pub(super) fn rules(&mut self, drafts: &Drafts<'_>) -> Vec<Rule> {
        let mut rules = Vec::new();
        for layer in self.layers {
            // A rule that was left out for a mistake has moved the others, so their lines are not known.
            let pointer = format!("{}/rules", layer.pointer());
            for (index, given) in layer.policy.rules.iter().flatten().enumerate() {
                if !self.yaml.is_damaged(&pointer) {
                    let pointer = format!("{pointer}/{index}");
                    for meant in self.readings(layer, given) {
                        let rule = |shaper: &mut Self| shaper.rule(layer, given, &meant, &pointer, drafts);
                        rules.extend(self.for_layer(layer, rule));
                    }
                }
            }
        }
        rules
    }

    /// Lists each way to choose one parameter for every name under `when`. There is one, unless a name has namesakes.
    fn readings(&self, layer: &Layer<'_>, given: &'a RuleEntry) -> Vec<Vec<&'a str>> {
        given.when.keys().fold(vec![Vec::new()], |readings, name| {
            let longer = |meant| readings.iter().map(move |reading| [&reading[..], &[meant]].concat());
            self.meant_by(layer, name).into_iter().flat_map(longer).collect()
        })
    }

    /// Makes the rule of `given` for the parameters that its names are `meant` as.
    fn rule(
        &mut self,
        layer: &Layer<'_>,
        given: &RuleEntry,
        meant: &[&str],
        pointer: &str,
        drafts: &Drafts<'_>,
    ) -> Option<Rule> {
        let at = |name: &str| format!("{pointer}/when/{}", step(name));
        let named = given.when.keys().zip(meant);
        let parameters: Vec<_> = named.map(|(key, name)| self.parameter(layer, name, &at(key))).collect();
        let parameters: Vec<_> = parameters.into_iter().collect::<Option<_>>()?;

        let mut conditions = Vec::new();
        let mut can_fire = true;
        for (((key, written), &name), parameter) in given.when.iter().zip(meant).zip(parameters) {
            let pointer = at(key);
            let matcher =
                self.matcher(&keywords(&written.0, &pointer), &pointer, &parameter, Purpose::Condition);
            let Some(matcher) = matcher else { continue };
            let shaped = drafts.get(name).map(|draft| draft.shaped.clone()).unwrap_or_default();
            // A shared rule need not be able to fire on each tool that it covers.
            if layer.is_shared() {
                can_fire &= parameter.can_meet(&[matcher.schema()]);
            } else {
                self.verify_reach(name, &pointer, &matcher, &parameter, &shaped);
            }
            if written.0.contains_key("items") {
                let message =
                    format!("one item of `{}` that does not fit lets a call pass this rule", excerpt(name));
                self.warn(&format!("{pointer}/items"), message, "write `contains`, which fires on any item");
            }
            self.verify_presence(name, &pointer, &matcher, &parameter, &shaped);
            conditions.push(Condition {
                parameter: name.to_owned(),
                matcher,
                default: parameter.default.cloned(),
            });
        }
        self.used.extend((layer.is_shared() && can_fire).then(|| pointer.to_owned()));
        let reason = given.reason.as_deref().map(|text| variables::as_written(text.trim()));
        Some(Rule {
            origin: self.yaml.key(pointer),
            conditions,
            approval: given.approval,
            reason: reason.filter(|text| !text.is_empty()),
        })
    }

    /// Reports a condition that no call can meet.
    fn verify_reach(
        &mut self,
        name: &str,
        pointer: &str,
        matcher: &Matcher,
        parameter: &Parameter<'_>,
        shaped: &ShapedParameter,
    ) {
        let name = excerpt(name);
        let narrowed: Vec<_> = shaped.constraints.iter().chain([matcher.schema()]).collect();
        let pin = shaped.value.as_ref().filter(|pin| !variables::any_in(pin));
        let mut listed = matcher.schema()["enum"].as_array().into_iter().flatten();
        if !parameter.can_meet(&[matcher.schema()]) {
            let message = format!("this rule can never fire: no value that `{name}` takes fits it");
            self.error(
                Code::InvalidValue,
                pointer,
                message,
                "compare it with the parameter's type, values and bounds",
            );
        } else if let Some(index) =
            listed.position(|value| !parameter.can_meet(&[&json!({ "const": value })]))
        {
            let message = format!("this rule can never fire on this value, which `{name}` does not take");
            self.error(
                Code::InvalidValue,
                &format!("{pointer}/enum/{index}"),
                message,
                "correct it, or remove it",
            );
        } else if !parameter.can_meet(&narrowed) || pin.is_some_and(|pin| !matcher.fits(pin)) {
            // This is no error, since a later file may narrow a parameter and cannot remove a rule.
            let message =
                format!("this rule can never fire: `arguments` lets no such value of `{name}` through");
            self.warn(pointer, message, "correct one of the two, or remove the rule");
        }
    }

    /// Warns of a condition that a model escapes by leaving the parameter out.
    fn verify_presence(
        &mut self,
        name: &str,
        pointer: &str,
        matcher: &Matcher,
        parameter: &Parameter<'_>,
        shaped: &ShapedParameter,
    ) {
        let is_supplied = parameter.default.or(shaped.default.as_ref()).or(shaped.value.as_ref()).is_some();
        let is_about_presence = matcher.schema().as_object().is_some_and(serde_json::Map::is_empty)
            || matcher.schema().get("const") == Some(&Value::Null);
        if !(parameter.is_required || shaped.required || is_supplied || is_about_presence) {
            let message = format!(
                "`{}` of `{}` is optional and has no default, so a call without it passes this rule",
                excerpt(name),
                self.entry.tool.name
            );
            self.warn(
                pointer,
                message,
                "give it a `default`, or a constraint that makes it required, under `arguments`",
            );
        }
    }

    fn warn(&mut self, pointer: &str, message: String, help: &str) {
        self.found.push(Diagnostic::warning(Code::NoEffect, self.yaml.key(pointer), message, help));
    }
}
