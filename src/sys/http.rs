//! Sends an HTTP request, with retries, and with redirects that take no credential elsewhere.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode, Url};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::OnceCell;

use crate::tool::with_causes;

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The wait before the first retry if the server names none. It doubles each time.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// The longest wait before a retry. A server that asks for more gets none.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Option<Vec<u8>>,
    /// The query parameters that are known to hold no credential.
    pub(crate) public_query: Vec<String>,
    /// How many more times it may be sent, if its method is idempotent.
    pub(crate) retries: u8,
}

/// Why there is no reply. None of these quotes the URL, which may hold a credential.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SendError {
    #[error("cannot set up HTTP: {0}")]
    Setup(String),
    /// Nothing was sent.
    #[error("cannot connect to the server: {0}")]
    Unreachable(String),
    #[error("the connection failed, and the server may have acted on the request: {0}")]
    Broken(String),
    #[error("the server's redirect was not followed, since {0}")]
    Redirect(&'static str),
}

/// Connections, made on first use.
#[derive(Default)]
pub(crate) struct Client {
    /// By whether the URL is `https`, then by whether it is on this machine.
    routes: [[OnceCell<reqwest::Client>; 2]; 2],
}

impl Client {
    /// The final reply, whatever its status, with its body unread.
    pub(crate) async fn send(&self, mut request: Request) -> Result<Response, SendError> {
        for hop in 0..=MAX_REDIRECTS {
            let response = self.send_with_retries(&mut request).await.map_err(|error| match error {
                SendError::Setup(cause) | SendError::Unreachable(cause) if hop > 0 => {
                    SendError::Broken(cause)
                }
                error => error,
            })?;
            let moved = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            match response.headers().get(LOCATION).filter(|_| moved) {
                Some(to) => request.redirect(response.status(), &String::from_utf8_lossy(to.as_bytes()))?,
                None => return Ok(response),
            }
        }
        Err(SendError::Redirect("it is the eleventh in a row"))
    }

    /// The first reply, a redirect too.
    #[cfg(any(feature = "media", feature = "web"))]
    pub(crate) async fn send_once(&self, mut request: Request) -> Result<Response, SendError> {
        self.send_with_retries(&mut request).await
    }

    async fn send_with_retries(&self, request: &mut Request) -> Result<Response, SendError> {
        let client = self.route(&request.url).await?;
        let (mut backoff, mut sent) = (FIRST_WAIT, false);
        loop {
            let mut attempt =
                client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
            if let Some(body) = &request.body {
                attempt = attempt.body(body.clone());
            }
            let result = attempt.send().await;
            sent |= !result.as_ref().is_err_and(reqwest::Error::is_connect);
            let wait = match &result {
                Ok(response) if is_busy(response.status()) => Some(retry_after(response).unwrap_or(backoff)),
                Ok(_) => None,
                Err(_) => Some(backoff),
            };
            match wait
                .filter(|&wait| wait <= MAX_WAIT && request.retries > 0 && request.method.is_idempotent())
            {
                Some(wait) => tokio::time::sleep(wait).await,
                None if sent => return result.map_err(broken),
                None => return result.map_err(|error| SendError::Unreachable(cause(error))),
            }
            request.retries -= 1;
            backoff = (backoff * 2).min(MAX_WAIT);
        }
    }

    /// The client for `url`, which follows no redirect.
    pub(crate) async fn route(&self, url: &Url) -> Result<&reqwest::Client, SendError> {
        let (secure, local) = (url.scheme() == "https", is_loopback(url));
        // Loading the system's certificates reads many files.
        let make = async || {
            let made = tokio::task::spawn_blocking(move || build(secure, local)).await;
            made.map_err(|error| error.to_string())?.map_err(|error| with_causes(&*error))
        };
        self.routes[usize::from(secure)][usize::from(local)]
            .get_or_try_init(make)
            .await
            .map_err(SendError::Setup)
    }
}

fn build(secure: bool, local: bool) -> Result<reqwest::Client, Box<dyn std::error::Error + Send + Sync>> {
    // Whatever other features have turned on, a reply is handed over as it came.
    let builder = builder(secure, local)?.no_brotli().no_deflate().no_gzip();
    Ok(if local { builder.no_proxy() } else { builder }.build()?)
}

/// What every client of ours starts from. It follows no redirect by itself.
pub(super) fn builder(
    secure: bool,
    local: bool,
) -> Result<reqwest::ClientBuilder, Box<dyn std::error::Error + Send + Sync>> {
    // The provider is passed in, since installing a default would decide for the whole process.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is a far larger C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // Plain HTTP needs certificates only for a proxy, so it works on a machine that has none.
    let tls = match (secure || !local).then(|| tls.clone().with_platform_verifier()) {
        Some(Ok(trusting)) => trusting,
        Some(Err(error)) if secure => return Err(error.into()),
        _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
    };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];

    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION"))))
}

