//! Turns what a server sent into Markdown. `sniff` finds the kind of document, and HTML and PDF each have a
//! folder. `apart` runs the costly ones in a process of their own. A conversion blocks its thread, and needs
//! no server to be tested.

mod apart;
mod html;
mod markdown;
mod pdf;
mod sniff;
#[cfg(test)]
mod tests;

use encoding_rs::UTF_8;
use reqwest::Url;
use serde::{Deserialize, Serialize};

pub(super) use self::apart::allowance;
use self::sniff::Kind;
use crate::sys::process::Allowance;
use crate::sys::text::{self, Decoded, NotText};
use crate::tools::net::fetch::Fetched;

/// A document, as a model reads it.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Page {
    /// The title, which is empty if the document has none.
    pub(super) title: String,
    pub(super) markdown: String,
    /// What the model should know about how the document was read. Each note is a phrase in lower case.
    pub(super) notes: Vec<String>,
}

/// Why a document gave no page. Each message is worded to follow the document's URL.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(super) enum ConvertError {
    #[error("it is {0}, and only HTML, PDF, JSON and text can be read")]
    Binary(String),
    #[error("it is {0}; look for a copy in UTF-8")]
    #[serde(skip)]
    Encoding(NotText),
    #[error("it is a PDF that needs a password; look for an open copy")]
    Encrypted,
    #[error("it is a PDF with no text, probably a scan; its pages have to be read as images")]
    Scanned,
    #[error("it is a PDF that cannot be read ({0}); look for another copy")]
    Damaged(String),
    #[error("no process could be started to read it ({0}); try again later")]
    NoProcess(String),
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

/// Tells whether a reply is converted quickly, and in little memory.
pub(super) fn is_small(Fetched { content_type, bytes, .. }: &Fetched) -> bool {
    // A byte of another charset can become three of UTF-8.
    let growth = if str::from_utf8(bytes).is_ok() { 1 } else { 3 };
    bytes.len() * growth <= apart::SMALL_BYTES && sniff::kind(content_type, bytes) != Ok(Kind::Pdf)
}

/// Converts a reply. The caller cannot stop the thread that runs this, so the work checks `is_cancelled`.
pub(super) fn convert(
    fetched: Fetched,
    allowance: Allowance,
    is_cancelled: IsCancelled,
) -> Result<Page, ConvertError> {
    let next = fetched.next.as_ref().and_then(|next| note_on_next_page(next, &fetched.url));
    let mut page = convert_body(fetched, allowance, is_cancelled)?;
    // The header and the HTML may name the same page.
    let next = next.filter(|next| !page.notes.contains(next));
    page.notes.extend(next);
    Ok(page)
}

/// Says where the document at `url` goes on, unless `next` is not another page on the web.
fn note_on_next_page(next: &str, url: &Url) -> Option<String> {
    let next = url.join(next).ok().filter(|next| matches!(next.scheme(), "http" | "https"))?;
    let is_here = next.as_str().split('#').next() == url.as_str().split('#').next();
    (!is_here).then(|| format!("there is more: its next page is {next}"))
}

fn convert_body(
    Fetched { url, content_type, bytes, .. }: Fetched,
    allowance: Allowance,
    is_cancelled: IsCancelled,
) -> Result<Page, ConvertError> {
    let kind = sniff::kind(&content_type, &bytes)?;
    if kind == Kind::Pdf {
        return pdf::convert(&bytes, allowance, is_cancelled);
    }
    let stated =
        sniff::stated_charset(&content_type, &bytes)?.or_else(|| sniff::declared_charset(&bytes, kind));
    let label = stated.unwrap_or_else(|| text::guess(&bytes, true));
    let Decoded { text, encoding, is_lossy } = text::decode(&bytes, Some(label))?;
    let mut page = match kind {
        Kind::Html => apart::convert_html(&text, &url, allowance, is_cancelled)?,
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
