//! Gets the text out of a PDF with pdf-extract. That crate panics on much that it does not know, so each page
//! is read on its own and a failure loses only that page. All of this runs in a worker.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Error, LoadOptions, Object, ObjectId, PlainTextOutput, Stream};
use serde::{Deserialize, Serialize};

use super::{MAX_PAGES, drawing, guard};
use crate::sys::text::show::excerpt;
use crate::tools::web::convert::ConvertError;

/// The drawing in a form of fewer bytes than this is left in it.
const LARGE_FORM: usize = 64 << 10;

/// What the reader sends: first how the file opened, and then each page in turn.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Refused(ConvertError),
    Opened { title: String, pages: u32 },
    Text(String),
    Unreadable,
}

/// Reports on the file, and on its pages after the first `skipped`.
pub(super) fn read(bytes: &[u8], skipped: u32, send: &mut dyn FnMut(Report)) {
    let mut document = match load(bytes) {
        Ok(document) => document,
        Err(error) => return send(Report::Refused(error)),
    };
    let pages = document.get_pages();
    let title = title(&document).unwrap_or_default();
    send(Report::Opened { title, pages: pages.keys().last().copied().unwrap_or(0) });
    for (&number, &id) in pages.iter().take(MAX_PAGES).skip(skipped as usize) {
        send(page_text(&mut document, number, id).map_or(Report::Unreadable, Report::Text));
    }
}

/// Parses the file. A document whose password is empty opens like any other.
fn load(bytes: &[u8]) -> Result<Document, ConvertError> {
    let options = LoadOptions::with_filter(|id, object| {
        // Object streams are inflated while the document loads.
        if object.as_stream().is_ok_and(|stream| stream.dict.has_type(b"ObjStm")) {
            guard::empty_if_unsafe(object);
        }
        (!is_tag_or_link(object)).then(|| (id, object.clone()))
    });
    match catch_unwind(|| Document::load_mem_with_options(bytes, options)) {
        Ok(Ok(document)) if document.is_encrypted() => Err(ConvertError::Encrypted),
        Ok(Ok(mut document)) => {
            for object in document.objects.values_mut() {
                guard::empty_if_unsafe(object);
                remove_drawing_of_form(object);
            }
            Ok(document)
        }
        Ok(Err(Error::Decryption(_) | Error::InvalidPassword)) => Err(ConvertError::Encrypted),
        Ok(Err(error)) => Err(ConvertError::Damaged(excerpt(&error.to_string()))),
        Err(_) => Err(ConvertError::Damaged("its structure is malformed".to_owned())),
    }
}

/// Tells whether an object is an element of the structure tree or a link. A long manual has a hundred
/// thousand of them, and pdf-extract reads none.
fn is_tag_or_link(object: &Object) -> bool {
    let Ok(dictionary) = object.as_dict() else { return false };
    let name = |key| dictionary.get(key).and_then(Object::as_name).ok();
    name(b"S").is_some() && dictionary.has(b"P") || name(b"Subtype") == Some(b"Link")
}

fn remove_drawing_of_form(object: &mut Object) -> Option<()> {
    let form = object.as_stream_mut().ok()?;
    if form.dict.get(b"Subtype").and_then(Object::as_name).ok()? != b"Form" {
        return None;
    }
    let commands = form.get_plain_content().ok().filter(|commands| commands.len() >= LARGE_FORM)?;
    form.set_plain_content(drawing::remove(&commands));
    form.compress().ok()
}

fn page_text(document: &mut Document, number: u32, id: ObjectId) -> Option<String> {
    /// No real object has this number. Each page in turn has its commands here.
    const REWRITTEN: ObjectId = (u32::MAX, 0);
    let original = document.get_dictionary(id).ok()?.clone();
    let read = AssertUnwindSafe(|| {
        let commands = guard::commands_of_page(document, id)?;
        let commands = expand_quote_operators(&commands).unwrap_or(commands);
        document.objects.insert(REWRITTEN, Stream::new(Dictionary::new(), commands).into());
        document.get_dictionary_mut(id).ok()?.set("Contents", REWRITTEN);
        let mut text = String::new();
        pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number).ok()?;
        Some(normalize(&text))
    });
    let text = catch_unwind(read).ok().flatten();
    // The same page may be listed again.
    *document.get_dictionary_mut(id).ok()? = original;
    text
}

/// Replaces the operators `'` and `"`, which show text on the next line, with the two operators that each
/// stands for. pdf-extract skips the short forms. Returns `None` if there are none.
fn expand_quote_operators(commands: &[u8]) -> Option<Vec<u8>> {
    let is_quote = |operation: &Operation| matches!(&*operation.operator, "'" | "\"");
    memchr::memchr2(b'\'', b'"', commands)?;
    let given = Content::decode(commands).ok().filter(|given| given.operations.iter().any(is_quote))?;
    let mut operations = Vec::new();
    for mut operation in given.operations {
        if is_quote(&operation) {
            operations.push(Operation::new("T*", Vec::new()));
            operations.push(Operation::new("Tj", Vec::from_iter(operation.operands.pop())));
        } else if operation.operator != "BI" {
            // An inline image would not survive being written out again.
            operations.push(operation);
        }
    }
    Content { operations }.encode().ok()
}

/// Removes control characters and runs of blank lines, and splits ligatures so that a search finds them.
fn normalize(text: &str) -> String {
    let mut normalized = String::new();
    for line in text.lines().map(str::trim) {
        if line.is_empty() && normalized.ends_with("\n\n") {
            continue;
        }
        for character in line.chars().filter(|&character| character == '\t' || !character.is_control()) {
            match character {
                'ﬀ'..='ﬄ' => {
                    normalized += ["ff", "fi", "fl", "ffi", "ffl"][character as usize - 'ﬀ' as usize]
                }
                _ => normalized.push(character),
            }
        }
        normalized.push('\n');
    }
    normalized.trim().to_owned()
}

fn title(document: &Document) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}
