//! Turns what a server sent into Markdown. `sniff` finds the kind of document, and HTML and PDF each have a
//! folder. Nothing here does I/O, so a conversion can run on a blocking thread and be tested without a server.

mod html;
mod markdown;
mod pdf;
mod sniff;
#[cfg(test)]
mod tests;

use encoding_rs::UTF_8;

use self::sniff::Kind;
use crate::sys::text::{self, Decoded, NotText};
use crate::tools::net::fetch::Fetched;

/// A document, as a model reads it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Page {
    /// The title, which is empty if the document has none.
    pub(super) title: String,
    pub(super) markdown: String,
    /// What the model should know about how the document was read. Each note is a phrase in lower case.
    pub(super) notes: Vec<String>,
}

/// Why a document gave no page. Each message is worded to follow the document's URL.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum ConvertError {
    #[error("it is {0}, and only HTML, PDF, JSON and text can be read")]
    Binary(String),
    #[error("it is {0}; look for a copy in UTF-8")]
    Encoding(NotText),
    #[error("it is a PDF that needs a password; look for an open copy")]
    Encrypted,
    #[error("it is a PDF with no text, probably a scan; its pages have to be read as images")]
    Scanned,
    #[error("it is a PDF that cannot be read ({0}); look for another copy")]
    Damaged(String),
    #[error("it was cancelled")]
    Cancelled,
}

impl From<NotText> for ConvertError {
    fn from(cause: NotText) -> Self {
        match cause {
            NotText::Binary(name) => Self::Binary(name.unwrap_or("binary data").to_owned()),
            NotText::Utf32 | NotText::UnmarkedUtf16 => Self::Encoding(cause),
        }
    }
}

type IsCancelled<'a> = &'a (dyn Fn() -> bool + Sync);

/// Converts a reply. The caller cannot stop the thread that runs this, so the work checks `is_cancelled`.
pub(super) fn convert(fetched: Fetched, is_cancelled: IsCancelled) -> Result<Page, ConvertError> {
    let Fetched { url, content_type, bytes } = fetched;
    let kind = sniff::kind(&content_type, &bytes)?;
    if kind == Kind::Pdf {
        return pdf::convert(&bytes, is_cancelled);
    }
    let stated =
        sniff::stated_charset(&content_type, &bytes)?.or_else(|| sniff::declared_charset(&bytes, kind));
    let label = stated.unwrap_or_else(|| text::guess(&bytes, true));
    let Decoded { text, encoding, is_lossy } = text::decode(&bytes, Some(label))?;
    let mut page = match kind {
        Kind::Html => html::convert(&text, &url, is_cancelled)?,
        _ if text.trim().is_empty() => Page { notes: vec!["it is empty".to_owned()], ..Page::default() },
        Kind::Json => Page { markdown: markdown::fenced(text.trim(), "json"), ..Page::default() },
        _ => Page { markdown: text.into_owned(), ..Page::default() },
    };
    let name = encoding.name();
    if is_lossy {
        page.notes.push(format!("some bytes are not valid {name}, and are shown as \u{fffd}"));
    } else if stated.is_none() && encoding != UTF_8 {
        page.notes.push(format!("it states no charset, and was read as {name}"));
    }
    Ok(page)
}
