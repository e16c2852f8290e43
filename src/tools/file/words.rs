//! Counts, paths and file text as they appear in a result.

use std::fmt::Write;
use std::path::Path;

/// Formats a count, as `1 line` or `2 lines`.
pub(in crate::tools) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats a path on one line. A path with a control character or invalid UTF-8 is quoted, with escapes.
pub(in crate::tools) fn quote(path: &Path) -> String {
    match path.to_str() {
        Some(plain) if !plain.contains(breaks_line) && !plain.starts_with('"') && plain.trim() == plain => {
            plain.to_owned()
        }
        _ => format!("{path:?}"),
    }
}

/// Appends `text` so that it stays on one line. Tabs are kept, since they are indentation.
pub(super) fn push_escaped(out: &mut String, text: &str) {
    for character in text.chars() {
        if character != '\t' && breaks_line(character) {
            let _ = write!(out, "{}", character.escape_default());
        } else {
            out.push(character);
        }
    }
}

/// Whether some reader would take this character for the end of a line, or for a terminal command.
fn breaks_line(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_that_could_mislead_are_quoted() {
        assert_eq!(quote(Path::new("my notes/blå.txt")), "my notes/blå.txt");
        assert_eq!(quote(Path::new("a\n1:b")), r#""a\n1:b""#);
        assert_eq!(quote(Path::new("a\u{2028}b")), r#""a\u{2028}b""#);
        assert_eq!(quote(Path::new("a.txt ")), r#""a.txt ""#);
    }

    #[test]
    fn escaped_text_keeps_its_tabs() {
        let mut out = String::new();
        push_escaped(&mut out, "\ta\rb\u{1b}");
        assert_eq!(out, "\ta\\rb\\u{1b}");
    }
}
