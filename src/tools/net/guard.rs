//! The address guard: where a URL that a model has chosen may lead.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::address::special;
use crate::Context;
use crate::engine::ext::Vars;
use crate::sys::host::HostPattern;
use crate::sys::http::is_loopback;
use crate::sys::text::show::excerpt;

/// The longest URL that is taken.
const MAX_URL: usize = 16 << 10;

/// Endings of names that never lead to the public internet.
const LOCAL_NAMES: [&str; 5] = ["localhost", "local", "internal", "localdomain", "home.arpa"];

/// Why a URL is not used. No message quotes more of the URL than its host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("it is not a URL: {0}")]
    Malformed(String),
    #[error("only http and https are allowed, and this is {0}")]
    Scheme(String),
    #[error("the URL holds a secret of this session, which must not be sent to a site")]
    Secret,
    #[error(
        "{host} is {what}; the user can allow it with `network: {{ allow_hosts: [\"{host}\"] }}` in tools.yaml"
    )]
    Private { host: String, what: &'static str },
    #[error("no address was found for {0}; check its spelling")]
    Unknown(String),
}

/// How to reach a URL that has passed the guard.
#[derive(Debug, Clone)]
pub(crate) enum Route {
    /// The configuration names its host, so any address will do.
    Allowed,
    /// Connect only to an address from [`resolve_public`], since a name can lead elsewhere each time.
    Public,
    /// Connect through this proxy, which looks the name up itself.
    Proxy(Box<Intercept>),
}

/// One session's rules, as they are when this is made.
pub(crate) struct Guard {
    allowed: Vec<HostPattern>,
    proxies: Matcher,
    vars: Arc<Vars>,
}

impl Guard {
    pub(crate) fn of(ctx: &Context) -> Self {
        let var = |name: &str| {
            ctx.var(name).or_else(|| ctx.var(&name.to_ascii_uppercase())).unwrap_or_default().to_owned()
        };
        let proxies =
            Matcher::builder().all(var("all_proxy")).http(var("http_proxy")).https(var("https_proxy"));
        Self {
            // An entry that does not parse would have kept the configuration from loading.
            allowed: ctx.access().allow_hosts.iter().filter_map(|entry| entry.parse().ok()).collect(),
            proxies: proxies.no(var("no_proxy")).build(),
            vars: Arc::clone(ctx.vars()),
        }
    }

    /// Parses a URL that a model wrote, and judges it without a DNS lookup. A URL without a scheme gets
    /// `https`.
    pub(crate) fn admit(&self, text: &str) -> Result<Url, Refusal> {
        let text = text.trim();
        if text.len() > MAX_URL {
            return Err(Refusal::Malformed("it is longer than 16 KiB".into()));
        }
        // Secrets are looked for before parsing, which puts the host in lower case.
        if self.vars.holds_secret(text) {
            return Err(Refusal::Secret);
        }
        let has_scheme = text.split_once(':').is_some_and(|(scheme, rest)| {
            let is_port =
                rest.starts_with(|c: char| c.is_ascii_digit()) && !["http", "https"].contains(&scheme);
            scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-".contains(c)) && !is_port
        });
        if !has_scheme && text.starts_with(['/', '.', '~']) {
            return Err(Refusal::Malformed("it looks like the path of a file".into()));
        }
        let url = if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
        let url = url.map_err(|cause| Refusal::Malformed(cause.to_string()))?;
        self.check(&url).map(|()| url)
    }

    /// Returns why a call with this URL is denied. A malformed URL is not denied, since the tool reports it.
    pub(crate) fn denial(&self, text: &str) -> Option<String> {
        self.admit(text).err().filter(|why| !matches!(why, Refusal::Malformed(_))).map(|why| why.to_string())
    }

