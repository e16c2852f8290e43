//! Turns a server's reply into a tool's result.

use std::string::FromUtf8Error;

use encoding_rs::Encoding;
use indexmap::IndexMap;
use reqwest::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Response, StatusCode};
use serde_json::value::RawValue;

use super::service::is_blank;
use super::{Endpoint, url};
use crate::engine::ext::source::{Failure, Handled};
use crate::sources::auth::Signature;
use crate::sys::http::{self, Request};
use crate::sys::json::object::Object;
use crate::sys::json::scan;
use crate::sys::text::show::{excerpt, list};
use crate::sys::text::{self, Decoded, NotText};
use crate::{Context, Error, Output, Result};

/// The most bytes of a failure's body, or of the next page's address, that are shown.
const MOST_SHOWN: usize = 2000;

/// The kinds of image that every provider takes.
const IMAGES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Why `pick` gives no result.
enum Miss {
    /// The reply reports these errors in its place.
    Reported(String),
    /// The reply is not what the tool's author expected. The words follow "but".
    Unusable(String),
}

impl Endpoint {
    pub(super) async fn exchange(&self, request: Request, ctx: &Context) -> Handled {
        let method = request.method.clone();
        let (mut response, signature) = self.send(request, ctx).await?;
        for value in response.headers_mut().values_mut() {
            if let Some(masked) = signature.masked(value.as_bytes()) {
                *value = masked.try_into().unwrap_or(HeaderValue::from_static(""));
            }
        }
        let status = response.status();
        if !status.is_success() {
            let error = ctx.vetted(self.failure(response, &signature, ctx).await);
            let may_retry = http::is_transient(&method, status);
            return Err(Failure::Failed(if may_retry { error.retryable() } else { error }));
        }

        let max_reply = self.service.max_reply();
        let shown_headers = self.shown_headers(&response, ctx);
        let media_type = media_type(&response);
        let charset = charset(&response);
        let compression = http::compression(&response);
        let next_page = self.next_page(&response, ctx);
        let location = self.location(&response, ctx);
        let mut body =
            http::read(response, max_reply).await.map_err(|cause| self.unanswered(cause, &method, ctx))?;
        let has_acted = !method.is_safe() && !ctx.is_read_only();
        let lead = if has_acted { "the call ran, so do not repeat it: " } else { "" };
        let place =
            location.as_ref().map(|address| format!(" with `Location: {address}`")).unwrap_or_default();
        let unusable = |why| {
            let message = format!("{lead}the server answered {status}{place}, but {why}");
            Failure::Failed(ctx.vetted(Error::new(message)))
        };
        if let Some(name) = compression.filter(|_| body.is_whole && !body.bytes.is_empty()) {
            body = http::decompress(&name, &body.bytes, max_reply).map_err(|cause| {
                unusable(format!(
                    "with `Content-Encoding: {}`, which cannot be read ({cause}): \
                     have the tool send `Accept-Encoding: identity`",
                    excerpt(&name)
                ))
            })?;
        }
        if !body.is_whole {
            return Err(unusable(format!(
                "with over {max_reply} bytes: ask for less, or have `max_reply` raised"
            )));
        }
        if !IMAGES.contains(&&*media_type) {
            body.bytes = to_utf8(body.bytes, charset);
            body.bytes = signature.masked(&body.bytes).unwrap_or(body.bytes);
        }
        if self.service.reports_error(&body.bytes) {
            let headers: String = shown_headers.iter().map(|header| format!(", with `{header}`")).collect();
            let message = format!(
                "the server answered {status}{headers}, but reported an error{}",
                self.quoted(&body.bytes, ctx)
            );
            return Err(Failure::Failed(ctx.vetted(Error::new(message))));
        }
        // A shaped body is all that is shown of a reply that has one.
        let location = location.filter(|_| !ctx.is_shaped() || body.bytes.is_empty());
        let mut notes = Vec::from_iter(location.map(|address| format!("Location: {address}")));
        let output = match &self.pick {
            _ if body.bytes.is_empty() && ctx.is_shaped() => Output::default(),
            _ if body.bytes.is_empty() => {
                notes.clear();
                Output::text(format!("The server answered {status}{place}, with no body."))
            }
            Some(pointer) => self.picked(&body.bytes, pointer, ctx).map_err(|miss| match miss {
                Miss::Unusable(why) => unusable(why),
                Miss::Reported(errors) => {
                    let message = format!("the server answered {status}, but reported errors:\n{errors}");
                    Failure::Failed(ctx.vetted(Error::new(message)))
                }
            })?,
            None if ctx.is_shaped() => unread(body.bytes, ctx),
            None => content(&media_type, body.bytes, ctx),
        };
        notes.extend(shown_headers);
        notes.extend(next_page.map(|address| {
            // A server may make a cursor of any field.
            let way = if ctx.omits() { String::new() } else { format!(" The next page is at {address}") };
            format!("This is one page, and there is more.{way}")
        }));
        Ok(notes.iter().fold(output, |output, note| ctx.noted(output, note)))
    }

