//! Decides who is calling, and which tools that caller may have.

use std::borrow::Cow;
use std::sync::Arc;

use futures_util::future::join_all;
use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use subtle::ConstantTimeEq;

use super::body::HttpBody;
use crate::serve::client::{ClientHandler, ClientOptions};
use crate::serve::{Customize, ServeError, Server};
use crate::sys::ids::unguessable;
use crate::sys::sync::BoxFuture;
use crate::{SessionBuilder, SessionError};

/// Whom a request comes from.
///
/// The scope is the whole of the identity. Requests with the same scope and toolsets may be served
/// by the same session, and those with different ones never are.
#[derive(Clone)]
#[must_use]
pub struct Caller {
    scope: String,
    toolsets: Option<Vec<String>>,
    customizers: Vec<Customize>,
}

impl Caller {
    /// A caller whose sessions have this [scope](SessionBuilder::scope), which may not be blank.
    pub fn new(scope: impl ToString) -> Self {
        Self { scope: scope.to_string(), toolsets: None, customizers: Vec::new() }
    }

    /// Keeps from it every tool that is in none of these toolsets, but for `read_output`. It adds none
    /// to the server's.
    pub fn toolsets(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.toolsets.get_or_insert_default().extend(names.into_iter().map(Into::into));
        self
    }

    /// Gives its sessions their state, secrets or root, after [`Server::session`] and any earlier call.
    ///
    /// `choose` runs when a session opens, and that session then serves later requests of the scope.
    /// So whatever it uses must follow from the scope: if state is per user, put the user in the scope.
    pub fn session(
        mut self,
        choose: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static,
    ) -> Self {
        self.customizers.push(Arc::new(choose));
        self
    }
}

impl std::fmt::Debug for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { scope, toolsets, .. } = self;
        f.debug_struct("Caller").field("scope", scope).field("toolsets", toolsets).finish_non_exhaustive()
    }
}

/// The answer to a request that is not served.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{status}: {message}")]
pub struct Refusal {
    status: StatusCode,
    message: Cow<'static, str>,
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Refusal {
    /// A refusal with this status, and a message that the client is shown.
    pub fn new(status: StatusCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self { status, message: message.into(), headers: Vec::new() }
    }

    /// Adds a header, such as `WWW-Authenticate`.
    #[must_use]
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Self {
        self.headers.push((name, value));
        self
    }

    /// Refuses a request that has not run, and may well be served later or by another replica.
    pub(super) fn retryable(status: StatusCode, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(status, message).header(RETRY_AFTER, HeaderValue::from_static("1"))
    }

    pub(super) fn stopping() -> Self {
        Self::retryable(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping; nothing was run")
    }

    pub(super) fn into_response(self) -> Response<HttpBody> {
        let mut response = Response::new(HttpBody::whole(format!("{}\n", self.message)));
        *response.status_mut() = self.status;
        response.headers_mut().extend(self.headers);
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        response
    }
}

impl From<StatusCode> for Refusal {
    fn from(status: StatusCode) -> Self {
        Self::new(status, status.canonical_reason().unwrap_or_default())
    }
}

/// All that two requests must agree in to reach the same session.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    /// Which of the tokens was sent.
    token: Option<usize>,
    scope: Option<String>,
    /// Lists of toolsets, of which each narrows the tools.
    within: Vec<Vec<String>>,
    /// The toolset that the path names.
    pub(super) toolset: Option<String>,
}

/// Who a request is from, once its token and the hooks have let it in.
#[derive(Default)]
pub(super) struct Authorized {
    pub(super) identity: Identity,
    customizers: Vec<Customize>,
}

impl Authorized {
    /// Adds `caller`, whose scope replaces any earlier one and whose toolsets narrow.
    fn with(mut self, Caller { scope, toolsets, customizers }: Caller) -> Self {
        self.identity.scope = Some(scope);
        self.identity.within.extend(toolsets);
        self.customizers.extend(customizers);
        self
    }

