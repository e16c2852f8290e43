//! Calls to a member of a group of tools: a toolset of Anthropic's, or a namespace of the Responses API.
//!
//! Our tools are in no such group, so such a call is not ours even if the member has the name of one. It gets
//! a name that no tool can have, and is answered as a call to an unknown tool, as the providers' SDKs do.

use std::ops::Deref;

use serde_json::value::RawValue;

use super::Format;
use crate::sys::json::object::Object;

const IN_TOOLSET: &str = " in the toolset ";

/// The name of the tool that `call`, a block or an item of a reply, asks for.
pub(crate) fn called_name<V: Deref<Target = RawValue>>(format: Format, call: &Object<V>) -> String {
    let name = call.text("name");
    let key = if format == Format::Anthropic { "toolset_name" } else { "namespace" };
    match call.embedded(key) {
        group if group.is_empty() => name,
        group if format == Format::Anthropic => format!("{name}{IN_TOOLSET}{group}"),
        // A function that was loaded late repeats its own name there.
        group if group == name => name,
        group => format!("{name} in the namespace {group}"),
    }
}

/// The toolset in a name that [`called_name`] gave, which the result has to repeat.
pub(super) fn toolset_of(name: &str) -> Option<&str> {
    name.rsplit_once(IN_TOOLSET).map(|(_, toolset)| toolset)
}
