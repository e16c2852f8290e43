//! Reads a `.env` file. A value is taken as written: a `$` in a password is a `$`.
//!
//! The file usually belongs to the project and not to toolrack, and every library reads it a little differently.
//! So a line that cannot be read is passed over with a warning, and never stops a command.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::folder::DOTENV;
use super::{Code, Diagnostic, Folder, start_of, text};
use crate::engine::tool::{Origin, Severity};

/// What some `.env` files hold.
#[derive(Default)]
pub(in crate::engine) struct Dotenv {
    variables: Vec<(String, String, bool)>,
    /// What another reader would take from the malformed lines. It is never used, but may be a secret.
    pub(in crate::engine) guesses: Vec<(String, String)>,
}

impl Dotenv {
    /// The variables, weakest first, each with whether its folder is trusted.
    pub(in crate::engine) fn iter(&self) -> impl Iterator<Item = &(String, String, bool)> {
        self.variables.iter()
    }

    /// Every name and value that may have to be masked.
    pub(in crate::engine) fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        let guesses = self.guesses.iter().map(|(name, value)| (name, value));
        self.iter().map(|(name, value, _)| (name, value)).chain(guesses)
    }

    /// Adds a file that is no part of the configuration, so that nothing about it is reported.
    pub(in crate::engine) fn add_foreign(&mut self, path: &Path) {
        match text_of(path) {
            Ok(text) => self.add(&text, &DOTENV.into(), false, &mut Vec::new()),
            Err((code, ..)) => self.add_unreadable(path, code),
        }
    }

    /// A file in UTF-16 with no mark gives no variables, but a command can still print its secrets.
    fn add_unreadable(&mut self, path: &Path, code: Code) {
        if code == Code::Unreadable
            && let Ok(bytes) = std::fs::read(path)
        {
            self.guesses.extend(String::from_utf8_lossy(&bytes).replace('\0', "").lines().filter_map(guess));
        }
    }

    /// A message never quotes the file, which is full of secrets.
    fn add(&mut self, text: &str, file: &Arc<str>, is_trusted: bool, diagnostics: &mut Vec<Diagnostic>) {
        let mut rest = text;
        let mut line = 1;
        while !rest.is_empty() {
            let first = rest.split_inclusive('\n').next().unwrap_or_default();
            let mut length = first.len();
            if !first.trim().is_empty() && !first.trim_start().starts_with('#') {
                match assignment(rest, first) {
                    Ok((name, value, after)) => {
                        self.variables.push((name.to_owned(), value, is_trusted));
                        length = rest.len() - after.len();
                    }
                    Err((message, help)) => {
                        let origin = Origin { file: Arc::clone(file), line, column: 1 };
                        let message = format!("{message}, so it is passed over");
                        diagnostics.push(Diagnostic::warning(Code::Syntax, origin, message, help));
                        self.guesses.extend(guess(first));
                    }
                }
            }
            line += rest[..length].bytes().map(|byte| u32::from(byte == b'\n')).sum::<u32>();
            rest = &rest[length..];
        }
    }
}

