//! Reads code listings: their text, their language, and the line numbers beside them.

use std::iter::successors;

use dom_query::Node;

use super::dom::{Edge, NodeExt};

pub(super) fn is_listing(node: Node) -> bool {
    match &*node.tag() {
        "pre" | "xmp" | "listing" | "plaintext" => true,
        // Doxygen writes a listing as a `div` of lines.
        "div" => node.class().as_deref() == Some("fragment"),
        _ => false,
    }
}

/// Tells whether a node has a class that highlighters give to line numbers, and holds nothing but numbers.
pub(super) fn is_line_numbers(node: Node) -> bool {
    #[rustfmt::skip]
    const CLASSES: [&str; 11] = [
        "gutter", "hljs-ln-numbers", "line-number", "line-numbers", "linenumber", "lineno", "linenos",
        "listing_lines", "ln", "lnt", "rouge-gutter",
    ];
    let is_numbers =
        |text: Node| text.text().chars().all(|sign| sign.is_ascii_digit() || sign.is_whitespace());
    matches!(&*node.tag(), "span" | "td" | "div" | "a")
        && node.attr_or("class", "").split_ascii_whitespace().any(|class| CLASSES.contains(&class))
        && node.descendants_it().filter(Node::is_text).all(is_numbers)
}

/// Returns a listing's text as a browser lays it out, without blank lines at either end.
pub(super) fn text(listing: Node) -> String {
    let is_line = |node: Node| node.is_block() || node.is_styled_block();
    let mut code = String::new();
    for edge in listing.edges() {
        match edge {
            Edge::Open(node) if node.has_name("br") => code.push('\n'),
            Edge::Open(node) if node.is_text() => {
                let text = node.text();
                if &*text != "\n" || !node.prev_sibling().is_some_and(is_line) {
                    code.push_str(&text);
                }
            }
            Edge::Open(node) | Edge::Close(node) if is_line(node) && !code.ends_with('\n') => code.push('\n'),
            _ => {}
        }
    }
    let code = code.trim_end();
    let blank = code.len() - code.trim_start().len();
    code[code[..blank].rfind('\n').map_or(0, |at| at + 1)..].replace('\u{a0}', " ")
}

/// Returns the language, which highlighters name on the listing, on the `code` in it, or on a wrapper.
pub(super) fn language(listing: Node) -> String {
    let inner = listing.children_it(false).take(3).find(|child| child.has_name("code"));
    let outer = successors(Some(listing), Node::parent);
    let outer = outer.filter(|node| !matches!(&*node.tag(), "td" | "tr" | "tbody" | "table")).take(4);
    let is_name = |name: &String| {
        name.len() <= 24
            && !matches!(&**name, "default" | "none")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte))
    };
    inner.into_iter().chain(outer).find_map(stated_language).filter(is_name).unwrap_or_default()
}

fn stated_language(node: Node) -> Option<String> {
    const PREFIXES: [&str; 4] = ["language-", "lang-", "highlight-source-", "highlight-"];
    // Every listing in a wrapper reads the wrapper's attributes, so only their start is read.
    let start = |text: &str| text[..text.floor_char_boundary(512)].to_owned();
    if let Some(name) = node.attr("data-lang").or_else(|| node.attr("data-language")) {
        return Some(start(&name));
    }
    let classes = start(&node.class()?);
    let classes = classes.split_ascii_whitespace();
    let prefixed =
        classes.clone().find_map(|class| PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)));
    let after_marker = classes.skip_while(|&class| !matches!(class, "sourceCode" | "brush:")).nth(1);
    prefixed.or(after_marker).map(str::to_owned)
}
