//! The key `auth`, which is the same wherever a source sends HTTP requests.

#[cfg(feature = "http")]
mod signer;
#[cfg(feature = "http")]
mod tokens;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(feature = "http")]
pub(super) use self::signer::{Signature, Signer};
#[cfg(feature = "http")]
pub(super) use self::tokens::{TokenError, Tokens};
use super::{is_header_name, is_http_address};
use crate::Code;
use crate::engine::ext::Vars;
use crate::engine::ext::source::Flaw;
use crate::engine::ext::variables::{self, Piece};
use crate::sys::text::show::{excerpt, list};

/// A build that sends no request asks for no token.
#[cfg(not(feature = "http"))]
#[derive(Default)]
pub(super) struct Tokens {}

/// How requests prove who sends them. Give one of its keys, and put each secret in a `${VAR}` or a `${file:PATH}`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename = "Auth")]
pub(super) struct AuthEntry {
    /// A token, which is sent as `Authorization: Bearer TOKEN`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) bearer: Option<String>,
    /// A user and a password, for HTTP's basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) basic: Option<Basic>,
    /// A key in a header of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) header: Option<NamedKey>,
    /// A key in the query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) query: Option<NamedKey>,
    /// A token from an OAuth server, which is renewed as needed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) oauth: Option<OAuth>,
}

/// A user and a password.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Basic {
    /// The user's name.
    user: String,
    /// The password. Left out, it is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    password: Option<String>,
}

/// A key, and the name that it is sent under.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct NamedKey {
    /// The name of the header or of the query parameter.
    pub(super) name: String,
    /// The key.
    value: String,
}

/// How to get a token from an OAuth server.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct OAuth {
    /// How the token is obtained.
    grant: OAuthGrant,
    /// The address that gives out tokens.
    token_url: String,
    /// The client's id.
    client_id: String,
    /// The client's secret.
    client_secret: String,
    /// The scopes to ask for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<String>,
    /// The API that the token is for, if the server wants to be told.
    #[serde(skip_serializing_if = "Option::is_none")]
    audience: Option<String>,
}

/// A way to obtain a token.
#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OAuthGrant {
    /// The client signs in as itself.
    ClientCredentials,
}

/// An [`AuthEntry`] with one session's variables put in. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(not(feature = "http"), allow(dead_code, reason = "such a build sends no request"))]
pub(super) enum Credentials {
    Header {
        name: String,
        value: String,
    },
    /// The user and the password, encoded.
    Basic(String),
    Query {
        name: String,
        value: String,
    },
    Client(ClientCredentials),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClientCredentials {
    token_url: String,
    id: String,
    secret: String,
    /// The scopes, with blanks between them.
    scope: String,
    audience: Option<String>,
}

impl AuthEntry {
    /// Lists the texts that may hold variables, each with its pointer from `auth`.
    pub(super) fn texts(&self) -> Vec<(&'static str, &String)> {
        let Self { bearer, basic, header, query, oauth } = self;
        let mut texts = Vec::from_iter(bearer.iter().map(|token| ("/bearer", token)));
        if let Some(Basic { user, password }) = basic {
            texts.push(("/basic/user", user));
            texts.extend(password.iter().map(|password| ("/basic/password", password)));
        }
        texts.extend(header.iter().map(|key| ("/header/value", &key.value)));
        texts.extend(query.iter().map(|key| ("/query/value", &key.value)));
        if let Some(OAuth { grant: _, token_url, client_id, client_secret, scopes, audience }) = oauth {
            texts.push(("/oauth/token_url", token_url));
            texts.push(("/oauth/client_id", client_id));
            texts.push(("/oauth/client_secret", client_secret));
            texts.extend(scopes.iter().map(|scope| ("/oauth/scopes", scope)));
            texts.extend(audience.iter().map(|audience| ("/oauth/audience", audience)));
        }
        texts
    }

    /// Lists the variables that it cannot do without.
    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        self.texts().into_iter().flat_map(|(_, text)| variables::required(text))
    }

    /// Returns the name of the header that it sets, if it sets one.
    pub(super) fn header_name(&self) -> Option<&str> {
        let usual = self.query.is_none().then_some("Authorization");
        self.header.as_ref().map(|key| key.name.as_str()).or(usual)
    }

