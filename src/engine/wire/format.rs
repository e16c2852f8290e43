//! The names of the wire formats.

use crate::sys::json::named::written_by_name;

/// The API whose JSON is read and written: tool definitions, a reply's calls, and their results.
///
/// ```
/// use toolrack::Format;
///
/// assert_eq!("openai-responses".parse(), Ok(Format::OpenAiResponses));
/// assert_eq!(Format::default().to_string(), "openai");
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Format {
    /// `openai`: Chat Completions, and the servers that imitate it, such as llama.cpp and Ollama.
    #[default]
    OpenAi,
    /// `openai-responses`: OpenAI's Responses API.
    OpenAiResponses,
    /// `anthropic`: Anthropic's Messages API.
    Anthropic,
    /// `gemini`: Google's `generateContent`.
    Gemini,
    /// `mcp`: the Model Context Protocol's `tools/list` and `tools/call`.
    Mcp,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::OpenAi, Self::OpenAiResponses, Self::Anthropic, Self::Gemini, Self::Mcp];

    /// What the format is called on the command line, in YAML and by serde.
    pub const fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Mcp => "mcp",
        }
    }
}

written_by_name!(Format, ParseFormatError);

/// The text names no [`Format`]. The message lists the names there are.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("unknown format `{0}`; use one of: {names}", names = Self::names())]
pub struct ParseFormatError(String);
