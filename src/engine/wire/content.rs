//! A result's text and media, cut down to what one format can carry.

use base64::Engine as _;

use crate::engine::tool::{Media, MediaKind, Outcome};
use crate::sys::image::longer_side;

/// The image types that OpenAI and Anthropic read.
pub(super) const IMAGES: &[&str] = &["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) const MIB: usize = 1024 * 1024;

/// Anthropic refuses an image with a longer side, and the other providers shrink one past reading.
const MAX_SIDE: u32 = 8000;

/// The media that a format takes. Anything else would fail the whole request.
pub(super) struct MediaLimits {
    /// `None` is any type.
    pub(super) mime_types: Option<&'static [&'static str]>,
    /// The most that one item may take in base64.
    pub(super) max_bytes: usize,
}

pub(super) struct Attachment {
    pub(super) kind: MediaKind,
    pub(super) mime_type: String,
    pub(super) base64: String,
}

impl Attachment {
    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.base64)
    }
}

pub(super) struct Content {
    /// The text is never blank, which providers refuse. It mentions any media that was left out.
    pub(super) text: String,
    pub(super) attachments: Vec<Attachment>,
}

impl Content {
    pub(super) fn of(outcome: &Outcome, limits: &MediaLimits) -> Self {
        Self::from_parts(outcome.content(), outcome.media().iter(), limits)
    }

    pub(super) fn from_parts<'a>(
        text: &str,
        media: impl Iterator<Item = &'a Media>,
        limits: &MediaLimits,
    ) -> Self {
        let mut media = media.peekable();
        let text = match text {
            text if !text.trim().is_empty() => text,
            _ if media.peek().is_some() => "(no text)",
            "" => "(no output)",
            _ => "(only whitespace)",
        };
        let mut content = Self { text: text.to_owned(), attachments: Vec::new() };
        for media in media {
            match attach(media, limits) {
                Ok(attachment) => content.attachments.push(attachment),
                Err(reason) => {
                    let mime_type = media.mime_type();
                    let size = media.data().len();
                    content.text += &format!("\n[{mime_type} of {size} bytes left out: {reason}]");
                }
            }
        }
        content
    }
}

fn attach(media: &Media, limits: &MediaLimits) -> Result<Attachment, &'static str> {
    let mime_type = media.mime_type().to_ascii_lowercase();
    if let Some(taken) = limits.mime_types {
        if !taken.contains(&mime_type.as_str()) {
            return Err("this API does not take that type here");
        }
        if longer_side(media.data()).is_some_and(|side| side > MAX_SIDE) {
            return Err("a side of it is over 8,000 pixels, so ask for a smaller image or a part of it");
        }
    }
    match media.data().len().div_ceil(3) * 4 {
        0 => Err("it is empty"),
        size if size > limits.max_bytes => Err("it is too large for this API"),
        _ => {
            let base64 = base64::engine::general_purpose::STANDARD.encode(media.data());
            Ok(Attachment { kind: media.kind(), mime_type, base64 })
        }
    }
}
