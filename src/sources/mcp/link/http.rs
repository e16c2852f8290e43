//! Reaches a server over Streamable HTTP.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::Url;
use rmcp::RoleClient;
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use tokio::time::timeout;

use super::super::{SAID, ServerError};
use super::client::{self, Inbox, RequestError, brief};
use super::http_client::HttpClient;
use crate::sources::auth::{Credentials, TokenError, Tokens};
use crate::sys::http::{Auth, Client};
use crate::sys::text::show::{excerpt, with_causes};

/// How many redirects are followed on the way to a server.
const MAX_REDIRECTS: usize = 5;

/// How long a server that has refused the greeting gets to show why.
const WAIT_FOR_PROBE: Duration = Duration::from_secs(2);

/// Opens a conversation with the server at `url`, or where that redirects to within its origin. The headers go
/// to no other origin.
pub(super) async fn greet(
    url: &str,
    headers: &BTreeMap<String, String>,
    credentials: Option<&Credentials>,
    tokens: &Arc<Tokens>,
    inbox: &Arc<Inbox>,
) -> Result<RunningService<RoleClient, client::Client>, ServerError> {
    let address = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut address =
        address.ok_or_else(|| ServerError::Failed("has a `url` that is not an HTTP address".into()))?;
    let mut auth = Auth::default();
    for (name, value) in headers {
        let invalid = |_| ServerError::Failed(format!("has a header `{name}` that HTTP cannot carry"));
        auth.add_header(name, value).map_err(invalid)?;
    }
    let unconnected = |why: String| ServerError::Failed(format!("cannot be connected to: {why}"));
    let connections =
        Client::default().connections(&address).await.map_err(|error| unconnected(error.to_string()))?;
    let client = HttpClient::new(connections, credentials.cloned(), tokens);
    let signature =
        client.signature(None).await.map_err(|error| unconnected(request_error(&error).to_string()))?;
    let invalid = |_| ServerError::Failed("has an `auth` that no header can carry".into());
    signature.add_to(&mut address, &mut auth).map_err(invalid)?;
    let endpoint = Endpoint { client, address, auth };
    let fault = match client::greet(endpoint.transports(), inbox).await {
        Ok(service) => return Ok(service),
        Err(fault) => fault,
    };
    // The SDK's errors leave the headers of a reply out, so the server is asked again for those.
    if let Ok(Some(address)) = timeout(WAIT_FOR_PROBE, endpoint.moved_to()).await {
        if address.origin() != endpoint.address.origin() {
            return Err(ServerError::Failed(
                "redirects to another origin, which is not followed: write that address as its `url`".into(),
            ));
        }
        return client::greet(Endpoint { address, ..endpoint }.transports(), inbox).await;
    }
    Err(match timeout(WAIT_FOR_PROBE, endpoint.has_old_transport()).await {
        Ok(true) => ServerError::Failed(
            "speaks the old HTTP+SSE transport of 2024-11-05, which is not supported: use its address for \
             Streamable HTTP, which often ends in /mcp"
                .into(),
        ),
        _ => fault,
    })
}

/// An address, with the connections and the headers for it. The connections follow no redirect.
struct Endpoint {
    client: HttpClient,
    address: Url,
    auth: Auth,
}

impl Endpoint {
    /// Where the redirects that keep a request's method lead, if there are any. The first address of another
    /// origin ends them, and is sent nothing.
    async fn moved_to(&self) -> Option<Url> {
        let mut address = self.address.clone();
        for _ in 0..MAX_REDIRECTS {
            let request = self.client.connections.post(address.clone()).headers(self.auth.headers().clone());
            let request = request.header(CONTENT_TYPE, "application/json");
            let reply = request.body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#).send().await.ok()?;
            if !matches!(reply.status().as_u16(), 307 | 308) {
                break;
            }
            address = address.join(reply.headers().get(LOCATION)?.to_str().ok()?).ok()?;
            if address.origin() != self.address.origin() {
                break;
            }
        }
        Some(address).filter(|address| *address != self.address)
    }

    /// Whether a `GET` opens a stream that starts by naming where messages are to be sent.
    async fn has_old_transport(&self) -> bool {
        const ENOUGH: usize = 1024;

        let request = self.client.connections.get(self.address.clone()).headers(self.auth.headers().clone());
        let Ok(mut reply) = request.header(ACCEPT, "text/event-stream").send().await else { return false };
        let mut start = String::new();
        while start.len() < ENOUGH
            && let Ok(Some(chunk)) = reply.chunk().await
        {
            start += &String::from_utf8_lossy(&chunk);
            if start.lines().any(|line| line.strip_prefix("event:").map(str::trim) == Some("endpoint")) {
                return true;
            }
        }
        false
    }

    fn transports(&self) -> impl Fn() -> StreamableHttpClientTransport<HttpClient> + use<> {
        let headers = self.auth.headers().iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        // A stream that broke is resumed, which repeats no request; but not for ever.
        let mut resuming = ExponentialBackoff::default();
        resuming.max_times = Some(3);
        resuming.base_duration = Duration::from_millis(250);
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.address.as_str())
            .custom_headers(headers)
            // Sessions have limits of their own.
            .max_concurrent_requests(1000)
            // A new session would send a call again, to a server whose tools have not been compared with the lock.
            .reinit_on_expired_session(false);
        config.retry_config = Arc::new(resuming);
        let client = self.client.clone();
        move || StreamableHttpClientTransport::with_client(client.clone(), config.clone())
    }
}

/// Sorts an error of the transport. No message quotes the URL, which may hold a credential.
pub(super) fn request_error(error: &StreamableHttpError<reqwest::Error>) -> RequestError {
    match error {
        StreamableHttpError::SessionExpired => RequestError::Expired,
        StreamableHttpError::Io(error)
            if let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref::<TokenError>()) =>
        {
            RequestError::Rejected {
                why: format!("there is no token to send, since {cause}"),
                is_for_now: cause.is_transient(),
            }
        }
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

/// Whether the server has refused a request's credentials, and so has done nothing.
pub(super) fn is_unauthorized(error: &StreamableHttpError<reqwest::Error>) -> bool {
    match error {
        StreamableHttpError::AuthRequired(_) => true,
        StreamableHttpError::HttpStatus(error) => error.status == 401,
        StreamableHttpError::UnexpectedServerResponse(text) => matches!(status_in(text), Some((401, _))),
        _ => false,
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
        why += ", and wants other credentials than its `headers` or its `auth` give";
    }
    if !body.is_empty() {
        why += &format!("{SAID}{}", brief(body));
    }
    match status {
        401 | 403 | 413 | 429 => RequestError::Rejected { why, is_for_now: status == 429 },
        _ => RequestError::Unusable(why),
    }
}
