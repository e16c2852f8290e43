//! Turns what a server sent into Markdown.

mod charset;
mod html;
mod markdown;
mod pdf;
mod sniff;
#[cfg(test)]
mod tests;

use self::sniff::Kind;
use crate::sys::net::fetch::Fetched;

/// A document, as a model reads it.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Page {
    /// Empty if it has none.
    pub(super) title: String,
    pub(super) markdown: String,
    /// What the model should know of how it was read, each a phrase in lower case.
    pub(super) notes: Vec<String>,
}

/// Why there is no page. It is worded to follow the URL.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ConvertError {
    #[error("it is {0}, and only HTML, PDF, JSON and text can be read")]
    Binary(String),
    #[error("it is a PDF that needs a password; look for an open copy")]
    Encrypted,
    #[error("it is a PDF with no text, probably a scan; its pages have to be read as images")]
    Scanned,
    #[error("it is a PDF that cannot be read ({0}); look for another copy")]
    Damaged(String),
    #[error("it was cancelled")]
    Cancelled,
}

type IsCancelled<'a> = &'a (dyn Fn() -> bool + Sync);

/// It runs on a thread that nothing can stop, so it looks at `is_cancelled` as it goes.
pub(super) fn convert(
    fetched: Fetched,
    is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Page, ConvertError> {
    let Fetched { url, content_type, bytes } = fetched;
    let kind = sniff::kind(&content_type, &bytes)?;
    if kind == Kind::Pdf {
        return pdf::convert(&bytes, is_cancelled);
    }
    let (text, charset_note) = charset::decode(&bytes, &content_type, kind);
    let mut page = match kind {
        Kind::Html => html::convert(&text, &url, is_cancelled)?,
        _ if text.trim().is_empty() => Page { notes: vec!["it is empty".to_owned()], ..Page::default() },
        Kind::Json => Page { markdown: markdown::fenced(text.trim(), "json"), ..Page::default() },
        _ => Page { markdown: text.into_owned(), ..Page::default() },
    };
    page.notes.extend(charset_note);
    Ok(page)
}
