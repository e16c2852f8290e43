//! Sends one request until it has a whole reply, or trying again is of no use.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::{Instant, timeout, timeout_at};

use super::error::AttemptError;
use super::json::Object;
use super::provider::{Assembler, Progress};
use super::stream::EventSplitter;
use super::{Client, Delta, ModelError, OnDelta, Reply, Request};
use crate::sys::http::{self, Retry, SendError};
use crate::sys::json::array;
use crate::sys::text::tokens;

const MAX_ERROR_BYTES: usize = 64 << 10;

const ENDED_EARLY: &str = "it ended before it said that it was whole, or is in another provider's format";

/// How long a stream may go on once its reply is whole, to send the count of tokens.
const WAIT_FOR_USAGE: Duration = Duration::from_secs(2);

/// How long a stream may go on after its last event. Only a connection that was read to its end is reused.
const WAIT_FOR_END: Duration = Duration::from_millis(200);

/// How many requests one reply may take, if the provider sends it in parts.
const MAX_PARTS: usize = 32;

impl Client {
    /// Asks the model. Dropping the future aborts the request.
    pub(crate) async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &mut OnDelta<'_>,
    ) -> Result<Reply, ModelError> {
        // The attempts and the waits between them report in turn, so this lock is never contended.
        let on_delta = Mutex::new(on_delta);
        let report = &|delta: Delta<'_>| on_delta.lock().unwrap_or_else(PoisonError::into_inner)(delta);
        let once = || async move {
            match self.attempt(request, &mut |delta| report(delta)).await {
                Ok((reply, body)) => {
                    if let Some(warning) = self.cut_prompt(&reply, &body) {
                        report(Delta::Warning(&warning));
                    }
                    (Ok(with_usage(reply, &body)), Retry::Never)
                }
                Err(AttemptError { error, is_transient, wait }) => {
                    (Err(self.cleaned(error)), if is_transient { Retry::After(wait) } else { Retry::Never })
                }
            }
        };
        let on_retry = |result: Result<Reply, ModelError>, wait| {
            if let Err(error) = result {
                report(Delta::Retry { reason: &error.to_string(), wait });
            }
        };
        self.retries.run(once, on_retry).await
    }

    /// Returns the reply, and the body of the last request that was sent for it.
    async fn attempt(
        &self,
        request: Request<'_>,
        on_delta: &mut OnDelta<'_>,
    ) -> Result<(Reply, Bytes), AttemptError> {
        let mut reader = ReplyReader::new(self.provider.assembler(), on_delta);
        let mut continuation = None;
        let mut body = Bytes::new();
        for _ in 0..MAX_PARTS {
            let outgoing = self.http_request(request, continuation.as_ref());
            body = outgoing.body.clone().unwrap_or_default();
            let response = self.send(outgoing).await?;
            reader.read(response, self.silence).await?;
            continuation = reader.assembler.continuation();
            if continuation.is_none() {
                break;
            }
        }
        Ok((reader.assembler.finish(request.used_ids)?.with_finish_applied(), body))
    }

    async fn send(&self, request: http::Request) -> Result<Response, AttemptError> {
        let unreachable =
            |cause| ModelError::Unreachable { server: self.url.origin().ascii_serialization(), cause };
        // No redirect is followed, since one could take the conversation elsewhere.
        let sending = self.connections.send_once(request);
        let response = match timeout(self.silence, sending).await {
            Ok(Ok(response)) => response,
            Ok(Err(SendError::Broken(error))) => return Err(broken(&error).into()),
            Ok(Err(SendError::Unreachable(error))) => return Err(unreachable(http::cause(&error)).into()),
            Ok(Err(error)) => return Err(unreachable(error.to_string()).into()),
            Err(_) => return Err(ModelError::Stalled { silence: self.silence }.into()),
        };
        if !response.status().is_success() {
            return Err(error_from_status(response, self.silence).await);
        }
        Ok(response)
    }

    /// Warns if the server has counted far fewer tokens than it was sent, or fewer that just fill a usual size of
    /// context. Ollama drops the start of a prompt that does not fit, and says so in no other way.
    fn cut_prompt(&self, reply: &Reply, body: &[u8]) -> Option<String> {
        const SMALLEST_CONTEXT: u64 = 1024;

        let counted = reply.usage.input_tokens;
        if counted < SMALLEST_CONTEXT || self.url.domain().is_some_and(is_a_providers_own) {
            return None;
        }
        let sent = estimate(&String::from_utf8_lossy(body));
        (sent / 2 > counted || counted.is_power_of_two() && sent > counted).then(|| {
            format!(
                "the server read {counted} of about {sent} tokens, so it has probably cut the prompt: give the \
                 model more context there, and set `context_window` to that"
            )
        })
    }
}

