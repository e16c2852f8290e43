//! The Brave Search API.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::{Found, Hit, check_query_length, first_text, or_empty};
use crate::tools::service::{Call, Connection, ErrorKind, Reply, Service};
use crate::{Context, Error, Result};

const PAGE_SIZE: usize = 20;
const MAX_WORDS: usize = 50;

pub(super) static SERVICE: Service = Service {
    name: "Brave",
    base_url: "https://api.search.brave.com",
    variable: "BRAVE_SEARCH_API_KEY",
    key_header: ("x-subscription-token", ""),
    is_self_hosted: false,
    error_kind,
};

/// Brave leaves out each section in which it found nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Results {
    #[serde(deserialize_with = "or_empty")]
    web: Section,
    #[serde(deserialize_with = "or_empty")]
    news: Section,
    #[serde(deserialize_with = "or_empty")]
    discussions: Section,
    #[serde(deserialize_with = "or_empty")]
    videos: Section,
    faq: Value,
    infobox: Value,
}

#[derive(Default, Deserialize)]
struct Section {
    #[serde(default, deserialize_with = "or_empty")]
    results: Vec<Hit>,
}

fn answers_in(section: &Value) -> impl Iterator<Item = Hit> {
    section["results"].as_array().into_iter().flatten().map(|item| Hit {
        title: first_text(item, &["/question", "/title"]),
        url: first_text(item, &["/url"]),
        description: first_text(item, &["/answer", "/long_desc", "/description"]),
    })
}

fn error_kind(reply: &Reply) -> ErrorKind {
    // Each rate-limit header has two figures: one for the second, and one for the month.
    let figure = |name: &str, position| {
        reply.headers.get(name)?.to_str().ok()?.split(',').nth(position)?.trim().parse::<u64>().ok()
    };
    let is_used_up =
        figure("x-ratelimit-remaining", 1) == Some(0) && figure("x-ratelimit-limit", 1) != Some(0);
    match (reply.value()["error"]["code"].as_str(), reply.usual_error_kind()) {
        (Some("SUBSCRIPTION_TOKEN_INVALID"), _) => ErrorKind::BadKey,
        (Some("QUOTA_LIMITED" | "USAGE_LIMIT_EXCEEDED"), _) => ErrorKind::NoCredit,
        (_, ErrorKind::Limited(_)) if is_used_up => ErrorKind::NoCredit,
        (_, ErrorKind::Limited(wait)) => {
            ErrorKind::Limited(wait.or(figure("x-ratelimit-reset", 0).map(Duration::from_secs)))
        }
        (_, kind) => kind,
    }
}

pub(super) async fn search(to: Connection<'_>, query: &str, limit: usize, ctx: &Context) -> Result<Found> {
    check_query_length(query, 400, to)?;
    if query.split_whitespace().count() > MAX_WORDS {
        let message = format!("Brave takes a query of at most {MAX_WORDS} words: shorten it");
        return Err(Error::invalid_arguments(message));
    }
    let mut found = Found::default();
    // These come after the web pages, so they only fill what is left of the limit.
    let mut others = Vec::new();
    let count = limit.min(PAGE_SIZE).to_string();
    for page in 0..limit.div_ceil(PAGE_SIZE) {
        let mut url = to.url("res/v1/web/search")?;
        let offset = page.to_string();
        let pairs = [("q", query), ("count", &count), ("offset", &offset), ("text_decorations", "false")];
        url.query_pairs_mut().extend_pairs(pairs);
        let results: Option<Results> = found.note_later_failure(to.json(Call::get(url), ctx).await)?;
        let Some(Results { web, news, discussions, videos, faq, infobox }) = results else { break };
        if page == 0 {
            found.answers.extend(answers_in(&infobox).chain(answers_in(&faq)));
        }
        others.extend([news, discussions, videos].into_iter().flat_map(|section| section.results));
        if !found.add(web.results) {
            break;
        }
    }
    found.add(others);
    Ok(found)
}
