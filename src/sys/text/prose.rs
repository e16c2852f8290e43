//! Makes short, plain prose of a description that was written in Markdown or HTML.
//!
//! Such text also holds things that only look like markup, as `<owner>/<repo>` and `**/*.rs` do. A parser of either
//! language would swallow those, so only what is surely markup is removed.

use std::borrow::Cow;

/// How many bytes a tag or a link may have. Without a limit, many that are never closed would take quadratic time.
const MAX_MARKUP: usize = 1000;

/// The tags that leave a blank, those that leave nothing, and those that go with all that they hold.
const BLOCK_TAGS: &str = "blockquote br caption dd details div dl dt fullname h1 h2 h3 h4 h5 h6 hr important note ol p \
    summary table tbody td th thead tr ul";
const INLINE_TAGS: &str = "a b em font i img small span strong sub sup u";
const DROPPED_TAGS: &str = "pre script style";

const ENTITIES: [(&str, &str); 7] = [
    ("&amp;", "&"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&#39;", "'"),
    ("&apos;", "'"),
    ("&nbsp;", " "),
];

/// Returns `text` on one line, with no markup, no link's address and no block of code.
pub(crate) fn plain(text: &str) -> String {
    let joined = joined_lines(text);
    let mut plain = String::with_capacity(joined.len());
    let mut rest = &*joined;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'<' | b'[' | b'!' | b'*' | b'&' | b'`'))
    {
        push_words(&mut plain, &rest[..at]);
        rest = &rest[at..];
        let (shown, length) = markup(rest).unwrap_or((&rest[..1], 1));
        // The text of a link or of an emphasis may have markup of its own.
        if shown.len() > 1 && !rest.starts_with('`') {
            push_words(&mut plain, &self::plain(shown));
        } else {
            push_words(&mut plain, shown);
        }
        if shown == "-" && rest.starts_with('<') {
            push_words(&mut plain, " ");
        }
        rest = &rest[length..];
    }
    push_words(&mut plain, rest);
    plain.truncate(plain.trim_end().len());
    plain
}

/// Adds `text` with one blank for each run of blanks and control characters.
fn push_words(plain: &mut String, text: &str) {
    // Most prose has only single blanks, and is copied whole.
    if is_evenly_spaced(text.as_bytes()) {
        let follows_blank = plain.is_empty() || plain.ends_with(' ');
        return plain.push_str(text.strip_prefix(' ').filter(|_| follows_blank).unwrap_or(text));
    }
    for (index, word) in text.split(|c: char| c == ' ' || c.is_control()).enumerate() {
        if index > 0 && !plain.is_empty() && !plain.ends_with(' ') {
            plain.push(' ');
        }
        plain.push_str(word);
    }
}

/// Whether `text` surely has no two blanks in a row and no control character. Those past ASCII start with 0xC2.
fn is_evenly_spaced(text: &[u8]) -> bool {
    let mut before = 0;
    text.iter().all(|&byte| {
        let is_second_blank = (byte == b' ') & (std::mem::replace(&mut before, byte) == b' ');
        !is_second_blank & (byte >= b' ') & (byte != 0x7F) & (byte != 0xC2)
    })
}

/// Joins the lines, less the markup that takes a line or starts one.
fn joined_lines(text: &str) -> Cow<'_, str> {
    if !text.contains('\n') && !text.starts_with(['#', '>']) {
        return text.into();
    }
    let mut joined = String::with_capacity(text.len());
    let mut is_in_code = false;
    for line in text.lines().map(|line| line.trim_start_matches(['>', ' ', '\t'])) {
        let is_fence = line.strip_prefix("```").is_some_and(|rest| !rest.contains("```"));
        is_in_code ^= is_fence;
        let is_rule = line.bytes().all(|byte| b"-=|: ".contains(&byte));
        let is_label = line.starts_with("[!") && line.trim_end().ends_with(']');
        let is_address = line.starts_with('[') && line.contains("]: http");
        if !(is_in_code || is_fence || is_rule || is_label || is_address) {
            let heading =
                line.starts_with('#').then(|| line.trim_start_matches('#').strip_prefix(' ')).flatten();
            joined.extend([heading.unwrap_or(line), " "]);
        }
    }
    joined.into()
}

/// Reads the markup that `text` starts with, and gives what to show for it and its length.
fn markup(text: &str) -> Option<(&str, usize)> {
    let near = &text[..text.floor_char_boundary(MAX_MARKUP)];
    match near.as_bytes() {
        [b'`', ..] => near[1..].find('`').map(|end| (&near[..end + 2], end + 2)),
        [b'&', ..] => {
            ENTITIES.iter().find(|(name, _)| near.starts_with(name)).map(|(name, shown)| (*shown, name.len()))
        }
        [b'*', b'*', first, ..] if first.is_ascii_alphanumeric() || b"`[_<".contains(first) => {
            near[2..].find("**").map(|end| (&near[2..end + 2], end + 4))
        }
        [b'!', b'[', ..] => link(&near[1..]).map(|(_, length)| ("", length + 1)),
        [b'[', ..] => link(near),
        [b'<', b'!', b'-', b'-', ..] => near.find("-->").map(|end| ("", end + 3)),
        [b'<', ..] => tag(near, text),
        _ => None,
    }
}

