//! The names of the schema dialects.

use crate::sys::json::named::written_by_name;

/// The subset of JSON Schema in which a tool's parameters are shown to a model.
///
/// A dialect changes only what is shown. Arguments are always checked against the tool's full schema, and a
/// constraint that a dialect cannot state is put into the description instead.
///
/// ```
/// use toolrack::Dialect;
///
/// assert_eq!("strict".parse(), Ok(Dialect::Strict));
/// assert_eq!(Dialect::default().to_string(), "plain");
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Dialect {
    /// What every provider takes: no references, type lists, formats or unions at the root.
    #[default]
    Plain,
    /// For the strict modes of OpenAI and Anthropic, which hold the model to the schema. A tool that cannot
    /// be strict is shown in the plain dialect, with a notice.
    Strict,
    /// For llama.cpp and Ollama: types, choices and descriptions, with every bound in words.
    Local,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &[Self] = &[Self::Plain, Self::Strict, Self::Local];

    /// What the dialect is called on the command line, in YAML and by serde.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Strict => "strict",
            Self::Local => "local",
        }
    }
}

written_by_name!(Dialect, ParseDialectError);

/// The text names no [`Dialect`]. The message lists the names there are.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("unknown dialect `{0}`; use one of: {names}", names = Self::names())]
pub struct ParseDialectError(String);