    /// Finds its mistakes. It is at the pointer `at`, beside `headers` of these names.
    pub(super) fn flaws<'a>(&self, at: &str, mut headers: impl Iterator<Item = &'a String>) -> Vec<Flaw> {
        let Self { bearer, basic, header, query, oauth } = self;
        let mut flaws = Vec::new();
        let mut wrong = |inner: &str, message: &str, help: &str| {
            flaws.push(Flaw::error(Code::InvalidValue, format!("{at}{inner}"), message, help).on_key());
        };
        let ways = ["bearer", "basic", "header", "query", "oauth"];
        let are_given =
            [bearer.is_some(), basic.is_some(), header.is_some(), query.is_some(), oauth.is_some()];
        let given: Vec<_> =
            ways.into_iter().zip(are_given).filter_map(|(way, is)| is.then_some(way)).collect();
        match given.len() {
            0 => wrong("", "`auth` says nothing", &format!("give it one of {}", list(ways))),
            1 => {}
            _ => {
                let help = "keep one; `null` removes an earlier file's, and `headers` can hold a second key";
                wrong("", &format!("`auth` has several ways to sign in: {}", list(given)), help);
            }
        }
        for (inner, text) in self.texts() {
            if let Err(flaw) = variables::pieces(text) {
                wrong(inner, &flaw, variables::HELP);
            } else if text.contains("{{") {
                wrong(inner, "a model's value cannot stand in `auth`", "write `${NAME}` for a variable");
            }
        }
        if bearer.as_ref().is_some_and(|token| token.to_ascii_lowercase().starts_with("bearer ")) {
            wrong("/bearer", "the word `Bearer` would be sent twice", "give the token alone");
        }
        if let Some(NamedKey { name, .. }) = header.as_ref().filter(|key| !is_header_name(&key.name)) {
            wrong(
                "/header/name",
                &format!("`{}` cannot name a header", excerpt(name)),
                "use ASCII letters, digits and `-`",
            );
        }
        let is_unfit = |name: &str| name.trim().is_empty() || name.contains("${") || name.contains("{{");
        if let Some(NamedKey { name, .. }) = query.as_ref().filter(|key| is_unfit(&key.name)) {
            let message = format!("`{}` cannot name a query parameter", excerpt(name));
            wrong("/query/name", &message, "write the name out, and put the key in `value`");
        }
        let has_colon = |piece: &Piece<'_>| matches!(piece, Piece::Text(text) if text.contains(':'));
        if basic
            .iter()
            .flat_map(|basic| variables::pieces(&basic.user))
            .flatten()
            .any(|piece| has_colon(&piece))
        {
            wrong("/basic/user", "a user's name cannot hold a `:`", "put the password in `password`");
        }
        if oauth.as_ref().is_some_and(|oauth| !is_http_address(&oauth.token_url)) {
            wrong("/oauth/token_url", "this is not an HTTP address", "start it with `https://`");
        }
        if let Some(name) =
            self.header_name().filter(|name| headers.any(|other| other.eq_ignore_ascii_case(name)))
        {
            wrong("", &format!("`headers` sets `{}` too", excerpt(name)), "keep one of the two");
        }
        flaws
    }

    /// Puts the variables in, or says which one is missing.
    pub(super) fn credentials(&self, vars: &Vars) -> Result<Credentials, String> {
        // A variable that was read from a file often ends with a line break.
        let expand = |text: &String| {
            variables::expand(text, vars).map(|text| text.trim_matches(['\r', '\n']).to_owned())
        };
        Ok(match self {
            Self { bearer: Some(token), .. } => Credentials::Header {
                name: "Authorization".into(),
                value: format!("Bearer {}", expand(token)?.trim()),
            },
            Self { basic: Some(Basic { user, password }), .. } => {
                let password = password.as_ref().map(expand).transpose()?.unwrap_or_default();
                Credentials::Basic(BASE64_STANDARD.encode(format!("{}:{password}", expand(user)?)))
            }
            Self { header: Some(key), .. } => {
                Credentials::Header { name: key.name.clone(), value: expand(&key.value)? }
            }
            Self { query: Some(key), .. } => {
                Credentials::Query { name: key.name.clone(), value: expand(&key.value)? }
            }
            Self { oauth: Some(oauth), .. } => Credentials::Client(ClientCredentials {
                token_url: expand(&oauth.token_url)?,
                id: expand(&oauth.client_id)?,
                secret: expand(&oauth.client_secret)?,
                scope: expand(&oauth.scopes.join(" "))?,
                audience: oauth.audience.as_ref().map(expand).transpose()?,
            }),
            _ => return Err("`auth` says nothing".to_owned()),
        })
    }
}
