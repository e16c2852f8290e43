//! Turns the file in which a client lists its MCP servers into the `mcp_servers` of a `tools.yaml`.

use std::collections::HashSet;
use std::fmt::Write;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::clients::{self, ADDRESS_KEYS, Listed};
use super::document;
use super::placeholders::{Placeholders, is_project_folder};
use super::values::{ValueConverter, scalar};
use crate::engine::ext::secrets::holds_known_key;
use crate::engine::ext::variables;
use crate::sys::text::name;
use crate::sys::text::show::{excerpt, list};

/// Codex's keys for times, each with ours and with the milliseconds in its unit.
const TIMES: [(&str, &str, f64); 3] = [
    ("startup_timeout_sec", "startup_timeout", 1000.0),
    ("startup_timeout_ms", "startup_timeout", 1.0),
    ("tool_timeout_sec", "timeout", 1000.0),
];

/// The keys of an entry that have not been carried over yet. Those that remain are named in a note.
type Keys = Map<String, Value>;

/// The longest name of a server, which leaves room in a tool's full name for the tool's own.
const MAX_NAME: usize = 32;

pub(crate) struct Import {
    pub(crate) yaml: String,
    /// Each thing that was changed or left out.
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ImportError {
    #[error("it is not JSON: {error}{advice}")]
    Json { error: serde_json::Error, advice: &'static str },
    #[error("it is neither a JSON object nor TOML: line {line}: {cause}{advice}")]
    Toml { line: usize, cause: String, advice: &'static str },
    #[error(
        "it lists no server: give a client's file that has them, as under `mcpServers`, `servers` or `mcp_servers`"
    )]
    NoServers,
    #[error("none of its servers can be mounted: {0}")]
    NoneUsable(String),
    #[error("the server `{name}` {reason}")]
    Server { name: String, reason: String },
}

/// A server that has the name of one of `toolsets` gets a note, since it joins that toolset.
pub(crate) fn import(text: &str, toolsets: HashSet<String>) -> Result<Import, ImportError> {
    let mut importer =
        Importer { yaml: "version: 1\n\nmcp_servers:\n".into(), toolsets, ..Importer::default() };
    let root = document::parse(text, &mut importer.notes)?;
    let servers = clients::servers(&root, &mut importer.notes);
    if servers.is_empty() {
        return Err(ImportError::NoServers);
    }
    // Several projects often have the same server.
    let mut seen = HashSet::new();
    for server in servers.iter().filter(|server| seen.insert((server.name, server.entry, server.is_off))) {
        importer.add(server).map_err(|reason| ImportError::Server { name: excerpt(server.name), reason })?;
    }
    let Importer { yaml, notes, values, names, .. } = importer;
    if names.is_empty() {
        return Err(ImportError::NoneUsable(notes.join("; ")));
    }
    let notes: IndexSet<_> = notes.into_iter().chain(values.notes).collect();
    Ok(Import { yaml, notes: notes.into_iter().collect() })
}

#[derive(Default)]
struct Importer {
    yaml: String,
    notes: Vec<String>,
    names: HashSet<String>,
    toolsets: HashSet<String>,
    values: ValueConverter,
}

impl Importer {
    fn add(&mut self, server: &Listed) -> Result<(), String> {
        let mut keys = clients::normalized(server.entry.as_object().ok_or("is not an object")?);
        let transports = ["type", "transport"].map(|key| keys.shift_remove(key).unwrap_or_default());
        let address = ADDRESS_KEYS.iter().find_map(|key| keys.shift_remove(*key));
        let address = address.map(|url| text_of(&url, "url")).transpose()?;
        let words = keys
            .shift_remove("command")
            .map(|program| words_of(&program, keys.shift_remove("args")))
            .transpose()?;
        if let Some(why) = obstacle(server.entry, words.as_deref(), address.as_deref(), &transports) {
            self.notes.push(format!("`{}` is left out, since {why}", excerpt(server.name)));
            return Ok(());
        }

        let name = self.name(server.name);
        self.values.placeholders = Placeholders { syntax: server.syntax, runs_elsewhere: address.is_some() };
        let mut lines = match (words, address) {
            (Some(words), None) => self.program(&name, &words, &mut keys)?,
            (None, Some(url)) => self.remote(&name, url.trim(), &mut keys)?,
            (Some(_), Some(_)) => return Err("has both a `command` and an address: remove one".into()),
            (None, None) => return Err("has neither a `command` nor a `url`".into()),
        };
        lines.extend(times(&mut keys));

        let is_sse = transports.iter().any(|transport| transport == "sse");
        if is_sse {
            self.notes.push(format!("`{name}` is disabled, since the old SSE transport is not spoken: give it the server's Streamable HTTP address"));
        }
        keys.shift_remove("source");
        let disabled = switch_at(&mut keys, "disabled")?;
        let enabled = switch_at(&mut keys, "enabled")?;
        if is_sse || server.is_off || disabled == Some(true) || enabled == Some(false) {
            lines.push("enabled: false".into());
        }
        if let Some(folder) = server.project {
            self.notes.push(format!("`{name}` is of the project `{folder}`: its relative paths start there"));
        }
        if !keys.is_empty() {
            self.notes.push(format!(
                "left out of `{name}`: {}; all its tools are offered unless a toolset says otherwise",
                list(keys.keys())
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
        if self.toolsets.contains(&name) {
            self.notes.push(format!(
                "`{name}` is also a built-in toolset, so to choose it offers the tools of both: rename the server to keep them apart"
            ));
        }
        name
    }

    fn program(&mut self, server: &str, words: &[String], keys: &mut Keys) -> Result<Vec<String>, String> {
        let folder = keys.shift_remove("cwd").map(|folder| text_of(&folder, "cwd")).transpose()?;
        let cwd =
            folder.as_ref().map(|folder| format!("cwd: {}", self.values.convert(server, "cwd", folder)));
        self.values.placeholders.runs_elsewhere = folder.is_some_and(|folder| !is_project_folder(&folder));

        if let [only] = words
            && only.contains(' ')
        {
            self.notes.push(format!(
                "the `command` of `{server}` is one word with spaces: if it is a command line, make it a list"
            ));
        }
        let mut converted = Vec::new();
        for (position, word) in words.iter().enumerate() {
            let option =
                words[..position].last().filter(|word| word.starts_with("--") && !word.contains(['=', ' ']));
            let label = option.cloned().unwrap_or_else(|| format!("argument {position}"));
            converted.push(self.values.convert(server, &label, word));
        }
        let mut env = self.mapping(server, "env", keys)?;
        // Codex names the variables that it passes on.
        for passed in keys
            .shift_remove("env_vars")
            .iter()
            .flat_map(|all| all.as_array().map_or(std::slice::from_ref(all), Vec::as_slice))
        {
            let named = passed.get("name").unwrap_or(passed);
            if let Some(name) = self.variable(server, "env_vars", named) {
                env.entry(name).or_insert_with(|| scalar(&format!("${{{name}}}")).into());
            }
        }
        let command = format!("command: [{}]", converted.join(", "));
        Ok([command].into_iter().chain(block("env", &env)).chain(cwd).collect())
    }

    fn remote(&mut self, server: &str, url: &str, keys: &mut Keys) -> Result<Vec<String>, String> {
        let url = format!("url: {}", self.values.convert(server, "url", url));
        let mut headers = self.mapping(server, "headers", keys)?;
        // Codex names the variables that hold the values of headers.
        for (header, named) in object_at(keys, "env_http_headers")? {
            if let Some(name) = self.variable(server, "env_http_headers", &named) {
                headers.insert(header, scalar(&format!("${{{name}}}")).into());
            }
        }
        let token = keys.shift_remove("bearer_token_env_var");
        if let Some(name) =
            token.as_ref().and_then(|named| self.variable(server, "bearer_token_env_var", named))
        {
            headers.insert("Authorization".into(), scalar(&format!("Bearer ${{{name}}}")).into());
        }
        Ok([url].into_iter().chain(block("headers", &headers)).collect())
    }

    /// Reads the name of a variable. People also paste the credential itself in its place.
    fn variable<'a>(&mut self, server: &str, key: &str, named: &'a Value) -> Option<&'a str> {
        let is_mixed_case =
            |name: &str| name != name.to_ascii_uppercase() && name.contains(|c: char| c.is_ascii_digit());
        let name = named
            .as_str()
            .filter(|name| variables::is_name(name) && !holds_known_key(name) && !is_mixed_case(name));
        if name.is_none() {
            self.notes.push(format!(
                "left out of `{server}`: a value of `{key}` that does not look like a variable's name"
            ));
        }
        name
    }

    /// Returns the entries of the object at `key`, with each value written as YAML.
    fn mapping(&mut self, server: &str, key: &str, keys: &mut Keys) -> Result<Keys, String> {
        let mut converted = Keys::new();
        for (name, value) in object_at(keys, key)? {
            if value.is_null() {
                self.notes.push(format!("left out of `{server}`: `{}`, which is null", excerpt(&name)));
            } else if name.is_empty() || name.contains(['=', ' ', '\0']) {
                self.notes
                    .push(format!("left out of `{server}`: an entry of `{key}` that has no valid name"));
            } else {
                let value = self.values.convert(server, &name, &text_of(&value, &name)?);
                converted.insert(name, value.into());
            }
        }
        Ok(converted)
    }
}

/// Says why an entry that its client can use cannot be mounted.
fn obstacle(
    entry: &Value,
    words: Option<&[String]>,
    address: Option<&str>,
    transports: &[Value],
) -> Option<&'static str> {
    let address = address.map(|url| url.trim().to_ascii_lowercase());
    let starts_with =
        |starts: &[&str]| address.as_ref().map(|url| starts.iter().any(|start| url.starts_with(start)));
    let is_unsplit = |program: &String| program.contains(' ') && !program.contains(['/', '$']);
    let is_provided = || {
        ["settings", "source", "enabled", "disabled"].iter().any(|key| entry.get(key).is_some())
            || entry["type"] == "sdk"
    };
    if transports.iter().any(|transport| transport == "ws" || transport == "websocket")
        || starts_with(&["ws:", "wss:"]) == Some(true)
    {
        Some("WebSocket is not spoken: add it with its Streamable HTTP address")
    } else if starts_with(&["http://", "https://", "$", "{env:", "{file:"]) == Some(false) {
        Some("its address does not start with `https://` or `http://`")
    } else if words.and_then(<[_]>::first).is_some_and(is_unsplit) {
        Some("its `command` needs a shell or Windows: add it with each argument as an item of a list")
    } else if words.is_none() && address.is_none() && entry["command"] != "" && is_provided() {
        Some("an extension or another file says how to start it")
    } else {
        None
    }
}

/// The program and its arguments. opencode has them all in `command`.
fn words_of(program: &Value, args: Option<Value>) -> Result<Vec<String>, String> {
    let texts =
        |items: &[Value], key| items.iter().map(|word| text_of(word, key)).collect::<Result<Vec<_>, _>>();
    let args = match &args {
        Some(args) => texts(args.as_array().ok_or("has `args` that are not a list")?, "args")?,
        None => Vec::new(),
    };
    let words = match program {
        Value::Array(words) => texts(words, "command")?,
        _ => {
            // Some clients split a command line. A path may have spaces of its own.
            let line = text_of(program, "command")?;
            let first = line.split_whitespace().next().unwrap_or("/");
            let is_line = !first.contains(['/', '\\'])
                && !line.contains(['"', '\''])
                && (args.is_empty() || !line.contains('/'));
            if is_line { line.split_whitespace().map(str::to_owned).collect() } else { vec![line] }
        }
    };
    Ok([words, args].concat())
}

fn times(keys: &mut Keys) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for (theirs, ours, unit) in TIMES {
        let time = keys.get(theirs).and_then(|time| text_of(time, theirs).ok()?.parse::<f64>().ok());
        let milliseconds = time.map_or(0, |time| (time * unit) as u32);
        if milliseconds > 0 && !lines.iter().any(|line| line.starts_with(ours)) {
            keys.shift_remove(theirs);
            lines.push(match milliseconds % 1000 {
                0 => format!("{ours}: {}s", milliseconds / 1000),
                _ => format!("{ours}: {milliseconds}ms"),
            });
        }
    }
    lines
}

/// Reads `true` or `false`, in quotes too. Any other value is refused, since a guess could turn a server on.
fn switch_at(keys: &mut Keys, key: &str) -> Result<Option<bool>, String> {
    let read = |value: Value| {
        let word = text_of(&value, key)?.trim().to_ascii_lowercase();
        word.parse().map_err(|_| format!("has `{key}` that is neither `true` nor `false`"))
    };
    keys.shift_remove(key).map(read).transpose()
}

fn object_at(keys: &mut Keys, key: &str) -> Result<Keys, String> {
    match keys.shift_remove(key) {
        None => Ok(Keys::new()),
        Some(Value::Object(entries)) => Ok(entries),
        Some(_) => Err(format!("has `{key}` that is not an object")),
    }
}

/// The lines of a mapping whose values are YAML already.
fn block(key: &str, entries: &Keys) -> impl Iterator<Item = String> {
    let lines = entries
        .iter()
        .map(|(name, value)| format!("  {}: {}", scalar(name), value.as_str().unwrap_or_default()));
    (!entries.is_empty()).then(|| format!("{key}:")).into_iter().chain(lines)
}

fn text_of(value: &Value, key: &str) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("has something other than text in `{}`", excerpt(key))),
    }
}
