//! Hands a request to a test's interceptor, and makes a reply of its answer.

use reqwest::header::HeaderMap;
use reqwest::{Response, ResponseBuilderExt, Url};

use super::{Request, SendError, compression, decompress, read};
use crate::sys::interception::{Interception, Interceptor, PlainReply, PlainRequest};

/// Does with `request` what `interceptor` says. Only a request that is to be recorded gets to `send`.
pub(super) async fn exchange<F: Future<Output = Result<Response, SendError>>>(
    interceptor: &dyn Interceptor,
    request: Request,
    send: impl FnOnce(Request) -> F,
) -> Result<Response, SendError> {
    let url = request.url.clone();
    let plain = plain_request(&request);
    let limit = match interceptor.intercept(&plain) {
        Interception::Answer(reply) => return response(&reply, url),
        Interception::Refuse => return Err(SendError::Setup("the test does not allow this request".into())),
        Interception::Record { limit } => limit,
    };
    let reply = match send(request).await {
        Ok(reply) => plain_reply(reply, limit).await,
        Err(error) => Err(error.to_string()),
    };
    let answer = reply.as_ref().map_err(|cause| SendError::Setup(cause.clone()));
    let answer = answer.and_then(|reply| response(reply, url));
    interceptor.record(plain, reply);
    answer
}

fn plain_request(request: &Request) -> PlainRequest {
    let mut headers = request.headers.clone();
    if let Some(auth) = &request.auth {
        headers.extend(auth.headers().clone());
    }
    PlainRequest {
        method: request.method.to_string(),
        origin: request.url.origin().ascii_serialization(),
        path: request.url.path().to_owned(),
        query: request.url.query_pairs().into_owned().collect(),
        headers: pairs(&headers),
        body: request.body.as_deref().unwrap_or_default().to_vec(),
    }
}

async fn plain_reply(reply: Response, limit: usize) -> Result<PlainReply, String> {
    let status = reply.status().as_u16();
    let mut headers = pairs(reply.headers());
    headers.retain(|(name, _)| name != "content-encoding" && name != "content-length");
    let packing = compression(&reply);
    let mut body = read(reply, limit).await.map_err(|error| error.to_string())?;
    if let Some(name) = packing.filter(|_| body.is_whole && !body.bytes.is_empty()) {
        body = decompress(&name, &body.bytes, limit)
            .map_err(|cause| format!("the reply cannot be decompressed: {cause}"))?;
    }
    if !body.is_whole {
        return Err(format!("the reply has over {limit} bytes"));
    }
    Ok(PlainReply { status, headers, body: body.bytes })
}

fn pairs(headers: &HeaderMap) -> Vec<(String, String)> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect()
}

fn response(reply: &PlainReply, url: Url) -> Result<Response, SendError> {
    let mut response = http::Response::builder().status(reply.status).url(url);
    for (name, value) in &reply.headers {
        response = response.header(name, value.as_bytes());
    }
    response.body(reply.body.clone()).map(Into::into).map_err(|error| SendError::Setup(error.to_string()))
}
