//! Calls an outside service that the user has an account with, and words its failures.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::sys::http::{self, Client, Request, SendError};
use crate::tool::text::visible;
use crate::{Context, Error, Result};

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);

/// The longest wait before a retry. A service that asks for more gets none.
const MAX_WAIT: Duration = Duration::from_secs(15);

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
    /// Empty if everyone runs their own.
    pub(super) base_url: &'static str,
    /// The variable that makes it usable: that of its key, or else of its address.
    pub(super) variable: &'static str,
    /// The header that carries the key, and what comes before the key there.
    pub(super) key_header: (&'static str, &'static str),
    /// Whether one that someone runs themselves may do without a key.
    pub(super) is_self_hosted: bool,
    /// What a reply means whose status is not a success.
    pub(super) fault: fn(&Reply) -> Fault,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fault {
    BadKey,
    NoCredit,
    /// Too many requests, and how long it asks to be left alone.
    Limited(Option<Duration>),
    /// A failure on its side.
    Down,
    /// It will not do this request, for the reason that it gives.
    Rejected,
    /// The same, with what the user has to do.
    Misconfigured(&'static str),
}

pub(super) struct Reply {
    pub(super) status: StatusCode,
    #[cfg_attr(
        not(feature = "web"),
        expect(dead_code, reason = "only a search service says anything there")
    )]
    pub(super) headers: HeaderMap,
    pub(super) bytes: Vec<u8>,
    retry_after: Option<Duration>,
}

/// One request to a service.
pub(super) struct Call {
    pub(super) method: Method,
    pub(super) url: Url,
    /// Its type, and its bytes.
    pub(super) body: Option<(String, Vec<u8>)>,
    /// Whether it is sent again after the service has failed, and so may have done the work once already.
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
        Self {
            method: Method::POST,
            body: Some(("application/json".into(), json.to_string().into())),
            ..Self::get(url)
        }
    }
}

impl Reply {
    /// Its JSON, or null if it has none.
    pub(super) fn value(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// What its status means to most services.
    pub(super) fn usual_fault(&self) -> Fault {
        match self.status.as_u16() {
            401 => Fault::BadKey,
            402 => Fault::NoCredit,
            429 => Fault::Limited(self.retry_after),
            408 | 500 | 502..=504 => Fault::Down,
            _ => Fault::Rejected,
        }
    }

    /// What the service says went wrong, from wherever such services put that.
    fn complaint(&self, ctx: &Context) -> String {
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
    /// What has to be set before it can be used, if anything.
    pub(super) fn lack(&self) -> Option<String> {
        let Self { service, account } = self;
        let has = |text: &str| !text.trim().is_empty();
        let is_usable = has(&account.api_key) && has(service.base_url)
            || service.is_self_hosted && has(&account.base_url);
        (!is_usable).then(|| format!("{} for {}", service.variable, service.name))
    }

    /// The address of `path`, below the account's base URL.
    pub(super) fn url(&self, path: &str) -> Result<Url> {
        let base = Some(self.account.base_url.trim())
            .filter(|base| !base.is_empty())
            .unwrap_or(self.service.base_url);
        let url = Url::parse(&format!("{}/{path}", base.trim_end_matches('/'))).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::new(format!(
                "the `base_url` of {} is not a URL: the user has to write it with http:// or https://",
                self.service.name
            ))
        })
    }

    /// The JSON of a successful reply.
    pub(super) async fn json<T: DeserializeOwned>(&self, call: Call, ctx: &Context) -> Result<T> {
        serde_json::from_slice(&self.send(call, ctx).await?.bytes).map_err(|cause| {
            Error::new(format!(
                "{} sent a reply that is not as its documentation has it ({cause}); check its `base_url`",
                self.service.name
            ))
        })
    }

