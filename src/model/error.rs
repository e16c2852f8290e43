//! Why a model gave no reply, and whether asking again may help.

use std::time::Duration;

use serde_json::Value;

use super::stream::{MAX_EVENT_MIB, MAX_STREAM_MIB};
use crate::sys::json::array::MAX_OBJECTS;

/// A server that asks for a longer wait gets no retry.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(120);

/// Why a model gave no reply. What may pass has been retried already. No message holds the key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// Nothing names the provider, or nothing names the model.
    #[error(
        "no model is set: it takes a provider and a name. Add these lines to tools.yaml:\n\n\
         model:\n  \
           provider: anthropic   # or openai, openai-responses, gemini\n  \
           name: NAME_OF_THE_MODEL\n  \
           api_key: \"${{ANTHROPIC_API_KEY}}\"   # or base_url, for a server that needs no key\n\n\
         or give --provider and --model, with --base-url for a server of your own"
    )]
    NotSet,
    /// The model is described wrongly.
    #[error("the model cannot be used: {reason}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and how to put it right.
        reason: String,
    },
    /// The provider needs a key, and there is none.
    #[error("the model needs a key: set {variable}, or give `api_key` or `base_url` under `model:`")]
    #[non_exhaustive]
    NoKey {
        /// The provider's usual variable.
        variable: &'static str,
    },
    /// The provider does not accept the key, or wants one.
    #[error("the model's provider wants a valid key ({said}); check `api_key`")]
    #[non_exhaustive]
    BadKey {
        /// The provider's own words.
        said: String,
    },
    /// The account has run out of credit, or has reached its spending limit.
    #[error("the account with the model's provider has no credit left ({said})")]
    #[non_exhaustive]
    NoCredit {
        /// The provider's own words.
        said: String,
    },
    /// The provider is getting too many requests.
    #[error("the model's provider is getting too many requests ({said}){}", long_wait(*wait))]
    #[non_exhaustive]
    RateLimited {
        /// The provider's own words.
        said: String,
        /// How long it asks to be left alone.
        wait: Option<Duration>,
    },
    /// The request is more than the model can hold.
    #[error(
        "the conversation does not fit in the model's context; offer fewer tools, or give the model more context"
    )]
    ContextOverflow,
    /// The provider has failed on its own side, or is overloaded.
    #[error("the model's provider has failed ({said})")]
    #[non_exhaustive]
    Unavailable {
        /// The provider's own words.
        said: String,
    },
    /// The provider will not do this request.
    #[error("the model's provider refused the request ({said})")]
    #[non_exhaustive]
    Rejected {
        /// The provider's own words.
        said: String,
    },
    /// No connection could be made.
    #[error("cannot connect to the model at {server}: {cause}")]
    #[non_exhaustive]
    Unreachable {
        /// Its scheme, host and port.
        server: String,
        /// What the system reported.
        cause: String,
    },
    /// The reply ended before it was whole.
    #[error("the model's reply broke off: {cause}")]
    #[non_exhaustive]
    Broken {
        /// How it ended.
        cause: String,
    },
    /// Nothing came for longer than the `timeout`.
    #[error("the model's reply stalled: nothing came for {}; raise its `timeout` if it is only slow", humantime::format_duration(*silence))]
    #[non_exhaustive]
    Stalled {
        /// That timeout.
        silence: Duration,
    },
    /// What came is not a reply in the provider's format.
    #[error("the model's server sent {found}; check `provider` and `base_url`")]
    #[non_exhaustive]
    Malformed {
        /// What came instead.
        found: String,
    },
    /// The reply is past the limit on its size.
    #[error(
        "the model's reply is over the limit of {MAX_EVENT_MIB} MiB for an event, or of {MAX_STREAM_MIB} MiB in all"
    )]
    TooLarge,
    /// The reply has more calls and other parts than are held. None of its calls has run.
    #[error("the model's reply is over the limit of {MAX_OBJECTS} calls and other parts")]
    TooManyParts,
}

/// Names a wait that is too long for a retry. A shorter wait has been named by the retry itself.
fn long_wait(wait: Option<Duration>) -> String {
    let Some(wait) = wait.filter(|wait| *wait > MAX_WAIT) else { return String::new() };
    format!("; try again in {}", humantime::format_duration(Duration::from_secs(wait.as_secs())))
}

