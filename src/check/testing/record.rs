//! Makes the entries of `http` from the real service.
//!
//! Only the replies are taken from it. The requests are those of a second call, which has stand-ins for its variables
//! and gets those replies. So they hold no secret, and are the ones that the test will make.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use indexmap::IndexMap;
use serde_json::Value;

use super::file::Case;
use super::keys::{Exchange, ExpectedRequest, Fields, Reply, Texts};
use super::network::{JSON_TYPE, summary, with_texts};
use super::report::{Failure, Findings};
use super::runner::{Called, Runner, call_of, described};
use super::sessions::Mode;
use super::stand_ins::MARK;
use crate::engine::ext::Vars;
use crate::sys::interception::{Interception, Interceptor, PlainReply, PlainRequest};
use crate::sys::json::scan::pieces;
use crate::sys::sync::lock;
use crate::sys::text;

/// The most bytes of one reply that are recorded.
const MAX_REPLY: usize = 4 << 20;

/// The headers of a reply that change what any tool does. Any other could only give something away.
const KEPT_HEADERS: [&str; 5] = ["content-type", "link", "location", "retry-after", "retry-after-ms"];

struct Recorder {
    /// Whether the user has agreed to requests that change something.
    may_write: bool,
    is_read_only: bool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    replies: Vec<(PlainRequest, PlainReply)>,
    /// The credentials that no variable holds.
    secrets: Vec<Vars>,
    /// The names of the headers that the tool shows, in lower case.
    headers: Vec<String>,
    /// Why the recording is not whole, if it is not, with the fix.
    flaw: Option<(String, &'static str)>,
}

impl Interceptor for Recorder {
    fn intercept(&self, request: &PlainRequest) -> Interception {
        let flaw = &mut lock(&self.progress).flaw;
        // Many searches are a `POST`.
        let only_reads = matches!(&*request.method, "GET" | "HEAD" | "OPTIONS")
            || request.method == "POST" && self.is_read_only;
        if !only_reads && !self.may_write {
            let why = format!("a `{}` could change something, so it was not sent", request.method);
            flaw.get_or_insert((why, "write `http` by hand, or add `--yes` to have the real request sent"));
        }
        if flaw.is_some() { Interception::Refuse } else { Interception::Record { limit: MAX_REPLY } }
    }

    fn record(&self, request: PlainRequest, reply: Result<PlainReply, String>) {
        let progress = &mut *lock(&self.progress);
        match reply {
            Ok(reply) => progress.replies.push((request, reply)),
            Err(why) => _ = progress.flaw.get_or_insert((why, "try again, or write `http` by hand")),
        }
    }

    fn note_secret(&self, secret: &str) {
        lock(&self.progress).secrets.push(Vars::of_secret("auth", secret));
    }

    fn note_header(&self, name: &str) {
        lock(&self.progress).headers.push(name.to_ascii_lowercase());
    }

    fn reaches_servers(&self) -> bool {
        true
    }
}

impl Runner {
    /// Returns the entries for a test that makes requests and has none. `findings` gets what the user has to know.
    pub(super) async fn record(&mut self, case: Case<'_>, findings: &mut Findings) -> Option<Vec<Exchange>> {
        if case.test.live || !case.test.runs_call() {
            return None;
        }
        if !case.test.exchanges().is_empty() {
            findings.notes.push("its `http` is kept; remove that to record it again".to_owned());
            return None;
        }
        if !self.replay(case, Mode::Offline, &[]).await.is_ok_and(|called| called.interceptor.has_refused()) {
            return None;
        }
        let replies = self.real_replies(case).await.map_err(|failure| findings.failures.push(failure));
        self.sessions.mask(findings);
        let exchanges = self.with_requests(case, replies.ok()?).await;
        let exchanges = exchanges.map_err(|failure| findings.failures.push(failure)).ok()?;
        let (tool, _) = call_of(case);
        if self.sessions.catalog.tool(tool).is_some_and(|entry| entry.has_shaped_result()) {
            findings.notes.push(format!(
                "the recorded reply has all that the `result` of `{tool}` hides, by `omit` or otherwise: read it \
                 before you commit it"
            ));
        }
        Some(exchanges)
    }

    async fn real_replies(&mut self, case: Case<'_>) -> Result<Vec<Reply>, Failure> {
        let entry = self.sessions.catalog.tool(call_of(case).0);
        let is_read_only = entry.is_some_and(|entry| entry.is_read_only());
        let recorder =
            Arc::new(Recorder { may_write: self.assumes_yes, is_read_only, progress: Mutex::default() });
        let called = self.call(case, Mode::Recording, |_| recorder).await;
        let Called { session, outcome, interceptor } = called.map_err(|failure| {
            not_recorded(case, &failure.message)
                .helping("set the tool's real variables, as for the `call` command")
        })?;
        let Progress { replies, secrets, headers, flaw } = std::mem::take(&mut *lock(&interceptor.progress));
        if let Some((why, help)) = flaw {
            return Err(not_recorded(case, &why).helping(help));
        }
        if replies.is_empty() {
            return Err(not_recorded(case, &format!("the call got no reply: {}", described(&outcome))));
        }
        let masked = |text: &str| {
            let mut text = text.to_owned();
            session.mask_for_file(&mut text);
            secrets.iter().for_each(|secret| secret.mask(&mut text));
            text
        };
        let written = |(request, mut reply): (PlainRequest, PlainReply)| {
            reply.headers.retain(|(name, _)| KEPT_HEADERS.contains(&name.as_str()) || headers.contains(name));
            written_reply(&request, reply, masked).ok_or_else(|| {
                not_recorded(
                    case,
                    &format!("the reply to {} holds a secret, and is not UTF-8", summary(&request)),
                )
            })
        };
        replies.into_iter().map(written).collect()
    }

