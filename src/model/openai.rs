//! OpenAI's Chat Completions, and the many servers that imitate it.

use std::collections::{HashMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::ReplyCalls;
use super::error::AttemptError;
use super::json::{self, Draft, Object, raw};
use super::provider::{self, Assembler, Defaults, Progress, Provider, SystemPrompt, USUAL_RETRIES, data_url};
use super::{Delta, Finish, OnDelta, Reply, Usage};
use crate::engine::ext::Model;
use crate::{Format, Media};

pub(super) struct Chat;

pub(super) const DEFAULTS: Defaults = Defaults {
    base_url: "https://api.openai.com/v1",
    key_header: ("authorization", "Bearer "),
    headers: &[],
    history: "messages",
    replaceable: &["stream_options"],
    retries: USUAL_RETRIES,
};

impl Provider for Chat {
    fn defaults(&self) -> Defaults {
        DEFAULTS
    }

    fn path(&self, base: &str, _: &str) -> String {
        if base.ends_with("/chat/completions") { "" } else { "/chat/completions" }.to_owned()
    }

    fn fields(&self, model: &Model) -> Value {
        // OpenAI's newer models refuse the older name, which is the only one that some servers know.
        let is_openai = |url: reqwest::Url| url.domain().is_some_and(|host| host.ends_with("api.openai.com"));
        let is_other = model.base_url.as_ref().is_some_and(|url| !url.parse().is_ok_and(is_openai));
        let limit = if is_other { "max_tokens" } else { "max_completion_tokens" };
        json!({
            "model": model.name,
            "stream": true,
            "stream_options": { "include_usage": true },
            limit: model.max_output_tokens,
        })
    }

    fn system(&self, text: &str, _: &Value) -> SystemPrompt {
        SystemPrompt::FirstMessage(json!({ "role": "system", "content": text }))
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } });
        let words = json!({ "type": "text", "text": text });
        provider::user_message(text, [words].into_iter().chain(images.iter().map(image)))
    }

    /// Plain reasoning stays: it is not signed, and DeepSeek refuses a call that has lost it.
    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>> {
        const SIGNED: [&str; 2] = ["reasoning_details", "thinking_blocks"];
        let signed = Object::parse(message.get()).filter(|object| SIGNED.iter().any(|key| object.has(key)));
        let Some(mut object) = signed else { return Some(message) };
        for key in SIGNED {
            object.remove(key);
        }
        Some(raw(&object))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Message>::default()
    }
}

#[derive(Default)]
struct Message {
    text: String,
    refusal: String,
    /// The chunk of thinking that Mistral sends in a list of contents, and wants back.
    thinking: Option<Object>,
    /// The text of that chunk so far.
    thought: String,
    /// The fields that a server has added, which it may want back.
    rest: Draft,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Draft>,
    calls: Vec<ToolCall>,
    /// The position in `calls` of the latest call with each `index`.
    positions: HashMap<Option<u64>, usize>,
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
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, AttemptError> {
        if event.has("usage") {
            self.usage = event.object("usage").usage(&["prompt_tokens"], &["completion_tokens"]);
        }
        let Some(choice) = event.list("choices").into_iter().next() else { return Ok(Progress::Partial) };
        let reason = choice.text("finish_reason");
        if choice.has("error") {
            return Err(AttemptError::of(None, raw(&choice).get(), None));
        }
        // A reply that has failed is given up at once.
        Finish::of(Format::OpenAi, &reason, false)?;
        let is_whole = choice.has("message") && !choice.has("delta");
        self.add(&choice.object(if is_whole { "message" } else { "delta" }), is_whole, on_delta)?;
        if !reason.is_empty() {
            self.finish_reason = reason;
        }
        Ok(if is_whole || !self.finish_reason.is_empty() { Progress::Whole } else { Progress::Partial })
    }

    fn looks_whole(&self) -> bool {
        let has_begun = !self.text.is_empty() || !self.calls.is_empty();
        has_begun && self.calls.iter().all(|call| Object::parse(&call.arguments).is_some())
    }

