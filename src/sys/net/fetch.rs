//! Gets a URL that a model has chosen, with the guard on every hop.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Client, Proxy, Response, StatusCode, Url};
use tokio::sync::Mutex;

use super::{Guard, Refusal, Route, resolve_public};
use crate::sys::http::{self, SendError};
use crate::tool::text::excerpt;
use crate::tool::{Context, with_causes};

const MAX_REDIRECTS: usize = 10;

/// What to ask for, and how much of it to take.
pub(crate) struct Wanted {
    pub(crate) accept: &'static str,
    /// After decompression.
    pub(crate) max_mib: usize,
    /// For all hops together.
    pub(crate) timeout: Duration,
}

#[cfg_attr(not(feature = "web"), expect(dead_code, reason = "an image needs only its bytes"))]
pub(crate) struct Fetched {
    /// Where the redirects led.
    pub(crate) url: Url,
    /// The whole header, with any charset; empty if there is none.
    pub(crate) content_type: String,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("it redirects to a URL that is refused: {0}")]
    Redirected(Refusal),
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    Loop,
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

/// A session's connections, by whether they need certificates and by their route.
#[derive(Default)]
struct Clients(Mutex<HashMap<(bool, String), Client>>);

struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve_public(name.as_str(), 0).await?.into_iter()) as Addrs) })
    }
}

pub(crate) async fn fetch(url: &str, wanted: &Wanted, ctx: &Context) -> Result<Fetched, FetchError> {
    let (guard, clients) = (Guard::of(ctx), ctx.shared::<Clients>());
    let follow = async {
        let mut url = guard.admit(url)?;
        for hop in 0..=MAX_REDIRECTS {
            let sent = async { clients.get(&url, guard.route(&url).await?, wanted).await };
            let response = sent.await.map_err(|error| match error {
                FetchError::Refused(refusal) if hop > 0 => FetchError::Redirected(refusal),
                error => error,
            })?;
            match Some(header(&response, LOCATION))
                .filter(|to| response.status().is_redirection() && !to.is_empty())
            {
                Some(to) => {
                    url = url
                        .join(&to)
                        .map_err(|cause| FetchError::Redirected(Refusal::Malformed(cause.to_string())))?
                }
                None => return read(url, response, wanted).await,
            }
        }
        Err(FetchError::Loop)
    };
    tokio::time::timeout(wanted.timeout, follow).await.unwrap_or(Err(FetchError::Slow(wanted.timeout)))
}

impl Clients {
    async fn get(&self, url: &Url, route: Route, wanted: &Wanted) -> Result<Response, FetchError> {
        let request =
            self.client(url.scheme() == "https", route).await?.get(url.clone()).header(ACCEPT, wanted.accept);
        request.send().await.map_err(|error| {
            let mut causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            match causes.find_map(|cause| cause.downcast_ref::<Refusal>()) {
                Some(refusal) => refusal.clone().into(),
                None if error.is_connect() => FetchError::Unreachable(http::cause(error)),
                None => FetchError::Broken(http::cause(error)),
            }
        })
    }

    async fn client(&self, is_secure: bool, route: Route) -> Result<Client, FetchError> {
        let key = match &route {
            Route::Allowed => "allowed".to_owned(),
            Route::Public => "public".to_owned(),
            Route::Proxy(proxy) => {
                format!("{} {:?}", proxy.uri(), proxy.basic_auth().map(|auth| auth.as_bytes()))
            }
        };
        let (key, mut clients) = ((is_secure, key), self.0.lock().await);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        // Loading the system's certificates reads many files.
        let built = tokio::task::spawn_blocking(move || {
            build(is_secure, route).map_err(|error| with_causes(&*error))
        })
        .await;
        let client = built.map_err(|error| error.to_string()).flatten().map_err(FetchError::Unreachable)?;
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

fn build(is_secure: bool, route: Route) -> Result<Client, Box<dyn std::error::Error + Send + Sync>> {
    // Only the session's variables name a proxy, and not the process's.
    let builder = http::builder(is_secure, !matches!(route, Route::Proxy(_)))?.no_proxy();
    let builder = match route {
        Route::Allowed => builder,
        Route::Public => builder.dns_resolver(Arc::new(PublicOnly)),
        Route::Proxy(proxy) => {
            let through = Proxy::all(proxy.uri().to_string())?;
            builder.proxy(proxy.basic_auth().cloned().into_iter().fold(through, Proxy::custom_http_auth))
        }
    };
    Ok(builder.build()?)
}

async fn read(url: Url, response: Response, wanted: &Wanted) -> Result<Fetched, FetchError> {
    let (limit, content_type) = (wanted.max_mib << 20, header(&response, CONTENT_TYPE));
    if !response.status().is_success() {
        return Err(FetchError::Status(response.status()));
    } else if let Some(compression) = http::compression(&response) {
        return Err(FetchError::Compressed(excerpt(&compression)));
    } else if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(FetchError::TooLarge(wanted.max_mib));
    }
    match http::read(response, limit).await {
        Ok(body) if body.is_whole => Ok(Fetched { url, content_type, bytes: body.bytes }),
        Ok(_) => Err(FetchError::TooLarge(wanted.max_mib)),
        Err(SendError::Broken(cause)) => Err(FetchError::Broken(cause)),
        Err(error) => Err(FetchError::Broken(error.to_string())),
    }
}

fn header(response: &Response, name: HeaderName) -> String {
    response
        .headers()
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The guard knows this name by its spelling too, so only this way shows the check of the address.
    #[tokio::test]
    async fn a_name_that_leads_to_this_machine_is_never_connected_to() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://localhost:{}/", server.local_addr().unwrap().port()).parse().unwrap();
        let wanted = Wanted { accept: "*/*", max_mib: 1, timeout: Duration::from_secs(60) };
        let refused = Clients::default().get(&url, Route::Public, &wanted).await;
        assert!(matches!(refused, Err(FetchError::Refused(Refusal::Private { .. }))), "{refused:?}");
        server.set_nonblocking(true).unwrap();
        assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
