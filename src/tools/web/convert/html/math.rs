//! MathML as TeX, since the markup's bare text has lost its fractions, roots and powers.

use super::dom::{Dom, Id};

pub(super) enum Formula {
    Tex(String),
    /// A row of symbols, which reads the same without TeX.
    Plain(String),
}

/// What remains to be written. A stack of these takes the place of recursion.
#[derive(Clone, Copy)]
enum Step<'a> {
    Node(Id),
    Tex(&'static str),
    Text(&'a str),
}

/// The page's own TeX if it has that, or else the markup written out.
pub(super) fn formula(dom: &Dom, math: Id) -> Formula {
    let is_tex = |id: Id| {
        matches!(dom[id].attribute("encoding"), Some("application/x-tex" | "application/x-latex" | "TeX"))
    };
    let stated = dom[math].attribute("alttext").map(|tex| tex.replace('\n', " "));
    let annotated = dom.outermost(math, is_tex).into_iter().map(|tex| dom.line(tex));
    if let Some(tex) = stated.into_iter().chain(annotated).find(|tex| !tex.trim().is_empty()) {
        return Formula::Tex(tex);
    }
    let (mut tex, mut plain, mut is_plain) = (String::new(), String::new(), true);
    let mut steps = vec![Step::Node(math)];
    while let Some(step) = steps.pop() {
        match step {
            Step::Node(id) => steps.extend(parts(dom, id).into_iter().rev()),
            Step::Tex(signs) => {
                is_plain = false;
                tex.push_str(signs);
            }
            Step::Text(text) => {
                // Two numbers side by side are not one.
                let gap = if plain.ends_with(char::is_numeric) && text.starts_with(char::is_numeric) {
                    " "
                } else {
                    ""
                };
                plain.extend([gap, text]);
                if !gap.is_empty() && tex.ends_with(char::is_numeric) {
                    tex.push_str("\\ ");
                }
                push_escaped(&mut tex, text);
            }
        }
    }
    if is_plain {
        Formula::Plain(plain)
    } else {
        Formula::Tex(tex.split_whitespace().collect::<Vec<_>>().join(" "))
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

/// One level of the formula, in the order it is written.
fn parts(dom: &Dom, id: Id) -> Vec<Step<'_>> {
    use Step::{Tex, Text};
    let node = &dom[id];
    let is_token = |id: Id| matches!(dom[id].tag(), "mi" | "mn" | "mo" | "mtext" | "ms");
    let ids: Vec<Id> = dom
        .children(id)
        .filter(|&id| !dom[id].tag().is_empty() || !dom[id].text().trim().is_empty())
        .collect();
    let children: Vec<Step> = ids.iter().copied().map(Step::Node).collect();
    let joined = |before, between, after| {
        let row = children.iter().flat_map(|&child| [between, child]).skip(1);
        std::iter::once(before).chain(row).chain([after]).collect::<Vec<_>>()
    };
    // A script belongs to the whole of its base.
    let (open, close) = if ids.first().is_some_and(|&id| is_token(id)) { ("", "") } else { ("{", "}") };
    let (open, close) = (Tex(open), Tex(close));
    match (node.tag(), &children[..]) {
        ("", _) if node.parent.is_some_and(|id| matches!(dom[id].tag(), "mi" | "mn" | "mo")) => {
            vec![Text(node.text().trim())]
        }
        ("", _) => vec![Text(node.text())],
        ("annotation" | "annotation-xml" | "mphantom", _) => Vec::new(),
        ("mspace", []) => vec![Text(" ")],
        // Without a bar it is a binomial coefficient, not a quotient.
        ("mfrac", &[top, bottom]) if node.attribute("linethickness").is_some_and(is_zero) => {
            vec![Tex("{"), top, Tex(" \\atop "), bottom, Tex("}")]
        }
        ("mfrac", &[top, bottom]) => vec![Tex("\\frac{"), top, Tex("}{"), bottom, Tex("}")],
        ("msqrt", _) => joined(Tex("\\sqrt{"), Tex(""), Tex("}")),
        ("mroot", &[base, index]) => vec![Tex("\\sqrt["), index, Tex("]{"), base, Tex("}")],
        ("msup", &[base, high]) => vec![open, base, close, Tex("^{"), high, Tex("}")],
        ("msub", &[base, low]) => vec![open, base, close, Tex("_{"), low, Tex("}")],
        ("msubsup" | "munderover", &[base, low, high]) => {
            vec![open, base, close, Tex("_{"), low, Tex("}^{"), high, Tex("}")]
        }
        ("mover", &[base, high]) => vec![Tex("\\overset{"), high, Tex("}{"), base, Tex("}")],
        ("munder", &[base, low]) => vec![Tex("\\underset{"), low, Tex("}{"), base, Tex("}")],
        ("mmultiscripts", &[base, ref scripts @ ..]) => {
            let split = ids[1..].iter().position(|&id| dom[id].tag() == "mprescripts");
            let (after, before) = split.map_or((scripts, &[][..]), |at| (&scripts[..at], &scripts[at + 1..]));
            [pairs(before), vec![base], pairs(after)].concat()
        }
        ("mtable", _) => joined(Tex("\\begin{matrix}"), Tex(" \\\\ "), Tex("\\end{matrix}")),
        ("mtr" | "mlabeledtr", _) => joined(Tex(""), Tex(" & "), Tex("")),
        ("mfenced", _) => {
            let sign = |name, default| node.attribute(name).unwrap_or(default);
            let between = sign("separators", ",").trim_start();
            let between = &between[..between.chars().next().map_or(0, char::len_utf8)];
            joined(Text(sign("open", "(")), Text(between), Text(sign("close", ")")))
        }
        _ => children.clone(),
    }
}

/// Scripts that alternate between low and high.
fn pairs<'a>(scripts: &[Step<'a>]) -> Vec<Step<'a>> {
    let opens = ["{}_{", "^{"].into_iter().cycle();
    scripts.iter().zip(opens).flat_map(|(&script, open)| [Step::Tex(open), script, Step::Tex("}")]).collect()
}

fn is_zero(length: &str) -> bool {
    length.trim().trim_end_matches(char::is_alphabetic).parse::<f32>() == Ok(0.0)
}
