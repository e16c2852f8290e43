//! Reaches a server over Streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};
use reqwest::Url;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use super::super::Fault;
use super::MAX_MESSAGE;
use super::client::{Mishap, brief};
use crate::sys::http::Client;
use crate::tool::with_causes;

/// A maker of transports to `url`. They follow no redirect, so the headers go nowhere else.
pub(super) async fn transports(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<impl Fn() -> StreamableHttpClientTransport<reqwest::Client> + use<>, Fault> {
    let address = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let address = address.ok_or_else(|| Fault::Failed("has a `url` that is not an HTTP address".into()))?;
    let header = |(name, value): (&String, &String)| {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) =
            parsed.ok_or_else(|| Fault::Failed(format!("has a header `{name}` that HTTP cannot carry")))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    let headers: HashMap<_, _> = headers.iter().map(header).collect::<Result<_, _>>()?;
    let client = Client::default().route(&address).await.cloned();
    let client = client.map_err(|error| Fault::Failed(format!("cannot be connected to: {error}")))?;

    // A stream that broke is resumed, which repeats no request; but not for ever.
    let mut resuming = ExponentialBackoff::default();
    (resuming.max_times, resuming.base_duration) = (Some(3), Duration::from_millis(250));
    let mut config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers)
        .max_sse_event_size(MAX_MESSAGE)
        .max_json_response_size(MAX_MESSAGE)
        // Sessions have limits of their own.
        .max_concurrent_requests(1000)
        // That would send a call again, to a server whose tools have not been compared with the lock.
        .reinit_on_expired_session(false);
    config.retry_config = Arc::new(resuming);
    Ok(move || StreamableHttpClientTransport::with_client(client.clone(), config.clone()))
}

/// None of these quotes the URL, which may hold a credential.
pub(super) fn mishap(error: &StreamableHttpError<reqwest::Error>) -> Mishap {
    match error {
        StreamableHttpError::SessionExpired => Mishap::Expired,
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
            Mishap::Unsent("it wants other credentials than its `headers` give".into())
        }
        StreamableHttpError::Client(error) => {
            let cause =
                std::error::Error::source(error).map_or_else(|| "the request failed".into(), with_causes);
            if error.is_connect() { Mishap::Unsent(cause) } else { Mishap::Broken(cause) }
        }
        other => Mishap::Broken(brief(&other.to_string())),
    }
}
