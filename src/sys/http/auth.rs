//! The credentials of a request.
//!
//! Every caller hands its keys over as an [`Auth`], and the client adds
//! them to each attempt, so they stay out of logs and with their origin whoever supplies them.

use reqwest::Url;
use reqwest::header::{COOKIE, HeaderMap, HeaderName, HeaderValue};

/// What only the origin that a request was made for may see.
#[derive(Clone, Default)]
pub(crate) struct Auth {
    headers: HeaderMap,
    /// The names of the query parameters that are known to hold no credential.
    public_query: Vec<String>,
}

/// A header has a character that HTTP cannot carry. The caller words this, since it knows what to correct.
#[derive(Debug)]
pub(crate) struct InvalidHeader;

impl Auth {
    /// Adds a header. Any that a user has configured counts as a credential, whatever its name.
    pub(crate) fn add_header(&mut self, name: &str, value: &str) -> Result<(), InvalidHeader> {
        let name = HeaderName::try_from(name).map_err(|_| InvalidHeader)?;
        // A request has one `Cookie` header, however many cookies it has.
        let earlier = (name == COOKIE).then(|| self.headers.remove(COOKIE)).flatten();
        let earlier = earlier.map(|cookies| [cookies.as_bytes(), b"; "].concat()).unwrap_or_default();
        // A variable that was read from a file often ends with a line break.
        let value = [&earlier, value.trim().as_bytes()].concat();
        let mut value = HeaderValue::try_from(value).map_err(|_| InvalidHeader)?;
        value.set_sensitive(true);
        self.headers.append(name, value);
        Ok(())
    }

    /// Lets a redirect copy the query parameter `name` to another origin.
    pub(crate) fn allow_in_redirects(&mut self, name: &str) {
        self.public_query.push(name.to_owned());
    }

    /// Returns the headers to send, which replace any others of their names.
    pub(crate) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Drops the credentials of a request that a redirect sends `from` one origin `to` another.
    pub(super) fn leave_origin(&mut self, from: &Url, to: &mut Url) {
        self.headers.clear();
        // Servers often copy the query into a redirect. The rest stays as it is written, as it may be signed.
        let is_private = |name: &str| !self.public_query.iter().any(|public| public == name);
        let private: Vec<_> = from.query_pairs().filter(|(name, _)| is_private(name)).collect();
        let written = to.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let kept = written.zip(to.query_pairs()).filter(|(_, pair)| !private.contains(pair));
        let query = kept.map(|(written, _)| written).collect::<Vec<_>>().join("&");
        to.set_query(Some(&*query).filter(|query| !query.is_empty()));
    }
}
