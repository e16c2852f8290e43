//! Checks, at build time, the YAML that a registry embeds: its syntax, and that the names in it
//! are the pack's own. The rest is checked when a rack loads it.

use std::path::Path;

use serde_yaml::Value;
use syn::LitStr;

use crate::errors::{Errors, way_out};
use crate::parse::Registry;
use crate::scan::Found;

pub(crate) fn check(registry: &Registry, found: &[Found], errors: &mut Errors) {
    let tools = registry.tools_yaml.as_ref().and_then(|path| Some((path, load(path, errors)?)));
    let toolsets = registry.toolsets_yaml.as_ref().and_then(|path| Some((path, load(path, errors)?)));
    // A listed tool's name is only known once it is compiled.
    if registry.listed.is_some() || tools.is_none() && registry.tools_yaml.is_some() {
        return;
    }
    let sources = || found.iter().filter_map(|found| found.source.as_ref());
    let mut names: Vec<_> = sources().map(|source| source.name.clone()).collect();
    let mut homes: Vec<_> = sources()
        .filter_map(|source| {
            let module = || source.modules.last().map(ToString::to_string).filter(|name| name != "tools");
            source.toolset.clone().or_else(module)
        })
        .map(|home| home.trim_start_matches("r#").to_owned())
        .chain(["all".to_owned(), "default".to_owned()])
        .collect();

    if let Some((path, file)) = &tools {
        for (name, entry) in entries(&file["tools"]) {
            homes.extend(scalar(&entry["toolset"]));
            if entry.get("command").is_some() || entry.get("http").is_some() {
                names.push(name);
            } else {
                expect(path, "tool", &name, &names, errors);
            }
        }
    }
    if let Some((path, file)) = &toolsets {
        homes.extend(entries(&file["toolsets"]).map(|(name, _)| name));
        // The home of a tool beside the registry is named after a module whose name is not told.
        let homes_known = sources().all(|source| source.toolset.is_some() || !source.modules.is_empty());
        let mut sets = list(&file["default"]);
        for (_, toolset) in entries(&file["toolsets"]) {
            sets.extend(list(&toolset["includes"]));
            list(&toolset["tools"]).iter().for_each(|name| expect(path, "tool", name, &names, errors));
            let either = [&names[..], &homes].concat();
            list(&toolset["exclude"]).iter().for_each(|name| expect(path, "tool", name, &either, errors));
        }
        let own_file = proc_macro::Span::call_site().local_file().filter(|_| !homes_known);
        homes.extend(own_file.and_then(|file| home_in(&file)));
        sets.iter().for_each(|name| expect(path, "toolset", name, &homes, errors));
    }
}

/// The toolset that is named after the module in `file`. A crate's root and a module called `tools`
/// have none: their tools are at home in `default`.
fn home_in(file: &Path) -> Option<String> {
    let named = if file.ends_with("mod.rs") { file.parent()? } else { file };
    let name = named.file_stem()?.to_str()?;
    let folder = file.parent()?;
    let is_in_src = folder.iter().any(|step| step == "src");
    let is_target = folder.ends_with("src/bin")
        || !is_in_src && ["examples", "tests", "benches"].iter().any(|targets| folder.ends_with(targets));
    let is_root = file.ends_with("main.rs") || file.ends_with("lib.rs") || is_target && named == file;
    (!is_root && name != "tools").then(|| name.to_owned())
}

fn load(path: &LitStr, errors: &mut Errors) -> Option<Value> {
    let file = proc_macro::Span::call_site().local_file()?.parent()?.join(path.value());
    // `include_bytes!` reports a file that cannot be read.
    let Ok(text) = String::from_utf8(std::fs::read(file).ok()?) else {
        errors.on(path, "an embedded file must be UTF-8: save it in that encoding");
        return None;
    };
    let parsed = serde_yaml::from_str::<Value>(text.trim_start_matches('\u{feff}'));
    let merged = parsed.and_then(|mut value| value.apply_merge().map(|()| value));
    merged.map_err(|cause| errors.on(path, format!("this is not valid YAML: {cause}"))).ok()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

fn entries(mapping: &Value) -> impl Iterator<Item = (String, &Value)> {
    mapping.as_mapping().into_iter().flatten().filter_map(|(key, value)| Some((scalar(key)?, value)))
}

fn list(sequence: &Value) -> Vec<String> {
    sequence.as_sequence().into_iter().flatten().filter_map(scalar).collect()
}

fn expect(path: &LitStr, what: &str, pattern: &str, known: &[String], errors: &mut Errors) {
    if !known.iter().any(|name| matches(pattern, name)) {
        let way_out = way_out(pattern, known.iter().map(String::as_str));
        errors.on(
            path,
            format!("this file names the {what} `{pattern}`, which the registry does not have: {way_out}"),
        );
    }
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(start)
        .is_some_and(|name| (0..=name.len()).filter_map(|at| name.get(at..)).any(|end| matches(rest, end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crates_root_names_no_toolset() {
        for file in ["src/main.rs", "src/lib.rs", "src/bin/agent.rs", "examples/demo.rs", "src/tools/mod.rs"]
        {
            assert_eq!(home_in(Path::new(file)), None, "{file}");
        }
        for file in ["src/weather.rs", "src/weather/mod.rs", "src/tests/weather.rs"] {
            assert_eq!(home_in(Path::new(file)).as_deref(), Some("weather"), "{file}");
        }
    }
}
