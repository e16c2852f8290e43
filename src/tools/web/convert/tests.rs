use encoding_rs::{SHIFT_JIS, WINDOWS_1251};
use proptest::prelude::*;

use super::*;

fn fetched(content_type: &str, bytes: &[u8]) -> Fetched {
    let url = "https://example.com/docs/page.html".parse().unwrap();
    Fetched { url, content_type: content_type.to_owned(), next: None, bytes: bytes.to_vec() }
}

fn patient() -> Allowance {
    allowance(20, std::time::Duration::MAX)
}

pub(super) fn read(content_type: &str, bytes: impl AsRef<[u8]>) -> Result<Page, ConvertError> {
    convert(fetched(content_type, bytes.as_ref()), patient(), &|| false)
}

fn text(content_type: &str, bytes: impl AsRef<[u8]>) -> String {
    read(content_type, bytes).unwrap().markdown
}

#[test]
fn a_byte_order_mark_outranks_the_header_which_outranks_a_meta_tag() {
    let marked: Vec<u8> = "\u{feff}<p>Привет".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(text("text/html; charset=koi8-r", marked), "Привет");
    let page = WINDOWS_1251.encode("<meta charset=koi8-r><p>Привет").0;
    assert_eq!(text("text/html; Charset=\"windows-1251\"", page), "Привет");
    let page = "<!-- <meta charset=koi8-r> --><meta content='text/html; charset=Shift_JIS'><p>日本";
    assert_eq!(text("text/html", SHIFT_JIS.encode(page).0), "日本");
}

#[test]
fn a_guessed_charset_and_invalid_bytes_are_noted() {
    let russian = "Съешь же ещё этих мягких французских булок";
    let page = read("text/plain", WINDOWS_1251.encode(russian).0).unwrap();
    assert_eq!(page.markdown, russian);
    assert_eq!(page.notes, ["it states no charset, and was read as windows-1251"]);
    assert!(read("text/plain; charset=utf-8", b"a\xffb").unwrap().notes[0].contains("not valid UTF-8"));
}

#[test]
fn utf16_needs_a_mark_or_a_label() {
    let bytes: Vec<u8> = "<p>déjà vu".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(text("text/html; charset=utf-16le", &bytes), "déjà vu");
    assert_eq!(read("text/html", &bytes), Err(ConvertError::Encoding(NotText::UnmarkedUtf16)));
}

#[test]
fn a_stray_nul_does_not_make_a_page_binary() {
    assert!(
        text("text/plain; charset=latin1", b"un caf\xe9\0 et deux croissants, merci").starts_with("un café")
    );
}

#[test]
fn utf8_that_has_a_legacy_label_is_read_as_utf8() {
    assert_eq!(text("text/plain; charset=iso-8859-2", "Łódź"), "Łódź");
    assert_eq!(text("text/plain; charset=iso-8859-1", "café"), "café");
}

#[test]
fn json_keeps_its_text() {
    let json = r#"{"n": 123456789012345678901234567890, "s": "```"}"#;
    for content_type in ["application/json", "application/ld+json", ""] {
        assert_eq!(text(content_type, json), format!("````json\n{json}\n````"));
    }
}

#[test]
fn only_a_vague_type_is_sniffed() {
    assert_eq!(text("application/octet-stream", "<!DOCTYPE html><h1>A</h1>"), "# A");
    for content_type in ["text/plain", "text/markdown", "text/csv", "application/xml"] {
        assert_eq!(text(content_type, "<h1>A</h1>"), "<h1>A</h1>");
    }
}

#[test]
fn binaries_are_refused_by_name() {
    assert_eq!(read("text/html", b"\x89PNG\r\n"), Err(ConvertError::Binary("a PNG image".into())));
    assert!(read("video/mp4", b"\0\0\0 ftyp").unwrap_err().to_string().contains("video/mp4"));
    assert!(read("", [0, 1, 2, 3]).is_err());
}

#[test]
fn a_cancelled_conversion_stops() {
    assert_eq!(convert(fetched("text/html", b"<p>a"), patient(), &|| true), Err(ConvertError::Cancelled));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_bytes_cause_a_panic(
        content_type in "(|text/html|text/plain|application/pdf)(|;charset=utf-16|;charset=gbk)",
        start in "(|%PDF-1.4\n|<meta charset=|<\\?xml )",
        rest in prop::collection::vec(any::<u8>(), 0..200),
    ) {
        let _ = read(&content_type, [start.as_bytes(), &rest].concat());
    }
}
