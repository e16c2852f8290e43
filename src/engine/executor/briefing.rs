//! Gathers what the offered tools have to say before a conversation starts.

use std::collections::HashSet;
use std::sync::Arc;

use super::guard::caught;
use super::output::fenced;
use crate::engine::catalog::{Offer, Offered};
use crate::engine::tool::Context;

/// Joins the tools' texts in the order of their names, less the texts that `known` holds already.
pub(in crate::engine) fn briefing(offer: &Offer, known: &str) -> String {
    let tools = offer.entries(false).filter_map(|entry| offer.offered.get(&entry.tool.name));
    // The tools of a mounted server share its instructions, and views share their source's text.
    let mut owners = HashSet::new();
    let tools = tools.filter(|tool| owners.insert(tool.entry.server().ok_or(tool.entry.handler())));
    let texts = tools.filter_map(|tool| {
        let text = text_of(tool).filter(|text| !known.contains(text))?;
        Some(if tool.entry.policy.untrusted { fenced(&text) } else { text })
    });
    texts.collect::<Vec<_>>().join("\n\n")
}

/// Gives one tool's text, masked and limited as a result is. A failure is told to the model, which would otherwise take
/// silence for there being nothing to say.
fn text_of(tool: &Offered) -> Option<String> {
    let brief = tool.entry.tool.brief.as_ref()?;
    let ctx = Context::new(Arc::clone(&tool.binding), "");
    let mut text = caught(|| brief(&ctx)).unwrap_or_else(|error| {
        ctx.warn(format!(
            "its briefing failed: {}",
            error.hidden_cause().unwrap_or_else(|| error.to_string())
        ));
        format!("[The briefing of the tool {} failed: {error}]", ctx.tool_name())
    });
    ctx.vars().mask(&mut text);
    if text.len() > ctx.max_output() {
        ctx.warn(format!("its briefing of {} bytes is cut to its `max_output`", text.len()));
        text.truncate(text.floor_char_boundary(ctx.max_output()));
        text += "\n[The rest of this briefing is cut.]";
    }
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
