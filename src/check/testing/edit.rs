//! Puts recorded entries into a user's file, and changes nothing else in it.
//!
//! Text is only inserted, so comments, anchors and the layout stay. The result is read again before it is saved, and
//! is dropped unless it means just what was intended.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use granit_parser::{Event, Parser, Span, StrInput, StructureStyle};
use serde_json::json;

use super::file::TestFile;
use super::keys::Exchange;
use super::yaml;
use crate::engine::ext::text_file;
use crate::sys::{save, text};

/// The entries for the test at this index.
pub(super) type Recording = (usize, Vec<Exchange>);

/// Why a file was left as it is. It displays as the end of a sentence.
#[derive(Debug, thiserror::Error)]
pub(super) enum EditError {
    #[error("the file cannot be written: {0}")]
    Io(#[from] std::io::Error),
    #[error("the file has changed meanwhile")]
    Changed,
    #[error("the file would be larger than {} MiB", text_file::MAX_MIB)]
    TooLarge,
    #[error("`http` cannot be added to this test alone, as when an alias or a merge key shares it")]
    Unsuited,
}

/// Gives these tests of `file` their entries, in one step.
pub(super) fn save(file: &TestFile, recordings: &[Recording]) -> Result<(), EditError> {
    let bytes = std::fs::read(&file.path)?;
    if !text_file::decode(&bytes).is_ok_and(|text| text == file.text) {
        return Err(EditError::Changed);
    }
    Ok(save::replace(&file.path, &edited(file, &bytes, recordings)?)?)
}

fn edited(file: &TestFile, bytes: &[u8], recordings: &[Recording]) -> Result<Vec<u8>, EditError> {
    let decoded = text::decode(bytes, None).map_err(|_| EditError::Changed)?;
    let mark_length = text::mark(bytes).ok().flatten().map_or(0, |(_, length)| length);
    let text = with_entries(&decoded.text, recordings).ok_or(EditError::Unsuited)?;
    let edited = [&bytes[..mark_length], &encoded(text, decoded.encoding)].concat();
    if edited.len() as u64 > text_file::MAX_MIB << 20 {
        return Err(EditError::TooLarge);
    }

    let mut intended = file.tests.clone();
    for (index, exchanges) in recordings {
        intended[*index].http = Some(exchanges.clone());
    }
    let text = text_file::decode(&edited).map_err(|_| EditError::Unsuited)?;
    let mut flaws = Vec::new();
    let reread = TestFile::parse(file.path.clone(), text, file.is_trusted, &mut flaws);
    if flaws.is_empty() && reread.tests == intended { Ok(edited) } else { Err(EditError::Unsuited) }
}

/// encoding_rs writes no UTF-16.
fn encoded(text: String, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

/// Returns `text` with the entries of `recordings`, which are in the order of their tests.
fn with_entries(text: &str, recordings: &[Recording]) -> Option<String> {
    let mut parser = Parser::new_from_str(text);
    let root = std::iter::from_fn(|| next(&mut parser)).find(|(event, _)| event.is_node())?;
    let Shape::Mapping(root) = shape(root, &mut parser)? else { return None };
    let Shape::List(tests) = &root.entry("tests")?.value else { return None };
    let line_break = ["\r\n", "\r"].into_iter().find(|ending| text.contains(ending)).unwrap_or("\n");

    let mut edited = String::new();
    let mut done = 0;
    for (index, exchanges) in recordings {
        let Shape::Mapping(test) = tests.get(*index)? else { return None };
        let (range, new) = change(text, test, exchanges)?;
        edited += text.get(done..range.start)?;
        edited += &new.replace('\n', line_break);
        done = range.end;
    }
    Some(edited + &text[done..])
}

/// Returns the bytes of `text` to replace, and what with, so that `test` has these entries.
fn change(text: &str, test: &Mapping, exchanges: &[Exchange]) -> Option<(Range<usize>, String)> {
    let entry = test.entry("http").or_else(|| test.entry("expect")).or(test.entries.last())?;
    let start = entry.key.start;
    let line_start = line_start(text, start);
    let column = start - line_start;
    let items = exchanges.iter().flat_map(|exchange| yaml::list_item(&json!(exchange), column + 2));
    let lines = items.collect::<Vec<_>>().join("\n");
    let list = yaml::json(&json!(exchanges));
    let indent = " ".repeat(column);

    if entry.name == "http" {
        let colon = entry.key.end + text[entry.key.end..].find(':')? + 1;
        let rest = text[colon..].trim_start_matches([' ', '\t']);
        let empty = ["[]", "[ ]", "null", "~"].into_iter().find(|word| rest.starts_with(word));
        let after = empty.map_or(colon, |word| text.len() - rest.len() + word.len());
        if test.is_flow {
            return Some((colon..after, format!(" {list}")));
        }
        let line_end = text[after..].find(['\r', '\n']).map_or(text.len(), |end| after + end);
        let comment = &text[after..line_end];
        return Some((colon..line_end, format!("{comment}\n{lines}")));
    }
    Some(if test.is_flow {
        (start..start, format!("\"http\": {list}, "))
    } else if text[line_start..start].trim().is_empty() {
        let place = above_comments(text, line_start, column);
        (place..place, format!("{indent}http:\n{lines}\n"))
    } else {
        // The key shares its line with the dash of its test.
        (start..start, format!("http:\n{lines}\n{indent}"))
    })
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\r', '\n']).map_or(0, |end| end + 1)
}

/// Goes up from the start of a line past the comments that belong to its key, which is at `column`.
fn above_comments(text: &str, mut place: usize, column: usize) -> usize {
    loop {
        let above = text[..place].strip_suffix('\n').unwrap_or(&text[..place]);
        let above = above.strip_suffix('\r').unwrap_or(above);
        let start = line_start(text, above.len());
        if start == place || !above[start..].starts_with(&format!("{:column$}#", "")) {
            return place;
        }
        place = start;
    }
}

/// A value as it is written, with no alias followed.
enum Shape {
    Scalar(String, Range<usize>),
    List(Vec<Shape>),
    Mapping(Mapping),
    Alias,
}

struct Mapping {
    /// Whether it stands between braces.
    is_flow: bool,
    entries: Vec<Entry>,
}

struct Entry {
    name: String,
    /// The bytes of the key.
    key: Range<usize>,
    value: Shape,
}

impl Mapping {
    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

type Events<'a> = Parser<'a, StrInput<'a>>;

fn next<'a>(parser: &mut Events<'a>) -> Option<(Event<'a>, Span)> {
    std::iter::from_fn(|| parser.next_event()?.ok())
        .find(|(event, _)| !matches!(event, Event::Comment { .. }))
}

/// The reader has accepted the text, so its depth is bounded.
fn shape<'a>((event, span): (Event<'a>, Span), parser: &mut Events<'a>) -> Option<Shape> {
    let mut child = || shape(next(parser).filter(|(event, _)| event.is_node())?, parser);
    Some(match event {
        Event::Scalar { value, .. } => {
            Shape::Scalar(value.into_owned(), span.byte_range().unwrap_or_default())
        }
        Event::SequenceStart { .. } => Shape::List(std::iter::from_fn(child).collect()),
        Event::MappingStart { style, .. } => {
            let mut entries = Vec::new();
            while let Some(key) = child() {
                if let (Shape::Scalar(name, key), value) = (key, child()?) {
                    entries.push(Entry { name, key, value });
                }
            }
            Shape::Mapping(Mapping { is_flow: matches!(style, StructureStyle::Flow), entries })
        }
        _ => Shape::Alias,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::super::keys::Reply;
    use super::*;

    fn edit(bytes: &[u8], body: Value) -> Result<Vec<u8>, EditError> {
        let file = TestFile::parse("t".into(), text_file::decode(bytes).unwrap(), true, &mut Vec::new());
        let reply = Some(Reply { json: Some(body), ..Reply::default() });
        edited(&file, bytes, &[(0, vec![Exchange { request: None, reply }])])
    }

    #[test]
    fn each_layout_gets_its_entries_and_keeps_its_comments() {
        let entries = "    - reply: { json: 1 }";
        let list = r#"[{"reply":{"json":1}}]"#;
        for (before, after) in [
            (
                "- name: é\n  # Why.\n  expect: {}\n".to_owned(),
                format!("- name: é\n  http:\n{entries}\n  # Why.\n  expect: {{}}\n"),
            ),
            ("- expect: {} # x".to_owned(), format!("- http:\n{entries}\n  expect: {{}} # x")),
            ("- http: [] # x\n  name: a".to_owned(), format!("- http: # x\n{entries}\n  name: a")),
            ("- name: a\n  http:".to_owned(), format!("- name: a\n  http:\n{entries}")),
            (
                "- { name: a, expect: {} }".to_owned(),
                format!("- {{ name: a, \"http\": {list}, expect: {{}} }}"),
            ),
            ("- { http: null, name: a }".to_owned(), format!("- {{ http: {list}, name: a }}")),
        ] {
            for line_break in ["\n", "\r\n", "\r"] {
                let [before, after] =
                    [&before, &after].map(|text| format!("tests:\n{text}").replace('\n', line_break));
                assert_eq!(String::from_utf8(edit(before.as_bytes(), 1.into()).unwrap()).unwrap(), after);
                for encoding in [encoding_rs::UTF_8, UTF_16LE, UTF_16BE] {
                    let [before, after] =
                        [&before, &after].map(|text| encoded(format!("\u{feff}{text}"), encoding));
                    assert_eq!(edit(&before, 1.into()).unwrap(), after);
                }
            }
        }
    }

    #[test]
    fn a_test_that_another_shares_is_left_alone() {
        let text = "tests:\n- &first\n  name: a\n- { <<: *first, name: b }\n";
        assert!(matches!(edit(text.as_bytes(), 1.into()), Err(EditError::Unsuited)));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || {
            let words =
                r#"(type|string|default|null|no|<<|1|[a -:#'"\\\n\t\x7f\x85\u{2028}\u{feff}é😀]){0,4}"#;
            prop_oneof![words, "[a-z ]{40}"]
        };
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            text().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 40, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_reply_reads_back_as_it_was(body in any_json()) {
            let body = json!({ "type": "string", "default": 1, "body": body });
            for text in ["tests:\n  - name: a\n", r#"{"tests": [{"name": "a"}]}"#] {
                prop_assert!(edit(text.as_bytes(), body.clone()).is_ok());
            }
        }
    }
}
