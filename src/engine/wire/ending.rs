//! The one table of the reasons why a reply ends.
//!
//! The reading of a finished reply and the client that streams one both ask it, so they cannot disagree on
//! whether a reply's calls may run.

use super::{Format, ReplyError};
use crate::engine::tool::Call;
use crate::sys::text::show::excerpt;

/// What the end of a reply means for its calls. They run only if it is [`Whole`](Self::Whole).
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum ReplyEnding {
    Whole,
    /// The reply reached the limit on its length.
    CutOff,
    /// The reply ran out of context.
    Overflow,
    /// The provider goes on with the reply if it is asked to.
    Paused,
    /// The model or a filter declined.
    Refused,
    /// The reply failed, and the same request may succeed.
    Failed,
    /// The reply failed, and the same request would fail again.
    Rejected,
    /// The reason is newer than this table, so it may mean a failure.
    Unknown,
}

impl ReplyEnding {
    /// Looks up a provider's `reason`, which is empty if the reply gives none.
    pub(crate) fn of(format: Format, reason: &str) -> Self {
        match format {
            Format::OpenAi => match &*reason.to_ascii_lowercase() {
                "length" | "model_length" | "max_tokens" | "max_output_tokens" => Self::CutOff,
                "model_context_window_exceeded" => Self::Overflow,
                "content_filter" | "refusal" | "safety" | "sensitive" => Self::Refused,
                "error" | "abort" | "cancelled" | "timeout" | "network_error" => Self::Failed,
                "insufficient_system_resource" | "malformed_function_call" => Self::Failed,
                // Gateways pass these on from Anthropic.
                "schema_enforcement_failed" | "server_timeout" => Self::Failed,
                // Each server that imitates the API has words of its own for a good end, such as `eos`.
                _ => Self::Whole,
            },
            Format::OpenAiResponses => match reason {
                "" | "completed" => Self::Whole,
                "incomplete" | "in_progress" => Self::CutOff,
                "content_filter" => Self::Refused,
                "failed" | "cancelled" => Self::Failed,
                _ => Self::Unknown,
            },
            Format::Anthropic => match reason {
                // Servers that imitate the API say `end_turn` after calls too.
                "" | "tool_use" | "end_turn" | "stop_sequence" => Self::Whole,
                "max_tokens" => Self::CutOff,
                "model_context_window_exceeded" => Self::Overflow,
                "pause_turn" | "compaction" => Self::Paused,
                "refusal" => Self::Refused,
                "schema_enforcement_failed" | "server_timeout" => Self::Failed,
                _ => Self::Unknown,
            },
            Format::Gemini => match reason {
                "" | "STOP" | "FINISH_REASON_UNSPECIFIED" => Self::Whole,
                "MAX_TOKENS" => Self::CutOff,
                "CONTINUATION" => Self::Paused,
                "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "OTHER" => Self::Failed,
                "UNEXPECTED_TOOL_CALL" | "TOO_MANY_TOOL_CALLS" => Self::Failed,
                "MISSING_THOUGHT_SIGNATURE" => Self::Rejected,
                _ => Self::Refused,
            },
            Format::Mcp => Self::Whole,
        }
    }

    /// Says in words that a reply has ended for `reason`.
    pub(crate) fn describe(reason: &str) -> String {
        format!("the reply finished with `{}`", excerpt(reason))
    }
}

/// How a reply that has calls to answer has ended, given its `reason`. A reply that failed is an error, since
/// "no calls" would be the wrong thing to report of it.
pub(super) fn ending_of(format: Format, reason: &str) -> Result<ReplyEnding, ReplyError> {
    match ReplyEnding::of(format, reason) {
        ReplyEnding::Failed | ReplyEnding::Rejected => {
            Err(ReplyError::Provider { message: ReplyEnding::describe(reason) })
        }
        ending => Ok(ending),
    }
}

impl Call {
    /// Marks the call as part of something that has ended so. An earlier mark stays.
    pub(super) fn ended(mut self, ending: ReplyEnding) -> Self {
        self.cut_off |= ending != ReplyEnding::Whole;
        self.refused |= ending == ReplyEnding::Refused;
        self
    }
}
