//! Chooses what of a page is its content. Text that is lost is worse than a menu that stays, so every
//! rule needs evidence to drop something.

use std::collections::HashSet;

use super::dom::{Dom, Edge, Id, Node};
use super::measure::{Measure, Measures};
use super::{code, table, widgets};

/// A notice or a footer has less text than this.
const SHORT: usize = 600;

/// Words of a class or id that suggest navigation.
#[rustfmt::skip]
const MENUS: [&str; 16] = [
    "breadcrumb", "breadcrumbs", "mainmenu", "menu", "nav", "navbar", "navigation", "navpath", "navrow",
    "pagination", "share", "sidebar", "skip", "sphinxsidebar", "subnav", "topnav",
];

/// Whole classes or ids that documentation generators and themes give to their frame.
const FRAMES: [&str; 6] = ["footer", "navfooter", "navheader", "page-footer", "site-footer", "titlearea"];

/// Removes what a reader does not see. If that would be all the text, hidden text stays, with a note.
pub(super) fn drop_unseen(dom: &mut Dom) -> Option<&'static str> {
    detach(dom, dom.outermost(Dom::ROOT, |id| is_machinery(&dom[id]) || code::is_gutter(dom, id)));
    let measures = Measures::of(dom);
    let panels = widgets::panels(dom);
    let hidden = dom.outermost(Dom::ROOT, |id| is_hidden(&dom[id], &measures[id], panels.contains(&id)));
    let unseen: usize = hidden.iter().map(|&id| measures[id].text).sum();
    if unseen > SHORT && unseen == measures[Dom::ROOT].text {
        return Some("all of its text is hidden until scripts run, and is given as it stands");
    }
    detach(dom, hidden);
    let is_most = unseen > SHORT && unseen * 2 > measures[Dom::ROOT].text;
    is_most.then_some("most of its text is hidden until scripts run, and was left out")
}

/// Removes the frame around the content, and gives the nodes to write.
pub(super) fn choose(dom: &mut Dom) -> Vec<Id> {
    let measures = Measures::of(dom);
    let frame = frame(dom, &measures);
    // A page that is nothing but navigation is a table of contents.
    if frame.iter().map(|&id| measures[id].text).sum::<usize>() < measures[Dom::ROOT].text {
        detach(dom, frame);
    }
    let measures = Measures::of(dom);
    let Some(mut roots) = landmarks(dom, &measures) else {
        detach(dom, menus_beside_prose(dom, &measures));
        return vec![Dom::ROOT];
    };
    if !roots.iter().any(|&id| measures[id].has_title) {
        let titles = dom.outermost(Dom::ROOT, |id| dom[id].tag() == "h1");
        let title = titles.into_iter().find(|&id| !measures[id].is_mostly_links() && !measures[id].has_main);
        roots.splice(..0, title);
    }
    roots
}

/// A note on the prose that is neither frame nor among `roots`, such as comments, if there is much of it.
pub(super) fn left_out(dom: &Dom, roots: &[Id]) -> Option<String> {
    let roots: HashSet<Id> = roots.iter().copied().collect();
    let (mut walk, mut count) = (dom.walk(Dom::ROOT), 0);
    while let Some(id) = walk.next_open() {
        let node = &dom[id];
        if roots.contains(&id)
            || node.tag() == "select"
            || node.tag() == "a" && node.attribute("href").is_some()
        {
            walk.skip_children();
        }
        count += node.text().split_whitespace().map(|word| word.chars().count() + 1).sum::<usize>();
    }
    (count > SHORT / 2)
        .then(|| format!("about {count} characters of prose outside its main content were left out"))
}

fn detach(dom: &mut Dom, ids: Vec<Id>) {
    ids.into_iter().for_each(|id| dom.detach(id));
}

fn is_machinery(node: &Node) -> bool {
    match node.tag() {
        "head" | "title" | "script" | "style" | "datalist" | "noembed" | "rp" => true,
        // Of an SVG drawing, only the labels are shown.
        "defs" | "desc" | "metadata" | "symbol" => true,
        "template" => node.attribute("shadowrootmode").is_none(),
        _ => false,
    }
}

fn is_hidden(node: &Node, measure: &Measure, is_panel: bool) -> bool {
    match node.tag() {
        "" | "html" | "body" => false,
        // Some forums give their whole content this way.
        "noscript" => measure.text < SHORT / 3,
        "dialog" => node.attribute("open").is_none(),
        // A click shows it, and it is often the same example in another language.
        _ if node.attribute("role") == Some("tabpanel") => false,
        // A click or a search unfolds it.
        _ if is_panel
            || node.attribute("hidden").is_some_and(|how| how.eq_ignore_ascii_case("until-found")) =>
        {
            false
        }
        // MediaWiki hides a formula's markup behind a picture, which is itself marked as hidden.
        _ if node.has_class("mwe-math-mathml-a11y") => false,
        _ => {
            node.attribute("hidden").is_some()
                || node.attribute("aria-hidden") == Some("true") && !measure.has_main
                || node.attribute("style").is_some_and(hides)
        }
    }
}

fn hides(style: &str) -> bool {
    style.to_ascii_lowercase().split(';').filter_map(|rule| rule.split_once(':')).any(|(name, value)| {
        let value = value.split('!').next().unwrap_or_default();
        matches!((name.trim(), value.trim()), ("display", "none") | ("visibility", "hidden"))
    })
}

fn is_main(node: &Node) -> bool {
    node.tag() == "main" || node.attribute("role") == Some("main")
}

