//! A document, with the files that it refers to. None is ever fetched, and none lies outside the document's folder.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Broken;
use super::tree::{Children, Node};
use crate::Code;
use crate::engine::ext::inspect::Origin;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::text_file::Unreadable;
use crate::engine::ext::{start_of, yaml};
use crate::sys::json::{object, pointer};
use crate::sys::text::show::excerpt;

/// The most that a document may be, with all the files that it refers to.
pub(crate) const MAX_MIB: u64 = 64;
const MAX_FILES: usize = 10_000;

/// How many references may lead from one to the next, with nothing between them.
const MAX_HOPS: usize = 32;

/// The pointer of the entry's key that names the document.
pub(super) const KEY: &str = "/openapi";

/// Reads a file of at most so many mebibytes, if there is one.
pub(super) type Read<'a> = dyn FnMut(&Path, u64) -> Result<Option<String>, Unreadable> + 'a;

pub(super) struct Document {
    /// Whether it is of version 2.0, which has its own way to give a body and a server.
    pub(super) is_swagger: bool,
    root: File,
    /// The files that are referred to, by their paths from the document's folder, or why one cannot be used.
    others: IndexMap<String, Result<File, String>>,
}

pub(super) struct File {
    /// Its path from the document's folder.
    pub(super) name: String,
    /// Its path as a message shows it.
    shown: Arc<str>,
    /// Its JSON. That of a YAML file has each key on the line that it was written on.
    text: String,
    is_yaml: bool,
    root: Node,
    /// Where each line ends, once a message has needed that.
    line_ends: OnceLock<Vec<usize>>,
}

impl Document {
    /// Makes the document whose file is at `path` and has `text`.
    pub(super) fn new(path: &Path, text: String, read: &mut Read<'_>) -> Result<Self, Flaw> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let root = File::parse(name, path, text, Node::of_document)?;
        let mut document = Self { is_swagger: false, root, others: IndexMap::new() };
        document.is_swagger = document.check_version()?;
        document.read_others(path, read)?;
        Ok(document)
    }

    /// Tells whether the document is of version 2.0.
    fn check_version(&self) -> Result<bool, Flaw> {
        let root = self.root();
        let wrong = |at: At<'_>, code, message: &str, help: &str| {
            Flaw::error(code, KEY, message, help).in_file(at.origin())
        };
        let Some(stated) = root.get("openapi").or(root.get("swagger")) else {
            let help = "name the file that has `openapi: 3.…` or `swagger: \"2.0\"` at its top";
            return Err(wrong(root, Code::InvalidValue, "this is not an OpenAPI document", help));
        };
        let version = stated.text().unwrap_or_default();
        let mut numbers = version.split('.');
        match (numbers.next(), numbers.next()) {
            (Some("2"), None | Some("0")) => Ok(true),
            (Some("3"), None | Some("0" | "1")) => Ok(false),
            _ => {
                let message =
                    format!("OpenAPI 2.0, 3.0 and 3.1 can be read, and this is `{}`", excerpt(&version));
                Err(wrong(stated, Code::Version, &message, "have it written as one of those"))
            }
        }
    }

    /// Reads every file that is referred to now, so that all are guarded and watched, and are of one moment.
    fn read_others(&mut self, path: &Path, read: &mut Read<'_>) -> Result<(), Flaw> {
        let folder = path.parent().unwrap_or(path);
        let mut size = self.root.text.len();
        let mut pending = self.root.referred_files();
        while let Some(name) = pending.pop() {
            if name == self.root.name || self.others.contains_key(&name) {
                continue;
            }
            let file = File::beside(&name, folder, read);
            size += file.as_ref().map_or(0, |file| file.text.len());
            if size as u64 > MAX_MIB << 20 || self.others.len() == MAX_FILES {
                let message =
                    format!("with the files that it refers to, it has over {MAX_MIB} MiB or 10,000 files");
                return Err(Flaw::error(Code::TooLarge, KEY, message, "split it into several APIs")
                    .in_file(start_of(path)));
            }
            pending.extend(file.iter().flat_map(File::referred_files));
            self.others.insert(name, file);
        }
        Ok(())
    }

    pub(super) fn root(&self) -> At<'_> {
        At { document: self, file: &self.root, node: &self.root.root }
    }

    /// Finds the value at `pointer` in the file `name`.
    pub(super) fn find(&self, Address { name, pointer }: &Address) -> Result<At<'_>, String> {
        let file = match self.others.get(name) {
            _ if *name == self.root.name => &self.root,
            Some(file) => file.as_ref().map_err(String::clone)?,
            None => return Err("leads to a file that no `$ref` names".to_owned()),
        };
        let mut at = At { document: self, file, node: &file.root };
        for step in pointer::steps(pointer) {
            let item = || at.items().nth(pointer::index(&step)?);
            at = at
                .get(&step)
                .or_else(item)
                .ok_or_else(|| format!("leads nowhere: there is no `{}`", excerpt(&step)))?;
        }
        Ok(at)
    }
}

