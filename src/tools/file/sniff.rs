//! Tells text from binary data, and one encoding from another, by looking at a sample.

use std::fmt;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// How far into a file NUL bytes can make it binary. Git draws about the same line.
const NUL_WINDOW: usize = 8 * 1024;
/// How much of a file the statistical checks see. A search pays for this on every file.
const STATISTICS_WINDOW: usize = 512;
/// How much the legacy detector sees: it runs at a few megabytes a second.
const LEGACY_WINDOW: usize = 4 * 1024;

const SIGNATURES: &[(&[u8], &str)] = &[
    (b"\x89PNG", "PNG image"),
    (b"\xFF\xD8\xFF", "JPEG image"),
    (b"GIF8", "GIF image"),
    (b"PK\x03\x04", "ZIP archive or office document"),
    (b"\x1F\x8B", "gzip archive"),
    (b"\x7FELF", "compiled program"),
    (b"SQLite format 3", "SQLite database"),
];

/// What the start of a file says about the whole.
#[derive(Debug, PartialEq)]
pub(super) enum Start {
    /// A byte-order mark of this length names the encoding.
    Marked(&'static Encoding, usize),
    /// UTF-16 with no mark.
    Wide(&'static Encoding),
    /// UTF-8 or a legacy encoding. Only a byte beyond ASCII can tell which: see [`narrow_encoding`].
    Narrow,
    NotText(Format),
}

/// Content that cannot be shown as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Binary(Option<&'static str>),
    Utf32,
}

impl Format {
    pub(super) fn advice(self) -> &'static str {
        match self {
            Self::Binary(_) => "only text can be read, so convert it to text first",
            Self::Utf32 => "convert it to UTF-8 first",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Binary(Some(name)) => write!(f, "a binary file, a {name}"),
            Self::Binary(None) => f.write_str("a binary file"),
            Self::Utf32 => f.write_str("in the unsupported encoding UTF-32"),
        }
    }
}

pub(super) fn classify(head: &[u8]) -> Start {
    // First, since the little-endian mark of UTF-32 begins with that of UTF-16.
    if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
        return Start::NotText(Format::Utf32);
    }
    if let Some((encoding, length)) = Encoding::for_bom(head) {
        return Start::Marked(encoding, length);
    }
    // A PDF can go on for pages before its first binary byte.
    if head.starts_with(b"%PDF-") {
        return Start::NotText(Format::Binary(Some("PDF document")));
    }
    let sample = prefix(head, STATISTICS_WINDOW);
    let controls = sample.iter().map(|&byte| usize::from(is_odd_control(byte))).sum::<usize>();
    // Random bytes are one tenth controls. Valid UTF-8 is rarely an accident, so it gets more slack.
    let noisy = controls * 25 > sample.len() && (controls * 3 > sample.len() || utf8_tally(sample).1 > 0);
    if !noisy && memchr::memchr(0, prefix(head, NUL_WINDOW)).is_none() {
        return Start::Narrow;
    }
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        return Start::NotText(Format::Binary(Some(name)));
    }
    // Both windows, because an archive of text files is dense with NULs only in its first header.
    if is_text_with_stray_nuls(sample) && is_text_with_stray_nuls(prefix(head, NUL_WINDOW)) {
        return Start::Narrow;
    }
    let little = utf16_evidence(prefix(head, NUL_WINDOW), u16::from_le_bytes);
    let big = utf16_evidence(prefix(head, NUL_WINDOW), u16::from_be_bytes);
    match (little, big) {
        (None, None) => Start::NotText(Format::Binary(None)),
        _ if little >= big => Start::Wide(UTF_16LE),
        _ => Start::Wide(UTF_16BE),
    }
}

/// Chooses between UTF-8 and a legacy encoding, from a sample that starts near the first non-ASCII byte.
pub(super) fn narrow_encoding(sample: &[u8], ends_file: bool) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(sample) == sample.len() {
        return UTF_8;
    }
    // Legacy text forms some valid sequences by chance (double-byte text up to about one per two errors),
    // so only as many good sequences as bad ones mean UTF-8 with damage.
    let (good, bad) = utf8_tally(sample);
    if good >= bad && (good > 0 || !ends_file) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(prefix(sample, LEGACY_WINDOW), ends_file && sample.len() <= LEGACY_WINDOW);
    detector.guess(None, Utf8Detection::Deny)
}

/// Counts the valid multi-byte sequences and the errors. A sequence that the sample cuts off is neither.
fn utf8_tally(mut sample: &[u8]) -> (usize, usize) {
    let (mut good, mut bad) = (0, 0);
    loop {
        let (valid, error) = match std::str::from_utf8(sample) {
            Ok(_) => (sample.len(), None),
            Err(error) => (error.valid_up_to(), error.error_len()),
        };
        good += sample[..valid].iter().filter(|&&byte| byte >= 0xC0).count();
        let Some(length) = error else { return (good, bad) };
        bad += 1;
        sample = &sample[valid + length..];
    }
}

