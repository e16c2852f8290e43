//! One file, with all its layers merged: checks it, and says where anything in it is.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::node::{self, Node};
use super::picks::Picks;
use super::sources::SIGNATURE_KEYS;
use super::{Code, ConfigFile, Diagnostic, Flaw, layers, yaml};
use crate::engine::args::{Guide, Problem, StrictSchema};
use crate::engine::ext::source::ToolKeys;
use crate::engine::tool::Origin;
use crate::engine::tool::glue::signature::schema_to_read;
use crate::sys::json::number::is_rounded;
use crate::sys::json::pointer::{step, steps};
use crate::sys::text::show::excerpt;

/// The format of each file that this release reads.
const VERSION: u32 = 1;

pub(crate) struct Document {
    /// `None` for a file that is no layer of the configuration.
    file: Option<ConfigFile>,
    /// The top-level key that holds most of the file.
    main_key: &'static str,
    root: Node,
    schema: LazyLock<StrictSchema>,
    /// Whether the document holds nothing but this crate's own file, which this crate's tests have checked.
    /// Making the schema would be a third of a short command's work.
    is_ours: bool,
    /// The pointers of values that were wrong, and were left out so that the rest can be checked.
    dropped: std::collections::BTreeSet<String>,
    /// What the entries picked and omitted before each file was laid over them.
    earlier_picks: Vec<BTreeMap<String, Picks>>,
}

impl Document {
    pub(super) fn new<T: JsonSchema>(file: ConfigFile) -> Self {
        Self {
            file: Some(file),
            ..Self::empty::<T>(file.name().into(), file.name().trim_end_matches(".yaml"))
        }
    }

    fn empty<T: JsonSchema>(name: Arc<str>, main_key: &'static str) -> Self {
        Self {
            file: None,
            main_key,
            root: Node::empty(Origin { file: name, line: 1, column: 1 }),
            schema: LazyLock::<StrictSchema>::new(|| StrictSchema::new(&schema_to_read::<T>())),
            is_ours: true,
            dropped: Default::default(),
            earlier_picks: Vec::new(),
        }
    }

    /// Reads the `text` of a file that stands alone, and is called `name` in messages. What is wrong is reported and
    /// left out.
    pub(crate) fn read_alone<T: JsonSchema + DeserializeOwned + Default>(
        name: &Arc<str>,
        text: &str,
        main_key: &'static str,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> (Self, T) {
        let mut document = Self::empty::<T>(Arc::clone(name), main_key);
        let root = yaml::parse(text, name, diagnostics).ok().flatten();
        let is_added = root.is_some_and(|root| document.add(root, false, diagnostics).is_ok());
        let contents = if is_added { document.decode(diagnostics) } else { T::default() };
        (document, contents)
    }

    /// Whether the document holds nothing that has to be checked.
    pub(in crate::engine) fn is_ours(&self) -> bool {
        self.is_ours
    }

