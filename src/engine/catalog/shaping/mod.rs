//! Gives `arguments`, `rules`, `repair` and `result` their meaning for each tool, by that tool's own schema.
//!
//! A guard that someone wrote holds, or the tool is not offered. A mistake is an error of the configuration, and
//! for a mounted tool, whose schema may be known only on connection, it withholds the tool as well.

mod arguments;
mod constraints;
mod pins;
pub(super) mod result;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::availability::Obstacle;
use super::layers::{Layer, LayerKind, layers};
use super::policy::Verifier;
use super::{Entry, Name, Withheld};
use crate::engine::args::{Arguments, Contract, Parameter, Rules};
use crate::engine::config::{Code, Diagnostic, Document, step, variables};
use crate::engine::tool::EnvNeed;
use crate::sys::text::name::nearest;
use crate::sys::text::show::{excerpt, list};

/// The shaping of one tool while it is worked out.
struct Shaper<'a> {
    yaml: &'a Document,
    entry: &'a Entry,
    own: &'a Contract,
    layers: &'a [Layer<'a>],
    found: Vec<Diagnostic>,
    /// The pointers of the shared layers' arguments and rules that have been of use to some tool.
    used: &'a mut BTreeSet<String>,
}

impl Verifier<'_> {
    pub(super) fn shape_all(&mut self, entries: &mut BTreeMap<Name, Entry>) {
        let mut used = BTreeSet::new();
        let mut unusable = BTreeMap::new();
        for entry in entries.values_mut().filter(|entry| !entry.is_placeholder()) {
            let mut found = self.shape(entry, &mut used);
            found.extend(result::resolve(self.config, entry));
            let evaded = self.evaded_guard(entry);
            if let Some(cause) = found.iter().find(|found| found.is_error()).or(evaded.as_ref()) {
                unusable.insert(Arc::clone(&entry.tool.name), obstacle(cause));
            }
            self.diagnostics.extend(found.into_iter().chain(evaded));
        }
        for entry in entries.values_mut().filter(|_| !unusable.is_empty()) {
            let obstacle = entry.names().find_map(|name| unusable.get(name)).cloned();
            withhold(entry, obstacle);
        }
        self.verify_shared(entries, &used);
    }

    fn shape(&self, entry: &mut Entry, used: &mut BTreeSet<String>) -> Vec<Diagnostic> {
        let layers = layers(self.config, entry);
        let says_nothing =
            |layer: &Layer<'_>| layer.policy.arguments.is_none() && layer.policy.rules.is_none();
        if entry.policy.repair && layers.iter().all(says_nothing) {
            return Vec::new();
        }
        if entry.breakage().is_some() || entry.policy.repair && is_passed_over(entry, &layers) {
            return Vec::new();
        }
        entry.shape_only(&Vec::from_iter(layers.iter().flat_map(Layer::named_parameters)));
        let mut shaper = Shaper {
            yaml: self.yaml,
            entry,
            own: entry.arguments_contract(),
            layers: &layers,
            found: Vec::new(),
            used,
        };
        let parameters = shaper.parameters();
        let rules = Rules::new(shaper.rules(&parameters));
        let shaping = shaper.shaping(parameters, &rules);
        let found = shaper.found;

        for pin in shaping.iter().flat_map(|shaping| shaping.parameters.values()).flat_map(|one| &one.value) {
            variables::each_text(&mut pin.clone(), &mut String::new(), &mut |_, text| {
                entry.require(variables::required(text).map(|name| EnvNeed(vec![name.to_owned()])));
            });
        }
        entry.policy.arguments = Arguments(shaping.map(Arc::new));
        entry.policy.rules = rules;
        found
    }

    /// Warns of a shared guard whose name a generated tool has inside a parameter, where the guard does not reach. A
    /// tool whose own entry guards that parameter has been seen to.
    fn evaded_guard(&self, entry: &Entry) -> Option<Diagnostic> {
        let tool = entry.tool.as_generated().filter(|_| entry.sources.is_empty() && entry.policy.enabled)?;
        let (shared, own): (Vec<_>, Vec<_>) =
            layers(self.config, entry).into_iter().partition(Layer::is_shared);
        let is_unguarded =
            |holder: &&str| !own.iter().flat_map(Layer::guarded_parameters).any(|name| name == *holder);
        shared.iter().find_map(|layer| {
            let mut guarded = layer.guarded_parameters();
            let (name, holder) =
                guarded.find_map(|name| Some((name, tool.holder_of(name).filter(is_unguarded)?)))?;
            let message = format!(
                "`{}` has `{}` inside `{holder}`, where this entry's guard does not reach, and is withheld",
                entry.tool.name,
                excerpt(name)
            );
            let help =
                format!("guard `{holder}` in that tool's own `arguments` or `rules`, or leave the tool out");
            Some(Diagnostic::warning(Code::NoEffect, self.yaml.key(&layer.pointer()), message, help))
        })
    }

    /// Reports the arguments and the rules of `defaults`, and of each section's entry, that fit none of their tools.
    fn verify_shared(&mut self, entries: &mut BTreeMap<Name, Entry>, used: &BTreeSet<String>) {
        let file = &self.config.tools;
        let sections = file
            .sections
            .iter()
            .map(|given| (LayerKind::Section(given.section.key, &given.name), &given.policy));
        for (kind, policy) in sections.chain([(LayerKind::Defaults, &file.defaults.policy)]) {
            let is_covered = |entry: &Entry| match kind {
                LayerKind::Section(_, name) => entry.server() == Some(name),
                _ => true,
            };
            let pointer = Layer { kind, policy }.pointer();
            let names = policy
                .arguments
                .iter()
                .flatten()
                .map(|(name, _)| format!("{pointer}/arguments/{}", step(name)));
            let rules = (0..policy.rules.as_ref().map_or(0, Vec::len))
                .map(|index| format!("{pointer}/rules/{index}"));
            for unused in names.chain(rules).filter(|pointer| !used.contains(pointer)) {
                let is_unknown = |entry: &Entry| is_covered(entry) && entry.is_placeholder();
                if self.config.is_partial
                    || self.yaml.is_damaged(&pointer)
                    || entries.values().any(is_unknown)
                {
                    break;
                }
                let message = "none of the tools that this is for takes such arguments";
                let near = unused.rsplit_once("/arguments/").and_then(|(_, name)| {
                    let covered = entries.values().filter(|entry| is_covered(entry));
                    let listed = covered.filter_map(|entry| entry.shown_schema()["properties"].as_object());
                    nearest(name, listed.flat_map(|all| all.keys().map(String::as_str)))
                });
                let help = near.map_or_else(
                    || "write the names and the values as the tools' own schemas have them".to_owned(),
                    |near| format!("did you mean `{}`?", excerpt(near)),
                );
                let error = Diagnostic::error(Code::UnknownParameter, self.yaml.key(&unused), message, help);
                for entry in entries.values_mut().filter(|entry| is_covered(entry)) {
                    withhold(entry, Some(obstacle(&error)));
                }
                self.diagnostics.push(error);
            }
        }
    }
}

