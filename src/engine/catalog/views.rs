//! Makes the entries of views: further tools on the handler of another, each with its own narrower policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::policy::Verifier;
use super::{Entry, LeftOut, Name, Suggestions, is_mounted};
use crate::engine::config::{Code, Diagnostic, step};
use crate::engine::tool::units::Rate;
use crate::sys::text::name;
use crate::sys::text::show::excerpt;

/// How many views may lie between a view and the handler.
pub(in crate::engine) const MAX_DEPTH: usize = 16;

/// A tool that a view is made from, with the limits that the view's calls count towards.
#[derive(Clone)]
pub(in crate::engine) struct Viewed {
    pub(in crate::engine) name: Name,
    pub(in crate::engine) max_concurrency: Option<usize>,
    pub(in crate::engine) rate_limit: Option<Rate>,
}

impl Verifier<'_> {
    /// Adds each view after its source. The policy of every other tool has been resolved.
    pub(super) fn add_views(
        &mut self,
        entries: &mut BTreeMap<Name, Entry>,
        left_out: &mut BTreeMap<Name, LeftOut>,
    ) {
        let tools = &self.config.tools.tools;
        let source_of = |name: &str| tools.get(name)?.from.as_deref();
        let depth = |name: &str| {
            std::iter::successors(source_of(name), |name| source_of(name)).take(MAX_DEPTH + 1).count()
        };
        let views = tools.keys().filter(|name| !entries.contains_key(name.as_str()));
        let mut views: Vec<_> =
            views.filter_map(|name| Some((depth(name.as_str()), name.as_str(), source_of(name)?))).collect();
        views.sort_unstable();

        let mut suggestions = Suggestions::new();
        for (depth, name, source) in views {
            let pointer = format!("/tools/{}", step(name));
            let origin = self.yaml.at(&format!("{pointer}/from"));
            self.verify_view(name, &pointer);
            let absent = left_out.get(source).map(|tool| (Arc::clone(&tool.toolset), Arc::clone(&tool.cfg)));
            match entries.get(source) {
                _ if !name::is_legal(source) => {
                    let message = format!("no tool can be called `{}`", excerpt(source));
                    self.error(Code::InvalidName, origin, message, "name one tool, as `list` shows it");
                }
                _ if depth > MAX_DEPTH => {
                    let message =
                        format!("`{}` is a view of itself, or of over 16 views in a row", excerpt(name));
                    self.error(Code::Cycle, origin, message, "name a tool that has a handler");
                }
                Some(source) if source.tool.meta.is_some() => {
                    let message =
                        format!("`{}` is the tool layer's own, and can have no view", source.tool.name);
                    self.error(Code::InvalidValue, origin, message, "name another tool");
                }
                Some(source) => {
                    let view = self.view(name, source, &pointer);
                    entries.insert(name.into(), view);
                    continue;
                }
                None if absent.is_some() || self.config.is_partial || is_mounted(self.config, source) => {}
                None => {
                    let help =
                        suggestions.help(source, entries.keys(), "name the tool whose handler it uses");
                    let message = format!("there is no tool called `{}`", excerpt(source));
                    self.error(Code::UnknownTool, origin, message, help);
                }
            }
            let (toolset, cfg) = absent.unwrap_or_else(|| ("default".into(), "".into()));
            left_out.insert(name.into(), LeftOut { toolset, cfg });
        }
    }

    /// Reports what a view's entry must not have.
    fn verify_view(&mut self, name: &str, pointer: &str) {
        if !name::is_legal(name) {
            let message = format!("providers refuse the name `{}`", excerpt(name));
            self.error(Code::InvalidName, self.yaml.key(pointer), message, name::RULE);
        }
        let given = self.config.tools.tools.get(name);
        for key in given.into_iter().flat_map(|given| given.declaration.keys()).chain(["toolset", "settings"])
        {
            let help = match key {
                "toolset" => "remove it, and name the view under a toolset's `tools`",
                "parameters" | "input_schema" => "narrow, pin or rename its parameters under `arguments`",
                _ => "remove it, or declare a tool of its own without `from`",
            };
            if let Some(origin) = self.yaml.find(&format!("{pointer}/{key}")) {
                self.error(Code::InvalidValue, origin, format!("a view has the `{key}` of its source"), help);
            }
        }
    }

    fn view(&mut self, name: &str, source: &Entry, pointer: &str) -> Entry {
        let mut view = source.view(name, self.yaml.key(pointer));
        self.resolve(&mut view);
        for key in view.policy.keep_within(&source.policy) {
            let Some(origin) = self.yaml.find(&format!("{pointer}/{key}")) else { continue };
            let message = format!("a view cannot loosen `{key}`, so that of `{}` holds", source.tool.name);
            self.diagnostics.push(Diagnostic::warning(Code::NoEffect, origin, message, "remove it here"));
        }
        view
    }
}
