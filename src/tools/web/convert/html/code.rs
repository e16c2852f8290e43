//! Code listings: their text, their language, and the line numbers beside them.

use std::iter::successors;

use super::dom::{Dom, Edge, Id, Node};

/// Doxygen writes a listing as a `div` of lines.
pub(super) fn is_listing(node: &Node) -> bool {
    match node.tag() {
        "pre" | "xmp" | "listing" | "plaintext" => true,
        "div" => node.attribute("class") == Some("fragment"),
        _ => false,
    }
}

/// Whether it is line numbers: named as highlighters name them, and holding nothing else.
pub(super) fn is_gutter(dom: &Dom, id: Id) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 11] = [
        "gutter", "hljs-ln-numbers", "line-number", "line-numbers", "linenumber", "lineno", "linenos",
        "listing_lines", "ln", "lnt", "rouge-gutter",
    ];
    let is_numbers = || {
        dom.walk(id).all(|(Edge::Open(id) | Edge::Close(id))| {
            dom[id].text().chars().all(|character| character.is_ascii_digit() || character.is_whitespace())
        })
    };
    matches!(dom[id].tag(), "span" | "td" | "div" | "a")
        && dom[id].classes().any(|class| NAMES.contains(&class))
        && is_numbers()
}

/// The text as it is laid out, without blank lines at either end.
pub(super) fn text(dom: &Dom, listing: Id) -> String {
    let is_line = |node: &Node| node.is_block() || node.is_styled_block();
    let mut code = String::new();
    for edge in dom.walk(listing) {
        let (Edge::Open(id) | Edge::Close(id)) = edge;
        let node = &dom[id];
        let follows_line = || node.previous.is_some_and(|previous| is_line(&dom[previous]));
        match edge {
            Edge::Open(_) if node.tag() == "br" => code.push('\n'),
            Edge::Open(_) if node.text() == "\n" && follows_line() => {}
            Edge::Open(_) if !is_line(node) => code.push_str(node.text()),
            _ if is_line(node) && !code.ends_with('\n') => code.push('\n'),
            _ => {}
        }
    }
    let code = code.trim_end();
    let blank = code.len() - code.trim_start().len();
    code[code[..blank].rfind('\n').map_or(0, |at| at + 1)..].replace('\u{a0}', " ")
}

/// Highlighters name it on the listing, on the `code` in it, or on the wrappers around it.
pub(super) fn language(dom: &Dom, listing: Id) -> &str {
    let inner = dom.children(listing).take(3).find(|&child| dom[child].tag() == "code");
    let outer = successors(Some(listing), |&id| dom[id].parent);
    let outer = outer.filter(|&id| !matches!(dom[id].tag(), "td" | "tr" | "tbody" | "table")).take(4);
    let is_name = |name: &&str| {
        name.len() <= 24
            && !matches!(*name, "default" | "none")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_.".contains(&byte))
    };
    inner.into_iter().chain(outer).find_map(|id| named(&dom[id])).filter(is_name).unwrap_or_default()
}

fn named(node: &Node) -> Option<&str> {
    const PREFIXES: [&str; 4] = ["language-", "lang-", "highlight-source-", "highlight-"];
    let in_class = || node.classes().find_map(|class| PREFIXES.iter().find_map(|p| class.strip_prefix(p)));
    let after_marker =
        || node.classes().skip_while(|&class| !matches!(class, "sourceCode" | "brush:")).nth(1);
    node.attribute("data-lang").or(node.attribute("data-language")).or_else(in_class).or_else(after_marker)
}