/// Navigation, banners, footers, sidebars and permalinks.
fn frame(dom: &Dom, measures: &Measures) -> Vec<Id> {
    let is_content =
        |node: &Node| is_main(node) || matches!(node.tag(), "article" | "section" | "blockquote" | "figure");
    let (mut walk, mut found, mut inside) = (dom.walk(Dom::ROOT), Vec::new(), 0);
    while let Some(edge) = walk.next() {
        match edge {
            Edge::Open(id) | Edge::Close(id) if dom[id].tag().is_empty() => {}
            Edge::Open(id) => {
                let (node, measure) = (&dom[id], &measures[id]);
                // A tag that was never closed can hold the rest of the page.
                let is_most = measure.prose() > SHORT && measure.prose() * 2 > measures[Dom::ROOT].prose();
                let is_safe = is_most || measure.has_main || measure.has_code;
                if is_permalink(dom, id, measure) || !is_safe && is_frame(node, measure, inside > 0) {
                    found.push(id);
                    walk.skip_children();
                }
                inside += usize::from(is_content(node));
            }
            Edge::Close(id) => inside -= usize::from(is_content(&dom[id])),
        }
    }
    found
}

fn is_permalink(dom: &Dom, id: Id, measure: &Measure) -> bool {
    let node = &dom[id];
    node.tag() == "a"
        && node.attribute("href").is_some_and(|href| href.contains('#'))
        && !measure.has_block
        && (node.has_class("headerlink") && measure.text < 32
            || measure.text <= 4 && matches!(&*dom.line(id), "¶" | "#" | "§" | "🔗" | "◆" | "\u{200b}"))
}

fn is_frame(node: &Node, measure: &Measure, is_in_content: bool) -> bool {
    match (node.tag(), node.attribute("role").unwrap_or_default()) {
        ("nav", _) | (_, "navigation" | "search" | "contentinfo") => true,
        ("button", _) => node.classes().any(|class| class.contains("copy") || class.contains("clipboard")),
        _ if measure.has_title => false,
        ("footer" | "aside", _) | (_, "banner" | "complementary") if !is_in_content => true,
        ("header", _) if !is_in_content => measure.headings == 0 || measure.is_mostly_links(),
        ("div" | "ul" | "table" | "td" | "aside" | "section" | "header" | "footer" | "address" | "a", _) => {
            let mut names = node.classes().chain(node.attribute("id"));
            names.any(|name| is_named_frame(name, measure, is_in_content || node.tag() == "a"))
        }
        _ => false,
    }
}

/// A name alone proves nothing: a manual has sections called `navigation`, `footer` and `cookies`.
fn is_named_frame(name: &str, measure: &Measure, is_in_content: bool) -> bool {
    let has = |words: &[&str]| {
        let mut parts = name.split(['-', '_']).map(|part| part.trim_end_matches(char::is_numeric));
        parts.any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
    };
    let is_short = measure.text < SHORT;
    let is_menu = if is_in_content {
        measure.headings == 0 && has(&["breadcrumb", "breadcrumbs", "pagination", "sidebar", "skip"])
    } else {
        has(&MENUS)
    };
    is_menu && (measure.is_mostly_links() || measure.text == 0 && !is_in_content)
        || is_short && measure.headings == 0 && FRAMES.contains(&name)
        || is_short && name == "sidebar" && !is_in_content
        || is_short
            && has(&["cookie", "cookies", "consent", "gdpr", "onetrust"])
            && (measure.headings == 0 || !is_in_content)
            && has(&["banner", "bar", "consent", "modal", "notice", "popup"])
}

/// What the page marks as its content, if that holds enough of it to be believed.
fn landmarks(dom: &Dom, measures: &Measures) -> Option<Vec<Id>> {
    let page = &measures[Dom::ROOT];
    let holding = |percent: usize, matches: fn(&Node) -> bool| {
        let found = dom.outermost(Dom::ROOT, |id| matches(&dom[id]));
        let prose: usize = found.iter().map(|&id| measures[id].prose()).sum();
        let has_text = found.iter().any(|&id| measures[id].text > 0);
        (has_text && prose * 100 >= page.prose() * percent).then_some(found)
    };
    // Several articles are a listing, whose own headings lie between them.
    let article = || holding(70, |node| node.tag() == "article").filter(|found| found.len() == 1);
    holding(25, is_main).or_else(article)
}

/// Follows the container that holds most of the prose, and gives the clusters of links passed on the way.
fn menus_beside_prose(dom: &Dom, measures: &Measures) -> Vec<Id> {
    let prose = measures[Dom::ROOT].prose();
    let holds_prose = |&id: &Id| {
        let is_container = match dom[id].tag() {
            "table" => table::Table::of(dom, id, measures).is_none(),
            tag => matches!(tag, "html" | "body" | "div" | "center" | "form" | "tbody" | "tr" | "td"),
        };
        is_container && measures[id].prose() * 5 >= prose * 4
    };
    let is_menu = |&id: &Id| {
        let measure = &measures[id];
        matches!(dom[id].tag(), "div" | "ul" | "table" | "tr" | "td")
            && measure.linked > 3 * measure.prose()
            && measure.text < prose
            && measure.headings == 0
            && !measure.has_code
    };
    let is_text = |node: &Node| node.tag() == "p" || node.heading_level().is_some();
    let (mut parent, mut menus) = (Dom::ROOT, Vec::new());
    while let Some(core) = dom.children(parent).find(holds_prose).filter(|_| prose > SHORT / 3) {
        // Links among paragraphs and headings belong to the text.
        if dom.children(parent).any(|id| is_text(&dom[id]) && measures[id].prose() > 0) {
            break;
        }
        menus.extend(dom.children(parent).filter(|&id| id != core).filter(is_menu));
        parent = core;
    }
    menus
}
