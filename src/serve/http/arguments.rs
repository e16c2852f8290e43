//! Gets a call's arguments past rmcp, which refuses all but an object and rounds long numbers.

use std::sync::LazyLock;

use bytes::Bytes;
use http::Extensions;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::serve::calls::RawArguments;
use crate::sys::json::number::may_round;

#[derive(Deserialize)]
struct Call<'a> {
    method: &'a str,
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

/// Keeps arguments that rmcp would spoil in `extensions`, as they were sent, and gives a body that rmcp
/// takes.
pub(super) fn set_aside(body: Bytes, extensions: &mut Extensions) -> Bytes {
    if !may_be_unusual(&body) {
        return body;
    }
    let Ok(Call { method: "tools/call", params }) = serde_json::from_slice(&body) else { return body };
    let text = params.arguments.get();
    extensions.insert(RawArguments(text.to_owned()));
    if text.starts_with('{') {
        return body;
    }
    let start = text.as_ptr().addr() - body.as_ptr().addr();
    [&body[..start], b"{}", &body[start + text.len()..]].concat().into()
}

/// A quick look at the bytes, which spares the usual call a second parse.
fn may_be_unusual(body: &[u8]) -> bool {
    const KEY: &str = r#""arguments""#;
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(KEY));
    let is_no_object = |at: usize| {
        let value = body[at + KEY.len()..].trim_ascii_start().strip_prefix(b":");
        value.is_some_and(|value| !value.trim_ascii_start().starts_with(b"{"))
    };
    FINDER.find_iter(body).any(is_no_object) || may_round(body)
}
