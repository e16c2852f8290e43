//! One search, and its results in one shape, whichever back end has found them.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::json;

use super::backends::{Found, Hit, SearchSettings};
use crate::{Context, Error, Output, Result};

/// The most characters of a snippet. Some back ends send much of the page.
const MAX_SNIPPET: usize = 500;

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
    let (engine, connection) = settings.backend()?;
    let Found { mut hits, mut notes } = engine.search(connection, query, limit, ctx).await?;
    let mut seen = HashSet::new();
    hits.retain(|hit| !hit.url.is_empty() && seen.insert(hit.url.clone()));
    hits.truncate(limit);

    let (name, mut text, mut results) = (connection.service.name, String::new(), Vec::new());
    for (position, Hit { title, url, description }) in (1..).zip(hits) {
        let [title, url, description] = [(title, 200), (url, usize::MAX), (description, MAX_SNIPPET)]
            .map(|(text, most)| line(&text, most));
        let _ = writeln!(text, "{}", format!("{position}. {title}\n   {url}\n   {description}").trim_end());
        results.push(json!({ "position": position, "title": title, "url": url, "description": description }));
    }
    notes.insert(
        0,
        match results.len() {
            0 => format!("no results from {name}; try other words"),
            1 => format!("1 result from {name}"),
            count => format!("{count} results from {name}"),
        },
    );
    let mut output = Output::json(&json!({ "results": results, "notes": notes }))?;
    output.replace_text(format!("{text}[{}]", notes.join("; ")));
    Ok(output)
}

/// `text` on one line, so that it cannot pass for a result of its own.
pub(super) fn line(text: &str, most: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut line = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = line.char_indices().nth(most) {
        line.replace_range(end.., "…");
    }
    line
}
