//! The SDK's HTTP client, with the answers to `tools/list` and `tools/call` read here.
//!
//! The SDK parses a JSON body as it reads it, which leaves no place for [`as_written`]. Every other request is its own.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue};
use reqwest::Response;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};

use super::{MAX_MESSAGE, as_written};
use crate::sys::http::{SendError, header, read};
use crate::sys::json::verbatim;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

/// Limits every message to [`MAX_MESSAGE`]. Credentials come among the headers, so the SDK's token is always absent.
#[derive(Clone)]
pub(super) struct HttpClient(pub(super) reqwest::Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        if !is_about_tools(&message) {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_sse_event_size = MAX_MESSAGE;
            limits.max_json_response_size = MAX_MESSAGE;
            return self
                .0
                .post_message_with_response_limits(uri, message, session, token, headers, limits)
                .await;
        }
        let mut request = self.0.post(&*uri).headers(headers.into_iter().collect());
        request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        let request = request.header(CONTENT_TYPE, JSON_MIME_TYPE).body(verbatim::to_vec(&message)?);
        let response = request.send().await?;
        match response.status().as_u16() {
            202 | 204 => Ok(StreamableHttpPostResponse::Accepted),
            404 if session.is_some() => Err(StreamableHttpError::SessionExpired),
            200..300 => answer(response).await,
            _ => refusal(response).await,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    /// An answer comes on such a stream if its own has broken.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        let opening =
            self.0.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_MESSAGE);
        Ok(opening.await?.map_ok(kept).boxed())
    }
}

fn is_about_tools(message: &ClientJsonRpcMessage) -> bool {
    let JsonRpcMessage::Request(message) = message else { return false };
    matches!(message.request, ClientRequest::ListToolsRequest(_) | ClientRequest::CallToolRequest(_))
}

async fn answer(response: Response) -> Result<StreamableHttpPostResponse> {
    let content_type = header(&response, CONTENT_TYPE);
    match &*content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
        EVENT_STREAM_MIME_TYPE => Ok(StreamableHttpPostResponse::Sse(events(response), None)),
        JSON_MIME_TYPE => match as_written::parse(&body(response).await?) {
            Ok(message) => Ok(StreamableHttpPostResponse::Json(message, None)),
            Err(cause) => Err(StreamableHttpError::UnexpectedServerResponse(cause.to_string().into())),
        },
        "" => Err(StreamableHttpError::UnexpectedContentType(None)),
        _ => Err(StreamableHttpError::UnexpectedContentType(Some(content_type))),
    }
}

/// Gives the JSON-RPC error in the body, or else the status in the SDK's own words.
async fn refusal(response: Response) -> Result<StreamableHttpPostResponse> {
    let status = response.status();
    let body = body(response).await.unwrap_or_default();
    // These statuses show that a call has not run, which the error in a body does not.
    let is_turned_away = matches!(status.as_u16(), 401 | 403 | 413 | 429);
    match as_written::parse(&body) {
        Ok(error @ JsonRpcMessage::Error(_)) if !is_turned_away => {
            Ok(StreamableHttpPostResponse::Json(error, None))
        }
        _ => {
            let said = format!("HTTP {status}: {}", String::from_utf8_lossy(&body));
            Err(StreamableHttpError::UnexpectedServerResponse(said.into()))
        }
    }
}

async fn body(response: Response) -> Result<Vec<u8>> {
    match read(response, MAX_MESSAGE).await {
        Ok(body) if body.is_whole => Ok(body.bytes),
        Ok(_) => Err(StreamableHttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE }),
        Err(SendError::Broken(cause)) => Err(cause.into()),
        Err(other) => Err(io::Error::other(other).into()),
    }
}

/// The events of a stream, which fails once more than a message's bytes have come with no event.
fn events(response: Response) -> BoxedSseResponse {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let chunks =
        stream::try_unfold((response, Arc::clone(&unparsed)), |(mut response, unparsed)| async move {
            let chunk = response.chunk().await.map_err(|cause| io::Error::other(SendError::from(cause)))?;
            let Some(chunk) = chunk else { return Ok(None) };
            if unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE {
                return Err(io::Error::other(format!("a message has more than {} MiB", MAX_MESSAGE >> 20)));
            }
            Ok(Some((chunk, (response, unparsed))))
        });
    let events = SseStream::from_bytes_stream(chunks).inspect(move |_| unparsed.store(0, Ordering::Relaxed));
    events.map_ok(kept).boxed()
}

fn kept(mut event: Sse) -> Sse {
    event.data = event.data.map(|message| as_written::keep(&message).unwrap_or(message));
    event
}
