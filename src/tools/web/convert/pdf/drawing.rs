//! Takes the lines and colours out of a page's commands. They do not change its text, and pdf-extract needs
//! some 600 bytes for each, so a map or a plot would cost its page.

/// The operators that build, paint or colour a path.
#[rustfmt::skip]
const DRAWING: [&[u8]; 34] = [
    b"m", b"l", b"c", b"v", b"y", b"h", b"re", b"S", b"s", b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*", b"n",
    b"W", b"W*", b"w", b"J", b"j", b"M", b"i", b"G", b"g", b"RG", b"rg", b"K", b"k", b"SC", b"sc", b"SCN", b"scn",
];

/// Removes each drawing command whose operands are all numbers. Every other byte stays as it is.
pub(super) fn remove(commands: &[u8]) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::new();
    let mut start = 0;
    let mut end = 0;
    let mut has_only_numbers = true;
    while end < commands.len() {
        let token = &commands[end..][..token_length(&commands[end..])];
        end += token.len();
        if token == b"BI" {
            // The pixels of an inline image follow, and could be taken for anything.
            break;
        } else if token[0].is_ascii_alphabetic() || matches!(token, b"'" | b"\"") {
            if !(has_only_numbers && DRAWING.contains(&token)) {
                kept.extend(&commands[start..end]);
            } else if kept.last().is_some_and(|last| !last.is_ascii_whitespace()) {
                kept.push(b' ');
            }
            start = end;
            has_only_numbers = !matches!(token, b"true" | b"false" | b"null");
        } else {
            has_only_numbers &= token.iter().all(|byte| b"0123456789+-. \t\r\n".contains(byte));
        }
    }
    kept.extend(&commands[start..]);
    kept
}

/// Returns the length of the string, comment, name, word or single byte that `rest` starts with.
fn token_length(rest: &[u8]) -> usize {
    let until = |is_end: fn(&u8) -> bool| 1 + rest[1..].iter().take_while(|byte| !is_end(byte)).count();
    match rest {
        [b'(', ..] => string_length(rest),
        [b'<', b'<', ..] => 2,
        [b'<', ..] => until(|&byte| byte == b'>'),
        [b'%', ..] => until(|byte| b"\r\n".contains(byte)),
        [first, ..] if *first != b'/' && is_delimiter(first) => 1,
        _ => until(is_delimiter),
    }
}

fn is_delimiter(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"\0()<>[]{}/%".contains(byte)
}

fn string_length(string: &[u8]) -> usize {
    let mut depth = 0_usize;
    let mut is_escaped = false;
    let last = string.iter().position(|&byte| {
        match byte {
            b'(' if !is_escaped => depth += 1,
            b')' if !is_escaped => depth -= 1,
            _ => {}
        }
        is_escaped = !is_escaped && byte == b'\\';
        depth == 0
    });
    last.map_or(string.len(), |last| last + 1)
}
