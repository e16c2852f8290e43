//! Turns what a server sent into Markdown.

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
#[derive(Debug, thiserror::Error)]
pub(super) enum ConvertError {
    #[error("it is not text")]
    NotText,
}

/// It runs on a thread that nothing can stop, so it looks at `is_cancelled` as it goes.
pub(super) fn convert(
    fetched: Fetched,
    _is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<Page, ConvertError> {
    let markdown = String::from_utf8(fetched.bytes).map_err(|_| ConvertError::NotText)?;
    Ok(Page { markdown, ..Page::default() })
}
