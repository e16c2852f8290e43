//! Gets tokens by OAuth's client credentials, and keeps each until it is about to expire or is refused.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde_json::Value;

use super::ClientCredentials;
use crate::engine::ext::Vars;
use crate::sys::http::{self, Auth, Client, Request, SendError};
use crate::sys::ids::{IN_COMPONENT, percent_encoded};
use crate::sys::interception;
use crate::sys::sync::lock;
use crate::sys::text::show::{clipped, excerpt};

/// Every call that needs a token waits for this one request, so it has a limit of its own.
const TIMEOUT: Duration = Duration::from_secs(30);

const MAX_REPLY: usize = 1 << 20;

/// A token is renewed this long before its end, or after nine tenths of its life if that is later.
const MARGIN: Duration = Duration::from_secs(60);

/// How many sets of credentials are remembered before the unused ones are forgotten.
const MAX_CLIENTS: usize = 1000;

/// What a test that reaches no server sends as its token.
const STAND_IN: &str = "stand-in-value-for-the-oauth-token";

/// The tokens of one rack.
#[derive(Default)]
pub(in crate::sources) struct Tokens {
    client: Client,
    slots: Mutex<HashMap<ClientCredentials, Arc<Slot>>>,
}

#[derive(Default)]
struct Slot {
    /// How many requests for a token have ended. A call that has waited for one takes its outcome, good or bad.
    attempts: AtomicU64,
    /// Whoever holds this is the one who asks.
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    latest: Option<Result<Token, TokenError>>,
    /// Where the server has taken the client's secret.
    secret_in: SecretIn,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum SecretIn {
    /// The standard has every server take this, and yet some take only the other.
    #[default]
    Header,
    Body,
}

#[derive(Clone)]
struct Token {
    value: Arc<str>,
    /// This goes by the wall clock, which runs on while a machine sleeps.
    renew_at: Option<SystemTime>,
}

/// Why there is no token. It displays as words that follow "since", and holds no credential.
#[derive(Debug, Clone, thiserror::Error)]
pub(in crate::sources) enum TokenError {
    #[error("`token_url` is not an HTTP address")]
    Address,
    #[error("the OAuth server was not reached ({0})")]
    Unreached(String),
    #[error("the OAuth server answered {status}{said}")]
    Refused {
        status: StatusCode,
        said: String,
        /// Whether the error is one that a server gives only to a client that it has recognised.
        knows_client: bool,
    },
    #[error("the OAuth server's reply has no bearer token: see that `token_url` is its token endpoint")]
    NoToken,
}

impl TokenError {
    pub(in crate::sources) fn is_transient(&self) -> bool {
        match self {
            Self::Unreached(_) => true,
            Self::Refused { status, .. } => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            Self::Address | Self::NoToken => false,
        }
    }

    /// Whether the server may have looked for the client's secret in another place. Few keep to the standard's 401.
    fn may_be_about_client(&self) -> bool {
        matches!(self, Self::Refused { status, knows_client: false, .. } if matches!(status.as_u16(), 200 | 400 | 401 | 403 | 422))
    }
}

impl From<SendError> for TokenError {
    fn from(error: SendError) -> Self {
        Self::Unreached(match &error {
            SendError::Unreachable(cause) | SendError::Broken(cause) => http::cause(cause),
            other => other.to_string(),
        })
    }
}

impl Tokens {
    /// Returns a token for `client`. One request is made at a time, and all who wait for it share its outcome.
    pub(super) async fn get(
        &self,
        client: &ClientCredentials,
        refused: Option<&str>,
    ) -> Result<Arc<str>, TokenError> {
        if interception::current().is_some_and(|test| !test.reaches_servers()) {
            return Ok(STAND_IN.into());
        }
        let slot = self.slot(client);
        let earlier = slot.attempts.load(Ordering::Acquire);
        let mut state = slot.state.lock().await;
        let has_waited = slot.attempts.load(Ordering::Acquire) != earlier;
        let is_good = |token: &Token| {
            refused != Some(&token.value) && token.renew_at.is_none_or(|time| SystemTime::now() < time)
        };
        if let Some(latest) =
            state.latest.clone().filter(|latest| has_waited || latest.as_ref().is_ok_and(is_good))
        {
            return latest.map(|token| token.value);
        }
        // A recording must not hold this exchange, which is all secrets.
        let asking = interception::within(None, self.ask(client, &mut state.secret_in));
        let outcome = tokio::time::timeout(TIMEOUT, asking).await;
        let outcome = outcome.unwrap_or_else(|_| Err(TokenError::Unreached("no answer came in 30 s".into())));
        state.latest = Some(outcome.clone());
        slot.attempts.fetch_add(1, Ordering::Release);
        outcome.map(|token| token.value)
    }

