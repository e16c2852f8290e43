//! What a tool gives back.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use super::secrets::TextKind;
use super::{Error, Result};
use crate::sys::image;

/// A tool's result: text, with any images, audio or resources.
///
/// A tool only needs this type to return more than text. Text and `Serialize` values are converted.
///
/// ```
/// # let png = vec![0x89];
/// let output = toolrack::Output::text("The chart:").with_image("image/png", png);
/// assert_eq!(output.media()[0].mime_type(), "image/png");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Output {
    /// This is boxed, since most results have none of it and a result is moved several times.
    extras: Option<Box<Extras>>,
    form: Form,
    pub(in crate::engine) text: String,
}

/// What the text of an output is. It fills a word, and sits beside the other field of one word: a
/// processor stalls on a move that reads more at once than was just written, and each layer of a call moves it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[repr(usize)]
enum Form {
    #[default]
    Text,
    /// The JSON of a value, which then needs no second copy.
    Json,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Extras {
    media: Vec<Media>,
    /// The JSON of the value, once the text has come to differ from it.
    json: Option<String>,
    /// Each is also spelt out at the end of the text, which is all that limits, masking and hooks see.
    /// So once the text is changed, these are forgotten.
    resources: Vec<Resource>,
    /// How long the text was before the first resource was added.
    own_length: usize,
}

/// Something with an address, for a format that can carry it apart from the text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) struct Resource {
    pub(in crate::engine) uri: String,
    pub(in crate::engine) contents: Contents,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) enum Contents {
    Text {
        mime_type: String,
        text: String,
    },
    /// The result's media at this position.
    Media(usize),
    Link {
        name: String,
    },
}

/// An image, a sound or a file in a result.
#[derive(Clone, PartialEq, Eq)]
pub struct Media {
    kind: MediaKind,
    mime_type: String,
    data: Vec<u8>,
}

/// What a [`Media`] holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaKind {
    /// A picture.
    Image,
    /// A recording.
    Audio,
    /// Any other bytes.
    File,
}

impl MediaKind {
    pub(super) fn of(mime_type: &str) -> Self {
        match mime_type.split('/').next() {
            Some("image") => Self::Image,
            Some("audio") => Self::Audio,
            _ => Self::File,
        }
    }
}

