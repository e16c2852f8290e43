//! Removes what a person who opens the page does not see.

use dom_query::Node;

use super::dom::{NodeExt, is, remove_all};
use super::measure::{Measure, Measures};
use super::{code, widgets};

/// Hidden text of more bytes than this can be the page's content.
const MIN_CONTENT: usize = 600;

/// Some forums give their whole content in a `noscript`. A shorter one only asks for JavaScript.
const MIN_NOSCRIPT: usize = 200;

/// Returns a note if most of the text was hidden. If all of it was, the text stays.
pub(super) fn remove(root: Node) -> Option<&'static str> {
    remove_all(root.outermost(|node| is_never_shown(node) || code::is_line_numbers(node)));
    let measures = Measures::of(root);
    let panels = widgets::panels(root);
    let hidden = root.outermost(|node| !panels.contains(&node.id) && is_hidden(node, &measures[node]));
    let hidden_text: usize = hidden.iter().map(|&node| measures[node].text).sum();
    if hidden_text > MIN_CONTENT && hidden_text == measures[root].text {
        return Some("all of its text is hidden until scripts run, and is given as it stands");
    }
    remove_all(hidden);
    let is_most = hidden_text > MIN_CONTENT && hidden_text * 2 > measures[root].text;
    is_most.then_some("most of its text is hidden until scripts run, and was left out")
}

fn is_never_shown(node: Node) -> bool {
    match &*node.tag() {
        "head" | "title" | "script" | "style" | "datalist" | "noembed" | "rp" => true,
        // An SVG drawing shows only its labels.
        "defs" | "desc" | "metadata" | "symbol" => true,
        "template" => !node.has_attr("shadowrootmode"),
        _ => node.is_comment(),
    }
}

fn is_hidden(node: Node, measure: &Measure) -> bool {
    match &*node.tag() {
        "" | "html" | "body" => false,
        "noscript" => measure.text < MIN_NOSCRIPT,
        "dialog" => !node.has_attr("open"),
        _ => {
            let is_marked = node.has_attr("hidden")
                || node.attr("aria-hidden").as_deref() == Some("true") && !measure.has_main
                || node.style("display").as_deref() == Some("none")
                || node.style("visibility").as_deref() == Some("hidden");
            // A click or a search shows the first two. MediaWiki hides a formula's markup behind a picture.
            is_marked && !is!(node, "[role=tabpanel], [hidden=until-found i], .mwe-math-mathml-a11y")
        }
    }
}
