//! Expands a word as far as the text allows, and follows the commands inside it.

use std::path::{Path, PathBuf};

use super::losses::top_of;

use super::arg::{Arg, Kind, PLACEHOLDER, UNKNOWN, listed};
use super::paths::{MKTEMP_NAME, home};
use super::state::Folders;
use super::walk::{Input, Walker};
use super::word::{Extents, Part, Quoting, Word, assignment, name_length};

// Unquoted braces and commas are replaced by these characters until braces are expanded.
const OPEN: char = '\u{fdd0}';
const COMMA: char = '\u{fdd1}';
const CLOSE: char = '\u{fdd2}';
/// Where an unquoted value splits into words.
const SPLIT: char = '\u{fdd3}';

const MAX_ALTERNATIVES: usize = 256;

/// The most words that a range such as `{1..5}` is written out to.
const MAX_RANGE: u32 = 12;

impl Walker<'_> {
    /// The arguments that `word` becomes.
    pub(super) fn expand(&mut self, word: &Word) -> Vec<Arg> {
        let marked = self.marked(word, true);
        let has_quotes = word.parts.iter().any(|part| matches!(part, Part::Quoted(_)));
        let texts = alternatives(&marked.text).unwrap_or_else(|| vec![UNKNOWN.into()]);
        self.spend(texts.iter().map(String::len).sum());
        let fields =
            texts.iter().flat_map(|text| text.split(SPLIT)).filter(|text| has_quotes || !text.is_empty());
        let unmarked = |text: &str| text.replace(OPEN, "{").replace(COMMA, ",").replace(CLOSE, "}");
        fields.map(|text| marked.part(&unmarked(text))).collect()
    }

    /// The value of `word` where it is not split, as in an assignment.
    pub(super) fn value(&mut self, word: &Word) -> Arg {
        self.marked(word, false)
    }

    fn marked(&mut self, word: &Word, splits: bool) -> Arg {
        let mut arg = Arg::default();
        for (index, part) in word.parts.iter().enumerate() {
            let piece = match part {
                Part::Bare(text) => {
                    let text = if index == 0 { self.tilde(text) } else { text.clone() };
                    if splits { bare(&text) } else { Arg::new(text) }
                }
                Part::Quoted(text) => Arg::new(text),
                Part::Parameter { inside, is_quoted } => {
                    let mut value = self.parameter(inside);
                    value.kind = value.kind.max(Kind::Substituted);
                    if splits && !is_quoted { self.split(value) } else { value }
                }
                Part::Arithmetic(inside) => {
                    self.inner(inside);
                    Arg::new(PLACEHOLDER)
                }
                Part::Output(script) => {
                    self.in_child(|walker| walker.script(script));
                    let output = self.output_of(script);
                    Arg { kind: output.kind.max(Kind::Substituted), ..output }
                }
                Part::Process(script) => {
                    // `>(…)` reads what the command writes.
                    let outer =
                        std::mem::replace(&mut self.input, Input { is_piped: true, ..Input::default() });
                    self.in_child(|walker| walker.script(script));
                    self.input = outer;
                    Arg::new("/dev/fd/63")
                }
            };
            if arg.kind == Kind::Substituted && piece.text.contains('/') {
                arg.kind = Kind::Literal;
            }
            arg.kind = arg.kind.max(piece.kind);
            arg.text += if self.spend(piece.text.len()) { &piece.text } else { "" };
        }
        arg
    }

    fn tilde(&self, text: &str) -> String {
        let (before, path) = text.split_at(assignment(text).map_or(0, |(_, value)| text.len() - value.len()));
        let Some(path) = path.strip_prefix('~') else { return text.to_owned() };
        let (user, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let folder = match user {
            "" => self.state.get("HOME").unwrap_or_else(Arg::unknown).text,
            "+" => self.state.folders.as_arg().text,
            "-" => self.state.previous.as_arg().text,
            "root" => "/root".to_owned(),
            _ if home(self.workspace).ends_with(user) => home(self.workspace).to_string_lossy().into(),
            _ => format!("/home/{user}"),
        };
        format!("{before}{folder}{rest}")
    }

    fn split(&self, value: Arg) -> Arg {
        let Some(separators) = self.state.get("IFS").filter(|ifs| !ifs.has_unknown()) else {
            return Arg::unknown();
        };
        let kind = if has_wildcard(&value.text) { value.kind.max(Kind::Glob) } else { value.kind };
        let text = value.text.chars().map(|c| if separators.text.contains(c) { SPLIT } else { c }).collect();
        Arg { text, kind }
    }

    fn parameter(&mut self, inside: &str) -> Arg {
        if listed("$ ! ? # RANDOM SECONDS BASHPID PPID UID EPOCHSECONDS", inside) {
            return Arg::new(PLACEHOLDER);
        }
        let (name, operation) = inside.split_at(name_length(inside));
        let value = self.state.get(name).unwrap_or_else(Arg::unknown);
        if operation.is_empty() {
            return value;
        }
        if operation.ends_with("@P") || inside.starts_with([' ', '\t', '\n', '|']) {
            self.ask("runs text that is only known when it runs");
        }
        self.inner(operation);
        let falls_back = operation.trim_start_matches(':').starts_with(['-', '=', '?']);
        match operation.strip_prefix('%').map(|suffix| suffix.trim_start_matches('%')) {
            _ if falls_back && !value.text.is_empty() => value,
            Some(".*") => value.part(value.text.rsplit_once('.').map_or(&value.text, |(stem, _)| stem)),
            Some(suffix) if !suffix.contains(['*', '?', '[', '$', '`', '\\', '"', '\'']) => {
                value.part(value.text.strip_suffix(suffix).unwrap_or(&value.text))
            }
            _ => {
                if falls_back {
                    self.state.forget(name);
                }
                Arg::unknown()
            }
        }
    }

    /// Follows the substitutions inside `${…}` or `$((…))`.
    fn inner(&mut self, text: &str) {
        if text.contains("<(") || text.contains(">(") {
            self.nested(|walker| drop(walker.value(&Word::read(text, Quoting::Bare, 0, &Extents::new()))));
        }
        let word = Word::read(text, Quoting::Document, 0, &Extents::new());
        if word.is_ambiguous {
            self.ask("cannot be read with certainty as bash");
        }
        if self.spend(text.len()) {
            self.nested(|walker| drop(walker.value(&word)));
        }
    }

    /// A placeholder for what `script` prints, for the few commands whose output has a known shape.
    fn output_of(&self, script: &str) -> Arg {
        let words: Vec<_> = script.split_ascii_whitespace().take(8).collect();
        match words[..] {
            ["pgrep" | "pidof" | "ps" | "lsof", ..] => Arg { text: UNKNOWN.into(), kind: Kind::Found },
            _ if script.contains([';', '|', '&', '\n', '`', '(', '/']) => Arg::unknown(),
            ["pwd"] | ["pwd", "-P"] => self.state.folders.as_arg(),
            ["git", "rev-parse", "--show-toplevel"] => {
                let top = |folder: &PathBuf| top_of(folder).map(Path::to_owned);
                let tops = self.state.folders.0.iter().map(top).collect::<Option<_>>();
                Folders(tops.unwrap_or_default()).as_arg()
            }
            ["mktemp", ..] if !script.contains(['$', '~']) && !script.contains("..") => {
                Arg::new(self.workspace.temp.join(MKTEMP_NAME).to_string_lossy())
            }
            ["date" | "nproc" | "seq" | "hostname" | "uname" | "basename" | "uuidgen", ..]
            | ["git", "rev-parse", "--short", ..] => Arg::new(PLACEHOLDER),
            _ => Arg::unknown(),
        }
    }
}