/// Fills in the counts that the server has left out of its reply to `body`.
fn with_usage(mut reply: Reply, body: &[u8]) -> Reply {
    if reply.usage.input_tokens == 0 {
        reply.usage.input_tokens = estimate(&String::from_utf8_lossy(body));
    }
    if reply.usage.output_tokens == 0 {
        reply.usage.output_tokens = reply.messages.iter().map(|message| estimate(message.get())).sum();
    }
    reply
}

/// The providers' own hosts refuse a prompt that does not fit.
fn is_a_providers_own(host: &str) -> bool {
    [".openai.com", ".anthropic.com", ".googleapis.com"].iter().any(|domain| host.ends_with(domain))
}

fn broken(error: &reqwest::Error) -> ModelError {
    ModelError::Broken { cause: http::cause(error) }
}

async fn error_from_status(response: Response, silence: Duration) -> AttemptError {
    let status = response.status().as_u16();
    let wait = http::retry_after(&response);
    let advice = http::header(&response, "x-should-retry").parse().ok();
    let body = timeout(silence, http::read(response, MAX_ERROR_BYTES)).await.ok().and_then(Result::ok);
    let body = body.map(|body| body.bytes).unwrap_or_default();
    let failure = AttemptError::of(Some(status), &String::from_utf8_lossy(&body), wait);
    AttemptError { is_transient: advice.unwrap_or(failure.is_transient), ..failure }
}

/// Feeds the events of a response to a provider's assembler.
struct ReplyReader<'a> {
    assembler: Box<dyn Assembler>,
    on_delta: &'a mut OnDelta<'a>,
    progress: Progress,
    /// How many events have come that were more than a sign of life.
    events: usize,
}

impl<'a> ReplyReader<'a> {
    fn new(assembler: Box<dyn Assembler>, on_delta: &'a mut OnDelta<'a>) -> Self {
        Self { assembler, on_delta, progress: Progress::Partial, events: 0 }
    }

    /// Reads the body, and succeeds if the assembler then has a whole reply.
    async fn read(&mut self, mut response: Response, silence: Duration) -> Result<(), AttemptError> {
        let is_page = http::header(&response, CONTENT_TYPE).contains("html");
        let mut splitter = EventSplitter::default();
        let mut deadline = Instant::now() + silence;
        self.progress = Progress::Partial;
        let interruption = loop {
            let chunk = timeout_at(deadline, response.chunk()).await;
            let chunk = match chunk {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break None,
                Ok(Err(error)) => break Some(broken(&error.without_url())),
                Err(_) => break Some(ModelError::Stalled { silence }),
            };
            let before = self.progress;
            let events_before = self.events;
            for data in splitter.push(&chunk)? {
                if !self.take(&data)? {
                    return Err(ModelError::Malformed { found: "an event that is not JSON".into() }.into());
                }
            }
            if self.progress != before {
                let wait = if self.progress == Progress::Ended { WAIT_FOR_END } else { WAIT_FOR_USAGE };
                deadline = Instant::now() + wait;
            } else if self.progress == Progress::Partial {
                // A proxy keeps a connection alive with comments, blanks or pings after the model has stopped.
                let goes_on = splitter.is_inside_data() && !chunk.trim_ascii().is_empty();
                if goes_on || self.events > events_before {
                    deadline = Instant::now() + silence;
                }
            }
        };
        // The rest is not JSON if the body ended in the middle of an event.
        let is_torn = if let Some(rest) = splitter.finish() { !self.take(&rest)? } else { false };
        let error = match interruption {
            _ if self.progress > Progress::Partial => return Ok(()),
            Some(error) => error,
            None if is_page && self.events == 0 => ModelError::Malformed { found: "a web page".into() },
            None if is_torn => ModelError::Broken { cause: "it ended in the middle of an event".into() },
            None => ModelError::Broken { cause: ENDED_EARLY.into() },
        };
        Err(error.into())
    }

