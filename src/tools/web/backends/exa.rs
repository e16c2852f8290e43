//! Exa's search and contents.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Found, Hit, Page, nonempty_page, or_empty};
use crate::tools::service::{Call, Connection, Reply, Service};
use crate::{Context, Error, Result};

pub(super) static SERVICE: Service = Service {
    name: "Exa",
    base_url: "https://api.exa.ai",
    variable: "EXA_API_KEY",
    key_header: ("x-api-key", ""),
    is_self_hosted: false,
    error_kind: Reply::usual_error_kind,
};

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    /// Exa reports a page that it could not read here, in a reply that has a successful status.
    #[serde(default, deserialize_with = "or_empty")]
    statuses: Vec<Value>,
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    // Exa sends no text unless it is asked to.
    let request =
        json!({ "query": query, "numResults": limit, "contents": { "text": { "maxCharacters": 500 } } });
    let Results { results: hits, .. } = to.json(Call::post(to.url("search")?, &request), ctx).await?;
    Ok(Found { hits, ..Found::default() })
}

pub(super) async fn extract(to: Connection<'_>, url: &Url, ctx: &Context) -> Result<Page> {
    let request = json!({ "urls": [url.as_str()], "text": true });
    let mut reply: Results = to.json(Call::post(to.url("contents")?, &request), ctx).await?;
    match (reply.statuses.iter().find(|status| status["status"] == "error"), reply.results.pop()) {
        (Some(status), _) => Err(Error::new(format!("Exa could not read it: {}", status["error"]))),
        (_, Some(page)) => nonempty_page(page.title, page.description, to),
        (_, None) => Err(Error::new("Exa gave neither the page nor a reason")),
    }
}
