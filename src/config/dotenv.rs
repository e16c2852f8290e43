//! Reads a `.env` file. A value is taken as written: a `$` in a password is a `$`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::folder::DOTENV;
use super::{Code, Diagnostic, Folder, start_of, text, variables};
use crate::tool::{Origin, Severity};

/// The variables of every `.env`, weakest first, each with whether its folder is trusted.
pub(crate) type Dotenv = Vec<(String, String, bool)>;

/// Reads the `.env` of each folder. One that says anything is named in `texts`, without its text.
pub(super) fn read(
    folders: &[&Folder],
    texts: &mut BTreeMap<Arc<str>, Option<String>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Dotenv {
    let mut all = Dotenv::new();
    for folder in folders {
        let path = folder.file(DOTENV);
        let origin = start_of(&path);
        // A folder of that name is a Python environment.
        let read = if path.is_dir() { Ok(None) } else { text::read(&path) };
        let mut problems = Vec::new();
        let text = read.map_err(|(code, message, help)| {
            problems.push(Diagnostic::error(code, origin.clone(), message, help))
        });
        let text = text.ok().flatten().unwrap_or_default();
        let variables = parse(&text, &origin.file, &mut problems);
        if !text.trim().is_empty() {
            texts.insert(origin.file, None);
        }
        // One that was merely found may be written for another program.
        let severity = if folder.trusted { Severity::Error } else { Severity::Warning };
        diagnostics.extend(problems.into_iter().map(|problem| Diagnostic { severity, ..problem }));
        all.extend(variables.into_iter().map(|(name, value)| (name, value, folder.trusted)));
    }
    all
}

/// The variables, in order. A message never quotes the file, which is full of secrets.
pub(super) fn parse(text: &str, file: &Arc<str>, diagnostics: &mut Vec<Diagnostic>) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let (mut rest, mut line) = (text, 1);
    while !rest.is_empty() {
        let first = rest.split_inclusive('\n').next().unwrap_or_default();
        let mut length = first.len();
        if !first.trim().is_empty() && !first.trim_start().starts_with('#') {
            match assignment(rest, first) {
                Ok((name, value, after)) => {
                    found.push((name.to_owned(), value));
                    length = rest.len() - after.len();
                }
                Err((message, help)) => {
                    let origin = Origin { file: Arc::clone(file), line, column: 1 };
                    diagnostics.push(Diagnostic::error(Code::Syntax, origin, message, help));
                }
            }
        }
        line += rest[..length].bytes().map(|byte| u32::from(byte == b'\n')).sum::<u32>();
        rest = &rest[length..];
    }
    found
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
    if !variables::is_name(name) {
        return Err(malformed);
    }
    let start = text[before.len() + 1..].trim_start_matches([' ', '\t']);
    let Some(quote) = start.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let end =
            [" #", "\t#"].into_iter().filter_map(|comment| value.find(comment)).min().unwrap_or(value.len());
        return Ok((name, value[..end].trim().to_owned(), &text[line.len()..]));
    };

    let (mut value, mut characters) = (String::new(), start[1..].chars());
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
        return Err((
            "text follows the closing quote of this value",
            "put the whole value in one pair of quotes",
        ));
    }
    Ok((name, value, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Vec<String>, Vec<u32>) {
        let mut diagnostics = Vec::new();
        let found = parse(text, &".env".into(), &mut diagnostics);
        (
            found.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            diagnostics.iter().map(Diagnostic::line).collect(),
        )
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
}
