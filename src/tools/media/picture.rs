//! Brings an image to a format and a size that every provider takes.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};

use super::framing::{format_of, name};
use crate::sys::image::without_metadata;
use crate::{Error, Result};

/// The largest image that is decoded. A file of a few bytes can claim any size.
const MAX_MEGAPIXELS: u64 = 64;
const MAX_DECODED_MIB: u64 = 512;

/// Anthropic's limit once a conversation has more than 20 images. A larger image would fail every later
/// request.
const MAX_SIDE: u32 = 2000;

/// 5 MB in base64, the lowest limit of any provider.
const MAX_BYTES: usize = 3_750_000;

const JPEG_QUALITY: u8 = 85;

/// An image that is known to decode.
pub(super) struct Picture {
    pub(super) bytes: Vec<u8>,
    format: ImageFormat,
    /// The image's format and size, and what was done to it.
    pub(super) caption: String,
}

struct Decoded {
    pixels: DynamicImage,
    format: ImageFormat,
    orientation: Orientation,
}

impl Picture {
    /// Checks that the image decodes, and keeps it as it is.
    pub(super) fn verified(bytes: Vec<u8>) -> Result<Self> {
        let Decoded { pixels, format, .. } = decode(&bytes)?;
        Ok(Self { bytes, format, caption: caption(format, &pixels) })
    }

    /// Makes the image an upright PNG or JPEG within the limits. An image that already is one keeps its
    /// encoded pixels. Metadata is always removed.
    pub(super) fn fitted(bytes: Vec<u8>) -> Result<Self> {
        let Decoded { pixels, format, orientation } = decode(&bytes)?;
        let original = caption(format, &pixels);
        let is_upright = orientation == Orientation::NoTransforms;
        let is_common = matches!(format, ImageFormat::Png | ImageFormat::Jpeg);
        if is_common && is_upright && longest_side(&pixels) <= MAX_SIDE && bytes.len() <= MAX_BYTES {
            return Ok(Self { bytes: without_metadata(bytes), format, caption: original });
        }
        let mut pixels = shrink(pixels, MAX_SIDE);
        pixels.apply_orientation(orientation);
        let mut picture = encode(pixels, format != ImageFormat::Jpeg)?;
        picture.caption += &format!(", made from a {original}");
        if !is_upright {
            picture.caption += "; turned upright";
        }
        if matches!(format, ImageFormat::Gif | ImageFormat::WebP | ImageFormat::Tiff) {
            picture.caption += "; any further frames or pages are left out";
        }
        Ok(picture)
    }

    pub(super) fn mime_type(&self) -> &'static str {
        self.format.to_mime_type()
    }

    pub(super) fn extension(&self) -> &'static str {
        self.format.extensions_str().first().unwrap_or(&"img")
    }
}

fn decode(bytes: &[u8]) -> Result<Decoded> {
    let format = format_of(bytes)?;
    let refusal = |cause| {
        Error::new(match cause {
            ImageError::Limits(_) => {
                format!("it takes over {MAX_DECODED_MIB} MiB to decode; make a smaller copy")
            }
            ImageError::Unsupported(_) => format!("{cause}; convert it to a plain PNG or JPEG first"),
            _ => format!("it is a damaged {} image ({cause}); get a whole copy", name(format)),
        })
    };
    // This reads only the header.
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(refusal)?;
    let (width, height) = decoder.dimensions();
    let count = u64::from(width) * u64::from(height);
    if count == 0 {
        return Err(Error::new("it has no pixels; get a whole copy"));
    } else if count > MAX_MEGAPIXELS * 1_000_000 || decoder.total_bytes() > MAX_DECODED_MIB << 20 {
        return Err(Error::new(format!(
            "it has {width}x{height} pixels, and the limit is {MAX_MEGAPIXELS} megapixels or \
             {MAX_DECODED_MIB} MiB of them; make a smaller copy"
        )));
    }
    // Damaged metadata does not spoil the pixels.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok(Decoded { pixels: DynamicImage::from_decoder(decoder).map_err(refusal)?, format, orientation })
}

/// Scales the image to at most `side` pixels each way, with eight bits a channel.
fn shrink(pixels: DynamicImage, side: u32) -> DynamicImage {
    let mut pixels: DynamicImage =
        if pixels.color().has_alpha() { pixels.into_rgba8().into() } else { pixels.into_rgb8().into() };
    // The filter that keeps small print legible needs 16 bytes a pixel, so a coarse step comes first.
    if longest_side(&pixels) > side * 2 {
        pixels = pixels.thumbnail(side * 2, side * 2);
    }
    if longest_side(&pixels) > side { pixels.resize(side, side, FilterType::CatmullRom) } else { pixels }
}

/// Encodes as PNG if that is preferred and fits, and otherwise as the largest JPEG that fits.
fn encode(mut pixels: DynamicImage, prefers_png: bool) -> Result<Picture> {
    let mut format = if prefers_png { ImageFormat::Png } else { ImageFormat::Jpeg };
    loop {
        let mut bytes = Vec::new();
        match format {
            ImageFormat::Png => pixels.write_with_encoder(PngEncoder::new(&mut bytes))?,
            _ => JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&on_white(&pixels))?,
        }
        if bytes.len() <= MAX_BYTES {
            return Ok(Picture { bytes, format, caption: caption(format, &pixels) });
        }
        if std::mem::replace(&mut format, ImageFormat::Jpeg) == ImageFormat::Jpeg {
            let side = longest_side(&pixels) * 3 / 4;
            pixels = shrink(pixels, side);
        }
    }
}

/// Puts the image on white. JPEG has no transparency, and dropping it would leave black print on black.
fn on_white(pixels: &DynamicImage) -> RgbImage {
    let Some(clear) = pixels.as_rgba8() else { return pixels.to_rgb8() };
    RgbImage::from_fn(clear.width(), clear.height(), |x, y| {
        let [red, green, blue, alpha] = clear.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8))
    })
}

fn longest_side(pixels: &DynamicImage) -> u32 {
    pixels.width().max(pixels.height())
}

fn caption(format: ImageFormat, pixels: &DynamicImage) -> String {
    format!("{} of {}x{} pixels", name(format), pixels.width(), pixels.height())
}
