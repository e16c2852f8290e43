//! Turns HTML into Markdown: dom_smoothie finds the main content, and htmd writes it.
//!
//! The two crates left out more boilerplate than a converter of our own did, and kept as much text (see the
//! case `convert` in docs/performance.md). The modules here add what an agent needs and the crates lack.
//! `parse` bounds the cost of a hostile page. `hidden` and `widgets` decide what a reader can see. `content`
//! checks dom_smoothie's choice, because that crate takes every page for an article. `render` reduces the
//! content to the few tags that htmd writes without loss, since htmd drops row headers, spans and formulas.

mod code;
mod content;
mod dom;
mod hidden;
mod links;
mod markup;
mod math;
mod measure;
mod parse;
mod render;
mod table;
#[cfg(test)]
mod tests;
mod widgets;

use dom_query::Node;
use reqwest::Url;

use self::dom::{NodeExt, is};
use self::links::Links;
use self::measure::Measures;
use super::{ConvertError, IsCancelled, Page, note_on_next_page};

/// A page that has scripts and fewer bytes of text than this is taken to need JavaScript.
const MIN_TEXT_WITH_SCRIPTS: usize = 20;

/// A page that has an application's empty mount point, or asks for JavaScript, needs this much text.
const MIN_TEXT_OF_APPLICATION: usize = 250;

pub(super) fn convert(html: &str, url: &Url, is_cancelled: IsCancelled) -> Result<Page, ConvertError> {
    let (document, limit) = parse::parse(html, is_cancelled)?;
    let root = document.root();
    // These elements say what a page is, and are read before `hidden` removes them.
    let is_metadata = |node: &Node| matches!(&*node.tag(), "title" | "base" | "meta" | "script" | "noscript");
    let metadata = Vec::from_iter(root.descendants_it().filter(is_metadata));
    let title = metadata.iter().find(|node| is!(node, "title:not(svg *)")).map(|title| title.line());
    let base = metadata.iter().filter(|node| node.has_name("base")).find_map(|base| base.attr("href"));
    let is_article = metadata.iter().any(|node| is!(node, "meta[property='og:type'][content=article i]"));
    let has_scripts = metadata.iter().any(|node| node.has_name("script"));
    let is_application = metadata.iter().any(asks_for_scripts) || has_scripts && has_mount_point(root);

    let mut links = Links::new(url, base.as_deref(), html.len());
    let mut notes = Vec::from_iter(limit.map(|limit| format!("only its start was read, because {limit}")));
    let refresh = metadata.iter().find_map(refresh_target).and_then(|to| links.resolve(&to));
    notes.extend(refresh.map(|to| format!("it sends a browser on to {to}, which was not followed")));
    notes.extend(root.descendants_it().find_map(|node| note_on_next_link(node, url, &mut links)));

    widgets::label_icons(root);
    notes.extend(hidden::remove(root).map(str::to_owned));
    let content = content::choose(&document, is_article);
    let measures = Measures::of(root);
    notes.extend(content::note_on_omitted_prose(root, &content));
    let markdown = render::render(&content, &measures, &mut links, is_cancelled)?;

    let page = &measures[root];
    if has_scripts && page.text < MIN_TEXT_WITH_SCRIPTS && page.headings == 0
        || is_application && page.text < MIN_TEXT_OF_APPLICATION
    {
        let note = "it has little or no text without JavaScript, which was not run; open it in a browser";
        notes.push(note.to_owned());
    } else if markdown.is_empty() {
        notes.push("it has no text".to_owned());
    }
    if links.is_exhausted() {
        notes.push("its URLs are too long to repeat, so later links are given as plain text".to_owned());
    }
    Ok(Page { title: title.unwrap_or_default(), markdown, notes })
}

fn asks_for_scripts(node: &Node) -> bool {
    is!(node, "noscript:not(noscript *)") && node.line().to_ascii_lowercase().contains("javascript")
}

/// Tells whether the page has the empty element that a framework draws an application in.
fn has_mount_point(root: Node) -> bool {
    let mut empty = root.descendants_it().filter(|node| node.first_element_child().is_none());
    empty.any(|node| node.has_name("div") && is!(node, "#root, #app, #__next, #__nuxt"))
}

/// Returns the note on the next page, if `node` is a link with `rel=next` to one.
fn note_on_next_link(node: Node, url: &Url, links: &mut Links) -> Option<String> {
    if !node.has_attr("rel") || !is!(node, ":is(link, a)[rel~=next i]") {
        return None;
    }
    let href = node.attr("href").filter(|href| !href.starts_with('#'))?;
    note_on_next_page(&links.resolve(&href)?, url)
}

/// Returns the URL in `<meta http-equiv=refresh content="0; url=…">`.
fn refresh_target(meta: &Node) -> Option<String> {
    let content = meta.attr("content").filter(|_| is!(meta, "meta[http-equiv=refresh i]"))?;
    let (_delay, to) = content.split_once([';', ','])?;
    let named = to.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    let to = named.map_or(to, |(_, to)| to).trim().trim_matches(['\'', '"']);
    (!to.is_empty()).then(|| to.to_owned())
}
