//! The one HTTP client, for declared tools, outside services, models and pages.
//!
//! It has three layers, since callers need different ones. [`Client::send_by`] sends a request once,
//! [`Retries::run`] repeats an attempt, and [`follow_redirects`] goes from hop to hop. A model's attempt
//! includes reading its stream, and a page's hop includes the address guard, so the two loops take the step
//! as a closure. [`Client::send`] puts all three together.
//!
//! Every credential is in a request's [`Auth`], which no redirect takes to another origin.
//!
//! A test can [intercept](crate::sys::interception) the first layer. Only `Client::connections` goes around that.

mod auth;
mod client;
mod intercepted;
mod links;
mod redirect;
mod reply;
mod retry;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Url};

pub(crate) use self::auth::{Auth, InvalidHeader};
pub(crate) use self::client::Client;
#[cfg(any(feature = "browser", feature = "media", feature = "web"))]
pub(crate) use self::client::is_loopback;
pub(crate) use self::links::next_page;
pub(crate) use self::redirect::{RedirectError, follow_redirects};
pub(crate) use self::reply::{compression, decompress, header, read};
pub(crate) use self::retry::{Retries, Retry, is_transient, retry_after};
#[cfg(any(feature = "media", feature = "web"))]
pub(crate) use self::{client::Route, redirect::MAX_REDIRECTS};
use crate::sys::text::show::with_causes;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    /// These describe the message, as `Accept` and `Content-Type` do, and hold no credential.
    pub(crate) headers: HeaderMap,
    /// `None` says that nothing in the request is private, its URL included.
    pub(crate) auth: Option<Auth>,
    pub(crate) body: Option<Bytes>,
}

/// Why there is no reply. None of these quotes the URL, which may hold a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("cannot set up HTTP: {0}")]
    Setup(String),
    /// Nothing was sent.
    #[error("cannot connect to the server: {}", cause(.0))]
    Unreachable(reqwest::Error),
    #[error("the connection failed, and the server may have acted on the request: {}", cause(.0))]
    Broken(reqwest::Error),
    #[error("the server's redirect was not followed, since {0}")]
    Redirect(#[from] RedirectError),
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        if error.is_connect() { Self::Unreachable(error) } else { Self::Broken(error) }
    }
}

/// Says what went wrong, for an `error` that has had its URL removed.
pub(crate) fn cause(error: &reqwest::Error) -> String {
    // The outer layers say only that a request failed.
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.take(3).last().map(with_causes).unwrap_or_default()
}
