//! Sends one request until it has a whole reply, or trying again is of no use.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Response};
use tokio::time::{Instant, timeout, timeout_at};

use super::endpoint::Endpoint;
use super::error::{Failure, MAX_WAIT};
use super::json::Object;
use super::provider::{Assembler, Progress, Retries};
use super::stream::{Reader, TooLarge};
use super::{Delta, Hear, ModelError, Reply, Request};
use crate::sys::http;

const MAX_ERROR_BYTES: usize = 64 << 10;

/// How long a stream may go on once its reply is whole, for the count of tokens.
const WAIT_FOR_USAGE: Duration = Duration::from_secs(2);

/// How long it may go on after its last event. Only a connection that was read to its end is reused.
const WAIT_FOR_END: Duration = Duration::from_millis(200);

pub(super) async fn complete(
    endpoint: &Endpoint,
    request: Request<'_>,
    hear: &mut Hear<'_>,
) -> Result<Reply, ModelError> {
    let mut tries = 0;
    loop {
        let Failure { error, may_pass, wait } = match attempt(endpoint, request, hear).await {
            Ok(reply) => return Ok(counted(reply, endpoint, request)),
            Err(failure) => failure,
        };
        let (error, wait) =
            (endpoint.cleaned(error), wait.unwrap_or_else(|| backoff(endpoint.retries, tries)));
        if !may_pass || tries >= endpoint.retries.count || wait > MAX_WAIT {
            return Err(error);
        }
        hear(Delta::Retry { reason: &error.to_string(), wait });
        tokio::time::sleep(wait).await;
        tries += 1;
    }
}

/// Up to a quarter shorter by chance, so that a batch's tasks do not all come back at once.
fn backoff(retries: Retries, tries: u8) -> Duration {
    let full =
        retries.first_wait.saturating_mul(2_u32.saturating_pow(tries.into())).min(retries.longest_wait);
    let chance = RandomState::new().hash_one(tries).to_le_bytes()[0];
    full - full * u32::from(chance) / 1024
}

async fn attempt(endpoint: &Endpoint, request: Request<'_>, hear: &mut Hear<'_>) -> Result<Reply, Failure> {
    let unreachable =
        |cause| ModelError::Unreachable { server: endpoint.url.origin().ascii_serialization(), cause };
    // It follows no redirect, which could take the key elsewhere.
    let client =
        endpoint.connections.route(&endpoint.url).await.map_err(|error| unreachable(error.to_string()))?;
    let sending = client.request(Method::POST, endpoint.url.clone()).headers(endpoint.headers.clone());
    let response = match timeout(endpoint.silence, sending.body(endpoint.body(request)).send()).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) if error.is_connect() => return Err(unreachable(http::cause(error)).into()),
        Ok(Err(error)) => return Err(ModelError::Broken { cause: http::cause(error) }.into()),
        Err(_) => return Err(ModelError::Stalled { silence: endpoint.silence }.into()),
    };
    if !response.status().is_success() {
        return Err(refusal(response, endpoint.silence).await);
    }
    let mut reading =
        Reading { assembler: endpoint.provider.assembler(), progress: Progress::Partial, events: 0 };
    reading.read(response, endpoint.silence, hear).await?;
    reading.assembler.finish(request.used_ids)
}

async fn refusal(response: Response, silence: Duration) -> Failure {
    let header = |name| response.headers().get(name)?.to_str().ok();
    let seconds =
        |name, unit: f64| Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok();
    let wait = seconds("retry-after-ms", 0.001).or_else(|| seconds("retry-after", 1.0));
    let wait = wait.or_else(|| http::retry_after(&response));
    let (status, advice) =
        (response.status().as_u16(), header("x-should-retry").and_then(|word| word.parse().ok()));
    let body = timeout(silence, http::read(response, MAX_ERROR_BYTES)).await.ok().and_then(Result::ok);
    let body = body.map(|body| body.bytes).unwrap_or_default();
    let failure = Failure::of(Some(status), &String::from_utf8_lossy(&body), wait);
    Failure { may_pass: advice.unwrap_or(failure.may_pass), ..failure }
}

struct Reading {
    assembler: Box<dyn Assembler>,
    progress: Progress,
    events: usize,
}

