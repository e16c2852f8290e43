//! Writes MathML as TeX, since the markup's bare text lacks its fractions, roots and powers.

use dom_query::Node;

use super::dom::{NodeExt, is};
use super::markup::Markup;

/// A part of a formula that remains to be written. A stack of steps takes the place of recursion.
#[derive(Clone)]
enum Step<'a> {
    Node(Node<'a>),
    Tex(&'static str),
    Text(String),
}

/// Writes the page's own TeX if it has any, or else the markup as TeX. A row of symbols needs no TeX.
pub(super) fn write(math: Node, out: &mut Markup) {
    let is_tex = |node: Node| {
        is!(node, "[encoding='application/x-tex'], [encoding='application/x-latex'], [encoding=TeX]")
    };
    let stated = math.attr("alttext").map(|tex| tex.replace('\n', " "));
    let annotated = math.outermost(is_tex).into_iter().map(NodeExt::line);
    if let Some(tex) = stated.into_iter().chain(annotated).find(|tex| !tex.trim().is_empty()) {
        return out.markdown(&format!("${tex}$"));
    }
    let mut tex = String::new();
    let mut plain = String::new();
    let mut is_plain = true;
    let mut steps = vec![Step::Node(math)];
    while let Some(step) = steps.pop() {
        match step {
            Step::Node(node) => steps.extend(parts(node).into_iter().rev()),
            Step::Tex(signs) => {
                is_plain = false;
                tex.push_str(signs);
            }
            Step::Text(text) => {
                // Two numbers side by side must not read as one.
                if plain.ends_with(char::is_numeric) && text.starts_with(char::is_numeric) {
                    plain.push(' ');
                    if tex.ends_with(char::is_numeric) {
                        tex.push_str("\\ ");
                    }
                }
                plain.push_str(&text);
                push_escaped(&mut tex, &text);
            }
        }
    }
    if is_plain {
        out.text(&plain);
    } else {
        out.markdown(&format!("${}$", tex.split_whitespace().collect::<Vec<_>>().join(" ")));
    }
}

fn push_escaped(tex: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '\\' => tex.push_str("\\backslash "),
            '{' | '}' | '$' | '%' | '&' | '#' | '_' => tex.extend(['\\', character]),
            _ => tex.push(character),
        }
    }
}

/// Returns the steps for one level of the formula, in the order in which they are written.
fn parts(node: Node<'_>) -> Vec<Step<'_>> {
    use Step::{Node as Child, Tex, Text};
    let children: Vec<Node> =
        node.children_it(false).filter(|child| child.is_element() || child.is_nonempty_text()).collect();
    let joined = |before, between: Step<'static>, after| {
        let row = children.iter().flat_map(|&child| [between.clone(), Child(child)]).skip(1);
        std::iter::once(before).chain(row).chain([after]).collect::<Vec<_>>()
    };
    // A script belongs to the whole of its base, so a base of several tokens needs braces.
    let group = |base| match base {
        base if is_token(base) => vec![Child(base)],
        base => vec![Tex("{"), Child(base), Tex("}")],
    };
    match (&*node.tag(), &children[..]) {
        ("", _) if node.parent().is_some_and(|parent| is!(parent, "mi, mn, mo")) => {
            vec![Text(node.text().trim().into())]
        }
        ("", _) => vec![Text(node.text().into())],
        ("annotation" | "annotation-xml" | "mphantom", _) => Vec::new(),
        ("mspace", []) => vec![Text(" ".into())],
        // A fraction without a bar is a binomial coefficient, not a quotient.
        ("mfrac", [_, _]) if node.attr("linethickness").is_some_and(|length| is_zero(&length)) => {
            joined(Tex("{"), Tex(" \\atop "), Tex("}"))
        }
        ("mfrac", [_, _]) => joined(Tex("\\frac{"), Tex("}{"), Tex("}")),
        ("msqrt", _) => joined(Tex("\\sqrt{"), Tex(""), Tex("}")),
        ("mroot", &[base, index]) => vec![Tex("\\sqrt["), Child(index), Tex("]{"), Child(base), Tex("}")],
        ("msup", &[base, high]) => [group(base), vec![Tex("^{"), Child(high), Tex("}")]].concat(),
        ("msub", &[base, low]) => [group(base), vec![Tex("_{"), Child(low), Tex("}")]].concat(),
        ("msubsup" | "munderover", &[base, low, high]) => {
            [group(base), vec![Tex("_{"), Child(low), Tex("}^{"), Child(high), Tex("}")]].concat()
        }
        ("mover", &[base, high]) => vec![Tex("\\overset{"), Child(high), Tex("}{"), Child(base), Tex("}")],
        ("munder", &[base, low]) => vec![Tex("\\underset{"), Child(low), Tex("}{"), Child(base), Tex("}")],
        ("mmultiscripts", &[base, ref scripts @ ..]) => {
            let mut sides = scripts.splitn(2, |script| script.has_name("mprescripts")).map(script_pairs);
            let after = sides.next().unwrap_or_default();
            [sides.next().unwrap_or_default(), vec![Child(base)], after].concat()
        }
        ("mtable", _) => joined(Tex("\\begin{matrix}"), Tex(" \\\\ "), Tex("\\end{matrix}")),
        ("mtr" | "mlabeledtr", _) => joined(Tex(""), Tex(" & "), Tex("")),
        ("mfenced", _) => {
            let separator = node.attr_or("separators", ",").trim_start().chars().take(1).collect();
            let fence = |name, default: &str| Text(node.attr_or(name, default).into());
            joined(fence("open", "("), Text(separator), fence("close", ")"))
        }
        _ => children.iter().copied().map(Child).collect(),
    }
}

fn is_token(node: Node) -> bool {
    is!(node, "mi, mn, mo, mtext, ms")
}

/// Writes scripts that alternate between low and high.
fn script_pairs<'a>(scripts: &[Node<'a>]) -> Vec<Step<'a>> {
    let opens = ["{}_{", "^{"].into_iter().cycle();
    let steps = |(&script, open)| [Step::Tex(open), Step::Node(script), Step::Tex("}")];
    scripts.iter().zip(opens).flat_map(steps).collect()
}

fn is_zero(length: &str) -> bool {
    length.trim().trim_end_matches(char::is_alphabetic).parse::<f32>() == Ok(0.0)
}
