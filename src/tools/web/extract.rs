//! Reads several pages at once, and gives each a section of the result, in the order of the URLs.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::backends::ExtractSettings;
use super::convert::{Page, allowance, convert, is_small};
use super::search::one_line;
use super::turns::Turn;
use crate::tools::net::Guard;
use crate::tools::net::fetch::{FetchError, Wanted, fetch};
use crate::{Context, Error, Result};

const DEFAULT_CHARACTERS: usize = 15_000;

/// The bytes of the result that are reserved for a page's heading and notes.
const HEADER_BYTES: usize = 600;

/// A note can hold a URL of the page's choosing.
const MAX_NOTE_CHARACTERS: usize = 4000;

const ACCEPT: &str =
    "text/html, application/xhtml+xml, text/markdown;q=0.9, application/pdf;q=0.9, */*;q=0.8";

pub(super) async fn extract(
    urls: &[String],
    char_limit: Option<usize>,
    settings: &ExtractSettings,
    ctx: &Context,
) -> Result<String> {
    // Each page gets an equal share, so that the limit on the whole result cuts no page out of the middle.
    let max_bytes = (ctx.max_output() / urls.len().max(1)).saturating_sub(HEADER_BYTES).max(HEADER_BYTES);
    let characters = char_limit.unwrap_or(DEFAULT_CHARACTERS);
    let pages = join_all(urls.iter().map(|url| async move {
        // A page is cut to size within its turn, so that the whole texts never add up.
        let mut turn = Turn::take().await;
        read(url, settings, &mut turn, ctx).await.map(|page| render(page, characters, max_bytes, ctx))
    }))
    .await;
    let mut sections = Vec::new();
    let mut failures = 0;
    for ((position, given), page) in (1..).zip(urls).zip(pages) {
        let mut section = format!("[{position} of {}: {}]\n", urls.len(), one_line(given, 300));
        match page {
            Ok(page) => section += &page,
            Err(why) => {
                section += &format!("[failed: {why}]");
                failures += 1;
            }
        }
        sections.push(section);
    }
    let text = sections.join("\n\n");
    if failures < urls.len() { Ok(text) } else { Err(Error::new(format!("no page could be read\n{text}"))) }
}

async fn read(given: &str, settings: &ExtractSettings, turn: &mut Turn, ctx: &Context) -> Result<Page> {
    let url = Guard::of(ctx).admit(given)?;
    let limit = Duration::from_secs(settings.timeout);
    let late = |what: &str| Error::new(format!("it {what} within {} seconds", settings.timeout));
    if let Some(page) =
        timeout(limit, settings.extract(&url, ctx)).await.map_err(|_| late("was not read"))??
    {
        return Ok(page);
    }

    let wanted = Wanted { accept: ACCEPT, max_mib: settings.max_mib, timeout: limit };
    let crowded = || {
        let seconds = settings.timeout;
        Error::new(format!(
            "it waited for other pages, and was not read within {seconds} seconds; ask for it again"
        ))
    };
    let mut fetched = fetch(url.as_str(), &wanted, turn, ctx).await;
    // A server may hang up while a large page waits for room. The page has that room now.
    if turn.is_large() && matches!(fetched, Err(FetchError::Broken(_))) {
        fetched = fetch(url.as_str(), &wanted, turn, ctx).await;
    }
    let fetched = match fetched {
        Err(FetchError::Slow(_)) if turn.has_waited => return Err(crowded()),
        fetched => fetched?,
    };
    let moved = (fetched.url != url).then(|| format!("redirected to {}", fetched.url));
    // The conversion is cancelled with the call, and also when this future is dropped.
    let cancel = ctx.cancellation().child_token();
    let _cancel_on_drop = cancel.clone().drop_guard();
    let allowance = allowance(settings.max_mib, limit);
    let converting = async {
        let permit = turn.convert(is_small(&fetched)).await;
        let work = move || {
            // The thread keeps the permit, since it may outlast this future.
            let _permit = permit;
            convert(fetched, allowance, &|| cancel.is_cancelled())
        };
        tokio::task::spawn_blocking(work).await
    };
    let Ok(converted) = timeout(limit, converting).await else {
        return Err(if turn.has_waited { crowded() } else { late("could not be converted") });
    };
    let mut page =
        converted.map_err(|_| Error::new("it is malformed in a way that its reader cannot handle"))??;
    page.notes.extend(moved);
    Ok(page)
}

/// Writes a page within both limits. The text that is cut is saved, as for any long output.
fn render(page: Page, characters: usize, max_bytes: usize, ctx: &Context) -> String {
    let Page { title, markdown, notes } = page;
    let limit = markdown.char_indices().nth(characters).map_or(markdown.len(), |(end, _)| end).min(max_bytes);
    let body = if limit < markdown.len() {
        let mut sink = ctx.side_sink(limit);
        sink.write(markdown.as_bytes());
        ctx.render(sink)
    } else {
        markdown
    };
    let title =
        Some(one_line(&title, 200)).filter(|title| !title.is_empty()).map(|title| format!("title: {title}"));
    let notes = notes.iter().map(|note| one_line(note, MAX_NOTE_CHARACTERS));
    let notes: String = title.into_iter().chain(notes).map(|note| format!("[{note}]\n")).collect();
    format!("{notes}{}", body.trim_end()).trim_end().to_owned()
}
