//! Tells what a tool returns apart by type: a `Result` or not, then text or a value.
//!
//! Method lookup tries a receiver as written before it borrows it again. So of two traits with one
//! method name, the one implemented for `Peek<T>` wins where it applies, and the one for
//! `&Peek<T>` takes the rest. An alias for `Result` is therefore still a `Result`.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Failure, refuse_non_finite, signature};
use crate::engine::tool::output::to_json;
use crate::engine::tool::{Error, Output};

/// The traits whose methods the expansion calls.
pub mod select {
    pub use super::{
        AsJson as _, AsText as _, HasSchema as _, HiddenDefault as _, IsResult as _, NoSchema as _,
        NotResult as _, ShownDefault as _, TextSchema as _,
    };
}

/// A type, without a value of it.
#[derive(Debug)]
pub struct Peek<T>(PhantomData<fn() -> T>);

impl<T> Peek<T> {
    /// The type `T`.
    pub const TYPE: Self = Self(PhantomData);

    /// The type of `_value`.
    #[inline]
    pub fn of(_value: &T) -> Self {
        Self::TYPE
    }
}

/// An error type that a tool can return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's error",
    note = "implement `std::error::Error` for it, and make it `Send + Sync`; or return `toolrack::Result`"
)]
pub trait ToolError {
    /// The error for the model.
    fn into_error(self) -> Error;
}

#[diagnostic::do_not_recommend]
impl<E: Into<Error>> ToolError for E {
    fn into_error(self) -> Error {
        self.into()
    }
}

