//! The Brave Search API.

use std::time::Duration;

use serde::Deserialize;

use super::{Found, Hit, Searcher, check_query_length, or_empty};
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Call, Connection, Fault, Reply, Service};
use crate::{Context, Error, Result};

const PAGE_SIZE: usize = 20;
const MAX_WORDS: usize = 50;

static SERVICE: Service = Service {
    name: "Brave",
    base_url: "https://api.search.brave.com",
    variable: "BRAVE_SEARCH_API_KEY",
    key_header: ("x-subscription-token", ""),
    is_self_hosted: false,
    fault,
};

pub(super) struct Brave;

#[derive(Deserialize)]
struct Results {
    /// Brave leaves this out if it found nothing.
    #[serde(default, deserialize_with = "or_empty")]
    web: Web,
}

#[derive(Default, Deserialize)]
struct Web {
    results: Vec<Hit>,
}

fn fault(reply: &Reply) -> Fault {
    // Each rate-limit header has two figures: one for the second, and one for the month.
    let figure = |name: &str, position| {
        reply.headers.get(name)?.to_str().ok()?.split(',').nth(position)?.trim().parse::<u64>().ok()
    };
    let is_used_up =
        figure("x-ratelimit-remaining", 1) == Some(0) && figure("x-ratelimit-limit", 1) != Some(0);
    match (reply.value()["error"]["code"].as_str(), reply.usual_fault()) {
        (Some("SUBSCRIPTION_TOKEN_INVALID"), _) => Fault::BadKey,
        (Some("QUOTA_LIMITED" | "USAGE_LIMIT_EXCEEDED"), _) => Fault::NoCredit,
        (_, Fault::Limited(_)) if is_used_up => Fault::NoCredit,
        (_, Fault::Limited(wait)) => {
            Fault::Limited(wait.or(figure("x-ratelimit-reset", 0).map(Duration::from_secs)))
        }
        (_, fault) => fault,
    }
}

impl Searcher for Brave {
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
            if query.split_whitespace().count() > MAX_WORDS {
                return Err(Error::invalid_arguments(format!(
                    "Brave takes a query of at most {MAX_WORDS} words: shorten it"
                )));
            }
            let mut found = Found::default();
            let count = limit.min(PAGE_SIZE).to_string();
            for page in 0..limit.div_ceil(PAGE_SIZE) {
                let mut url = to.url("res/v1/web/search")?;
                let pairs = [
                    ("q", query),
                    ("count", &count),
                    ("offset", &page.to_string()),
                    ("text_decorations", "false"),
                ];
                url.query_pairs_mut().extend_pairs(pairs);
                let results: Option<Results> =
                    found.note_later_failure(to.json(Call::get(url), ctx).await)?;
                if !results.is_some_and(|results| found.add(results.web.results)) {
                    break;
                }
            }
            Ok(found)
        })
    }
}
