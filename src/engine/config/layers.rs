//! Lays one file's tree over those before it.

use super::canonical::flow;
use super::node::{Entries, Kind, Node};
use super::sources::{SIGNATURE_KEYS, holds_sources};
use super::{Code, Diagnostic, policy, variables};
use crate::engine::args::Guide;
use crate::engine::ext::source::ToolKeys;
use crate::engine::tool::Pack;
use crate::sys::text::name::nearest;
use crate::sys::text::show::excerpt;

/// Whether a later file adds to the list at `path`, where it would otherwise replace it.
pub(super) fn adds_up(path: &[&str]) -> bool {
    match path {
        ["commands", "ask" | "deny"] | ["secrets", "add" | "ignore"] | ["toolsets", _, "exclude"] => true,
        [section, _, "exclude"] => holds_sources(section),
        _ => policy_path(path).is_some_and(policy::adds_up),
    }
}

/// The part of `path` from a policy key on, if it leads into an entry that has those.
fn policy_path<'p, 'k>(path: &'p [&'k str]) -> Option<&'p [&'k str]> {
    match path {
        ["defaults", inner @ ..] => Some(inner),
        [section, _, inner @ ..] if holds_sources(section) => Some(inner),
        _ => None,
    }
}

/// Removes the last key of `path` from `base`, and says whether it was there. The lists under it that add up
/// stay, unless the tools that they guard go too.
fn remove(base: &mut Entries, path: &[&str]) -> bool {
    let Some((_, node)) = path.last().and_then(|key| base.get_mut(*key)) else { return false };
    if adds_up(path) && !matches!(path, ["secrets", "ignore"] | ["toolsets", _, "exclude"]) {
        return true;
    }
    let inner = node.entries_mut().filter(|inner| match path {
        ["tools", _] => {
            !inner.contains_key("from") && !ToolKeys::all().any(|kind| inner.contains_key(kind.key))
        }
        [section, _] => !holds_sources(section),
        _ => true,
    });
    let is_kept = inner.is_some_and(|inner| {
        for key in inner.keys().cloned().collect::<Vec<_>>() {
            remove(inner, &[path, &[&key]].concat());
        }
        !inner.is_empty()
    });
    if let Some(key) = path.last().filter(|_| !is_kept) {
        base.shift_remove(*key);
    }
    true
}

/// Merges `layer` into `base`, key by key. `path` is the keys that lead to both.
pub(super) fn merge(
    base: &mut Entries,
    layer: Entries,
    guide: Guide<'_>,
    path: &mut Vec<String>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    for (key, (place, node)) in layer {
        let at: Vec<_> = path.iter().map(String::as_str).chain([key.as_str()]).collect();
        let adds_up = adds_up(&at);
        let is_toolset = matches!(at[..], ["toolsets", _]);
        let is_entry = is_toolset || matches!(at[..], [first, _] if first == "hooks" || holds_sources(first));
        // An unknown key is kept as it is, whatever its value, to be reported with the rest.
        let Some(inner) = guide.key(&key) else {
            base.insert(key, (place, node));
            continue;
        };
        if node.is_null() && matches!(policy_path(&at), Some(["arguments", _, "value"])) {
            let help = "give it a value; to undo an earlier file's pin, set the whole parameter to `null`";
            diagnostics.push(Diagnostic::error(
                Code::InvalidValue,
                place,
                "a pinned value cannot be null",
                help,
            ));
            continue;
        }
        // A section whose lines are all commented out says nothing, and must not remove anything.
        if node.text() == Some("") && node.is_null() && !guide.is_free() && !is_entry {
            continue;
        }
        if node.text() == Some("") && node.is_null() && is_entry {
            let message = format!("`{}` has nothing under it", excerpt(&key));
            let help =
                "give it some keys, such as `enabled: false` for a tool; `null` removes an earlier entry";
            diagnostics.push(Diagnostic::error(Code::InvalidValue, place, message, help));
            continue;
        }
        if node.is_null() {
            // A later layer must not be able to drop what an earlier one forbids.
            let was_there = remove(base, &at) || adds_up;
            match at[..] {
                _ if was_there => {}
                _ if is_entry => {
                    // Each search passes over every name, so only the first mistakes get one.
                    let known = base.keys().map(String::as_str).take_while(|_| diagnostics.len() < 200);
                    let help = match (nearest(&key, known), at[0]) {
                        (Some(near), _) => format!("did you mean `{near}`?"),
                        (None, "tools") => "to withhold a tool, give it `enabled: false`".to_owned(),
                        (None, _) => "give it some keys, or remove the line".to_owned(),
                    };
                    let key = excerpt(&key);
                    let message =
                        format!("`{key}` is null, which removes an earlier entry, and there is none");
                    diagnostics.push(Diagnostic::error(Code::InvalidValue, place, message, help));
                }
                // Inside a schema, a body or settings, null is a value like any other.
                _ if guide.is_free()
                    || inner.is_free() && at.iter().take(4).any(|key| *key == "settings") =>
                {
                    drop(base.insert(key, (place, node)))
                }
                _ => {}
            }
            continue;
        }

        let (_, old) =
            base.entry(key.clone()).or_insert_with(|| (place.clone(), Node::empty(node.origin.clone())));
        match (&mut old.kind, node.kind) {
            (Kind::List(earlier), Kind::List(mut more)) if adds_up => {
                more.retain(|item| !earlier.iter().any(|known| is_same(known, item)));
                earlier.append(&mut more);
            }
            (kind, Kind::Map(entries)) => {
                match kind {
                    // A toolset is defined anew, but what was kept out of it stays out.
                    Kind::Map(earlier) if is_toolset => {
                        earlier.retain(|key, _| key == "exclude");
                        old.origin = node.origin;
                        base[&key].0 = place;
                    }
                    Kind::Map(_) => {}
                    _ => base[&key] = (place, Node::empty(node.origin)),
                }
                if let Some(earlier) = base[&key].1.entries_mut() {
                    path.push(key);
                    earlier.reserve_exact(entries.len().saturating_sub(earlier.len()));
                    merge(earlier, *entries, inner, path, diagnostics);
                    path.pop();
                }
            }
            (_, kind) => base[&key] = (place, Node { origin: node.origin, kind }),
        }
    }
}

