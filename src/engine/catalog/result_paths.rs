//! Holds the paths of `result` against what a generated tool's description says of its results.
//!
//! Real replies often have more than their document says, so each finding is only a warning.

use std::collections::BTreeMap;

use super::shaping::result::{Stage, stages};
use super::{Catalog, Name};
use crate::engine::config::{Code, Diagnostic};
use crate::engine::ext::source::{Generated, Returned};
use crate::sys::json::paths::is_within;
use crate::sys::json::pointer::steps;
use crate::sys::text::show::excerpt;

/// What is known of one written path, over all the tools that it is for.
#[derive(Default)]
struct Verdict<'a> {
    is_found: bool,
    /// The first tool whose result lacks it, and the path as it is written.
    lacking: Option<(&'a Name, &'a str)>,
    /// The first tool that shows an omitted path one level further down, and that longer path.
    escaping: Option<(&'a Name, String)>,
}

impl Catalog {
    /// Warns of each path that no tool which it is for has, and of each `omit` that a tool gets round.
    pub(super) fn doubtful_result_paths(&self) -> Vec<Diagnostic> {
        let mut verdicts = BTreeMap::new();
        for (name, entry) in &self.entries {
            if let Some(tool) = entry.tool.as_generated() {
                judge(name, tool, &stages(&self.config, entry), &mut verdicts);
            }
        }
        let report = |(pointer, verdict): (String, Verdict<'_>)| {
            let (message, help) = match verdict {
                Verdict { escaping: Some((tool, path)), .. } => (
                    format!(
                        "by its document, a reply of `{tool}` has this at `{}`, where it is shown",
                        excerpt(&path)
                    ),
                    "omit that path too, or give the tool `fields`",
                ),
                Verdict { is_found: false, lacking: Some((tool, path)), .. } => (
                    format!("by its document, a reply of `{tool}` has nothing at `{}`", excerpt(path)),
                    "write the keys as the reply has them; `fields` and `omit` start after `pick`",
                ),
                _ => return None,
            };
            Some(Diagnostic::warning(Code::NoEffect, self.config.tools_yaml.at(&pointer), message, help))
        };
        verdicts.into_iter().filter_map(report).collect()
    }
}

fn judge<'a>(
    name: &'a Name,
    tool: &dyn Generated,
    stages: &[Stage<'a>],
    verdicts: &mut BTreeMap<String, Verdict<'a>>,
) {
    let mut start = Vec::new();
    for stage in stages {
        start.extend(stage.pick.iter().flat_map(|pick| steps(pick.value)));
        let at = |path: &str| {
            let whole = start.iter().map(String::as_str).chain([path]).filter(|step| !step.is_empty());
            tool.returned_at(&Vec::from_iter(whole).join("."))
        };
        let omitted = || stage.omit.iter().flat_map(|omitted| omitted.value.paths.iter().flatten());
        let is_shown = |path: &String| {
            let meets = |other: &String| is_within(path, other) || is_within(other, path);
            stage.fields.as_ref().is_none_or(|fields| fields.value.iter().any(meets))
                && !omitted().any(|other| is_within(path, other))
        };
        let further_down = |path: &str| {
            let Returned::Value(keys) = at("") else { return None };
            let mut longer = keys.into_iter().map(|key| format!("{key}.{path}"));
            longer.find(|longer| is_shown(longer) && matches!(at(longer), Returned::Value(_)))
        };
        let mut add = |pointer: String, written: &'a str, path: &str, is_omitted: bool| {
            let verdict = verdicts.entry(pointer).or_default();
            match at(path) {
                Returned::Value(_) => {
                    verdict.is_found = true;
                    return;
                }
                Returned::Nothing => _ = verdict.lacking.get_or_insert((name, written)),
                Returned::Unknown => {}
            }
            if is_omitted && verdict.escaping.is_none() {
                verdict.escaping = further_down(path).map(|longer| (name, longer));
            }
        };
        stage.pick.iter().for_each(|pick| add(pick.pointer.clone(), pick.value, "", false));
        for fields in stage.fields.iter() {
            for (index, path) in fields.value.iter().enumerate() {
                add(format!("{}/{index}", fields.pointer), path, path, false);
            }
        }
        for omitted in stage.omit.iter().filter(|omitted| !omitted.value.is_inherited) {
            for path in omitted.value.paths.iter().flatten() {
                add(omitted.pointer.clone(), omitted.value.path, path, true);
            }
        }
    }
}
