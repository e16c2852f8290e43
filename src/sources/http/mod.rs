//! The kind of source whose tools each send an HTTP request.
//!
//! A request is built as values and never as text, so a model's value cannot change its host or its shape. It is
//! checked in every build, and sent only with the feature `http`.

// Without the feature, nothing reads what the checks have parsed.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

mod body;
mod entry;
mod lints;
mod query;
#[cfg(feature = "http")]
mod reply;
#[cfg(feature = "http")]
mod request;
#[cfg(feature = "http")]
mod url;

use std::collections::BTreeSet;

use serde_json::Value;

use self::body::{Body, Syntax};
pub(crate) use self::entry::KIND;
use self::entry::{Http, Method};
use self::query::QueryEntry;
use super::arguments::Arguments;
use super::binder::Binder;
use super::declared::Action;
use super::pointer;
use super::template::{Part, Template};
use crate::engine::ext::source::{Failure, Handled};
use crate::{Code, Context, Error};

const DEFAULT_MAX_REPLY: u64 = 10 << 20;
const DEFAULT_RETRIES: u8 = 2;

struct Endpoint {
    method: Method,
    url: Template,
    query: Vec<QueryEntry>,
    headers: Vec<(String, Template)>,
    body: Option<Body>,
    syntax: Syntax,
    pick: Option<String>,
    max_reply: usize,
    retries: u8,
    /// The variables that it requires, whose values no error may show.
    variables: Vec<String>,
    #[cfg(feature = "http")]
    client: Box<crate::sys::http::Client>,
}

impl Endpoint {
    fn new(http: &Http, binder: &mut Binder<'_>) -> Self {
        if let Some(pick) = http.pick.as_ref().filter(|pick| !pick.is_empty() && !pick.starts_with('/')) {
            let help = "start each key with `/`, as in `/data/0/title`";
            binder.flag(Code::InvalidValue, "/http/pick", format!("`{pick}` is not a JSON pointer"), help);
        }
        Self {
            method: http.method,
            url: address(&http.url, binder),
            query: http.query.iter().map(|(name, value)| QueryEntry::new(name, value, binder)).collect(),
            headers: http.headers.iter().map(|(name, value)| header(name, value, binder)).collect(),
            body: Body::of(http, binder),
            syntax: Syntax::stated_in(http),
            pick: http.pick.clone(),
            max_reply: http.max_reply.unwrap_or(DEFAULT_MAX_REPLY).try_into().unwrap_or(usize::MAX),
            retries: http.retries.unwrap_or(DEFAULT_RETRIES),
            variables: binder.variables.clone(),
            #[cfg(feature = "http")]
            client: Box::default(),
        }
    }

    /// Whether a null for the parameter `name` reaches the server. Only a JSON body has a way to write one.
    fn sends_null(&self, name: &str) -> bool {
        self.syntax == Syntax::Json && self.body.as_ref().is_some_and(|body| body.holds_whole(name))
    }
}

#[cfg(feature = "http")]
impl Action for Endpoint {
    async fn run(&self, arguments: &Arguments<'_>, ctx: &Context) -> Handled {
        let request = self.request(&arguments.value, ctx.vars()).map_err(Failure::Refused)?;
        self.exchange(request, ctx).await
    }

    fn unsent_nulls<'a>(&'a self, arguments: &'a Value) -> BTreeSet<&'a str> {
        let query = self.query.iter().flat_map(|entry| &entry.parts);
        let headers = self.headers.iter().map(|(_, template)| template);
        let body = self.body.iter().flat_map(|body| body.texts("")).map(|(_, template)| template);
        let named = query.chain(headers).chain(body).flat_map(|template| template.nulls(arguments));
        let form = self.body.iter().filter(|_| self.syntax == Syntax::Form);
        named
            .filter(|name| !self.sends_null(name))
            .chain(form.flat_map(|form| form.null_fields(arguments)))
            .collect()
    }

    fn describe(&self, arguments: &Value, ctx: &Context) -> crate::Result<String> {
        let request = self.request(arguments, ctx.vars())?;
        let body =
            request.body.map(|body| format!(" {}", String::from_utf8_lossy(&body))).unwrap_or_default();
        Ok(format!("{} {}{body}", request.method, request.url))
    }
}

#[cfg(not(feature = "http"))]
impl Action for Endpoint {
    fn describe(&self, _: &Value, _: &Context) -> crate::Result<String> {
        Err(not_compiled())
    }

    async fn run(&self, _: &Arguments<'_>, _: &Context) -> Handled {
        Err(Failure::Refused(not_compiled()))
    }

    fn unsent_nulls<'a>(&'a self, _: &'a Value) -> BTreeSet<&'a str> {
        BTreeSet::new()
    }
}

/// Why such a tool is withheld from a build without the feature.
fn not_compiled() -> Error {
    Error::new("it sends an HTTP request, and this build of toolrack lacks the cargo feature `http`")
}

fn address(text: &str, binder: &mut Binder<'_>) -> Template {
    const AT: &str = "/http/url";
    let url = binder.template(text, AT);
    binder.require_items(&url);
    // What comes before the first parameter, with a letter for each variable.
    let fixed = url.parts.iter().map_while(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Variable { .. } => Some("v"),
        Part::Parameter(_) => None,
    });
    let fixed: String = fixed.collect();
    let (scheme, rest) = fixed.split_once("://").unwrap_or(("", &fixed));
    let host_end = rest.find(['/', '?', '#']);

    if let Some(slot) = url.slots().next().filter(|_| host_end.is_none()) {
        let message = format!("`{}` would let a model choose the scheme, host or port", slot.name);
        binder.flag(Code::InvalidTemplate, AT, message, "write those out or use a `${VAR}`, and then a `/`");
    } else if !matches!(url.parts.first(), Some(Part::Variable { .. }))
        && (!matches!(&*scheme.to_ascii_lowercase(), "http" | "https") || host_end.unwrap_or(rest.len()) == 0)
    {
        let help = if text.starts_with('$') {
            "a variable needs braces: write `${NAME}`"
        } else {
            "start it with `https://` or `http://`, and a host"
        };
        binder.flag(Code::InvalidValue, AT, "this is not an HTTP address", help);
    }
    url
}

fn header(name: &str, value: &str, binder: &mut Binder<'_>) -> (String, Template) {
    let at = pointer("/http/headers", name);
    let is_token = !name.is_empty()
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b));
    if binder.plain_key(name, &at, "a header") && !is_token {
        let help = "use ASCII letters, digits and `-`";
        binder.flag(Code::InvalidValue, &at, format!("`{name}` cannot name a header"), help);
    }
    if value.contains(is_illegal_in_header) {
        let message = "a header cannot hold a line break or another control character";
        binder.flag(Code::InvalidValue, &at, message, "write it on one line, or with `>-`");
    }
    let template = binder.template(value, &at);
    let routes =
        ["host", "content-length", "transfer-encoding"].iter().any(|key| name.eq_ignore_ascii_case(key));
    if routes && template.slots().next().is_some() {
        let message =
            format!("a parameter in `{name}` would let a model change where the request goes or ends");
        binder.flag(Code::InvalidTemplate, at, message, "give it a fixed value, or remove it");
    }
    (name.to_owned(), template)
}

fn is_illegal_in_header(c: char) -> bool {
    c.is_ascii_control() && c != '\t'
}
