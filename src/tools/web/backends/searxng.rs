//! SearXNG, which anyone can run, and which asks other engines.

use serde::Deserialize;

use super::{Found, Hit};
use crate::sys::text::show::list;
use crate::tools::service::{Call, Connection, ErrorKind, Reply, Service};
use crate::{Context, Error, Result};

/// SearXNG takes no count, so more results need more pages.
const MAX_PAGES: usize = 5;

pub(super) static SERVICE: Service = Service {
    name: "SearXNG",
    base_url: "",
    variable: "SEARXNG_URL",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: true,
    error_kind,
};

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    /// The name of each engine that failed, with the cause.
    #[serde(default)]
    unresponsive_engines: Vec<(String, String)>,
}

fn error_kind(reply: &Reply) -> ErrorKind {
    match reply.status.as_u16() {
        403 => ErrorKind::Misconfigured("the user has to add `json` to `search.formats` in its settings.yml"),
        429 => ErrorKind::Misconfigured(
            "its limiter allows few JSON requests, so the user has to turn that off or pass this address",
        ),
        302 => ErrorKind::Misconfigured(
            "leave any `!!` out of the query, or else the user has to correct SEARXNG_URL",
        ),
        _ => reply.usual_error_kind(),
    }
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    let mut found = Found::default();
    for page in 1..=MAX_PAGES {
        let mut url = to.url("search")?;
        let pairs = [("q", query), ("format", "json"), ("pageno", &page.to_string())];
        url.query_pairs_mut().extend_pairs(pairs);
        let reply = found.note_later_failure(to.json(Call::get(url), ctx).await)?;
        let Some(Results { results, unresponsive_engines }) = reply else { break };
        let failed = list(unresponsive_engines.iter().map(|(engine, cause)| format!("{engine}: {cause}")));
        if page == 1 && !failed.is_empty() {
            // SearXNG answers with success even if every engine is down.
            if results.is_empty() {
                let message = format!("SearXNG has no results, and these engines failed: {failed}");
                return Err(Error::new(message).retryable());
            }
            found.notes.push(format!("these engines failed: {failed}"));
        }
        if !found.add(results) || found.hits.len() >= limit {
            break;
        }
    }
    Ok(found)
}