/// Reads the `.env` of each folder. One that says anything is named in `texts`, without its text.
pub(super) fn read(
    folders: &[&Folder],
    texts: &mut BTreeMap<Arc<str>, Option<String>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Dotenv {
    let mut all = Dotenv::default();
    for folder in folders {
        let path = folder.file(DOTENV);
        let origin = start_of(&path);
        let text = text_of(&path).unwrap_or_else(|(code, message, help)| {
            all.add_unreadable(&path, code);
            // A file that was merely found may be written for another program.
            let severity = if folder.trusted { Severity::Error } else { Severity::Warning };
            diagnostics
                .push(Diagnostic { severity, ..Diagnostic::error(code, origin.clone(), message, help) });
            String::new()
        });
        all.add(&text, &origin.file, folder.trusted, diagnostics);
        if !text.trim().is_empty() {
            texts.insert(origin.file, None);
        }
    }
    all
}

/// The text at `path`, which is empty if there is none. A byte that is not UTF-8 spoils only its own line.
fn text_of(path: &Path) -> Result<String, text::Unreadable> {
    // A folder of that name is a Python environment, and a pipe is a password manager's.
    if path.metadata().is_ok_and(|file| !file.is_file()) {
        return Ok(String::new());
    }
    match text::read(path) {
        Err(problem @ (Code::Unreadable, ..)) => {
            let Ok(bytes) = std::fs::read(path) else { return Err(problem) };
            text::decode(String::from_utf8_lossy(&bytes).as_bytes()).map_err(|_| problem)
        }
        read => read.map(Option::unwrap_or_default),
    }
}

/// The name and the value that a malformed `line` seems to have.
fn guess(line: &str) -> Option<(String, String)> {
    let (before, value) = line.split_once(['=', ':'])?;
    let name = before.split_whitespace().next_back()?.to_owned();
    let value = value.trim().split(['"', '\'']).find(|piece| !piece.is_empty())?.to_owned();
    Some((name, value))
}

/// The name and the value that start on `line`, the first of `text`, and the text after them.
fn assignment<'a>(
    text: &'a str,
    line: &'a str,
) -> Result<(&'a str, String, &'a str), (&'static str, &'static str)> {
    let malformed = ("this line does not set a variable", "write `NAME=value`, or start a comment with `#`");
    let (before, value) = line.split_once('=').ok_or(malformed)?;
    let name = before.trim();
    let name =
        name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(name).trim_start();
    // No configuration can name `MY-VAR` or `db.password`, but other programs read them.
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
        return Err(malformed);
    }
    let start = text[before.len() + 1..].trim_start_matches([' ', '\t']);
    let (value, after) = match start.chars().next() {
        Some(quote @ ('"' | '\'' | '`')) => quoted(&start[1..], quote)?,
        _ if let Some((block, after)) = pasted_key(start) => (block.to_owned(), after),
        _ => {
            let comment = [" #", "\t#"].into_iter().filter_map(|comment| value.find(comment)).min();
            (value[..comment.unwrap_or(value.len())].trim().to_owned(), &text[line.len()..])
        }
    };
    if value.contains(char::REPLACEMENT_CHARACTER) {
        return Err(("this line is not UTF-8", "save the file as UTF-8"));
    }
    Ok((name, value, after))
}

/// A key of several lines that starts `text` with no quotes around it, and the text after its last line.
fn pasted_key(text: &str) -> Option<(&str, &str)> {
    let mut lines = text.split_inclusive('\n');
    let mut length =
        lines.next().filter(|first| first.starts_with("-----BEGIN") && !first.contains("-----END"))?.len();
    for line in lines.take_while(|line| !line.contains("-----BEGIN")) {
        length += line.len();
        if line.starts_with("-----END") {
            return Some((text[..length].trim_end(), &text[length..]));
        }
    }
    None
}

/// The value up to the closing `quote` in `text`, and the text after that line.
fn quoted(text: &str, quote: char) -> Result<(String, &str), (&'static str, &'static str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    let unclosed = ("a quote on this line is never closed", "close it");
    loop {
        match characters.next().ok_or(unclosed)? {
            end if end == quote => break,
            '\\' if quote == '"' => match characters.next().ok_or(unclosed)? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                't' => value.push('\t'),
                plain @ ('"' | '\\' | '$') => value.push(plain),
                other => value.extend(['\\', other]),
            },
            other => value.push(other),
        }
    }
    let (trailer, after) = characters.as_str().split_once('\n').unwrap_or((characters.as_str(), ""));
    if !trailer.trim().is_empty() && !trailer.trim_start().starts_with('#') {
        let help = "put the whole value in one pair of quotes";
        return Err(("text follows the closing quote of this value", help));
    }
    Ok((value, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<String>, Vec<u32>) {
        let mut diagnostics = Vec::new();
        let mut found = Dotenv::default();
        found.add(text, &".env".into(), true, &mut diagnostics);
        let lines = diagnostics.iter().map(Diagnostic::line).collect();
        (found.iter().map(|(name, value, _)| format!("{name}={value}")).collect(), lines)
    }

    #[test]
    fn export_quotes_and_comments_read_as_a_shell_user_expects() {
        let text = "# keys\n\nexport A=1 # one\n B = two words \nC='$x # \\n'\nD=\"a\\nb\n\\\"c\\\"\" # two lines\nE=p#$s\nexported=\n";
        let expected = ["A=1", "B=two words", "C=$x # \\n", "D=a\nb\n\"c\"", "E=p#$s", "exported="];
        assert_eq!(read(text), (expected.map(String::from).to_vec(), vec![]));
    }

    #[test]
    fn each_bad_line_is_reported_and_the_rest_is_still_read() {
        assert_eq!(
            read("A='x\ny'\nnonsense\nB=\"x\"y\nC=1\nD='open\n"),
            (vec!["A=x\ny".into(), "C=1".into()], vec![3, 4, 6])
        );
    }

    #[test]
    fn a_key_that_is_pasted_without_quotes_is_one_value() {
        let key = "K=-----BEGIN KEY-----\nYWJj\nZA==\n-----END KEY-----";
        assert_eq!(read(&format!("{key}\nMY-VAR=1\n")), (vec![key.into(), "MY-VAR=1".into()], vec![]));
    }
}
