//! Reads a `tools/call`, the one message that matters for speed, in one pass. rmcp would try each kind of
//! message in turn.

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, InputResponses, JsonRpcVersion2_0, RequestId, RequestMetaObject,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::RawArguments;

/// A `tools/call`. Its arguments stay text, for the engine to repair or refuse as it does any model's.
#[derive(Deserialize)]
struct Call<'a> {
    #[serde(rename = "jsonrpc")]
    _jsonrpc: JsonRpcVersion2_0,
    id: RequestId,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
    input_responses: Option<InputResponses>,
    request_state: Option<String>,
}

/// Gives the request and its id, if `text` is a `tools/call`.
pub(super) fn call(text: &[u8]) -> Option<(RequestId, CallToolRequest)> {
    let Ok(Call { id, method: "tools/call", params, .. }) = serde_json::from_slice(text) else { return None };
    let mut request = CallToolRequest::new(CallToolRequestParams::new(params.name));
    request.params.input_responses = params.input_responses;
    request.params.request_state = params.request_state;
    let arguments = params.arguments.map(RawValue::get).unwrap_or_default();
    request.extensions.insert(RawArguments(arguments.to_owned()));
    request.extensions.insert(params.meta.unwrap_or_default());
    Some((id, request))
}