    pub(super) fn options(&self, is_shared: bool) -> ClientOptions {
        let Identity { scope, within, toolset, .. } = self.identity.clone();
        let is_anonymous = is_shared && scope.is_none();
        let customizers = self.customizers.clone();
        // With no scope at all, the session would share what the machine's own user has stored.
        let scope = scope.unwrap_or_else(|| format!("anonymous-{}", unguessable()));
        // The scope is set last, so that no callback can move a session into another caller's scope.
        let choose =
            move |session| customizers.iter().fold(session, |session, choose| choose(session)).scope(&scope);
        ClientOptions {
            within: within.into_iter().chain(toolset.map(|name| vec![name])).collect(),
            is_shared,
            is_anonymous,
            choose: Some(Arc::new(choose)),
            listen: None,
        }
    }
}

type Hook = Arc<dyn Fn(Parts) -> BoxFuture<'static, Result<Caller, Refusal>> + Send + Sync>;

#[derive(Default)]
pub(super) struct Access {
    pub(super) tokens: Vec<(String, Caller)>,
    pub(super) hooks: Vec<Hook>,
}

impl Access {
    /// Whether nothing says who may call.
    pub(super) fn is_open(&self) -> bool {
        self.tokens.is_empty() && self.hooks.is_empty()
    }

    /// Finds at the start what would fail every request later, and warns of the tools that are withheld.
    pub(super) async fn validate(&self, server: &Server) -> Result<(), ServeError> {
        for (index, (secret, caller)) in self.tokens.iter().enumerate() {
            let problem = if caller.scope.trim().is_empty() {
                "its scope is blank"
            } else if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
                "a token is one or more ASCII characters, with no space among them"
            } else if self.tokens[..index].iter().any(|(earlier, _)| earlier == secret) {
                "an earlier token has the same value, so their callers could not be told apart"
            } else {
                continue;
            };
            return Err(ServeError::InvalidToken { scope: caller.scope.clone(), problem: problem.into() });
        }
        let callers = self.tokens.iter().map(|(_, caller)| Authorized::default().with(caller.clone()));
        let mut trials: Vec<_> =
            callers.clone().map(|caller| self.try_open(server, caller.options(true), false)).collect();
        // One more session, which no caller's toolsets narrow, shows what the server as a whole withholds.
        // With a hook nothing is announced, since the hook may supply what seems to be lacking.
        let mut whole = callers.clone().next().unwrap_or_default().options(true);
        whole.within.clear();
        trials.push(self.try_open(server, whole, self.hooks.is_empty()));
        // The sessions open side by side, since each may have to wait for a mounted server that hangs.
        join_all(trials).await.into_iter().collect()
    }

    async fn try_open(&self, server: &Server, options: ClientOptions, warns: bool) -> Result<(), ServeError> {
        let may_be_supplied = !self.hooks.is_empty();
        match ClientHandler::open(server, options).await {
            Ok(client) => {
                if warns {
                    client.warn_of_withheld_tools();
                }
                client.close().await;
                Ok(())
            }
            Err(SessionError::MissingState { .. } | SessionError::Unmet { .. }) if may_be_supplied => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn admit(&self, head: &Parts) -> Result<Authorized, Refusal> {
        let mut auth = Authorized::default();
        if !self.tokens.is_empty() {
            let index = self.find_token(head)?;
            auth = auth.with(self.tokens[index].1.clone());
            auth.identity.token = Some(index);
        }
        for decide in &self.hooks {
            let caller = decide(head.clone()).await?;
            // Otherwise all the clients that leave a header out would share one scope.
            if caller.scope.trim().is_empty() {
                let message = "the server found no scope for this request";
                return Err(Refusal::new(StatusCode::FORBIDDEN, message));
            }
            auth = auth.with(caller);
        }
        Ok(auth)
    }

    fn find_token(&self, head: &Parts) -> Result<usize, Refusal> {
        let refuse = |message, challenge| {
            Refusal::new(StatusCode::UNAUTHORIZED, message)
                .header(WWW_AUTHENTICATE, HeaderValue::from_static(challenge))
        };
        let given = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let Some((_, given)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Err(refuse("send a token, as `Authorization: Bearer TOKEN`", "Bearer"));
        };
        // Every token is compared, so that the time does not tell which one matched.
        let matches = self.tokens.iter().enumerate().filter(|(_, (secret, _))| is_same(given.trim(), secret));
        let found = matches.fold(None, |_, (index, _)| Some(index));
        found
            .ok_or_else(|| refuse("the token is not one of this server's", r#"Bearer error="invalid_token""#))
    }
}

/// Compares in a time that depends only on the length of `given`, and so hides even the length of `secret`.
fn is_same(given: &str, secret: &str) -> bool {
    let pairs = given.bytes().zip(secret.bytes().cycle());
    pairs.fold(given.len().ct_eq(&secret.len()), |same, (given, secret)| same & given.ct_eq(&secret)).into()
}