impl Reading {
    /// Succeeds once the assembler has a whole reply.
    async fn read(
        &mut self,
        mut response: Response,
        silence: Duration,
        hear: &mut Hear<'_>,
    ) -> Result<(), Failure> {
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| String::from_utf8_lossy(kind.as_bytes()));
        let is_page = kind.is_some_and(|kind| kind.contains("html"));
        let (mut reader, mut last_chance) = (Reader::default(), None::<Instant>);
        let interruption = loop {
            let chunk = match last_chance {
                Some(deadline) => timeout_at(deadline, response.chunk()).await,
                None => timeout(silence, response.chunk()).await,
            };
            let chunk = match chunk {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break None,
                Ok(Err(error)) => break Some(ModelError::Broken { cause: http::cause(error) }),
                Err(_) => break Some(ModelError::Stalled { silence }),
            };
            let before = self.progress;
            for data in reader.push(&chunk).map_err(|TooLarge| ModelError::TooLarge)? {
                self.take(&data, hear)?
                    .ok_or_else(|| ModelError::Malformed { found: "an event that is not JSON".into() })?;
            }
            if self.progress != before {
                let wait = if self.progress == Progress::Ended { WAIT_FOR_END } else { WAIT_FOR_USAGE };
                last_chance = Some(Instant::now() + wait);
            }
        };
        // What is left is not JSON if the body ended in the middle of it.
        let is_torn = match reader.finish() {
            Some(rest) => self.take(&rest, hear)?.is_none(),
            None => false,
        };
        let error = match interruption {
            _ if self.progress > Progress::Partial => return Ok(()),
            Some(error) => error,
            None if is_page && self.events == 0 => ModelError::Malformed { found: "a web page".into() },
            None if is_torn => ModelError::Broken { cause: "it ended in the middle of an event".into() },
            None => ModelError::Broken {
                cause: "it ended before it said that it was whole, or is in another provider's format".into(),
            },
        };
        Err(error.into())
    }

    /// `None` if `data` is not JSON.
    fn take(&mut self, data: &str, hear: &mut Hear<'_>) -> Result<Option<()>, Failure> {
        let events = match data.trim() {
            _ if self.progress == Progress::Ended => Some(Vec::new()),
            // A proxy sends this after the server behind it has failed, too.
            "[DONE]" => {
                if self.progress == Progress::Whole || self.assembler.looks_whole() {
                    self.progress = Progress::Ended;
                }
                Some(Vec::new())
            }
            // Gemini's chunks, where they do not come as events.
            data if data.starts_with('[') => serde_json::from_str(data).ok(),
            data => Object::parse(data).map(|event| vec![event]),
        };
        let Some(events) = events else { return Ok(None) };
        for event in events {
            let is_error = |key| event.get(key).is_some_and(|word| word.get() == "\"error\"");
            if event.has("error") || is_error("type") || is_error("object") {
                return Err(Failure::of(None, super::json::raw(&event).get(), None));
            }
            self.events += 1;
            self.progress = self.progress.max(self.assembler.take(event, hear)?);
        }
        Ok(Some(()))
    }
}

/// Fills in the counts that the server has left out.
fn counted(mut reply: Reply, endpoint: &Endpoint, request: Request<'_>) -> Reply {
    if reply.usage.input_tokens == 0 {
        reply.usage.input_tokens = estimate(&endpoint.body(request));
    }
    if reply.usage.output_tokens == 0 {
        reply.usage.output_tokens =
            reply.messages.iter().map(|message| estimate(message.get().as_bytes())).sum();
    }
    reply
}

/// A token for four bytes. A long word is an image in Base64, which costs far less than that.
fn estimate(json: &[u8]) -> u64 {
    const IMAGE_AS_BYTES: usize = 6000;

    let weight = |word: &[u8]| if word.is_ascii() { word.len().min(IMAGE_AS_BYTES) } else { word.len() };
    let bytes: usize = json.split_inclusive(|byte| b"\" \\".contains(byte)).map(weight).sum();
    bytes.div_ceil(4) as u64
}

/// The text and the calls of a stream that comes in pieces of `size`. No two calls share an id.
#[cfg(any(fuzzing, test))]
pub(crate) fn fuzz(format: crate::Format, body: &[u8], size: usize) -> Option<(String, Vec<String>)> {
    use std::collections::HashSet;

    let assembler = super::provider::of(format)?.assembler();
    let (mut reading, mut reader) =
        (Reading { assembler, progress: Progress::Partial, events: 0 }, Reader::default());
    let mut events = Vec::new();
    for piece in body.chunks(size) {
        events.extend(reader.push(piece).ok()?);
    }
    for event in events.into_iter().chain(reader.finish()) {
        reading.take(&event, &mut |_| {}).ok()??;
    }
    let reply =
        (reading.progress > Progress::Partial).then(|| reading.assembler.finish(&HashSet::new()))?.ok()?;
    let ids: Vec<_> = reply.calls.iter().map(crate::Call::id).filter(|id| !id.is_empty()).collect();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    Some((reply.text, reply.calls.iter().map(|call| [call.name(), call.arguments()].concat()).collect()))
}
