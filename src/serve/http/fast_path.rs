//! The commonest stateless request: a call that is plainly well formed, and wants nothing but its result.
//!
//! rmcp's transport starts a whole service for each stateless request, which costs far more than a
//! quick call. This hands such a call straight to rmcp's dispatch. It refuses nothing: any request that
//! is in the least unusual goes the long way, and is judged there.

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use rmcp::model::{ClientRequest, ProtocolVersion, RequestMetaObject, ServerJsonRpcMessage};
use rmcp::service::{RequestContext, Service, serve_directly};
use rmcp::{Peer, RoleServer};

use super::access::Refusal;
use super::body::HttpBody;
use super::rooms::Stay;
use crate::serve::guest::Guest;
use crate::serve::message;

const VERSION: ProtocolVersion = ProtocolVersion::V_2026_07_28;
const JSON: &str = "application/json";

pub(super) struct Shortcut {
    guest: Guest,
    /// Every request has to name one. It leads nowhere, as these calls send nothing before their result.
    peer: Peer<RoleServer>,
}

/// A call that may take the shortcut.
pub(super) struct PlainCall {
    guest: Guest,
    request: ClientRequest,
    context: RequestContext<RoleServer>,
}

impl Shortcut {
    pub(super) fn to(guest: &Guest) -> Self {
        let nowhere = serve_directly(guest.clone(), (tokio::io::empty(), tokio::io::sink()), None);
        Self { guest: guest.clone(), peer: nowhere.peer().clone() }
    }

    pub(super) fn admit(&self, head: &Parts, body: &[u8]) -> Option<Box<PlainCall>> {
        let says = |name: &str, value: &str| head.headers.get_all(name).iter().eq([value]);
        let is_plain = head.method == Method::POST
            && says("mcp-protocol-version", VERSION.as_str())
            && says("mcp-method", "tools/call")
            && says(CONTENT_TYPE.as_str(), JSON)
            && says(ACCEPT.as_str(), "application/json, text/event-stream");
        let (id, mut request) = is_plain.then(|| message::call(body)).flatten()?;
        let (meta, params) = (request.extensions.remove::<RequestMetaObject>()?, &request.params);
        let listing = self.guest.0.listing.borrow();
        let is_plain = says("mcp-name", &params.name)
            && listing.find(&params.name).is_some()
            && !listing.mirrors_arguments(&params.name)
            && params.request_state.is_none()
            && meta.protocol_version() == Some(VERSION)
            && meta.missing_required_keys(&VERSION).is_empty()
            && !meta.contains_key("progressToken")
            && !meta.contains_key("io.modelcontextprotocol/logLevel");
        is_plain.then(|| {
            let mut context = RequestContext::new(id, self.peer.clone());
            (context.meta, context.extensions) = (meta, std::mem::take(&mut request.extensions));
            Box::new(PlainCall {
                guest: self.guest.clone(),
                request: ClientRequest::CallToolRequest(request),
                context,
            })
        })
    }
}

impl PlainCall {
    /// The call has a task of its own, so that a closed connection cancels it and does not cut it off.
    pub(super) async fn answer(self: Box<Self>, stay: Arc<Stay>) -> Result<Response<HttpBody>, Refusal> {
        let _cancel_if_dropped = self.context.ct.clone().drop_guard();
        let calling = tokio::spawn(async move {
            let (Self { guest, request, context }, _stay) = (*self, stay);
            let id = context.id.clone();
            serde_json::to_string(&match Box::pin(guest.handle_request(request, context)).await {
                Ok(result) => ServerJsonRpcMessage::response(result, id),
                Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
            })
        });
        let text = calling.await.ok().and_then(Result::ok).ok_or(StatusCode::INTERNAL_SERVER_ERROR)?;
        let mut response = Response::new(HttpBody::whole(text));
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        Ok(response)
    }
}
