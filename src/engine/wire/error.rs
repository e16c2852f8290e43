//! Why the calls of a reply cannot be taken.

use super::Format;
use crate::engine::tool::MAX_CALLS;

/// A reply that cannot be answered, or whose turn must end. But for [`Fatal`](Self::Fatal), none of its calls has run.
///
/// A bad call is not one of these: it gets a failed result, for the model to read.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplyError {
    /// The text is not one JSON value.
    #[error("the reply is not JSON ({reason}); pass an assistant message or a whole API response")]
    #[non_exhaustive]
    NotJson {
        /// What is wrong, and where.
        reason: String,
    },
    /// The reply is in another format.
    #[error("the reply looks like the `{found}` format, not `{expected}`; set the format to `{found}`")]
    #[non_exhaustive]
    WrongFormat {
        /// The format that was asked for.
        expected: Format,
        /// The format that the reply is in.
        found: Format,
    },
    /// The JSON is not a reply in any format.
    #[error("the JSON is not a reply in the `{expected}` format or any other; pass {}", wanted(*expected))]
    #[non_exhaustive]
    Unrecognized {
        /// The format that was asked for.
        expected: Format,
    },
    /// The reply is in the right format, but a part of it cannot be used.
    #[error("the `{format}` reply cannot be answered: {problem}")]
    #[non_exhaustive]
    Malformed {
        /// The format that the reply is in.
        format: Format,
        /// What is wrong, and what to do about it.
        problem: String,
    },
    /// The provider reports that the request, or the model's attempt at a call, failed.
    #[error("the provider sent a failure in place of a reply ({message}); correct or repeat the request")]
    #[non_exhaustive]
    Provider {
        /// The provider's own words.
        message: String,
    },
    /// This is a piece of a streamed reply, or a reply that is still being written.
    #[error(
        "the reply is a piece of a stream, or not finished yet; pass the whole message once it has ended"
    )]
    Unfinished,
    /// The reply holds more calls than one batch may.
    #[error("the reply has {count} tool calls, and at most {MAX_CALLS} are run; ask the model for fewer")]
    #[non_exhaustive]
    TooManyCalls {
        /// How many it holds.
        count: usize,
    },
    /// The calls have run, and a tool's error is [fatal](crate::Error::fatal).
    #[error("`{tool}` failed, and asks that the turn end: {message}")]
    #[non_exhaustive]
    Fatal {
        /// The first tool that failed so.
        tool: String,
        /// The message of its error.
        message: String,
        /// The answers to all the calls. Append them, if the conversation is to go on later.
        messages: Vec<serde_json::Value>,
    },
}

impl ReplyError {
    pub(super) fn malformed(format: Format, problem: impl Into<String>) -> Self {
        Self::Malformed { format, problem: problem.into() }
    }
}

fn wanted(format: Format) -> &'static str {
    match format {
        Format::OpenAi => "a chat completion, or its message with the role `assistant`",
        Format::OpenAiResponses => "a response, its `output` array, or one item of that",
        Format::Anthropic => "a message with the role `assistant`",
        Format::Gemini => "a response, one of its candidates, or a content with the role `model`",
        Format::Mcp => "a `tools/call` request, or its params with `name` and `arguments`",
    }
}
