//! SearXNG, which anyone can run, and which asks other engines.

use serde::Deserialize;
use serde_json::Value;

use super::{Found, Hit, first_text, or_empty};
use crate::sys::text::show::{excerpt, list};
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
    #[serde(default, deserialize_with = "or_empty")]
    answers: Vec<Value>,
    /// Wikipedia and Wikidata answer here, and by default not among the results.
    #[serde(default, deserialize_with = "or_empty")]
    infoboxes: Vec<Value>,
    /// The query with its spelling corrected.
    #[serde(default, deserialize_with = "or_empty")]
    corrections: Vec<String>,
    /// The name of each engine that failed, with the cause.
    #[serde(default, deserialize_with = "or_empty")]
    unresponsive_engines: Vec<(String, String)>,
}

/// Reads an answer, which is text, translations or the weather. An older SearXNG sends the bare text.
fn answer(item: &Value) -> Hit {
    let translations = item["translations"].as_array().into_iter().flatten();
    let texts = [first_text(item, &["", "/answer", "/current/summary"])];
    let description = joined(texts.into_iter().chain(translations.map(|one| first_text(one, &["/text"]))));
    Hit { title: String::new(), url: first_text(item, &["/url"]), description }
}

fn infobox(item: &Value) -> Hit {
    let attributes = item["attributes"].as_array().into_iter().flatten().filter_map(|attribute| {
        let value = first_text(attribute, &["/value"]);
        (!value.is_empty()).then(|| format!("{}: {value}", first_text(attribute, &["/label"])))
    });
    Hit {
        title: first_text(item, &["/infobox"]),
        url: first_text(item, &["/id", "/url", "/urls/0/url"]),
        description: joined([first_text(item, &["/content"])].into_iter().chain(attributes)),
    }
}

fn joined(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ")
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
        let Some(Results { results, answers, infoboxes, corrections, unresponsive_engines }) = reply else {
            break;
        };
        if page == 1 {
            found.answers.extend(answers.iter().map(answer).chain(infoboxes.iter().map(infobox)));
            found.notes.extend(corrections.first().map(|query| format!("it suggests `{}`", excerpt(query))));
        }
        let failed = list(unresponsive_engines.iter().map(|(engine, cause)| format!("{engine}: {cause}")));
        if page == 1 && !failed.is_empty() {
            // SearXNG answers with success even if every engine is down.
            if results.is_empty() && found.answers.is_empty() {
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