    /// Judges `url` without a DNS lookup. Parsing has already normalised every spelling of an IP address.
    pub(crate) fn check(&self, url: &Url) -> Result<(), Refusal> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Refusal::Scheme(excerpt(url.scheme())));
        }
        let decode = |text: &String| Some(percent_decode_str(text).decode_utf8_lossy().into_owned());
        let mut spellings = std::iter::successors(Some(url.to_string()), decode).take(3);
        if spellings.any(|text| self.vars.holds_secret(&text)) {
            return Err(Refusal::Secret);
        }
        let host = host_of(url);
        let is_local = |ending: &&str| {
            host.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let what = match host.parse::<IpAddr>() {
            Ok(address) => special(address),
            Err(_) => (LOCAL_NAMES.iter().any(is_local) || !host.contains('.'))
                .then_some("a name on a private network"),
        };
        what.filter(|_| !self.allows(url))
            .map_or(Ok(()), |what| Err(Refusal::Private { host: host.to_owned(), what }))
    }

    /// Judges `url`, and says how to reach it.
    pub(crate) async fn route(&self, url: &Url) -> Result<Route, Refusal> {
        self.check(url)?;
        let origin = url.origin().ascii_serialization().parse().ok().filter(|_| !is_loopback(url));
        let Some(proxy) = origin.and_then(|origin| self.proxies.intercept(&origin)) else {
            return Ok(if self.allows(url) { Route::Allowed } else { Route::Public });
        };
        // Behind a proxy, public names are often not known here at all.
        if !self.allows(url)
            && let Err(refusal @ Refusal::Private { .. }) = resolve_public(host_of(url), 0).await
        {
            return Err(refusal);
        }
        Ok(Route::Proxy(Box::new(proxy)))
    }

    fn allows(&self, url: &Url) -> bool {
        let port = url.port_or_known_default().unwrap_or_default();
        self.allowed.iter().any(|pattern| pattern.matches(host_of(url), port))
    }
}

/// Returns the host without the brackets of an IPv6 address or a name's final dot.
fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.')
}

/// Returns the addresses of `host`, if all of them are public. The caller connects to one of these and not to
/// the name, so a second lookup cannot give another answer.
pub(crate) async fn resolve_public(host: &str, port: u16) -> Result<Vec<SocketAddr>, Refusal> {
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let addresses: Vec<_> = found.into_iter().flatten().collect();
    match addresses.iter().find_map(|address| special(address.ip())) {
        Some(what) => Err(Refusal::Private { host: host.to_owned(), what }),
        None if addresses.is_empty() => Err(Refusal::Unknown(host.to_owned())),
        None => Ok(addresses),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(allowed: &[&str]) -> Guard {
        let vars = Vars::of_secret("KEY", "Hunter/22");
        let allowed = allowed.iter().map(|entry| entry.parse().unwrap()).collect();
        Guard { allowed, proxies: Matcher::builder().build(), vars: Arc::new(vars) }
    }

    #[test]
    fn a_private_host_is_refused_in_every_spelling() {
        let urls = "http://127.0.0.1 http://127.1 http://2130706433 http://0x7f000001 http://0177.0.0.1 http://0 http://127.0.0.1. \
            http://%31%32%37.0.0.1 http://①②⑦.0.0.1 http://[::1] http://[::ffff:7f00:1] HTTP://LocalHost. http://a.localhost \
            http://example.com@10.0.0.1 http://10.0.0.1#@example.com http://10.0.0.1\\@example.com http:10.0.0.1 localhost:8080 \
            http://169.254.169.254 http://metadata.google.internal http://intranet http://printer.local";
        for url in urls.split_whitespace() {
            let admitted = guard(&[]).admit(url);
            assert!(matches!(admitted, Err(Refusal::Private { .. })), "{url}: {admitted:?}");
        }
    }

    #[test]
    fn only_http_passes_and_a_bare_host_is_https() {
        let urls = "file:///etc/passwd ftp://example.com javascript:alert(1) data:text/html,a view-source:http://a.b";
        for url in urls.split_whitespace() {
            assert!(matches!(guard(&[]).admit(url), Err(Refusal::Scheme(_))), "{url}");
        }
        let bare = guard(&[]).admit(" example.com:8443/a?b=c:d ").unwrap();
        assert_eq!(bare.as_str(), "https://example.com:8443/a?b=c:d");
        assert!(matches!(guard(&[]).admit("/etc/passwd"), Err(Refusal::Malformed(_))));
    }

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        for query in ["Hunter/22", "Hunter%2f22", "%48unter/22", "Hunter%252F22", "Hun\tter/22"] {
            let url = format!("https://a.example/?q={query}");
            assert_eq!(guard(&["a.example"]).admit(&url), Err(Refusal::Secret), "{query}");
        }
    }

    #[test]
    fn an_entry_allows_its_own_host_and_port_and_no_other() {
        let guard = guard(&["LocalHost", "10.0.0.1:8080", "[0:0::1]:80", "*.corp.internal"]);
        for (url, is_allowed) in [
            ("http://localhost:9/", true),
            ("http://127.0.0.1/", false),
            ("http://a.localhost/", false),
            ("http://10.0.0.1:8080/", true),
            ("http://10.0.0.1/", false),
            ("http://[::1]/", true),
            ("http://wiki.corp.internal/", true),
            ("http://xcorp.internal/", false),
        ] {
            assert_eq!(guard.admit(url).is_ok(), is_allowed, "{url}");
        }
    }
}
