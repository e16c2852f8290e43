//! Finds the edges of characters in bytes that arrive in pieces.

/// How many bytes at the start are the end of a character that began before.
pub(crate) fn partial_character(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| !starts_character(byte)).count()
}

/// Whether this byte of UTF-8 begins a character.
pub(crate) fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

/// The length of `bytes` without a character that the end cuts through.
pub(crate) fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.iter().rposition(|&byte| starts_character(byte)).unwrap_or(0);
    match std::str::from_utf8(&bytes[last..]) {
        Err(error) if error.error_len().is_none() => last,
        _ => bytes.len(),
    }
}