/// Where a reference leads.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Address {
    /// The path of a file, from the document's folder.
    pub(super) name: String,
    pub(super) pointer: String,
}

impl File {
    fn parse(
        name: String,
        path: &Path,
        text: String,
        index: fn(&str) -> serde_json::Result<Node>,
    ) -> Result<Self, Flaw> {
        let shown = shown(path);
        let is_json = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "yaml" || ending == "yml" => false,
            _ => text.trim_start().starts_with('{'),
        };
        let text = if is_json {
            text
        } else {
            yaml::as_json(&text, &shown).map_err(|flaw| {
                let origin = Origin { file: Arc::clone(&shown), line: flaw.line(), column: flaw.column() };
                Flaw::error(flaw.code(), KEY, flaw.message(), flaw.help()).in_file(origin)
            })?
        };
        let root = index(&text).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            let (message, help) = match error {
                _ if text.trim().is_empty() => ("the file is empty".to_owned(), "save the document there"),
                _ if error.is_eof() => {
                    (format!("the file ends too soon: {cause}"), "copy or download it again")
                }
                _ if error.is_data() => (cause.to_owned(), "join the two, or remove one"),
                _ => (
                    format!("this is not valid JSON: {cause}"),
                    "correct it; JSON has no comments, and no comma at an end",
                ),
            };
            let narrow = |number: usize| u32::try_from(number.max(1)).unwrap_or(u32::MAX);
            let origin = Origin {
                file: Arc::clone(&shown),
                line: narrow(error.line()),
                column: narrow(error.column()),
            };
            Flaw::error(Code::Syntax, KEY, message, help).in_file(origin)
        })?;
        Ok(Self { name, shown, text, is_yaml: !is_json, root, line_ends: OnceLock::new() })
    }

    /// Reads the file `name` in `folder`. The error has words that follow a reference to it.
    fn beside(name: &str, folder: &Path, read: &mut Read<'_>) -> Result<Self, String> {
        let path = folder.join(name);
        if let (Ok(real), Ok(inside)) = (path.canonicalize(), folder.join(".").canonicalize())
            && !real.starts_with(inside)
        {
            return Err("leads, by a link, out of the document's folder".to_owned());
        }
        let text = read(&path, MAX_MIB)
            .map_err(|(_, cause, _)| format!("leads to a file that cannot be used: {cause}"))?;
        let text = text.ok_or_else(|| format!("leads to `{}`, and there is no such file", shown(&path)))?;
        Self::parse(name.to_owned(), &path, text, Node::of_part).map_err(|flaw| {
            let place = flaw.place().map(ToString::to_string).unwrap_or_default();
            format!("leads to a file that cannot be read: at {place}, {}", flaw.message)
        })
    }

    /// Lists the other files that any `$ref` in the text names.
    fn referred_files(&self) -> Vec<String> {
        const KEYWORD: &str = "\"$ref\"";
        let name = |at: usize| {
            let value = self.text[at + KEYWORD.len()..].trim_start().strip_prefix(':')?.trim_start();
            let value = Some(value).filter(|value| value.starts_with('"') && !value.starts_with("\"#"))?;
            let reference: String = serde_json::Deserializer::from_str(value).into_iter().next()?.ok()?;
            self.address(&reference).ok().map(|address| address.name)
        };
        memchr::memmem::find_iter(self.text.as_bytes(), KEYWORD).filter_map(name).collect()
    }

    /// Works out where a `reference` in this file leads. The error has words that follow the reference.
    pub(super) fn address(&self, reference: &str) -> Result<Address, String> {
        let (path, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let [path, pointer] = [path, fragment].map(|text| percent_decode_str(text).decode_utf8_lossy());
        if path.contains(':') || path.starts_with("//") {
            return Err(
                "is an address, and none is ever fetched: save that file beside the document".to_owned()
            );
        }
        if !pointer.is_empty() && !pointer.starts_with('/') {
            return Err("is not a JSON pointer: write one such as `#/components/schemas/Pet`".to_owned());
        }
        let mut steps: Vec<_> = self.name.split('/').collect();
        if !path.is_empty() {
            steps.pop();
        }
        let outside = || "leads out of the document's folder: move that file into it".to_owned();
        for step in path.split('/').filter(|step| !["", "."].contains(step)) {
            match step {
                _ if path.starts_with('/') => return Err(outside()),
                ".." => _ = steps.pop().ok_or_else(outside)?,
                _ => steps.push(step),
            }
        }
        Ok(Address { name: steps.join("/"), pointer: pointer.into_owned() })
    }

    fn origin(&self, offset: usize) -> Origin {
        let ends = self.line_ends.get_or_init(|| memchr::memchr_iter(b'\n', self.text.as_bytes()).collect());
        let line = ends.partition_point(|end| *end < offset);
        let start = line.checked_sub(1).map_or(0, |before| ends[before] + 1);
        let column = if self.is_yaml { 0 } else { offset - start };
        let [line, column] = [line, column].map(|count| u32::try_from(count + 1).unwrap_or(u32::MAX));
        Origin { file: Arc::clone(&self.shown), line, column }
    }
}