    fn slot(&self, client: &ClientCredentials) -> Arc<Slot> {
        let mut slots = lock(&self.slots);
        if slots.len() >= MAX_CLIENTS {
            slots.retain(|known, slot| known == client || Arc::strong_count(slot) > 1);
        }
        Arc::clone(slots.entry(client.clone()).or_default())
    }

    async fn ask(&self, client: &ClientCredentials, secret_in: &mut SecretIn) -> Result<Token, TokenError> {
        let first = self.ask_once(client, *secret_in).await;
        if *secret_in == SecretIn::Body || !first.as_ref().is_err_and(TokenError::may_be_about_client) {
            return first;
        }
        match self.ask_once(client, SecretIn::Body).await {
            Ok(token) => {
                *secret_in = SecretIn::Body;
                Ok(token)
            }
            Err(second) if second.may_be_about_client() => first,
            Err(second) => Err(second),
        }
    }

    async fn ask_once(&self, client: &ClientCredentials, secret_in: SecretIn) -> Result<Token, TokenError> {
        let encode = |text: &str| percent_encoded(text, IN_COMPONENT);
        let basic = BASE64_STANDARD.encode(format!("{}:{}", encode(&client.id), encode(&client.secret)));
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend((!client.scope.is_empty()).then_some(("scope", &*client.scope)));
        fields.extend(client.audience.as_deref().map(|audience| ("audience", audience)));
        let mut auth = Auth::default();
        match secret_in {
            SecretIn::Header => _ = auth.add_header("Authorization", &format!("Basic {basic}")),
            SecretIn::Body => fields.extend([("client_id", &*client.id), ("client_secret", &*client.secret)]),
        }
        let form: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
        let headers = [(CONTENT_TYPE, "application/x-www-form-urlencoded"), (ACCEPT, "application/json")];
        let url = Url::parse(&client.token_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let request = Request {
            method: Method::POST,
            url: url.ok_or(TokenError::Address)?,
            headers: HeaderMap::from_iter(
                headers.map(|(name, value)| (name, HeaderValue::from_static(value))),
            ),
            auth: Some(auth),
            body: Some(form.join("&").into()),
        };
        let asked_at = SystemTime::now();
        // No redirect is followed, since it would take the secret along.
        let response = self.client.send_once(request).await?;
        let status = response.status();
        let reply: Value =
            serde_json::from_slice(&http::read(response, MAX_REPLY).await?.bytes).unwrap_or_default();
        // Some servers report an error with a 200.
        if !status.is_success() || reply["error"].is_string() {
            let knows_client = matches!(reply["error"].as_str(), Some("invalid_scope" | "invalid_target"));
            let said = complaint(&reply, [&basic, &client.secret]);
            return Err(TokenError::Refused { status, said, knows_client });
        }
        token_in(&reply, asked_at).ok_or(TokenError::NoToken)
    }
}

fn token_in(reply: &Value, asked_at: SystemTime) -> Option<Token> {
    let value = reply["access_token"].as_str()?;
    let is_usable = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_graphic());
    let seconds = reply["expires_in"].as_f64().or_else(|| reply["expires_in"].as_str()?.parse().ok());
    let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let renew_at = life.and_then(|life| asked_at.checked_add(life - MARGIN.min(life / 10)));
    is_usable.then(|| Token { value: value.into(), renew_at })
}

/// Quotes the two fields of a reply that the standard gives an error. The `secrets` are masked before any cut.
fn complaint(reply: &Value, secrets: [&str; 2]) -> String {
    let masks = secrets.map(|secret| Vars::of_secret("auth", secret));
    let field = |key: &str| {
        let mut text = reply[key].as_str()?.to_owned();
        masks.iter().for_each(|masks| masks.mask(&mut text));
        Some(text)
    };
    let code = field("error").map(|code| format!(" with `{}`", excerpt(&code)));
    let words = field("error_description").map(|words| format!(" ({})", clipped(&words, 2000)));
    code.into_iter().chain(words).collect()
}