pub(super) fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

fn bare(text: &str) -> Arg {
    let mark = |c| match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        c => c,
    };
    let kind = if has_wildcard(text) { Kind::Glob } else { Kind::Literal };
    Arg { text: text.chars().map(mark).collect(), kind }
}

/// Expands braces, innermost first. A long range gives only a few of its words. Returns `None` if there are
/// too many.
fn alternatives(text: &str) -> Option<Vec<String>> {
    let mut done = Vec::new();
    let mut pending = vec![text.to_owned()];
    for _ in 0..if text.len() > 4096 { 8 } else { 2 * MAX_ALTERNATIVES } {
        let Some(text) = pending.pop() else { return Some(done) };
        let Some((before, after)) = text.split_once(CLOSE) else {
            done.push(text);
            continue;
        };
        let Some((before, inside)) = before.rsplit_once(OPEN) else {
            pending.push(format!("{before}}}{after}"));
            continue;
        };
        let choices: Vec<_> = match inside.split_once("..") {
            _ if inside.contains(COMMA) => {
                inside.split(COMMA).take(MAX_ALTERNATIVES + 1).map(str::to_owned).collect()
            }
            Some((from, to)) if !inside.contains('/') && !from.is_empty() => range(from, to),
            _ => Vec::new(),
        };
        match choices.len() {
            0 => pending.push(format!("{before}{{{inside}}}{after}")),
            count if count + pending.len() > MAX_ALTERNATIVES => return None,
            _ => pending.extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}"))),
        }
    }
    None
}

/// Returns the words of a short range of plain numbers. Any other range gives its two ends and a placeholder.
fn range(from: &str, to: &str) -> Vec<String> {
    let number = |text: &str| text.parse::<u32>().ok().filter(|number| number.to_string() == text);
    match number(from).zip(number(to)) {
        Some((from, to)) if from <= to && to - from < MAX_RANGE => {
            (from..=to).map(|n| n.to_string()).collect()
        }
        _ => [from, PLACEHOLDER, to].map(str::to_owned).into(),
    }
}
