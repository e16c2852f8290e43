//! Several pages side by side, each in its place.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::Url;

use super::backends::ExtractSettings;
use super::convert::{Page, convert};
use super::search::line;
use crate::engine::tool::Sink;
use crate::tools::net::Guard;
use crate::tools::net::fetch::{Wanted, fetch};
use crate::{Context, Error, Result};

const DEFAULT_CHARACTERS: usize = 15_000;

/// Room in the result for a page's heading and notes.
const FRAME: usize = 600;

const ACCEPT: &str =
    "text/html, application/xhtml+xml, text/markdown;q=0.9, application/pdf;q=0.9, */*;q=0.8";

pub(super) async fn extract(
    urls: &[String],
    char_limit: Option<usize>,
    settings: &ExtractSettings,
    ctx: &Context,
) -> Result<String> {
    let pages = join_all(urls.iter().map(|url| page(url, settings, ctx))).await;
    // So that the limit of the whole result takes no page out of the middle.
    let room = (ctx.max_output() / urls.len().max(1)).saturating_sub(FRAME).max(FRAME);
    let (mut sections, mut failures) = (Vec::new(), 0);
    for ((position, given), page) in (1..).zip(urls).zip(pages) {
        let mut section = format!("[{position} of {}: {}]\n", urls.len(), line(given, 300));
        match page {
            Ok(page) => section += &render(page, char_limit.unwrap_or(DEFAULT_CHARACTERS), room, ctx),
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

async fn page(given: &str, settings: &ExtractSettings, ctx: &Context) -> Result<Page> {
    let url = Guard::of(ctx).admit(given)?;
    let timeout = Duration::from_secs(settings.timeout);
    let slow = |_| Error::new(format!("it was not read within {} seconds", timeout.as_secs()));
    match settings.backend()? {
        Some((reader, connection)) => {
            tokio::time::timeout(timeout, reader.read(connection, &url, ctx)).await.map_err(slow)?
        }
        None => read_here(&url, &Wanted { accept: ACCEPT, max_mib: settings.max_mib, timeout }, ctx).await,
    }
}

async fn read_here(url: &Url, wanted: &Wanted, ctx: &Context) -> Result<Page> {
    let fetched = fetch(url.as_str(), wanted, ctx).await?;
    let moved = (fetched.url != *url).then(|| format!("redirected to {}", fetched.url));
    // Also when this future is dropped, the conversion hears that it is no longer wanted.
    let given_up = ctx.call_state().cancel.child_token();
    let _giving_up = given_up.clone().drop_guard();
    let converting = tokio::task::spawn_blocking(move || convert(fetched, &|| given_up.is_cancelled()));
    let converted = tokio::time::timeout(wanted.timeout, converting).await;
    let converted = converted.map_err(|_| {
        Error::new(format!("it could not be converted within {} seconds", wanted.timeout.as_secs()))
    })?;
    let mut page =
        converted.map_err(|_| Error::new("it is malformed in a way that its reader cannot handle"))??;
    page.notes.extend(moved);
    Ok(page)
}

/// The page within `characters` and within `room` bytes. What is left out is kept as for any long output.
fn render(Page { title, markdown, notes }: Page, characters: usize, room: usize, ctx: &Context) -> String {
    let limit = markdown.char_indices().nth(characters).map_or(markdown.len(), |(end, _)| end).min(room);
    let body = match ctx.host().filter(|_| limit < markdown.len()) {
        Some(host) => {
            let mut sink = Sink::new(limit, ctx.vars(), ctx.session_state().archive.clone());
            sink.write(markdown.as_bytes());
            host.render(ctx.tool_name(), sink)
        }
        None => markdown,
    };
    let title =
        Some(line(&title, 200)).filter(|title| !title.is_empty()).map(|title| format!("title: {title}"));
    let notes: String = title.into_iter().chain(notes).map(|note| format!("[{note}]\n")).collect();
    format!("{notes}{}", body.trim_end()).trim_end().to_owned()
}
