//! Makes text from outside fit to show in a message or on a terminal.

use std::borrow::Cow;

/// Makes `text` fit to quote in a message: short, on one line, and with control characters visible.
pub(crate) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 80;
    let mut shown = String::new();
    for (count, c) in text.chars().enumerate() {
        match c {
            _ if count == SHOWN => return shown + "…",
            c if c.is_control() => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

/// Cuts `text` after `most` characters, and marks a cut with an ellipsis.
pub(crate) fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// Spells out whatever in `text` could drive a terminal or reorder a line.
pub(crate) fn visible(text: &str) -> Cow<'_, str> {
    let drives = |c: char| {
        c.is_control() && c != '\n' && c != '\t'
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(drives) {
        return text.into();
    }
    let spell = |c: char| if drives(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    text.replace("\r\n", "\n").chars().map(spell).collect::<String>().into()
}

/// Spells out every control character in `text`, line breaks too, and everything invisible.
#[cfg(any(feature = "cli", feature = "serve"))]
pub(crate) fn one_line(text: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control()
            || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
    };
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// Names in backticks, separated by commas; a long list ends with a count.
pub(crate) fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 30;
    let mut names = names.into_iter();
    let shown: Vec<_> =
        names.by_ref().take(SHOWN).map(|name| format!("`{}`", excerpt(name.as_ref()))).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// An error's message, then those of its causes that it does not already repeat.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).take(16) {
        let text = cause.to_string();
        if !message.contains(&text) {
            message.push_str(": ");
            message.push_str(&text);
        }
    }
    message
}

/// Decodes Base64 as servers write it: with or without padding and line breaks.
#[cfg(any(feature = "media", feature = "mount"))]
pub(crate) fn from_base64(mut text: Vec<u8>) -> Result<Vec<u8>, base64::DecodeError> {
    use base64::engine::{DecodePaddingMode, Engine as _, GeneralPurpose, GeneralPurposeConfig};

    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    text.retain(|byte| !byte.is_ascii_whitespace());
    LENIENT.decode(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_are_spelt_out_and_lines_are_kept() {
        assert_eq!(visible("a\u{1b}[2J\r\n\tb\rc\u{202e}"), "a\\u001b[2J\n\tb\\u000dc\\u202e");
    }
}
