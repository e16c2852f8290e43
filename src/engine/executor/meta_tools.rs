//! The tool layer's own tools, which work in any rack.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::output::fenced;
use crate::engine::args::{Prepared, refused_repair};
use crate::engine::catalog::{Entry, Offer};
use crate::engine::schema::NoSuchField;
use crate::engine::store::outputs::UNTRUSTED;
use crate::engine::tool::sink::decode;
use crate::engine::tool::{Context, Error, MetaTool, Result, Tool};
use crate::engine::wire::Format;
use crate::sys::text::show::{excerpt, list};
use crate::sys::text::utf8::{partial_character, whole_characters};

/// How many bytes of a page are left for its footer and marks.
const MARGIN: usize = 400;

pub(in crate::engine) fn all() -> [Tool; 4] {
    let object = |properties: Value, required: &str| json!({ "type": "object", "properties": properties, "required": [required] });
    let read = object(
        json!({
            "handle": { "type": "string", "description": "From the note in the result that was cut." },
            "offset": { "type": "integer", "minimum": 0, "default": 0, "description": "The byte to start at." },
            "limit": { "type": "integer", "minimum": 4, "description": "The most bytes to give." },
        }),
        "handle",
    );
    let search = object(
        json!({
            "query": { "type": "string", "minLength": 1, "description": "A tool's name, or words for what it does." },
            "limit": { "type": "integer", "minimum": 1, "maximum": 20, "default": 5 },
        }),
        "query",
    );
    let call = object(json!({ "name": { "type": "string" }, "arguments": { "type": "object" } }), "name");
    let schema = object(
        json!({
            "name": { "type": "string", "description": "The tool." },
            "path": { "type": "string", "description": "A parameter or a field of one, such as `spec.ports`. Left out, all." },
        }),
        "name",
    );
    let show = async |arguments, ctx| tool_schema(&arguments, &ctx);
    let schema =
        Tool::new("tool_schema", "Show more of a tool's parameters, where they are abridged.", schema, show);
    // The executor runs the named tool in its place.
    let never = async |_, _| Err::<(), _>(Error::internal("a call that stands for another was run itself"));
    let read_more = async |arguments, ctx| read_output(&arguments, &ctx);
    let find = async |arguments, ctx| tool_search(&arguments, &ctx);
    let read = Tool::new("read_output", "Read more of a result that was cut.", read, read_more);
    let search = Tool::new("tool_search", "Find more tools, with their parameters.", search, find);
    let call = Tool::new("tool_call", "Call a tool that a search has found.", call, never);
    let finished = |meta, tool: Tool| {
        let mut tool = tool.parallel();
        tool.meta = Some(meta);
        tool
    };
    [
        finished(MetaTool::ReadOutput, read.toolset("output").read_only()),
        finished(MetaTool::ToolSearch, search.toolset("deferred").read_only()),
        finished(MetaTool::ToolCall, call.toolset("deferred")),
        finished(MetaTool::ToolSchema, schema.toolset("deferred").read_only()),
    ]
}

/// The name and the arguments of the call that a forwarding tool stands for.
pub(super) fn forwarded(entry: &Entry, arguments: &str, offer: &Offer) -> Result<(String, String)> {
    #[derive(Deserialize)]
    struct Forwarded {
        name: String,
        arguments: Option<Box<RawValue>>,
    }
    let Prepared { text, repairs } = entry.contract().prepare(arguments, entry.policy.unknown_arguments)?;
    let Forwarded { name, arguments } = serde_json::from_str(&text).map_err(Error::internal)?;
    if *name == *entry.tool.name {
        return Err(Error::invalid_arguments("name the tool to call, not this one"));
    }
    // To repair the outer call may have been to repair the arguments inside it.
    let is_exact = offer.offered.get(&*name).is_some_and(|tool| !tool.entry.policy.repair);
    if let Some(repair) = repairs.first().filter(|_| is_exact) {
        return Err(refused_repair(repair));
    }
    Ok((name, arguments.map(|raw| raw.get().to_owned()).unwrap_or_default()))
}

fn read_output(arguments: &Value, ctx: &Context) -> Result<String> {
    let handle = arguments["handle"].as_str().unwrap_or_default();
    let offset = arguments["offset"].as_u64().unwrap_or(0);
    let room = ctx.max_output().saturating_sub(MARGIN).max(4);
    let length = arguments["limit"]
        .as_u64()
        .and_then(|limit| usize::try_from(limit).ok())
        .map_or(room, |limit| limit.min(room));
    let archive = ctx.session_state().archive.as_ref();
    let found = archive.map_or(Ok(None), |archive| archive.read(handle, offset, length))?;
    let (bytes, size) = found.ok_or_else(|| {
        format!("no output is kept under `{}`: check the handle, or run the tool again", excerpt(handle))
    })?;
    if offset >= size {
        return Err(Error::invalid_arguments(format!(
            "the output has {size} bytes, so `offset` must be below that"
        )));
    }

    let is_last = offset + bytes.len() as u64 == size;
    let mut end = if is_last { bytes.len() } else { whole_characters(&bytes) };
    let start = partial_character(&bytes).min(if offset == 0 { 0 } else { end });
    // Spelling out bytes that are not text takes up to four times the room.
    if std::str::from_utf8(&bytes[start..end]).is_err() {
        end = end.min((room / 4).max(4));
    }
    let text = decode(&bytes[start..end]);
    let next = offset + end as u64;
    let text = if handle.ends_with(UNTRUSTED) { fenced(&text) } else { text };
    let more = if next < size { format!("Next offset: {next}.") } else { "That is the end.".to_owned() };
    Ok(format!("{text}\n[Bytes {} to {next} of {size}. {more}]", offset + start as u64))
}

fn tool_search(arguments: &Value, ctx: &Context) -> Result<String> {
    let offer = ctx.offer().ok_or("the session has closed")?;
    let found = offer.deferred.search(arguments["query"].as_str().unwrap_or_default());
    let limit = arguments["limit"].as_u64().map_or(5, |limit| limit as usize);
    let best: Vec<_> = found.iter().take(limit).map(|entry| offer.definition(entry)).collect();
    let mut lines: Vec<_> =
        Format::Anthropic.definitions(Default::default(), &best).0.iter().map(Value::to_string).collect();
    lines.push(match offer.serving(MetaTool::ToolCall) {
        Some(tool) if !best.is_empty() => {
            format!("[The best {} of {} matches. Use one through {tool}.]", best.len(), found.len())
        }
        _ => "[No tool matches. Try other words, or a toolset's name.]".to_owned(),
    });
    Ok(lines.join("\n"))
}

fn tool_schema(arguments: &Value, ctx: &Context) -> Result<String> {
    let offer = ctx.offer().ok_or("the session has closed")?;
    let name = arguments["name"].as_str().unwrap_or_default();
    let path = arguments["path"].as_str().unwrap_or_default();
    let tool =
        offer.offered.get(name).ok_or_else(|| Error::invalid_arguments(offer.refusal(name).message()))?;
    let outline = tool.entry.outline_at(path, |NoSuchField { rest, known }| {
        let fields = if known.is_empty() { "none".to_owned() } else { list(known) };
        Error::invalid_arguments(format!("there is no field `{}`; in its place are {fields}", excerpt(rest)))
    })?;
    let more = if outline.is_partial {
        "\n[This is abridged too. Add a field to `path` for more of it.]"
    } else {
        ""
    };
    Ok(format!("{}{more}", outline.schema))
}
