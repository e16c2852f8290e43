//! Anthropic's Messages API.

use std::collections::{BTreeMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::{ReplyCalls, is_word_character, legal_name};
use super::error::AttemptError;
use super::json::{Draft, Object, raw};
use super::provider::{self, Assembler, Defaults, Progress, Provider, SystemPrompt, USUAL_RETRIES, base64};
use super::{Delta, Finish, OnDelta, Reply, Usage};
use crate::engine::ext::{Model, called_name, toolset_form};
use crate::{Format, Media};

/// The API demands a limit on a reply's length. This one leaves room to write a long file.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub(super) struct Anthropic;

impl Provider for Anthropic {
    fn defaults(&self) -> Defaults {
        Defaults {
            base_url: "https://api.anthropic.com",
            key_header: ("x-api-key", ""),
            // This is the version that the servers which imitate the API know too.
            headers: &[("anthropic-version", "2023-06-01")],
            history: "messages",
            replaceable: &["cache_control"],
            retries: USUAL_RETRIES,
        }
    }

    fn path(&self, base: &str, _: &str) -> String {
        match base {
            _ if base.ends_with("/v1/messages") => "",
            _ if base.ends_with("/v1") => "/messages",
            _ => "/v1/messages",
        }
        .to_owned()
    }

    /// A `cache_control` at the top level follows the end of the history, so no message has to be rewritten.
    fn fields(&self, model: &Model) -> Value {
        json!({
            "model": model.name,
            "stream": true,
            "max_tokens": model.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            "cache_control": { "type": "ephemeral" },
        })
    }

    /// The system prompt gets a cache mark of its own, so that it and the tools are cached for other
    /// conversations too.
    fn system(&self, text: &str, fields: &Value) -> SystemPrompt {
        let mut block = json!({ "type": "text", "text": text });
        if let Some(mark) = fields.get("cache_control") {
            block["cache_control"] = mark.clone();
        }
        SystemPrompt::Field("system", json!([block]))
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image: &Media| {
            let source = json!({ "type": "base64", "media_type": image.mime_type(), "data": base64(image) });
            json!({ "type": "image", "source": source })
        };
        let words = json!({ "type": "text", "text": text });
        provider::user_message(text, images.iter().map(image).chain([words]))
    }

    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>> {
        let object = Object::parse(message.get()).unwrap_or_default();
        let mut blocks = object.list("content");
        if !blocks.iter().any(is_thinking) {
            return Some(message);
        }
        blocks.retain(|block| !is_thinking(block));
        (!blocks.is_empty()).then(|| raw(&object.with("content", &blocks)))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Message>::default()
    }
}

fn is_thinking(block: &Object) -> bool {
    matches!(&*block.text("type"), "thinking" | "redacted_thinking")
}

#[derive(Default)]
struct Message {
    /// The content blocks by their index, each with the JSON of its input so far.
    blocks: BTreeMap<u64, (Draft, String)>,
    stop_reason: String,
    explanation: String,
    usage: Usage,
}

impl Assembler for Message {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, AttemptError> {
        let index = event.number("index").unwrap_or_default();
        match &*event.text("type") {
            "message_start" => self.count(&event.object("message")),
            "content_block_start" => self.start(index, event.object("content_block"), on_delta),
            "content_block_delta" => self.add(index, &event.object("delta"), on_delta),
            "content_block_stop" if event.raw("incomplete") == "true" => {
                self.blocks.entry(index).or_default().0.object.set("incomplete", &true);
            }
            "message_delta" => {
                self.count(&event);
                self.stop(&event.object("delta"));
            }
            "message_stop" => return Ok(Progress::Ended),
            // A server that does not stream sends the whole message at once.
            "message" | "" if event.has("content") => {
                for (index, block) in (0..).zip(event.parts("content")?) {
                    self.start(index, block, on_delta);
                }
                self.count(&event);
                self.stop(&event);
                return Ok(Progress::Ended);
            }
            _ => {}
        }
        Ok(if self.stop_reason.is_empty() { Progress::Partial } else { Progress::Whole })
    }

    fn part_count(&self) -> usize {
        self.blocks.len()
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError> {
        let mut calls = ReplyCalls::new(used_ids, |id| id.chars().all(is_word_character));
        let mut blocks = Vec::new();
        let mut text = String::new();
        let mut has_incomplete_call = false;
        for (draft, input) in self.blocks.into_values() {
            let mut block = draft.finish();
            let is_incomplete = block.raw("incomplete") == "true";
            block.remove("incomplete");
            match &*block.text("type") {
                "tool_use" => {
                    let input = if input.is_empty() { block.embedded("input") } else { input };
                    let for_history =
                        calls.add(Some(block.embedded("id")), called_name(Format::Anthropic, &block), input);
                    calls.set_form_of_last(toolset_form(&block));
                    has_incomplete_call |= is_incomplete;
                    block.set("id", &for_history.id);
                    block.set("name", &legal_name(&block.text("name")));
                    block.set("input", &for_history.arguments);
                }
                "text" => {
                    let own = block.text("text");
                    text += &own;
                    // The API sends blank blocks, but refuses them in a request.
                    if own.trim().is_empty() {
                        continue;
                    }
                }
                "" => continue,
                // The API refuses a block that it has not finished.
                _ if is_incomplete => continue,
                // A tool that the provider runs itself has an input too.
                _ if let Ok(input) = RawValue::from_string(input) => block.set("input", &input),
                _ => {}
            }
            blocks.push(block);
        }
        let finish = match Finish::of(Format::Anthropic, &self.stop_reason, !calls.list.is_empty())? {
            Finish::Refused(_) if !self.explanation.is_empty() => Finish::Refused(self.explanation),
            Finish::Done if has_incomplete_call => Finish::CutOff,
            finish => finish,
        };
        // A message may not end in thinking, since a block that was cut off there lacks its signature.
        while blocks.pop_if(|block| is_thinking(block)).is_some() {}
        let message = Object::default().with("role", "assistant").with("content", &blocks);
        let messages = if blocks.is_empty() { Vec::new() } else { vec![raw(&message)] };
        Ok(Reply { messages, text, calls: calls.list, finish, usage: self.usage })
    }
}

impl Message {
    fn start(&mut self, index: u64, block: Object, on_delta: &mut OnDelta<'_>) {
        match (block.text("text"), block.text("thinking")) {
            (text, _) if !text.is_empty() => on_delta(Delta::Text(&text)),
            (_, thinking) if !thinking.is_empty() => on_delta(Delta::Reasoning(&thinking)),
            _ => {}
        }
        self.blocks.insert(index, (Draft::new(block), String::new()));
    }

    fn add(&mut self, index: u64, delta: &Object, on_delta: &mut OnDelta<'_>) {
        let (block, input) = self.blocks.entry(index).or_default();
        // Such a delta holds the whole of each field, where the others hold a piece.
        let replaces = delta.text("type") == "compaction_delta";
        for (key, value) in delta.fields() {
            let piece = super::json::text(value).unwrap_or_default();
            match key {
                "type" => continue,
                "partial_json" => *input += &piece,
                "citation" => block.extend("citations", vec![value.to_owned()]),
                _ if value.get().starts_with('"') && !replaces => *block.text(key) += &piece,
                _ => block.object.set(key, value),
            }
            match key {
                "text" => on_delta(Delta::Text(&piece)),
                "thinking" => on_delta(Delta::Reasoning(&piece)),
                _ => {}
            }
        }
    }

    fn stop(&mut self, holder: &Object) {
        if holder.has("stop_reason") {
            self.stop_reason = holder.text("stop_reason");
            self.explanation = holder.object("stop_details").text("explanation");
        }
    }

    /// Takes in the counts of tokens. They are running totals, and a later one may leave the input out.
    fn count(&mut self, holder: &Object) {
        let input = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let usage = holder.object("usage").usage(&input, &["output_tokens"]);
        self.usage.input_tokens = self.usage.input_tokens.max(usage.input_tokens);
        self.usage.output_tokens = self.usage.output_tokens.max(usage.output_tokens);
    }
}