/// Returns `path` from the current folder, if it lies there.
fn shown(path: &Path) -> Arc<str> {
    let here = std::env::current_dir().unwrap_or_default();
    start_of(path.strip_prefix(here).unwrap_or(path)).file
}

/// Says what has usually happened to a `$ref` that has no text.
pub(super) const EMPTY_REFERENCE: &str =
    "a `$ref` here is empty: in YAML, one that starts with `#` needs quotes";

/// One value of a document.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    pub(super) document: &'a Document,
    pub(super) file: &'a File,
    node: &'a Node,
}

impl<'a> At<'a> {
    fn children(self) -> &'a Children {
        self.node.children(&self.file.text)
    }

    /// Returns the value's JSON.
    pub(super) fn written(self) -> &'a str {
        &self.file.text[self.node.span.clone()]
    }

    /// Returns a number that no other value of the document has.
    pub(super) fn identity(self) -> usize {
        std::ptr::from_ref(self.node).addr()
    }

    pub(super) fn is_mapping(self) -> bool {
        matches!(self.children(), Children::Fields(_))
    }

    /// Returns the value of `key`, unless that is absent or null.
    pub(super) fn get(self, key: &str) -> Option<Self> {
        let Children::Fields(fields) = self.children() else { return None };
        Some(Self { node: fields.get(key)?, ..self }).filter(|inner| inner.written() != "null")
    }

    pub(super) fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let fields = if let Children::Fields(fields) = self.children() { Some(fields) } else { None };
        fields.into_iter().flatten().map(move |(key, node)| (&**key, Self { node, ..self }))
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let items = if let Children::Items(items) = self.children() { &items[..] } else { &[] };
        items.iter().map(move |node| Self { node, ..self })
    }

    /// Returns a string's text, or a number as it is written: YAML makes one of `2.0`, and of the id `404`.
    pub(super) fn text(self) -> Option<String> {
        let written = self.written();
        if written.starts_with(|c: char| c.is_ascii_digit()) {
            return Some(written.to_owned());
        }
        serde_json::from_str(written)
            .ok()
            .or_else(|| object::text(serde_json::from_str::<&RawValue>(written).ok()?))
    }

    pub(super) fn text_of(self, key: &str) -> Option<String> {
        self.get(key)?.text()
    }

    /// Lists the strings of the array under `key`.
    pub(super) fn texts_of(self, key: &str) -> impl Iterator<Item = String> + use<'a> {
        self.get(key).into_iter().flat_map(Self::items).filter_map(Self::text)
    }

    pub(super) fn flag(self, key: &str) -> Option<bool> {
        // Many documents are written for YAML 1.1, which has more words for these.
        match self.get(key)?.written().trim_matches('"') {
            "true" | "True" | "yes" | "Yes" => Some(true),
            "false" | "False" | "no" | "No" => Some(false),
            _ => None,
        }
    }

    pub(super) fn value(self) -> Result<Value, Broken> {
        serde_json::from_str(self.written()).map_err(|error| {
            let cause = error.to_string();
            self.broken(format!(
                "this cannot be read as a schema: {}",
                cause.split(" at line ").next().unwrap_or_default()
            ))
        })
    }

    pub(super) fn origin(self) -> Origin {
        self.file.origin(self.node.span.start)
    }

    pub(super) fn broken(self, why: impl Into<String>) -> Broken {
        Broken { origin: self.origin(), why: why.into() }
    }

    /// Finds where a `reference` inside this value leads.
    pub(super) fn follow(self, reference: &str) -> Result<(Address, Self), Broken> {
        let address = self.file.address(reference);
        let found = address.and_then(|address| self.document.find(&address).map(|target| (address, target)));
        found.map_err(|why| {
            let inside = self.written().find(&format!("\"{reference}\"")).unwrap_or_default();
            let origin = self.file.origin(self.node.span.start + inside);
            Broken { origin, why: format!("the reference `{}` {why}", excerpt(reference)) }
        })
    }

    /// Returns the mapping that this is, or that its `$ref` leads to.
    pub(super) fn resolved(self, what: &str) -> Result<Self, Broken> {
        let mut at = self;
        for _ in 0..MAX_HOPS {
            match at.get("$ref").and_then(|reference| Some((reference, reference.text()?))) {
                Some((reference, text)) => at = reference.follow(&text)?.1,
                None if at.fields().any(|(key, _)| key == "$ref") => return Err(at.broken(EMPTY_REFERENCE)),
                None if at.is_mapping() => return Ok(at),
                None => return Err(at.broken(format!("{what} is not a mapping"))),
            }
        }
        Err(self.broken(format!("{what} refers only to itself")))
    }
}
