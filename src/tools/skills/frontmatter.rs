//! Reads the front matter of a `SKILL.md`, forgiving what other hosts forgive.

use serde_json::{Map, Value};

use super::error::Problem;
use crate::engine::ext::yaml;
use crate::sys::text::show::{excerpt, list};

/// The keys that the format knows.
pub(super) const KEYS: [&str; 6] =
    ["name", "description", "license", "compatibility", "allowed-tools", "metadata"];
pub(super) const MAX_NAME: usize = 64;
pub(super) const MAX_DESCRIPTION: usize = 1024;
/// Only so many bytes of a file are read to list it, so its front matter has to end within them.
pub(super) const HEAD: usize = 64 << 10;
pub(super) const NAME_RULE: &str = "1 to 64 lower-case letters, digits and single hyphens between them";

pub(super) struct FrontMatter<'a> {
    /// The text between the two lines of dashes, as written.
    pub(super) yaml: &'a str,
    pub(super) body: &'a str,
    /// Every scalar is text or null.
    pub(super) fields: Map<String, Value>,
    pub(super) comments: Vec<String>,
    /// The keys whose values could only be read once they were put in quotes.
    pub(super) unquoted: Vec<&'a str>,
}

impl<'a> FrontMatter<'a> {
    /// Parses a `SKILL.md` that has `\n` for every line break.
    pub(super) fn parse(text: &'a str) -> Result<Self, Problem> {
        let (skipped, yaml, body) = split(text)?;
        let mut unquoted = Vec::new();
        let read = match yaml::read(yaml) {
            Ok(read) if !yaml.contains(" #") => Ok(read),
            Ok(_) => yaml::read(&with_quotes(yaml, YamlEntry::is_cut_short, &mut unquoted)),
            Err(_) => yaml::read(&with_quotes(yaml, YamlEntry::needs_quotes, &mut unquoted)),
        };
        let (value, comments) = read.map_err(|problem| {
            let line = skipped + problem.line() as usize;
            let what = format!("its front matter fails at line {line}: {}", problem.message());
            Problem::new(what, problem.help())
        })?;
        let fields = match value {
            Value::Object(fields) => fields,
            _ => Map::new(),
        };
        let front = Self { yaml, body, fields, comments, unquoted };
        if front.description().is_empty() {
            let fix = "add a line `description: …` that says what the skill does and when to use it";
            return Err(Problem::new("its front matter has no description as text", fix));
        }
        Ok(front)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        let text = self.fields.get(key)?.as_str()?;
        Some(text.trim()).filter(|text| text.contains(|c: char| !c.is_control() && !c.is_whitespace()))
    }

    pub(super) fn description(&self) -> &str {
        self.text("description").unwrap_or_default()
    }

    pub(super) fn extra_keys(&self) -> Vec<&str> {
        self.fields.keys().map(String::as_str).filter(|key| !KEYS.contains(key)).collect()
    }

    /// Returns the systems that the skill is for, if it names some and this system is not among them.
    pub(super) fn other_platforms(&self) -> Option<String> {
        let named = self.fields.get("platforms").or_else(|| self.fields.get("metadata")?.get("platforms"))?;
        let named = named.to_string().to_lowercase().replace("darwin", "macos");
        let known = Vec::from_iter(["linux", "macos", "windows"].into_iter().filter(|os| named.contains(os)));
        (!known.is_empty() && !known.contains(&std::env::consts::OS)).then(|| known.join(" and "))
    }

    /// What stricter hosts would refuse, for a skill in a folder of this name.
    pub(super) fn warnings(&self, folder: &str) -> Vec<String> {
        let name = self.text("name");
        let extra = self.extra_keys();
        let length = self.description().chars().count();
        let warnings = [
            (!self.unquoted.is_empty())
                .then(|| format!("the value of {} needs quotes", list(&self.unquoted))),
            name.is_none().then(|| "it has no name, so its folder's is used".to_owned()),
            name.filter(|name| *name != folder)
                .map(|_| format!("its name is not that of its folder, `{}`", excerpt(folder))),
            name.filter(|name| !is_name(name)).map(|_| format!("its name is not {NAME_RULE}")),
            (length > MAX_DESCRIPTION)
                .then(|| format!("its description has {length} characters, over {MAX_DESCRIPTION}")),
            (!extra.is_empty()).then(|| format!("the format wants {} under `metadata`", list(&extra))),
        ];
        warnings.into_iter().flatten().collect()
    }
}