    /// A successful reply, after a few tries if the service is busy.
    pub(super) async fn send(&self, call: Call, ctx: &Context) -> Result<Reply> {
        let (name, mut tries) = (self.service.name, 0);
        loop {
            let backoff = FIRST_WAIT * 2_u32.pow(tries);
            let (error, wait) = match self.once(&call, ctx).await? {
                Ok(reply) if reply.status.is_success() => return Ok(reply),
                Ok(reply) => {
                    let fault = (self.service.fault)(&reply);
                    let wait = match fault {
                        Fault::Limited(wait) => Some(wait.unwrap_or(backoff)),
                        Fault::Down if call.is_repeatable => Some(reply.retry_after.unwrap_or(backoff)),
                        _ => None,
                    };
                    (self.explain(fault, &reply, ctx), wait)
                }
                Err(error @ SendError::Broken(_)) if call.is_repeatable => {
                    (Error::new(format!("{name}: {error}")).retryable(), Some(backoff))
                }
                Err(error) => (Error::new(format!("{name}: {error}")), None),
            };
            let Some(wait) = wait.filter(|wait| *wait <= MAX_WAIT && tries < RETRIES) else {
                return Err(error);
            };
            ctx.progress(format!("{name} is busy: trying again"));
            tokio::time::sleep(wait).await;
            tries += 1;
        }
    }

    async fn once(&self, call: &Call, ctx: &Context) -> Result<Result<Reply, SendError>> {
        let (service, key) = (self.service, self.account.api_key.trim());
        let mut headers = HeaderMap::new();
        if !key.is_empty() {
            let mut value =
                HeaderValue::try_from(format!("{}{key}", service.key_header.1)).map_err(|_| {
                    Error::new(format!(
                        "the key of {} has a character that no key can have: the user has to correct it",
                        service.name
                    ))
                })?;
            value.set_sensitive(true);
            headers.insert(service.key_header.0, value);
        }
        headers.extend(call.body.iter().filter_map(|(kind, _)| Some((CONTENT_TYPE, kind.parse().ok()?))));
        let (method, url, body) =
            (call.method.clone(), call.url.clone(), call.body.as_ref().map(|(_, bytes)| bytes.clone()));
        let request = Request { method, url, headers, body, public_query: Vec::new(), retries: 0 };
        let exchange = async {
            // A redirect is not followed: it could lead anywhere, at the wish of whoever wrote the query.
            let response = ctx.shared::<Client>().send_once(request).await?;
            let (status, headers, retry_after) =
                (response.status(), response.headers().clone(), http::retry_after(&response));
            Ok((http::read(response, MAX_REPLY_MIB << 20).await?, status, headers, retry_after))
        };
        match exchange.await {
            Ok((body, ..)) if !body.is_whole => {
                Err(Error::new(format!("{} sent more than {MAX_REPLY_MIB} MiB", service.name)))
            }
            sent => Ok(sent.map(|(body, status, headers, retry_after)| Reply {
                status,
                headers,
                bytes: body.bytes,
                retry_after,
            })),
        }
    }

    fn explain(&self, fault: Fault, reply: &Reply, ctx: &Context) -> Error {
        let (name, variable, said) = (self.service.name, self.service.variable, reply.complaint(ctx));
        match fault {
            Fault::BadKey => Error::new(format!(
                "{name} does not accept the key ({said}): the user has to correct {variable}"
            )),
            Fault::NoCredit => Error::new(format!(
                "the account with {name} has no credit left ({said}): the user has to add some"
            )),
            Fault::Limited(wait) => {
                let wait = wait.map_or_else(
                    || "a while".to_owned(),
                    |wait| format!("{} seconds", wait.as_secs().max(1)),
                );
                Error::new(format!("{name} is getting too many requests ({said}): wait for {wait}"))
                    .retryable()
            }
            Fault::Down => Error::new(format!("{name} has failed on its own side ({said})")).retryable(),
            Fault::Rejected if reply.status.is_redirection() => Error::new(format!(
                "{name} answered with a redirect ({said}), which is not followed; check its `base_url`"
            )),
            Fault::Rejected => Error::new(format!("{name} refused the request ({said})")),
            Fault::Misconfigured(fix) => Error::new(format!("{name} refused the request ({said}): {fix}")),
        }
    }
}

/// The back end that the settings have `chosen`, or else the first usable one. Each comes with what it lacks.
pub(super) fn choose<B: Copy + PartialEq>(
    chosen: Option<B>,
    all: impl IntoIterator<Item = (B, Option<String>)>,
) -> Result<B> {
    let mut lacks = Vec::new();
    for (backend, lack) in
        all.into_iter().filter(|(backend, _)| chosen.is_none_or(|chosen| chosen == *backend))
    {
        match lack {
            Some(lack) => lacks.push(lack),
            None => return Ok(backend),
        }
    }
    Err(Error::new(match chosen {
        Some(_) => format!("the back end in its `settings:` needs {}", lacks.concat()),
        None => format!("it needs one of: {}", lacks.join(", ")),
    }))
}
