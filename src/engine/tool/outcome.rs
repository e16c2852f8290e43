//! The one result that every call gets.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{CallForm, CallId, Error, ErrorKind, HeadAndTail, Media, MediaKind, Output};
use crate::sys::json::scan::compact;

/// How a call ended, and what the model is to be told.
///
/// It serializes to the JSON of `toolrack call --json`, and is read back from that, less its id.
#[derive(Debug, Clone)]
#[must_use = "a failed call is reported in its outcome"]
pub struct Outcome {
    pub(in crate::engine) id: CallId,
    pub(in crate::engine) form: Option<Arc<CallForm>>,
    pub(in crate::engine) tool: Arc<str>,
    pub(in crate::engine) status: Status,
    pub(in crate::engine) ran: Ran,
    pub(in crate::engine) output: Output,
    pub(in crate::engine) error: Option<Error>,
    pub(in crate::engine) repairs: Vec<Repair>,
    pub(in crate::engine) duration: Duration,
    /// What remains of the output, if it was cut.
    pub(in crate::engine) cut: Option<Box<HeadAndTail>>,
    /// Whether the content has yet to be marked as untrusted.
    pub(in crate::engine) is_untrusted: bool,
    /// Whether the content has yet to name the values that the tool ran without.
    pub(in crate::engine) tells_dropped: bool,
    /// How often the same call has failed this way, if the content has yet to say so.
    pub(in crate::engine) repeats: u32,
}

/// How a call ended. It is never guessed from the result's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The tool ran and succeeded.
    Ok,
    /// The call was refused, or the tool failed.
    Error,
    /// The call needed an approval that it did not get.
    Denied,
    /// The call was cancelled.
    Cancelled,
    /// The tool ran past its timeout.
    Timeout,
    /// The call waits for an approval that has been put off.
    Pending,
}

/// Whether the tool's own code ran, which tells a caller whether a retry is safe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ran {
    /// It never started.
    No,
    /// It ran to its end, well or badly.
    Yes,
    /// It started, and how far it got is not known.
    Unknown,
}

/// One change that was made to a call's arguments before they were accepted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    pub(in crate::engine) kind: RepairKind,
    pub(in crate::engine) path: String,
    pub(in crate::engine) message: String,
}

/// The sort of a [`Repair`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RepairKind {
    /// The text was not quite JSON: it had a trailing comma, say.
    Syntax,
    /// A value had the wrong type or letter case, and only one reading.
    Coerced,
    /// A value was treated as left out.
    Dropped,
}

impl Repair {
    /// The sort of change.
    pub fn kind(&self) -> RepairKind {
        self.kind
    }

    /// Where it was made, such as `stops[2].city`; empty for the arguments as a whole.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What was done.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "`{path}`: {}", self.message),
        }
    }
}

impl Outcome {
    #[inline]
    pub(in crate::engine) fn ok(tool: Arc<str>, output: Output) -> Self {
        Self {
            id: CallId::Absent,
            form: None,
            tool,
            status: Status::Ok,
            ran: Ran::Yes,
            output,
            error: None,
            repairs: Vec::new(),
            duration: Duration::ZERO,
            cut: None,
            is_untrusted: false,
            tells_dropped: false,
            repeats: 0,
        }
    }

    /// The id of the call; empty if it had none.
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// The tool that the call named.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// How the call ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whether the tool ran and succeeded.
    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    /// Whether the tool's own code ran.
    pub fn ran(&self) -> Ran {
        self.ran
    }

    /// The text for the model: the result, or `Error:` and the reason.
    pub fn content(&self) -> &str {
        self.output.content()
    }

    /// The value that the tool returned, if it returned one rather than text. It is whole even
    /// when the content was cut.
    pub fn structured(&self) -> Option<Value> {
        self.output.structured()
    }

    /// The images and sounds of the result.
    pub fn media(&self) -> &[Media] {
        self.output.media()
    }

    /// Why the call failed, if it did.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }

    /// What was changed in the arguments before they were accepted.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// How long the tool ran.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// The output or the error, for `?` in a tool. A host adds `.map_err(Error::into_std)`.
    ///
    /// # Errors
    /// If the call did not succeed.
    pub fn into_result(self) -> super::Result<Output> {
        self.error.map_or(Ok(self.output), Err)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("tool", self.tool())?;
        map.serialize_entry("status", &self.status)?;
        map.serialize_entry("ran", &self.ran)?;
        map.serialize_entry("content", self.content())?;
        // The value stays text, so that an integer wider than 64 bits keeps its digits. It loses a
        // server's indentation, since hooks and scripts read an outcome as one line.
        if let Some(value) =
            self.output.json_text().and_then(|text| RawValue::from_string(compact(text)).ok())
        {
            map.serialize_entry("structured", &value)?;
        }
        if !self.media().is_empty() {
            let encode = |media: &Media| {
                let data = BASE64_STANDARD.encode(media.data());
                json!({ "mime_type": media.mime_type(), "data": data })
            };
            map.serialize_entry("media", &self.media().iter().map(encode).collect::<Vec<_>>())?;
        }
        if let Some(error) = &self.error {
            let error = json!({ "kind": error.kind(), "message": error.message(), "retryable": error.is_retryable(), "fatal": error.is_fatal() });
            map.serialize_entry("error", &error)?;
        }
        map.serialize_entry("repairs", &self.repairs)?;
        map.serialize_entry("duration_ms", &u64::try_from(self.duration.as_millis()).unwrap_or(u64::MAX))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Outcome {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Written {
            /// The first format leaves it out.
            #[serde(rename = "version")]
            _version: Option<crate::sys::version::Version<1>>,
            tool: String,
            status: Status,
            ran: Ran,
            content: String,
            structured: Option<Box<RawValue>>,
            #[serde(default)]
            media: Vec<WrittenMedia>,
            error: Option<WrittenError>,
            repairs: Vec<Repair>,
            duration_ms: u64,
        }
        #[derive(Deserialize)]
        struct WrittenMedia {
            mime_type: String,
            data: String,
        }
        #[derive(Deserialize)]
        struct WrittenError {
            kind: ErrorKind,
            message: String,
            retryable: bool,
            fatal: bool,
        }

        let Written { tool, status, ran, content, structured, media, error, repairs, duration_ms, .. } =
            Written::deserialize(deserializer)?;
        let mut output = structured.map_or_else(Output::default, |json| Output::of_json(json.get().into()));
        output.replace_text(content);
        for WrittenMedia { mime_type, data } in media {
            let kind = MediaKind::of(&mime_type);
            let data = BASE64_STANDARD.decode(data).map_err(serde::de::Error::custom)?;
            output = output.with_media(kind, mime_type, data);
        }
        let error = error.map(|WrittenError { kind, message, retryable, fatal }| {
            let error = Error::of(kind, message);
            let error = if retryable { error.retryable() } else { error };
            if fatal { error.fatal() } else { error }
        });
        let duration = Duration::from_millis(duration_ms);
        Ok(Self { status, ran, error, repairs, duration, ..Self::ok(tool.into(), output) })
    }
}
