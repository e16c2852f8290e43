//! Gets a URL that a model has chosen, with the guard on every hop.

use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{ClientBuilder, Method, Proxy, Response, StatusCode, Url};

use super::{Guard, Refusal, Route, resolve_public};
use crate::Context;
use crate::sys::http::{self, Client, RedirectError, Request, SendError};
use crate::sys::text::show::excerpt;

/// What to ask for, and how much of it to take.
pub(crate) struct Wanted {
    pub(crate) accept: &'static str,
    /// The limit on the body after decompression.
    pub(crate) max_mib: usize,
    /// The limit for all redirects together.
    pub(crate) timeout: Duration,
}

#[cfg_attr(not(feature = "web"), expect(dead_code, reason = "an image needs only its bytes"))]
pub(crate) struct Fetched {
    /// Where the redirects led.
    pub(crate) url: Url,
    /// The whole header, with any charset. It is empty if there is none.
    pub(crate) content_type: String,
    /// The address that a `Link` header gives for the next page. It may be relative.
    pub(crate) next: Option<String>,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("it redirects to a URL that is refused: {0}")]
    Redirected(Refusal),
    #[error("it redirects more than {} times", http::MAX_REDIRECTS)]
    Loop,
    #[error("its redirect was not followed, since {0}")]
    Redirect(RedirectError),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("it is larger than {0} MiB")]
    TooLarge(usize),
    #[error("it is compressed as `{0}`, which was not asked for")]
    Compressed(String),
    #[error("it did not arrive within {}", humantime::format_duration(*.0))]
    Slow(Duration),
    #[error("cannot connect to the server: {0}")]
    Unreachable(String),
    #[error("the transfer broke off: {0}")]
    Broken(String),
}

impl From<RedirectError> for FetchError {
    fn from(error: RedirectError) -> Self {
        match error {
            RedirectError::Malformed(cause) => Self::Redirected(Refusal::Malformed(cause)),
            RedirectError::Scheme(scheme) => Self::Redirected(Refusal::Scheme(excerpt(&scheme))),
            RedirectError::TooMany => Self::Loop,
            error => Self::Redirect(error),
        }
    }
}

impl From<SendError> for FetchError {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Setup(cause) => Self::Unreachable(cause),
            SendError::Unreachable(error) => {
                // The resolver's refusal arrives as a failure to connect.
                let mut causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                match causes.find_map(|cause| cause.downcast_ref::<Refusal>()) {
                    Some(refusal) => refusal.clone().into(),
                    None => Self::Unreachable(http::cause(&error)),
                }
            }
            SendError::Broken(error) => Self::Broken(http::cause(&error)),
            SendError::Redirect(error) => error.into(),
        }
    }
}

struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve_public(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}

impl http::Route for Route {
    fn key(&self) -> String {
        match self {
            Self::Allowed => "allowed".to_owned(),
            Self::Public => "public".to_owned(),
            Self::Proxy(proxy) => {
                format!("{} {:?}", proxy.uri(), proxy.basic_auth().map(|auth| auth.as_bytes()))
            }
        }
    }

    fn may_use_proxy(&self) -> bool {
        matches!(self, Self::Proxy(_))
    }

    fn configure(self, builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        // Only the session's variables name a proxy, and the process's do not.
        let builder = builder.no_proxy();
        Ok(match self {
            Self::Allowed => builder,
            Self::Public => builder.dns_resolver(Arc::new(PublicOnly)),
            Self::Proxy(proxy) => {
                let mut through = Proxy::all(proxy.uri().to_string())?;
                if let Some(credentials) = proxy.basic_auth() {
                    through = through.custom_http_auth(credentials.clone());
                }
                builder.proxy(through)
            }
        })
    }
}

/// Decides when a body may grow.
pub(crate) trait Room: Send {
    /// Waits until the body may hold this many bytes.
    fn reserve(&mut self, bytes: usize) -> impl Future<Output = ()> + Send;
}

/// A body that never has to wait.
impl Room for () {
    async fn reserve(&mut self, _: usize) {}
}

pub(crate) async fn fetch(
    url: &str,
    wanted: &Wanted,
    room: &mut impl Room,
    ctx: &Context,
) -> Result<Fetched, FetchError> {
    let guard = &Guard::of(ctx);
    let client = &ctx.shared::<Client>();
    let hop = |request: Request, redirects: usize| async move {
        let sent = async { Ok(client.send_by(guard.route(&request.url).await?, request).await?) };
        sent.await.map_err(|error| match error {
            FetchError::Refused(refusal) if redirects > 0 => FetchError::Redirected(refusal),
            error => error,
        })
    };
    let fetching = async {
        let (url, response) = http::follow_redirects(get(guard.admit(url)?, wanted.accept), hop).await?;
        read(url, response, wanted, room).await
    };
    tokio::time::timeout(wanted.timeout, fetching).await.unwrap_or(Err(FetchError::Slow(wanted.timeout)))
}

fn get(url: Url, accept: &'static str) -> Request {
    let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
    Request { method: Method::GET, url, headers, auth: None, body: None }
}

async fn read(
    url: Url,
    mut response: Response,
    wanted: &Wanted,
    room: &mut impl Room,
) -> Result<Fetched, FetchError> {
    let limit = wanted.max_mib << 20;
    let content_type = http::header(&response, CONTENT_TYPE);
    if !response.status().is_success() {
        return Err(FetchError::Status(response.status()));
    } else if let Some(compression) = http::compression(&response) {
        return Err(FetchError::Compressed(excerpt(&compression)));
    } else if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(FetchError::TooLarge(wanted.max_mib));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(SendError::from)? {
        if bytes.len() + chunk.len() > limit {
            return Err(FetchError::TooLarge(wanted.max_mib));
        }
        room.reserve(bytes.len() + chunk.len()).await;
        bytes.extend_from_slice(&chunk);
    }
    Ok(Fetched { url, content_type, next: http::next_page(&response), bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The guard knows this name by its spelling too, so only this way shows the check of the address.
    #[tokio::test]
    async fn a_name_that_leads_to_this_machine_is_never_connected_to() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://localhost:{}/", server.local_addr().unwrap().port()).parse().unwrap();
        let refused =
            Client::default().send_by(Route::Public, get(url, "*/*")).await.map_err(FetchError::from);
        assert!(matches!(refused, Err(FetchError::Refused(Refusal::Private { .. }))), "{refused:?}");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
