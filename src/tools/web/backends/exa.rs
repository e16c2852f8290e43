//! Exa's search and contents.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Extractor, Found, Hit, Page, Searcher, nonempty_page};
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Call, Connection, Reply, Service};
use crate::{Context, Error, Result};

static SERVICE: Service = Service {
    name: "Exa",
    base_url: "https://api.exa.ai",
    variable: "EXA_API_KEY",
    key_header: ("x-api-key", ""),
    is_self_hosted: false,
    fault: Reply::usual_fault,
};

pub(super) struct Exa;

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    /// Exa reports a page that it could not read here, in a reply that has a successful status.
    #[serde(default)]
    statuses: Vec<Value>,
}

impl Searcher for Exa {
    fn service(&self) -> &'static Service {
        &SERVICE
    }

    fn search<'a>(
        &self,
        to: Connection<'a>,
        query: &'a str,
        limit: usize,
        ctx: &'a Context,
    ) -> BoxFuture<'a, Result<Found>> {
        Box::pin(async move {
            // Exa sends no text unless it is asked to.
            let request = json!({ "query": query, "numResults": limit, "contents": { "text": { "maxCharacters": 500 } } });
            let Results { results: hits, .. } = to.json(Call::post(to.url("search")?, &request), ctx).await?;
            Ok(Found { hits, notes: Vec::new() })
        })
    }
}

impl Extractor for Exa {
    fn extract<'a>(&self, to: Connection<'a>, url: &'a Url, ctx: &'a Context) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            let request = json!({ "urls": [url.as_str()], "text": true });
            let mut reply: Results = to.json(Call::post(to.url("contents")?, &request), ctx).await?;
            match (reply.statuses.iter().find(|status| status["status"] == "error"), reply.results.pop()) {
                (Some(status), _) => Err(Error::new(format!("Exa could not read it: {}", status["error"]))),
                (_, Some(page)) => nonempty_page(page.title, page.description, to),
                (_, None) => Err(Error::new("Exa gave neither the page nor a reason")),
            }
        })
    }
}
