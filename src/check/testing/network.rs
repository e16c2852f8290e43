//! Stands in for the network: compares each request with the next entry of `http`, and gives that entry's reply.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::file::Case;
use super::json;
use super::keys::{Exchange, ExpectedRequest, Fields, Reply};
use super::report::Failure;
use crate::engine::ext::{Vars, variables};
use crate::sys::interception::{Interception, Interceptor, PlainReply, PlainRequest};
use crate::sys::sync::lock;

pub(super) const JSON_TYPE: &str = "application/json";

pub(super) struct StandIn {
    exchanges: Vec<Exchange>,
    vars: Arc<Vars>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The requests that have been answered.
    answered: Vec<PlainRequest>,
    /// The first request that was not, with how it differs from its entry if there was one.
    refused: Option<(PlainRequest, Option<Mismatch>)>,
}

/// A part of a request that is not as its entry has it.
struct Mismatch {
    /// Where the part is in the entry's `request`.
    pointer: String,
    expected: String,
    actual: String,
}

impl Interceptor for StandIn {
    fn intercept(&self, request: &PlainRequest) -> Interception {
        let progress = &mut *lock(&self.progress);
        if progress.refused.is_some() {
            return Interception::Refuse;
        }
        let entry = self.exchanges.get(progress.answered.len());
        let mismatch = entry.and_then(|entry| self.compare(entry.request.as_ref()?, request).err());
        match entry.and_then(|entry| entry.reply.as_ref()).filter(|_| mismatch.is_none()) {
            Some(reply) => {
                progress.answered.push(request.clone());
                Interception::Answer(plain(reply))
            }
            None => {
                progress.refused = Some((request.clone(), mismatch));
                Interception::Refuse
            }
        }
    }

    fn reaches_servers(&self) -> bool {
        false
    }
}

impl StandIn {
    pub(super) fn new(exchanges: &[Exchange], vars: Arc<Vars>) -> Arc<Self> {
        Arc::new(Self { exchanges: exchanges.to_vec(), vars, progress: Mutex::default() })
    }

    pub(super) fn has_refused(&self) -> bool {
        lock(&self.progress).refused.is_some()
    }

    /// The requests that were made, if there was just one for each entry.
    pub(super) fn requests(&self) -> Option<Vec<PlainRequest>> {
        let Progress { answered, refused } = &*lock(&self.progress);
        (refused.is_none() && answered.len() == self.exchanges.len()).then(|| answered.clone())
    }

    /// The failure of a call that made a request which was not expected.
    pub(super) fn unexpected(&self, case: Case<'_>) -> Option<Failure> {
        let Progress { answered, refused } = &*lock(&self.progress);
        let (request, mismatch) = refused.as_ref()?;
        let number = answered.len() + 1;
        Some(match mismatch {
            Some(Mismatch { pointer, expected, actual }) => {
                let origin = case.at(&format!("/http/{}/request{pointer}", answered.len()));
                let message =
                    format!("request {number}, {}, differs in `{}`", summary(request), &pointer[1..]);
                Failure::new(origin, message).comparing(expected, actual)
            }
            None => Failure::new(case.at("/http"), format!("no entry of `http` expects request {number}"))
                .comparing(
                    if answered.is_empty() { "no request" } else { "no more requests" },
                    summary(request),
                )
                .helping("add an entry for it; `--record` fills in a test that has none"),
        })
    }

    /// The failure of a call that made too few requests.
    pub(super) fn unused(&self, case: Case<'_>) -> Option<Failure> {
        let made = lock(&self.progress).answered.len();
        let count = |count: usize| format!("{count} request{}", if count == 1 { "" } else { "s" });
        (made < self.exchanges.len()).then(|| {
            Failure::new(case.at(&format!("/http/{made}")), "this entry of `http` is not used")
                .comparing(count(self.exchanges.len()), count(made))
        })
    }