fn is_same(one: &Node, other: &Node) -> bool {
    one.text() == other.text() && (one.text().is_some() || flow(one) == flow(other))
}

/// Puts a file's `folder` into each `${config.dir}` that stands where variables are read.
pub(super) fn locate(root: &mut Node, folder: Option<&str>, diagnostics: &mut Vec<Diagnostic>) {
    for (key, (_, section)) in root.entries_mut().into_iter().flatten() {
        let entries = section.entries_mut().into_iter().flatten().map(|(_, (_, entry))| entry);
        match key.as_str() {
            "tools" => {
                for (key, (_, value)) in entries.filter_map(Node::entries_mut).flatten() {
                    if key != "description" && !SIGNATURE_KEYS.contains(&key.as_str()) {
                        locate_all(value, folder, diagnostics);
                    }
                }
            }
            "defaults" => {
                if let Some(arguments) = section.get_mut("arguments") {
                    locate_all(arguments, folder, diagnostics);
                }
            }
            key if ["hooks", "model"].contains(&key) || holds_sources(key) => {
                for entry in entries {
                    locate_all(entry, folder, diagnostics);
                }
            }
            _ => {}
        }
    }
}

fn locate_all(node: &mut Node, folder: Option<&str>, diagnostics: &mut Vec<Diagnostic>) {
    match &mut node.kind {
        Kind::Word(text) | Kind::Text(text) => match variables::with_folder(text, folder) {
            Ok(located) => *text = located,
            Err(message) => {
                let help = "write the path out, or put it in a variable";
                diagnostics.push(Diagnostic::error(
                    Code::InvalidTemplate,
                    node.origin.clone(),
                    message,
                    help,
                ));
            }
        },
        Kind::List(items) => items.iter_mut().for_each(|item| locate_all(item, folder, diagnostics)),
        Kind::Map(entries) => {
            entries.values_mut().for_each(|(_, value)| locate_all(value, folder, diagnostics))
        }
    }
}

/// Gives the names in a pack's own file the pack's prefix.
pub(super) fn rename(root: &mut Node, pack: &Pack, diagnostics: &mut Vec<Diagnostic>) {
    for key in ["default", "defaults"] {
        if let Some((place, _)) = root.entries_mut().and_then(|entries| entries.shift_remove(key)) {
            let message = format!("a pack cannot set `{key}`, which would reach the tools of every other");
            let help = "leave it to the application's own configuration";
            diagnostics.push(Diagnostic::error(Code::InvalidValue, place, message, help));
        }
    }
    if let Some(tools) = root.get_mut("tools").and_then(Node::entries_mut) {
        *tools = tools.drain(..).map(|(name, entry)| (pack.renamed(&name).to_string(), entry)).collect();
        for source in tools.values_mut().filter_map(|(_, entry)| entry.get_mut("from")) {
            if let Some(name) = source.text() {
                source.kind = Kind::Text(pack.renamed(name).to_string());
            }
        }
    }
    let rename_all = |list: Option<&mut Node>, rename: &dyn Fn(&str) -> String| {
        let Some(Node { kind: Kind::List(items), .. }) = list else { return };
        for item in items {
            item.kind = item.text().map_or_else(|| item.kind.clone(), |name| Kind::Text(rename(name)));
        }
    };
    let tool = |name: &str| pack.renamed(name).to_string();
    let toolset = |name: &str| pack.rehomed(name).to_string();
    let Some(toolsets) = root.get_mut("toolsets").and_then(Node::entries_mut) else { return };
    *toolsets = toolsets.drain(..).map(|(name, entry)| (toolset(&name), entry)).collect();
    let homes = pack.tools.iter().map(|tool| tool.unresolved.toolset.to_string());
    let sets: Vec<_> = toolsets.keys().cloned().chain(homes).collect();
    for (_, entry) in toolsets.values_mut() {
        rename_all(entry.get_mut("tools"), &tool);
        rename_all(entry.get_mut("includes"), &toolset);
        rename_all(entry.get_mut("exclude"), &|name| {
            if sets.contains(&toolset(name)) { toolset(name) } else { tool(name) }
        });
    }
}
