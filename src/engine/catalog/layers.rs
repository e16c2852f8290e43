//! The entries of `tools.yaml` that have a say in one tool's policy.

use super::Entry;
use crate::engine::config::policy::RawToolPolicy;
use crate::engine::config::policy::shaping::OWN_KEYS;
use crate::engine::config::{Config, step};

/// One entry's policy keys, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    pub(super) kind: LayerKind<'a>,
    pub(super) policy: &'a RawToolPolicy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LayerKind<'a> {
    Defaults,
    /// The entry that gives the tool, by its section and its name.
    Section(&'a str, &'a str),
    /// The entry of the tool that has the handler.
    Tool(&'a str),
    /// The entry of a view, which adds to all the layers before it.
    View(&'a str),
}

impl<'a> Layer<'a> {
    pub(super) fn pointer(&self) -> String {
        match self.kind {
            LayerKind::Defaults => "/defaults".to_owned(),
            LayerKind::Section(section, name) => format!("/{section}/{}", step(name)),
            LayerKind::Tool(name) | LayerKind::View(name) => format!("/tools/{}", step(name)),
        }
    }

    /// Whether the entry speaks for many tools, of which only some may have a given parameter.
    pub(super) fn is_shared(&self) -> bool {
        matches!(self.kind, LayerKind::Defaults | LayerKind::Section(..))
    }

    /// The parameters that the entry's `arguments` and `rules` name.
    pub(super) fn named_parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let ruled = self.policy.rules.iter().flatten().flat_map(|rule| rule.when.keys());
        self.policy.arguments.iter().flat_map(|all| all.keys()).chain(ruled).map(String::as_str)
    }

    /// The parameters that the entry pins, narrows or has a rule on.
    pub(super) fn guarded_parameters(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let all = self.policy.arguments.iter().flatten();
        let shaped = all.filter(|(_, entry)| entry.0.keys().any(|key| is_guard(key)));
        let ruled = self.policy.rules.iter().flatten().flat_map(|rule| rule.when.keys());
        shaped.map(|(name, _)| name).chain(ruled).map(String::as_str)
    }

    /// Whether a mistake of this layer is to be reported of `entry`. A view's source reports its own.
    pub(super) fn answers_for(&self, entry: &Entry) -> bool {
        entry.sources.is_empty() || self.kind == LayerKind::View(&entry.tool.name)
    }
}

/// Whether this key of an entry of `arguments` limits what a model can send.
pub(super) fn is_guard(key: &str) -> bool {
    key == "value" || !OWN_KEYS.contains(&key)
}

/// Lists the layers of `entry`, weakest first.
pub(super) fn layers<'a>(config: &'a Config, entry: &Entry) -> Vec<Layer<'a>> {
    let file = &config.tools;
    let mut layers = Vec::new();
    // The tool layer's own tools are no tools of the application's, which `defaults` is about.
    if entry.tool.meta.is_none() {
        layers.push(Layer { kind: LayerKind::Defaults, policy: &file.defaults.policy });
    }
    if let Some(given) =
        entry.server().and_then(|server| file.sections.iter().find(|given| given.name == server))
    {
        layers
            .push(Layer { kind: LayerKind::Section(given.section.key, &given.name), policy: &given.policy });
    }
    for (name, given) in entry.names().rev().filter_map(|name| file.tools.get_key_value(&**name)) {
        let kind = if given.from.is_some() { LayerKind::View(name) } else { LayerKind::Tool(name) };
        layers.push(Layer { kind, policy: &given.policy });
    }
    layers
}