    async fn with_requests(&mut self, case: Case<'_>, replies: Vec<Reply>) -> Result<Vec<Exchange>, Failure> {
        let any_request = |reply| Exchange { request: None, reply: Some(reply) };
        let mut exchanges: Vec<_> = replies.into_iter().map(any_request).collect();
        let requests =
            self.replay(case, Mode::Offline, &exchanges).await?.interceptor.requests().ok_or_else(|| {
                not_recorded(case, "the call makes other requests once its variables are stand-ins")
                    .helping("put those that are no secret in the test's `env`")
            })?;
        for (exchange, request) in exchanges.iter_mut().zip(&requests) {
            exchange.request = Some(written_request(request, &self.sessions.stand_ins));
        }
        Ok(exchanges)
    }
}

pub(super) fn not_recorded(case: Case<'_>, why: &str) -> Failure {
    Failure::new(case.at(""), format!("nothing is recorded, since {why}"))
}

/// Returns `reply` as the file is to have it, or `None` if it holds a secret that cannot be masked.
fn written_reply(
    request: &PlainRequest,
    reply: PlainReply,
    masked: impl Fn(&str) -> String,
) -> Option<Reply> {
    let mut headers = IndexMap::<String, String>::new();
    for (name, value) in &reply.headers {
        // The test's origin may be a stand-in, and a redirect has to stay with that.
        let path =
            value.strip_prefix(&request.origin).filter(|path| name == "location" && path.starts_with('/'));
        let value = masked(path.unwrap_or(value));
        headers.entry(name.clone()).and_modify(|all| *all += &format!(", {value}")).or_insert(value);
    }
    let media_type =
        headers.get("content-type").map(|value| value.split(';').next().unwrap_or_default().trim());
    let is_json = media_type.is_some_and(|kind| kind.ends_with("json"));
    let is_usual = media_type == Some(JSON_TYPE);

    let mut written = Reply { status: Some(reply.status), ..Reply::default() };
    match str::from_utf8(&reply.body).ok().filter(|text| !text.contains('\0')) {
        Some("") => {}
        Some(text) => {
            let text = masked(text);
            written.json = exact_json(&text).filter(|_| is_json);
            written.text = written.json.is_none().then_some(text);
        }
        None => {
            let text = text::decode(&reply.body, None).ok()?.text.replace('\0', "");
            if masked(&text) != text {
                return None;
            }
            written.base64 = Some(BASE64_STANDARD.encode(&reply.body));
        }
    }
    if written.json.is_some() && is_usual {
        headers.shift_remove("content-type");
    }
    written.headers = (!headers.is_empty()).then_some(headers);
    Some(written)
}

/// Reads `text` as JSON, unless to write that again would change a number or lose a repeated key.
fn exact_json(text: &str) -> Option<Value> {
    let value = serde_json::from_str(text).ok().filter(|value: &Value| !value.is_null())?;
    let is_syntax = |piece: &&str| !piece.trim().is_empty() && !piece.starts_with('"');
    pieces(text).filter(is_syntax).eq(pieces(&value.to_string()).filter(is_syntax)).then_some(value)
}

fn written_request(request: &PlainRequest, stand_ins: &BTreeMap<String, String>) -> ExpectedRequest {
    let mut values = IndexMap::<&String, Vec<String>>::new();
    for (name, value) in &request.query {
        values.entry(name).or_default().push(value.clone());
    }
    let field = |(name, mut values): (&String, Vec<String>)| {
        (
            name.clone(),
            Some(if values.len() == 1 { Texts::One(values.remove(0)) } else { Texts::Many(values) }),
        )
    };
    let query: Fields = values.into_iter().map(field).collect();
    let body = str::from_utf8(&request.body).ok().filter(|body| !body.is_empty());
    let json = body.and_then(exact_json).filter(|json| json.as_object().is_none_or(|keys| !keys.is_empty()));
    let request = ExpectedRequest {
        method: Some(request.method.clone()),
        path: Some(request.path.clone()),
        query: (!query.is_empty()).then_some(query),
        headers: None,
        text: body.filter(|_| json.is_none()).map(str::to_owned),
        json,
    };

    // One stand-in may be the start of another, so the longest go first.
    let mut named: Vec<_> = stand_ins.iter().filter(|(_, value)| value.contains(MARK)).collect();
    named.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    with_texts(&request, |text| {
        let escaped = text.replace("${", "$${");
        named.iter().fold(escaped, |text, (name, value)| text.replace(*value, &format!("${{{name}}}")))
    })
}