/// A type that a tool can return as a value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's result",
    note = "return text or `toolrack::Output`, derive `serde::Serialize`, or put `#[toolrack::data]` on the type"
)]
pub trait ToolValue {
    /// The value as JSON.
    fn to_output(&self) -> crate::engine::tool::Result<Output>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> ToolValue for T {
    #[inline]
    fn to_output(&self) -> crate::engine::tool::Result<Output> {
        let json = to_json(self)?;
        // A number, a string or a boolean can hide nothing, and is not looked at again.
        if matches!(json.as_bytes().first(), Some(b'{' | b'[' | b'n')) {
            refuse_hidden_failure(self, &json)?;
        }
        Ok(Output::of_json(json))
    }
}

/// Finds the failure that `json`, which is `value` written out, would pass off as a result.
fn refuse_hidden_failure<T: Serialize>(value: &T, json: &str) -> crate::engine::tool::Result<()> {
    // A `Result` inside a `Box`, an `Option` or another `Result` gets here as a value.
    if let Some(rest) = json.trim_start_matches("{\"Ok\":").strip_prefix("{\"Err\":")
        && std::any::type_name::<T>().contains("result::Result<")
        && let Some(Ok(error)) = serde_json::Deserializer::from_str(rest).into_iter::<Value>().next()
    {
        return Err(Error::new(error.as_str().map_or_else(|| error.to_string(), String::from)));
    }
    refuse_non_finite(value, json)
}

/// A type that a model gets as text or media, and not as JSON.
pub trait ToolText {
    /// The output.
    fn into_output(self) -> crate::engine::tool::Result<Output>;
}

impl<T: Into<Output>> ToolText for T {
    #[inline]
    fn into_output(self) -> crate::engine::tool::Result<Output> {
        Ok(self.into())
    }
}

macro_rules! path_as_text {
    ($($path:ty),*) => {$(
        impl ToolText for $path {
            fn into_output(self) -> crate::engine::tool::Result<Output> {
                self.to_str().map(Output::text).ok_or_else(|| {
                    Error::new(format!("the tool ran, but the path that it gave is not UTF-8: {}", self.display()))
                })
            }
        }
    )*};
}
path_as_text!(PathBuf, &PathBuf, &Path);

macro_rules! optional_text {
    ($($text:ty),*) => {$(
        impl ToolText for Option<$text> {
            fn into_output(self) -> crate::engine::tool::Result<Output> {
                // `None` is written as `null`, so that it differs from `Some("")`.
                self.map_or_else(|| Ok(Output::text("null")), ToolText::into_output)
            }
        }
    )*};
}
optional_text!(String, &String, &str, Box<str>, Arc<str>, Cow<'_, str>, PathBuf, &PathBuf, &Path, Output);

/// Selects a `Result`.
pub trait IsResult<T> {
    /// How to get the value out.
    #[inline]
    fn wrapping(&self) -> InResult {
        InResult
    }

    /// The type of the value.
    fn value(&self) -> Peek<T> {
        Peek::TYPE
    }
}
impl<T, E> IsResult<T> for Peek<Result<T, E>> {}

/// Selects anything else.
pub trait NotResult<T> {
    /// How to get the value out.
    #[inline]
    fn wrapping(&self) -> Bare {
        Bare
    }

    /// The type of the value.
    fn value(&self) -> Peek<T> {
        Peek::TYPE
    }
}
impl<T> NotResult<T> for &Peek<T> {}

/// A value in a `Result`.
#[derive(Debug)]
pub struct InResult;

impl InResult {
    /// The value, or the tool's error.
    #[inline]
    pub fn open<T, E: ToolError>(self, returned: Result<T, E>) -> Result<T, Failure> {
        returned.map_err(|error| Failure::Failed(error.into_error()))
    }
}

/// A value that cannot be an error.
#[derive(Debug)]
pub struct Bare;

impl Bare {
    /// The value.
    #[inline]
    pub fn open<T>(self, returned: T) -> Result<T, Failure> {
        Ok(returned)
    }
}

/// Selects what converts into an [`Output`].
pub trait AsText {
    /// How to make the output.
    #[inline]
    fn form(&self) -> Converted {
        Converted
    }
}
impl<T: ToolText> AsText for Peek<T> {}

/// Selects anything else.
pub trait AsJson {
    /// How to make the output.
    #[inline]
    fn form(&self) -> Serialized {
        Serialized
    }
}
impl<T> AsJson for &Peek<T> {}

/// A value that is an output already, or text.
#[derive(Debug)]
pub struct Converted;

impl Converted {
    /// The output.
    #[inline]
    pub fn output(self, value: impl ToolText) -> Result<Output, Failure> {
        value.into_output().map_err(Failure::Failed)
    }
}

/// A value that is written as JSON.
#[derive(Debug)]
pub struct Serialized;

impl Serialized {
    /// The output.
    #[inline]
    pub fn output(self, value: impl ToolValue) -> Result<Output, Failure> {
        value.to_output().map_err(Failure::Failed)
    }
}

/// Selects text and the like, which have no output schema.
pub trait TextSchema {
    /// No schema.
    fn schema(&self) -> Option<Value> {
        None
    }
}
impl<T: ToolText> TextSchema for &&Peek<T> {}

/// Selects a value that has a schema.
pub trait HasSchema {
    /// The value's schema.
    fn schema(&self) -> Option<Value>;
}
impl<T: JsonSchema> HasSchema for &Peek<T> {
    fn schema(&self) -> Option<Value> {
        Some(signature::schema_to_write::<T>())
    }
}

/// Selects anything else.
pub trait NoSchema {
    /// No schema.
    fn schema(&self) -> Option<Value> {
        None
    }
}
impl<T> NoSchema for Peek<T> {}

/// Selects a parameter's default that can be shown to the model.
pub trait ShownDefault<T> {
    /// The default as JSON.
    fn json(&self, default: &T) -> Option<Value>;
}
impl<T: Serialize> ShownDefault<T> for Peek<T> {
    fn json(&self, default: &T) -> Option<Value> {
        serde_json::to_value(default).ok()
    }
}

/// Selects any other default.
pub trait HiddenDefault<T> {
    /// Nothing.
    fn json(&self, _default: &T) -> Option<Value> {
        None
    }
}
impl<T> HiddenDefault<T> for &Peek<T> {}
