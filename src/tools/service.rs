//! Calls an outside service that the user has an account with, and words its failures.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sys::http::{self, Auth, Client, Request, Retries, Retry, SendError};
use crate::sys::text::show::visible;
use crate::{Context, Error, Result};

const RETRIES: Retries = Retries {
    count: 2,
    first_wait: Duration::from_millis(500),
    longest_wait: Duration::from_secs(15),
    longest_asked_wait: Duration::from_secs(15),
};

const MAX_REPLY_MIB: usize = 64;

/// How to reach one back end.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Account {
    /// Its address, if that is not the usual one.
    pub(super) base_url: String,
    /// Its key, best written as `${NAME}`.
    pub(super) api_key: String,
}

/// What is known of a service, whoever's account is used.
pub(super) struct Service {
    pub(super) name: &'static str,
    /// The usual address. It is empty for a service that everyone hosts themselves.
    pub(super) base_url: &'static str,
    /// The variable that makes the service usable. It holds the key, or else the address.
    pub(super) variable: &'static str,
    /// The header that carries the key, and what comes before the key there.
    pub(super) key_header: (&'static str, &'static str),
    /// Whether users can host the service themselves, and then need no key.
    pub(super) is_self_hosted: bool,
    /// What a reply means whose status is not a success.
    pub(super) error_kind: fn(&Reply) -> ErrorKind,
}

/// Why a service has answered with an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorKind {
    BadKey,
    NoCredit,
    /// There were too many requests. This holds how long the service asks us to wait.
    Limited(Option<Duration>),
    /// The service has failed on its own side.
    Down,
    /// The service refuses this request, for a reason that it gives.
    Rejected,
    /// The service refuses this request because of a setting. This holds what the user has to do.
    Misconfigured(&'static str),
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    #[cfg_attr(not(feature = "web"), expect(dead_code, reason = "only web search reads them"))]
    pub(super) headers: HeaderMap,
    pub(super) bytes: Vec<u8>,
    retry_after: Option<Duration>,
}

/// One request to a service.
pub(super) struct Call {
    pub(super) method: Method,
    pub(super) url: Url,
    /// The body's content type and its bytes.
    pub(super) body: Option<(String, Vec<u8>)>,
    /// Whether the request may be sent again after a failure, although the service may already have done the
    /// work.
    pub(super) is_repeatable: bool,
}

/// A service, and the account to use it with.
#[derive(Clone, Copy)]
pub(super) struct Connection<'a> {
    pub(super) service: &'static Service,
    pub(super) account: &'a Account,
}

impl Call {
    pub(super) fn get(url: Url) -> Self {
        Self { method: Method::GET, url, body: None, is_repeatable: true }
    }

    pub(super) fn post(url: Url, json: &Value) -> Self {
        let body = Some(("application/json".into(), json.to_string().into()));
        Self { method: Method::POST, body, ..Self::get(url) }
    }
}

impl Reply {
    /// Parses the body as JSON, and gives null if it is not JSON.
    pub(super) fn value(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// Classifies the status as most services mean it.
    pub(super) fn usual_error_kind(&self) -> ErrorKind {
        match self.status.as_u16() {
            401 => ErrorKind::BadKey,
            402 => ErrorKind::NoCredit,
            429 => ErrorKind::Limited(self.retry_after),
            // Many services read by POST, so each call says for itself whether it may be repeated.
            _ if http::is_transient(&Method::GET, self.status) => ErrorKind::Down,
            _ => ErrorKind::Rejected,
        }
    }

    /// Finds the service's own error message, in the places where such services put one.
    fn error_message(&self, ctx: &Context) -> String {
        const PLACES: [&str; 7] = [
            "/error/message",
            "/error/detail",
            "/detail/error",
            "/detail/0/msg",
            "/error",
            "/detail",
            "/message",
        ];
        let value = self.value();
        let mut text =
            PLACES.iter().find_map(|place| value.pointer(place)?.as_str()).unwrap_or_default().to_owned();
        // A service often quotes the key, and half of one could no longer be masked.
        ctx.vars().mask(&mut text);
        let said = visible(text[..text.floor_char_boundary(300)].trim());
        if said.is_empty() { self.status.to_string() } else { format!("{}: {said}", self.status.as_u16()) }
    }
}

impl Connection<'_> {
    /// Returns what has to be set before the service can be used, if anything.
    pub(super) fn missing_setup(&self) -> Option<String> {
        let Self { service, account } = self;
        let has = |text: &str| !text.trim().is_empty();
        let is_usable = has(&account.api_key) && has(service.base_url)
            || service.is_self_hosted && has(&account.base_url);
        (!is_usable).then(|| format!("{} for {}", service.variable, service.name))
    }