    fn compare(&self, written: &ExpectedRequest, actual: &PlainRequest) -> Result<(), Mismatch> {
        let ExpectedRequest { method, path, query, headers, json, text } = self.expanded(written);
        let differs = |pointer: &str, expected: &str, actual: &str| {
            Err(Mismatch {
                pointer: pointer.to_owned(),
                expected: expected.to_owned(),
                actual: actual.to_owned(),
            })
        };
        if let Some(method) = method.filter(|method| !method.eq_ignore_ascii_case(&actual.method)) {
            return differs("/method", &method, &actual.method);
        }
        if let Some(path) = path.filter(|path| !segments(path).eq(segments(&actual.path))) {
            return differs("/path", &path, &actual.path);
        }
        compare_fields("query", query, &actual.query, |one, other| one == other)?;
        compare_fields("headers", headers, &actual.headers, str::eq_ignore_ascii_case)?;
        let body = String::from_utf8_lossy(&actual.body);
        let shown = if body.is_empty() { "no body" } else { &body };
        if let Some(part) = json
            && json::parse(&body).is_none_or(|whole| json::difference(&part, &whole).is_some())
        {
            return differs("/json", &part.to_string(), shown);
        }
        text.filter(|text| !body.contains(text)).map_or(Ok(()), |text| differs("/text", &text, shown))
    }

    /// Puts the test's variables in. One that is unset stays as it is written, and so shows in the failure.
    fn expanded(&self, written: &ExpectedRequest) -> ExpectedRequest {
        with_texts(written, |text| variables::expand(text, &self.vars).unwrap_or_else(|_| text.to_owned()))
    }
}

/// Returns `request` with each of its texts changed.
pub(super) fn with_texts(request: &ExpectedRequest, change: impl Fn(&str) -> String) -> ExpectedRequest {
    let mut value = json!(request);
    json::each_text(&mut value, &mut |text| *text = change(text));
    // Only texts have changed, so the value still has the type's shape.
    serde_json::from_value(value).unwrap_or_else(|_| request.clone())
}

/// Each segment is decoded alone, so that an encoded slash is never taken for one that ends a segment.
fn segments(path: &str) -> impl Iterator<Item = Vec<u8>> {
    path.split('/').map(|segment| percent_decode_str(segment).collect())
}

fn compare_fields(
    key: &str,
    expected: Option<Fields>,
    actual: &[(String, String)],
    is_same_name: fn(&str, &str) -> bool,
) -> Result<(), Mismatch> {
    let shown = |values: &[String]| match values {
        [] => "none".to_owned(),
        [value] => json!(value).to_string(),
        values => json!(values).to_string(),
    };
    for (name, values) in expected.iter().flatten() {
        let wanted = values.as_ref().map_or(&[][..], |values| values.all());
        let named = actual.iter().filter(|(other, _)| is_same_name(name, other));
        let found: Vec<_> = named.map(|(_, value)| value.clone()).collect();
        if wanted != found {
            return Err(Mismatch {
                pointer: format!("/{key}/{name}"),
                expected: shown(wanted),
                actual: shown(&found),
            });
        }
    }
    Ok(())
}

/// The method, the path and the query of `request`.
pub(super) fn summary(request: &PlainRequest) -> String {
    let pairs: Vec<_> = request.query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mark = if pairs.is_empty() { "" } else { "?" };
    format!("{} {}{mark}{}", request.method, request.path, pairs.join("&"))
}

fn plain(reply: &Reply) -> PlainReply {
    let bytes = |text: &String| BASE64_STANDARD.decode(text).unwrap_or_default();
    let json = reply.json.as_ref().map(|json| (Value::to_string(json).into_bytes(), JSON_TYPE));
    let text = reply.text.clone().map(|text| (text.into_bytes(), "text/plain; charset=utf-8"));
    let binary = reply.base64.as_ref().map(|text| (bytes(text), "application/octet-stream"));
    let (body, usual_type) = json.or(text).or(binary).unzip();
    let mut headers: Vec<_> = reply.headers.clone().into_iter().flatten().collect();
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        headers.extend(usual_type.map(|kind| ("content-type".to_owned(), kind.to_owned())));
    }
    PlainReply { status: reply.status.unwrap_or(200), headers, body: body.unwrap_or_default() }
}
