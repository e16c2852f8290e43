//! Firecrawl's search and scraping, hosted or self-hosted.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Found, Hit, Page, check_query_length, nonempty_page, or_empty};
use crate::tools::service::{Call, Connection, Reply, Service};
use crate::{Context, Error, Result};

pub(super) static SERVICE: Service = Service {
    name: "Firecrawl",
    base_url: "https://api.firecrawl.dev",
    variable: "FIRECRAWL_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: true,
    error_kind: Reply::usual_error_kind,
};

#[derive(Deserialize)]
struct Envelope {
    success: bool,
    #[serde(default, deserialize_with = "or_empty")]
    data: Data,
    #[serde(default, deserialize_with = "or_empty")]
    error: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    web: Vec<Hit>,
    #[serde(deserialize_with = "or_empty")]
    markdown: String,
    metadata: Value,
}

async fn post(to: Connection<'_>, path: &str, request: Value, ctx: &Context) -> Result<Data> {
    match to.json(Call::post(to.url(path)?, &request), ctx).await? {
        Envelope { success: true, data, .. } => Ok(data),
        Envelope { error, .. } => Err(Error::new(format!("Firecrawl has failed: {error}"))),
    }
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    check_query_length(query, 500, to)?;
    let data = post(to, "v2/search", json!({ "query": query, "limit": limit }), ctx).await?;
    Ok(Found { hits: data.web, notes: Vec::new() })
}

pub(super) async fn extract(to: Connection<'_>, url: &Url, ctx: &Context) -> Result<Page> {
    // By default Firecrawl gives a copy up to two days old, and accepts any certificate.
    let request =
        json!({ "url": url.as_str(), "formats": ["markdown"], "maxAge": 0, "skipTlsVerification": false });
    let Data { markdown, metadata, .. } = post(to, "v2/scrape", request, ctx).await?;
    match metadata["statusCode"].as_u64() {
        Some(status @ 400..) => Err(Error::new(format!("the server answered Firecrawl with {status}"))),
        _ => nonempty_page(metadata["title"].as_str().unwrap_or_default().to_owned(), markdown, to),
    }
}
