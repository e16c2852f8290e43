//! Matches a file's name against one component of a bash pattern.
//!
//! A word no longer says which of its characters were quoted, so a name that equals the pattern matches too.
//! The result may therefore have more names than bash would find, and never fewer.

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    if pattern == name {
        return true;
    }
    if name.starts_with('.') && !pattern.starts_with('.') {
        return false;
    }
    let pattern: Vec<_> = pattern.chars().collect();
    let name: Vec<_> = name.chars().collect();
    let mut in_pattern = 0;
    let mut in_name = 0;
    // This is where to go on, in the pattern and in the name, if the last `*` has to take one more character.
    let mut retry = None;
    while in_name < name.len() {
        if pattern.get(in_pattern) == Some(&'*') {
            in_pattern += 1;
            retry = Some((in_pattern, in_name + 1));
        } else if let Some(length) = takes(&pattern[in_pattern..], name[in_name]) {
            in_pattern += length;
            in_name += 1;
        } else if let Some((after_star, next)) = retry {
            in_pattern = after_star;
            in_name = next;
            retry = Some((after_star, next + 1));
        } else {
            return false;
        }
    }
    pattern[in_pattern..].iter().all(|c| *c == '*')
}

/// The length of the first element of `pattern`, if that matches `wanted`.
fn takes(pattern: &[char], wanted: char) -> Option<usize> {
    match pattern {
        ['[', rest @ ..] if let Some((length, is_match)) = bracket(rest, wanted) => {
            is_match.then_some(length + 1)
        }
        [first, ..] => (*first == '?' || *first == wanted).then_some(1),
        [] => None,
    }
}

/// Reads a set after its `[`. Returns its length and whether it has `wanted`, or `None` if it is not closed.
fn bracket(set: &[char], wanted: char) -> Option<(usize, bool)> {
    let is_negated = matches!(set.first(), Some('!' | '^'));
    let start = usize::from(is_negated);
    let mut at = start;
    let mut is_member = false;
    let mut has_class = false;
    loop {
        match &set[at..] {
            [] => return None,
            [']', ..] if at > start => return Some((at + 1, has_class || is_member != is_negated)),
            // What a class such as `[:alpha:]` holds depends on the locale, so it stands for any character.
            ['[', ':', rest @ ..] if let Some(end) = rest.windows(2).position(|pair| pair == [':', ']']) => {
                has_class = true;
                at += end + 4;
            }
            [low, '-', high, ..] if *high != ']' => {
                is_member |= (*low..=*high).contains(&wanted);
                at += 3;
            }
            [member, ..] => {
                is_member |= *member == wanted;
                at += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::matches;

    /// Each element of a pattern, with the characters among `abc` that it takes.
    const ELEMENTS: &[(&str, &str)] = &[
        ("a", "a"),
        ("b", "b"),
        ("?", "abc"),
        ("[ac]", "ac"),
        ("[!a]", "bc"),
        ("[b-c]", "bc"),
        ("[]a]", "a"),
        ("*", ""),
    ];

    fn by_definition(elements: &[(&str, &str)], name: &str) -> bool {
        match elements.split_first() {
            None => name.is_empty(),
            Some((("*", _), rest)) => (0..=name.len()).any(|at| by_definition(rest, &name[at..])),
            Some(((_, taken), rest)) => {
                name.starts_with(|c| taken.contains(c)) && by_definition(rest, &name[1..])
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_pattern_matches_what_its_elements_spell(
            elements in prop::collection::vec(select(ELEMENTS), 0..6),
            name in "[abc]{0,5}",
        ) {
            let pattern: String = elements.iter().map(|(text, _)| *text).collect();
            prop_assert_eq!(matches(&pattern, &name), by_definition(&elements, &name));
        }
    }

    #[test]
    fn a_hidden_name_needs_its_dot_and_an_open_bracket_is_plain_text() {
        assert!(!matches("*", ".env") && matches(".*", ".env"));
        assert!(matches("[a*", "[ab") && matches("[[:alpha:]]x", "ax"));
    }
}
