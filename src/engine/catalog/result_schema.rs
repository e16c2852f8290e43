//! A tool's output schema under its `result`, and the paths of `result` that this schema lacks.

use std::collections::BTreeMap;

use serde_json::Value;

use super::shaping::result::{Stage, stages};
use super::{Catalog, Entry};
use crate::engine::config::{Code, Diagnostic};
use crate::engine::result::ResultShape;
use crate::engine::result::schema::{has_path, picked, plain_output, selected, wraps_text};
use crate::sys::json::pointer::steps;
use crate::sys::text::show::excerpt;

impl Entry {
    /// The schema of what a caller gets.
    pub(super) fn shown_output_schema(&self) -> Option<Value> {
        if self.policy.result.0.is_none() {
            return self.output_schema();
        }
        shaped(self.schema_to_shape()?, &self.policy.result)
    }

    /// The schema of the JSON that `result` is given, if that is known.
    fn schema_to_shape(&self) -> Option<Value> {
        let own = self.output_schema().filter(|own| !(self.is_foreign && wraps_text(own)))?;
        Some(plain_output(own))
    }
}

fn shaped(schema: Value, shape: &ResultShape) -> Option<Value> {
    let mut stages = shape.0.iter().flat_map(|shaper| &shaper.stages);
    stages.try_fold(schema, |schema, stage| Some(selected(&picked(&schema, &stage.pick)?, stage.selection())))
}

/// One `pick` or path of a tool, and whether the tool's results may have it.
struct Sighting<'a> {
    pointer: String,
    written: &'a str,
    is_possible: bool,
}

impl Catalog {
    /// Reports each `pick` and each path that no tool which it is for can have in a result. A misspelt `omit` would
    /// hide nothing.
    pub(super) fn absent_result_paths(&self) -> Vec<Diagnostic> {
        let mut judged = BTreeMap::new();
        for entry in self.entries.values() {
            for Sighting { pointer, written, is_possible } in sightings(entry, &stages(&self.config, entry)) {
                let lacking = judged.entry(pointer).or_insert(Some((written, &entry.tool.name)));
                *lacking = lacking.filter(|_| !is_possible);
            }
        }
        let report = |(pointer, lacking): (String, Option<_>)| {
            let (written, tool): (&str, _) = lacking?;
            let message = format!("the output schema of `{tool}` has nothing at `{}`", excerpt(written));
            let help = "write the keys as that schema has them; `fields` and `omit` start after `pick`";
            Some(Diagnostic::error(Code::InvalidValue, self.config.tools_yaml.at(&pointer), message, help))
        };
        judged.into_iter().filter_map(report).collect()
    }
}

fn sightings<'a>(entry: &Entry, stages: &[Stage<'a>]) -> Vec<Sighting<'a>> {
    let mut found = Vec::new();
    let mut shown = (!stages.is_empty()).then(|| entry.schema_to_shape()).flatten();
    // A view may omit what its source has left out already, so `omit` is held against a schema that is only picked.
    let mut whole = shown.clone();
    for stage in stages {
        let pick: Vec<_> = stage.pick.iter().flat_map(|pick| steps(pick.value)).collect();
        let part = shown.as_ref().and_then(|schema| picked(schema, &pick));
        whole = whole.and_then(|schema| picked(&schema, &pick));
        let may_have =
            |schema: &Option<Value>, path: &str| schema.as_ref().is_none_or(|schema| has_path(schema, path));
        if let Some(pick) = &stage.pick {
            let is_possible = shown.is_none() || part.is_some();
            found.push(Sighting { pointer: pick.pointer.clone(), written: pick.value, is_possible });
        }
        for fields in stage.fields.iter() {
            found.extend(fields.value.iter().enumerate().map(|(index, path)| Sighting {
                pointer: format!("{}/{index}", fields.pointer),
                written: path,
                is_possible: may_have(&part, path),
            }));
        }
        for omitted in &stage.omit {
            let mut paths = omitted.value.paths.iter().flatten();
            let is_possible = omitted.value.is_inherited || paths.any(|path| may_have(&whole, path));
            found.push(Sighting {
                pointer: omitted.pointer.clone(),
                written: omitted.value.path,
                is_possible,
            });
        }
        shown = shown.and_then(|schema| shaped(schema, &stage.locked().into()));
    }
    found
}