    /// Takes the `data` of one event, and says whether it was readable.
    fn take(&mut self, data: &str) -> Result<bool, AttemptError> {
        let events = match data.trim() {
            _ if self.progress == Progress::Ended => return Ok(true),
            // This alone proves nothing: a proxy sends it after the server behind it has failed, too.
            "[DONE]" => {
                if self.progress == Progress::Whole || self.assembler.looks_whole() {
                    self.progress = Progress::Ended;
                }
                return Ok(true);
            }
            // Gemini sends its chunks as an array where it does not send them as events.
            data if data.starts_with('[') => serde_json::from_str(data).ok(),
            data => Object::parse(data).map(|event| vec![event]),
        };
        let Some(events) = events else { return Ok(false) };
        for event in events {
            let is_error = |key| event.get(key).is_some_and(|word| word.get() == "\"error\"");
            if event.has("error") || is_error("type") || is_error("object") {
                return Err(AttemptError::of(None, super::json::raw(&event).get(), None));
            }
            self.events += usize::from(!matches!(&*event.text("type"), "ping" | "keepalive"));
            self.progress = self.progress.max(self.assembler.take(event, self.on_delta)?);
            if self.assembler.part_count() > array::MAX_OBJECTS {
                return Err(ModelError::TooManyParts.into());
            }
        }
        Ok(true)
    }
}

/// Estimates the tokens of `json`. A very long word is taken for an image in Base64, which costs far less
/// than its text would.
fn estimate(json: &str) -> u64 {
    const LONGEST_WORD: usize = 6000;
    const IMAGE_TOKENS: usize = 1500;

    let is_image = |word: &&str| word.len() > LONGEST_WORD && word.is_ascii();
    let words = json.split_inclusive(['"', ' ', '\\']);
    let images = words.clone().filter(is_image).count();
    let text: String = words.filter(|word| !is_image(word)).collect();
    (tokens::estimate(&text) + images * IMAGE_TOKENS) as u64
}

/// Gives the text and the calls of a stream that comes in pieces of `size`, and asserts that no two calls
/// share an id.
#[cfg(any(fuzzing, test))]
pub(crate) fn fuzz(format: crate::Format, body: &[u8], size: usize) -> Option<(String, Vec<String>)> {
    use std::collections::HashSet;

    let mut ignore = |_: Delta<'_>| {};
    let mut reader = ReplyReader::new(super::provider::of(format)?.assembler(), &mut ignore);
    let mut splitter = EventSplitter::default();
    let mut events = Vec::new();
    for piece in body.chunks(size) {
        events.extend(splitter.push(piece).ok()?);
    }
    for event in events.into_iter().chain(splitter.finish()) {
        reader.take(&event).ok().filter(|is_readable| *is_readable)?;
    }
    let reply =
        (reader.progress > Progress::Partial).then(|| reader.assembler.finish(&HashSet::new()))?.ok()?;
    let reply = reply.with_finish_applied();
    let ids: Vec<_> = reply.calls.iter().map(crate::Call::id).filter(|id| !id.is_empty()).collect();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    Some((reply.text, reply.calls.iter().map(|call| [call.name(), call.arguments()].concat()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_costs_the_same_whatever_its_size() {
        let with_image = |size| estimate(&format!(r#"{{"data":"{}"}}"#, "aB3+".repeat(size)));
        assert_eq!(with_image(2000), tokens::estimate(r#"{"data":"}"#) as u64 + 1500);
        assert_eq!(with_image(2000), with_image(200_000));
    }
}
