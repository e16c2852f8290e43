//! HTML to Markdown: parse it, choose the main content, and write that.

mod code;
mod content;
mod dom;
mod links;
mod math;
mod measure;
mod parse;
mod render;
mod table;
#[cfg(test)]
mod tests;
mod widgets;
mod writer;

use reqwest::Url;

use self::dom::{Dom, Node};
use self::links::Links;
use self::measure::Measures;
use super::{ConvertError, IsCancelled, Page};

/// With less text than this, a page that has scripts is taken to be waiting for them.
const NEXT_TO_NOTHING: usize = 20;

/// The same, for a page that has an application's empty frame or asks for JavaScript.
const LITTLE: usize = 250;

pub(super) fn convert(html: &str, url: &Url, is_cancelled: IsCancelled) -> Result<Page, ConvertError> {
    let (mut dom, limit) = parse::parse(html, is_cancelled)?;
    let facts = Facts::of(&dom);
    let mut links = Links::new(url, facts.base.as_deref(), html.len());
    let mut notes = Vec::from_iter(limit.map(|limit| format!("only its start was read, because {limit}")));
    let refresh = facts.refresh.as_deref().and_then(|to| links.resolve(to));
    notes.extend(refresh.map(|to| format!("it sends a browser on to {to}, which was not followed")));

    widgets::label_icons(&mut dom);
    notes.extend(content::drop_unseen(&mut dom).map(str::to_owned));
    let roots = content::choose(&mut dom);
    let measures = Measures::of(&dom);
    notes.extend(content::left_out(&dom, &roots));
    let markdown = render::render(&dom, &roots, &measures, &mut links, is_cancelled)?;

    let text = measures[Dom::ROOT].text;
    let is_shell = facts.has_scripts && text < NEXT_TO_NOTHING && measures[Dom::ROOT].headings == 0;
    if is_shell || facts.awaits_scripts && text < LITTLE {
        notes.push(
            "it has little or no text without JavaScript, which was not run; open it in a browser".into(),
        );
    } else if markdown.is_empty() {
        notes.push("it has no text".to_owned());
    }
    if links.is_spent() {
        notes.push("its URLs are too long to repeat, so later links are given as plain text".to_owned());
    }
    Ok(Page { title: facts.title.unwrap_or_default(), markdown, notes })
}

/// What a page says of itself, in the parts that are not shown.
#[derive(Default)]
struct Facts {
    title: Option<String>,
    base: Option<String>,
    refresh: Option<String>,
    has_scripts: bool,
    awaits_scripts: bool,
}

impl Facts {
    fn of(dom: &Dom) -> Self {
        let (mut facts, mut has_frame) = (Self::default(), false);
        let mut walk = dom.walk(Dom::ROOT);
        while let Some(id) = walk.next_open() {
            let node = &dom[id];
            match node.tag() {
                // It has titles of its own.
                "svg" => walk.skip_children(),
                "title" if facts.title.is_none() => facts.title = Some(dom.line(id)),
                "base" if facts.base.is_none() => facts.base = node.attribute("href").map(str::to_owned),
                "meta" if facts.refresh.is_none() => facts.refresh = refresh(node).map(str::to_owned),
                "script" => facts.has_scripts = true,
                "noscript" => {
                    facts.awaits_scripts |= dom.line(id).to_ascii_lowercase().contains("javascript");
                    walk.skip_children();
                }
                "div" if dom.children(id).all(|child| dom[child].tag().is_empty()) => {
                    has_frame |= matches!(node.attribute("id"), Some("root" | "app" | "__next" | "__nuxt"));
                }
                _ => {}
            }
        }
        facts.awaits_scripts |= has_frame && facts.has_scripts;
        facts
    }
}

/// The target of `<meta http-equiv=refresh content="0; url=…">`.
fn refresh(meta: &Node) -> Option<&str> {
    meta.attribute("http-equiv").filter(|name| name.eq_ignore_ascii_case("refresh"))?;
    let (_delay, to) = meta.attribute("content")?.split_once([';', ','])?;
    let named = to.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
    Some(named.map_or(to, |(_, to)| to).trim().trim_matches(['\'', '"'])).filter(|to| !to.is_empty())
}
