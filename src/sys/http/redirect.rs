//! Follows redirects, and takes no credential and no body to another origin.

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Method, Response, StatusCode, Url};

use super::{Request, header};

pub(crate) const MAX_REDIRECTS: usize = 10;

/// Why a redirect was not followed. No message quotes its address.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RedirectError {
    #[error("it is the eleventh in a row")]
    TooMany,
    #[error("its address is malformed: {0}")]
    Malformed(String),
    #[error("it leads away from HTTP")]
    Scheme(String),
    #[error("it leads from https to http")]
    Downgrade,
    #[error("it would take the request's body to another origin")]
    Body,
    #[error("HTTP cannot be set up for it: {0}")]
    Setup(String),
}

/// Returns the first reply that is no redirect, with its URL. Every hop goes through `send`, which also gets
/// the number of redirects so far, and may refuse it.
pub(crate) async fn follow_redirects<E, F>(
    mut request: Request,
    mut send: impl FnMut(Request, usize) -> F,
) -> Result<(Url, Response), E>
where
    E: From<RedirectError>,
    F: Future<Output = Result<Response, E>>,
{
    for redirects in 0..=MAX_REDIRECTS {
        let response = send(request.clone(), redirects).await?;
        let location = header(&response, LOCATION);
        if location.is_empty() || !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
            return Ok((request.url, response));
        }
        request.redirect(response.status(), &location)?;
    }
    Err(RedirectError::TooMany.into())
}

impl Request {
    /// Becomes the request that a redirect asks for.
    fn redirect(&mut self, status: StatusCode, location: &str) -> Result<(), RedirectError> {
        let mut url = self.url.join(location).map_err(|cause| RedirectError::Malformed(cause.to_string()))?;
        match (self.url.scheme(), url.scheme()) {
            ("https", "http") if self.auth.is_some() => return Err(RedirectError::Downgrade),
            (_, "http" | "https") => {}
            (_, scheme) => return Err(RedirectError::Scheme(scheme.to_owned())),
        }
        // These statuses say that the request was handled. After any other, a GET would pass for its success.
        let was_handled =
            status == StatusCode::SEE_OTHER || status == StatusCode::FOUND && self.method == Method::POST;
        if was_handled && self.method != Method::HEAD {
            self.method = Method::GET;
            self.body = None;
            self.headers.remove(CONTENT_TYPE);
            self.headers.remove(CONTENT_LENGTH);
        }
        if url.origin() != self.url.origin() {
            if self.body.is_some() {
                return Err(RedirectError::Body);
            }
            self.headers.remove(CONTENT_TYPE);
            if let Some(auth) = &mut self.auth {
                auth.leave_origin(&self.url, &mut url);
            }
        }
        self.url = url;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::http::Auth;

    fn request(method: Method) -> Request {
        let mut auth = Auth::default();
        auth.add_header("x-key", "s").unwrap();
        auth.allow_in_redirects("q");
        Request {
            body: (method == Method::POST).then(Default::default),
            method,
            url: Url::parse("https://user:word@a.example/x?key=s+t&q=tea").unwrap(),
            headers: Default::default(),
            auth: Some(auth),
        }
    }

    fn redirected(method: Method, status: u16, location: &str) -> Result<Request, RedirectError> {
        let mut request = request(method);
        request.redirect(StatusCode::from_u16(status).unwrap(), location).map(|()| request)
    }

    #[test]
    fn another_origin_gets_no_header_and_no_private_query() {
        let request = redirected(Method::GET, 302, "//b.example/y?key=s%20t&q=tea&sig=a%2Fb").unwrap();
        assert_eq!(request.url.as_str(), "https://b.example/y?q=tea&sig=a%2Fb");
        assert!(request.auth.unwrap().headers().is_empty());
        assert_eq!(redirected(Method::GET, 302, "/y").unwrap().auth.unwrap().headers().len(), 1);
    }

    #[test]
    fn a_post_becomes_a_get_only_once_it_was_handled() {
        for (status, method) in [(301, "POST"), (302, "GET"), (303, "GET"), (307, "POST"), (308, "POST")] {
            assert_eq!(redirected(Method::POST, status, "/y").unwrap().method, method, "{status}");
        }
    }

    #[test]
    fn a_redirect_takes_no_body_elsewhere_and_never_leaves_https() {
        assert!(redirected(Method::POST, 307, "https://b.example/").is_err());
        assert!(redirected(Method::GET, 302, "http://a.example/").is_err());
        assert!(redirected(Method::GET, 302, "file:///notes").is_err());
    }

    #[test]
    fn a_request_with_nothing_private_keeps_its_query_and_may_leave_https() {
        let mut request = Request { auth: None, ..request(Method::GET) };
        request.redirect(StatusCode::FOUND, "http://b.example/?key=s+t").unwrap();
        assert_eq!(request.url.as_str(), "http://b.example/?key=s+t");
        assert!(request.redirect(StatusCode::FOUND, "file:///notes").is_err());
    }
}
