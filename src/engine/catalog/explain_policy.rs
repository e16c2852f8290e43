//! Traces a tool's policy and its shaping back to the lines that set them.

use serde_json::Value;

use super::Entry;
use super::explain::Tracer;
use super::layers::{Layer, LayerKind, layers};
use crate::engine::config::policy::shaping::OWN_KEYS;
use crate::engine::config::{step, variables};
use crate::engine::tool::Origin;

impl Tracer<'_> {
    /// Finds `key` in the strongest of `layers` that has it.
    fn written<'l>(
        &self,
        layers: impl DoubleEndedIterator<Item = &'l Layer<'l>>,
        key: &str,
    ) -> Option<Origin> {
        layers
            .rev()
            .find_map(|layer| self.catalog.config.tools_yaml.find(&format!("{}/{key}", layer.pointer())))
    }

    pub(super) fn policy(&mut self, entry: &Entry) {
        let config = &self.catalog.config;
        let layers = layers(config, entry);
        let options = &entry.tool.unresolved.options;
        let approval_in_code =
            options.approval.is_some() && options.approval >= config.tools.defaults.policy.approval;
        let timeout = humantime::format_duration(entry.policy.timeout);
        for (key, value, in_code) in [
            ("enabled", entry.policy.enabled.to_string(), false),
            ("approval", entry.policy.approval.to_string(), approval_in_code),
            ("timeout", timeout.to_string(), options.timeout.is_some()),
            ("max_output", entry.policy.max_output.to_string(), options.max_output.is_some()),
            ("repair", entry.policy.repair.to_string(), false),
        ] {
            let over_code = layers.iter().filter(|layer| layer.kind != LayerKind::Defaults);
            let origin = self.written(over_code, key).or_else(|| in_code.then(|| entry.tool.origin.clone()));
            if let Some(origin) = origin.or_else(|| self.written(layers.iter(), key)) {
                self.add(Some(origin), format!("`{key}` is {value}"));
            }
        }
    }

    pub(super) fn shaping(&mut self, entry: &Entry) {
        let layers = layers(&self.catalog.config, entry);
        for (name, shaped) in entry.policy.arguments.0.iter().flat_map(|shaping| &shaping.parameters) {
            let at = |key: &str| format!("arguments/{}/{key}", step(name));
            let facts = [
                ("name", shaped.name.as_ref().map(|shown| format!("is shown as `{shown}`"))),
                (
                    "value",
                    shaped
                        .value
                        .clone()
                        .map(|pin| format!("is pinned to {}", variables::all_as_written(pin))),
                ),
                (
                    "default",
                    shaped.default.as_ref().map(|default| format!("is {default} unless it is given")),
                ),
                ("description", shaped.description.as_ref().map(|text| format!("is described as: {text}"))),
            ];
            for (key, fact) in facts.into_iter().filter_map(|(key, fact)| Some((key, fact?))) {
                self.add(self.written(layers.iter(), &at(key)), format!("`{name}` {fact}"));
            }
            // Each constraint comes from one stage of layers, in their order.
            let stages = layers.chunk_by(|_, next| !matches!(next.kind, LayerKind::View(_)));
            let origins: Vec<_> = stages
                .filter_map(|stage| {
                    let entries = stage.iter().filter_map(|layer| layer.policy.arguments.as_ref()?.get(name));
                    let mut keys = entries.rev().flat_map(|entry| entry.0.keys());
                    self.written(stage.iter(), &at(keys.find(|key| !OWN_KEYS.contains(&key.as_str()))?))
                })
                .collect();
            let is_required = if shaped.required { ", and so is required" } else { "" };
            for (origin, constraints) in origins.into_iter().zip(&shaped.constraints) {
                self.add(Some(origin), format!("`{name}` is narrowed to {constraints}{is_required}"));
            }
        }
        for rule in entry.policy.rules.iter() {
            let condition = |name: &str, schema: &Value| format!("`{name}` fits {schema}");
            let conditions: Vec<_> =
                rule.conditions.iter().map(|one| condition(&one.parameter, one.matcher.schema())).collect();
            let reason = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let text = format!("a rule says {} when {}{reason}", rule.approval, conditions.join(" and "));
            self.add(Some(rule.origin.clone()), text);
        }
    }
}
