//! Says what bytes are when they cannot be read as text. Nothing here chooses an encoding.

use encoding_rs::{UTF_16BE, UTF_16LE};

use crate::sys::image::ImageType;

/// NUL bytes make a file binary only this far in. Git draws about the same line.
const NUL_WINDOW: usize = 8 << 10;

/// Control characters are counted this far in. A search pays for that on every file.
const CONTROL_WINDOW: usize = 512;

const PDF: &str = "a PDF document";

/// Those of images are in [`ImageType`].
const SIGNATURES: [(&[u8], &str); 7] = [
    (b"%PDF-", PDF),
    (b"PK\x03\x04", "a ZIP archive or office document"),
    (b"\x1F\x8B", "a gzip archive"),
    (b"\x7FELF", "a compiled program"),
    (b"\0asm", "a WebAssembly module"),
    (b"OggS\0", "Ogg audio or video"),
    (b"SQLite format 3\0", "a SQLite database"),
];

/// Content that cannot be read as text. It is worded to follow "is".
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum NotText {
    /// This holds the name of the format, if that is known.
    #[error("a binary file{}", .0.map(|name| format!(", {name}")).unwrap_or_default())]
    Binary(Option<&'static str>),
    #[error("in the unsupported encoding UTF-32")]
    Utf32,
    #[error("probably UTF-16 with no byte-order mark")]
    UnmarkedUtf16,
}

impl NotText {
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Binary(_) => "only text can be read, so unpack it or convert it to text first",
            Self::Utf32 | Self::UnmarkedUtf16 => "convert it to UTF-8 first, as with `iconv`",
        }
    }
}

/// Fails unless `head`, which has no byte-order mark, is the start of text in UTF-8 or a legacy encoding.
#[cfg(any(feature = "files", feature = "web"))]
pub(crate) fn check_unmarked(head: &[u8]) -> Result<(), NotText> {
    let sample = prefix(head, CONTROL_WINDOW);
    let controls = sample.iter().map(|&byte| usize::from(is_odd_control(byte))).sum::<usize>();
    // Random bytes are one tenth controls. Valid UTF-8 is rarely an accident, so it gets more slack.
    let is_noisy = controls * 25 > sample.len() && (controls * 3 > sample.len() || !is_utf8(sample));
    // Fixed-width exports and interrupted logs leave a NUL here and there in what is otherwise text.
    let has_only_stray_nuls =
        |bytes: &[u8]| memchr::memchr_iter(0, bytes).count() * 20 <= bytes.len() && is_plain(bytes);
    let window = prefix(head, NUL_WINDOW);
    // Both windows count, because an archive of text files is dense with NULs only in its first header.
    let nuls_are_fine =
        memchr::memchr(0, window).is_none() || has_only_stray_nuls(sample) && has_only_stray_nuls(window);
    if is_noisy || !nuls_are_fine {
        return Err(identify(head).unwrap_or(NotText::Binary(None)));
    }
    signature(head).map_or(Ok(()), Err)
}

/// Names what `head`, which has no byte-order mark, is the start of, if that is known not to be readable.
pub(crate) fn identify(head: &[u8]) -> Option<NotText> {
    signature(head).or_else(|| looks_like_utf16(prefix(head, NUL_WINDOW)).then_some(NotText::UnmarkedUtf16))
}

fn signature(head: &[u8]) -> Option<NotText> {
    let name = match ImageType::of(head) {
        Some(ImageType::Svg) => return None,
        Some(image) => image.description(),
        None => SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature))?.1,
    };
    // Text may start with the letters of a signature, but a PDF can go on for pages with no binary byte.
    (name == PDF || !is_plain(prefix(head, CONTROL_WINDOW))).then_some(NotText::Binary(Some(name)))
}

/// Whether `sample` seems to be UTF-16. This only words a refusal, so a wrong answer misreads nothing.
fn looks_like_utf16(sample: &[u8]) -> bool {
    let (units, _) = sample.as_chunks::<2>();
    if units.is_empty() || units.contains(&[0, 0]) {
        return false;
    }
    [UTF_16LE, UTF_16BE].iter().any(|encoding| {
        let (text, _) = encoding.decode_without_bom_handling(units.as_flattened());
        // The sample may end inside a character.
        let text = text.trim_end_matches('\u{FFFD}');
        // Any two ASCII bytes also spell a Chinese character, so words with a NUL between them prove nothing.
        let has_words =
            !text.is_empty() && text.is_ascii() || text.contains([' ', '\n']) && !is_plain(sample);
        has_words && !text.contains('\u{FFFD}') && !text.bytes().any(is_odd_control)
    })
}

fn is_plain(sample: &[u8]) -> bool {
    !sample.iter().any(|&byte| is_odd_control(byte)) && is_utf8(sample)
}

/// Whether `sample` is UTF-8. It may end inside a character.
fn is_utf8(sample: &[u8]) -> bool {
    !str::from_utf8(sample).is_err_and(|error| error.error_len().is_some())
}

/// Whether this is a control character, other than NUL, that neither text nor terminal logs use.
fn is_odd_control(byte: u8) -> bool {
    // This is a table, since the command is built for size, and so compares one byte at a time.
    static IS_ODD: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0;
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

#[cfg(all(test, any(feature = "files", feature = "web")))]
mod tests {
    use super::*;

    #[test]
    fn utf16_without_a_mark_is_refused_by_name_in_any_script() {
        for text in ["hello\r\n", "Привет, мир\n", "这是一个测试。\n第二行\n", "ok 🎉 done\n"]
        {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert_eq!(check_unmarked(&little), Err(NotText::UnmarkedUtf16), "{text}");
            assert_eq!(check_unmarked(&big), Err(NotText::UnmarkedUtf16), "{text}");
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
            assert_eq!(check_unmarked(sample), Err(NotText::Binary(None)), "{sample:?}");
        }
    }

    #[test]
    fn known_formats_are_named_but_text_that_starts_like_one_is_text() {
        assert_eq!(check_unmarked(b"\x89PNG\r\n\x1A\n\0\0"), Err(NotText::Binary(Some("a PNG image"))));
        assert_eq!(crate::sys::text::mark(b"\xFF\xFE\0\0a\0\0\0"), Err(NotText::Utf32));
        assert_eq!(check_unmarked(b"name,city\nAnna\0,Oslo\nBob,Rome\n"), Ok(()));
        assert_eq!(check_unmarked(b"GIF89a is a format\n"), Ok(()));
        assert_eq!(check_unmarked(b"\x1B[31mred\x1B[0m\x07\n"), Ok(()));
    }
}
