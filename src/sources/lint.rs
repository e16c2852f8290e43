//! What is probably a mistake in a declared tool, though the tool can run.

use super::binder::{ALL, Binder};
use super::command::Command;
use super::http::Endpoint;
use super::parameters::{self, kind_of};
use super::{Action, pointer, slot};
use crate::Code;
use crate::engine::config::Flaw;
use crate::engine::config::declared::{Declaration, Http, Kind, Method, Parameter};
use crate::sys::text::show::excerpt;

/// Warnings about `declaration`. None repeats an error of [`declare`](super::declare).
pub(crate) fn lint(declaration: &Declaration) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    for (name, parameter) in declaration.parameters.iter().flatten() {
        idle_keywords(parameter, &pointer("/parameters", name), declaration.http.is_some(), &mut flaws);
    }
    let Some(schema) = parameters::input_schema(declaration, &mut Vec::new()) else { return flaws };
    let mut binder = Binder::new(Some(&schema), declaration, Vec::new());
    match (Action::new(declaration, &mut binder), &declaration.http) {
        (Some(Action::Command(command)), _) => dangling_options(&command, &mut flaws),
        (Some(Action::Http(endpoint)), Some(http)) => {
            request(&endpoint, http, &mut flaws);
            // A template with an error may be the one that was meant to send it.
            if binder.flaws.is_empty() {
                unsent(slot::names(&schema), &binder.used, declaration, &mut flaws);
            }
        }
        _ => {}
    }
    if binder.flaws.is_empty() {
        bare_variables(declaration, &mut flaws);
    }
    flaws
}

/// Finds `$TOKEN` where `${TOKEN}` was meant. A command's arguments and a body are passed over,
/// since they may hold code with variables of its own.
fn bare_variables(declaration: &Declaration, flaws: &mut Vec<Flaw>) {
    let mut texts = Vec::from_iter(declaration.cwd.iter().map(|cwd| ("/cwd".to_owned(), cwd)));
    texts.extend(declaration.env.iter().flatten().map(|(key, text)| (pointer("/env", key), text)));
    if let Some(http) = &declaration.http {
        texts.push(("/http/url".to_owned(), &http.url));
        texts.extend(http.query.iter().map(|(key, text)| (pointer("/http/query", key), text)));
        texts.extend(http.headers.iter().map(|(key, text)| (pointer("/http/headers", key), text)));
    }
    for (at, text) in texts {
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        let mut names = text.split('$').skip(1).filter_map(|after| after.split(ends_name).next());
        // Lower case is left alone: OData's `$filter` is no variable.
        let is_capitals =
            |name: &&str| name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase);
        if let Some(name) = names.find(is_capitals).map(excerpt) {
            let message = format!("`${name}` is plain text here, and no variable is read");
            flaws.push(Flaw::warning(Code::InvalidTemplate, at, message, format!("write `${{{name}}}`")));
        }
    }
}

fn idle_keywords(parameter: &Parameter, at: &str, is_http: bool, flaws: &mut Vec<Flaw>) {
    let kind = kind_of(parameter);
    let numbers = (matches!(kind, Kind::Integer | Kind::Number), "a number");
    let (strings, arrays) = ((kind == Kind::String, "a string"), (kind == Kind::Array, "an array"));
    let keywords = [
        ("minimum", parameter.minimum.is_some(), numbers),
        ("maximum", parameter.maximum.is_some(), numbers),
        ("minLength", parameter.min_length.is_some(), strings),
        ("maxLength", parameter.max_length.is_some(), strings),
        ("pattern", parameter.pattern.is_some(), strings),
        ("items", parameter.items.is_some(), arrays),
        ("minItems", parameter.min_items.is_some(), arrays),
        ("maxItems", parameter.max_items.is_some(), arrays),
        ("properties", parameter.properties.is_some(), (kind == Kind::Object, "an object")),
        ("allow_dash", parameter.allow_dash, (!is_http, "a `command`")),
    ];
    for (key, is_set, (applies, subject)) in keywords {
        if is_set && !applies {
            let message = format!("`{key}` applies only to {subject}, so it does nothing here");
            let help =
                if key == "allow_dash" { "remove it" } else { "remove it, or set the `type` that it is for" };
            flaws.push(Flaw::warning(Code::NoEffect, pointer(at, key), message, help));
        }
    }
    if let Some(items) = &parameter.items {
        idle_keywords(items, &pointer(at, "items"), is_http, flaws);
    }
    for (name, field) in parameter.properties.iter().flatten() {
        idle_keywords(field, &pointer(&pointer(at, "properties"), name), is_http, flaws);
    }
}

/// Finds `-n, "{{ count }}"` where `count` may be absent, which would leave `-n` behind.
fn dangling_options(command: &Command, flaws: &mut Vec<Flaw>) {
    for pair in command.groups.windows(2) {
        let ([option], [value]) = (&pair[0].words[..], &pair[1].words[..]) else { continue };
        let is_option = |text: &&str| text.starts_with('-') && *text != "--" && !text.contains('=');
        if let Some(option) = option.template.literal().filter(is_option)
            && let Some(slot) = value.template.slots().find(|slot| slot.is_optional)
            && !pair[1].is_list
            && !value.template.start().starts_with('-')
        {
            let name = &slot.name;
            let message =
                format!("when `{name}` is left out, `{option}` stays and may take the next argument");
            let help = format!(
                "write `[{option}, \"{{{{ {name} }}}}\"]` to drop both, or `[\"{{{{ {name} }}}}\"]` if `{option}` takes no value"
            );
            flaws.push(Flaw::warning(Code::InvalidTemplate, &value.at, message, help));
        }
    }
}

fn request(endpoint: &Endpoint, http: &Http, flaws: &mut Vec<Flaw>) {
    for slot in endpoint.url.slots().filter(|slot| slot.is_optional) {
        let message = format!("`{}` is optional, but a call without it has no URL and is refused", slot.name);
        let help = "make it required, give it a default, or move it to `query`";
        flaws.push(Flaw::warning(Code::InvalidTemplate, "/http/url", message, help));
    }
    if matches!(http.method, Method::Post | Method::Patch) && http.retries.is_some_and(|retries| retries > 0)
    {
        let message = "a `POST` or `PATCH` is never sent again, since it could take effect twice";
        flaws.push(Flaw::warning(Code::NoEffect, "/http/retries", message, "remove `retries`"));
    }
    if matches!(http.method, Method::Get | Method::Head) && http.body.is_some() {
        let message = "most servers ignore the body of a `GET` or `HEAD`";
        flaws.push(Flaw::warning(
            Code::NoEffect,
            "/http/body",
            message,
            "set `method: POST`, or use `query`",
        ));
    }
}

fn unsent<'a>(
    names: impl Iterator<Item = &'a str>,
    used: &[String],
    declaration: &Declaration,
    flaws: &mut Vec<Flaw>,
) {
    let parent = if declaration.parameters.is_some() { "/parameters" } else { "/input_schema/properties" };
    for name in names {
        if !used.iter().any(|path| path == ALL || path.split('.').next() == Some(name)) {
            let message = format!("the request sends `{name}` nowhere");
            let help = format!("put `{{{{ {name} }}}}` in `url`, `query`, `headers` or `body`, or remove it");
            flaws.push(Flaw::warning(Code::UnusedParameter, pointer(parent, name), message, help));
        }
    }
}
