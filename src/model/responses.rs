//! OpenAI's Responses API. The provider is asked to store nothing, so each request carries the whole history.

use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::{ReplyCalls, legal_name};
use super::error::AttemptError;
use super::json::{Object, raw};
use super::provider::{self, Assembler, Defaults, Progress, Provider, SystemPrompt, data_url};
use super::{Delta, Finish, OnDelta, Reply, Usage, openai};
use crate::engine::ext::{Model, ReplyEnding, called_name};
use crate::{Format, Media};

const FORMAT: Format = Format::OpenAiResponses;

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
    /// The status of the response, or the reason for it where that says more.
    ending: String,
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
            // The text of one message must not run into that of the next.
            "response.output_item.added" if self.follows_commentary(&event.object("item")) => {
                on_delta(Delta::Text("\n\n"));
            }
            "response.output_item.done" => self.items.push(event.object("item")),
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                progress = self.end(&event.object("response"), kind.trim_start_matches("response."))?;
            }
            "" if event.has("output") => progress = self.end(&event, &event.text("status"))?,
            _ => {}
        }
        let is_unstreamed = progress == Progress::Ended && !self.has_streamed_text;
        if let Some(text) = is_unstreamed.then(|| self.answer()).filter(|text| !text.is_empty()) {
            on_delta(Delta::Text(&text));
        }
        Ok(progress)
    }

    fn part_count(&self) -> usize {
        self.items.len()
    }

    fn finish(mut self: Box<Self>, used_ids: &HashSet<String>) -> Result<Reply, AttemptError> {
        let text = self.answer();
        let refusal = self.said("refusal", |_| true).concat();
        let mut calls = ReplyCalls::new(used_ids, |id| id.len() <= 64);
        let mut is_cut_off = false;
        for item in self.items.iter_mut().filter(|item| item.text("type") == "function_call") {
            is_cut_off |= ReplyEnding::of(FORMAT, &item.text("status")) != ReplyEnding::Whole;
            let for_history = calls.add(
                Some(item.embedded("call_id")),
                called_name(FORMAT, item),
                item.embedded("arguments"),
            );
            item.set("call_id", &for_history.id);
            item.set("name", &legal_name(&item.text("name")));
            item.set("arguments", for_history.arguments.get());
        }
        // Reasoning is refused without the item that it led to.
        while self.items.pop_if(|item| item.text("type") == "reasoning").is_some() {}
        let has_calls = !calls.list.is_empty();
        let has_only_commented = !has_calls && !text.trim().is_empty() && self.final_words().is_empty();
        let finish = match Finish::of(FORMAT, &self.ending, has_calls)? {
            _ if !refusal.is_empty() => Finish::Refused(refusal),
            Finish::Done if is_cut_off => Finish::CutOff,
            Finish::Done if has_only_commented => Finish::Paused,
            finish => finish,
        };
        let messages = self.items.iter().map(raw).collect();
        Ok(Reply { messages, text, calls: calls.list, finish, usage: self.usage }.without_blank_messages())
    }
}

impl Output {
    fn end(&mut self, response: &Object, status: &str) -> Result<Progress, AttemptError> {
        if matches!(status, "queued" | "in_progress") {
            return Ok(Progress::Partial);
        }
        // The type of the event and the response's own status may differ, and the worse of them counts.
        let reason = response.object("incomplete_details").text("reason");
        self.ending = match ReplyEnding::of(FORMAT, status) {
            _ if ReplyEnding::of(FORMAT, &reason) == ReplyEnding::Refused => reason,
            ReplyEnding::Whole => response.text("status"),
            _ => status.to_owned(),
        };
        if ReplyEnding::of(FORMAT, &self.ending) == ReplyEnding::Failed {
            let error = response.get("error").map_or("the response has failed", RawValue::get);
            return Err(AttemptError::of(None, error, None));
        }
        // An item that was cut off may never have been announced as done.
        let listed = response.parts("output")?;
        if listed.len() > self.items.len() {
            self.items = listed;
        }
        self.usage = response.object("usage").usage(&["input_tokens"], &["output_tokens"]);
        Ok(Progress::Ended)
    }

    /// Whether `item` is a message that comes after commentary which has been shown.
    fn follows_commentary(&self, item: &Object) -> bool {
        item.text("type") == "message" && self.has_streamed_text && self.items.iter().any(is_commentary)
    }

    /// The reply's text. Commentary is no part of an answer, so it counts only where there is none.
    fn answer(&self) -> String {
        match self.final_words() {
            words if words.is_empty() => self.said("text", is_commentary).join("\n\n"),
            words => words,
        }
    }

    fn final_words(&self) -> String {
        self.said("text", |message| !is_commentary(message)).concat()
    }

    /// Gives, for each message that is `wanted`, the text that its parts hold under `key`.
    fn said(&self, key: &str, wanted: impl Fn(&Object) -> bool) -> Vec<String> {
        let messages = self.items.iter().filter(|item| item.text("type") == "message" && wanted(item));
        messages.map(|message| message.list("content").iter().map(|part| part.text(key)).collect()).collect()
    }
}

fn is_commentary(message: &Object) -> bool {
    message.text("phase") == "commentary"
}
