//! The commonest stateless request: a call that is plainly well formed, and wants nothing but its result.
//!
//! rmcp's transport starts a whole service for each stateless request, which costs far more than a quick
//! call. The fast path hands such a call straight to rmcp's dispatch. It refuses nothing: any request that is
//! in the least unusual goes through the transport, and is judged there.

use std::sync::Arc;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use rmcp::model::{ClientRequest, ProtocolVersion, RequestMetaObject, ServerJsonRpcMessage};
use rmcp::service::{RequestContext, Service, serve_directly};
use rmcp::{Peer, RoleServer};

use super::body::{Answer, HttpBody};
use super::sessions::SessionLease;
use crate::serve::client::ClientHandler;
use crate::serve::message;

const VERSION: ProtocolVersion = ProtocolVersion::V_2026_07_28;
const JSON: &str = "application/json";

pub(super) struct FastPath {
    client: ClientHandler,
    /// rmcp wants a peer for every request. This one leads nowhere, as these calls send nothing before their
    /// result.
    peer: Peer<RoleServer>,
}

/// A call that may take the fast path.
pub(super) struct PlainCall {
    client: ClientHandler,
    request: ClientRequest,
    context: RequestContext<RoleServer>,
}

impl FastPath {
    pub(super) fn to(client: &ClientHandler) -> Self {
        let nowhere = serve_directly(client.clone(), (tokio::io::empty(), tokio::io::sink()), None);
        Self { client: client.clone(), peer: nowhere.peer().clone() }
    }

    /// Gives the call if the request may take the fast path.
    pub(super) fn admit(&self, head: &Parts, body: &[u8]) -> Option<Box<PlainCall>> {
        let says = |name: &str, value: &str| head.headers.get_all(name).iter().eq([value]);
        let is_plain = head.method == Method::POST
            && says("mcp-protocol-version", VERSION.as_str())
            && says("mcp-method", "tools/call")
            && says(CONTENT_TYPE.as_str(), JSON)
            && says(ACCEPT.as_str(), "application/json, text/event-stream");
        let (id, mut request) = is_plain.then(|| message::call(body)).flatten()?;
        let meta = request.extensions.remove::<RequestMetaObject>()?;
        let params = &request.params;
        let listing = self.client.0.listing.borrow();
        let is_plain = says("mcp-name", &params.name)
            && listing.find(&params.name).is_some()
            && !listing.mirrors_arguments(&params.name)
            && params.request_state.is_none()
            && meta.protocol_version() == Some(VERSION)
            && meta.missing_required_keys(&VERSION).is_empty()
            && !meta.contains_key("progressToken")
            && !meta.contains_key("io.modelcontextprotocol/logLevel");
        if !is_plain {
            return None;
        }
        let mut context = RequestContext::new(id, self.peer.clone());
        context.meta = meta;
        context.extensions = std::mem::take(&mut request.extensions);
        let request = ClientRequest::CallToolRequest(request);
        Some(Box::new(PlainCall { client: self.client.clone(), request, context }))
    }
}

impl PlainCall {
    /// The call has a task of its own, so that a closed connection cancels it and does not cut it off.
    pub(super) async fn answer(self: Box<Self>, lease: Arc<SessionLease>) -> Answer {
        let _cancel_if_dropped = self.context.ct.clone().drop_guard();
        let calling = tokio::spawn(async move {
            let _lease = lease;
            let Self { client, request, context } = *self;
            let id = context.id.clone();
            serde_json::to_string(&match Box::pin(client.handle_request(request, context)).await {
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
