//! Why a call failed.

use crate::sys::text::show::with_causes;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Media;

type Source = dyn std::error::Error + Send + Sync + 'static;

/// What a tool returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call: a message for the model, and the cause for the host.
///
/// `?` converts any error, and any text, into this. The model is shown the error's message
/// followed by those of its causes; use [`Error::internal`] for one that it should not see.
///
/// ```
/// use toolrack::Error;
///
/// fn port(text: &str) -> toolrack::Result<u16> {
///     Ok(text.parse()?)
/// }
/// let error = port("http").unwrap_err();
/// assert_eq!(error.message(), "invalid digit found in string");
/// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
///
/// let hidden = Error::internal("password rejected for user admin").retryable();
/// assert!(!hidden.message().contains("admin"));
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<Source>>,
    retryable: bool,
    fatal: bool,
    /// What the model is shown beside the message, such as a screenshot of what went wrong.
    media: Vec<Media>,
    /// Whether toolrack worded the message, with nothing in it that the tool's `result` omits.
    is_vetted: bool,
}

/// An [`Error`] as a standard one. The message has the causes that may be shown, so there is no source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Standard(Error);

/// The sort of a failure. In JSON it is written in `snake_case`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// No tool has that name.
    UnknownTool,
    /// The tool exists, but this session does not offer it.
    NotOffered,
    /// The arguments are not JSON, or the tool's schema refuses them.
    InvalidArguments,
    /// The call ends before its arguments do, or the token limit ended its reply.
    CutOff,
    /// The call or its batch is past a stated limit.
    TooLarge,
    /// The call needed an approval that it did not get.
    Denied,
    /// The call waits for an approval that has been put off.
    Pending,
    /// The call waited too long for its turn.
    Overloaded,
    /// The call was cancelled.
    Cancelled,
    /// The program stopped before the call had a result.
    Interrupted,
    /// The tool ran past its timeout.
    Timeout,
    /// The tool panicked.
    Panic,
    /// The tool returned an error.
    Failed,
    /// The tool, or something it needs, failed in a way that is hidden from the model.
    Internal,
}

impl Error {
    /// A failure with this message for the model.
    pub fn new(message: impl Into<String>) -> Self {
        let kind = ErrorKind::Failed;
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            source: None,
            retryable: false,
            fatal: false,
            media: Vec::new(),
            is_vetted: false,
        }))
    }

    pub(in crate::engine) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(in crate::engine) fn media_mut(&mut self) -> &mut Vec<Media> {
        &mut self.0.media
    }

    pub(in crate::engine) fn vetted(mut self) -> Self {
        self.0.is_vetted = true;
        self
    }

    /// Says whether it is vetted, and forgets that: it holds for one tool, and another may pass the error on.
    pub(in crate::engine) fn take_vetted(&mut self) -> bool {
        std::mem::take(&mut self.0.is_vetted)
    }

    pub(in crate::engine) fn reworded(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(in crate::engine) fn without_cause(mut self) -> Self {
        self.0.source = None;
        self
    }

    /// A failure whose text is kept from the model. The host finds it in [`Error::source`].
    pub fn internal(cause: impl Into<Box<Source>>) -> Self {
        Self::of(ErrorKind::Internal, "the tool failed with an internal error").caused_by(cause)
    }

    /// A refusal of the arguments, for a rule that the schema cannot state.
    pub fn invalid_arguments(message: impl Into<String>) -> Self {
        Self::of(ErrorKind::InvalidArguments, message)
    }

    /// Keeps `cause` for the host, without showing it to the model.
    #[must_use]
    pub fn caused_by(mut self, cause: impl Into<Box<Source>>) -> Self {
        self.0.source = Some(Arc::from(cause.into()));
        self
    }

    /// Says that the same call may succeed later.
    #[must_use]
    pub fn retryable(mut self) -> Self {
        self.0.retryable = true;
        self
    }

    /// Says that the agent's turn should end here.
    #[must_use]
    pub fn fatal(mut self) -> Self {
        self.0.fatal = true;
        self
    }

    /// Masks the secrets in its message. A source that shows one is replaced by its masked text.
    pub(in crate::engine) fn mask(&mut self, vars: &super::Vars) {
        vars.mask(&mut self.0.message);
        if let Some(mut text) =
            self.source().map(|source| with_causes(source)).filter(|text| vars.holds_secret(text))
        {
            vars.mask(&mut text);
            self.0.source = Some(Arc::from(Box::<Source>::from(text)));
        }
    }

    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The text that the model is shown.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error that this one was made from.
    pub fn source(&self) -> Option<&Source> {
        self.0.source.as_deref()
    }

    /// The source, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.source()?.downcast_ref()
    }

    /// The same as a standard error, for a host's `?`. It cannot be one itself, or `?` could not make
    /// it from every other. [`Error::within`] finds it again.
    ///
    /// ```
    /// fn host(result: toolrack::Result<u8>) -> Result<u8, Box<dyn std::error::Error>> {
    ///     Ok(result.map_err(toolrack::Error::into_std)?)
    /// }
    ///
    /// assert_eq!(host(Err("no such city".into())).unwrap_err().to_string(), "no such city");
    /// ```
    pub fn into_std(self) -> impl std::error::Error + Send + Sync + 'static {
        Standard(self)
    }

    /// The error that [`Error::into_std`] made `error`, or one of its causes, from.
    ///
    /// ```
    /// let error: Box<dyn std::error::Error> = toolrack::Error::new("no card").fatal().into_std().into();
    /// assert!(toolrack::Error::within(&*error).is_some_and(toolrack::Error::is_fatal));
    /// ```
    pub fn within<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        let mut chain = std::iter::successors(Some(error), |&error| error.source());
        chain.find_map(|error| error.downcast_ref::<Standard>()).map(|standard| &standard.0)
    }

    /// Whether [`Error::retryable`] marked it.
    pub fn is_retryable(&self) -> bool {
        self.0.retryable
    }

    /// Whether [`Error::fatal`] marked it.
    pub fn is_fatal(&self) -> bool {
        self.0.fatal
    }
}

// `Error` cannot implement `std::error::Error` itself: this conversion would then overlap the
// reflexive one.
impl<E: Into<Box<Source>>> From<E> for Error {
    fn from(error: E) -> Self {
        let source = error.into();
        let mut error = Self::new(with_causes(&*source));
        if let Some(inner) = Self::within(&*source) {
            error.0.retryable = inner.0.retryable;
            error.0.fatal = inner.0.fatal;
        }
        error.caused_by(source)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Inner { kind, message, source, retryable, fatal, media: _, is_vetted: _ } = &*self.0;
        f.debug_struct("Error")
            .field("kind", kind)
            .field("message", message)
            .field("source", source)
            .field("retryable", retryable)
            .field("fatal", fatal)
            .finish()
    }
}
