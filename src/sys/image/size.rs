//! Reads an image's size from its header.

use super::ImageType;

/// The pixels of the longer side of a PNG, JPEG, GIF or WebP image, if they can be read.
pub(crate) fn longer_side(bytes: &[u8]) -> Option<u32> {
    let (width, height) = match ImageType::of(bytes)? {
        ImageType::Png => png(bytes),
        ImageType::Jpeg => jpeg(bytes),
        ImageType::Gif => little(bytes, 6, 2).zip(little(bytes, 8, 2)),
        ImageType::WebP => webp(bytes),
        _ => None,
    }?;
    Some(width.max(height))
}

fn big(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(bytes.get(at..at + length)?.iter().fold(0, |number, &byte| (number << 8) | u32::from(byte)))
}

fn little(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(big(bytes, at, length)?.swap_bytes() >> (32 - 8 * length))
}

fn png(bytes: &[u8]) -> Option<(u32, u32)> {
    bytes.get(12..16).filter(|chunk| *chunk == b"IHDR")?;
    big(bytes, 16, 4).zip(big(bytes, 20, 4))
}

fn jpeg(mut bytes: &[u8]) -> Option<(u32, u32)> {
    loop {
        let length = match bytes {
            [0xFF, 0xC0..=0xC3 | 0xC5..=0xC7 | 0xC9..=0xCB | 0xCD..=0xCF, ..] => {
                return big(bytes, 7, 2).zip(big(bytes, 5, 2));
            }
            [0xFF, 0xFF, ..] => 1,
            [0xFF, 0xD0..=0xD8, ..] => 2,
            [0xFF, _, high, low, ..] => 2 + usize::from(u16::from_be_bytes([*high, *low])),
            _ => return None,
        };
        bytes = bytes.get(length..)?;
    }
}

fn webp(bytes: &[u8]) -> Option<(u32, u32)> {
    const FOURTEEN_BITS: u32 = 0x3FFF;
    match bytes.get(12..16)? {
        b"VP8X" => Some((little(bytes, 24, 3)? + 1, little(bytes, 27, 3)? + 1)),
        b"VP8L" => {
            let bits = little(bytes, 21, 4)?;
            Some(((bits & FOURTEEN_BITS) + 1, ((bits >> 14) & FOURTEEN_BITS) + 1))
        }
        b"VP8 " => Some((little(bytes, 26, 2)? & FOURTEEN_BITS, little(bytes, 28, 2)? & FOURTEEN_BITS)),
        _ => None,
    }
}
