//! Looks a string up among the values that a schema lists, without reading a long list for each string.

use foldhash::{HashMap, HashSet};
use serde_json::Value;

/// A list of up to this many values is quicker to read than to index.
pub(super) const SHORT_LIST: usize = 16;

/// The strings of one list.
#[derive(Default)]
pub(super) struct TextIndex {
    exact: HashSet<String>,
    /// The positions in the list, by the string in lower case.
    folded: HashMap<String, Vec<usize>>,
}

impl TextIndex {
    pub(super) fn of(values: &[Value]) -> Self {
        let mut index = Self::default();
        for (position, value) in values.iter().enumerate() {
            if let Value::String(text) = value {
                index.exact.insert(text.clone());
                index.folded.entry(lower_case(text).collect()).or_default().push(position);
            }
        }
        index
    }

    pub(super) fn has(&self, text: &str) -> bool {
        self.exact.contains(text)
    }

    /// The positions of the strings that are `text` in any letter case.
    pub(super) fn alike(&self, text: &str) -> &[usize] {
        self.folded.get(&lower_case(text).collect::<String>()).map_or(&[], Vec::as_slice)
    }
}

fn lower_case(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

/// Whether two strings differ at most in letter case.
pub(in crate::engine) fn same_letters(one: &str, other: &str) -> bool {
    // Most pairs part at an ASCII byte, which needs no table of Unicode.
    match one.bytes().zip(other.bytes()).find(|(a, b)| !a.eq_ignore_ascii_case(b)) {
        Some((a, b)) if a.is_ascii() && b.is_ascii() => false,
        _ => lower_case(one).eq(lower_case(other)),
    }
}
