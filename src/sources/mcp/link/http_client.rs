//! The SDK's HTTP client, with the answers to `tools/list` and `tools/call` read here.
//!
//! The SDK parses a JSON body as it reads it, which leaves no place for [`as_written`]. Every other request is its own.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderName, HeaderValue};
use reqwest::Response;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};

use super::http::is_unauthorized;
use super::{MAX_MESSAGE, as_written};
use crate::sources::auth::{Credentials, Signature, Signer, Tokens};
use crate::sys::http::{SendError, header, read};
use crate::sys::json::verbatim;

type Headers = HashMap<HeaderName, HeaderValue>;
type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

/// Limits every message to [`MAX_MESSAGE`]. Credentials come among the headers, so the SDK's token is always absent.
#[derive(Clone)]
pub(super) struct HttpClient {
    pub(super) connections: reqwest::Client,
    auth: Option<Arc<(Credentials, Signer)>>,
}

impl HttpClient {
    pub(super) fn new(
        connections: reqwest::Client,
        credentials: Option<Credentials>,
        tokens: &Arc<Tokens>,
    ) -> Self {
        Self {
            connections,
            auth: credentials.map(|credentials| Arc::new((credentials, Signer::new(Arc::clone(tokens))))),
        }
    }

    pub(super) async fn signature(&self, refused: Option<&str>) -> Result<Signature> {
        let Some((credentials, signer)) = self.auth.as_deref() else { return Ok(Signature::default()) };
        Ok(signer.sign(credentials, refused).await.map_err(io::Error::other)?)
    }

    /// Has `send` make a request with a current token among its `headers`, and once more if that is refused.
    async fn signed<T, F: Future<Output = Result<T>>>(
        &self,
        mut headers: Headers,
        send: impl Fn(Headers, Signature) -> F,
    ) -> Result<T> {
        let mut refused = None;
        loop {
            let signature = self.signature(refused.as_deref()).await?;
            if let Some(Ok(mut bearer)) =
                signature.token.as_ref().map(|token| HeaderValue::try_from(format!("Bearer {token}")))
            {
                bearer.set_sensitive(true);
                headers.insert(AUTHORIZATION, bearer);
            }
            match send(headers.clone(), signature.clone()).await {
                Err(error) if refused.is_none() && signature.token.is_some() && is_unauthorized(&error) => {
                    refused = signature.token;
                }
                Err(StreamableHttpError::UnexpectedServerResponse(said)) => {
                    let mut said = said.into_owned();
                    signature.mask(&mut said);
                    return Err(StreamableHttpError::UnexpectedServerResponse(said.into()));
                }
                outcome => return outcome,
            }
        }
    }

    async fn post_about_tools(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
        signature: Signature,
    ) -> Result<StreamableHttpPostResponse> {
        let mut request = self.connections.post(uri).headers(headers.into_iter().collect());
        request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, session);
        }
        let request = request.header(CONTENT_TYPE, JSON_MIME_TYPE).body(verbatim::to_vec(message)?);
        let response = request.send().await?;
        match response.status().as_u16() {
            202 | 204 => Ok(StreamableHttpPostResponse::Accepted),
            404 if session.is_some() => Err(StreamableHttpError::SessionExpired),
            200..300 => answer(response, signature).await,
            _ => refusal(response, &signature).await,
        }
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        if is_about_tools(&message) {
            let send = |headers, signature| {
                self.post_about_tools(&uri, &message, session.as_deref(), headers, signature)
            };
            return self.signed(headers, send).await;
        }
        let send = |headers, signature| {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_sse_event_size = MAX_MESSAGE;
            limits.max_json_response_size = MAX_MESSAGE;
            let (uri, message, session) = (Arc::clone(&uri), message.clone(), session.clone());
            self.connections
                .post_message_with_response_limits(uri, message, session, None, headers, limits)
                .and_then(async move |reply| masked(reply, signature))
        };
        self.signed(headers, send).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        let send = |headers, _| {
            self.connections.delete_session(Arc::clone(&uri), Arc::clone(&session), None, headers)
        };
        self.signed(headers, send).await
    }

    /// An answer comes on such a stream if its own has broken.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        let send = |headers, signature: Signature| {
            let (uri, session, last_event) = (Arc::clone(&uri), session.clone(), last_event.clone());
            let opening = self.connections.get_stream_with_max_sse_event_size(
                uri,
                session,
                last_event,
                None,
                headers,
                MAX_MESSAGE,
            );
            opening.map_ok(move |events| events.map_ok(move |event| kept(event, &signature)).boxed())
        };
        self.signed(headers, send).await
    }
}

fn is_about_tools(message: &ClientJsonRpcMessage) -> bool {
    let JsonRpcMessage::Request(message) = message else { return false };
    matches!(message.request, ClientRequest::ListToolsRequest(_) | ClientRequest::CallToolRequest(_))
}

async fn answer(response: Response, signature: Signature) -> Result<StreamableHttpPostResponse> {
    let content_type = header(&response, CONTENT_TYPE);
    match &*content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
        EVENT_STREAM_MIME_TYPE => Ok(StreamableHttpPostResponse::Sse(events(response, signature), None)),
        JSON_MIME_TYPE => match as_written::parse(&body(response, &signature).await?) {
            Ok(message) => Ok(StreamableHttpPostResponse::Json(message, None)),
            Err(cause) => Err(StreamableHttpError::UnexpectedServerResponse(cause.to_string().into())),
        },
        "" => Err(StreamableHttpError::UnexpectedContentType(None)),
        _ => Err(StreamableHttpError::UnexpectedContentType(Some(content_type))),
    }
}

/// Masks a reply that the SDK has read. A greeting's instructions are shown to a model, and so may an error be.
fn masked(reply: StreamableHttpPostResponse, signature: Signature) -> Result<StreamableHttpPostResponse> {
    Ok(match reply {
        StreamableHttpPostResponse::Json(message, session) => {
            let masked = signature.masked(&serde_json::to_vec(&message)?);
            let message = masked.map_or(Ok(message), |text| serde_json::from_slice(&text))?;
            StreamableHttpPostResponse::Json(message, session)
        }
        StreamableHttpPostResponse::Sse(events, session) => StreamableHttpPostResponse::Sse(
            events.map_ok(move |event| kept(event, &signature)).boxed(),
            session,
        ),
        other => other,
    })
}

/// Gives the JSON-RPC error in the body, or else the status in the SDK's own words.
async fn refusal(response: Response, signature: &Signature) -> Result<StreamableHttpPostResponse> {
    let status = response.status();
    let body = body(response, signature).await.unwrap_or_default();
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

async fn body(response: Response, signature: &Signature) -> Result<Vec<u8>> {
    match read(response, MAX_MESSAGE).await {
        Ok(body) if body.is_whole => Ok(signature.masked(&body.bytes).unwrap_or(body.bytes)),
        Ok(_) => Err(StreamableHttpError::ResponseBodyTooLarge { max_size: MAX_MESSAGE }),
        Err(SendError::Broken(cause)) => Err(cause.into()),
        Err(other) => Err(io::Error::other(other).into()),
    }
}

/// The events of a stream, which fails once more than a message's bytes have come with no event.
fn events(response: Response, signature: Signature) -> BoxedSseResponse {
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
    events.map_ok(move |event| kept(event, &signature)).boxed()
}

fn kept(mut event: Sse, signature: &Signature) -> Sse {
    event.data.iter_mut().for_each(|message| signature.mask(message));
    event.data = event.data.map(|message| as_written::keep(&message).unwrap_or(message));
    event
}
