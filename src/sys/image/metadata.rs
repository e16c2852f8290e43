//! Takes the metadata out of an image before a provider gets it, without decoding a pixel.
//!
//! A photo says where and when it was taken, and with whose camera. What is kept is listed rather than what goes,
//! since every maker has segments of its own, and phones append whole videos after the image's end.

use super::{ImageType, array};

/// The chunks of a PNG that decide how it looks.
const PNG_KEPT: &[u8] = b"IHDRPLTEIDATIENDtRNSgAMAcHRMsRGBiCCPcICPsBITbKGDpHYsacTLfcTLfdAT";

/// The chunks of a WebP image that decide how it looks.
const WEBP_KEPT: &[u8] = b"VP8 VP8LVP8XALPHANIMANMFICCP";

/// A JPEG, PNG or WebP image with nothing but its pixels, its colours and, for a JPEG, which way is up. Anything
/// else is given back as it is.
pub(crate) fn without_metadata(bytes: Vec<u8>) -> Vec<u8> {
    match ImageType::of(&bytes) {
        Some(ImageType::Jpeg) => jpeg(&bytes),
        Some(ImageType::Png) => png(&bytes),
        Some(ImageType::WebP) => webp(&bytes),
        _ => bytes,
    }
}

/// The first `length` bytes and the rest. A file that is cut off has fewer.
fn split(bytes: &[u8], length: usize) -> (&[u8], &[u8]) {
    bytes.split_at(length.min(bytes.len()))
}

fn jpeg(bytes: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(bytes.len());
    let mut rest = bytes;
    while !rest.is_empty() {
        let length = match *rest {
            [0xFF, 0xD9, ..] => return [&kept[..], &rest[..2]].concat(),
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            // These are coded pixels, or a marker that has no length.
            _ => rest[1..].iter().position(|&byte| byte == 0xFF).map_or(rest.len(), |gap| gap + 1),
        };
        let (segment, after) = split(rest, length);
        match segment {
            [0xFF, 0xE0..=0xEF | 0xFE, _, _, body @ ..] => {
                if [&b"JFIF\0"[..], b"ICC_PROFILE\0", b"Adobe"].iter().any(|name| body.starts_with(name)) {
                    kept.extend(segment);
                } else if let Some(turn @ 2..=8) = body.strip_prefix(b"Exif\0\0").and_then(orientation) {
                    // This is an Exif segment with that one field.
                    kept.extend(b"\xFF\xE1\0\x22Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0");
                    kept.extend([turn, 0, 0, 0, 0, 0, 0]);
                }
            }
            _ => kept.extend(segment),
        }
        rest = after;
    }
    kept
}

/// The field of Exif that says which way is up.
fn orientation(exif: &[u8]) -> Option<u8> {
    const TAG: u16 = 0x0112;
    let is_big_endian = exif.starts_with(b"MM");
    let short = |at| array(exif, at).map(if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes });
    let table =
        array(exif, 4).map(if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes })? as usize;
    let mut fields = (0..usize::from(short(table)?)).map(|index| table + 2 + 12 * index);
    short(fields.find(|&field| short(field) == Some(TAG))? + 8)?.try_into().ok()
}

fn png(bytes: &[u8]) -> Vec<u8> {
    let (signature, mut rest) = split(bytes, 8);
    let mut kept = signature.to_vec();
    while let Some((length, kind)) = array(rest, 0).zip(array::<4>(rest, 4)) {
        let (chunk, after) = split(rest, (u32::from_be_bytes(length) as usize).saturating_add(12));
        if PNG_KEPT.as_chunks().0.contains(&kind) {
            kept.extend(chunk);
        }
        rest = if &kind == b"IEND" { &[] } else { after };
    }
    kept
}

fn webp(bytes: &[u8]) -> Vec<u8> {
    /// The bits of the extended header that promise Exif and XMP.
    const HAS_METADATA: u8 = 0b1100;
    let (header, mut rest) = split(bytes, 12);
    let mut kept = header.to_vec();
    while let Some((kind, length)) = array::<4>(rest, 0).zip(array(rest, 4)) {
        let length = u32::from_le_bytes(length) as usize;
        let (chunk, after) = split(rest, length.saturating_add(8 + length % 2));
        let flags = kept.len() + 8;
        if WEBP_KEPT.as_chunks().0.contains(&kind) {
            kept.extend(chunk);
        }
        if let Some(flags) = kept.get_mut(flags).filter(|_| &kind == b"VP8X") {
            *flags &= !HAS_METADATA;
        }
        rest = after;
    }
    let size = u32::try_from(kept.len() - 8).unwrap_or(u32::MAX);
    kept[4..8].copy_from_slice(&size.to_le_bytes());
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_jpeg_keeps_which_way_is_up_and_nothing_else_of_its_exif() {
        let exif = b"Exif\0\0II\x2A\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0GPS";
        let scan = b"\xFF\xDA\0\x02\x01\xFF\0\x02\xFF\xD0\x03\xFF\xD9";
        let photo = [&b"\xFF\xD8\xFF\xE1\0\x25"[..], exif, b"\xFF\xFE\0\x05GPS", scan, b"GPS"].concat();
        let bare = without_metadata(photo);
        assert_eq!(orientation(&bare[12..]), Some(6));
        assert_eq!(&bare[38..], scan);
    }

    #[test]
    fn a_webp_loses_its_metadata_and_its_promise_of_it() {
        let image =
            b"RIFF\x2C\0\0\0WEBPVP8X\x0A\0\0\0\x1C\0\0\0\0\0\0\0\0\0VP8L\x01\0\0\0p\0EXIF\x03\0\0\0GPS\0";
        let bare = b"RIFF\x20\0\0\0WEBPVP8X\x0A\0\0\0\x10\0\0\0\0\0\0\0\0\0VP8L\x01\0\0\0p\0";
        assert_eq!(without_metadata(image.to_vec()), bare);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_damaged_image_never_grows_by_more_than_one_field(
            start in prop::sample::select(vec![&b"\xFF\xD8\xFF\xE1\0\x20Exif\0\0"[..], b"\x89PNG\r\n\x1A\n", b"RIFF\0\0\0\0WEBPVP8X"]),
            rest in prop::collection::vec(prop_oneof![any::<u8>(), Just(0), Just(0xFF)], 0..80),
        ) {
            let image = [start, &rest].concat();
            prop_assert!(without_metadata(image.clone()).len() <= image.len() + 36);
        }
    }
}