fn link(text: &str) -> Option<(&str, usize)> {
    let (label, rest) = text[1..].split_once(']').filter(|(label, _)| !label.contains('['))?;
    let (address, _) = rest.strip_prefix('(')?.split_once(')')?;
    // A pattern such as `[a-z](-[a-z])*` is no link.
    let is_address = address.starts_with(['#', '/', '.']) || address.starts_with(char::is_alphabetic);
    (is_address && !address.contains(['[', '|', '*', '\\']))
        .then_some((label, label.len() + address.len() + 4))
}

/// Reads the tag that `near` starts with, which is the start of `whole`.
fn tag(near: &str, whole: &str) -> Option<(&'static str, usize)> {
    let (inside, _) = near[1..].split_once('>')?;
    let name = inside.trim_start_matches('/').split([' ', '/']).next()?;
    let is_among = |tags: &str| tags.split(' ').any(|tag| tag.eq_ignore_ascii_case(name));
    let length = inside.len() + 2;
    match name {
        "code" | "tt" => Some(("`", length)),
        "li" => Some((if inside.starts_with('/') { " " } else { "-" }, length)),
        _ if is_among(BLOCK_TAGS) => Some((" ", length)),
        _ if is_among(INLINE_TAGS) => Some(("", length)),
        _ if is_among(DROPPED_TAGS) && inside.starts_with('/') => Some((" ", length)),
        _ if is_among(DROPPED_TAGS) => Some((" ", whole.find(&format!("</{name}")).unwrap_or(whole.len()))),
        _ => None,
    }
}

/// Returns the first sentence of plain `text`, in at most `most` bytes.
pub(crate) fn first_sentence(text: &str, most: usize) -> Cow<'_, str> {
    // A word such as "Optional." says too little alone.
    const FEWEST: usize = 16;
    cut(text, sentence_ends(text).find(|end| *end > FEWEST), most)
}

/// Returns as many sentences of plain `text` as fit in `most` bytes.
pub(crate) fn sentences_within(text: &str, most: usize) -> Cow<'_, str> {
    let last = sentence_ends(text).take_while(|end| *end <= most).last();
    cut(text, last.filter(|end| text.len() > most && *end > most / 2), most)
}

fn sentence_ends(text: &str) -> impl Iterator<Item = usize> {
    let is_abbreviation =
        |before: &str| ["e.g", "i.e", "E.g", " vs", "Ex", " ex"].iter().any(|word| before.ends_with(word));
    let stops = text.match_indices('.').map(|(at, _)| at);
    stops.filter(move |&at| text[at + 1..].starts_with(' ') && !is_abbreviation(&text[..at])).map(|at| at + 1)
}

/// Cuts `text` at `end`, or after a word and with an ellipsis if that is past `most`.
fn cut(text: &str, end: Option<usize>, most: usize) -> Cow<'_, str> {
    let end = end.unwrap_or(text.len());
    if end <= most {
        return text[..end].into();
    }
    let start = &text[..text.floor_char_boundary(most.saturating_sub('…'.len_utf8()))];
    format!("{}…", start.rsplit_once(' ').map_or(start, |(words, _)| words)).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn markup_goes_and_what_only_looks_like_it_stays() {
        for (text, expected) in [
            ("<p>Use <code>id</code> &amp; <a href=\"https://a.example\">more</a>.</p>", "Use `id` & more."),
            ("See \"[the **`x`** guide](https://a.example/x).\" ![logo](a.png)", "See \"the `x` guide.\""),
            (
                "# Title\n\n> [!NOTE]\n> **Note:** one\n\n```json\n{}\n```\n- two\n---",
                "Title Note: one - two",
            ),
            ("<ul><li>one</li><li>two</li></ul><pre>{ }</pre>", "- one - two"),
            (
                "As <owner>/<repo>, if a < b > c; or **/*.rs and **/*.md",
                "As <owner>/<repo>, if a < b > c; or **/*.rs and **/*.md",
            ),
            ("Fits [a-z]([-a-z]*)? and `<b>[x](y)`", "Fits [a-z]([-a-z]*)? and `<b>[x](y)`"),
            ("a\u{1b}[2J\tb", "a [2J b"),
            (" a\u{85}b  c\u{7f}<b> d </b> £", "a b c d £"),
        ] {
            assert_eq!(plain(text), expected);
        }
    }

    #[test]
    fn text_is_cut_after_a_sentence_if_it_can_be() {
        assert_eq!(
            first_sentence("Optional. A zone, e.g. Europe. More.", 99),
            "Optional. A zone, e.g. Europe."
        );
        assert_eq!(first_sentence("One very long sentence here.", 16), "One very…");
        assert_eq!(sentences_within("One two. Three four. Five six.", 25), "One two. Three four.");
        assert_eq!(sentences_within("One two. Three", 25), "One two. Three");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_comes_to_one_line_that_is_no_longer(
            text in r"(<|>|</|p|pre|li|code|\[|\]|\(|\)|!|\*\*|`|```|&lt;|é|a|\. | |\n|#|<!--|-->){0,24}",
            most in 4_usize..40,
        ) {
            let plain = plain(&text);
            prop_assert!(!plain.contains('\n') && !plain.contains("  ") && plain.len() <= text.len(), "{plain:?}");
            prop_assert!(first_sentence(&plain, most).len() <= most && sentences_within(&plain, most).len() <= most);
        }
    }
}
