//! Reads an image's type and size and takes out its metadata, without decoding a pixel.

mod metadata;
mod size;

pub(crate) use self::metadata::without_metadata;
pub(crate) use self::size::longer_side;

/// An image's format, as its first bytes show it. A provider goes by those, and not by a label.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ImageType {
    Png,
    Jpeg,
    Gif,
    WebP,
    Bmp,
    Tiff,
    Avif,
    Heic,
    /// Any XML counts, so this means something only for bytes that are said to be an image.
    Svg,
}

impl ImageType {
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [0xFF, 0xD8, 0xFF, ..] => Self::Jpeg,
            [b'G', b'I', b'F', b'8', ..] => Self::Gif,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::WebP,
            // Two letters say little, so the size of the second header has to be a small number too.
            [b'B', b'M', ..] if matches!(array(bytes, 14), Some([12..=124, 0, 0, 0])) => Self::Bmp,
            [b'I', b'I', b'*', 0, ..] | [b'M', b'M', 0, b'*', ..] => Self::Tiff,
            [b'<', b's', b'v', b'g', ..] | [b'<', b'?', b'x', b'm', b'l', ..] => Self::Svg,
            _ => match bytes.get(4..12)? {
                b"ftypavif" | b"ftypavis" => Self::Avif,
                b"ftypheic" | b"ftypheix" | b"ftyphevc" | b"ftypmif1" | b"ftypmsf1" => Self::Heic,
                _ => return None,
            },
        })
    }

    pub(crate) fn mime_type(self) -> &'static str {
        self.names().0
    }

    /// What a file of this type is, in words that follow "is".
    pub(crate) fn description(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Png => ("image/png", "a PNG image"),
            Self::Jpeg => ("image/jpeg", "a JPEG image"),
            Self::Gif => ("image/gif", "a GIF image"),
            Self::WebP => ("image/webp", "a WebP image"),
            Self::Bmp => ("image/bmp", "a BMP image"),
            Self::Tiff => ("image/tiff", "a TIFF image"),
            Self::Avif => ("image/avif", "an AVIF image"),
            Self::Heic => ("image/heic", "a HEIC image"),
            Self::Svg => ("image/svg+xml", "an SVG drawing"),
        }
    }
}

/// The media type of an image: the one that its bytes show, or else its `label` as providers spell it.
pub(crate) fn mime_type(bytes: &[u8], label: &str) -> String {
    match ImageType::of(bytes) {
        Some(found) => found.mime_type().to_owned(),
        None if label.eq_ignore_ascii_case("image/jpg") => ImageType::Jpeg.mime_type().to_owned(),
        None => label.to_ascii_lowercase(),
    }
}

/// Returns the `N` bytes from `at` on, if there are that many.
pub(crate) fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
