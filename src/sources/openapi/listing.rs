//! The operations of a document, with their names and their descriptions.

use foldhash::HashMap;

use super::Broken;
use super::document::{At, Document};
use super::tree::METHODS;
use crate::engine::ext::source::name_with_digest;
use crate::sys::text::name::is_legal;
use crate::sys::text::prose::{plain, sentences_within};

/// The most bytes of a tool's description. With a note after it, it is still within the 1,024 that some gateways take.
const MAX_DESCRIPTION: usize = 900;

/// How much of a description is looked at. Most of that may be markup.
const MAX_WRITTEN: usize = 4 * MAX_DESCRIPTION;

/// Stands for the methods of a path that cannot be read.
const ANY_METHOD: &str = "*";

/// Which operation is meant.
#[derive(Clone)]
pub(super) struct Route {
    /// This is in lower case.
    pub(super) method: &'static str,
    pub(super) path: String,
}

/// An operation, with the path that has it.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub(super) operation: At<'a>,
    pub(super) path: At<'a>,
}

pub(super) struct Listed<'a> {
    pub(super) route: Route,
    /// Its `operationId`, or else words from its route.
    pub(super) id: String,
    pub(super) located: Result<Located<'a>, Broken>,
}

impl Route {
    pub(super) fn locate<'a>(&self, document: &'a Document) -> Result<Located<'a>, Broken> {
        let root = document.root();
        let written = root.get("paths").and_then(|paths| paths.get(&self.path)).unwrap_or(root);
        // A path may have methods of its own beside a `$ref`.
        let path =
            if written.get(self.method).is_some() { written } else { written.resolved("this path")? };
        let operation = path.get(self.method).ok_or_else(|| {
            let method = spelt(path, self.method).unwrap_or(path);
            method.broken(format!("this method has to be written `{}`", self.method))
        })?;
        Ok(Located { operation: operation.resolved("this operation")?, path })
    }

    /// Whether the document has this operation. A path that just lacks the method is given no error, since to work
    /// out an error's line takes a pass over the file.
    pub(super) fn exists(&self, document: &Document) -> bool {
        let written = document.root().get("paths").and_then(|paths| paths.get(&self.path));
        written.is_some_and(|path| path.get(self.method).or(path.get("$ref")).is_some())
            && self.locate(document).is_ok()
    }

    pub(super) fn only_reads(&self) -> bool {
        matches!(self.method, "get" | "head")
    }

    fn words(&self) -> String {
        let words =
            self.path.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty());
        let method = Some(self.method).filter(|method| *method != ANY_METHOD);
        method.into_iter().chain(words).collect::<Vec<_>>().join("_")
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method.to_ascii_uppercase(), self.path)
    }
}

/// Finds the operation that `path` has for `method`, even under a key in the wrong letter case.
fn spelt<'a>(path: At<'a>, method: &str) -> Option<At<'a>> {
    path.fields().find(|(key, _)| key.eq_ignore_ascii_case(method)).and_then(|(key, _)| path.get(key))
}

/// Lists every operation, in the document's order. A path that cannot be read counts as one, so that it is missed.
pub(super) fn operations(document: &Document) -> Vec<Listed<'_>> {
    let mut all = Vec::new();
    let paths = document.root().get("paths").into_iter().flat_map(At::fields);
    for (path, written) in paths.filter(|(path, item)| !path.starts_with("x-") && item.written() != "null") {
        let resolved = written.resolved("this path");
        let has = |method: &&str| {
            [written].into_iter().chain(resolved.clone()).any(|item| spelt(item, method).is_some())
        };
        let unknown = resolved.is_err().then_some(ANY_METHOD);
        for method in METHODS.into_iter().filter(has).chain(unknown) {
            let route = Route { method, path: path.to_owned() };
            let located = route.locate(document);
            let id = located.as_ref().ok().and_then(|found| found.operation.text_of("operationId"));
            let id = id
                .filter(|id| id.contains(|c: char| c.is_ascii_alphanumeric()))
                .unwrap_or_else(|| route.words());
            all.push(Listed { route, id, located });
        }
    }
    all
}

/// Names the tool of each operation. A name depends on the whole document, and not on which operations are chosen.
pub(super) fn names(api: &str, all: &[Listed<'_>]) -> Vec<String> {
    let legal = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let plain =
        |listed: &Listed<'_>| api.chars().chain("__".chars()).chain(listed.id.chars().map(legal)).collect();
    let plain: Vec<String> = all.iter().map(plain).collect();
    let mut counts = HashMap::<&str, usize>::default();
    for name in &plain {
        *counts.entry(name).or_default() += 1;
    }
    let named = |(name, listed): (&String, &Listed<'_>)| match counts[name.as_str()] {
        1 if is_legal(name) => name.clone(),
        1 => name_with_digest(name, &listed.id),
        _ => name_with_digest(name, &listed.route.to_string()),
    };
    plain.iter().zip(all).map(named).collect()
}

impl Listed<'_> {
    pub(super) fn tags(&self) -> impl Iterator<Item = String> {
        self.located.iter().flat_map(|found| found.operation.texts_of("tags"))
    }

    /// Returns what a model is told that the operation does.
    pub(super) fn description(&self) -> String {
        let Ok(Located { operation, path }) = self.located else { return self.route.to_string() };
        let words = |at: At<'_>| {
            let [summary, more] = ["summary", "description"].map(|key| {
                let written = at.text_of(key).unwrap_or_default();
                plain(&written[..written.floor_char_boundary(MAX_WRITTEN)])
            });
            let summary = summary.trim_end_matches('.');
            match more.get(..summary.len()) {
                Some(start) if start.eq_ignore_ascii_case(summary) => more,
                _ => format!("{summary}. {more}"),
            }
        };
        let words = [operation, path].into_iter().map(words).find(|words| !words.is_empty());
        let words = words.unwrap_or_else(|| plain(&format!("Sends {}.", self.route)));
        let lead = if operation.flag("deprecated") == Some(true) { "Deprecated. " } else { "" };
        format!("{lead}{}", sentences_within(words.trim_end(), MAX_DESCRIPTION))
    }
}
