//! What can go wrong in a browser, in words that say what to do next.

use crate::tools::net::Refusal;

pub(super) type BrowserResult<T> = Result<T, BrowserError>;

#[derive(Debug, thiserror::Error)]
pub(super) enum BrowserError {
    #[error("no page is open; call browser_navigate")]
    NoPage,
    #[error(
        "the browser has crashed or was closed; browser_navigate starts a new one, without the old cookies"
    )]
    Gone,
    #[error("the page has crashed; browser_navigate opens a new one")]
    Crashed,
    #[error("the page does not respond; browser_navigate opens a new one")]
    Hung,
    #[error("the page waits on {0}; answer it with browser_dialog")]
    Dialog(String),
    #[error("the URL is refused: {0}")]
    Refused(#[from] Refusal),
    #[error("the page did not load: {0}")]
    NotLoaded(String),
    #[error("@e{0} is stale: its element or its page is gone; browser_snapshot gives the current references")]
    Stale(u32),
    #[error("{0:?} is not a reference from a snapshot; those look like @e5")]
    NoSuchReference(String),
    /// The browser's own refusal, as when a document goes away under a command.
    #[error("the browser answered: {0}")]
    Protocol(String),
    /// A request that cannot be carried out in the page's present state.
    #[error("{0}")]
    Unable(String),
}
