//! What a tool gives back.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::{Error, Result};

/// A tool's result: text, with any images or audio.
///
/// A tool only needs this type to return media. Text and `Serialize` values are converted.
///
/// ```
/// # let png = vec![0x89];
/// let output = toolrack::Output::text("The chart:").with_image("image/png", png);
/// assert_eq!(output.media()[0].mime_type(), "image/png");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Output {
    pub(crate) text: String,
    /// Whether `text` is the JSON of a value, which then needs no second copy.
    pub(crate) is_json: bool,
    /// Boxed, since most results have none of it and a result is moved several times.
    extras: Option<Box<Extras>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Extras {
    media: Vec<Media>,
    /// The JSON of the value, once the text has come to differ from it.
    json: Option<String>,
}

/// An image or a sound in a result.
#[derive(Clone, PartialEq, Eq)]
pub struct Media {
    kind: MediaKind,
    mime_type: String,
    data: Vec<u8>,
}

/// What a [`Media`] holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MediaKind {
    /// A picture.
    Image,
    /// A recording.
    Audio,
}

impl Output {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_json: false, extras: None }
    }

    /// A value: the model reads its JSON, and the host also gets it as structured data.
    ///
    /// # Errors
    /// If the value cannot be written as JSON, as a map with tuples for keys cannot.
    #[inline]
    pub fn json<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        match serde_json::to_string(value) {
            Ok(text) => Ok(Self { text, is_json: true, extras: None }),
            Err(cause) => Err(unwritable(cause)),
        }
    }

    /// An image alone, from its raw bytes.
    pub fn image(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::default().with_image(mime_type, data)
    }

    /// A sound alone, from its raw bytes.
    pub fn audio(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::default().with_audio(mime_type, data)
    }

    /// Adds an image, from its raw bytes.
    #[must_use]
    pub fn with_image(self, mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.with(Media { kind: MediaKind::Image, mime_type: mime_type.into(), data: data.into() })
    }

    /// Adds a sound, from its raw bytes.
    #[must_use]
    pub fn with_audio(self, mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.with(Media { kind: MediaKind::Audio, mime_type: mime_type.into(), data: data.into() })
    }

    fn with(mut self, media: Media) -> Self {
        self.extras.get_or_insert_default().media.push(media);
        self
    }

    /// The text that the model reads.
    pub fn content(&self) -> &str {
        &self.text
    }

    /// The images and sounds, in order.
    pub fn media(&self) -> &[Media] {
        self.extras.as_ref().map_or(&[], |extras| &extras.media)
    }

    /// The value, if the result was made from one.
    pub fn structured(&self) -> Option<Value> {
        serde_json::from_str(self.json_text()?).ok()
    }

    pub(crate) fn json_text(&self) -> Option<&str> {
        if self.is_json { Some(&self.text) } else { self.extras.as_ref()?.json.as_deref() }
    }

    /// Masks the secrets in the value that is kept beside the text.
    pub(crate) fn mask_value(&mut self, vars: &super::Vars) {
        if let Some(json) = self.extras.as_mut().and_then(|extras| extras.json.as_mut()) {
            vars.mask(json);
        }
    }

    /// Changes what the model reads, and keeps the value for the host.
    pub(crate) fn replace_text(&mut self, text: String) {
        let old = std::mem::replace(&mut self.text, text);
        if std::mem::take(&mut self.is_json) {
            self.extras.get_or_insert_default().json = Some(old);
        }
    }
}

#[cold]
fn unwritable(cause: serde_json::Error) -> Error {
    Error::new(format!("the tool ran, but its result cannot be written as JSON: {cause}")).caused_by(cause)
}

impl Media {
    /// Image or audio.
    pub fn kind(&self) -> MediaKind {
        self.kind
    }

    /// The media type, such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// The raw bytes.
    pub fn data(&self) -> &[u8] {
        &self.data
    }
}

impl std::fmt::Debug for Media {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}({}, {} bytes)", self.kind, self.mime_type, self.data.len())
    }
}

macro_rules! from_text {
    ($($text:ty),*) => {$(
        impl From<$text> for Output {
            fn from(text: $text) -> Self {
                Self::text(text)
            }
        }
    )*};
}
from_text!(String, &String, &str, Box<str>, Cow<'_, str>);

impl From<std::sync::Arc<str>> for Output {
    fn from(text: std::sync::Arc<str>) -> Self {
        Self::text(&*text)
    }
}

impl From<()> for Output {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Value> for Output {
    fn from(value: Value) -> Self {
        Self { text: value.to_string(), is_json: true, extras: None }
    }
}