/// Fixed-width exports and interrupted logs leave a NUL here and there in what is otherwise text.
fn is_text_with_stray_nuls(sample: &[u8]) -> bool {
    memchr::memchr_iter(0, sample).count() * 20 <= sample.len() && is_clean_utf8(sample)
}

fn is_clean_utf8(sample: &[u8]) -> bool {
    !sample.iter().any(|&byte| is_odd_control(byte)) && utf8_tally(sample).1 == 0
}

/// The number of ASCII characters, if `sample` is believable as UTF-16 in this byte order.
fn utf16_evidence(sample: &[u8], unit: fn([u8; 2]) -> u16) -> Option<usize> {
    let (pairs, _) = sample.as_chunks::<2>();
    let (mut ascii, mut spaced) = (0, false);
    for (index, decoded) in char::decode_utf16(pairs.iter().copied().map(unit)).enumerate() {
        match decoded {
            Ok(character) if character.is_ascii() => {
                if character == '\0' || is_odd_control(character as u8) {
                    return None;
                }
                ascii += 1;
                spaced |= matches!(character, ' ' | '\n');
            }
            Ok('\u{FFFE}' | '\u{FFFF}') => return None,
            Ok(_) => {}
            // Half a surrogate pair is expected only where the sample was cut.
            Err(error)
                if pairs.last().copied().map(unit) == Some(error.unpaired_surrogate()) && index > 0 => {}
            Err(_) => return None,
        }
    }
    // Any two ASCII bytes also spell a Chinese character, so words with a NUL between them prove nothing.
    let mostly_ascii = ascii * 4 > pairs.len() * 3;
    (ascii >= 2 && mostly_ascii || spaced && !is_clean_utf8(sample)).then_some(ascii)
}

/// A control character other than NUL that neither text nor terminal logs use.
fn is_odd_control(byte: u8) -> bool {
    // A table, since the command is built for size, and so compares one byte at a time.
    static IS_ODD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(byte, 0x01..=0x06 | 0x0E..=0x1A | 0x1C..=0x1F);
            byte += 1;
        }
        table
    };
    IS_ODD[usize::from(byte)]
}

fn prefix(bytes: &[u8], length: usize) -> &[u8] {
    &bytes[..bytes.len().min(length)]
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    #[test]
    fn utf16_is_recognised_without_a_mark_in_any_script() {
        for text in ["hello\r\n", "Привет, мир\n", "这是一个测试。\n第二行\n", "ok 🎉 done\n"]
        {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert_eq!(classify(&little), Start::Wide(UTF_16LE), "{text}");
            assert_eq!(classify(&big), Start::Wide(UTF_16BE), "{text}");
        }
    }

    #[test]
    fn binary_data_is_not_taken_for_utf16() {
        let samples: [&[u8]; 5] = [
            b"hello\0world\0",
            b"text\n\0more text\n",
            b"\0\0\0\0",
            b"\x01\0\x02\0",
            b"\x93\x01\xF7\x1C\xA0",
        ];
        for sample in samples {
            assert_eq!(classify(sample), Start::NotText(Format::Binary(None)), "{sample:?}");
        }
    }

    #[test]
    fn known_formats_are_named_but_text_that_starts_like_one_is_text() {
        assert_eq!(classify(b"\x89PNG\r\n\x1A\n\0\0"), Start::NotText(Format::Binary(Some("PNG image"))));
        assert_eq!(classify(b"\xFF\xFE\0\0a\0\0\0"), Start::NotText(Format::Utf32));
        assert_eq!(classify(b"name,city\nAnna\0,Oslo\nBob,Rome\n"), Start::Narrow);
        assert_eq!(classify(b"GIF89a is a format\n"), Start::Narrow);
        assert_eq!(classify(b"\x1B[31mred\x1B[0m\x07\n"), Start::Narrow);
    }

    #[test]
    fn legacy_encodings_are_told_apart() {
        for (encoding, text) in [
            (WINDOWS_1252, "Le café coûte 3 €, déjà payé.\n"),
            (WINDOWS_1251, "Съешь ещё этих мягких французских булок.\n"),
            (SHIFT_JIS, "これは日本語のテキストです。\n"),
            (GBK, "这是一段用来检测编码的中文文本。\n"),
        ] {
            assert_eq!(narrow_encoding(&encoding.encode(text).0, true), encoding);
        }
    }

    #[test]
    fn a_stray_byte_does_not_turn_utf8_into_a_legacy_encoding() {
        assert_eq!(narrow_encoding(&["déjà ".as_bytes(), b"\xFF vu"].concat(), true), UTF_8);
        assert_ne!(narrow_encoding(b"caf\xE9", true), UTF_8);
    }
}
