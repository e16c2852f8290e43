//! Finds a key that a tool's `assess` or `effects` reads, and that no call of the tool can have.
//!
//! That is what a renamed parameter leaves behind. The guard would take the key for absent and let every
//! call by, so the tool's calls are refused instead.

use std::sync::OnceLock;

use super::glue::probe::{Probe, Step, fields};
use super::{Finding, Tool};
use crate::engine::args::{Guide, StrictSchema};

/// How deep a guard's type is followed, which ends the search of a recursive one.
const MAX_DEPTH: usize = 6;

/// What is known of the keys that a tool's guards read.
#[derive(Clone, Default)]
pub(in crate::engine) struct GuardInputs {
    /// The name of each guard, with the type that it reads the arguments as.
    types: Vec<(&'static str, Probe)>,
    /// The name of a guard, with a key that its source looks up.
    keys: &'static [(&'static str, &'static str)],
    stale: OnceLock<Option<Finding>>,
}

impl GuardInputs {
    pub(super) fn set_type(&mut self, guard: &'static str, probe: Probe) {
        self.types.retain(|(name, _)| *name != guard);
        self.types.push((guard, probe));
        self.stale.take();
    }
}

/// Records the keys that `#[tool]` saw the guards look up, each after the name of its guard.
pub fn looking_up(mut tool: Tool, keys: &'static [(&'static str, &'static str)]) -> Tool {
    tool.guard_inputs.keys = keys;
    tool
}

impl Tool {
    /// The error of a guard that reads a key which the tool does not take, if it has such a guard.
    pub(in crate::engine) fn stale_guard(&self) -> Option<&Finding> {
        let GuardInputs { types, keys, stale } = &self.guard_inputs;
        if types.is_empty() {
            return None;
        }
        let find = || {
            let schema = StrictSchema::new(&self.input_schema());
            let guide = schema.guide();
            let looked_up = keys.iter().find(|(_, key)| guide.key(key).is_none());
            let in_type =
                || types.iter().find_map(|&(guard, probe)| Some((guard, unknown_key(probe, &[], guide)?)));
            let (guard, key) = looked_up.map(|&(guard, key)| (guard, key.to_owned())).or_else(in_type)?;
            Some(Finding::error(
                format!("its `{guard}` reads `{key}`, which is not among its arguments"),
                "read the parameter by its present name, or give this tool a guard of its own",
            ))
        };
        stale.get_or_init(find).as_ref()
    }
}

/// The dotted path of a field that the type has at or below `path`, and that the schema lacks.
fn unknown_key(probe: Probe, path: &[Step<'static>], guide: Guide<'_>) -> Option<String> {
    if path.len() == MAX_DEPTH || guide.is_free() {
        return None;
    }
    let below = |step, guide| unknown_key(probe, &[path, &[step]].concat(), guide);
    let in_field = |keys: Vec<&'static str>| match keys.iter().find_map(|&key| Some((key, guide.key(key)?))) {
        Some((key, inner)) => below(Step::Key(key), inner).map(|rest| format!("{key}.{rest}")),
        None => Some(keys.join("` or `")),
    };
    fields(probe, path).into_iter().find_map(in_field).or_else(|| below(Step::Item, guide.item(0)))
}
