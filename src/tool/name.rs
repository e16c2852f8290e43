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

/// The candidate that `wrong` was most likely meant to be, if any is close.
pub(crate) fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and nothing this long is a slip of a real name.
    if wrong.is_empty() || wrong.len() > 4 * MAX_LEN {
        return None;
    }
    let wrong = folded(wrong);
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(&wrong, &folded(candidate))?, candidate)))
        .min()
        .map(|(_, candidate)| candidate)
}

/// ``; did you mean `x`?`` or nothing, to end a message with.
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
    // A doubled name, one with a namespace in front, or a part of the name: worse than any slip.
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
    fn a_legal_name_suits_every_provider() {
        assert!(is_legal("_read-file2") && is_legal(&"a".repeat(64)));
        for name in ["", "2fa", "a.b", "a b", "é", &"a".repeat(65)] {
            assert!(!is_legal(name), "{name}");
        }
    }
}
