//! Tells what a file is, and whether all of it is there, without decoding a pixel.

use image::ImageFormat;

use crate::sys::image::{ImageType, array};
use crate::{Error, Result};

const READABLE: &str = "PNG, JPEG, GIF, WebP, BMP or TIFF";

/// The format of an image that can be read and is not cut off.
pub(super) fn format_of(bytes: &[u8]) -> Result<ImageFormat> {
    let format = ImageType::of(bytes).and_then(|found| ImageFormat::from_mime_type(found.mime_type()));
    let Some(format) = format.filter(ImageFormat::reading_enabled) else {
        return Err(Error::new(describe_unsupported(bytes)));
    };
    // The other formats' decoders notice a missing end. JPEG's decoder would paint it grey.
    let end = match format {
        ImageFormat::Png => png_end(bytes),
        ImageFormat::Jpeg => jpeg_end(bytes),
        ImageFormat::WebP => array(bytes, 4).map(|size| u32::from_le_bytes(size) as usize + 8),
        _ => Some(bytes.len()),
    };
    match end {
        Some(end) if end <= bytes.len() => Ok(format),
        _ => Err(Error::new(format!("it is a {} image that is cut off; get a whole copy", name(format)))),
    }
}

pub(super) fn name(format: ImageFormat) -> String {
    format.to_mime_type().trim_start_matches("image/").to_ascii_uppercase()
}

/// Says what an unreadable file is, and what to do about it.
fn describe_unsupported(bytes: &[u8]) -> String {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]).to_ascii_lowercase();
    let is_markup = head.trim_start_matches('\u{feff}').trim_start().starts_with('<');
    let (what, fix) = match ImageType::of(bytes) {
        _ if bytes.is_empty() => ("empty", "get a whole copy"),
        Some(found @ (ImageType::Avif | ImageType::Heic)) => {
            (found.description(), "convert it to PNG or JPEG first")
        }
        _ if head.starts_with("%pdf-") => ("a PDF document", "render the page to PNG first"),
        _ if is_markup && ["<!doctype html", "<html", "<body"].iter().any(|tag| head.contains(tag)) => {
            ("an HTML page", "give the address of the image itself")
        }
        _ if is_markup && head.contains("<svg") => {
            ("an SVG drawing", "read it as text, or render it to PNG first")
        }
        _ => return format!("it is not a {READABLE} image"),
    };
    format!("it is {what}; {fix}")
}

/// Where the last chunk ends.
fn png_end(bytes: &[u8]) -> Option<usize> {
    let mut at = 8;
    loop {
        let kind = array(bytes, at + 4)?;
        at += u32::from_be_bytes(array(bytes, at)?) as usize + 12;
        if &kind == b"IEND" {
            return Some(at);
        }
    }
}

/// Where the image ends. Segments are stepped over, since a thumbnail in one has an end marker of its own.
fn jpeg_end(bytes: &[u8]) -> Option<usize> {
    let mut at = 2;
    loop {
        at += memchr::memchr(0xFF, bytes.get(at..)?)? + 1;
        match bytes.get(at)? {
            0xD9 => return Some(at + 1),
            // This is an escaped byte, padding, or a marker that has no length.
            0x00 | 0x01 | 0xD0..=0xD8 | 0xFF => {}
            _ => at += 1 + usize::from(u16::from_be_bytes(array(bytes, at + 1)?)),
        }
    }
}
