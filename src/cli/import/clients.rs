//! Knows where each client lists its servers, and brings their entries to one shape.

use serde_json::{Map, Value};

use super::placeholders::Syntax;
use crate::sys::text::show::excerpt;

/// What the clients call a server's address. Gemini CLI prefers the first.
pub(super) const ADDRESS_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];

/// Where the clients keep their servers, and how they write a variable there.
const LISTS: [(&str, Syntax); 8] = [
    // Claude, Cursor, Gemini CLI and most others.
    ("/mcpServers", Syntax::Bare),
    // VS Code: in `mcp.json`, its settings, a workspace and a container. The second is also opencode 2's.
    ("/servers", Syntax::Braces),
    ("/mcp/servers", Syntax::Braces),
    ("/settings/mcp/servers", Syntax::Braces),
    ("/customizations/vscode/mcp/servers", Syntax::Braces),
    // Amp, Zed and Codex.
    ("/amp.mcpServers", Syntax::Braces),
    ("/context_servers", Syntax::Braces),
    ("/mcp_servers", Syntax::Literal),
];

/// Other clients' names for the keys of an entry.
const SYNONYMS: [(&str, &str); 2] = [("environment", "env"), ("http_headers", "headers")];

/// A server as a client's file has it.
pub(super) struct Listed<'a> {
    pub(super) name: &'a str,
    pub(super) entry: &'a Value,
    pub(super) syntax: Syntax,
    /// The folder of the one project that it is for.
    pub(super) project: Option<&'a str>,
    /// Whether a list outside its entry turns it off.
    pub(super) is_off: bool,
}

/// Finds every server of a file, wherever it stands.
pub(super) fn servers<'a>(root: &'a Value, notes: &mut Vec<String>) -> Vec<Listed<'a>> {
    let names =
        |list: &Value, name: &str| list.as_array().map(|names| names.iter().any(|known| known == name));
    let listed = |(name, entry): (&'a String, &'a Value), syntax| {
        let is_off = names(&root["mcp"]["excluded"], name) == Some(true)
            || names(&root["mcp"]["allowed"], name) == Some(false);
        Listed { name, entry, syntax, project: None, is_off }
    };
    let mut all = Vec::new();
    for (pointer, syntax) in LISTS {
        all.extend(entries(root.pointer(pointer)).map(|server| listed(server, syntax)));
    }
    // opencode 1 has its servers directly under `mcp`, where other clients have settings.
    let is_opencodes = |(_, entry): &(_, &Value)| is_server(entry) || entry["enabled"].is_boolean();
    all.extend(entries(root.get("mcp")).filter(is_opencodes).map(|server| listed(server, Syntax::Braces)));
    for (folder, project) in entries(root.get("projects")) {
        for (name, entry) in entries(project.get("mcpServers")) {
            let is_off = names(&project["disabledMcpServers"], name) == Some(true);
            all.push(Listed { name, entry, syntax: Syntax::Braces, project: Some(folder), is_off });
        }
    }
    if !all.is_empty() {
        return all;
    }
    if is_server(root) {
        let name = root["name"].as_str().unwrap_or("server");
        return vec![Listed { name, entry: root, syntax: Syntax::Bare, project: None, is_off: false }];
    }
    let (bare, others): (Vec<_>, Vec<_>) = entries(Some(root)).partition(|(_, entry)| is_server(entry));
    if !bare.is_empty() {
        notes.extend(
            others.iter().map(|(key, _)| format!("`{}` is left out, since it is no server", excerpt(key))),
        );
    }
    bare.into_iter().map(|server| listed(server, Syntax::Bare)).collect()
}

fn entries(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

fn is_server(entry: &Value) -> bool {
    let command = &entry["command"];
    command.is_string()
        || command.is_array()
        || command["path"].is_string()
        || ADDRESS_KEYS.iter().any(|key| entry[key].is_string())
}

/// Returns an entry with the usual names for its keys, and without its empty values.
pub(super) fn normalized(entry: &Map<String, Value>) -> Map<String, Value> {
    let mut entry = entry.clone();
    // An older Zed nests the program's `path`, `args` and `env` under `command`.
    if let Some(Value::Object(nested)) = entry.get("command").cloned() {
        entry.shift_remove("command");
        entry.extend(
            nested
                .into_iter()
                .map(|(key, value)| (if key == "path" { "command".into() } else { key }, value)),
        );
    }
    entry.retain(|_, value| !["null", "[]", "{}", "\"\""].contains(&&*value.to_string()));
    for (theirs, ours) in SYNONYMS {
        if !entry.contains_key(ours)
            && let Some(value) = entry.shift_remove(theirs)
        {
            entry.insert(ours.into(), value);
        }
    }
    entry
}
