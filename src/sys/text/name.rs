//! Names: which are legal, and which one was meant.

/// The longest name that every provider takes.
const MAX_LEN: usize = 64;

/// The rule, in words for an error message.
pub(crate) const RULE: &str = "use 1 to 64 ASCII letters, digits, `_` and `-`, starting with a letter or `_`";

/// Whether every provider takes `name` as a tool's name.
pub(crate) fn is_legal(name: &str) -> bool {
    name.len() <= MAX_LEN
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = parts.next().and_then(|start| name.strip_prefix(start)) else { return false };
    let Some(end) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(end)
}

/// The candidate that `wrong` was most likely meant to be, if any is close.
pub(crate) fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nothing this long is a slip of a real name.
    if wrong.is_empty() || wrong.len() > 4 * MAX_LEN {
        return None;
    }
    let wrong = folded(wrong);
    let with_distance = |candidate| Some((distance(&wrong, &folded(candidate))?, candidate));
    candidates.into_iter().filter_map(with_distance).min().map(|(_, candidate)| candidate)
}

/// The candidate that `word` is a mere slip of. It is stricter than [`nearest`], for places where an unknown word
/// is allowed, and so is usually meant.
pub(crate) fn misspelt<'a>(word: &str, candidates: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    if word.len() > MAX_LEN || candidates.clone().any(|candidate| candidate == word) {
        return None;
    }
    let word = folded(word);
    let allowed = match word.len() {
        0..=2 => 0,
        3..=7 => 1,
        _ => 2,
    };
    let (edits, name) = candidates.map(|name| (strsim::osa_distance(&word, &folded(name)), name)).min()?;
    (edits <= allowed).then_some(name)
}

/// Returns ``; did you mean `x`?`` or nothing, to end a message with.
pub(crate) fn hint<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wrong, candidates).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

fn folded(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).flat_map(char::to_lowercase).collect()
}

/// How far apart two folded names are, if they are close at all.
fn distance(wrong: &str, right: &str) -> Option<usize> {
    let allowed = (wrong.len().max(right.len()) / 3).clamp(1, 4);
    let gap = wrong.len().abs_diff(right.len());
    if gap <= allowed {
        let edits = strsim::osa_distance(wrong, right);
        if edits <= allowed && edits < wrong.len().max(right.len()) {
            return Some(edits);
        }
    }
    // A doubled name, a name with a namespace in front, or a part of the name ranks below any typing slip.
    let (short, long) = if wrong.len() < right.len() { (wrong, right) } else { (right, wrong) };
    let doubled = long.strip_prefix(short) == Some(short);
    (doubled || short.len() >= 3 && (long.starts_with(short) || long.ends_with(short))).then_some(5 + gap)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_of_a_name_find_it() {
        let names = ["read_file", "search_files", "todo", "dry_run"];
        for (wrong, right) in [
            ("raed_file", "read_file"),
            ("readFile", "read_file"),
            ("functions.read_file", "read_file"),
            ("todotodo", "todo"),
            ("dryrun", "dry_run"),
            ("search", "search_files"),
        ] {
            assert_eq!(nearest(wrong, names), Some(right), "{wrong}");
        }
    }

    #[test]
    fn an_unrelated_name_finds_nothing() {
        assert_eq!(nearest("launch_rocket", ["read_file", "todo"]), None);
        assert_eq!(nearest("x", ["a", "b"]), None);
    }

    #[test]
    fn a_star_stands_for_any_text_and_no_letter_counts_twice() {
        for (pattern, name, expected) in [
            ("a", "a", true),
            ("a", "ab", false),
            ("*_file*", "search_files", true),
            ("a*a", "a", false),
            ("a*b*b", "ab", false),
            ("a**b", "ab", true),
            ("*", "", true),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} {name}");
        }
    }

    #[test]
    fn a_legal_name_suits_every_provider() {
        assert!(is_legal("_read-file2") && is_legal(&"a".repeat(64)));
        for name in ["", "2fa", "a.b", "a b", "é", &"a".repeat(65)] {
            assert!(!is_legal(name), "{name}");
        }
    }
}
