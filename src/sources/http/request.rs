//! The request that one call sends.

use reqwest::Url;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::{Map, Value};

use super::body::Syntax;
use super::entry::Method;
use super::{Endpoint, is_illegal_in_header, url};
use crate::engine::ext::Vars;
use crate::sources::template::{Filled, forbid, join};
use crate::sys::http::{Auth, Request};
use crate::sys::json::verbatim;
use crate::sys::text::show::list;
use crate::{Error, Result};

impl Endpoint {
    pub(super) fn request(&self, arguments: &Value, vars: &Vars) -> Result<Request> {
        let url = self.address(arguments, vars)?;
        let (mut headers, mut auth) = self.header_map(arguments, vars)?;
        let body = match &self.body {
            Some(body) => body.fill(arguments, vars)?.map(|value| written(&value, &headers)).transpose()?,
            None => None,
        };
        if body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        } else if matches!(self.method, Method::Post | Method::Put | Method::Patch) {
            // Some servers refuse these methods unless they state a length.
            headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        for entry in self.query.iter().filter(|entry| entry.is_models()) {
            auth.allow_in_redirects(&entry.name);
        }
        let method = match self.method {
            Method::Get => reqwest::Method::GET,
            Method::Head => reqwest::Method::HEAD,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
            Method::Options => reqwest::Method::OPTIONS,
        };
        Ok(Request { method, url, headers, auth: Some(auth), body: body.map(Into::into) })
    }

    fn address(&self, arguments: &Value, vars: &Vars) -> Result<Url> {
        let Some(filled) = self.url.fill(arguments, vars)? else {
            let absent = self.url.slots().filter(|slot| slot.value(arguments).is_none_or(Value::is_null));
            let names = list(absent.map(|slot| &slot.name));
            return Err(Error::invalid_arguments(format!("the URL needs a value for {names}: send one")));
        };
        let mut url = url::build(&self.url.parts, &filled)?;
        let mut pairs: Vec<_> =
            url.query().filter(|query| !query.is_empty()).map(String::from).into_iter().collect();
        for entry in &self.query {
            for value in entry.values(arguments, vars)? {
                pairs.push(format!("{}={}", url::encode(&entry.name), url::encode(&value)));
            }
        }
        if !pairs.is_empty() {
            url.set_query(Some(&pairs.join("&")));
        }
        Ok(url)
    }

    /// Returns the headers that describe the body, and all the others, any of which may be a credential.
    fn header_map(&self, arguments: &Value, vars: &Vars) -> Result<(HeaderMap, Auth)> {
        let mut headers = HeaderMap::new();
        let mut auth = Auth::default();
        for (name, template) in &self.headers {
            let Some(filled) = template.fill(arguments, vars)? else { continue };
            forbid(&filled, is_illegal_in_header, "a header")?;
            keep_in_place(name, &filled)?;
            let invalid = || {
                Error::new(format!(
                    "the header `{name}` cannot be sent: look for a line break in its variables"
                ))
            };
            let value = join(&filled);
            match [CONTENT_TYPE, CONTENT_LENGTH].into_iter().find(|known| known == name.as_str()) {
                Some(name) => _ = headers.append(name, value.trim().parse().map_err(|_| invalid())?),
                None => auth.add_header(name, &value).map_err(|_| invalid())?,
            }
        }
        Ok((headers, auth))
    }
}

/// Refuses a model's value that would end its cookie, its quotes or its `key=value` in the header `name`.
fn keep_in_place(name: &str, filled: &[Filled<'_>]) -> Result<()> {
    let is_cookie = name.eq_ignore_ascii_case("cookie") && filled.len() > 1;
    let mut is_quoted = false;
    let mut has_key = false;
    for part in filled {
        let alone = std::slice::from_ref(part);
        match part {
            Filled::Author(text) => {
                is_quoted ^= text.matches('"').count() % 2 == 1;
                has_key |= text.contains(['=', ';']);
            }
            // Some servers split cookies at a comma or a blank too, and pay no heed to quotes.
            _ if is_cookie => forbid(alone, |c| ";,\"\\ \t".contains(c), "a cookie")?,
            _ if is_quoted => forbid(alone, |c| "\"\\".contains(c), "a quoted part of a header")?,
            _ if has_key => forbid(alone, |c| ";,\"".contains(c), "one value of a header")?,
            Filled::Model(..) => {}
        }
    }
    Ok(())
}

/// A body in the syntax that its `Content-Type` promises.
fn written(body: &Value, headers: &HeaderMap) -> Result<Vec<u8>> {
    let stated = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let text = match (Syntax::of(stated), body) {
        // The stand-in for a long number is an object too.
        (Syntax::Form, Value::Object(fields)) if verbatim::to_string(body).starts_with('{') => form(fields),
        (Syntax::Text, Value::String(text)) => text.clone(),
        (Syntax::Json | Syntax::Text, _) => verbatim::to_string(body),
        (Syntax::Form | Syntax::Unsupported, _) => {
            return Err(Error::new(
                "the tool's `body` cannot be sent as its `Content-Type`: change one of them",
            ));
        }
    };
    Ok(text.into_bytes())
}

/// As in a query, an array repeats its pair and a null drops it.
fn form(fields: &Map<String, Value>) -> String {
    let mut pairs = Vec::new();
    for (name, field) in fields {
        let values = field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice);
        for value in values.iter().filter(|value| !value.is_null()) {
            let text = value.as_str().map_or_else(|| verbatim::to_string(value), String::from);
            pairs.push(format!("{}={}", url::encode(name), url::encode(&text)));
        }
    }
    pairs.join("&")
}
