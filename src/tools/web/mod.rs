//! The `web` toolset, which searches the web and reads pages. This file declares the two tools, `backends`
//! talks to the outside services, and `convert` turns a fetched page into Markdown here, so that reading a
//! page needs no key. Every back end's answer is brought to one shape before the model sees it.

mod backends;
mod convert;
mod extract;
mod search;
mod turns;

use serde::Deserialize;

use self::backends::{ExtractSettings, SearchSettings};
use crate::tools::net::Guard;
use crate::{Context, Output, Result, Settings, Verdict, tool};

/// Search the web, and get titles, URLs and snippets. Operators such as site: are passed on.
#[tool(read_only, untrusted, timeout = "90s", check = can_search)]
pub(crate) async fn web_search(
    query: &str,
    /// Most results.
    #[arg(default = 5, min = 1, max = 100)]
    limit: usize,
    settings: Settings<SearchSettings>,
    ctx: &Context,
) -> Result<Output> {
    search::search(query, limit, &settings, ctx).await
}

/// Read web pages, PDFs, JSON or text as Markdown. It runs no scripts. A long page keeps its start and end.
#[tool(read_only, untrusted, max_output = 100_000, check = can_extract, assess = assess_urls)]
pub(crate) async fn web_extract(
    #[arg(min = 1, max = 20)] urls: Vec<String>,
    /// Most characters of each page. The default is 15000.
    #[arg(min = 2000)]
    char_limit: Option<usize>,
    settings: Settings<ExtractSettings>,
    ctx: &Context,
) -> Result<String> {
    extract::extract(&urls, char_limit, &settings, ctx).await
}

fn can_search(ctx: &Context) -> Result<()> {
    ctx.settings::<SearchSettings>()?.backend().map(drop)
}

fn can_extract(ctx: &Context) -> Result<()> {
    ctx.settings::<ExtractSettings>()?.backend().map(drop)
}

#[derive(Deserialize)]
struct Urls {
    urls: Vec<String>,
}

/// Denies the call only if every URL is refused. Otherwise a refused URL fails in its own section.
fn assess_urls(Urls { urls }: Urls, ctx: &Context) -> Verdict {
    let guard = Guard::of(ctx);
    let denials: Option<Vec<_>> = urls.iter().map(|url| guard.denial(url)).collect();
    denials.map_or_else(Verdict::allow, |denials| Verdict::deny(denials.join("; and ")))
}
