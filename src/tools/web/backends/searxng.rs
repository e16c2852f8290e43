//! SearXNG, which anyone can run, and which asks other engines.

use serde::Deserialize;

use super::{Found, Hit, Searcher};
use crate::sys::sync::BoxFuture;
use crate::sys::text::show::list;
use crate::tools::service::{Call, Connection, Fault, Reply, Service};
use crate::{Context, Error, Result};

/// SearXNG takes no count, so more results need more pages.
const MAX_PAGES: usize = 5;

static SERVICE: Service = Service {
    name: "SearXNG",
    base_url: "",
    variable: "SEARXNG_URL",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: true,
    fault,
};

pub(super) struct Searxng;

#[derive(Deserialize)]
struct Results {
    results: Vec<Hit>,
    /// The name of each engine that failed, with the cause.
    #[serde(default)]
    unresponsive_engines: Vec<(String, String)>,
}

fn fault(reply: &Reply) -> Fault {
    match reply.status.as_u16() {
        403 => Fault::Misconfigured("the user has to add `json` to `search.formats` in its settings.yml"),
        429 => Fault::Misconfigured(
            "its limiter allows few JSON requests, so the user has to turn that off or pass this address",
        ),
        302 => Fault::Misconfigured(
            "leave any `!!` out of the query, or else the user has to correct SEARXNG_URL",
        ),
        _ => reply.usual_fault(),
    }
}

impl Searcher for Searxng {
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
            let mut found = Found::default();
            for page in 1..=MAX_PAGES {
                let mut url = to.url("search")?;
                let pairs = [("q", query), ("format", "json"), ("pageno", &page.to_string())];
                url.query_pairs_mut().extend_pairs(pairs);
                let reply = found.note_later_failure(to.json(Call::get(url), ctx).await)?;
                let Some(Results { results, unresponsive_engines }) = reply else { break };
                let failed =
                    list(unresponsive_engines.iter().map(|(engine, cause)| format!("{engine}: {cause}")));
                // SearXNG answers with success even if every engine is down.
                match (page, failed.is_empty(), results.is_empty()) {
                    (1, false, true) => {
                        return Err(Error::new(format!(
                            "SearXNG has no results, and these engines failed: {failed}"
                        ))
                        .retryable());
                    }
                    (1, false, false) => found.notes.push(format!("these engines failed: {failed}")),
                    _ => {}
                }
                if !found.add(results) || found.hits.len() >= limit {
                    break;
                }
            }
            Ok(found)
        })
    }
}