impl ModelError {
    pub(super) fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid { reason: reason.into() }
    }

    /// Whether the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        let is_busy = matches!(self, Self::RateLimited { .. } | Self::Unavailable { .. });
        is_busy || matches!(self, Self::Broken { .. } | Self::Stalled { .. } | Self::Unreachable { .. })
    }

    /// The text in the error that came from the server or the system.
    pub(super) fn quoted(&mut self) -> Option<&mut String> {
        match self {
            Self::BadKey { said }
            | Self::NoCredit { said }
            | Self::RateLimited { said, .. }
            | Self::Unavailable { said }
            | Self::Rejected { said } => Some(said),
            Self::Unreachable { cause, .. } | Self::Broken { cause } => Some(cause),
            Self::Malformed { found } => Some(found),
            _ => None,
        }
    }
}

/// Why one attempt at a request failed, and whether to try again.
#[derive(Debug)]
pub(super) struct AttemptError {
    pub(super) error: ModelError,
    pub(super) is_transient: bool,
    /// How long the server asks to be left alone.
    pub(super) wait: Option<Duration>,
}

impl From<ModelError> for AttemptError {
    fn from(error: ModelError) -> Self {
        Self { is_transient: error.is_transient(), error, wait: None }
    }
}

// Errors are recognized by their phrases, since no provider has a code for each kind, and servers that
// imitate a provider have no codes at all.

const OVERFLOW: &[&str] = &[
    // OpenAI, vLLM and OpenRouter.
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    "longer than the maximum model length",
    "context length is only",
    // Anthropic.
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    // Gemini.
    "exceeds the maximum number of tokens",
    // llama.cpp.
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
    // Ollama.
    "exceeds the context length",
    "exceeded max context length",
    "longer than the context length",
];

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "billing_hard_limit_reached",
    "credit balance is too low",
    "credits are depleted",
    "enforced_spend_limit_reached",
];

/// Groq answers 413, and not 429, to a request that is past what is left of a minute's tokens.
const RATE_LIMIT: &[&str] = &["rate_limit", "rate limit", "tokens per minute"];

/// Parts of the codes with which a Responses stream refuses what the request holds.
const BAD_CONTENT: &[&str] = &["policy", "image", "content_filter", "data_residency"];

const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid", "invalid_api_key", "authentication_error"];

impl AttemptError {
    /// Works out what the `body` of an error means. An error that came inside a stream has no `status`.
    pub(super) fn of(status: Option<u16>, body: &str, wait: Option<Duration>) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").filter(|error| !error.is_null()).unwrap_or(json);
        let message = [&error["message"], error, &error["detail"]].into_iter().find_map(Value::as_str);
        let message =
            message.unwrap_or(if body.trim_start().starts_with('<') { "a web page" } else { body }).trim();
        // OpenRouter's own message says only that the provider behind it has failed.
        let message = match &error["metadata"]["raw"] {
            Value::Null => message.to_owned(),
            Value::String(raw) => format!("{message}: {}", raw.trim()),
            raw => format!("{message}: {raw}"),
        };
        let said = match status {
            Some(status) if message.is_empty() => format!("status {status}"),
            Some(status) => format!("{status}: {message}"),
            None => message,
        };

        let words = if error.is_null() { body.to_lowercase() } else { error.to_string().to_lowercase() };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let code = error["code"].as_str().unwrap_or_default();
        let guess = || match () {
            () if says(&["rate_limit"]) => 429,
            () if says(&["invalid_", "permission_error", "not_found_error"]) => 400,
            () if BAD_CONTENT.iter().any(|part| code.contains(part)) => 400,
            () => 500,
        };
        let status = status.or_else(|| error["code"].as_u64()?.try_into().ok()).unwrap_or_else(guess);
        let wait = wait.or_else(|| retry_delay(error));
        let error = match status {
            _ if status == 402 || says(NO_CREDIT) => ModelError::NoCredit { said },
            429 => ModelError::RateLimited { said, wait },
            413 if says(RATE_LIMIT) => ModelError::RateLimited { said, wait },
            _ if status == 413 || says(OVERFLOW) => {
                tracing::debug!("the model's context has overflowed, with the status {status}");
                ModelError::ContextOverflow
            }
            _ if status == 401 || says(BAD_KEY) => ModelError::BadKey { said },
            300..=399 => {
                ModelError::Malformed { found: format!("a redirect ({status}), which is not followed") }
            }
            404 | 405 => {
                let advice = "check the model's name, its `provider`, and whether `base_url` lacks /v1";
                ModelError::Rejected { said: format!("{said}; {advice}") }
            }
            408 | 409 | 500.. => ModelError::Unavailable { said },
            _ => ModelError::Rejected { said },
        };
        Self { wait, ..error.into() }
    }
}

/// Gemini names its wait in the body.
fn retry_delay(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}