/// The `Content-Encoding` of a reply that is still compressed. reqwest takes the header away from
/// one that it has decompressed.
pub(crate) fn compression(response: &Response) -> Option<String> {
    let values = response.headers().get_all(CONTENT_ENCODING).iter();
    // Some servers put their charset here, which changes no byte.
    let is_plain = |name: &str| ["", "identity", "none", "utf-8"].contains(&name);
    values
        .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_ascii_lowercase())
        .find(|name| !is_plain(name))
}

pub(super) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

impl Request {
    /// Becomes the request that a redirect asks for.
    fn redirect(&mut self, status: StatusCode, location: &str) -> Result<(), SendError> {
        let mut url = self.url.join(location).map_err(|_| SendError::Redirect("its address is malformed"))?;
        match (self.url.scheme(), url.scheme()) {
            (_, "https") | ("http", "http") => {}
            (_, "http") => return Err(SendError::Redirect("it leads from https to http")),
            _ => return Err(SendError::Redirect("it leads away from HTTP")),
        }
        // These say that the request was handled. After any other, a GET would pass for its success.
        let handled =
            status == StatusCode::SEE_OTHER || status == StatusCode::FOUND && self.method == Method::POST;
        if handled && self.method != Method::HEAD {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        if url.origin() != self.url.origin() {
            if self.body.is_some() {
                return Err(SendError::Redirect("it would take the request's body to another origin"));
            }
            self.headers.clear();
            self.remove_echoed_query(&mut url);
        }
        self.url = url;
        Ok(())
    }

    /// Servers often copy the query into a redirect. The rest stays as it is, as it may be signed.
    fn remove_echoed_query(&self, url: &mut Url) {
        let is_private = |name: &str| !self.public_query.iter().any(|public| public == name);
        let private: Vec<_> = self.url.query_pairs().filter(|(name, _)| is_private(name)).collect();
        let written = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let kept = written.zip(url.query_pairs()).filter(|(_, pair)| !private.contains(pair));
        let query = kept.map(|(written, _)| written).collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    }
}

/// Whether the status says that the same request may succeed later.
pub(crate) fn is_busy(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 502..=504)
}

/// How long the server asks to be left alone.
pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until =
        || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().map(Duration::from_secs).or_else(until)
}

/// The start of a reply's body.
pub(crate) struct Body {
    pub(crate) bytes: Vec<u8>,
    /// Whether there was no more.
    pub(crate) is_whole: bool,
}

/// Reads a body, but no more than `limit` bytes of it.
pub(crate) async fn read(mut response: Response, limit: usize) -> Result<Body, SendError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        let room = limit - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(Body { bytes, is_whole: false });
        }
    }
    Ok(Body { bytes, is_whole: true })
}

fn broken(error: reqwest::Error) -> SendError {
    SendError::Broken(cause(error))
}

pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    // The outer layers say only that a request failed.
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    chain.take(3).last().map(with_causes).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirected(method: Method, status: u16, location: &str) -> Result<Request, SendError> {
        let mut request = Request {
            body: (method == Method::POST).then(Vec::new),
            method,
            url: Url::parse("https://user:word@a.example/x?key=s+t&q=tea").unwrap(),
            headers: HeaderMap::from_iter([("x-key".parse().unwrap(), "s".parse().unwrap())]),
            public_query: vec!["q".into()],
            retries: 0,
        };
        request.redirect(StatusCode::from_u16(status).unwrap(), location).map(|()| request)
    }

    #[test]
    fn another_origin_gets_no_header_and_no_private_query() {
        let request = redirected(Method::GET, 302, "//b.example/y?key=s%20t&q=tea&sig=a%2Fb").unwrap();
        assert_eq!(request.url.as_str(), "https://b.example/y?q=tea&sig=a%2Fb");
        assert!(request.headers.is_empty());
        assert_eq!(redirected(Method::GET, 302, "/y").unwrap().headers.len(), 1);
    }

    #[test]
    fn a_post_becomes_a_get_only_once_it_was_handled() {
        for (status, method) in [(301, "POST"), (302, "GET"), (303, "GET"), (307, "POST"), (308, "POST")] {
            assert_eq!(redirected(Method::POST, status, "/y").unwrap().method, method, "{status}");
        }
    }

    #[test]
    fn a_redirect_takes_no_body_elsewhere_and_never_leaves_https() {
        assert!(redirected(Method::POST, 307, "https://b.example/").is_err());
        assert!(redirected(Method::GET, 302, "http://a.example/").is_err());
        assert!(redirected(Method::GET, 302, "file:///notes").is_err());
    }

    #[test]
    fn only_this_machine_is_loopback() {
        let is = |host| is_loopback(&Url::parse(&format!("http://{host}/")).unwrap());
        assert!(["localhost", "app.localhost", "127.0.0.2", "[::1]"].into_iter().all(is));
        assert!(!["localhost.example", "192.0.2.1"].into_iter().any(is));
    }
}
