//! Keeps connections, and sends requests over them.

use std::any::TypeId;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use reqwest::{ClientBuilder, Response, Url};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::sync::Mutex;

use super::{
    RedirectError, Request, Retries, Retry, SendError, follow_redirects, intercepted, is_transient,
    retry_after,
};
use crate::sys::interception;
use crate::sys::text::show::with_causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A way to reach servers: through which proxy, and with which resolver.
pub(crate) trait Route: Send + 'static {
    /// Routes of one type share their connections if they have the same key.
    fn key(&self) -> String;

    /// Whether even plain HTTP may need certificates, for a proxy.
    fn may_use_proxy(&self) -> bool;

    fn configure(self, builder: ClientBuilder) -> reqwest::Result<ClientBuilder>;
}

/// The route to an address that the user has chosen. It takes the process's proxy, except to this machine.
struct Configured {
    is_local: bool,
}

impl Route for Configured {
    fn key(&self) -> String {
        self.is_local.to_string()
    }

    fn may_use_proxy(&self) -> bool {
        !self.is_local
    }

    fn configure(self, builder: ClientBuilder) -> reqwest::Result<ClientBuilder> {
        // Whatever other features have turned on, a reply is handed over as it came.
        let builder = builder.no_brotli().no_deflate().no_gzip();
        Ok(if self.is_local { builder.no_proxy() } else { builder })
    }
}

/// Pools of connections, each made on first use. Every reply comes with its body unread, whatever its status.
#[derive(Default)]
pub(crate) struct Client {
    /// The key is the route, and whether the URL is `https`.
    pools: Mutex<HashMap<(TypeId, String, bool), reqwest::Client>>,
}

impl Client {
    /// Sends `request` to an address that the user has chosen, and follows redirects. Only a request with an
    /// idempotent method is tried again.
    pub(crate) async fn send(&self, request: Request, retries: Retries) -> Result<Response, SendError> {
        let was_sent = &AtomicBool::new(false);
        let attempt = |request: Request| async move {
            let method = request.method.clone();
            let result = self.send_once(request).await;
            let retry = match &result {
                _ if !method.is_idempotent() => Retry::Never,
                Ok(reply) if is_transient(&method, reply.status()) => Retry::After(retry_after(reply)),
                Ok(_) => Retry::Never,
                Err(error) => error.retry(),
            };
            was_sent.fetch_or(matches!(result, Ok(_) | Err(SendError::Broken(_))), Ordering::Relaxed);
            (result, retry)
        };
        let retried = &AtomicU8::new(0);
        let hop = |request: Request, _| {
            // All the hops share one count of retries.
            let left = Retries { count: retries.count - retried.load(Ordering::Relaxed), ..retries };
            left.run(move || attempt(request.clone()), |_, _| _ = retried.fetch_add(1, Ordering::Relaxed))
        };
        // Once any attempt has arrived, no error may say that nothing was sent.
        match (follow_redirects(request, hop).await, was_sent.load(Ordering::Relaxed)) {
            (Err(SendError::Unreachable(error)), true) => Err(SendError::Broken(error)),
            (Err(SendError::Setup(cause)), true) => Err(RedirectError::Setup(cause).into()),
            (result, _) => result.map(|(_, response)| response),
        }
    }

    /// Sends `request` once to an address that the user has chosen. The reply may be a redirect.
    pub(crate) async fn send_once(&self, request: Request) -> Result<Response, SendError> {
        self.send_by(Configured { is_local: is_loopback(&request.url) }, request).await
    }

    /// Sends `request` once by `route`. The reply may be a redirect.
    pub(crate) async fn send_by(&self, route: impl Route, request: Request) -> Result<Response, SendError> {
        let Some(interceptor) = interception::current() else { return self.transmit(route, request).await };
        // This is boxed, so that the future of a real request is no larger for it.
        Box::pin(intercepted::exchange(&*interceptor, request, |request| self.transmit(route, request))).await
    }

    async fn transmit(&self, route: impl Route, request: Request) -> Result<Response, SendError> {
        let pool = self.pool(route, &request.url).await?;
        let mut sending = pool.request(request.method, request.url).headers(request.headers);
        if let Some(auth) = request.auth {
            sending = sending.headers(auth.headers().clone());
        }
        if let Some(body) = request.body {
            sending = sending.body(body);
        }
        Ok(sending.send().await?)
    }

    /// Returns the connections to `url`, for a library that sends its own requests. They follow no redirect.
    #[cfg(any(feature = "browser", feature = "mount"))]
    pub(crate) async fn connections(&self, url: &Url) -> Result<reqwest::Client, SendError> {
        self.pool(Configured { is_local: is_loopback(url) }, url).await
    }

    async fn pool<R: Route>(&self, route: R, url: &Url) -> Result<reqwest::Client, SendError> {
        let is_secure = url.scheme() == "https";
        let key = (TypeId::of::<R>(), route.key(), is_secure);
        let mut pools = self.pools.lock().await;
        if let Some(pool) = pools.get(&key) {
            return Ok(pool.clone());
        }
        // Loading the system's certificates reads many files.
        let building = move || build(route, is_secure).map_err(|error| with_causes(&*error));
        let built = tokio::task::spawn_blocking(building).await.map_err(|error| error.to_string());
        let pool = built.flatten().map_err(SendError::Setup)?;
        Ok(pools.entry(key).or_insert(pool).clone())
    }
}

fn build(route: impl Route, is_secure: bool) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    // The provider is passed in, since installing a default would decide for the whole process.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc is a far larger C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // Plain HTTP needs certificates only for a proxy, so it works on a machine that has none.
    let tls = match (is_secure || route.may_use_proxy()).then(|| tls.clone().with_platform_verifier()) {
        Some(Ok(trusting)) => trusting,
        Some(Err(error)) if is_secure => return Err(error.into()),
        _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
    };
    let mut tls = tls.with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];

    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")));
    Ok(route.configure(builder)?.build()?)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        let is = |host| is_loopback(&Url::parse(&format!("http://{host}/")).unwrap());
        assert!(["localhost", "app.localhost", "127.0.0.2", "[::1]"].into_iter().all(is));
        assert!(!["localhost.example", "192.0.2.1"].into_iter().any(is));
    }
}
