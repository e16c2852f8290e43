//! The bodies of requests and responses.

use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use futures_util::FutureExt;
use http::{Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};

use super::access::Refusal;
use super::sessions::SessionLease;
use crate::sys::json::verbatim;

/// The response to a request, unless the request is refused.
pub(super) type Answer = Result<Response<HttpBody>, Refusal>;

/// The body of an [`HttpService`](super::HttpService)'s response.
pub struct HttpBody {
    frames: BoxBody<Bytes, Infallible>,
    /// A request counts as under way until its body has been sent and dropped.
    _lease: Option<Arc<SessionLease>>,
}

impl HttpBody {
    pub(super) fn whole(text: String) -> Self {
        Self { frames: Full::new(exact(text.into())).boxed(), _lease: None }
    }

    pub(super) fn during(lease: Arc<SessionLease>, mut frames: BoxBody<Bytes, Infallible>) -> Self {
        // A frame is a whole event of a stream or a whole JSON body. Only the second has a length, and is ready by now.
        let whole =
            frames.size_hint().exact().and_then(|_| frames.frame().now_or_never()??.ok()?.into_data().ok());
        let frames = match whole {
            Some(message) => Full::new(exact(message)).boxed(),
            None => frames.map_frame(|frame| frame.map_data(exact)).boxed(),
        };
        Self { frames, _lease: Some(lease) }
    }
}

fn exact(message: Bytes) -> Bytes {
    str::from_utf8(&message).ok().and_then(verbatim::restored).map_or(message, Bytes::from)
}

impl Body for HttpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Pin::new(&mut self.frames).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.frames.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.frames.size_hint()
    }
}

impl std::fmt::Debug for HttpBody {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HttpBody").finish_non_exhaustive()
    }
}

/// Reads a request's body, if it has at most `limit` bytes and arrives within `timeout`.
pub(super) async fn read(body: impl Body, limit: usize, timeout: Duration) -> Result<Bytes, Refusal> {
    let too_large =
        || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a request may have at most {limit} bytes"));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let reading = async {
        let mut body = pin!(body);
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body broke off"))?;
            match frame.into_data() {
                Ok(data) if data.remaining() > limit - bytes.len() => return Err(too_large()),
                Ok(data) => bytes.put(data),
                Err(_trailers) => {}
            }
        }
        Ok(bytes.into())
    };
    tokio::time::timeout(timeout, reading).await.unwrap_or_else(|_| {
        let message = format!("the body did not arrive within {}", humantime::format_duration(timeout));
        Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
    })
}