    /// Returns the part of `body` at `pointer`, with a note of any errors that the rest of it reports.
    fn picked(&self, body: &[u8], pointer: &str, ctx: &Context) -> Result<Output, Miss> {
        let picks_errors = matches!(pointer.split('/').nth(1), None | Some("errors" | "error"));
        let errors = if picks_errors { None } else { self.reported_errors(body, ctx) };
        match (pick(body, pointer, ctx), errors) {
            (Ok(output), None) => Ok(output),
            (Ok(output), Some(errors)) if output.content() != "null" => {
                Ok(ctx.noted(output, &format!("The server also reported errors: {errors}")))
            }
            (_, Some(errors)) => Err(Miss::Reported(errors)),
            // The rest of a reply that is JSON may be what `pick` is there to keep back.
            (Err(why), None) if ctx.is_shaped() || matches!(body.trim_ascii_start(), [b'{' | b'[', ..]) => {
                Err(Miss::Unusable(self.hide_variables(why, ctx)))
            }
            (Err(why), None) => Err(Miss::Unusable(why + &self.quoted(body, ctx))),
        }
    }

    /// Returns where the server says that a thing was made, can be watched or has moved to. An address may be made
    /// of any field, so there is none under `omit`.
    fn location(&self, response: &Response, ctx: &Context) -> Option<String> {
        let status = response.status();
        let has_meaning =
            matches!(status, StatusCode::CREATED | StatusCode::ACCEPTED) || status.is_redirection();
        let address = http::header(response, LOCATION);
        (has_meaning && !address.is_empty() && !ctx.omits()).then(|| self.shown(address.to_string(), ctx))
    }

