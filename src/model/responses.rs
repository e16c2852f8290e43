//! OpenAI's Responses API. Nothing is stored there: each request carries the whole history.

use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::Calls;
use super::error::Failure;
use super::json::{Object, raw};
use super::provider::{Assembler, Progress, Provider, ProviderDefaults, System, data_url};
use super::{Delta, Finish, OnDelta, Reply, openai};
use crate::Media;
use crate::engine::ext::Model;
use crate::model::Usage;

pub(super) struct Responses;

impl Provider for Responses {
    fn defaults(&self) -> &'static ProviderDefaults {
        &ProviderDefaults { history: "input", replaceable: &["store"], ..openai::DEFAULTS }
    }

    fn path(&self, base: &str, _: &str) -> String {
        if base.ends_with("/responses") { "" } else { "/responses" }.to_owned()
    }

    fn fields(&self, model: &Model) -> Value {
        json!({ "model": model.name, "stream": true, "store": false, "max_output_tokens": model.max_output_tokens })
    }

    fn system(&self, text: &str, _: &Value) -> System {
        System::Field("instructions", text.into())
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image| json!({ "type": "input_image", "image_url": data_url(image), "detail": "auto" });
        let content: Value = match images {
            [] => text.into(),
            _ => [json!({ "type": "input_text", "text": text })]
                .into_iter()
                .chain(images.iter().map(image))
                .collect(),
        };
        json!({ "role": "user", "content": content })
    }

    /// An item that keeps its `id` is refused without the reasoning that came before it.
    fn without_reasoning(&self, message: Box<RawValue>) -> Option<Box<RawValue>> {
        let Some(mut item) = Object::parse(message.get()) else { return Some(message) };
        match &*item.text("type") {
            "reasoning" => return None,
            "function_call" | "message" if item.has("id") => item.remove("id"),
            _ => return Some(message),
        }
        Some(raw(&item))
    }

    fn assembler(&self) -> Box<dyn Assembler> {
        Box::<Output>::default()
    }
}

#[derive(Default)]
struct Output {
    /// Only as they are when done: until then, their encrypted content may be cut short.
    items: Vec<Object>,
    has_streamed_text: bool,
    /// Why the response is incomplete, if it is.
    incomplete: Option<String>,
    usage: Usage,
}

impl Assembler for Output {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, Failure> {
        match &*event.text("type") {
            "response.output_text.delta" => {
                self.has_streamed_text = true;
                on_delta(Delta::Text(&event.text("delta")));
            }
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                on_delta(Delta::Reasoning(&event.text("delta")));
            }
            "response.output_item.done" => self.items.push(event.object("item")),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                return self.end(&event.object("response"), kind.trim_start_matches("response."), on_delta);
            }
            "" if event.has("output") => return self.end(&event, &event.text("status"), on_delta),
            _ => {}
        }
        Ok(Progress::Partial)
    }

    fn finish(mut self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, Failure> {
        let (text, refusal) = (self.said("text"), self.said("refusal"));
        let mut calls = Calls::new(used_ids, |id| id.len() <= 64);
        let mut is_cut_off = self.incomplete.is_some();
        for item in self.items.iter_mut().filter(|item| item.text("type") == "function_call") {
            is_cut_off |= matches!(&*item.text("status"), "incomplete" | "in_progress");
            let echo =
                calls.add(Some(item.embedded("call_id")), item.text("name"), item.embedded("arguments"));
            item.set("call_id", &echo.id);
            item.set("name", &echo.name);
            item.set("arguments", echo.arguments.get());
        }
        // Reasoning is refused without the item that it led to.
        while self.items.pop_if(|item| item.text("type") == "reasoning").is_some() {}
        let finish = match self.incomplete.as_deref() {
            _ if !refusal.is_empty() => Finish::Refused(refusal),
            Some("content_filter") => {
                Finish::Refused("the provider's content filter stopped the reply".into())
            }
            _ if is_cut_off => Finish::CutOff,
            _ => Finish::Done,
        };
        let has_spoken = !text.trim().is_empty() || !calls.is_empty();
        Ok(calls.reply(self.items.iter().filter(|_| has_spoken).map(raw).collect(), text, finish, self.usage))
    }
}

impl Output {
    fn end(
        &mut self,
        response: &Object,
        status: &str,
        on_delta: &mut OnDelta<'_>,
    ) -> Result<Progress, Failure> {
        match status {
            "failed" | "cancelled" => {
                let error = response.get("error").map_or("the response has failed", RawValue::get);
                return Err(Failure::of(None, error, None));
            }
            "queued" | "in_progress" => return Ok(Progress::Partial),
            _ if status == "incomplete" || response.text("status") == "incomplete" => {
                self.incomplete = Some(response.object("incomplete_details").text("reason"));
            }
            _ => {}
        }
        // An item that was cut off may never have been announced as done.
        let listed = response.list("output");
        if listed.len() > self.items.len() {
            self.items = listed;
        }
        if !self.has_streamed_text {
            Some(self.said("text"))
                .filter(|text| !text.is_empty())
                .iter()
                .for_each(|text| on_delta(Delta::Text(text)));
        }
        let usage = response.object("usage");
        self.usage = Usage {
            input_tokens: usage.sum(&["input_tokens"]),
            output_tokens: usage.sum(&["output_tokens"]),
        };
        Ok(Progress::Ended)
    }

    /// What the parts of the messages hold under `key`.
    fn said(&self, key: &str) -> String {
        let messages = self.items.iter().filter(|item| item.text("type") == "message");
        messages.flat_map(|message| message.list("content")).map(|part| part.text(key)).collect()
    }
}