/// Whether `entry` is a generated tool that has none of the parameters which its layers shape. Most of an API's
/// are, and to find that out in the usual way would take a contract for each.
fn is_passed_over(entry: &Entry, layers: &[Layer<'_>]) -> bool {
    let Some(root) = entry.generated_schema() else { return false };
    // An open schema has to refuse a guarded parameter that it does not list.
    let is_open = root.get("additionalProperties").is_some();
    let has = |name: &str| root["properties"].get(name).is_some() || !entry.namesakes(name).is_empty();
    let applies =
        |layer: &Layer<'_>| layer.named_parameters().any(|name| is_open || !layer.is_shared() || has(name));
    !layers.iter().any(applies)
}

fn obstacle(error: &Diagnostic) -> Obstacle {
    let Diagnostic { origin, message, help, .. } = error;
    Obstacle::new(Withheld::Unusable, format!("its policy cannot hold: at {origin}, {message}; {help}"))
}

/// Withholds a mounted tool. Any other tool's mistake keeps the configuration from loading.
fn withhold(entry: &mut Entry, obstacle: Option<Obstacle>) {
    if let Some(mounted) = &mut entry.mounted {
        mounted.obstacle = mounted.obstacle.take().or(obstacle);
    }
}

impl<'a> Shaper<'a> {
    fn error(&mut self, code: Code, pointer: &str, message: impl Into<String>, help: impl Into<String>) {
        self.found.push(Diagnostic::error(code, self.yaml.at(pointer), message, help));
    }

    /// Whether the tool is known to have `parameter`, since its schema lists it or an entry of its own names it.
    fn has(&self, name: &str, parameter: &Parameter<'_>) -> bool {
        let names_it = |layer: &Layer<'_>| {
            layer.policy.arguments.as_ref().is_some_and(|all| all.contains_key(name))
                || layer.guarded_parameters().any(|guarded| guarded == name)
        };
        parameter.is_listed || self.layers.iter().filter(|layer| !layer.is_shared()).any(names_it)
    }

    /// Lists the parameters that `layer` means by `name`. Whoever guards all of an API's tools at once cannot know
    /// which of them have had to show that parameter under another name.
    fn meant_by(&self, layer: &Layer<'_>, name: &'a str) -> Vec<&'a str> {
        let namesakes = layer.is_shared().then(|| self.entry.namesakes(name));
        [name].into_iter().chain(namesakes.into_iter().flatten()).collect()
    }

    /// Finds the parameter that `layer` names at `pointer`. A shared layer is only about the tools that have it.
    fn parameter(&mut self, layer: &Layer<'_>, name: &str, pointer: &str) -> Option<Parameter<'a>> {
        let found = self.own.parameter(name);
        if layer.is_shared() {
            return found.filter(|parameter| self.has(name, parameter));
        }
        let near = nearest(name, self.own.parameter_names());
        // An open schema takes any name, but one that is a slip away from a listed name would guard nothing.
        let found = found.filter(|parameter| parameter.is_listed || near.is_none());
        if found.is_none() && layer.answers_for(self.entry) {
            let entries = self.layers.iter().flat_map(|layer| layer.policy.arguments.iter().flatten());
            let renamed = entries.filter(|(_, entry)| entry.0.get("name").is_some_and(|shown| shown == name));
            let help = match (renamed.map(|(original, _)| original).next(), near) {
                (Some(original), _) => format!("write its original name, `{}`", excerpt(original)),
                (None, Some(near)) => format!("did you mean `{near}`?"),
                (None, None) if self.own.parameter_names().next().is_none() => "it takes none".to_owned(),
                (None, None) => format!("its parameters are {}", list(self.own.parameter_names())),
            };
            let message = format!("`{}` has no parameter called `{}`", self.entry.tool.name, excerpt(name));
            self.found.push(Diagnostic::error(Code::UnknownParameter, self.yaml.key(pointer), message, help));
        }
        found
    }

    /// Does `work` for `layer`, and drops what it finds if another tool reports that.
    fn for_layer<T>(&mut self, layer: &Layer<'_>, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.found.len();
        let done = work(self);
        if !layer.answers_for(self.entry) {
            self.found.truncate(before);
        }
        done
    }
}
