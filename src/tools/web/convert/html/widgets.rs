//! Reads what a page says through icons and controls, and not in its running text.

use dom_query::{Node, NodeId};
use foldhash::HashSet;

use super::code;
use super::dom::{NodeExt, is};
use super::measure::Measures;

/// A longer list, such as one of countries or years, would crowd out the page.
const MAX_OPTIONS: usize = 100;

/// Gives each icon its label as text, since a tick or a cross may be all that a cell says.
pub(super) fn label_icons(root: Node) {
    let measures = Measures::of(root);
    let is_icon = |node: Node| {
        let is_empty = measures[node].text == 0 && !measures[node].has_image;
        let is_in_cell =
            || is!(node, "td, :is(td, th, [role=cell], [role=gridcell]) *, [role=cell], [role=gridcell]");
        let is_picture = match &*node.tag() {
            "svg" => node.outermost(|part| matches!(&*part.tag(), "text" | "foreignObject")).is_empty(),
            _ => is_empty && is!(node, "[role=img]"),
        };
        // On a link or a button outside a table, an icon names an action, such as "Copy".
        is_picture && (is_in_cell() || !is!(node, "a, button, :is(a, button) *"))
            || is_empty && is!(node, "i, span, div, td") && is_in_cell()
    };
    let mut labels = Vec::new();
    root.outermost(|node| {
        let label = label(node).filter(|_| is_icon(node));
        let is_finished = label.is_some() || node.has_name("svg") || code::is_listing(node);
        labels.extend(label.map(|label| (node, label)));
        is_finished
    });
    for (icon, label) in labels {
        icon.append_child(&icon.tree.new_text(format!(" {label} ")));
    }
}

fn label(icon: Node) -> Option<String> {
    let attribute = |name| icon.attr(name).map(String::from);
    let title = icon.children_it(false).find(|child| child.has_name("title")).map(NodeExt::line);
    let labels = [attribute("aria-label"), title, attribute("title")];
    labels.into_iter().flatten().find(|label| !label.trim().is_empty())
}

/// Returns the options of a `select` on one line.
pub(super) fn options(select: Node) -> Option<String> {
    let options = select.outermost(|node| node.has_name("option"));
    let mut shown = Vec::new();
    let mut previous_group = None;
    for option in options.iter().take(MAX_OPTIONS) {
        let label = option.attr("label").filter(|label| !label.is_empty());
        let text = label.map_or_else(|| option.line(), String::from);
        if text.is_empty() {
            continue;
        }
        let group = option.parent()?;
        let heading = group.attr("label").filter(|_| previous_group != Some(group.id));
        shown.push(heading.map(|heading| format!("{heading}: ")).unwrap_or_default() + &text);
        previous_group = Some(group.id);
    }
    if options.len() > MAX_OPTIONS {
        shown.push(format!("and {} more", options.len() - MAX_OPTIONS));
    }
    (!shown.is_empty()).then(|| format!("(options: {})", shown.join("; ")))
}

/// Returns the elements that a click unfolds, such as the answers of an accordion.
pub(super) fn panels(root: Node) -> HashSet<NodeId> {
    let mut names = HashSet::default();
    let mut panels = Vec::new();
    for node in root.descendants_it() {
        if let Some(targets) = node.attr("aria-controls") {
            names.extend(targets.split_ascii_whitespace().map(str::to_owned));
        } else if node.has_attr("aria-expanded") {
            // A switch that names no panel stands before its panel, alone or in a heading.
            panels.extend(node.next_element_sibling().or_else(|| node.parent()?.next_element_sibling()));
        }
    }
    panels.extend(root.descendants_it().filter(|node| node.id_attr().is_some_and(|id| names.contains(&*id))));
    panels.retain(|node| {
        !is!(node, "dialog, noscript, [role=menu], [role=listbox], [role=dialog], [role=alertdialog]")
    });
    panels.iter().map(|node| node.id).collect()
}
