//! What is probably a mistake in a declared request, though it can be sent.

use super::Endpoint;
use super::entry::{Http, Method};
use crate::Code;
use crate::engine::ext::source::Flaw;
use crate::sources::binder::{ALL, Binder};
use crate::sources::parameters::{Signature, input_schema};
use crate::sources::{lint, pointer, slot};

pub(super) fn all(signature: &Signature, http: &Http) -> Vec<Flaw> {
    let mut flaws = lint::idle_keywords(signature, false);
    let Some(schema) = input_schema(signature, &mut Vec::new()) else { return flaws };
    let mut binder = Binder::new(Some(&schema), signature, Vec::new());
    request(&Endpoint::new(http, &mut binder), http, &mut flaws);
    unsent(slot::names(&schema), &binder.used, signature, &mut flaws);
    // The body is passed over, since it may hold code with variables of its own.
    let query = http.query.iter().map(|(name, text)| (pointer("/http/query", name), text));
    let headers = http.headers.iter().map(|(name, text)| (pointer("/http/headers", name), text));
    lint::bare_variables(query.chain(headers).chain([("/http/url".to_owned(), &http.url)]), &mut flaws);
    flaws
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
        let help = "set `method: POST`, or use `query`";
        flaws.push(Flaw::warning(Code::NoEffect, "/http/body", message, help));
    }
}

/// Finds the parameters among `names` that no template has `used`.
fn unsent<'a>(
    names: impl Iterator<Item = &'a str>,
    used: &[String],
    signature: &Signature,
    flaws: &mut Vec<Flaw>,
) {
    let parent = if signature.parameters.is_some() { "/parameters" } else { "/input_schema/properties" };
    for name in names {
        if !used.iter().any(|path| path == ALL || path.split('.').next() == Some(name)) {
            let message = format!("the request sends `{name}` nowhere");
            let help = format!("put `{{{{ {name} }}}}` in `url`, `query`, `headers` or `body`, or remove it");
            flaws.push(Flaw::warning(Code::UnusedParameter, pointer(parent, name), message, help));
        }
    }
}