    /// The address of `path`, below the account's base URL.
    pub(super) fn url(&self, path: &str) -> Result<Url> {
        let own = self.account.base_url.trim();
        let base = if own.is_empty() { self.service.base_url } else { own };
        let url = Url::parse(&format!("{}/{path}", base.trim_end_matches('/'))).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            let fix = "the user has to write it with http:// or https://";
            Error::new(format!("the `base_url` of {} is not a URL: {fix}", self.service.name))
        })
    }

    /// Sends `call`, and parses the JSON of a successful reply.
    pub(super) async fn json<T: DeserializeOwned>(&self, call: Call, ctx: &Context) -> Result<T> {
        serde_json::from_slice(&self.send(call, ctx).await?.bytes).map_err(|cause| {
            let why = "sent a reply that is not as its documentation has it";
            Error::new(format!("{} {why} ({cause}); check its `base_url`", self.service.name))
        })
    }

    /// Sends `call` and returns a successful reply. It tries a few times if the service is busy.
    pub(super) async fn send(&self, call: Call, ctx: &Context) -> Result<Reply> {
        let is_repeatable = call.is_repeatable;
        let request = self.request(call)?;
        let attempt = || self.attempt(request.clone(), is_repeatable, ctx);
        let report = |_, _| ctx.progress(format!("{} is busy: trying again", self.service.name));
        RETRIES.run(attempt, report).await
    }

    fn request(&self, call: Call) -> Result<Request> {
        let (header, scheme) = self.service.key_header;
        let key = self.account.api_key.trim();
        let mut auth = Auth::default();
        if !key.is_empty() && auth.add_header(header, &format!("{scheme}{key}")).is_err() {
            let why = "has a character that no key can have: the user has to correct it";
            return Err(Error::new(format!("the key of {} {why}", self.service.name)));
        }
        let headers =
            call.body.iter().filter_map(|(kind, _)| Some((CONTENT_TYPE, kind.parse().ok()?))).collect();
        let body = call.body.map(|(_, bytes)| bytes.into());
        Ok(Request { method: call.method, url: call.url, headers, auth: Some(auth), body })
    }

    async fn attempt(&self, request: Request, is_repeatable: bool, ctx: &Context) -> (Result<Reply>, Retry) {
        let name = self.service.name;
        match exchange(request, ctx).await {
            Ok(None) => (Err(Error::new(format!("{name} sent more than {MAX_REPLY_MIB} MiB"))), Retry::Never),
            Ok(Some(reply)) if reply.status.is_success() => (Ok(reply), Retry::Never),
            Ok(Some(reply)) => {
                let kind = (self.service.error_kind)(&reply);
                let retry = match kind {
                    // A rate limit turns a request away before any work is done.
                    ErrorKind::Limited(wait) => Retry::After(wait),
                    ErrorKind::Down if is_repeatable => Retry::After(reply.retry_after),
                    _ => Retry::Never,
                };
                (Err(self.explain(kind, &reply, ctx)), retry)
            }
            Err(cause) => {
                let error = Error::new(format!("{name}: {cause}"));
                match cause.retry() {
                    retry @ Retry::After(_) if is_repeatable => (Err(error.retryable()), retry),
                    _ => (Err(error), Retry::Never),
                }
            }
        }
    }

    fn explain(&self, kind: ErrorKind, reply: &Reply, ctx: &Context) -> Error {
        let Service { name, variable, .. } = self.service;
        let said = reply.error_message(ctx);
        let message = match kind {
            ErrorKind::BadKey => {
                format!("{name} does not accept the key ({said}): the user has to correct {variable}")
            }
            ErrorKind::NoCredit => {
                format!("the account with {name} has no credit left ({said}): the user has to add some")
            }
            ErrorKind::Limited(wait) => {
                let wait = wait.map_or("a while".into(), |wait| format!("{} seconds", wait.as_secs().max(1)));
                format!("{name} is getting too many requests ({said}): wait for {wait}")
            }
            ErrorKind::Down => format!("{name} has failed on its own side ({said})"),
            ErrorKind::Rejected if reply.status.is_redirection() => format!(
                "{name} answered with a redirect ({said}), which is not followed; check its `base_url`"
            ),
            ErrorKind::Rejected => format!("{name} refused the request ({said})"),
            ErrorKind::Misconfigured(fix) => format!("{name} refused the request ({said}): {fix}"),
        };
        let error = Error::new(message);
        if matches!(kind, ErrorKind::Limited(_) | ErrorKind::Down) { error.retryable() } else { error }
    }
}

/// Returns the whole reply, or `None` if it is too large.
async fn exchange(request: Request, ctx: &Context) -> Result<Option<Reply>, SendError> {
    // A redirect is not followed: it could lead anywhere, at the wish of whoever wrote the query.
    let response = ctx.shared::<Client>().send_once(request).await?;
    let status = response.status();
    let headers = response.headers().clone();
    let retry_after = http::retry_after(&response);
    let body = http::read(response, MAX_REPLY_MIB << 20).await?;
    Ok(body.is_whole.then_some(Reply { status, headers, bytes: body.bytes, retry_after }))
}

/// Returns the back end that the settings have `chosen`, or else the first usable one. `all` pairs each with
/// the set-up that it is missing.
pub(super) fn choose<B: Copy + PartialEq>(
    chosen: Option<B>,
    all: impl IntoIterator<Item = (B, Option<String>)>,
) -> Result<B> {
    let mut needs = Vec::new();
    for (backend, missing) in all {
        match missing {
            _ if chosen.is_some_and(|chosen| chosen != backend) => {}
            Some(missing) => needs.push(missing),
            None => return Ok(backend),
        }
    }
    Err(Error::new(match chosen {
        Some(_) => format!("the back end in its `settings:` needs {}", needs.concat()),
        None => format!("it needs one of: {}", needs.join(", ")),
    }))
}
