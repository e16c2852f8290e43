//! What a page says through icons and controls, and not in its running text.

use std::collections::HashSet;

use super::code;
use super::dom::{Data, Dom, Edge, Id, Node};
use super::measure::Measures;

/// A list of countries or years would crowd out the page.
const MAX_OPTIONS: usize = 100;

/// Gives each icon its label as text, since a tick or a cross may be all that a cell says.
pub(super) fn label_icons(dom: &mut Dom) {
    let measures = Measures::of(dom);
    let is_cell = |node: &Node| {
        matches!(node.tag(), "td" | "th") || matches!(node.attribute("role"), Some("cell" | "gridcell"))
    };
    let is_control = |node: &Node| matches!(node.tag(), "a" | "button");
    let (mut walk, mut labels, mut cells, mut controls) = (dom.walk(Dom::ROOT), Vec::new(), 0, 0);
    while let Some(edge) = walk.next() {
        let (Edge::Open(id) | Edge::Close(id)) = edge;
        let node = &dom[id];
        if let Edge::Close(_) = edge {
            cells -= usize::from(is_cell(node));
            controls -= usize::from(is_control(node));
            continue;
        }
        cells += usize::from(is_cell(node));
        controls += usize::from(is_control(node));
        let is_empty = measures[id].text == 0 && !measures[id].has_image;
        let is_icon = match node.tag() {
            "svg" => dom.outermost(id, |id| matches!(dom[id].tag(), "text" | "foreignObject")).is_empty(),
            "i" | "span" | "div" | "td" if cells > 0 => is_empty,
            _ => is_empty && node.attribute("role") == Some("img"),
        };
        // On a link or a button, an icon names an action, such as "Copy".
        let label = if is_icon && (cells > 0 || controls == 0) { label(dom, id) } else { None };
        if label.is_some() || node.tag() == "svg" || code::is_listing(node) {
            walk.skip_children();
        }
        labels.extend(label.map(|label| (id, label)));
    }
    for (icon, label) in labels {
        let text = dom.create(Data::Text(format!(" {label} ").into()));
        dom.insert(text, icon, None);
    }
}

fn label(dom: &Dom, icon: Id) -> Option<String> {
    let stated = |name| dom[icon].attribute(name).map(str::to_owned);
    let title = dom.children(icon).find(|&id| dom[id].tag() == "title").map(|id| dom.line(id));
    [stated("aria-label"), title, stated("title")]
        .into_iter()
        .flatten()
        .find(|label| !label.trim().is_empty())
}

/// The choices of a `select`, on one line.
pub(super) fn options(dom: &Dom, select: Id) -> Option<String> {
    let options = dom.outermost(select, |id| dom[id].tag() == "option");
    let (mut shown, mut group) = (Vec::new(), None);
    for &option in options.iter().take(MAX_OPTIONS) {
        let label = dom[option].attribute("label").filter(|label| !label.is_empty());
        let text = label.map_or_else(|| dom.line(option), str::to_owned);
        if text.is_empty() {
            continue;
        }
        let parent = dom[option].parent;
        let heading = parent.filter(|_| parent != group).and_then(|id| dom[id].attribute("label"));
        shown.push(heading.map(|heading| format!("{heading}: ")).unwrap_or_default() + &text);
        group = parent;
    }
    if options.len() > MAX_OPTIONS {
        shown.push(format!("and {} more", options.len() - MAX_OPTIONS));
    }
    (!shown.is_empty()).then(|| format!("(options: {})", shown.join("; ")))
}

/// The elements that a click unfolds, such as the answers of an accordion.
pub(super) fn panels(dom: &Dom) -> HashSet<Id> {
    let (mut names, mut panels) = (HashSet::new(), HashSet::new());
    let next_element = |id: Id| {
        std::iter::successors(dom[id].next, |&id| dom[id].next).find(|&id| !dom[id].tag().is_empty())
    };
    let mut walk = dom.walk(Dom::ROOT);
    while let Some(id) = walk.next_open() {
        if let Some(targets) = dom[id].attribute("aria-controls") {
            names.extend(targets.split_ascii_whitespace());
        } else if dom[id].attribute("aria-expanded").is_some() {
            // A switch that names no panel stands before it, alone or in a heading.
            panels.extend(next_element(id).or_else(|| next_element(dom[id].parent?)));
        }
    }
    let mut walk = dom.walk(Dom::ROOT);
    while let Some(id) = walk.next_open() {
        if matches!(dom[id].attribute("role"), Some("menu" | "listbox" | "dialog" | "alertdialog")) {
            panels.remove(&id);
        } else if dom[id].attribute("id").is_some_and(|name| names.contains(name)) {
            panels.insert(id);
        }
    }
    panels
}