impl Output {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), form: Form::Text, extras: None }
    }

    /// A value: the model reads its JSON, and the host also gets it as structured data.
    ///
    /// # Errors
    /// If the value cannot be written as JSON, as a map with tuples for keys or a NaN cannot.
    #[inline]
    pub fn json<T: Serialize + ?Sized>(value: &T) -> Result<Self> {
        let json = to_json(value)?;
        super::glue::refuse_non_finite(value, &json)?;
        Ok(Self::of_json(json))
    }

    #[inline]
    pub(in crate::engine) fn of_json(text: String) -> Self {
        Self { text, form: Form::Json, extras: None }
    }

    /// An image alone, from its raw bytes.
    pub fn image(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::default().with_image(mime_type, data)
    }

    /// A sound alone, from its raw bytes.
    pub fn audio(mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self::default().with_audio(mime_type, data)
    }

    /// Adds an image, from its raw bytes. It gets the type that those show, and loses its metadata.
    #[must_use]
    pub fn with_image(self, mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.with_media(MediaKind::Image, mime_type.into(), data.into())
    }

    /// Adds a sound, from its raw bytes.
    #[must_use]
    pub fn with_audio(self, mime_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        self.with_media(MediaKind::Audio, mime_type.into(), data.into())
    }

    /// Adds a text that has an address, such as a file's. MCP carries it as an embedded resource, and
    /// the other formats as part of the text.
    #[must_use]
    pub fn with_resource(
        self,
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        let uri = uri.into();
        let mime_type = mime_type.into();
        let text = text.into();
        let spelt_out = format!("[{uri} ({mime_type})]\n{text}");
        self.with(Resource { uri, contents: Contents::Text { mime_type, text } }, &spelt_out)
    }

    /// Adds bytes that have an address. MCP carries them as an embedded resource, and the other
    /// formats if they take that type.
    #[must_use]
    pub fn with_file(
        self,
        uri: impl Into<String>,
        mime_type: impl Into<String>,
        data: impl Into<Vec<u8>>,
    ) -> Self {
        let uri = uri.into();
        let mime_type = mime_type.into();
        let spelt_out = format!("[{uri} ({mime_type})]");
        let contents = Contents::Media(self.media().len());
        let kind = MediaKind::of(&mime_type);
        self.with_media(kind, mime_type, data.into()).with(Resource { uri, contents }, &spelt_out)
    }

    /// Adds the address of something that is not in the result. MCP carries it as a resource link, and
    /// the other formats as part of the text.
    #[must_use]
    pub fn with_link(self, uri: impl Into<String>, name: impl Into<String>) -> Self {
        let uri = uri.into();
        let name = name.into();
        let spelt_out = format!("[{name}]({uri})");
        self.with(Resource { uri, contents: Contents::Link { name } }, &spelt_out)
    }

    /// Every image of every tool comes in here, so this is where it gets its true type and loses its metadata.
    pub(in crate::engine) fn with_media(mut self, kind: MediaKind, mime_type: String, data: Vec<u8>) -> Self {
        self.push_media(match kind {
            MediaKind::Image => Media {
                kind,
                mime_type: image::mime_type(&data, &mime_type),
                data: image::without_metadata(data),
            },
            MediaKind::Audio | MediaKind::File => Media { kind, mime_type, data },
        });
        self
    }

    pub(in crate::engine) fn push_media(&mut self, media: Media) {
        self.extras.get_or_insert_default().media.push(media);
    }

    fn with(mut self, resource: Resource, spelt_out: &str) -> Self {
        let extras = self.extras.get_or_insert_default();
        if std::mem::take(&mut self.form) == Form::Json {
            extras.json = Some(self.text.clone());
        }
        if extras.resources.is_empty() {
            extras.own_length = self.text.len();
        }
        extras.resources.push(resource);
        self.text.extend((!self.text.is_empty() && !self.text.ends_with('\n')).then_some('\n'));
        self.text.push_str(spelt_out);
        self
    }

    /// Splits the output into its own text and its resources.
    pub(in crate::engine) fn parts(&self) -> (&str, &[Resource]) {
        match self.extras.as_ref().filter(|extras| !extras.resources.is_empty()) {
            Some(extras) => (&self.text[..extras.own_length], &extras.resources),
            None => (&self.text, &[]),
        }
    }

    /// The text that the model reads.
    pub fn content(&self) -> &str {
        &self.text
    }

    /// The images, sounds and files, in order.
    pub fn media(&self) -> &[Media] {
        self.extras.as_ref().map_or(&[], |extras| &extras.media)
    }

    /// The value, if the result was made from one.
    pub fn structured(&self) -> Option<Value> {
        serde_json::from_str(self.json_text()?).ok()
    }

    pub(in crate::engine) fn json_text(&self) -> Option<&str> {
        if self.form == Form::Json { Some(&self.text) } else { self.extras.as_ref()?.json.as_deref() }
    }

    /// Gives up the JSON of its value if it has one, and otherwise its own text, without a copy.
    pub(in crate::engine) fn into_data(mut self) -> String {
        let own_length = self.parts().0.len();
        self.text.truncate(own_length);
        self.extras.and_then(|extras| extras.json).filter(|_| self.form != Form::Json).unwrap_or(self.text)
    }

    /// Adds `note` after what a model reads, and leaves the value alone.
    pub(in crate::engine) fn with_note(mut self, note: &str) -> Self {
        let gap = if self.text.is_empty() || self.text.ends_with('\n') { "" } else { "\n" };
        self.replace_text(format!("{}{gap}[{note}]", self.text));
        self
    }

    /// Masks the secrets in its value, if it has one, which stays valid JSON. Says whether that is all of its text.
    #[inline]
    pub(in crate::engine) fn mask_value(&mut self, vars: &super::Vars) -> bool {
        let is_text = self.form == Form::Json;
        let beside = self.extras.as_mut().and_then(|extras| extras.json.as_mut());
        if let Some(json) = if is_text { Some(&mut self.text) } else { beside } {
            vars.mask_as(TextKind::Json, json);
        }
        is_text
    }

    /// Changes what the model reads, and keeps the value for the host.
    pub(in crate::engine) fn replace_text(&mut self, text: String) {
        if let Some(extras) = self.extras.as_mut().filter(|_| text != self.text) {
            extras.resources.clear();
        }
        let old = std::mem::replace(&mut self.text, text);
        if std::mem::take(&mut self.form) == Form::Json {
            self.extras.get_or_insert_default().json = Some(old);
        }
    }
}

#[inline]
pub(super) fn to_json<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    serde_json::to_string(value).map_err(unwritable)
}

#[cold]
fn unwritable(cause: serde_json::Error) -> Error {
    Error::new(format!("the tool ran, but its result cannot be written as JSON: {cause}")).caused_by(cause)
}

impl Media {
    /// Image, audio or file.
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
        Self::of_json(value.to_string())
    }
}
