//! Anthropic's Messages API.

use std::collections::{BTreeMap, HashSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::{Calls, is_word_character};
use super::error::Failure;
use super::json::{Draft, Object, raw};
use super::provider::{Assembler, Progress, Provider, ProviderDefaults, System, USUAL_RETRIES, base64};
use super::{Delta, Finish, ModelError, OnDelta, Reply};
use crate::Media;
use crate::engine::ext::Model;
use crate::model::Usage;

/// The API demands a limit. This one leaves room to write a long file.
const DEFAULT_MAX_TOKENS: u32 = 16_384;

pub(super) struct Anthropic;

impl Provider for Anthropic {
    fn defaults(&self) -> &'static ProviderDefaults {
        const DEFAULTS: ProviderDefaults = ProviderDefaults {
            base_url: "https://api.anthropic.com",
            key_header: ("x-api-key", ""),
            // The version that the servers which imitate this API know too.
            headers: &[("anthropic-version", "2023-06-01")],
            history: "messages",
            replaceable: &["cache_control"],
            retries: USUAL_RETRIES,
        };
        &DEFAULTS
    }

    fn path(&self, base: &str, _: &str) -> String {
        match base {
            _ if base.ends_with("/v1/messages") => "",
            _ if base.ends_with("/v1") => "/messages",
            _ => "/v1/messages",
        }
        .to_owned()
    }

    /// At the top, `cache_control` follows the end of the history, so that no message has to be rewritten.
    fn fields(&self, model: &Model) -> Value {
        json!({
            "model": model.name,
            "stream": true,
            "max_tokens": model.max_output_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            "cache_control": { "type": "ephemeral" },
        })
    }

    /// With a mark of its own, the tools and the prompt are cached for other conversations too.
    fn system(&self, text: &str, fields: &Value) -> System {
        let mut block = json!({ "type": "text", "text": text });
        if let Some(mark) = fields.get("cache_control") {
            block["cache_control"] = mark.clone();
        }
        System::Field("system", json!([block]))
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image: &Media| {
            let source = json!({ "type": "base64", "media_type": image.mime_type(), "data": base64(image) });
            json!({ "type": "image", "source": source })
        };
        let content: Value = match images {
            [] => text.into(),
            _ => images.iter().map(image).chain([json!({ "type": "text", "text": text })]).collect(),
        };
        json!({ "role": "user", "content": content })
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
    /// By index, each with the JSON of its input so far.
    blocks: BTreeMap<u64, (Draft, String)>,
    stop_reason: String,
    explanation: String,
    usage: Usage,
}

impl Assembler for Message {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, Failure> {
        let index = event.number("index").unwrap_or_default();
        match &*event.text("type") {
            "message_start" => self.count(&event.object("message")),
            "content_block_start" => self.start(index, event.object("content_block"), on_delta),
            "content_block_delta" => self.add(index, &event.object("delta"), on_delta),
            "message_delta" => {
                self.count(&event);
                self.stop(&event.object("delta"));
            }
            "message_stop" => return Ok(Progress::Ended),
            "message" | "" if event.has("content") => {
                (0..)
                    .zip(event.list("content"))
                    .for_each(|(index, block)| self.start(index, block, on_delta));
                self.count(&event);
                self.stop(&event);
                return Ok(Progress::Ended);
            }
            _ => {}
        }
        Ok(if self.stop_reason.is_empty() { Progress::Partial } else { Progress::Whole })
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, Failure> {
        let finish = match &*self.stop_reason {
            "model_context_window_exceeded" => return Err(ModelError::ContextOverflow.into()),
            "schema_enforcement_failed" => {
                return Err(ModelError::Unavailable {
                    said: "the reply did not keep to a strict schema".into(),
                }
                .into());
            }
            "max_tokens" => Finish::CutOff,
            "pause_turn" => Finish::Paused,
            "refusal" if self.explanation.is_empty() => {
                Finish::Refused("the provider stopped the reply".into())
            }
            "refusal" => Finish::Refused(self.explanation),
            _ => Finish::Done,
        };
        let mut calls = Calls::new(used_ids, |id| id.chars().all(is_word_character));
        let (mut blocks, mut text) = (Vec::new(), String::new());
        for (draft, input) in self.blocks.into_values() {
            let mut block = draft.finish();
            match &*block.text("type") {
                "tool_use" => {
                    let input = if input.is_empty() { block.embedded("input") } else { input };
                    let echo = calls.add(Some(block.embedded("id")), block.text("name"), input);
                    block =
                        block.with("id", &echo.id).with("name", &echo.name).with("input", &echo.arguments);
                }
                "text" => {
                    let own = block.text("text");
                    text += &own;
                    // The API sends blank blocks, and refuses them.
                    if own.trim().is_empty() {
                        continue;
                    }
                }
                "" => continue,
                // That of a tool which the provider runs itself.
                _ => RawValue::from_string(input).iter().for_each(|input| block.set("input", input)),
            }
            blocks.push(block);
        }
        // A message may not end in thinking, which is where one that was cut off lacks its signature.
        while blocks.pop_if(|block| is_thinking(block)).is_some() {}
        let message = (!blocks.is_empty())
            .then(|| raw(&Object::default().with("role", "assistant").with("content", &blocks)));
        Ok(calls.reply(message.into_iter().collect(), text, finish, self.usage))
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
        for (key, value) in delta.fields() {
            let piece = super::json::text(value).unwrap_or_default();
            match key {
                "type" => continue,
                "partial_json" => *input += &piece,
                "citation" => block.extend("citations", [value.to_owned()]),
                _ if value.get().starts_with('"') => *block.text(key) += &piece,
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

    /// The counts are running totals, and a later one may leave the input out.
    fn count(&mut self, holder: &Object) {
        let usage = holder.object("usage");
        let input = usage.sum(&["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]);
        self.usage.input_tokens = self.usage.input_tokens.max(input);
        self.usage.output_tokens = self.usage.output_tokens.max(usage.sum(&["output_tokens"]));
    }
}