    /// Returns the `errors` or the `error` of a JSON body, unless that is empty. GraphQL and JSON-RPC fail with a 200.
    fn reported_errors(&self, body: &[u8], ctx: &Context) -> Option<String> {
        let reply = Object::<&RawValue>::parse(str::from_utf8(body).ok()?)?;
        let mut errors = ["errors", "error"].into_iter().map(|key| (key, scan::compact(reply.raw(key))));
        let (key, errors) = errors.find(|(_, json)| !is_blank(json))?;
        // They stay under their key, which may be the one that is omitted.
        let errors = if ctx.omits() { ctx.quotable(format!(r#"{{"{key}":{errors}}}"#)) } else { errors };
        Some(self.shown(errors, ctx))
    }

    /// Returns the start of a body as the end of a message, or nothing if it is blank or not text.
    fn quoted(&self, body: &[u8], ctx: &Context) -> String {
        let text = String::from_utf8_lossy(body).trim().to_owned();
        if text.is_empty() || text.contains('\0') {
            String::new()
        } else {
            format!(":\n{}", self.shown(ctx.quotable(text), ctx))
        }
    }

    /// Returns the address of the next page, if the reply names one, in a form that a model may read.
    fn next_page(&self, response: &Response, ctx: &Context) -> Option<String> {
        Some(self.shown(http::next_page(response)?, ctx))
    }

    /// Hides the variables and the secrets in a server's `text`, and only then cuts it.
    fn shown(&self, text: String, ctx: &Context) -> String {
        let mut text = self.hide_variables(text, ctx);
        ctx.vars().mask(&mut text);
        if text.len() > MOST_SHOWN {
            text.truncate(text.floor_char_boundary(MOST_SHOWN));
            text.push('…');
        }
        text
    }

    /// Returns a line for each of the `reply_headers` that the reply has.
    fn shown_headers(&self, response: &Response, ctx: &Context) -> Vec<String> {
        let shown = |name: &String| {
            let values = response
                .headers()
                .get_all(name)
                .iter()
                .map(|value| String::from_utf8_lossy(value.as_bytes()));
            let values = Some(values.collect::<Vec<_>>()).filter(|values| !values.is_empty())?;
            Some(format!("{name}: {}", self.shown(values.join(", "), ctx)))
        };
        self.service.keys.reply_headers.iter().filter_map(shown).collect()
    }

    async fn failure(&self, response: Response, signature: &Signature, ctx: &Context) -> Error {
        let mut message = format!("the server answered {}", response.status());
        if let Some(address) = self.location(&response, ctx) {
            message += &format!(" with `Location: {address}`");
        }
        message.extend(self.shown_headers(&response, ctx).iter().map(|header| format!(", with `{header}`")));
        if let Some(wait) = http::retry_after(&response) {
            message += &format!(", and asks for a wait of {} s", wait.as_secs());
        }
        let compression = http::compression(&response);
        let charset = charset(&response);
        // More is read than is shown, so that the cut cannot leave half of a variable's value. Under `omit`, only
        // whole JSON can be shown.
        let limit = if ctx.omits() { self.service.max_reply() } else { 8 * MOST_SHOWN };
        let to_read = if compression.is_some() { self.service.max_reply() } else { limit };
        let mut bytes = http::read(response, to_read).await.map(|body| body.bytes).unwrap_or_default();
        if let Some(name) = compression {
            let Ok(body) = http::decompress(&name, &bytes, limit) else {
                return Error::new(format!("{message}; its body has `Content-Encoding: {}`", excerpt(&name)));
            };
            bytes = body.bytes;
        }
        let bytes = to_utf8(bytes, charset);
        Error::new(message + &self.quoted(&signature.masked(&bytes).unwrap_or(bytes), ctx))
    }

    /// Puts `${NAME}` in place of each variable's value: a server's complaint often quotes the request.
    pub(super) fn hide_variables(&self, mut text: String, ctx: &Context) -> String {
        // A shorter value is no credential, and would match all over.
        const SHORTEST: usize = 6;
        for name in &self.service.variables {
            if let Some(value) = ctx.var(name).map(str::trim).filter(|value| value.len() >= SHORTEST) {
                let hidden = format!("${{{name}}}");
                text = text.replace(value, &hidden).replace(&url::encode(value), &hidden);
            }
        }
        text
    }
}

/// Returns the reply's type in lower case and without parameters. It is empty if the server gave none.
fn media_type(response: &Response) -> String {
    let header = http::header(response, CONTENT_TYPE);
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Hands a body on for the tool's `result` to read, whatever its stated type, and without a copy.
fn unread(bytes: Vec<u8>, ctx: &Context) -> Output {
    String::from_utf8(bytes).map(Output::text).unwrap_or_else(|other| {
        ctx.output().push(other.as_bytes());
        Output::default()
    })
}

fn content(media_type: &str, bytes: Vec<u8>, ctx: &Context) -> Output {
    if IMAGES.contains(&media_type) {
        return Output::image(media_type, bytes);
    }
    let size = bytes.len();
    match String::from_utf8(bytes) {
        Ok(text) if memchr::memchr(0, text.as_bytes()).is_none() => {
            if media_type.ends_with("json") {
                Output::json_or_text(text)
            } else {
                Output::text(text)
            }
        }
        Err(other) if media_type.starts_with("text/") && !other.as_bytes().contains(&0) => {
            // The sink spells out the bytes that are not UTF-8, and says so.
            ctx.output().push(other.as_bytes());
            Output::default()
        }
        other => {
            let bytes = other.map_or_else(FromUtf8Error::into_bytes, String::into_bytes);
            if let Some(what @ (NotText::Utf32 | NotText::UnmarkedUtf16)) =
                text::mark(&bytes).err().or_else(|| text::identify(&bytes))
            {
                return Output::text(format!(
                    "The reply of {size} bytes is {what}, and cannot be shown: the server has to send UTF-8."
                ));
            }
            let kind = if media_type.is_empty() { "no stated type".into() } else { excerpt(media_type) };
            Output::text(format!("The reply is {size} bytes of binary data ({kind}), which cannot be shown."))
        }
    }
}

fn charset(response: &Response) -> Option<&'static Encoding> {
    text::label("charset", &http::header(response, CONTENT_TYPE))
}

/// Leaves bytes as they are unless all of them are text.
fn to_utf8(bytes: Vec<u8>, charset: Option<&'static Encoding>) -> Vec<u8> {
    match text::decode(&bytes, charset) {
        Ok(Decoded { text, is_lossy: false, .. }) if text.as_bytes() != bytes && !text.contains('\0') => {
            text.into_owned().into_bytes()
        }
        _ => bytes,
    }
}

/// The part of a JSON body at `pointer`, as the server wrote it; or why there is none.
fn pick(body: &[u8], pointer: &str, ctx: &Context) -> Result<Output, String> {
    let mut part: &RawValue = serde_json::from_slice(body)
        .map_err(|cause| format!("not with the JSON that `pick` needs: {cause}"))?;
    for step in pointer.split('/').skip(1) {
        let key = crate::sys::json::pointer::key(step);
        let miss = |found| format!("its reply has nothing at `{pointer}`: where `{key}` should be, {found}");
        part = if let Ok(fields) = serde_json::from_str::<IndexMap<String, &RawValue>>(part.get()) {
            let keys = || if fields.is_empty() { "none".into() } else { ctx.quotable(list(fields.keys())) };
            fields.get(&key).copied().ok_or_else(|| miss(format!("the keys are {}", keys())))?
        } else if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(part.get()) {
            let item = key.parse().ok().and_then(|index: usize| items.get(index).copied());
            item.ok_or_else(|| miss(format!("there is an array of length {}", items.len())))?
        } else {
            return Err(miss("there is no object or array".into()));
        };
    }
    match serde_json::from_str::<String>(part.get()) {
        // The tool's `result` takes a string for a value, unless it holds JSON of its own.
        Ok(text) if !ctx.is_shaped() || text.trim_start().starts_with(['{', '[']) => Ok(Output::text(text)),
        _ => Output::json(part).map_err(|error| error.to_string()),
    }
}
