//! Turns bytes into text, for every file, stream and reply that toolrack reads.
//!
//! A byte-order mark decides, then a label, and otherwise the text is UTF-8. A caller that tells its reader
//! which encoding it took may first ask chardetng for one, with `guess`. Configuration never does, since a
//! wrong guess there would change what runs. UTF-32, and UTF-16 with no mark, are refused by name.

pub(crate) mod name;
mod not_text;
pub(crate) mod prose;
pub(crate) mod show;
#[cfg(feature = "cli")]
mod stream;
pub(crate) mod tokens;
pub(crate) mod utf8;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

#[cfg(any(feature = "files", feature = "web"))]
pub(crate) use self::not_text::check_unmarked;
pub(crate) use self::not_text::{NotText, identify};
#[cfg(feature = "cli")]
pub(crate) use self::stream::as_utf8;

pub(crate) struct Decoded<'a> {
    /// This has no byte-order mark.
    pub(crate) text: Cow<'a, str>,
    pub(crate) encoding: &'static Encoding,
    /// Some bytes were not valid in the encoding, and have become U+FFFD.
    pub(crate) is_lossy: bool,
}

/// Decodes `bytes` by their byte-order mark, or else by `label`, or else as UTF-8.
pub(crate) fn decode<'a>(bytes: &'a [u8], label: Option<&'static Encoding>) -> Result<Decoded<'a>, NotText> {
    // Many servers put one legacy label on everything, and real text in one is hardly ever valid UTF-8.
    let label = label.filter(|label| !label.is_single_byte() || str::from_utf8(bytes).is_err());
    let (encoding, mark_length) = mark(bytes)?.unwrap_or((label.unwrap_or(UTF_8), 0));
    let (text, is_lossy) = encoding.decode_without_bom_handling(&bytes[mark_length..]);
    Ok(Decoded { text, encoding, is_lossy })
}

/// Returns the encoding that a byte-order mark at the start of `head` names, and the length of that mark.
pub(crate) fn mark(head: &[u8]) -> Result<Option<(&'static Encoding, usize)>, NotText> {
    // encoding_rs has no UTF-32, and would take its little-endian mark for that of UTF-16.
    if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
        return Err(NotText::Utf32);
    }
    Ok(Encoding::for_bom(head))
}

/// Returns the known encoding that follows `key=` in a header or a tag. `key` is in lower case.
#[cfg(any(feature = "http", feature = "mount"))]
pub(crate) fn label(key: &str, text: &str) -> Option<&'static Encoding> {
    text.to_ascii_lowercase().split(key).skip(1).find_map(|rest| {
        let value = rest.trim_start().strip_prefix('=')?;
        let name = value.split(|c| "\"'; \t\r\n/>,".contains(c)).find(|word| !word.is_empty())?;
        Encoding::for_label_no_replacement(name.as_bytes())
    })
}

/// Chooses an encoding for text that has no mark and no label. `ends_text` says that nothing follows `sample`.
#[cfg(any(feature = "files", feature = "web"))]
pub(crate) fn guess(sample: &[u8], ends_text: bool) -> &'static Encoding {
    use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

    /// This much is looked at from the first byte beyond ASCII: the detector reads a few megabytes a second.
    const WINDOW: usize = 4 << 10;

    if Encoding::utf8_valid_up_to(sample) == sample.len() || is_damaged_utf8(sample) {
        return UTF_8;
    }
    let end = sample.len().min(Encoding::ascii_valid_up_to(sample) + WINDOW);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample[..end], ends_text && end == sample.len());
    detector.guess(None, Utf8Detection::Deny)
}

/// chardetng rules out UTF-8 at the first bad byte. One such byte would then garble all of a UTF-8 file, and an
/// edit would write another encoding into it. Legacy text has at most about one valid sequence for two errors.
#[cfg(any(feature = "files", feature = "web"))]
fn is_damaged_utf8(sample: &[u8]) -> bool {
    let valid = sample.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii());
    let errors = sample.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty());
    valid.count() >= errors.count()
}

#[cfg(all(test, any(feature = "files", feature = "web")))]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn legacy_encodings_are_told_apart() {
        for (encoding, text) in [
            (WINDOWS_1252, "Le café coûte 3 €, déjà payé.\n"),
            (WINDOWS_1251, "Съешь ещё этих мягких французских булок.\n"),
            (SHIFT_JIS, "これは日本語のテキストです。\n"),
            (GBK, "这是一段用来检测编码的中文文本。\n"),
        ] {
            assert_eq!(guess(&encoding.encode(text).0, true), encoding);
        }
    }

    #[test]
    fn a_stray_byte_does_not_turn_utf8_into_a_legacy_encoding() {
        assert_eq!(guess(&["déjà ".as_bytes(), b"\xFF vu"].concat(), true), UTF_8);
        assert_ne!(guess(b"caf\xE9", true), UTF_8);
    }
}
