//! Checks what a tool or a toolset requires against what a session has.

use std::ffi::OsStr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use super::availability::Obstacle;
use super::{Entry, Offered, Withheld};
use crate::engine::args::{Contract, UnknownArguments};
use crate::engine::config::variables;
use crate::engine::tool::{Context, EnvNeed, Error, Vars};
use crate::sys::program;

/// Looks for each program only once.
pub(super) struct Needs<'a> {
    vars: &'a Vars,
    root: &'a Path,
    programs: HashMap<String, bool>,
}

impl<'a> Needs<'a> {
    pub(super) fn new(vars: &'a Vars, root: &'a Path) -> Self {
        Self { vars, root, programs: HashMap::new() }
    }

    /// What `who` requires and lacks.
    pub(super) fn unmet(&mut self, who: &str, variables: &[EnvNeed], programs: &[String]) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        for EnvNeed(names) in variables {
            if !names.iter().any(|name| self.vars.get(name).is_some()) {
                let what = match &names[..] {
                    [name] => format!("the variable {name}, which is"),
                    names => format!("one of the variables {}, which are all", names.join(", ")),
                };
                let reason = match names.first().and_then(|name| variables::file_of(name)) {
                    Some(path) => format!(
                        "{who} needs the file `{path}`, which is missing, blank, unreadable as text or over 1 MiB"
                    ),
                    None => format!("{who} needs {what} unset or blank"),
                };
                obstacles.push(Obstacle::new(Withheld::MissingVariable, reason));
            }
        }
        let search_path: Option<&OsStr> = self.vars.raw("PATH");
        for name in programs {
            let find = || program::find(name, search_path, self.root).is_some();
            if !*self.programs.entry(name.clone()).or_insert_with(find) {
                let place = if name.contains('/') { "an executable file" } else { "on the PATH" };
                let reason = format!("{who} needs the program `{name}`, which is not {place}");
                obstacles.push(Obstacle::new(Withheld::MissingProgram, reason));
            }
        }
        obstacles
    }
}

/// Whether a tool's pinned values and its settings fit, and its own `check` passes.
pub(super) fn check(tool: &Offered) -> Option<Obstacle> {
    if let Some(shaping) = &tool.entry.policy.arguments.0
        && let Err(reason) = shaping.pins(tool.entry.arguments_contract(), &tool.binding.vars)
    {
        return Some(Obstacle::new(Withheld::CheckFailed, reason));
    }
    let declared = &tool.entry.tool;
    if declared.settings.is_none() && declared.check.is_none() {
        return None;
    }
    let ctx = Context::new(Arc::clone(&tool.binding), "");
    let check = || {
        let given = tool.binding.settings.as_deref();
        declared.settings.as_ref().map_or(Ok(()), |reader| (reader.fits)(given))?;
        declared.check.as_ref().map_or(Ok(()), |check| check(&ctx))
    };
    let error = catch_unwind(AssertUnwindSafe(check))
        .unwrap_or_else(|_| Err(Error::new("its check panicked")))
        .err()?;
    let mut reason = error.message().to_owned();
    ctx.vars().mask(&mut reason);
    Some(Obstacle::new(Withheld::CheckFailed, reason))
}

/// A tool's settings with their variables put in. A variable is text, so it is coerced as a model's
/// argument would be, where the settings' type wants a number, say.
pub(in crate::engine) fn settings(entry: &Entry, vars: &Vars) -> Option<Arc<Value>> {
    let written = entry.settings.as_ref()?;
    let mut value = Value::clone(written);
    variables::each_text(&mut value, &mut String::new(), &mut |_, text| {
        // One that is unset is a requirement, which withholds the tool.
        if let Ok(expanded) = variables::expand(text, vars) {
            *text = expanded;
        }
    });
    let reader = entry.tool.settings.as_ref();
    let unfit = reader.filter(|reader| value != **written && (reader.fits)(Some(&value)).is_err());
    let coerced = unfit.and_then(|reader| {
        let contract = Contract::new(Arc::new((reader.schema)()));
        serde_json::from_str(&contract.prepare(&value.to_string(), UnknownArguments::Refuse).ok()?.text).ok()
    });
    Some(Arc::new(coerced.unwrap_or(value)))
}
