//! Firecrawl's search and scraping, hosted or self-hosted.

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Found, Hit, Page, check_query_length, nonempty_page, or_empty, text_of};
use crate::tools::service::{Call, Connection, Reply, Service};
use crate::tools::web::search::one_line;
use crate::{Context, Error, Result};

/// The most characters of a warning.
const MAX_WARNING: usize = 300;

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
    /// What was left undone in a request that succeeded.
    #[serde(default, deserialize_with = "or_empty")]
    warning: String,
    #[serde(default, deserialize_with = "or_empty")]
    data: Data,
    #[serde(default, deserialize_with = "or_empty")]
    error: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data {
    #[serde(deserialize_with = "or_empty")]
    web: Vec<Hit>,
    #[serde(deserialize_with = "or_empty")]
    warning: String,
    #[serde(deserialize_with = "or_empty")]
    markdown: String,
    metadata: Value,
}

/// Returns the data of a reply, and a note for each of its warnings.
async fn post(to: Connection<'_>, path: &str, request: Value, ctx: &Context) -> Result<(Data, Vec<String>)> {
    match to.json(Call::post(to.url(path)?, &request), ctx).await? {
        Envelope { success: true, data, warning, .. } => {
            let warnings = [&warning, &data.warning].into_iter().filter(|warning| !warning.is_empty());
            let notes = warnings
                .map(|warning| format!("Firecrawl warns: {}", one_line(warning, MAX_WARNING)))
                .collect();
            Ok((data, notes))
        }
        Envelope { error, .. } => Err(Error::new(format!("Firecrawl has failed: {error}"))),
    }
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    check_query_length(query, 500, to)?;
    let (data, notes) = post(to, "v2/search", json!({ "query": query, "limit": limit }), ctx).await?;
    Ok(Found { hits: data.web, notes, ..Found::default() })
}

pub(super) async fn extract(to: Connection<'_>, url: &Url, ctx: &Context) -> Result<Page> {
    // By default Firecrawl gives a copy up to two days old, and accepts any certificate.
    let request =
        json!({ "url": url.as_str(), "formats": ["markdown"], "maxAge": 0, "skipTlsVerification": false });
    let (Data { markdown, metadata, .. }, notes) = post(to, "v2/scrape", request, ctx).await?;
    match text_of(&metadata["statusCode"]).parse::<u16>() {
        Ok(status @ 400..) => Err(Error::new(format!("the server answered Firecrawl with {status}"))),
        _ => Ok(Page { notes, ..nonempty_page(text_of(&metadata["title"]), markdown, to)? }),
    }
}
