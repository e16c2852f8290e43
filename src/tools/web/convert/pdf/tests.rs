use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_extract::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary,
};
use proptest::prelude::*;

use super::*;
use crate::tools::web::convert::tests::read;

const HELLO: &str = "BT /F 12 Tf 10 100 Td (Hello) Tj ET";

/// A page for each string of commands. The form `/Loop` draws itself.
fn document(pages: &[&str]) -> Document {
    let mut document = Document::with_version("1.5");
    let tree = document.new_object_id();
    let form = document.add_object(Stream::new(dictionary! { "Subtype" => "Form" }, b"/Loop Do".to_vec()));
    let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => "Helvetica" };
    let mut kids: Vec<Object> = Vec::new();
    for commands in pages {
        let mut stream = Stream::new(Dictionary::new(), commands.as_bytes().to_vec());
        stream.compress().unwrap();
        let contents = document.add_object(stream);
        let page = dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => contents };
        kids.push(document.add_object(page).into());
    }
    let resources =
        dictionary! { "Font" => dictionary! { "F" => font }, "XObject" => dictionary! { "Loop" => form } };
    let root = dictionary! {
        "Type" => "Pages", "Count" => kids.len() as i64, "Kids" => kids, "Resources" => resources,
        "MediaBox" => [0, 0, 200, 200].map(Object::from).to_vec(),
    };
    document.objects.insert(tree, root.into());
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    let info = document.add_object(dictionary! { "Title" => Object::string_literal("Report") });
    document.trailer.set("Root", catalog);
    document.trailer.set("Info", info);
    document
}

fn converted(mut document: Document) -> Result<Page, ConvertError> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    read("application/octet-stream", bytes)
}

#[test]
fn pages_are_marked_and_those_without_text_are_named() {
    let page = converted(document(&[HELLO, "", HELLO])).unwrap();
    assert_eq!(page.title, "Report");
    assert_eq!(page.markdown, "[page 1 of 3]\nHello\n\n[page 3 of 3]\nHello\n\n");
    assert_eq!(page.notes, ["there is no text on page 2, perhaps only images"]);
}

#[test]
fn text_shown_by_the_quote_operators_is_kept() {
    let page = converted(document(&["BT /F 12 Tf 14 TL 10 100 Td (a) Tj (b) ' 0 0 (c) \" ET"])).unwrap();
    assert_eq!(page.markdown, "[page 1 of 1]\na\nb\nc\n\n");
}

#[test]
fn a_panic_a_loop_or_a_bomb_costs_only_its_page() {
    let page = converted(document(&[HELLO, "BT /Gone 1 Tf ET", "/Loop Do", &" ".repeat(17 << 20)])).unwrap();
    assert!(page.markdown.contains("Hello"));
    assert_eq!(page.notes, ["pages 2-4 could not be read"]);
}

#[test]
fn a_page_that_is_listed_twice_has_its_own_text_twice() {
    let mut document = document(&[HELLO, &HELLO.replace("Hello", "Other")]);
    let pages = document.get_pages();
    let tree = document.catalog().unwrap().get(b"Pages").unwrap().as_reference().unwrap();
    let kids = [1, 2, 1].map(|number| Object::from(pages[&number]));
    document.get_dictionary_mut(tree).unwrap().set("Kids", kids.to_vec());
    assert!(converted(document).unwrap().markdown.ends_with("Other\n\n[page 3 of 3]\nHello\n\n"));
}

#[test]
fn a_page_that_is_its_own_parent_is_not_followed() {
    let mut document = document(&[HELLO, HELLO]);
    let id = document.get_pages()[&2];
    document.get_dictionary_mut(id).unwrap().set("Parent", id);
    assert_eq!(converted(document).unwrap().notes, ["page 2 could not be read"]);
}

#[test]
fn deeply_nested_arrays_do_not_overflow_the_stack() {
    assert!(converted(document(&[HELLO, &"[".repeat(100_000)])).unwrap().markdown.contains("Hello"));
}

#[test]
fn pages_past_the_limit_are_noted() {
    let mut pages = vec![""; MAX_PAGES + 1];
    pages[0] = HELLO;
    let page = converted(document(&pages)).unwrap();
    assert_eq!(page.notes[0], "only the first 500 of its 501 pages were read");
}

#[test]
fn a_scan_and_a_broken_file_say_what_they_are() {
    assert_eq!(converted(document(&[""])), Err(ConvertError::Scanned));
    assert!(matches!(read("application/pdf", "%PDF-1.4\nnothing"), Err(ConvertError::Damaged(_))));
}

#[test]
fn an_encrypted_file_is_read_only_if_its_password_is_empty() {
    let locked = |user_password| {
        let mut document = document(&[HELLO]);
        document.trailer.set("ID", vec![Object::string_literal("id"); 2]);
        let version = EncryptionVersion::V2 {
            document: &document,
            owner_password: "owner",
            user_password,
            key_length: 128,
            permissions: Permissions::all(),
        };
        let state = EncryptionState::try_from(version).unwrap();
        document.encrypt(&state).unwrap();
        converted(document)
    };
    assert_eq!(locked("secret"), Err(ConvertError::Encrypted));
    assert!(locked("").unwrap().markdown.contains("Hello"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn removing_the_drawing_changes_no_other_command(
        parts in prop::collection::vec(prop::sample::select(vec![
            "1 2 m", "-1.5 .2 l", "f*", "0 0 1 rg", "q", "/f 1 Tf", "(a \\) 1 2 m (f) \\\\)Tj", "<0f f0>Tj",
            "[(f)1<f0>]TJ", "/P<</f true/S[1]>>BDC", "% ( f\nQ", "1 2 (f)\"", "T*", "/f scn",
        ]), 0..20),
    ) {
        let commands = parts.join("\n");
        let decoded = |commands: &[u8]| format!("{:?}", pdf_extract::content::Content::decode(commands).unwrap());
        let others = parts.iter().filter(|part| !["1 2 m", "-1.5 .2 l", "f*", "0 0 1 rg"].contains(part));
        let others = Vec::from_iter(others.copied()).join("\n");
        prop_assert_eq!(decoded(&drawing::remove(commands.as_bytes())), decoded(others.as_bytes()));
    }

    #[test]
    fn the_size_of_a_compressed_stream_is_measured_exactly(
        runs in prop::collection::vec((any::<u8>(), 1..300_usize), 1..100),
        level in 0..10_u32,
    ) {
        let bytes: Vec<u8> = runs.into_iter().flat_map(|(byte, times)| vec![byte; times]).collect();
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level));
        encoder.write_all(&bytes).unwrap();
        let zlib = encoder.finish().unwrap();
        prop_assert!(guard::inflates_within(&zlib, bytes.len()) && !guard::inflates_within(&zlib, bytes.len() - 1));
    }
}
