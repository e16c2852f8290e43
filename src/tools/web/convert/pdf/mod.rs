//! The text of a PDF, page by page. Its reader panics on much that it does not know, so a page that
//! fails costs only itself.

mod guard;
mod inflate;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Error, LoadOptions, ObjectId, PlainTextOutput, Stream};

use super::{ConvertError, IsCancelled, Page};
use crate::sys::text::show::excerpt;

const MAX_PAGES: usize = 500;

/// No further page is read once there is this much text.
const MAX_TEXT: usize = 16 << 20;

pub(super) fn convert(bytes: &[u8], is_cancelled: IsCancelled) -> Result<Page, ConvertError> {
    let mut document = load(bytes)?;
    let pages = document.get_pages();
    let (mut markdown, mut blank, mut failed, mut read) = (String::new(), Vec::new(), Vec::new(), 0);
    for (&number, &id) in pages.iter().take(MAX_PAGES) {
        if is_cancelled() {
            return Err(ConvertError::Cancelled);
        } else if markdown.len() > MAX_TEXT {
            break;
        }
        read += 1;
        match text(&mut document, number, id) {
            None => failed.push(number),
            Some(text) if text.is_empty() => blank.push(number),
            Some(text) => markdown += &format!("[page {number} of {}]\n{text}\n\n", pages.len()),
        }
    }
    if pages.is_empty() {
        return Err(ConvertError::Damaged("it has no pages".to_owned()));
    } else if markdown.is_empty() && failed.is_empty() {
        return Err(ConvertError::Scanned);
    } else if markdown.is_empty() {
        return Err(ConvertError::Damaged(format!("malformed or too complex: {}", listed(&failed))));
    }
    let notes = [
        (read < pages.len()).then(|| format!("only the first {read} of its {} pages were read", pages.len())),
        (!failed.is_empty()).then(|| format!("{} could not be read", listed(&failed))),
        (!blank.is_empty()).then(|| format!("there is no text on {}, perhaps only images", listed(&blank))),
    ];
    let title = title(&document).unwrap_or_default();
    Ok(Page { title, markdown, notes: notes.into_iter().flatten().collect() })
}

/// A document whose password is empty opens like any other.
fn load(bytes: &[u8]) -> Result<Document, ConvertError> {
    let options = LoadOptions::with_filter(|id, object| {
        // These are inflated while the document loads.
        if object.as_stream().is_ok_and(|stream| stream.dict.has_type(b"ObjStm")) {
            guard::defuse(object);
        }
        Some((id, object.clone()))
    });
    match catch_unwind(|| Document::load_mem_with_options(bytes, options)) {
        Ok(Ok(document)) if document.is_encrypted() => Err(ConvertError::Encrypted),
        Ok(Ok(mut document)) => {
            document.objects.values_mut().for_each(guard::defuse);
            Ok(document)
        }
        Ok(Err(Error::Decryption(_) | Error::InvalidPassword)) => Err(ConvertError::Encrypted),
        Ok(Err(error)) => Err(ConvertError::Damaged(excerpt(&error.to_string()))),
        Err(_) => Err(ConvertError::Damaged("its structure is malformed".to_owned())),
    }
}

fn text(document: &mut Document, number: u32, id: ObjectId) -> Option<String> {
    let read = AssertUnwindSafe(|| {
        guard::admit(document, id)?;
        spell_out_quotes(document, id);
        let mut text = String::new();
        pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number).ok()?;
        Some(tidy(&text))
    });
    catch_unwind(read).ok().flatten()
}

/// The reader skips the operators `'` and `"`, which show text on the next line. A page that has them
/// gets new contents, with the two operators that they stand for.
fn spell_out_quotes(document: &mut Document, page: ObjectId) -> Option<()> {
    /// No object has this number, and each page takes it over from the last.
    const REWRITTEN: ObjectId = (u32::MAX, 0);
    let is_quote = |operation: &Operation| matches!(&*operation.operator, "'" | "\"");
    let commands = document.get_page_content(page).ok()?;
    memchr::memchr2(b'\'', b'"', &commands)?;
    let given = Content::decode(&commands).ok().filter(|given| given.operations.iter().any(is_quote))?;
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
    let stream = Stream::new(Dictionary::new(), Content { operations }.encode().ok()?);
    document.objects.insert(REWRITTEN, stream.into());
    document.get_dictionary_mut(page).ok()?.set("Contents", REWRITTEN);
    Some(())
}

/// Without runs of blank lines or control characters, and with ligatures as the letters one searches for.
fn tidy(text: &str) -> String {
    let mut tidy = String::new();
    for line in text.lines().map(str::trim) {
        if line.is_empty() && tidy.ends_with("\n\n") {
            continue;
        }
        for character in line.chars().filter(|&character| character == '\t' || !character.is_control()) {
            match character {
                'ﬀ'..='ﬄ' => tidy += ["ff", "fi", "fl", "ffi", "ffl"][character as usize - 'ﬀ' as usize],
                _ => tidy.push(character),
            }
        }
        tidy.push('\n');
    }
    tidy.trim().to_owned()
}

fn title(document: &Document) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}

/// Such as "pages 2, 5-9".
fn listed(pages: &[u32]) -> String {
    let runs = pages.chunk_by(|page, next| page + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.collect::<Vec<_>>().join(", "))
}
