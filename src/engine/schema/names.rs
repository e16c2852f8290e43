//! The property names that providers take, and the name that is shown in the place of any other.

use crate::sys::ids::digest;

const MAX_LEN: usize = 64;
const DIGEST_LEN: usize = 6;

pub(in crate::engine) fn suits_anthropic(name: &str) -> bool {
    (1..=MAX_LEN).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
}

/// Gemini's rule is for parameters, not for the keys inside them.
pub(super) fn suits_gemini(name: &str) -> bool {
    suits_anthropic(name) && !name.contains(['.', '-']) && !name.starts_with(|c: char| c.is_ascii_digit())
}

/// A name that every provider takes. It depends on `name` alone, so a call can be mapped back without
/// knowing which provider it came from. The digest keeps `a[b]` apart from `a_b` and `a.b`.
pub(super) fn legal_name(name: &str) -> String {
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = words.join("_");
    if stem.starts_with(|c: char| c.is_ascii_digit()) {
        stem.insert(0, '_');
    }
    stem.truncate(MAX_LEN - DIGEST_LEN - 1);
    format!("{stem}_{}", &digest(name)[..DIGEST_LEN])
}
