//! OpenAI's Chat Completions, and the many servers that imitate it.

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::Calls;
use super::error::Failure;
use super::json::{self, Draft, Object, raw};
use super::provider::{Assembler, Progress, Provider, ProviderDefaults, System, USUAL_RETRIES, data_url};
use super::{Delta, Finish, ModelError, OnDelta, Reply};
use crate::Media;
use crate::engine::ext::Model;
use crate::model::Usage;

pub(super) struct Chat;

pub(super) const DEFAULTS: ProviderDefaults = ProviderDefaults {
    base_url: "https://api.openai.com/v1",
    key_header: ("authorization", "Bearer "),
    headers: &[],
    history: "messages",
    replaceable: &["stream_options"],
    retries: USUAL_RETRIES,
};

impl Provider for Chat {
    fn defaults(&self) -> &'static ProviderDefaults {
        &DEFAULTS
    }

    fn path(&self, base: &str, _: &str) -> String {
        if base.ends_with("/chat/completions") { "" } else { "/chat/completions" }.to_owned()
    }

    fn fields(&self, model: &Model) -> Value {
        // OpenAI's newer models refuse the older name, which is the only one that some servers know.
        let limit = if model.base_url.is_some() { "max_tokens" } else { "max_completion_tokens" };
        json!({
            "model": model.name,
            "stream": true,
            "stream_options": { "include_usage": true },
            limit: model.max_output_tokens,
        })
    }

    fn system(&self, text: &str, _: &Value) -> System {
        System::FirstMessage(json!({ "role": "system", "content": text }))
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } });
        let content: Value = match images {
            [] => text.into(),
            _ => [json!({ "type": "text", "text": text })]
                .into_iter()
                .chain(images.iter().map(image))
                .collect(),
        };
        json!({ "role": "user", "content": content })
    }

    /// Plain reasoning stays: it is not signed, and DeepSeek refuses a call that has lost it.
    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>> {
        const SIGNED: [&str; 2] = ["reasoning_details", "thinking_blocks"];
        match Object::parse(message.get()).filter(|object| SIGNED.iter().any(|key| object.has(key))) {
            Some(mut object) => {
                SIGNED.iter().for_each(|key| object.remove(key));
                Some(raw(&object))
            }
            None => Some(message),
        }
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Message>::default()
    }
}

#[derive(Default)]
struct Message {
    text: String,
    refusal: String,
    /// The fields that a server has added, which it may want back.
    rest: Draft,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Draft>,
    calls: Vec<ToolCall>,
    /// Where the latest call with each `index` is.
    places: HashMap<Option<u64>, usize>,
    finish_reason: String,
    usage: Usage,
}

#[derive(Default)]
struct ToolCall {
    id: String,
    name: String,
    arguments: String,
    rest: Draft,
}

impl Assembler for Message {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, Failure> {
        if event.has("usage") {
            let usage = event.object("usage");
            self.usage = Usage {
                input_tokens: usage.sum(&["prompt_tokens"]),
                output_tokens: usage.sum(&["completion_tokens"]),
            };
        }
        let Some(choice) = event.list("choices").into_iter().next() else { return Ok(Progress::Partial) };
        let reason = choice.text("finish_reason");
        if choice.has("error") {
            return Err(Failure::of(None, raw(&choice).get(), None));
        } else if matches!(&*reason, "error" | "abort" | "insufficient_system_resource") {
            return Err(
                ModelError::Unavailable { said: format!("the reply finished with `{reason}`") }.into()
            );
        }
        let is_whole = choice.has("message") && !choice.has("delta");
        self.add(&choice.object(if is_whole { "message" } else { "delta" }), is_whole, on_delta);
        if !reason.is_empty() {
            self.finish_reason = reason;
        }
        Ok(if is_whole || !self.finish_reason.is_empty() { Progress::Whole } else { Progress::Partial })
    }

