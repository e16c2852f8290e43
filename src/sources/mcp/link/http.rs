//! Reaches a server over Streamable HTTP.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use reqwest::Url;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use super::super::{SAID, ServerError};
use super::MAX_MESSAGE;
use super::client::{RequestError, brief};
use crate::sys::http::{Auth, Client};
use crate::sys::text::show::{excerpt, with_causes};

/// A maker of transports to `url`. They follow no redirect, so the headers go nowhere else.
pub(super) async fn transports(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<impl Fn() -> StreamableHttpClientTransport<reqwest::Client> + use<>, ServerError> {
    let address = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let address =
        address.ok_or_else(|| ServerError::Failed("has a `url` that is not an HTTP address".into()))?;
    let mut auth = Auth::default();
    for (name, value) in headers {
        let invalid = |_| ServerError::Failed(format!("has a header `{name}` that HTTP cannot carry"));
        auth.add_header(name, value).map_err(invalid)?;
    }
    let headers = auth.headers().iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    let client = Client::default().connections(&address).await;
    let client = client.map_err(|error| ServerError::Failed(format!("cannot be connected to: {error}")))?;

    // A stream that broke is resumed, which repeats no request; but not for ever.
    let mut resuming = ExponentialBackoff::default();
    resuming.max_times = Some(3);
    resuming.base_duration = Duration::from_millis(250);
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers)
        .max_sse_event_size(MAX_MESSAGE)
        .max_json_response_size(MAX_MESSAGE)
        // Sessions have limits of their own.
        .max_concurrent_requests(1000)
        // A new session would send a call again, to a server whose tools have not been compared with the lock.
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(resuming);
    Ok(move || StreamableHttpClientTransport::with_client(client.clone(), config.clone()))
}

/// Sorts an error of the transport. No message quotes the URL, which may hold a credential.
pub(super) fn request_error(error: &StreamableHttpError<reqwest::Error>) -> RequestError {
    match error {
        StreamableHttpError::SessionExpired => RequestError::Expired,
        StreamableHttpError::AuthRequired(_) => of_status(401, ""),
        StreamableHttpError::InsufficientScope(_) => of_status(403, ""),
        StreamableHttpError::HttpStatus(error) => of_status(error.status, ""),
        StreamableHttpError::UnexpectedServerResponse(text) => match status_in(text) {
            Some((status, body)) => of_status(status, body),
            None => RequestError::Unusable(format!("its reply cannot be read{SAID}{}", brief(text))),
        },
        StreamableHttpError::UnexpectedContentType(kind) => RequestError::Unusable(match kind {
            Some(kind) => format!("its reply is `{}`, which is not MCP", excerpt(kind)),
            None => "its reply has no content type".into(),
        }),
        StreamableHttpError::Client(error) => {
            let cause =
                std::error::Error::source(error).map_or_else(|| "the request failed".into(), with_causes);
            if error.is_connect() { RequestError::Unsent(cause) } else { RequestError::Broken(cause) }
        }
        other => RequestError::Broken(brief(&other.to_string())),
    }
}

/// The SDK gives most statuses only in words: `HTTP 401 Unauthorized: BODY`.
fn status_in(text: &str) -> Option<(u16, &str)> {
    let (status, body) = text.strip_prefix("HTTP ")?.split_once(':')?;
    Some((status.get(..3)?.parse().ok()?, body.trim()))
}

fn of_status(status: u16, body: &str) -> RequestError {
    let named = StatusCode::from_u16(status).map_or_else(|_| status.to_string(), |status| status.to_string());
    let mut why = format!("it answered HTTP {named}");
    if matches!(status, 401 | 403) {
        why += ", and wants other credentials than its `headers` give";
    }
    if !body.is_empty() {
        why += &format!("{SAID}{}", brief(body));
    }
    match status {
        401 | 403 | 413 | 429 => RequestError::Rejected { why, is_for_now: status == 429 },
        _ => RequestError::Unusable(why),
    }
}
