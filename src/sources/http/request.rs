//! The request that one call sends.

use percent_encoding::{AsciiSet, CONTROLS};
use reqwest::Url;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;

use super::payload::Payload;
use super::style::{self, Pair, Place};
use super::{Body, Endpoint, Method, Syntax, is_illegal_in_header, url};
use crate::engine::ext::Vars;
use crate::sources::template::{Filled, forbid, join};
use crate::sources::writing;
use crate::sys::http::{Auth, Request};
use crate::sys::ids::percent_encoded;
use crate::sys::text::show::list;
use crate::{Error, Result};

/// What a cookie cannot hold. The rest stays as it is, since many servers decode no cookie.
const IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\').add(b'%');

impl Endpoint {
    /// Returns the request, which has yet to be given its body and its `auth`, and that body.
    pub(super) fn request(&self, arguments: &Value, vars: &Vars) -> Result<(Request, Option<Payload>)> {
        let url = self.address(arguments, vars)?;
        let (mut headers, mut auth) = self.header_map(arguments, vars)?;
        let payload = self.payload(arguments, vars, &mut headers)?;
        if payload.is_none() && matches!(self.method, Method::Post | Method::Put | Method::Patch) {
            // Some servers refuse these methods unless they state a length.
            headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        for entry in self.query.iter().filter(|entry| entry.sole_slot().is_some()) {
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
        Ok((Request { method, url, headers, auth: Some(auth), body: None }, payload))
    }

    /// Returns the body, if a call has one, and then adds its type to `headers` where that is known.
    fn payload(&self, arguments: &Value, vars: &Vars, headers: &mut HeaderMap) -> Result<Option<Payload>> {
        let Some(body) = &self.body else { return Ok(None) };
        let Some(value) = body.fill(arguments, vars)? else { return Ok(None) };
        if let Some(media_type) = &self.media_type
            && let Some(filled) = media_type.fill(arguments, vars)?
            && let Ok(media_type) = HeaderValue::try_from(join(&filled))
        {
            headers.entry(CONTENT_TYPE).or_insert(media_type);
        }
        let stated = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        match body {
            Body::Raw(slot) => Payload::raw(&value, &slot.writing),
            _ => Payload::written(&value, Syntax::of(stated), &self.fields),
        }
        .map(Some)
    }

    fn address(&self, arguments: &Value, vars: &Vars) -> Result<Url> {
        let Some(filled) = self.url.fill(arguments, vars)? else {
            let absent = self.url.slots().filter(|slot| slot.value(arguments).is_none_or(Value::is_null));
            let names = list(absent.map(|slot| &slot.name));
            return Err(Error::invalid_arguments(format!("the URL needs a value for {names}: send one")));
        };
        let base = self.base.as_ref().map(|base| base.address(vars)).transpose()?;
        let mut url = url::build(base.unwrap_or_default(), &self.url.parts, &filled)?;
        let mut pairs: Vec<_> =
            url.query().filter(|query| !query.is_empty()).map(String::from).into_iter().collect();
        let fixed = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split('=').next());
        let key = self.service.keys.auth.iter().flat_map(|auth| &auth.query).map(|key| key.name.as_str());
        let names = self.query.iter().map(|entry| entry.name.as_str()).chain(fixed).chain(key);
        for entry in &self.query {
            let styled = entry.sole_slot().filter(|slot| style::applies(&slot.writing));
            let own = match styled {
                Some(slot) => {
                    style::pairs(&entry.name, slot.value(arguments).unwrap_or(&Value::Null), &slot.writing)?
                }
                None => entry
                    .values(arguments, vars)?
                    .into_iter()
                    .map(|value| Pair::new(&entry.name, value))
                    .collect(),
            };
            style::keep_apart(&entry.name, &own, names.clone())?;
            pairs.extend(own.iter().map(|pair| pair.encoded(url::encode)));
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
            let written = |part: &Filled<'_>| match part {
                Filled::Model(slot, value) if style::applies(&slot.writing) => {
                    // The items are written raw, where their JSON had escapes.
                    let text = Value::from(style::in_text(&slot.name, value, &slot.writing, Place::Header)?);
                    forbid(&[Filled::Model(slot, &text)], is_illegal_in_header, "a header")?;
                    Ok(writing::text(&text))
                }
                other => Ok(other.text().into_owned()),
            };
            let value: String = filled.iter().map(written).collect::<Result<_>>()?;
            match [CONTENT_TYPE, CONTENT_LENGTH].into_iter().find(|known| known == name.as_str()) {
                Some(name) => _ = headers.append(name, value.trim().parse().map_err(|_| invalid())?),
                None => auth.add_header(name, &value).map_err(|_| invalid())?,
            }
        }
        for (name, slot) in &self.cookies {
            let pairs = style::pairs(name, slot.value(arguments).unwrap_or(&Value::Null), &slot.writing)?;
            style::keep_apart(name, &pairs, self.cookies.iter().map(|(other, _)| other.as_str()))?;
            for cookie in pairs {
                let invalid = || {
                    Error::invalid_arguments(format!("`{}` has a key that cannot name a cookie", slot.name))
                };
                let text = Some(cookie.encoded(|text| percent_encoded(text, IN_COOKIE)))
                    .filter(|_| !cookie.name.contains('='));
                auth.add_header("cookie", &text.ok_or_else(invalid)?).map_err(|_| invalid())?;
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
