//! Pages that would take gigabytes. The binary runs under a limit on its data, so that it aborts if one does.

use std::io::Write;

use serde_json::json;

use super::extract::{HTML, allowing};
use super::{Mock, call, content, path_of, response};
use crate::support::{Run, assert_has, assert_has_all};

const PDF: &str = "200 OK\ncontent-type: application/pdf";
const HELLO: &str = "BT /F 12 Tf 10 100 Td (Hello) Tj ET ";

/// Returns what the model reads of one call for all `pages`.
fn extract(head: &'static str, pages: Vec<Vec<u8>>) -> String {
    let count = pages.len();
    let mock =
        Mock::new(move |_, request| response(head, &pages[path_of(request)[1..].parse::<usize>().unwrap()]));
    let urls: Vec<_> = (0..count).map(|index| mock.url(&format!("/{index}"))).collect();
    let arguments = json!({ "urls": urls }).to_string();
    let sandbox = allowing(&mock, json!({ "timeout": 600 }));
    // The limit counts what is reserved and never touched too, so it is higher than the peak that is promised.
    let script = r#"ulimit -d 600000; exec "$0" call web_extract "$1" --json"#;
    let mut command = sandbox.program("/bin/sh", &["-c", script, env!("CARGO_BIN_EXE_toolrack"), &arguments]);
    let run = Run::from(command.output().unwrap());
    assert!(!run.stderr.contains("panicked") && !run.stderr.contains("alloc"), "{}", run.stderr);
    content(&run.json()).to_owned()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Returns a gibibyte of zeros, deflated twice. Blocks that end in a full flush can be repeated.
fn bomb() -> Vec<u8> {
    let mut block = Vec::with_capacity(1 << 20);
    let mut compressor = flate2::Compress::new(flate2::Compression::default(), false);
    compressor.compress_vec(&vec![0; 1 << 20], &mut block, flate2::FlushCompress::Full).unwrap();
    deflate(&[&b"\x78\x9c"[..], &block.repeat(1024)].concat())
}

fn stream(entries: &str, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("<<{entries}/Length {}>>stream\n", bytes.as_ref().len());
    [head.as_bytes(), bytes.as_ref(), b"\nendstream"].concat()
}

/// Returns a file with a page for each string of commands. `extra` are the objects from number 3 on, and the
/// first of them is the font `/G` and the form `/X`.
fn pdf(pages: &[&str], extra: &[Vec<u8>]) -> Vec<u8> {
    let first = 3 + extra.len();
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", first + 2 * index)).collect();
    let resources = "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>/G 3 0 R>>/XObject<</X 3 0 R>>";
    let tree = format!("<</Type/Pages/Kids[{kids}]/MediaBox[0 0 200 200]/Resources<<{resources}>>>>");
    let mut objects = vec![b"<</Type/Catalog/Pages 2 0 R>>".to_vec(), tree.into_bytes()];
    objects.extend_from_slice(extra);
    for commands in pages {
        objects.push(format!("<</Type/Page/Parent 2 0 R/Contents {} 0 R>>", objects.len() + 2).into_bytes());
        objects.push(stream("", commands));
    }
    let size = objects.len() + 1;
    let mut file = b"%PDF-1.5\n".to_vec();
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    let start = file.len();
    write!(file, "{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{start}\n%%EOF").unwrap();
    file
}

#[test]
fn a_pdf_whose_index_inflates_is_refused_and_the_next_is_read() {
    let index = stream("/Type/XRef/Size 9/W[1 2 1]/Filter[/FlateDecode/FlateDecode]", bomb());
    let file = [&b"%PDF-1.5\n1 0 obj\n"[..], &index, b"\nendobj\nstartxref\n9\n%%EOF"].concat();
    let text = extract(PDF, vec![file, pdf(&[HELLO], &[])]);
    assert_has_all(&text, &["(opening it needs too much memory)", "[page 1 of 1]\nHello"]);
}

#[test]
fn a_pdf_whose_objects_fill_the_memory_is_refused() {
    let array = format!("9 0 [{}]", "[[[[0]]]]".repeat(1_000_000));
    let objects = stream("/Type/ObjStm/N 1/First 4/Filter/FlateDecode", deflate(array.as_bytes()));
    assert_has(extract(PDF, vec![pdf(&[HELLO], &[objects])]), "opening it needs too much memory");
}

#[test]
fn a_font_or_commands_that_fill_the_memory_or_the_stack_cost_only_their_page() {
    let font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 4 0 R>>".to_vec();
    let with_map = |map: &str| pdf(&[HELLO, "BT /G 1 Tf (a) Tj ET", HELLO], &[font.clone(), stream("", map)]);
    let files = vec![
        with_map("1 beginbfrange\n<00000000> <7fffffff> <0000>\nendbfrange\n"),
        with_map(&"[".repeat(200_000)),
        pdf(&[HELLO, &"q ".repeat(2_000_000), HELLO], &[]),
    ];
    let text = extract(PDF, files);
    let expected = "[page 2 could not be read]\n[page 1 of 3]\nHello\n\n[page 3 of 3]\nHello";
    assert_eq!(text.matches(expected).count(), 3, "{text}");
}

#[test]
fn the_text_beside_a_large_drawing_is_read() {
    let drawing = format!("0 0 m {} S {HELLO}", "1 1 l ".repeat(1_000_000));
    let files = vec![pdf(&[&drawing], &[]), pdf(&["/X Do"], &[stream("/Subtype/Form", &drawing)])];
    let text = extract(PDF, files);
    assert_eq!(text.matches("[page 1 of 1]\nHello").count(), 2, "{text}");
}

#[test]
fn html_that_fills_the_memory_gives_its_start_and_says_so() {
    // Each line of the listing is indented by all the lists around it.
    let page = format!("<p>Start{}<pre>{}", "<ol start=4000000000><li>".repeat(12), "a\n".repeat(2_000_000));
    assert_has_all(
        &extract(HTML, vec![page.into_bytes()]),
        &["KiB were read, because reading more needs", "Start"],
    );
}

#[test]
fn twenty_large_pages_take_turns() {
    let page = format!("{}end", "A line of a long text.\n".repeat(850_000)).into_bytes();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&page).unwrap();
    let head = "200 OK\ncontent-type: text/plain; charset=utf-8\ncontent-encoding: gzip";
    assert_eq!(extract(head, vec![packed.finish().unwrap(); 20]).matches("text.\nend").count(), 20);
}

#[test]
fn a_large_page_whose_server_hung_up_is_requested_once_more() {
    let mock = Mock::new(|earlier, _| {
        let mut reply = response("200 OK\ncontent-type: text/plain", "A line.\n".repeat(100_000) + "end");
        reply.truncate(if earlier == 0 { 700_000 } else { usize::MAX });
        reply
    });
    let outcome = call(&allowing(&mock, json!({})), "web_extract", &json!({ "urls": [mock.url("/")] }));
    assert!(content(&outcome).ends_with("line.\nend"));
    assert_eq!(mock.requests().len(), 2);
}
