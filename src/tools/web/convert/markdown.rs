//! Writes Markdown's fences and escapes.

/// Returns a code block whose fence is longer than any run of backticks in the code.
pub(super) fn fenced(code: &str, language: &str) -> String {
    let longest = code.as_bytes().split(|&byte| byte != b'`').map(<[u8]>::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{code}\n{fence}")
}

/// Where a word stands, which decides which of its characters would be taken for markup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    LineStart,
    InLine,
    InLink,
}

/// Appends a word, with a backslash only before a character that would otherwise be markup.
pub(super) fn push_escaped(out: &mut String, word: &str, position: Position) {
    let bytes = word.as_bytes();
    let marker = if position == Position::LineStart { block_marker(word) } else { None };
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte > 127);
    let mut copied = 0;
    for (at, byte) in bytes.iter().enumerate() {
        let next = bytes.get(at + 1);
        let is_markup = match byte {
            b'`' => true,
            b'*' => word.len() > 1,
            b'_' => !(is_in_word(bytes[..at].last()) && (is_in_word(next) || next == Some(&b'_'))),
            b'\\' => next.is_none_or(u8::is_ascii_punctuation),
            b'<' => next.is_some_and(|next| next.is_ascii_alphabetic() || b"/!?".contains(next)),
            b'[' => position == Position::InLink,
            b']' => position == Position::InLink || matches!(next, Some(b'(' | b':')),
            b'~' => next == Some(&b'~'),
            b'&' => is_entity(&bytes[at + 1..]),
            _ => false,
        };
        if is_markup || marker == Some(at) {
            out.push_str(&word[copied..at]);
            out.push('\\');
            copied = at;
        }
    }
    out.push_str(&word[copied..]);
}

/// Returns the index of the byte that would make a line's first word a heading, quote, rule or list item.
fn block_marker(word: &str) -> Option<usize> {
    let is_run = |mark| word.bytes().all(|byte| byte == mark);
    if word.starts_with('>') || matches!(word, "+" | "*") || b"#-=".iter().copied().any(is_run) {
        return Some(0);
    }
    let number = word.strip_suffix(['.', ')']).filter(|number| !number.is_empty())?;
    number.bytes().all(|byte| byte.is_ascii_digit()).then_some(number.len())
}

fn is_entity(rest: &[u8]) -> bool {
    let name = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#').count();
    name > 0 && rest.get(name) == Some(&b';')
}
