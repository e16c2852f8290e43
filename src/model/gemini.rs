//! Gemini's `streamGenerateContent`.

use std::collections::HashSet;
use std::time::Duration;

use percent_encoding::AsciiSet;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::Calls;
use super::error::Failure;
use super::json::{Draft, Object, raw};
use super::provider::{Assembler, Progress, Provider, ProviderDefaults, System, USUAL_RETRIES, base64};
use super::{Delta, Finish, ModelError, OnDelta, Reply};
use crate::Media;
use crate::engine::ext::Model;
use crate::model::Usage;
use crate::sys::http::Retries;
use crate::sys::ids::{IN_COMPONENT, percent_encoded};

const SIGNATURE: &str = "thoughtSignature";

/// What Google says to write for a call that has no signature of this model's.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// The characters of a model's name that are escaped in a path.
const IN_MODEL_NAME: &AsciiSet = &IN_COMPONENT.remove(b'@');

pub(super) struct Gemini;

impl Provider for Gemini {
    fn defaults(&self) -> &'static ProviderDefaults {
        const DEFAULTS: ProviderDefaults = ProviderDefaults {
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
        };
        &DEFAULTS
    }

    fn path(&self, base: &str, model: &str) -> String {
        let version = if base.split('/').any(|step| step.starts_with("v1")) { "" } else { "/v1beta" };
        let model = percent_encoded(model.strip_prefix("models/").unwrap_or(model), IN_MODEL_NAME);
        format!("{version}/models/{model}:streamGenerateContent?alt=sse")
    }

    fn fields(&self, model: &Model) -> Value {
        json!({ "generationConfig": model.max_output_tokens.map(|limit| json!({ "maxOutputTokens": limit })) })
    }

    fn system(&self, text: &str, _: &Value) -> System {
        System::Field("systemInstruction", json!({ "parts": [{ "text": text }] }))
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
        let Some(object) = Object::parse(message.get()).filter(|object| object.text("role") == "model")
        else {
            return Some(message);
        };
        let mut parts = object.list("parts");
        parts.iter_mut().for_each(|part| part.remove(SIGNATURE));
        parts.retain(|part| !is_thought(part) && !is_void(part));
        parts
            .iter_mut()
            .filter(|part| part.has("functionCall"))
            .take(1)
            .for_each(|call| call.set(SIGNATURE, UNSIGNED));
        (!parts.is_empty()).then(|| raw(&object.with("parts", &parts)))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Turn>::default()
    }
}

fn is_thought(part: &Object) -> bool {
    part.get("thought").is_some_and(|flag| flag.get() == "true")
}

/// Whether it is text and no more. One that is signed has to stay a part of its own.
fn is_bare(part: &Object) -> bool {
    part.fields().all(|(key, _)| matches!(key, "text" | "thought"))
}

fn is_void(part: &Object) -> bool {
    is_bare(part) && part.text("text").is_empty()
}

#[derive(Default)]
struct Turn {
    parts: Vec<Draft>,
    text: String,
    finish: Option<Finish>,
    usage: Usage,
}

impl Assembler for Turn {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, Failure> {
        if event.has("usageMetadata") {
            let usage = event.object("usageMetadata");
            self.usage = Usage {
                input_tokens: usage.sum(&["promptTokenCount", "toolUsePromptTokenCount"]),
                output_tokens: usage.sum(&["candidatesTokenCount", "thoughtsTokenCount"]),
            };
        }
        let blocked = event.object("promptFeedback").text("blockReason");
        let candidate = event.list("candidates").into_iter().next().unwrap_or_default();
        candidate.object("content").list("parts").into_iter().for_each(|part| self.add(part, on_delta));
        let reason = candidate.text("finishReason");
        let said = || format!("Gemini finished with {reason}");
        self.finish = match &*reason {
            _ if !blocked.is_empty() => {
                Some(Finish::Refused(format!("Gemini blocked the prompt: {blocked}")))
            }
            "" | "FINISH_REASON_UNSPECIFIED" => self.finish.take(),
            "STOP" => Some(Finish::Done),
            "MAX_TOKENS" => Some(Finish::CutOff),
            "MISSING_THOUGHT_SIGNATURE" => return Err(ModelError::Rejected { said: said() }.into()),
            // The model slipped, and may not the next time.
            "MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS"
            | "OTHER" => {
                return Err(ModelError::Unavailable { said: said() }.into());
            }
            _ => Some(Finish::Refused(said())),
        };
        Ok(if self.finish.is_some() { Progress::Whole } else { Progress::Partial })
    }

    fn finish(self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, Failure> {
        let mut calls = Calls::new(used_ids, |_| true);
        let mut parts: Vec<_> = self.parts.into_iter().map(Draft::finish).collect();
        for part in parts.iter_mut().filter(|part| part.has("functionCall")) {
            let mut call = part.object("functionCall");
            let echo = calls.add(
                call.has("id").then(|| call.embedded("id")),
                call.text("name"),
                call.embedded("args"),
            );
            // The name stays as it is, since the result has to repeat it.
            if call.has("id") {
                call.set("id", &echo.id);
            }
            if call.has("args") {
                call.set("args", &echo.arguments);
            }
            part.set("functionCall", &call);
        }
        let has_spoken = !self.text.trim().is_empty() || !calls.is_empty();
        let message = has_spoken.then(|| raw(&Object::default().with("role", "model").with("parts", &parts)));
        Ok(calls.reply(
            message.into_iter().collect(),
            self.text,
            self.finish.unwrap_or(Finish::Done),
            self.usage,
        ))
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
        let joins = |last: &Object| is_bare(&part) && is_bare(last) && is_thought(&part) == is_thought(last);
        match self.parts.last_mut() {
            _ if is_void(&part) => {}
            Some(last) if joins(&last.object) => *last.text("text") += &text,
            _ => self.parts.push(Draft::new(part)),
        }
    }
}
