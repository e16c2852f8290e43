//! Writes the entry of `apis` for an OpenAPI document.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::IgnoredAny;

use super::convert::Import;
use super::jsonc;
use super::values::{scalar, variable_name};
use crate::engine::ext::source::MAX_TOOLS;
use crate::sources::openapi::Survey;
use crate::sys::text::show::{list, one_line};

/// The most characters of the entry's name. A longer one would leave little of each tool's name to its operation.
const MAX_NAME: usize = 16;

/// Words of a title or of a file's name that tell no API from another.
const FILLERS: &str = "api apis definition doc docs http json openapi reference rest service spec specification swagger the yaml yml";

/// Whether `text` has the keys of a document, and so was meant as one even if it cannot be read.
pub(super) fn is_document(text: &str) -> bool {
    // A client's file may have such a key further down, as in a server's `env`.
    if let Ok(top) = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(&jsonc::to_json(text)) {
        return top.contains_key("openapi") || top.contains_key("swagger");
    }
    let has_key = |key: &str| {
        let mut places = text.match_indices(key);
        places.any(|(at, _)| {
            let starts_key = text[..at]
                .trim_end_matches(['"', '\''])
                .trim_end_matches([' ', '\t'])
                .ends_with(['{', ',', '\n'])
                || at <= 1;
            let value = text[at + key.len()..].trim_start_matches(['"', '\'', ' ']).strip_prefix(':');
            starts_key
                && value.is_some_and(|value| {
                    value.trim_start_matches([' ', '"', '\'']).starts_with(|c: char| c.is_ascii_digit())
                })
        })
    };
    has_key("openapi") || has_key("swagger")
}

/// Makes the entry for the document at `path`, under a name that none of `toolsets` has.
pub(super) fn import(path: &Path, text: String, toolsets: &[String]) -> Result<Import, String> {
    let survey = Survey::of(path, text).map_err(|flaw| {
        let line = flaw.place().map(|place| format!("at line {}, ", place.line)).unwrap_or_default();
        format!("{line}{}; {}", flaw.message, flaw.help)
    })?;
    let mut name = name(&survey, path);
    while name == "all" || toolsets.contains(&name) {
        name += "_api";
    }
    let mut notes = vec!["`openapi` is a path from the folder of tools.yaml".to_owned()];
    let mut lines = vec![format!("openapi: {}", scalar(&path.to_string_lossy().replace("${", "$${")))];
    match &survey.server {
        Some(server) => lines.push(format!("# base_url: {}", one_line(server))),
        None => {
            lines.push(format!("base_url: \"${{{}_URL}}\"", variable_name(&name)));
            notes.push(format!(
                "the document names no host: set {}_URL to the API's address",
                variable_name(&name)
            ));
        }
    }
    let auth = survey.auth(&name);
    if auth.is_empty() {
        lines.push(format!("# auth: {{ bearer: \"${{{}_TOKEN}}\" }}", variable_name(&name)));
        notes.push("the document asks for no credentials: see whether the API does".to_owned());
    } else {
        lines.extend(auth.iter().map(|line| one_line(line)));
        notes.push("set the variables that the entry names, or put them in `.env`".to_owned());
    }
    if !survey.scopes().is_empty() {
        notes.push(format!(
            "add the `scopes` that are needed to `oauth`: the document has {}",
            list(survey.scopes())
        ));
    }
    if survey.operations > MAX_TOOLS {
        notes.push("it has more operations than a rack may hold: choose some under `operations`".to_owned());
    }

    let count = |count: usize| format!("{count} operation{}", if count == 1 { "" } else { "s" });
    lines.push(format!("# It has {}. Left out, `operations` offers them all.", count(survey.operations)));
    lines.push("# operations:".to_owned());
    for (tag, operations) in &survey.tags {
        lines.push(format!(
            "#   - {}  # {operations}",
            one_line(&serde_json::Value::from(format!("tag:{tag}")).to_string())
        ));
    }
    if survey.untagged > 0 {
        lines.push(format!(
            "#   - \"GET /*\"  # a route, for example, since {} of them have no tag",
            survey.untagged
        ));
    }
    let keys: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    Ok(Import { yaml: format!("apis:\n  {}:\n{keys}", scalar(&name)), notes })
}

/// Takes the first telling word of the document's title, or else of its file's name.
fn name(survey: &Survey, path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let text = format!("{} {file}", survey.title.as_deref().unwrap_or_default()).to_ascii_lowercase();
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let is_telling = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.len() > 1
            && !FILLERS.split(' ').any(|filler| filler == *word)
    };
    let word = words.find(is_telling).unwrap_or("api");
    word[..word.len().min(MAX_NAME)].to_owned()
}
