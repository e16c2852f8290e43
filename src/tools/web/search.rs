//! Runs one search, and gives the results in one shape, whichever back end found them.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::json;

use super::backends::{Found, SearchSettings};
use crate::{Context, Error, Output, Result};

/// The most characters of a snippet. Some back ends send much of the page.
const MAX_SNIPPET: usize = 500;
const MAX_ANSWERS: usize = 5;
/// The most characters of an answer, which has no page to read on in.
const MAX_ANSWER: usize = 1500;

pub(super) async fn search(
    query: &str,
    limit: usize,
    settings: &SearchSettings,
    ctx: &Context,
) -> Result<Output> {
    let query = query.trim();
    if query.is_empty() {
        return Err(Error::invalid_arguments("`query` is empty: say what to search for"));
    }
    if ctx.vars().holds_secret(query) {
        return Err(Error::invalid_arguments(
            "the query holds a secret of this session, which must not be sent to a search engine",
        ));
    }
    let (name, Found { mut hits, answers, mut notes }) = settings.search(query, limit, ctx).await?;
    let mut seen = HashSet::new();
    hits.retain(|hit| !hit.url.is_empty() && seen.insert(hit.url.clone()));
    hits.truncate(limit);

    let mut text = String::new();
    let mut shown_answers = Vec::new();
    let answers = answers.iter().filter(|answer| !answer.title.is_empty() || !answer.description.is_empty());
    for answer in answers.take(MAX_ANSWERS) {
        let title = one_line(&answer.title, 200);
        let url = one_line(&answer.url, usize::MAX);
        let description = one_line(&answer.description, MAX_ANSWER);
        let parts =
            [&title, &description, &url].map(String::as_str).into_iter().filter(|part| !part.is_empty());
        let _ = writeln!(text, "Answer: {}", parts.collect::<Vec<_>>().join("\n   "));
        shown_answers.push(json!({ "title": title, "url": url, "description": description }));
    }
    let mut results = Vec::new();
    for (position, hit) in (1..).zip(hits) {
        let title = one_line(&hit.title, 200);
        let url = one_line(&hit.url, usize::MAX);
        let description = one_line(&hit.description, MAX_SNIPPET);
        let _ = writeln!(text, "{}", format!("{position}. {title}\n   {url}\n   {description}").trim_end());
        results.push(json!({ "position": position, "title": title, "url": url, "description": description }));
    }
    let summary = match results.len() {
        0 if !shown_answers.is_empty() => format!("no other results from {name}"),
        0 => format!("no results from {name}; try other words"),
        1 => format!("1 result from {name}"),
        count => format!("{count} results from {name}"),
    };
    notes.insert(0, summary);
    let mut value = json!({ "results": results, "notes": notes });
    if !shown_answers.is_empty() {
        value["answers"] = shown_answers.into();
    }
    Ok(Output::json(&value)?.showing(format!("{text}[{}]", notes.join("; "))))
}

/// Puts text on one line, so that it cannot pass for a result of its own, and cuts it to `max_chars`.
pub(super) fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(max_chars) {
        line.replace_range(end.., "…");
    }
    line
}
