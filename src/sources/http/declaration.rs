//! Makes the endpoint of a declared `http`, and reports its mistakes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::entry::Http;
use super::{Body, Endpoint, QueryEntry, Service, Syntax, is_illegal_in_header};
use crate::Code;
use crate::engine::ext::JsonType;
use crate::sources::auth::Tokens;
use crate::sources::binder::Binder;
use crate::sources::template::{Part, Template};
use crate::sources::writing::{Style, Writing};
use crate::sources::{is_header_name, pointer};
use crate::sys::text::show::excerpt;

impl Endpoint {
    pub(super) fn declared(http: &Http, tokens: Arc<Tokens>, binder: &mut Binder<'_>) -> Self {
        if let Some(pick) = http.pick.as_ref().filter(|pick| !pick.is_empty() && !pick.starts_with('/')) {
            let help = "start each key with `/`, as in `/data/0/title`";
            binder.flag(Code::InvalidValue, "/http/pick", format!("`{pick}` is not a JSON pointer"), help);
        }
        let url = address(&http.url, binder);
        let query = http.query.iter().map(|(name, value)| QueryEntry::new(name, value, binder)).collect();
        let headers = http.headers.iter().map(|(name, value)| header(name, value, binder)).collect();
        let body = Body::of(http, binder);
        let service = Service::new(&http.service, binder.variables.clone(), tokens);
        binder.flaws.extend(http.service.flaws("/http", http.headers.keys()));
        let key = http.service.auth.as_ref().and_then(|auth| auth.query.as_ref());
        if let Some(key) = key.filter(|key| http.query.contains_key(&key.name)) {
            let message = format!("`query` sets `{}` too", excerpt(&key.name));
            binder.flag(Code::InvalidValue, "/http/auth", message, "keep one of the two");
        }
        binder.variables.clone_from(&service.variables);
        let endpoint = Self {
            method: http.method,
            base: None,
            url,
            query,
            headers,
            cookies: Vec::new(),
            fields: body.as_ref().map(|body| fields(body, binder)).unwrap_or_default(),
            body,
            media_type: None,
            syntax: Syntax::stated_in(http),
            pick: http.pick.clone(),
            service: Arc::new(service),
        };
        endpoint.check_writings(binder);
        endpoint
    }

    /// Flags each `style` and each file that stands where it cannot be written.
    fn check_writings(&self, binder: &mut Binder<'_>) {
        let mut wrong = |at: String, name: &str, what: &str, help: &str| {
            binder.flag(Code::InvalidValue, at, format!("`{name}` {what}"), help);
        };
        let is_for_pairs = |style: Style| !matches!(style, Style::Simple | Style::Label | Style::Matrix);
        const MISPLACED: &str = "has a `style` that cannot be used here";
        const PAIRS: &str =
            "use `form`, `spaceDelimited`, `pipeDelimited` or `deepObject`, and make it the whole value";
        for slot in self.url.slots().filter(|slot| slot.writing.style.is_some_and(is_for_pairs)) {
            wrong(
                "/http/url".into(),
                &slot.name,
                MISPLACED,
                "use `simple`, `label` or `matrix`, or move it to `query`",
            );
        }
        for (name, slot) in
            self.headers.iter().flat_map(|(name, text)| text.slots().map(move |slot| (name, slot)))
        {
            if slot.writing.style.is_some_and(|style| style != Style::Simple) {
                wrong(pointer("/http/headers", name), &slot.name, MISPLACED, "use `simple`");
            }
        }
        for entry in &self.query {
            let mut styled =
                entry.parts.iter().flat_map(Template::slots).filter(|slot| slot.writing.is_styled());
            let is_misplaced =
                |writing: &Writing| entry.sole_slot().is_none() || !writing.style.is_none_or(is_for_pairs);
            if let Some(slot) = styled.find(|slot| is_misplaced(&slot.writing)) {
                wrong(pointer("/http/query", &entry.name), &slot.name, MISPLACED, PAIRS);
            }
        }
        if let Some(Body::Raw(slot)) = &self.body {
            // A file that has its parts already comes with a boundary of its own.
            let has_boundary = |(name, text): &(String, Template)| {
                name.eq_ignore_ascii_case("content-type") && text.start().contains("boundary=")
            };
            if slot.kind == Some(JsonType::Array) {
                let help = "make it a field of `body`, with `Content-Type: multipart/form-data` in `headers`";
                wrong("/http/body".into(), &slot.name, "is several files, which cannot be one body", help);
            } else if self.syntax == Syntax::Multipart && !self.headers.iter().any(has_boundary) {
                let help =
                    format!("write its fields as a mapping: `body: {{ file: \"{{{{ {} }}}}\" }}`", slot.name);
                wrong(
                    "/http/body".into(),
                    &slot.name,
                    "would be sent whole, and not as a part of a form",
                    &help,
                );
            }
        }
        for (name, writing) in &self.fields {
            if writing.is_file && self.syntax != Syntax::Multipart {
                let help =
                    "add `Content-Type: multipart/form-data` to `headers`, or make it the whole `body`";
                wrong(pointer("/http/body", name), name, "is a file, which this body cannot hold", help);
            } else if self.syntax != Syntax::Json && !writing.style.is_none_or(is_for_pairs) {
                wrong(pointer("/http/body", name), name, MISPLACED, PAIRS);
            }
        }
    }
}

/// Finds how each field of `body` is written, if it is one parameter.
fn fields(body: &Body, binder: &Binder<'_>) -> BTreeMap<String, Writing> {
    let listed = match body {
        Body::Arguments => binder.signature.parameters.as_ref(),
        Body::Text(text) => {
            text.sole_slot().and_then(|slot| binder.short_form(&slot.name)?.properties.as_ref())
        }
        _ => None,
    };
    let mut all: BTreeMap<_, _> =
        listed.into_iter().flatten().map(|(name, one)| (name.clone(), one.writing())).collect();
    for (name, field) in if let Body::Object(fields) = body { &fields[..] } else { &[] } {
        if let Some(slot) = field.sole_slot() {
            all.insert(name.clone(), slot.writing.clone());
        }
    }
    all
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
    if binder.plain_key(name, &at, "a header") && !is_header_name(name) {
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