/// Whether the format allows this name.
pub(super) fn is_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'));
    name.len() <= MAX_NAME && name.split('-').all(is_word)
}

/// How many lines come before the YAML, the YAML, and the body.
fn split(text: &str) -> Result<(usize, &str, &str), Problem> {
    let start = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, rest) = start.split_once('\n').unwrap_or((start, ""));
    if first.trim_end() != "---" {
        let fix = "start it with a line `---`, then `name: …` and `description: …`, and another line `---`";
        return Err(Problem::new("it has no front matter", fix));
    }
    let before = &text[..text.len() - rest.len()];
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if before.len() + end + line.len() > HEAD {
            break;
        } else if line.trim_end() == "---" {
            return Ok((before.lines().count(), &rest[..end], &rest[end + line.len()..]));
        }
        end += line.len();
    }
    let fix = format!("end it with a line `---`, within the first {} KiB", HEAD >> 10);
    Err(Problem::new("its front matter is not closed", fix))
}

/// A key with a value that starts on its line.
struct YamlEntry {
    /// The entry's lines as written.
    text: String,
    /// The entry's value, joined into one line.
    value: String,
}

impl YamlEntry {
    /// Whether YAML would take the end of a description such as `Pick colour #12` for a comment.
    fn is_cut_short(&self) -> bool {
        let after_sign = self.value.split_once(" #").map(|(_, rest)| rest);
        self.text.starts_with("description:")
            && self.value.starts_with(char::is_alphanumeric)
            && after_sign.is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
    }

    /// Whether the value is plainly meant as text, although YAML does not read it as text.
    fn needs_quotes(&self) -> bool {
        let is_closed_early = |sign| self.value[1..].contains(sign) && yaml::read(&self.text).is_err();
        let uncommented = self.value.split(" #").next().unwrap_or_default();
        match self.value.chars().next() {
            Some('{' | '|' | '>') => false,
            Some('`' | '@') => true,
            Some('[') => is_closed_early(']'),
            Some(quote @ ('"' | '\'')) => is_closed_early(quote),
            _ => uncommented.contains(": ") || uncommented.ends_with(':') || self.is_cut_short(),
        }
    }
}

/// Puts quotes around each value that `needs` them, and adds its key to `keys`. Every line keeps its number.
fn with_quotes<'a>(yaml: &'a str, needs: fn(&YamlEntry) -> bool, keys: &mut Vec<&'a str>) -> String {
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_key = |key: &str| key.trim_start().chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    let mut out = String::new();
    let mut lines = yaml.lines().peekable();
    while let Some(line) = lines.next() {
        let entry = line.split_once(": ").map(|(key, value)| (key, value.trim()));
        let Some((key, value)) =
            entry.filter(|(key, value)| is_key(key) && !value.is_empty() && !value.starts_with('#'))
        else {
            out.extend([line, "\n"]);
            continue;
        };
        let continues = |next: &&str| next.trim().is_empty() || indentation(next) > indentation(line);
        let more = Vec::from_iter(std::iter::from_fn(|| lines.next_if(continues)));
        let parts = more.iter().map(|part| part.trim()).filter(|part| !part.is_empty());
        let entry = YamlEntry {
            text: std::iter::once(&line).chain(&more).flat_map(|&line| [line, "\n"]).collect(),
            value: Vec::from_iter(std::iter::once(value).chain(parts)).join(" "),
        };
        if needs(&entry) {
            keys.push(key.trim_start());
            out += &format!("{key}: {}\n{}", Value::from(entry.value), "\n".repeat(more.len()));
        } else {
            out += &entry.text;
        }
    }
    out
}
