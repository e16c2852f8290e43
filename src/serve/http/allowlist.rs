//! The names that a server answers to, and the web pages that may call it. Without these checks any
//! page could reach a local server, by pointing a name of its own at the loopback address.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Uri, header};

use super::HttpBuilder;
use super::access::Refusal;
use super::body::HttpBody;
use crate::serve::ServeError;

pub(super) struct HostAllowlist {
    hosts: Vec<Authority>,
    origins: Vec<Origin>,
    /// Whether any IP address will do as a host. No page can rebind an address, and health probes use them.
    takes_any_address: bool,
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let uri = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/" && uri.query().is_none())?;
        let scheme = uri.scheme_str()?;
        let authority = uri.authority().filter(|authority| is_plain(authority))?;
        let usual = [("http", 80), ("https", 443)].into_iter().find(|(name, _)| *name == scheme);
        let port = authority.port_u16().or(usual.map(|(_, port)| port));
        Some(Self { scheme: scheme.to_ascii_lowercase(), host: authority.host().to_ascii_lowercase(), port })
    }
}

impl HostAllowlist {
    pub(super) fn new(http: &HttpBuilder, takes_any_address: bool) -> Result<Self, ServeError> {
        let host = |text: &String| {
            text.parse().ok().filter(is_plain).ok_or_else(|| ServeError::InvalidHost { host: text.clone() })
        };
        let origin = |text: &String| {
            Origin::parse(text).ok_or_else(|| ServeError::InvalidOrigin { origin: text.clone() })
        };
        Ok(Self {
            hosts: http.hosts.iter().map(host).collect::<Result<_, _>>()?,
            origins: http.origins.iter().map(origin).collect::<Result<_, _>>()?,
            takes_any_address,
        })
    }

    /// Refuses a host or an origin that is not allowed. Gives the origin if it is a listed one, whose pages
    /// may read the response.
    pub(super) fn check(&self, head: &Parts) -> Result<Option<HeaderValue>, Refusal> {
        let host = match head.headers.get(header::HOST) {
            Some(host) => Authority::try_from(host.as_bytes()).ok(),
            None => head.uri.authority().cloned(),
        };
        let forbid = |header, flag| {
            let message =
                format!("this {header} is not allowed; whoever runs the server can allow it with `{flag}`");
            Err(Refusal::new(StatusCode::FORBIDDEN, message))
        };
        if !host.is_some_and(|host| self.answers_to(&host)) {
            return forbid("Host", "--allow-host");
        }
        let Some(given) = head.headers.get(header::ORIGIN) else { return Ok(None) };
        match given.to_str().ok().and_then(Origin::parse) {
            Some(origin) if self.origins.contains(&origin) => Ok(Some(given.clone())),
            Some(origin) if is_loopback(&origin.host) => Ok(None),
            _ => forbid("Origin", "--allow-origin"),
        }
    }

    fn answers_to(&self, given: &Authority) -> bool {
        let fits = |allowed: &Authority| {
            allowed.host().eq_ignore_ascii_case(given.host())
                && allowed.port_u16().is_none_or(|port| given.port_u16() == Some(port))
        };
        is_plain(given)
            && (is_loopback(given.host())
                || self.takes_any_address && address(given.host()).is_some()
                || self.hosts.iter().any(fits))
    }
}

/// Whether `authority` is a name and perhaps a port, with no user and no pattern.
fn is_plain(authority: &Authority) -> bool {
    !authority.as_str().contains(['@', '*'])
        && (authority.as_str() == authority.host() || authority.port_u16().is_some())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|address| address.is_loopback())
}

/// The answer to a browser that asks, with no token, whether a listed origin's page may call.
pub(super) fn preflight(head: &Parts) -> Response<HttpBody> {
    let mut response = Response::new(HttpBody::whole(String::new()));
    *response.status_mut() = StatusCode::NO_CONTENT;
    let wanted = head.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, DELETE"));
    headers.extend(wanted.map(|wanted| (header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone())));
    response
}

/// Lets the pages of `origin` read the response that has these headers.
pub(super) fn allow_reading(headers: &mut HeaderMap, origin: HeaderValue) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    let exposed = HeaderValue::from_static("mcp-session-id, retry-after, www-authenticate");
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}
