//! Makes a `SKILL.md` one that the format's reference validator accepts, where that loses nothing.
//!
//! The validator reads a subset of YAML, with no flow style, anchor or tag, and ends the front matter at
//! the first `---` wherever that stands. What is plainly within the subset is kept to the byte, and any
//! other front matter is written anew.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::error::Problem;
use super::frontmatter::{FrontMatter, KEYS, MAX_DESCRIPTION, NAME_RULE, is_name};
use crate::sys::text::show::{excerpt, list};

const MAX_COMPATIBILITY: usize = 500;

/// The text to save for a skill in a folder of this name, and each way in which that differs from `text`.
pub(super) fn conform(text: &str, folder: &str) -> Result<(String, Vec<String>), Problem> {
    let front = FrontMatter::parse(text)?;
    if front.body.trim().is_empty() {
        return Err(Problem::new("it has no instructions", "write them after the front matter"));
    }
    let mut changes = Vec::new();
    if !front.unquoted.is_empty() {
        changes.push(format!("put the value of {} in quotes", list(&front.unquoted)));
    }
    let fields = valid_fields(&front, folder, &mut changes)?;
    let is_kept = changes.is_empty() && is_in_subset(front.yaml);
    let yaml = if is_kept { front.yaml.to_owned() } else { render(&fields, &front.comments) };
    let saved = format!("---\n{yaml}---\n{}", front.body);
    if changes.is_empty() && saved != text {
        changes.push("wrote the front matter in plainer YAML".to_owned());
    }
    // Escapes take room, which could push the end of the front matter out of reach.
    FrontMatter::parse(&saved)?;
    Ok((saved, changes))
}

fn valid_fields(
    front: &FrontMatter,
    folder: &str,
    changes: &mut Vec<String>,
) -> Result<Map<String, Value>, Problem> {
    let shown = excerpt(folder);
    if !is_name(folder) {
        let what = format!("its folder `{shown}` is not named with {NAME_RULE}");
        return Err(Problem::new(what, "have the folder renamed, or create a new skill and delete this one"));
    }
    match front.fields.get("name") {
        None | Some(Value::Null) => changes.push("added `name`".to_owned()),
        Some(name) if name.as_str().map(str::trim) == Some(folder) => {}
        Some(_) => {
            return Err(Problem::new("its name is not that of its folder", format!("write `name: {shown}`")));
        }
    }
    let mut fields = Map::from_iter([("name".to_owned(), folder.into())]);
    for (key, value) in &front.fields {
        let most = match key.as_str() {
            "description" => MAX_DESCRIPTION,
            "compatibility" => MAX_COMPATIBILITY,
            "license" | "allowed-tools" => usize::MAX,
            _ => continue,
        };
        let mut text = as_text(key, value, changes);
        if text.chars().count() > most {
            text = text.trim().to_owned();
            changes.push(format!("trimmed the space around `{key}`"));
        }
        match text.chars().count() {
            0 => changes.push(format!("left out the empty `{key}`")),
            length if length > most => {
                let fix = format!("shorten it to {most}, and say the rest in the instructions");
                return Err(Problem::new(format!("its `{key}` has {length} characters"), fix));
            }
            _ => drop(fields.insert(key.clone(), text.into())),
        }
    }
    let metadata = metadata(front, changes)?;
    fields.extend((!metadata.is_empty()).then(|| ("metadata".to_owned(), metadata.into())));
    Ok(fields)
}

/// Returns the `metadata`, with the top-level keys that the format does not know moved into it.
fn metadata(front: &FrontMatter, changes: &mut Vec<String>) -> Result<Map<String, Value>, Problem> {
    let given = match front.fields.get("metadata") {
        None | Some(Value::Null) => None,
        Some(Value::Object(given)) => Some(given),
        Some(_) => {
            return Err(Problem::new("its `metadata` is not a mapping", "put lines of `key: text` under it"));
        }
    };
    let extra = front.fields.iter().filter(|(key, _)| !KEYS.contains(&key.as_str()));
    if extra.clone().next().is_some() {
        changes.push(format!("moved {} under `metadata`", list(front.extra_keys())));
    }
    let mut metadata = Map::new();
    for (key, value) in given.into_iter().flatten().chain(extra) {
        if key.is_empty() || key.len() > 128 {
            return Err(Problem::new("one of its keys is empty or over 128 bytes", "give it a short name"));
        }
        let text = Value::from(as_text(key, value, changes));
        if metadata.insert(key.clone(), text.clone()).is_some_and(|other| other != text) {
            let what = format!("`{}` stands both under `metadata` and outside it", excerpt(key));
            return Err(Problem::new(what, "keep only the one under `metadata`"));
        }
    }
    Ok(metadata)
}

/// The format has only text for values, so a list or a mapping becomes its JSON.
fn as_text(key: &str, value: &Value, changes: &mut Vec<String>) -> String {
    let words =
        value.as_array().and_then(|items| items.iter().map(Value::as_str).collect::<Option<Vec<_>>>());
    let (text, form) = match (value, words) {
        (Value::String(text), _) => return text.clone(),
        (Value::Null, _) => return String::new(),
        (_, Some(words)) if key == "allowed-tools" => (words.join(" "), "one line"),
        _ => (value.to_string(), "JSON text"),
    };
    changes.push(format!("wrote `{}` as {form}", excerpt(key)));
    text
}

/// Whether the validator plainly accepts `yaml`. This errs towards no, which only costs a rewrite.
fn is_in_subset(yaml: &str) -> bool {
    let is_plain = |part: &str| !part.trim_start().starts_with(['[', '{', '&', '*', '!', '?', '%', '<', '=']);
    !yaml.contains("---")
        && yaml.lines().any(|line| line.starts_with("name: "))
        && yaml.lines().all(|line| {
            !line.starts_with("...") && !line.contains(needs_escape) && line.split(':').all(is_plain)
        })
}

/// Whether YAML forbids this character, or some reader takes it for a line break.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn render(fields: &Map<String, Value>, comments: &[String]) -> String {
    let mut yaml = String::new();
    for comment in comments {
        let comment = comment.replace(needs_escape, " ");
        let comment = if comment.contains("---") { comment.replace("--", "- ") } else { comment };
        yaml.extend(["# ", &comment, "\n"]);
    }
    let line =
        |key: &str, value: &Value| format!("{}: {}\n", scalar(key), scalar(value.as_str().unwrap_or("")));
    for (key, value) in fields {
        match value.as_object() {
            Some(inner) => {
                yaml.extend([key, ":\n"]);
                yaml.extend(inner.iter().map(|(key, value)| format!("  {}", line(key, value))));
            }
            None => yaml += &line(key, value),
        }
    }
    yaml
}

/// Writes `text` so that every YAML parser reads it back as that text.
fn scalar(text: &str) -> String {
    const OTHER_TYPES: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || " -_.,;()/'".contains(c))
        && !text.ends_with(' ')
        && !text.contains("---")
        && !OTHER_TYPES.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            c if needs_escape(c) || c == '-' && quoted.ends_with("--") => {
                let _ = write!(quoted, "\\u{:04x}", u32::from(c));
            }
            c => quoted.push(c),
        }
    }
    quoted + "\""
}
