//! Extracts the text of a PDF with pdf-extract. That crate panics on much that it does not know, so each page
//! is read on its own and a failure loses only that page. `guard` refuses what would end the process.

mod guard;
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
    let mut markdown = String::new();
    let mut blank = Vec::new();
    let mut failed = Vec::new();
    let mut read = 0;
    for (&number, &id) in pages.iter().take(MAX_PAGES) {
        if is_cancelled() {
            return Err(ConvertError::Cancelled);
        } else if markdown.len() > MAX_TEXT {
            break;
        }
        read += 1;
        match page_text(&mut document, number, id) {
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
        return Err(ConvertError::Damaged(format!("malformed or too complex: {}", page_ranges(&failed))));
    }
    let notes = [
        (read < pages.len()).then(|| format!("only the first {read} of its {} pages were read", pages.len())),
        (!failed.is_empty()).then(|| format!("{} could not be read", page_ranges(&failed))),
        (!blank.is_empty())
            .then(|| format!("there is no text on {}, perhaps only images", page_ranges(&blank))),
    ];
    let title = title(&document).unwrap_or_default();
    Ok(Page { title, markdown, notes: notes.into_iter().flatten().collect() })
}

/// Parses the file. A document whose password is empty opens like any other.
fn load(bytes: &[u8]) -> Result<Document, ConvertError> {
    let options = LoadOptions::with_filter(|id, object| {
        // Object streams are inflated while the document loads.
        if object.as_stream().is_ok_and(|stream| stream.dict.has_type(b"ObjStm")) {
            guard::empty_if_unsafe(object);
        }
        Some((id, object.clone()))
    });
    match catch_unwind(|| Document::load_mem_with_options(bytes, options)) {
        Ok(Ok(document)) if document.is_encrypted() => Err(ConvertError::Encrypted),
        Ok(Ok(mut document)) => {
            document.objects.values_mut().for_each(guard::empty_if_unsafe);
            Ok(document)
        }
        Ok(Err(Error::Decryption(_) | Error::InvalidPassword)) => Err(ConvertError::Encrypted),
        Ok(Err(error)) => Err(ConvertError::Damaged(excerpt(&error.to_string()))),
        Err(_) => Err(ConvertError::Damaged("its structure is malformed".to_owned())),
    }
}

fn page_text(document: &mut Document, number: u32, id: ObjectId) -> Option<String> {
    let read = AssertUnwindSafe(|| {
        guard::check_page(document, id)?;
        expand_quote_operators(document, id);
        let mut text = String::new();
        pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number).ok()?;
        Some(normalize(&text))
    });
    catch_unwind(read).ok().flatten()
}

/// Replaces the operators `'` and `"`, which show text on the next line, with the two operators that each
/// stands for. pdf-extract skips the short forms.
fn expand_quote_operators(document: &mut Document, page: ObjectId) -> Option<()> {
    /// No real object has this number. Each rewritten page reuses it.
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

/// Returns a phrase such as "pages 2, 5-9".
fn page_ranges(pages: &[u32]) -> String {
    let runs = pages.chunk_by(|page, next| page + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.collect::<Vec<_>>().join(", "))
}
