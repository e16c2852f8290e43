//! The request that one call sends.

use reqwest::Url;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::{Endpoint, is_illegal_in_header, url};
use crate::config::declared::Method;
use crate::sources::template::{Part, Template, forbid, join};
use crate::sys::http::Request;
use crate::tool::name::list;
use crate::tool::{Error, Result, Vars};

impl Endpoint {
    pub(super) fn request(&self, arguments: &Value, vars: &Vars) -> Result<Request> {
        let (url, mut headers) = (self.address(arguments, vars)?, self.header_map(arguments, vars)?);
        let body = match &self.body {
            Some(body) => body.fill(arguments, vars)?.map(|value| value.to_string().into_bytes()),
            None => None,
        };
        if body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        } else if matches!(self.method, Method::Post | Method::Put | Method::Patch) {
            // Some servers refuse these methods unless they state a length.
            headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }
        let is_models = |value: &Template| matches!(value.parts[..], [Part::Parameter(_)]);
        let public_query =
            self.query.iter().filter(|(_, value)| is_models(value)).map(|(name, _)| name.clone());
        let method = match self.method {
            Method::Get => reqwest::Method::GET,
            Method::Head => reqwest::Method::HEAD,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
            Method::Options => reqwest::Method::OPTIONS,
        };
        Ok(Request {
            method,
            url,
            headers,
            body,
            public_query: public_query.collect(),
            retries: self.retries,
        })
    }

    fn address(&self, arguments: &Value, vars: &Vars) -> Result<Url> {
        let Some(filled) = self.url.fill(arguments, vars)? else {
            let absent = self.url.slots().filter(|slot| slot.value(arguments).is_none_or(Value::is_null));
            let names = list(absent.map(|slot| &slot.name));
            return Err(Error::invalid_arguments(format!("the URL needs a value for {names}: send one")));
        };
        let mut url = url::build(&filled)?;
        let mut pairs: Vec<_> =
            url.query().filter(|query| !query.is_empty()).map(String::from).into_iter().collect();
        for (name, template) in &self.query {
            for value in template.repeat(arguments, vars)? {
                pairs.push(format!("{}={}", url::encode(name), url::encode(&join(&value))));
            }
        }
        if !pairs.is_empty() {
            url.set_query(Some(&pairs.join("&")));
        }
        Ok(url)
    }

    fn header_map(&self, arguments: &Value, vars: &Vars) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, template) in &self.headers {
            let Some(filled) = template.fill(arguments, vars)? else { continue };
            forbid(&filled, is_illegal_in_header, "a header")?;
            let invalid = || {
                Error::new(format!(
                    "the header `{name}` cannot be sent: look for a line break in its variables"
                ))
            };
            // A variable that was read from a file often ends with a newline.
            let mut value =
                HeaderValue::from_bytes(join(&filled).trim_ascii().as_bytes()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.append(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        Ok(headers)
    }
}