    fn looks_whole(&self) -> bool {
        let has_begun = !self.text.is_empty() || !self.calls.is_empty();
        has_begun && self.calls.iter().all(|call| Object::parse(&call.arguments).is_some())
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, Failure> {
        // OpenAI's limit of 40 is kept by its own ids, and other servers put signatures in theirs.
        let mut calls = Calls::new(used_ids, |id| !id.contains(char::is_control));
        let entry = |call: ToolCall| {
            let echo = calls.add(Some(call.id), call.name, call.arguments);
            let function = json!({ "name": echo.name, "arguments": echo.arguments.get() });
            call.rest.finish().with("id", &echo.id).with("type", "function").with("function", &function)
        };
        let entries: Vec<_> = self.calls.into_iter().map(entry).collect();
        let mut message = self.rest.finish().with("role", "assistant").with("content", &self.text);
        if !self.details.is_empty() {
            message
                .set("reasoning_details", &self.details.into_iter().map(Draft::finish).collect::<Vec<_>>());
        }
        if !entries.is_empty() {
            message.set("content", &Some(&self.text).filter(|text| !text.is_empty()));
            message.set("tool_calls", &entries);
        }
        let finish = match &*self.finish_reason {
            _ if !self.refusal.is_empty() => Finish::Refused(self.refusal),
            "content_filter" => Finish::Refused("the provider's content filter stopped the reply".into()),
            "length" | "model_length" | "max_tokens" => Finish::CutOff,
            _ => Finish::Done,
        };
        let has_spoken = !self.text.trim().is_empty() || !calls.is_empty();
        Ok(calls.reply(
            has_spoken.then(|| raw(&message)).into_iter().collect(),
            self.text,
            finish,
            self.usage,
        ))
    }
}

impl Message {
    fn add(&mut self, delta: &Object, is_whole: bool, on_delta: &mut OnDelta<'_>) {
        // Some servers send the same under both names.
        let reasoning = ["reasoning_content", "reasoning"].into_iter().map(|key| delta.text(key));
        reasoning.filter(|text| !text.is_empty()).take(1).for_each(|text| on_delta(Delta::Reasoning(&text)));
        for (key, value) in delta.fields() {
            match key {
                // The last two are only for replies, and OpenAI refuses them in a request.
                "role" | "index" | "annotations" | "token_id" => {}
                "content" => {
                    let parts = || json::objects(value).iter().map(|part| part.text("text")).collect();
                    let text = json::text(value).unwrap_or_else(parts);
                    if !text.is_empty() {
                        on_delta(Delta::Text(&text));
                        self.text += &text;
                    }
                }
                "refusal" => self.refusal += &delta.text(key),
                "tool_calls" => json::objects(value).iter().for_each(|piece| self.add_call(piece, is_whole)),
                "reasoning_details" => {
                    json::objects(value).into_iter().for_each(|piece| self.add_detail(piece, is_whole))
                }
                _ => accumulate(&mut self.rest, key, value),
            }
        }
    }

    fn add_call(&mut self, piece: &Object, is_whole: bool) {
        let (index, id, function) = (piece.number("index"), piece.embedded("id"), piece.object("function"));
        let (name, arguments) = (function.text("name"), function.embedded("arguments"));
        // Some servers give every call the same index, or none. Others repeat the id and the name.
        let goes_on = |call: &ToolCall| {
            let is_another = !id.is_empty() && !call.id.is_empty() && id != call.id
                || name != call.name
                || call.arguments.trim_end().ends_with('}') && arguments.starts_with('{');
            name.is_empty() || call.name.is_empty() || !is_another
        };
        let place =
            self.places.get(&index).copied().filter(|&place| !is_whole && goes_on(&self.calls[place]));
        let place = place.unwrap_or_else(|| {
            self.calls.push(ToolCall::default());
            self.calls.len() - 1
        });
        self.places.insert(index, place);
        let call = &mut self.calls[place];
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                *known = given;
            }
        }
        call.arguments += &arguments;
        let rest = piece.fields().filter(|(key, _)| !["index", "id", "type", "function"].contains(key));
        rest.for_each(|(key, value)| accumulate(&mut call.rest, key, value));
    }

    /// A block's text comes in pieces, and its signature with the last of them.
    fn add_detail(&mut self, piece: Object, is_whole: bool) {
        let kind = piece.text("type");
        let goes_on = |last: &&mut Draft| {
            let Draft { object, .. } = last;
            matches!(&*kind, "reasoning.text" | "reasoning.summary")
                && object.text("type") == kind
                && object.number("index") == piece.number("index")
                && object.text("signature").is_empty()
        };
        let Some(last) = self.details.last_mut().filter(|_| !is_whole).filter(goes_on) else {
            return self.details.push(Draft::new(piece));
        };
        for (key, value) in piece.fields() {
            match key {
                "text" | "summary" => *last.text(key) += &piece.text(key),
                _ => last.object.set(key, value),
            }
        }
    }
}

/// Adds a piece of a field that is not OpenAI's.
fn accumulate(draft: &mut Draft, key: &str, value: &RawValue) {
    if let Some(piece) = json::text(value) {
        let text = draft.text(key);
        // A label comes again with every chunk.
        if *text != piece || key.starts_with("reasoning") {
            *text += &piece;
        }
    } else if value.get().starts_with('[') {
        draft.extend(key, json::items(value));
    } else {
        draft.object.set(key, value);
    }
}
