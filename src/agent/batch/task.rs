//! Reads the task on one line, and makes the key by which a later run recognizes it.

use std::collections::HashMap;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::lines::{Line, MAX_LINE_MIB};
use crate::sys::ids::stable_hash;
use crate::sys::text::show::excerpt;

const EXAMPLE: &str = r#"write one object a line, such as {"prompt": "What is 2 + 2?"}"#;

/// The fields of a line. The values stay as they were written, so that no number loses a digit.
type Fields = IndexMap<String, Box<RawValue>>;

/// One task. Its JSON is the start of its trajectory.
#[derive(Serialize)]
pub(super) struct Task {
    id: Option<Box<RawValue>>,
    pub(super) line: u64,
    pub(super) key: Key,
    pub(super) prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) toolsets: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Fields::is_empty")]
    metadata: Fields,
    /// The id as text.
    #[serde(skip)]
    name: Option<String>,
}

/// Identifies a task, whichever line it is on. Keys are stored, so the way they are made must never change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64);

/// Reads the lines of one file, in order.
#[derive(Default)]
pub(super) struct TaskParser {
    /// The line that each id is on.
    ids: HashMap<Key, u64>,
    /// How often each line without an id has come.
    repeats: HashMap<Key, u64>,
}

impl TaskParser {
    /// Reads the next line. The error says what is wrong with the line, and how to put it right.
    pub(super) fn parse(&mut self, line: &Line) -> Result<Task, String> {
        let mut metadata = fields(line)?;
        let mut take = |key: &str| metadata.shift_remove(key).filter(|value| value.get() != "null");
        let [prompt, id, toolsets] = ["prompt", "id", "toolsets"].map(&mut take);
        let misspelt = metadata.iter().find_map(|(key, value)| Some((key, intended_key(key, value)?)));
        if let Some((key, meant)) = misspelt {
            return Err(format!("`{}` is not a key of a task; did you mean `{meant}`?", excerpt(key)));
        }
        let prompt = prompt.ok_or_else(|| format!("it has no `prompt`: {EXAMPLE}"))?;
        let prompt: String =
            parse_as(&prompt).ok_or("its `prompt` has to be a string of whole characters")?;
        if prompt.trim().is_empty() {
            return Err("its `prompt` is empty: say what to do".into());
        }
        let no_list = r#"its `toolsets` has to be a list of names, such as ["web"]"#;
        let toolsets = toolsets.map(|names| parse_as::<Vec<String>>(&names).ok_or(no_list)).transpose()?;
        let name = id.as_deref().map(name).transpose()?;

        let sorted = toolsets.clone().map(|mut names| {
            names.sort();
            names
        });
        let sorted = Value::from(sorted).to_string();
        let key = match &name {
            Some(name) => {
                let first = *self.ids.entry(Key::of(&[name])).or_insert(line.number);
                if first != line.number {
                    let name = excerpt(name);
                    return Err(format!(
                        "the id `{name}` is already on line {first}: give each task its own"
                    ));
                }
                Key::of(&[name, &prompt, &sorted])
            }
            // Without an id, the metadata may be all that tells one task from another.
            None => {
                let content = Key::of(&[&prompt, &sorted, &canonical(&metadata)]);
                let count = self.repeats.entry(content).or_default();
                *count += 1;
                Key::of(&[&content.to_string(), &count.to_string()])
            }
        };
        Ok(Task { id, line: line.number, key, prompt, toolsets, metadata, name })
    }
}

impl Task {
    /// A plain file name that no other task has, even on a disk that ignores letter case.
    pub(super) fn folder_name(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name: String = self.name.as_deref().unwrap_or_default().chars().take(64).map(plain).collect();
        match name.trim_matches(['-', '_']) {
            "" => format!("task-{}", self.key),
            name => format!("{name}-{}", self.key),
        }
    }
}

fn fields(line: &Line) -> Result<Fields, String> {
    struct Unique;

    impl<'de> Visitor<'de> for Unique {
        type Value = Result<Fields, String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut fields = Fields::new();
            let mut twice = None;
            while let Some((key, value)) = map.next_entry::<String, _>()? {
                twice = twice.or_else(|| fields.contains_key(&key).then(|| excerpt(&key)));
                fields.insert(key, value);
            }
            Ok(twice.map_or(Ok(fields), |key| Err(format!("it has the key `{key}` twice: remove one"))))
        }
    }

    if line.is_cut {
        return Err(format!(
            "it is over the limit of {MAX_LINE_MIB} MiB: put the text in a file, and name that"
        ));
    }
    let text = str::from_utf8(&line.bytes).map_err(|_| "it is not valid text: save the file as UTF-8")?;
    if !text.starts_with('{') {
        return Err(format!("it is not a JSON object: {EXAMPLE}"));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let parsed = json.deserialize_map(Unique).and_then(|fields| json.end().map(|()| fields));
    parsed.map_err(|error| match error.is_eof() {
        true => "its JSON is not whole: a task has to be on one line, with `\\n` for a line break".into(),
        false => format!("it is not valid JSON: {}", error.to_string().replace(" line 1 ", " ")),
    })?
}

fn parse_as<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

fn name(id: &RawValue) -> Result<String, &'static str> {
    match parse_as::<String>(id) {
        Some(name) if name.trim().is_empty() => Err("its `id` is blank: fill it in, or leave it out"),
        Some(name) => Ok(name),
        None if id.get().starts_with(|c: char| c == '-' || c.is_ascii_digit()) => Ok(id.get().into()),
        None => Err("its `id` has to be a string or a number"),
    }
}

/// Gives the key of a task that `key` misspells. Data sets are full of keys such as `idx` and `prompt_id`, so
/// the usual search for the nearest name would be too eager.
fn intended_key(key: &str, value: &RawValue) -> Option<&'static str> {
    let key = key.trim().to_lowercase();
    let is_near = |right: &str, edits| key.len() < 16 && strsim::osa_distance(&key, right) <= edits;
    match key.as_str() {
        "id" | "di" | "idd" => Some("id"),
        "tools" => parse_as::<Vec<String>>(value).map(|_| "toolsets"),
        _ if is_near("prompt", 1) => Some("prompt"),
        _ => is_near("toolsets", 2).then_some("toolsets"),
    }
}

/// Gives the same text for the same data, however a program has spaced, escaped and ordered it.
fn canonical(fields: &Fields) -> String {
    let read = |raw: &RawValue| parse_as(raw).unwrap_or_else(|| Value::from(raw.get()));
    let mut object = Value::Object(fields.iter().map(|(key, raw)| (key.clone(), read(raw))).collect());
    object.sort_all_objects();
    object.to_string()
}

impl Key {
    fn of(parts: &[&str]) -> Self {
        // The parts are separated by a byte that UTF-8 never holds.
        Self(stable_hash(parts.iter().flat_map(|part| part.bytes().chain([0xFF]))))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map(Self).map_err(D::Error::custom)
    }
}
