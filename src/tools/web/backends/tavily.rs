//! Tavily's search and extraction.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Found, Hit, Page, check_query_length, first_text, nonempty_page, or_empty};
use crate::tools::service::{Call, Connection, ErrorKind, Reply, Service};
use crate::{Context, Error, Result};

/// Tavily gives no second page of results.
const MAX_RESULTS: usize = 20;

pub(super) static SERVICE: Service = Service {
    name: "Tavily",
    base_url: "https://api.tavily.com",
    variable: "TAVILY_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: false,
    error_kind,
};

/// Tavily may leave out a list that is empty.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct Results<T> {
    #[serde(default, deserialize_with = "or_empty")]
    results: Vec<T>,
    #[serde(default, deserialize_with = "or_empty")]
    failed_results: Vec<Value>,
}

#[derive(Deserialize)]
struct Extracted {
    #[serde(default, deserialize_with = "or_empty")]
    title: String,
    #[serde(default, deserialize_with = "or_empty")]
    raw_content: String,
}

fn error_kind(reply: &Reply) -> ErrorKind {
    match reply.status.as_u16() {
        // These statuses mean the plan's limit and the pay-as-you-go limit.
        432 | 433 => ErrorKind::NoCredit,
        _ => reply.usual_error_kind(),
    }
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    check_query_length(query, 400, to)?;
    let request = json!({ "query": query, "max_results": limit.min(MAX_RESULTS) });
    let Results::<Hit> { results: hits, .. } = to.json(Call::post(to.url("search")?, &request), ctx).await?;
    let capped = (limit > MAX_RESULTS).then(|| format!("it gives at most {MAX_RESULTS}"));
    Ok(Found { hits, notes: Vec::from_iter(capped), ..Found::default() })
}

pub(super) async fn extract(to: Connection<'_>, url: &Url, ctx: &Context) -> Result<Page> {
    let request = json!({ "urls": [url.as_str()], "format": "markdown" });
    let mut reply: Results<Extracted> = to.json(Call::post(to.url("extract")?, &request), ctx).await?;
    match (reply.results.pop(), reply.failed_results.pop()) {
        (Some(page), _) => nonempty_page(page.title, page.raw_content, to),
        (None, Some(failure)) => Err(Error::new(format!(
            "Tavily could not read it: {}",
            first_text(&failure, &["/error", "/url", ""])
        ))),
        (None, None) => Err(Error::new("Tavily gave neither the page nor a reason")),
    }
}
