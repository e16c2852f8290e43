//! OpenAI's Responses API. The provider is asked to store nothing, so each request carries the whole history.

use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::ReplyCalls;
use super::error::AttemptError;
use super::json::{Object, raw};
use super::provider::{self, Assembler, Defaults, Progress, Provider, SystemPrompt, data_url};
use super::{Delta, Finish, OnDelta, Reply, Usage, openai};
use crate::Media;
use crate::engine::ext::Model;

pub(super) struct Responses;

impl Provider for Responses {
    fn defaults(&self) -> Defaults {
        Defaults { history: "input", replaceable: &["store"], ..openai::DEFAULTS }
    }

    fn path(&self, base: &str, _: &str) -> String {
        if base.ends_with("/responses") { "" } else { "/responses" }.to_owned()
    }

    fn fields(&self, model: &Model) -> Value {
        json!({ "model": model.name, "stream": true, "store": false, "max_output_tokens": model.max_output_tokens })
    }

    fn system(&self, text: &str, _: &Value) -> SystemPrompt {
        SystemPrompt::Field("instructions", text.into())
    }

    fn user_message(&self, text: &str, images: &[Media]) -> Value {
        let image = |image| json!({ "type": "input_image", "image_url": data_url(image), "detail": "auto" });
        let words = json!({ "type": "input_text", "text": text });
        provider::user_message(text, [words].into_iter().chain(images.iter().map(image)))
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
    /// An item is kept only once it is done, since until then its encrypted content may be cut short.
    items: Vec<Object>,
    has_streamed_text: bool,
    /// Why the response is incomplete, if it is.
    incomplete: Option<String>,
    usage: Usage,
}

impl Assembler for Output {
    fn take(&mut self, event: Object, on_delta: &mut OnDelta<'_>) -> Result<Progress, AttemptError> {
        let mut progress = Progress::Partial;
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
                progress = self.end(&event.object("response"), kind.trim_start_matches("response."))?;
            }
            "" if event.has("output") => progress = self.end(&event, &event.text("status"))?,
            _ => {}
        }
        let is_unstreamed = progress == Progress::Ended && !self.has_streamed_text;
        if let Some(text) = is_unstreamed.then(|| self.said("text")).filter(|text| !text.is_empty()) {
            on_delta(Delta::Text(&text));
        }
        Ok(progress)
    }

    fn finish(mut self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError> {
        let text = self.said("text");
        let refusal = self.said("refusal");
        let mut calls = ReplyCalls::new(used_ids, |id| id.len() <= 64);
        let mut is_cut_off = self.incomplete.is_some();
        for item in self.items.iter_mut().filter(|item| item.text("type") == "function_call") {
            is_cut_off |= matches!(&*item.text("status"), "incomplete" | "in_progress");
            let for_history =
                calls.add(Some(item.embedded("call_id")), item.text("name"), item.embedded("arguments"));
            item.set("call_id", &for_history.id);
            item.set("name", &for_history.name);
            item.set("arguments", for_history.arguments.get());
        }
        // Reasoning is refused without the item that it led to.
        while self.items.pop_if(|item| item.text("type") == "reasoning").is_some() {}
        let finish = match self.incomplete.as_deref() {
            _ if !refusal.is_empty() => Finish::Refused(refusal),
            Some("content_filter") => Finish::Refused(openai::FILTERED.into()),
            _ if is_cut_off => Finish::CutOff,
            _ => Finish::Done,
        };
        let messages = self.items.iter().map(raw).collect();
        Ok(Reply { messages, text, calls: calls.list, finish, usage: self.usage }.without_blank_messages())
    }
}

impl Output {
    fn end(&mut self, response: &Object, status: &str) -> Result<Progress, AttemptError> {
        match status {
            "failed" | "cancelled" => {
                let error = response.get("error").map_or("the response has failed", RawValue::get);
                return Err(AttemptError::of(None, error, None));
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
        self.usage = response.object("usage").usage(&["input_tokens"], &["output_tokens"]);
        Ok(Progress::Ended)
    }

    /// Joins the texts that the parts of the messages hold under `key`.
    fn said(&self, key: &str) -> String {
        let messages = self.items.iter().filter(|item| item.text("type") == "message");
        messages.flat_map(|message| message.list("content")).map(|part| part.text(key)).collect()
    }
}