    /// Lays `layer` over what is there, unless it is not a file of this format at all.
    pub(super) fn add(
        &mut self,
        layer: Node,
        is_ours: bool,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<(), ()> {
        if let (version, _, true) = layer.follow("/version")
            && version.text().and_then(|text| text.parse::<f64>().ok()) != Some(VERSION.into())
        {
            let found = excerpt(version.text().unwrap_or("…"));
            let message = format!("this release reads version {VERSION}, not `{found}`");
            let help = "if a newer toolrack wrote this file, upgrade; otherwise write `version: 1`";
            diagnostics.push(Diagnostic::error(Code::Version, version.origin.clone(), message, help));
            return Err(());
        }
        self.earlier_picks.push(Picks::of_all(&self.root));
        let (node::Kind::Map(mut entries), Some(base)) = (layer.kind, self.root.entries_mut()) else {
            let help = format!("start it with keys such as `{}:`", self.main_key);
            let message = "the file is not a mapping";
            diagnostics.push(Diagnostic::error(Code::InvalidValue, layer.origin, message, help));
            return Err(());
        };
        // These are for anchors to be defined in, and for an editor.
        entries.retain(|key, _| !key.starts_with("x-") && key != "$schema" && key != "version");
        self.is_ours &= is_ours && base.is_empty();
        if self.is_ours {
            *base = *entries;
        } else {
            layers::merge(base, *entries, self.schema.guide(), &mut Vec::new(), diagnostics);
        }
        Ok(())
    }

    /// Reports every value that does not fit, and reads the rest.
    pub(super) fn decode<T: DeserializeOwned + Default>(&mut self, diagnostics: &mut Vec<Diagnostic>) -> T {
        let unchecked = self.is_ours.then(StrictSchema::anything);
        let schema = unchecked.as_ref().unwrap_or_else(|| &self.schema);
        let mut value = match self.file {
            Some(_) => self.root.value(schema.guide()),
            None => self.root.data(schema.guide()),
        };
        self.refuse_rounded_numbers(&value, diagnostics);
        let mut problems = schema.problems(&mut value);
        diagnostics.extend(
            problems.iter().map(|(pointer, problem)| self.diagnose(Code::InvalidValue, pointer, problem)),
        );
        // Leaving a value out can leave its parent without a key that it needs.
        while !problems.is_empty() {
            self.dropped.extend(problems.iter().filter_map(|(pointer, _)| leave_out(&mut value, pointer)));
            problems = schema.problems(&mut value);
        }
        serde_json::from_value(value).unwrap_or_else(|cause| {
            let message = cause.to_string();
            let help = "correct that value";
            diagnostics.push(Diagnostic::error(Code::InvalidValue, self.root.origin.clone(), message, help));
            T::default()
        })
    }

    /// Reports each word that has become another number in `value`, since a float does not hold all its digits.
    fn refuse_rounded_numbers(&self, value: &Value, diagnostics: &mut Vec<Diagnostic>) {
        if self.is_ours {
            return;
        }
        self.each_text(&mut |pointer, word| {
            if is_rounded(word)
                && let Some(Value::Number(read)) = value.pointer(pointer)
            {
                let message = format!("the number {} has more digits than are kept", excerpt(word));
                let help = format!("write `{read}` if that is near enough, or else use a string");
                diagnostics.push(Diagnostic::error(Code::InvalidValue, self.at(pointer), message, help));
            }
        });
    }

    /// Words a schema's problem with the value at `pointer`.
    pub(in crate::engine) fn diagnose(&self, code: Code, pointer: &str, problem: &Problem) -> Diagnostic {
        let steps: Vec<_> = steps(pointer).collect();
        let name =
            excerpt(steps.iter().rfind(|step| step.parse::<usize>().is_err()).map_or("", String::as_str));
        let usual = self.usual_mistake(pointer, &steps, problem).map(str::to_owned);
        let usual = usual.or_else(|| self.misplaced_key(&steps, problem));
        match problem {
            Problem::UnknownKey(way_out) => {
                let key = excerpt(steps.last().map_or("", String::as_str));
                let help = match (self.file, steps.len(), key.as_str()) {
                    (Some(ConfigFile::Tools), 1, "toolsets" | "default") => {
                        format!("`{key}` belongs in toolsets.yaml")
                    }
                    (Some(ConfigFile::Toolsets), 1, "tools" | "defaults") => {
                        format!("`{key}` belongs in tools.yaml, or under a toolset")
                    }
                    _ if key.starts_with('\u{a0}') => {
                        "indent with plain spaces: this line has no-break ones".to_owned()
                    }
                    _ => usual.unwrap_or_else(|| way_out.clone()),
                };
                let code = if code == Code::InvalidValue { Code::UnknownKey } else { code };
                Diagnostic::error(code, self.key(pointer), format!("unknown key `{key}`"), help)
            }
            Problem::Missing(wanted) => {
                let help = format!("add it, as {wanted}");
                Diagnostic::error(code, self.key(pointer), format!("`{name}` is missing"), help)
            }
            Problem::Wrong(why, near) => {
                let help = match near {
                    _ if let Some(usual) = usual => usual,
                    Some(near) => format!("did you mean `{near}`?"),
                    None if why.starts_with("expected an array") => {
                        "write a list in brackets, as in `[a, b]`".to_owned()
                    }
                    None if why.contains("a string") && why.ends_with("an object") => {
                        "put quotes around text that starts with `{` or holds `: `".to_owned()
                    }
                    None => "change it to a value of that kind".to_owned(),
                };
                Diagnostic::error(code, self.at(pointer), format!("`{name}`: {why}"), help)
            }
        }
    }

    /// The fix for a common slip whose problem, as the schema sees it, does not show the cause.
    fn usual_mistake(&self, pointer: &str, steps: &[String], problem: &Problem) -> Option<&'static str> {
        let is_unknown = matches!(problem, Problem::UnknownKey(_));
        let wants = |kind| matches!(problem, Problem::Wrong(why, _) if why.starts_with(kind));
        let is_schema = |tool| {
            let (kind, _, found) = self.root.follow(&format!("/tools/{}/parameters/type", step(tool)));
            found && kind.text() == Some("object")
        };
        let is_list =
            || wants("expected an object") && matches!(self.root.follow(pointer).0.kind, node::Kind::List(_));
        let is_on_parents_line = || {
            let parent = pointer.rsplit_once('/').unwrap_or_default().0;
            self.key(parent).line == self.key(pointer).line
        };
        Some(match steps.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["tools", tool, "parameters", ..] if is_schema(tool) => {
                "this is a JSON Schema: write `input_schema` in place of `parameters`"
            }
            ["tools", _, "parameters", .., "required"] if is_unknown => {
                "remove it: a parameter is required unless it has a `default` or `optional: true`"
            }
            ["tools", _, "output_schema" | "outputSchema" | "returns"] if is_unknown => {
                "remove it: a declared tool has no schema for its result, so say in `description` what it returns"
            }
            ["tools", _, "parameters"] | ["tools", _, "parameters", .., "properties"] if is_list() => {
                "write a mapping from each name to its keys, as in `{ id: { type: string } }`"
            }
            [.., "rules", _, "when", _] if wants("expected an object") => {
                "write constraints, as in `{ const: true }`, `{ enum: [a, b] }` or `{ minimum: 100 }`"
            }
            [.., "arguments", _] if wants("expected an object") => {
                "write `{ value: … }` to pin it, or constraints such as `{ maximum: 100 }`"
            }
            ["tests"] if self.file.is_none() && wants("expected an array") => {
                "start each test with `- name:`"
            }
            ["toolsets", _] if is_list() => "put the list under `tools`, as in `name: { tools: [a, b] }`",
            ["tools" | "toolsets" | "hooks"] if is_list() => {
                "write a mapping, in which each entry stands under its own name with no `-` before it"
            }
            ["tools", _, key] if wants("expected an array") => {
                ToolKeys::all().find(|kind| kind.key == key)?.help_for_list?
            }
            ["tools" | "toolsets", _] if wants("expected an object") => {
                "a key at this depth is a name, with its own keys under it; if this one belongs to the entry above, indent it further"
            }
            [_, .., key] if is_unknown && key.contains(' ') && is_on_parents_line() => {
                "between `{` and `}` a comma ends a value: put quotes around text that holds one"
            }
            _ => return None,
        })
    }

    /// The fix for a key of a declared tool that stands one level too high or too low.
    fn misplaced_key(&self, steps: &[String], problem: &Problem) -> Option<String> {
        let ([section, tool, rest @ ..], Problem::UnknownKey(_)) = (steps, problem) else { return None };
        let entry = self.schema.guide().key(section).filter(|_| section == "tools")?.key(tool)?;
        let is_written =
            |kind: &&ToolKeys| self.find(&format!("/tools/{}/{}", step(tool), kind.key)).is_some();
        let parent = ToolKeys::all().find(is_written)?.key;
        match rest {
            [key] if entry.key(parent)?.key(key).is_some() => {
                Some(format!("`{key}` belongs under `{parent}`: indent it further"))
            }
            [above, key] if above == parent && entry.key(key).is_some() => {
                Some(format!("`{key}` belongs beside `{parent}`, not under it"))
            }
            _ => None,
        }
    }

    /// Where the value at `pointer` is, or its key if it is more than a word, or else the nearest
    /// thing above it.
    pub(crate) fn at(&self, pointer: &str) -> Origin {
        match self.root.follow(pointer) {
            (node, _, true) if node.text().is_some_and(|text| !text.is_empty()) => node.origin.clone(),
            (_, key, _) => key.clone(),
        }
    }

    /// Where the key at `pointer` is, or else the nearest one above it.
    pub(crate) fn key(&self, pointer: &str) -> Origin {
        self.root.follow(pointer).1.clone()
    }

    /// Where the latest key of the mapping at `pointer` is. The mapping's own may be in an embedded file.
    pub(in crate::engine) fn last_key(&self, pointer: &str) -> Origin {
        self.key(&format!("{pointer}/{}", step(self.keys(pointer).last().unwrap_or_default())))
    }

    /// Where the key at `pointer` is, if some layer has it.
    pub(crate) fn find(&self, pointer: &str) -> Option<Origin> {
        let (_, key, found) = self.root.follow(pointer);
        found.then(|| key.clone())
    }

    /// The value at `pointer`, with its bare words read as `guide` wants them.
    pub(in crate::engine) fn value_as(&self, pointer: &str, guide: Guide<'_>) -> Option<Value> {
        let (node, _, found) = self.root.follow(pointer);
        found.then(|| node.value(guide))
    }

    /// What the entries at `pointers` picked and omitted after each file. The last is what they do now.
    pub(in crate::engine) fn picks(&self, pointers: &[String]) -> Vec<Vec<Picks>> {
        let earlier = self.earlier_picks.iter().map(|all| {
            pointers.iter().map(|pointer| all.get(pointer).cloned().unwrap_or_default()).collect()
        });
        let now = pointers.iter().map(|pointer| match self.root.follow(pointer) {
            (entry, _, true) => Picks::of(entry),
            _ => Picks::default(),
        });
        earlier.chain([now.collect()]).collect()
    }

    /// Gives a place to a flaw in the value at `pointer`.
    pub(crate) fn place(&self, pointer: &str, flaw: Flaw) -> Diagnostic {
        let pointer = format!("{pointer}{}", flaw.pointer);
        let origin = if flaw.is_on_key { self.key(&pointer) } else { self.at(&pointer) };
        flaw.at(origin)
    }

    /// Whether the value at `pointer` was wrong as a whole, and has been reported.
    pub(crate) fn is_dropped(&self, pointer: &str) -> bool {
        self.dropped.contains(pointer)
    }

    /// Whether the value at `pointer`, or a part of it, was wrong and has been reported.
    pub(crate) fn is_damaged(&self, pointer: &str) -> bool {
        let inside = format!("{pointer}/");
        self.is_dropped(pointer)
            || self.dropped.range(inside.clone()..).next().is_some_and(|next| next.starts_with(&inside))
    }

    /// The keys of the mapping at `pointer`, as they were written.
    pub(crate) fn keys(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let (node, _, found) = self.root.follow(pointer);
        node.entries().filter(|_| found).into_iter().flat_map(|entries| entries.keys()).map(String::as_str)
    }

    /// Visits every scalar, with its JSON pointer and with the name that says what it is: its key, the option before it
    /// in a command, or the parameter whose default it is.
    pub(crate) fn each_labelled_text(&self, visit: &mut dyn FnMut(&str, &str, &str)) {
        let mut option = String::new();
        self.each_text(&mut |pointer, text| {
            let (parent, last) = pointer.rsplit_once('/').unwrap_or_default();
            let is_schema = pointer.starts_with("/tools/")
                && pointer.split('/').nth(3).is_some_and(|key| SIGNATURE_KEYS.contains(&key));
            let label = match last {
                "default" if is_schema => parent.rsplit('/').next().unwrap_or_default(),
                _ if is_schema => "",
                "value" | "default" if parent.rsplit('/').nth(1) == Some("arguments") => {
                    parent.rsplit('/').next().unwrap_or_default()
                }
                // Whatever the header or the parameter is called, it holds a credential.
                "value" if parent.rsplit('/').nth(1) == Some("auth") => "token",
                // Many services take a key as the user, with no password or a fixed one.
                "user"
                    if parent.ends_with("/auth/basic")
                        && !self.holds_variable(&format!("{parent}/password")) =>
                {
                    if text.contains("${") {
                        "token"
                    } else {
                        "auth"
                    }
                }
                _ if last.parse::<usize>().is_ok() => &option,
                _ => last,
            };
            visit(pointer, label, text);
            option.clear();
            if text.starts_with("--") && !text.contains('=') {
                option.push_str(text);
            }
        });
    }

    fn holds_variable(&self, pointer: &str) -> bool {
        let (node, _, found) = self.root.follow(pointer);
        found && node.text().is_some_and(|text| text.contains("${"))
    }

    /// Visits every scalar, with its JSON pointer.
    pub(in crate::engine) fn each_text(&self, visit: &mut dyn FnMut(&str, &str)) {
        fn walk(node: &Node, pointer: &mut String, visit: &mut dyn FnMut(&str, &str)) {
            let length = pointer.len();
            let mut descend = |step: &str, inner: &Node, pointer: &mut String| {
                pointer.extend(["/", step]);
                walk(inner, pointer, visit);
                pointer.truncate(length);
            };
            match &node.kind {
                node::Kind::List(items) => {
                    for (index, item) in items.iter().enumerate() {
                        descend(&index.to_string(), item, pointer);
                    }
                }
                node::Kind::Map(entries) => {
                    for (key, (_, inner)) in entries.iter() {
                        descend(&step(key), inner, pointer);
                    }
                }
                node::Kind::Word(text) | node::Kind::Text(text) => visit(pointer, text),
            }
        }
        walk(&self.root, &mut String::new(), visit);
    }
}

/// Removes the innermost entry of a mapping on the way to `pointer`, and gives its pointer. An item
/// takes its whole list with it, so that no other item's position changes.
fn leave_out(value: &mut Value, pointer: &str) -> Option<String> {
    let mut end = pointer.len();
    loop {
        let (parent, _) = pointer[..end].rsplit_once('/')?;
        let key = steps(&pointer[parent.len()..end]).next()?;
        match value.pointer_mut(parent)? {
            Value::Object(entries) if entries.contains_key(&key) => {
                entries.swap_remove(&key);
                return Some(pointer[..end].to_owned());
            }
            _ => end = parent.len(),
        }
    }
}
