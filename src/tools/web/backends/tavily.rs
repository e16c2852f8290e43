//! Tavily's search and extraction.

use reqwest::Url;
use serde::Deserialize;
use serde_json::json;

use super::{Extractor, Found, Hit, Page, Searcher, check_query_length, nonempty_page, or_empty};
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Call, Connection, Fault, Reply, Service};
use crate::{Context, Error, Result};

/// Tavily gives no second page of results.
const MAX_RESULTS: usize = 20;

static SERVICE: Service = Service {
    name: "Tavily",
    base_url: "https://api.tavily.com",
    variable: "TAVILY_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: false,
    fault,
};

pub(super) struct Tavily;

#[derive(Deserialize)]
struct Results<T> {
    results: Vec<T>,
    #[serde(default)]
    failed_results: Vec<FailedUrl>,
}

#[derive(Deserialize)]
struct Extracted {
    #[serde(default, deserialize_with = "or_empty")]
    title: String,
    #[serde(default, deserialize_with = "or_empty")]
    raw_content: String,
}

#[derive(Deserialize)]
struct FailedUrl {
    error: String,
}

fn fault(reply: &Reply) -> Fault {
    match reply.status.as_u16() {
        // These statuses mean the plan's limit and the pay-as-you-go limit.
        432 | 433 => Fault::NoCredit,
        _ => reply.usual_fault(),
    }
}

impl Searcher for Tavily {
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
            check_query_length(query, 400, to)?;
            let request = json!({ "query": query, "max_results": limit.min(MAX_RESULTS) });
            let Results::<Hit> { results: hits, .. } =
                to.json(Call::post(to.url("search")?, &request), ctx).await?;
            let capped = (limit > MAX_RESULTS).then(|| format!("it gives at most {MAX_RESULTS}"));
            Ok(Found { hits, notes: Vec::from_iter(capped) })
        })
    }
}

impl Extractor for Tavily {
    fn extract<'a>(&self, to: Connection<'a>, url: &'a Url, ctx: &'a Context) -> BoxFuture<'a, Result<Page>> {
        Box::pin(async move {
            let request = json!({ "urls": [url.as_str()], "format": "markdown" });
            let mut reply: Results<Extracted> =
                to.json(Call::post(to.url("extract")?, &request), ctx).await?;
            match (reply.results.pop(), reply.failed_results.pop()) {
                (Some(page), _) => nonempty_page(page.title, page.raw_content, to),
                (None, Some(failure)) => {
                    Err(Error::new(format!("Tavily could not read it: {}", failure.error)))
                }
                (None, None) => Err(Error::new("Tavily gave neither the page nor a reason")),
            }
        })
    }
}
