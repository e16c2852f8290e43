//! What a document's security schemes ask of an entry.

use super::document::{At, Document};
use super::listing::Located;
use crate::sources::auth::AuthEntry;

/// One way of signing in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scheme {
    Bearer,
    Basic,
    /// A bearer token from OAuth, with how a client can get its own, if it can.
    OAuth(Option<Flow>),
    Header(String),
    Query(String),
    Cookie(String),
}

/// OAuth's flow of client credentials.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Flow {
    /// There is none if the document gives only a path.
    token_url: Option<String>,
    pub(super) scopes: Vec<String>,
}

/// The schemes that have to be met together.
pub(super) type Way = Vec<Scheme>;

impl Scheme {
    fn read(at: At<'_>) -> Option<Self> {
        let at = at.resolved("").ok()?;
        let lower = |key| at.text_of(key).map(|text| text.to_ascii_lowercase());
        Some(match (lower("type")?.as_str(), lower("scheme").or_else(|| lower("in")).as_deref()) {
            ("basic", _) | ("http", Some("basic")) => Self::Basic,
            ("http", Some("bearer")) => Self::Bearer,
            ("http", _) => Self::Header("Authorization".into()),
            ("apikey", Some("header")) => Self::Header(at.text_of("name")?),
            ("apikey", Some("query")) => Self::Query(at.text_of("name")?),
            ("apikey", Some("cookie")) => Self::Cookie(at.text_of("name")?),
            ("oauth2" | "openidconnect", _) => {
                let of_swagger = Some(at).filter(|at| at.text_of("flow").as_deref() == Some("application"));
                let flow = at.get("flows").and_then(|flows| flows.get("clientCredentials")).or(of_swagger);
                Self::OAuth(flow.map(|flow| {
                    Flow {
                        token_url: flow.text_of("tokenUrl").filter(|url| url.starts_with("http")),
                        scopes: flow
                            .get("scopes")
                            .into_iter()
                            .flat_map(At::fields)
                            .map(|(name, _)| name.to_owned())
                            .collect(),
                    }
                }))
            }
            _ => return None,
        })
    }

    /// Whether an entry meets it. `has` tells whether a request has a header, a query parameter or a cookie.
    pub(super) fn is_met(&self, auth: Option<&AuthEntry>, has: impl Fn(&Self) -> bool) -> bool {
        let is_basic = auth.is_some_and(|auth| auth.basic.is_some());
        let is_bearer = auth.is_some_and(|auth| auth.bearer.is_some() || auth.oauth.is_some());
        let has_authorization = has(&Self::Header("Authorization".into()));
        match self {
            Self::Basic => has_authorization && !is_bearer,
            Self::Bearer | Self::OAuth(_) => has_authorization && !is_basic,
            named => has(named),
        }
    }
}

/// Writes the keys of an entry that meet `way`, each on a line. Their variables start with `prefix`.
pub(super) fn as_yaml(way: &[Scheme], prefix: &str) -> Vec<String> {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let line = |(index, scheme): (usize, &Scheme)| {
        let number = if index == 0 { String::new() } else { format!("_{}", index + 1) };
        let secret = |word: &str| format!("\"${{{prefix}_{word}{number}}}\"");
        let (key, value) =
            (if matches!(scheme, Scheme::Query(_)) { "query" } else { "header" }, secret("API_KEY"));
        match scheme {
            Scheme::Header(name) if index > 0 => format!("headers: {{ {}: {value} }}", quoted(name)),
            Scheme::Query(name) if index > 0 => format!("query: {{ {}: {value} }}", quoted(name)),
            Scheme::Cookie(name) => {
                // A document may not choose which variable is sent.
                let name = name.replace("${", "$${");
                format!("headers: {{ Cookie: {} }}", quoted(&format!("{name}=${{{prefix}_API_KEY{number}}}")))
            }
            Scheme::Header(name) | Scheme::Query(name) => {
                format!("auth: {{ {key}: {{ name: {}, value: {value} }} }}", quoted(name))
            }
            Scheme::Basic => {
                format!("auth: {{ basic: {{ user: {}, password: {} }} }}", secret("USER"), secret("PASSWORD"))
            }
            Scheme::Bearer | Scheme::OAuth(None) => format!("auth: {{ bearer: {} }}", secret("TOKEN")),
            Scheme::OAuth(Some(Flow { token_url, .. })) => format!(
                "auth: {{ oauth: {{ grant: client_credentials, token_url: {}, client_id: {}, client_secret: {} }} }}",
                token_url
                    .as_ref()
                    .map_or_else(|| secret("TOKEN_URL"), |url| quoted(&url.replace("${", "$${"))),
                secret("CLIENT_ID"),
                secret("CLIENT_SECRET")
            ),
        }
    };
    let mut lines: Vec<String> = Vec::new();
    for line in way.iter().enumerate().map(line) {
        let (key, inside) = line.split_once(": {").unwrap_or_default();
        match lines.iter_mut().find(|known| known.starts_with(&format!("{key}:"))) {
            // A request has one `Authorization`, however many schemes ask for it.
            Some(_) if key == "auth" => {}
            Some(known) => *known = format!("{},{inside}", known.trim_end_matches(" }")),
            None => lines.push(line),
        }
    }
    lines
}

/// Returns how the variables of the entry `name` should start.
pub(super) fn variable_prefix(name: &str) -> String {
    name.to_ascii_uppercase().replace('-', "_")
}

/// Lists the ways in which a request of an operation may sign in, the simplest first. There are none if it need not.
pub(super) fn ways(document: &Document, located: Option<Located<'_>>) -> Vec<Way> {
    let root = document.root();
    let schemes = root.get("securityDefinitions").or_else(|| root.get("components")?.get("securitySchemes"));
    let asked = located.and_then(|located| located.operation.get("security")).or(root.get("security"));
    let way = |all: At<'_>| {
        let mut way: Way = all.fields().filter_map(|(name, _)| Scheme::read(schemes?.get(name)?)).collect();
        way.sort();
        way
    };
    let mut ways: Vec<_> = asked.into_iter().flat_map(At::items).map(way).collect();
    ways.sort_by_key(|way| {
        (
            way.len(),
            way.first().map(|scheme| matches!(scheme, Scheme::Basic | Scheme::Query(_) | Scheme::Cookie(_))),
        )
    });
    // One that asks for nothing, or for what only the connection can show, leaves nothing to be missed.
    if ways.first().is_some_and(Vec::is_empty) { Vec::new() } else { ways }
}
