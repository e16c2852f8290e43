//! What is probably a mistake in a declared request, though it can be sent.

use super::Endpoint;
use super::body::{Body, Syntax};
use super::entry::{Http, Method};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::sources::binder::Binder;
use crate::sources::parameters::{Signature, input_schema};
use crate::sources::template::Template;
use crate::sources::{lint, pointer, splices};
use crate::sys::text::show::excerpt;

pub(super) fn all(signature: &Signature, http: &Http) -> Vec<Flaw> {
    let mut flaws = lint::idle_keywords(signature, false);
    let Some(schema) = input_schema(signature, &mut Vec::new()) else { return flaws };
    let mut binder = Binder::new(Some(&schema), signature, Vec::new());
    let endpoint = Endpoint::declared(http, Default::default(), &mut binder);
    request(&endpoint, http, &mut flaws);
    body(&endpoint, signature, &mut flaws);
    idle_writings(&endpoint, signature, &mut flaws);
    unsent_files(&endpoint, signature, &mut flaws);
    flaws.extend(http.pick.as_deref().and_then(pick));
    let places = "`url`, `query`, `headers` or `body`";
    flaws.extend(lint::unsent(&schema, &binder.used, signature, "request", places));
    // The body is passed over, since it may hold code with variables of its own.
    let query = http.query.iter().flat_map(|(name, value)| value.texts(name));
    let headers = http.headers.iter().map(|(name, text)| (pointer("/http/headers", name), text));
    lint::bare_variables(query.chain(headers).chain([("/http/url".to_owned(), &http.url)]), &mut flaws);
    flaws
}

/// Finds the keys of parameters that say how to write them, where nothing goes by those.
fn idle_writings(endpoint: &Endpoint, signature: &Signature, flaws: &mut Vec<Flaw>) {
    let is_among = |name: &str, template: &Template| template.slots().any(|slot| slot.name == name);
    for (name, parameter) in signature.parameters.iter().flatten() {
        let writing = parameter.writing();
        let mut idle = |key: &str, place: &str| {
            let message = format!("`{key}` does nothing here, since `{}` is not {place}", excerpt(name));
            let at = pointer(&pointer("/parameters", name), key);
            flaws.push(Flaw::warning(Code::NoEffect, at, message, "remove it"));
        };
        if writing.allow_slash && !is_among(name, &endpoint.url) {
            idle("allow_slash", "in `url`");
        }
        let query = endpoint.query.iter().flat_map(|entry| &entry.parts);
        let mut outside = query.chain(endpoint.headers.iter().map(|(_, text)| text)).chain([&endpoint.url]);
        let is_in_json = endpoint.syntax == Syntax::Json && !outside.any(|text| is_among(name, text));
        if writing.is_styled() && is_in_json {
            idle(
                if writing.style.is_some() { "style" } else { "explode" },
                "in `url`, `query`, `headers` or a form",
            );
        }
    }
}

/// Finds the files, at any depth, of which only the path would be sent.
fn unsent_files(endpoint: &Endpoint, signature: &Signature, flaws: &mut Vec<Flaw>) {
    let is_sent = |name: &str| match &endpoint.body {
        Some(Body::Raw(slot)) => slot.name == name,
        Some(Body::Arguments) => !name.contains('.'),
        Some(Body::Object(fields)) => {
            fields.iter().flat_map(|(_, field)| field.sole_slot()).any(|slot| slot.name == name)
        }
        Some(whole) => whole
            .sole_slot()
            .zip(name.rsplit_once('.'))
            .is_some_and(|(slot, (parent, _))| slot.name == parent),
        None => false,
    };
    for (at, parameter) in signature.all_parameters() {
        let name = at.trim_start_matches('/').replace("/properties/", ".");
        let name = name.strip_suffix("/items").unwrap_or(&name);
        if parameter.format.as_deref() == Some("binary") && !is_sent(name) {
            let message = format!(
                "`format` does nothing here, since `{}` is not the whole `body`, or a field of a multipart one",
                excerpt(name)
            );
            flaws.push(Flaw::warning(
                Code::NoEffect,
                format!("/parameters{at}/format"),
                message,
                "remove it",
            ));
        }
    }
}

fn request(endpoint: &Endpoint, http: &Http, flaws: &mut Vec<Flaw>) {
    for slot in endpoint.url.slots().filter(|slot| slot.is_optional) {
        let message = format!("`{}` is optional, but a call without it has no URL and is refused", slot.name);
        let help = "make it required, give it a default, or move it to `query`";
        flaws.push(Flaw::warning(Code::InvalidTemplate, "/http/url", message, help));
    }
    if matches!(http.method, Method::Post | Method::Patch)
        && http.service.retries.is_some_and(|retries| retries > 0)
    {
        let message = "a `POST` or `PATCH` is never sent again, since it could take effect twice";
        flaws.push(Flaw::warning(Code::NoEffect, "/http/retries", message, "remove `retries`"));
    }
    if matches!(http.method, Method::Get | Method::Head) && http.body.is_some() {
        let message = "most servers ignore the body of a `GET` or `HEAD`";
        let help = "set `method: POST`, or use `query`";
        flaws.push(Flaw::warning(Code::NoEffect, "/http/body", message, help));
    }
}

/// Finds a `pick` that is written as JSONPath or jq would have it.
fn pick(pointer: &str) -> Option<Flaw> {
    let is_pattern = |step: &&str| *step == "*" || step.ends_with(']') && step.contains('[');
    let step = pointer.split('/').find(is_pattern)?;
    let message = format!("`pick` names one place, so `{}` is looked for as a key", excerpt(step));
    let help = "pick the whole array, as in `/items`, or one item, as in `/items/0/id`";
    Some(Flaw::warning(Code::InvalidValue, "/http/pick", message, help))
}

fn body(endpoint: &Endpoint, signature: &Signature, flaws: &mut Vec<Flaw>) {
    if let Some(Body::Text(template)) = &endpoint.body
        && endpoint.syntax == Syntax::Json
        && splices::is_json(template.start().trim_start())
    {
        let message = "this is text, so it is sent as one JSON string and not as what it spells";
        let help = "remove the quotes around it, so that it is a mapping: `body: { q: \"{{ q }}\" }`";
        flaws.push(Flaw::warning(Code::InvalidValue, "/http/body", message, help));
    }
    let texts = endpoint.body.as_ref().map(|body| body.texts("/http/body")).unwrap_or_default();
    flaws.extend(texts.iter().filter_map(|(at, template)| lint::lost_words(template, at, "")));

    let help = "make it a whole value in a JSON `body`, or remove `nullable`";
    flaws.extend(lint::unsent_nulls(signature, |name| endpoint.sends_null(name), help));
}