    fn part_count(&self) -> usize {
        self.calls.len()
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError> {
        // The length of an id is not limited: OpenAI's own ids keep to its 40 characters, and other servers
        // put signatures in theirs.
        let mut calls = ReplyCalls::new(used_ids, |id| !id.contains(char::is_control));
        let entry = |call: ToolCall| {
            let for_history = calls.add(Some(call.id), call.name, call.arguments);
            let function = json!({ "name": for_history.name, "arguments": for_history.arguments.get() });
            let entry = call.rest.finish().with("id", &for_history.id);
            entry.with("type", "function").with("function", &function)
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
        if let Some(thinking) = self.thinking {
            let words = json!({ "type": "text", "text": self.text });
            let words = (!self.text.is_empty()).then(|| raw(&words));
            let thinking =
                raw(&thinking.with("thinking", &json!([{ "type": "text", "text": self.thought }])));
            message.set("content", &[thinking].into_iter().chain(words).collect::<Vec<_>>());
        }
        let finish = match Finish::of(Format::OpenAi, &self.finish_reason, !entries.is_empty())? {
            _ if !self.refusal.is_empty() => Finish::Refused(self.refusal),
            finish => finish,
        };
        let messages = vec![raw(&message)];
        let reply = Reply { messages, text: self.text, calls: calls.list, finish, usage: self.usage };
        Ok(reply.without_blank_messages())
    }
}

impl Message {
    fn add(
        &mut self,
        delta: &Object,
        is_whole: bool,
        on_delta: &mut OnDelta<'_>,
    ) -> Result<(), AttemptError> {
        // Some servers send the same reasoning under both names.
        let mut reasoning = ["reasoning_content", "reasoning"].into_iter().map(|key| delta.text(key));
        if let Some(text) = reasoning.find(|text| !text.is_empty()) {
            on_delta(Delta::Reasoning(&text));
        }
        for (key, value) in delta.fields() {
            match key {
                // The last two are only for replies, and OpenAI refuses them in a request.
                "role" | "index" | "annotations" | "token_id" => {}
                "content" => {
                    self.add_text(&delta.text(key), on_delta);
                    for part in json::objects(value) {
                        self.add_part(&part, on_delta);
                    }
                }
                "refusal" => self.refusal += &delta.text(key),
                // These two are read below.
                "tool_calls" | "reasoning_details" => {}
                _ => accumulate(&mut self.rest, key, value),
            }
        }
        for piece in delta.parts("tool_calls")? {
            self.add_call(&piece, is_whole);
        }
        for piece in delta.list("reasoning_details") {
            self.add_detail(piece, is_whole);
        }
        Ok(())
    }

    fn add_text(&mut self, text: &str, on_delta: &mut OnDelta<'_>) {
        if !text.is_empty() {
            on_delta(Delta::Text(text));
            self.text += text;
        }
    }

    /// Adds an item of a `content` that is a list.
    fn add_part(&mut self, part: &Object, on_delta: &mut OnDelta<'_>) {
        if part.text("type") != "thinking" {
            return self.add_text(&part.text("text"), on_delta);
        }
        let mut piece = part.text("thinking");
        piece.extend(part.list("thinking").iter().map(|inner| inner.text("text")));
        on_delta(Delta::Reasoning(&piece));
        self.thought += &piece;
        let thinking = self.thinking.get_or_insert_default();
        for (key, value) in part.fields() {
            thinking.set(key, value);
        }
    }

    fn add_call(&mut self, piece: &Object, is_whole: bool) {
        let index = piece.number("index");
        let id = piece.embedded("id");
        let function = piece.object("function");
        let name = function.text("name");
        let arguments = function.embedded("arguments");
        // Some servers give every call the same index, or none. Others repeat the id and the name.
        let goes_on = |call: &ToolCall| {
            let is_another = !id.is_empty() && !call.id.is_empty() && id != call.id
                || name != call.name
                || call.arguments.trim_end().ends_with('}') && arguments.starts_with('{');
            name.is_empty() || call.name.is_empty() || !is_another
        };
        let latest = self.positions.get(&index).copied();
        let position = latest.filter(|&position| !is_whole && goes_on(&self.calls[position]));
        let position = position.unwrap_or_else(|| {
            self.calls.push(ToolCall::default());
            self.calls.len() - 1
        });
        self.positions.insert(index, position);
        let call = &mut self.calls[position];
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                *known = given;
            }
        }
        call.arguments += &arguments;
        let extras = piece.fields().filter(|(key, _)| !["index", "id", "type", "function"].contains(key));
        for (key, value) in extras {
            accumulate(&mut call.rest, key, value);
        }
    }

    /// Adds a piece of `reasoning_details`. A block's text comes in pieces, and its signature with the last
    /// of them.
    fn add_detail(&mut self, piece: Object, is_whole: bool) {
        let kind = piece.text("type");
        let goes_on = |Draft { object, .. }: &&mut Draft| {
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
        // A text that is repeated whole is a label, which some servers send again with every chunk.
        if *text != piece || key.starts_with("reasoning") {
            *text += &piece;
        }
    } else if value.get().starts_with('[') {
        draft.extend(key, serde_json::from_str(value.get()).unwrap_or_default());
    } else {
        draft.object.set(key, value);
    }
}
