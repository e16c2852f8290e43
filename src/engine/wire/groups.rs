//! Calls to a member of a group of tools: a toolset of Anthropic's, or a namespace of the Responses API.
//!
//! Our tools are in no such group, so such a call is not ours even if the member has the name of one. It gets
//! a name that no tool can have, and is answered as a call to an unknown tool, as the providers' SDKs do. A host
//! that runs calls by their names is safe in the same way. Nothing reads the group out of that name.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::Format;
use crate::engine::tool::CallForm;
use crate::sys::json::object::Object;

const TOOLSET: &str = "toolset_name";

/// The name of the tool that `call`, a block or an item of a reply, asks for.
pub(crate) fn called_name<V: Deref<Target = RawValue>>(format: Format, call: &Object<V>) -> String {
    let name = call.text("name");
    let key = if format == Format::Anthropic { TOOLSET } else { "namespace" };
    match call.embedded(key) {
        group if group.is_empty() => name,
        group if format == Format::Anthropic => format!("{name} in the toolset {group}"),
        // A function that was loaded late repeats its own name there.
        group if group == name => name,
        group => format!("{name} in the namespace {group}"),
    }
}

/// The toolset of `call`, a block of Anthropic's, which the result has to repeat.
pub(crate) fn toolset_form<V: Deref<Target = RawValue>>(call: &Object<V>) -> Option<Arc<CallForm>> {
    let toolset = call.embedded(TOOLSET);
    (!toolset.is_empty()).then(|| Arc::new(CallForm::Toolset(toolset)))
}
