//! Measures a compressed stream without keeping its output. The PDF reader inflates with no limit.

use std::io::{self, Read};

use flate2::bufread::DeflateDecoder;

/// Whether a zlib stream gives at most `limit` bytes, up to its end or its first fault. Like the
/// reader, it does not insist on a sound header.
pub(super) fn fits(zlib: &[u8], limit: usize) -> bool {
    const BEST_RATIO: usize = 1032;
    if zlib.len() <= limit / BEST_RATIO {
        return true;
    }
    let mut output = DeflateDecoder::new(zlib.get(2..).unwrap_or_default()).take(limit as u64 + 1);
    // A fault ends the count, and is the reader's to report.
    io::copy(&mut output, &mut io::sink()).ok();
    output.limit() > 0
}
