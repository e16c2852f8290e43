//! The address that the path of an API's operation follows.

use crate::engine::ext::{Vars, variables};
use crate::{Error, Result};

/// Each address here has no slash at its end. One that is relative starts with a slash, or is empty.
#[derive(Clone)]
pub(in crate::sources) struct Base {
    /// The entry's `base_url`, with its variables not yet put in.
    pub(in crate::sources) given: Option<String>,
    /// The document's first server.
    pub(in crate::sources) usual: String,
    /// The operation's own server, if it has one.
    pub(in crate::sources) own: Option<String>,
}

impl Base {
    /// Whether the document alone says where requests go.
    pub(in crate::sources) fn is_stated(&self) -> bool {
        self.own.iter().chain([&self.usual]).any(|server| !is_relative(server))
    }

    /// Works out the address. A `base_url` that leads away from the document's server takes every operation along,
    /// so that its credentials never go to a host which only the document names.
    pub(super) fn address(&self, vars: &Vars) -> Result<String> {
        let given =
            self.given.as_ref().map(|text| variables::expand(text, vars)).transpose().map_err(Error::new)?;
        let given = given.as_deref().map(|text| text.trim().trim_end_matches('/'));
        if given.is_some_and(|text| text.contains(['?', '#'])) {
            return Err(Error::new(
                "the API's `base_url` has a query or a fragment: move that to `query`, or remove it",
            ));
        }
        let own = self.own.as_deref();
        Ok(match (given.filter(|given| *given != self.usual), own) {
            (None, None) => self.usual.clone(),
            (None, Some(own)) if is_relative(own) => format!("{}{own}", origin(&self.usual)),
            (None, Some(own)) => own.to_owned(),
            (Some(given), _) => {
                let path = own.into_iter().chain([&*self.usual]).find(|server| is_relative(server));
                format!("{given}{}", path.filter(|_| origin(given) == given).unwrap_or_default())
            }
        })
    }
}

fn is_relative(server: &str) -> bool {
    server.is_empty() || server.starts_with('/')
}

fn origin(address: &str) -> &str {
    address.match_indices('/').nth(2).map_or(address, |(end, _)| &address[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_replaces_every_host_and_keeps_only_a_relative_path() {
        const API: &str = "https://api.example/v1";
        const UPLOADS: &str = "https://uploads.example";
        for (given, usual, own, expected) in [
            (None, API, None, API),
            (None, API, Some(UPLOADS), UPLOADS),
            (None, API, Some("/v2"), "https://api.example/v2"),
            (Some("https://api.example/v1/"), API, Some(UPLOADS), UPLOADS),
            (Some("https://own.example"), API, Some(UPLOADS), "https://own.example"),
            (Some("https://own.example/"), "/app", None, "https://own.example/app"),
            (Some("https://own.example/app"), "/app", None, "https://own.example/app"),
        ] {
            let base = Base { given: given.map(Into::into), usual: usual.into(), own: own.map(Into::into) };
            assert_eq!(base.address(&Vars::default()).unwrap(), expected);
        }
    }
}
