//! Gemini's `streamGenerateContent`.

use std::collections::HashSet;
use std::time::Duration;

use percent_encoding::AsciiSet;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::ReplyCalls;
use super::error::AttemptError;
use super::json::{Draft, Object, raw};
use super::provider::{
    Assembler, Continuation, Defaults, Progress, Provider, SystemPrompt, USUAL_RETRIES, base64,
};
use super::{Delta, Finish, OnDelta, Reply, Usage};
use crate::engine::ext::Model;
use crate::sys::http::Retries;
use crate::sys::ids::{IN_COMPONENT, percent_encoded};
use crate::{Format, Media};

const SIGNATURE: &str = "thoughtSignature";

const CONTINUATION: &str = "continuationToken";

/// The signature that Google says to write for a call which has none from this model.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// The characters of a model's name that are escaped in a path.
const IN_MODEL_NAME: &AsciiSet = &IN_COMPONENT.remove(b'@');

pub(super) struct Gemini;

impl Provider for Gemini {
    fn defaults(&self) -> Defaults {
        Defaults {
            base_url: "https://generativelanguage.googleapis.com",
            key_header: ("x-goog-api-key", ""),
            headers: &[],
            history: "contents",
            replaceable: &[],
            retries: Retries {
                count: 4,
                first_wait: Duration::from_secs(1),
                longest_wait: Duration::from_secs(60),
                ..USUAL_RETRIES
            },
        }
    }

    fn path(&self, base: &str, model: &str) -> String {
        let version = if base.split('/').any(|step| step.starts_with("v1")) { "" } else { "/v1beta" };
        let model = percent_encoded(model.strip_prefix("models/").unwrap_or(model), IN_MODEL_NAME);
        format!("{version}/models/{model}:streamGenerateContent?alt=sse")
    }

    fn fields(&self, model: &Model) -> Value {
        json!({ "generationConfig": model.max_output_tokens.map(|limit| json!({ "maxOutputTokens": limit })) })
    }

    fn system(&self, text: &str, _: &Value) -> SystemPrompt {
        SystemPrompt::Field("systemInstruction", json!({ "parts": [{ "text": text }] }))
    }

    fn assistant_message(&self, text: &str) -> Value {
        json!({ "role": "model", "parts": [{ "text": text }] })
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image =
            |image: &Media| json!({ "inlineData": { "mimeType": image.mime_type(), "data": base64(image) } });
        json!({ "role": "user", "parts": images.iter().map(image).chain([json!({ "text": text })]).collect::<Value>() })
    }

    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>> {
        let object = Object::parse(message.get()).filter(|object| object.text("role") == "model");
        let Some(object) = object else { return Some(message) };
        let mut parts = object.list("parts");
        for part in &mut parts {
            part.remove(SIGNATURE);
        }
        parts.retain(|part| !is_thought(part) && !is_empty_text(part));
        if let Some(first_call) = parts.iter_mut().find(|part| part.has("functionCall")) {
            first_call.set(SIGNATURE, UNSIGNED);
        }
        (!parts.is_empty()).then(|| raw(&object.with("parts", &parts)))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Turn>::default()
    }
}

fn is_thought(part: &Object) -> bool {
    part.get("thought").is_some_and(|flag| flag.get() == "true")
}

/// Whether `part` is text and no more. A part that is signed must not be joined with another.
fn is_only_text(part: &Object) -> bool {
    part.fields().all(|(key, _)| matches!(key, "text" | "thought"))
}

fn is_empty_text(part: &Object) -> bool {
    is_only_text(part) && part.text("text").is_empty()
}

#[derive(Default)]
struct Turn {
    parts: Vec<Draft>,
    text: String,
    finish: Option<Finish>,
    /// What the latest request has cost.
    usage: Usage,
    /// What the requests for the earlier parts of this reply have cost.
    earlier_usage: Usage,
    /// The latest token with which the reply can be continued.
    token: String,
    /// The token that the latest request was sent with.
    sent_token: String,
}

impl Assembler for Turn {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, AttemptError> {
        if event.has("usageMetadata") {
            let input = ["promptTokenCount", "toolUsePromptTokenCount"];
            self.usage =
                event.object("usageMetadata").usage(&input, &["candidatesTokenCount", "thoughtsTokenCount"]);
        }
        let blocked = event.object("promptFeedback").text("blockReason");
        let candidate = event.list("candidates").into_iter().next().unwrap_or_default();
        for part in candidate.object("content").parts("parts")? {
            self.add(part, on_delta);
        }
        let reason = candidate.text("finishReason");
        if candidate.has(CONTINUATION) {
            self.token = candidate.text(CONTINUATION);
        }
        self.finish = match &*reason {
            _ if !blocked.is_empty() => {
                Some(Finish::Refused(format!("Gemini blocked the prompt: {blocked}")))
            }
            "" | "FINISH_REASON_UNSPECIFIED" => self.finish.take(),
            reason => Some(Finish::of(Format::Gemini, reason, false)?),
        };
        Ok(if self.finish.is_some() { Progress::Whole } else { Progress::Partial })
    }

    fn continuation(&mut self) -> Option<Continuation> {
        // The same token would only bring the same part again.
        if self.finish != Some(Finish::Paused) || self.token == self.sent_token {
            return None;
        }
        self.finish = None;
        self.earlier_usage += std::mem::take(&mut self.usage);
        self.sent_token.clone_from(&self.token);
        Some(Continuation { field: CONTINUATION, token: self.token.clone() })
    }

    fn part_count(&self) -> usize {
        self.parts.len()
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError> {
        let mut calls = ReplyCalls::new(used_ids, |_| true);
        let Self { parts, text, finish, mut usage, earlier_usage, .. } = *self;
        usage += earlier_usage;
        let mut parts: Vec<_> = parts.into_iter().map(Draft::finish).collect();
        for part in parts.iter_mut().filter(|part| part.has("functionCall")) {
            let mut call = part.object("functionCall");
            let id = call.has("id").then(|| call.embedded("id"));
            let for_history = calls.add(id, call.text("name"), call.embedded("args"));
            // The name stays as it is, since the result has to repeat it.
            if call.has("id") {
                call.set("id", &for_history.id);
            }
            if call.has("args") {
                call.set("args", &for_history.arguments);
            }
            part.set("functionCall", &call);
        }
        let messages = vec![raw(&Object::default().with("role", "model").with("parts", &parts))];
        // A reply that still waits to be continued cannot be: the history alone would not resume it.
        let finish = finish.filter(|finish| *finish != Finish::Paused).unwrap_or(Finish::CutOff);
        Ok(Reply { messages, text, calls: calls.list, finish, usage }.without_blank_messages())
    }
}

impl Turn {
    fn add(&mut self, part: Object, on_delta: &mut OnDelta<'_>) {
        let text = part.text("text");
        if is_thought(&part) {
            on_delta(Delta::Reasoning(&text));
        } else if !text.is_empty() {
            on_delta(Delta::Text(&text));
            self.text += &text;
        }
        let joins = |last: &Object| {
            is_only_text(&part) && is_only_text(last) && is_thought(&part) == is_thought(last)
        };
        match self.parts.last_mut() {
            _ if is_empty_text(&part) => {}
            Some(last) if joins(&last.object) => *last.text("text") += &text,
            _ => self.parts.push(Draft::new(part)),
        }
    }
}
