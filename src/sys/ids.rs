//! Ids, and other text that is safe in a path or a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What has to be encoded in one piece of a URL: all but letters, digits and the four marks that have no meaning there.
pub(crate) const IN_COMPONENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What has to be encoded in a URL's whole path.
pub(crate) const IN_PATH: &AsciiSet = &IN_COMPONENT.remove(b'/');

/// Writes the bytes of `encoded`, and all beyond ASCII, as `%XX`.
pub(crate) fn percent_encoded(text: &str, encoded: &'static AsciiSet) -> String {
    utf8_percent_encode(text, encoded).to_string()
}

/// FNV-1a. Unlike the standard library's hashers, it is the same in every build.
#[cfg(any(feature = "agent", feature = "memory", feature = "serve"))]
pub(crate) fn stable_hash(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes
        .into_iter()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// SHA-256, in hexadecimal digits.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// A number that nobody can foresee.
pub(crate) fn random() -> u64 {
    // The standard library's hash maps panic in the same case, so no program gets this far without random
    // bytes.
    getrandom::u64().expect("the system gives random bytes")
}

/// Sixteen hexadecimal digits that nobody can foresee.
pub(crate) fn unguessable() -> String {
    format!("{:016x}", random())
}
