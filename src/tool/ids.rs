//! Ids, and other text that is safe in a path or a URL.

/// `text` with every byte but ASCII letters, digits and those of `kept` written as `%XX`.
pub(crate) fn percent_encoded(text: &str, kept: &[u8]) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || kept.contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// FNV-1a. Unlike the standard library's hashers, it is the same in every build.
#[cfg(any(feature = "agent", feature = "memory", feature = "serve"))]
pub(crate) fn stable_hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes
        .into_iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Sixteen hexadecimal digits that nobody can foresee.
pub(crate) fn unguessable() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}", RandomState::new().hash_one(std::time::SystemTime::now()))
}
