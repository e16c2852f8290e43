//! The providers' JSON: definitions out, calls in, results out. Each format has one file.
//!
//! Reading is lenient, since providers add fields and block types without notice. Writing is narrow, since
//! one thing that a provider dislikes fails the whole request.

mod anthropic;
mod content;
pub(in crate::engine) mod ending;
mod error;
mod format;
mod gemini;
pub(in crate::engine) mod groups;
mod json;
pub(crate) mod mcp;
mod openai;
mod reply;
mod responses;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;
use serde_json::Value;

pub use self::error::ReplyError;
pub use self::format::{Format, ParseFormatError};
pub(in crate::engine) use self::reply::calls;
use crate::engine::schema::{self, Dialect, Provider};
use crate::engine::tool::{Call, Definition, Outcome};

/// Something to know about a set of definitions: a schema was not shown in full, strict mode is off for a
/// tool, or a provider may refuse the request.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Notice {
    tool: Option<String>,
    message: String,
}

impl Notice {
    /// The tool that it concerns, or `None` if it concerns them all.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// What happened, without the tool's name.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tool {
            Some(tool) => write!(f, "tool `{tool}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

fn request_notices(format: Format, dialect: Dialect, count: usize) -> Vec<Notice> {
    let cap = match format {
        Format::OpenAi => Some(("OpenAI", openai::MAX_TOOLS)),
        Format::Gemini => Some(("Gemini", gemini::MAX_TOOLS)),
        Format::OpenAiResponses | Format::Anthropic | Format::Mcp => None,
    };
    let too_many = cap.filter(|(_, cap)| count > *cap).map(|(provider, cap)| {
        format!("{count} tools are offered, and {provider} takes at most {cap}; choose fewer toolsets")
    });
    let not_strict = ((format, dialect) == (Format::Gemini, Dialect::Strict))
        .then(|| "Gemini has no strict mode for a tool, so the plain dialect is shown".to_owned());
    too_many.into_iter().chain(not_strict).map(|message| Notice { tool: None, message }).collect()
}

/// The messages to append to the conversation, which answer the calls in order.
///
/// Repairs are not mentioned: they keep a call's meaning, and a remark would spoil a result that is JSON.
pub(in crate::engine) fn messages(format: Format, outcomes: &[Outcome]) -> Vec<Value> {
    match format {
        _ if outcomes.is_empty() => Vec::new(),
        Format::OpenAi => openai::messages(outcomes),
        Format::OpenAiResponses => outcomes.iter().map(responses::output).collect(),
        Format::Anthropic => vec![anthropic::message(outcomes)],
        Format::Gemini => vec![gemini::message(outcomes)],
        Format::Mcp => outcomes.iter().map(mcp::response).collect(),
    }
}

impl Format {
    /// The array for a request's `tools` field, from any choice of tools, with a notice for whatever
    /// the provider or the dialect cannot take.
    pub fn definitions(self, dialect: Dialect, tools: &[Definition]) -> (Vec<Value>, Vec<Notice>) {
        let mut notices = Vec::new();
        let entries = self.entries(dialect, tools, &mut notices).collect();
        (if self == Self::Gemini { gemini::tools(entries) } else { entries }, notices)
    }

    /// Writes the [`definitions`](Self::definitions) as indented JSON. Where the format allows it, only one is a
    /// tree at a time, since thousands of those take many times the room of their text.
    pub(crate) fn written_definitions(
        self,
        dialect: Dialect,
        tools: &[Definition],
    ) -> serde_json::Result<(Vec<u8>, Vec<Notice>)> {
        use serde::Serializer as _;

        if self == Self::Gemini {
            let (definitions, notices) = self.definitions(dialect, tools);
            return Ok((serde_json::to_vec_pretty(&definitions)?, notices));
        }
        let (mut json, mut notices) = (Vec::new(), Vec::new());
        serde_json::Serializer::pretty(&mut json).collect_seq(self.entries(dialect, tools, &mut notices))?;
        Ok((json, notices))
    }

    /// Gives each tool's entry in turn, and adds to `notices` as it goes.
    fn entries(
        self,
        dialect: Dialect,
        tools: &[Definition],
        notices: &mut Vec<Notice>,
    ) -> impl Iterator<Item = Value> {
        let provider = match self {
            // An MCP client may pass a schema on to anyone, and OpenAI's strict form asks the most.
            Self::OpenAi | Self::OpenAiResponses | Self::Mcp => Provider::OpenAi,
            Self::Anthropic => Provider::Anthropic,
            Self::Gemini => Provider::Gemini,
        };
        let define = match self {
            Self::OpenAi => openai::definition,
            Self::OpenAiResponses => responses::definition,
            Self::Anthropic => anthropic::definition,
            Self::Gemini => gemini::declaration,
            Self::Mcp => mcp::definition,
        };
        notices.extend(request_notices(self, dialect, tools.len()));
        let schemas = schema::lower_all(tools.iter().map(Definition::written_schema), dialect, provider);
        tools.iter().zip(schemas).map(move |(tool, mut lowered)| {
            let about_tool = |message| Notice { tool: Some(tool.name().to_owned()), message };
            notices.extend(lowered.notices.drain(..).map(about_tool));
            define(tool, lowered)
        })
    }

    /// The calls in a model's reply, which is a value of any SDK's type, or its JSON as a string.
    ///
    /// # Errors
    /// If `reply` is not an assistant message or an API response in this format.
    pub fn calls<R: Serialize + ?Sized>(self, reply: &R) -> Result<Vec<Call>, ReplyError> {
        let not_json = |cause: serde_json::Error| ReplyError::NotJson { reason: cause.to_string() };
        let mut text = serde_json::to_string(reply).map_err(not_json)?;
        if text.starts_with('"') {
            text = serde_json::from_str(&text).map_err(not_json)?;
        }
        calls(self, &text)
    }
}
