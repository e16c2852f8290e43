//! Turns the JSON in which a desktop client lists its MCP servers into the `mcp_servers` of a `tools.yaml`.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::Value;

use super::jsonc;
use super::values::{ValueConverter, scalar};
use crate::sys::text::name;
use crate::sys::text::show::{excerpt, list};

/// Where the clients keep their servers.
const SERVER_POINTERS: [&str; 3] = ["/mcpServers", "/servers", "/mcp/servers"];

/// What the clients call a server's address.
const ADDRESS_KEYS: [&str; 3] = ["url", "httpUrl", "serverUrl"];

/// The other keys whose meaning is carried over.
const CONVERTED_KEYS: [&str; 9] =
    ["command", "args", "env", "cwd", "headers", "type", "transport", "disabled", "enabled"];

/// The longest name of a server, which leaves room in a tool's full name for the tool's own.
const MAX_NAME: usize = 32;

pub(crate) struct Import {
    pub(crate) yaml: String,
    /// Each thing that was changed or left out.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ImportError {
    #[error("it is not JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("it lists no server: give the file that has an `mcpServers` or a `servers` object")]
    NoServers,
    #[error("the server `{name}` {reason}")]
    Server { name: String, reason: String },
}

pub(crate) fn import(text: &str) -> Result<Import, ImportError> {
    let root: Value = serde_json::from_str(&jsonc::to_json(text))?;
    let mut lists = SERVER_POINTERS.iter().filter_map(|place| root.pointer(place)?.as_object());
    let servers = lists.find(|all| !all.is_empty()).ok_or(ImportError::NoServers)?;
    let mut importer = Importer { yaml: "version: 1\n\nmcp_servers:\n".into(), ..Importer::default() };
    for (name, server) in servers {
        importer.add(name, server).map_err(|reason| ImportError::Server { name: excerpt(name), reason })?;
    }
    let Importer { yaml, mut notes, values, .. } = importer;
    notes.extend(values.notes);
    Ok(Import { yaml, notes })
}

#[derive(Default)]
struct Importer {
    yaml: String,
    notes: Vec<String>,
    names: HashSet<String>,
    values: ValueConverter,
}

impl Importer {
    fn add(&mut self, given: &str, server: &Value) -> Result<(), String> {
        let entries = server.as_object().ok_or("is not an object")?;
        let name = self.name(given);
        let field = |key: &str| server.get(key).filter(|value| !value.is_null() && *value != "");
        let mut lines = Vec::new();
        let foreign: &[&str] = match (field("command"), ADDRESS_KEYS.iter().find_map(|key| field(key))) {
            (Some(program), None) => {
                lines.push(format!("command: [{}]", self.command(&name, program, field("args"))?));
                lines.extend(self.mapping(&name, "env", field("env"))?);
                if let Some(folder) = field("cwd") {
                    let folder = text_of(folder, "cwd")?;
                    lines.push(format!("cwd: {}", self.values.convert(&name, "cwd", &folder)));
                }
                &["headers"]
            }
            (None, Some(url)) => {
                lines.push(format!("url: {}", self.values.convert(&name, "url", &text_of(url, "url")?)));
                lines.extend(self.mapping(&name, "headers", field("headers"))?);
                &["args", "env", "cwd"]
            }
            (Some(_), Some(_)) => return Err("has both a `command` and an address: remove one".into()),
            (None, None) => return Err("has neither a `command` nor a `url`".into()),
        };

        let is_sse = server["type"] == "sse" || server["transport"] == "sse";
        if is_sse {
            self.notes.push(format!("`{name}` is disabled, since the old SSE transport is not spoken: give it the server's Streamable HTTP address"));
        }
        if is_sse || server["disabled"] == true || server["enabled"] == false {
            lines.push("enabled: false".into());
        }
        let is_empty = |value: &Value| ["null", "[]", "{}", "\"\""].contains(&&*value.to_string());
        let is_converted = |key: &str| {
            (CONVERTED_KEYS.contains(&key) || ADDRESS_KEYS.contains(&key)) && !foreign.contains(&key)
        };
        let filled = entries.iter().filter(|(_, value)| !is_empty(value)).map(|(key, _)| key);
        let left_out: Vec<_> = filled.filter(|key| !is_converted(key)).collect();
        if !left_out.is_empty() {
            self.notes.push(format!(
                "left out of `{name}`: {}; all its tools are offered unless a toolset says otherwise",
                list(left_out)
            ));
        }
        let _ = writeln!(self.yaml, "  {}:\n    {}", scalar(&name), lines.join("\n    "));
        Ok(())
    }

    /// Makes a name that can start the names of tools, and that no other server has.
    fn name(&mut self, given: &str) -> String {
        let words =
            given.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty());
        let mut stem = words.collect::<Vec<_>>().join("_");
        if !name::is_legal(&stem[..stem.len().min(MAX_NAME)]) || stem == "all" {
            stem.insert_str(0, "mcp_");
        }
        let stem = stem[..stem.len().min(MAX_NAME)].trim_end_matches('_');
        let mut name = stem.to_owned();
        for number in 2.. {
            if self.names.insert(name.clone()) {
                break;
            }
            name = format!("{stem}_{number}");
        }
        self.notes.extend((name != given).then(|| format!("`{}` is now called `{name}`", excerpt(given))));
        name
    }

    fn command(&mut self, server: &str, program: &Value, args: Option<&Value>) -> Result<String, String> {
        let args = args.map(|args| args.as_array().ok_or("has `args` that are not a list")).transpose()?;
        let args = args.map_or(&[][..], Vec::as_slice);
        let program = text_of(program, "command")?;
        // Some clients split a command line that has no `args`.
        let is_line = args.is_empty() && program.contains(' ') && !program.contains(['/', '\\', '"', '\'']);
        let mut words: Vec<_> =
            if is_line { program.split_whitespace().map(str::to_owned).collect() } else { vec![program] };
        if args.is_empty() && words.first().is_some_and(|first| first.contains(' ')) {
            self.notes.push(format!(
                "the `command` of `{server}` is one word with spaces: if it is a command line, make it a list"
            ));
        }
        words.extend(args.iter().map(|word| text_of(word, "args")).collect::<Result<Vec<_>, _>>()?);
        let mut converted = Vec::new();
        for (position, word) in words.iter().enumerate() {
            let option =
                words[..position].last().filter(|word| word.starts_with("--") && !word.contains('='));
            let label = option.cloned().unwrap_or_else(|| format!("argument {position}"));
            converted.push(self.values.convert(server, &label, word));
        }
        Ok(converted.join(", "))
    }

    fn mapping(&mut self, server: &str, key: &str, given: Option<&Value>) -> Result<Vec<String>, String> {
        let Some(given) = given else { return Ok(Vec::new()) };
        let entries = given.as_object().ok_or_else(|| format!("has `{key}` that is not an object"))?;
        let (unset, entries): (Vec<_>, Vec<_>) = entries.iter().partition(|(_, value)| value.is_null());
        for (name, _) in unset {
            self.notes.push(format!("left out of `{server}`: `{}`, which is null", excerpt(name)));
        }
        let mut lines = Vec::from_iter((!entries.is_empty()).then(|| format!("{key}:")));
        for (name, value) in entries {
            let value = self.values.convert(server, name, &text_of(value, name)?);
            lines.push(format!("  {}: {value}", scalar(name)));
        }
        Ok(lines)
    }
}

fn text_of(value: &Value, key: &str) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("has something other than text in `{}`", excerpt(key))),
    }
}
