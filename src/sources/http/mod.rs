//! The kind of source whose tools each send an HTTP request, and the sending of an API's operations too.
//!
//! A request is built as values and never as text, so a model's value cannot change its host or its shape. It is
//! checked in every build, and sent only with the feature `http`.

// Without the feature, nothing reads what the checks have parsed.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

mod base;
mod body;
mod declaration;
mod entry;
mod lints;
#[cfg(feature = "http")]
mod payload;
mod query;
#[cfg(feature = "http")]
mod reply;
#[cfg(feature = "http")]
mod request;
#[cfg(feature = "http")]
mod send;
mod service;
#[cfg(feature = "http")]
mod style;
#[cfg(feature = "http")]
mod url;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

pub(super) use self::base::Base;
pub(super) use self::body::{Body, Spread, Syntax};
pub(crate) use self::entry::KIND;
pub(super) use self::entry::Method;
pub(super) use self::query::QueryEntry;
pub(super) use self::service::{Service, ServiceKeys};
use super::arguments::Arguments;
use super::declared::{Action, Assessor};
use super::slot::Slot;
use super::template::Template;
use super::writing::Writing;
use crate::engine::ext::source::{Failure, Handled};
use crate::{Context, Error, Tool, Verdict};

/// One request, with places for a call's arguments.
pub(super) struct Endpoint {
    pub(super) method: Method,
    /// What goes before the `url` of an operation, which is only a path.
    pub(super) base: Option<Base>,
    pub(super) url: Template,
    pub(super) query: Vec<QueryEntry>,
    pub(super) headers: Vec<(String, Template)>,
    pub(super) cookies: Vec<(String, Slot)>,
    pub(super) body: Option<Body>,
    /// The type of a body for which `headers` has none. Left out, it is that of JSON or of an uploaded file.
    pub(super) media_type: Option<Template>,
    pub(super) syntax: Syntax,
    /// How the fields of a form or of a multipart body are written, by the names that they are sent under.
    pub(super) fields: BTreeMap<String, Writing>,
    pub(super) pick: Option<String>,
    pub(super) service: Arc<Service>,
}

/// How the files that a call names are judged and read. The rules for that belong to the built-in tools.
pub(crate) struct Uploads {
    pub(crate) judge: fn(&[&str], &Context) -> Verdict,
    /// Reads the files, unless their verdict is no longer the one that the call was let through with.
    pub(crate) read: fn(&[String], &Context) -> crate::Result<Vec<Bytes>>,
}

type Bytes = Vec<u8>;

impl Endpoint {
    /// Whether a null for the parameter `name` reaches the server. Only a JSON body has a way to write one.
    fn sends_null(&self, name: &str) -> bool {
        self.syntax == Syntax::Json && self.body.as_ref().is_some_and(|body| body.holds_whole(name))
    }

    fn has_files(&self) -> bool {
        let is_file = matches!(&self.body, Some(Body::Raw(slot)) if slot.writing.is_file);
        is_file || self.fields.values().any(|writing| writing.is_file)
    }
}

#[cfg(feature = "http")]
impl Action for Endpoint {
    async fn run(&self, arguments: &Arguments<'_>, ctx: &Context) -> Handled {
        let (mut request, payload) = self.request(&arguments.value, ctx.vars()).map_err(Failure::Refused)?;
        if let Some(payload) = payload {
            payload.put_in(&mut request, ctx).await.map_err(Failure::Refused)?;
        }
        self.exchange(request, ctx).await
    }

    fn assessor(&self) -> Option<Assessor<Self>> {
        self.has_files().then_some(|endpoint, arguments, ctx| {
            let (_, payload) = endpoint.request(arguments, ctx.vars())?;
            payload.map_or(Ok(Verdict::allow()), |payload| payload.verdict(ctx))
        })
    }

    fn unsent_nulls<'a>(&'a self, arguments: &'a Value) -> BTreeSet<&'a str> {
        let query = self.query.iter().flat_map(|entry| &entry.parts);
        let headers = self.headers.iter().map(|(_, template)| template);
        let body = self.body.iter().flat_map(|body| body.texts("")).map(|(_, template)| template);
        let named = query.chain(headers).chain(body).flat_map(|template| template.nulls(arguments));
        let form = self.body.iter().filter(|_| matches!(self.syntax, Syntax::Form | Syntax::Multipart));
        named
            .filter(|name| !self.sends_null(name))
            .chain(form.flat_map(|form| form.null_fields(arguments)))
            .collect()
    }

    fn describe(&self, arguments: &Value, ctx: &Context) -> crate::Result<String> {
        let (request, payload) = self.request(arguments, ctx.vars())?;
        let body = payload.map(|payload| format!(" {payload}")).unwrap_or_default();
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

    fn assessor(&self) -> Option<Assessor<Self>> {
        self.has_files().then_some(|_, _, _| Err(not_compiled()))
    }

    fn unsent_nulls<'a>(&'a self, _: &'a Value) -> BTreeSet<&'a str> {
        BTreeSet::new()
    }
}

/// Withholds `tool` from a build that cannot send its request.
pub(super) fn if_compiled(tool: Tool) -> Tool {
    if cfg!(feature = "http") { tool } else { tool.check(|_| Err(not_compiled())) }
}

fn not_compiled() -> Error {
    Error::new("it sends an HTTP request, and this build of toolrack lacks the cargo feature `http`")
}

fn is_illegal_in_header(c: char) -> bool {
    c.is_ascii_control() && c != '\t'
}
