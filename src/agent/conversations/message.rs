//! A message of a conversation, in no provider's format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Status;
use crate::engine::ext::CallForm;

/// One message of a conversation, in no provider's format. Its JSON is that of exports and trajectories.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// Its text. Images and a model's reasoning are not in it.
    pub content: String,
    /// The calls that the model made in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<MessageCall>,
    /// Whether the model stopped short in it: it was cut off, refused or paused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    /// For a result, the id of its call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// For a result, the tool that was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// For a result, how its call ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
}

/// Who a [`Message`] is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool: it is the result of one call.
    Tool,
    /// The agent: the model goes on from this, and no longer sees the messages before it.
    Summary,
}

/// A call that a model made in a [`Message`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MessageCall {
    /// Its id, which no other call of the conversation has. It is empty where a provider uses none.
    pub id: String,
    /// The tool that it names.
    pub name: String,
    /// Its arguments, as the model wrote them.
    pub arguments: String,
    /// What its answer has to follow, if that is written after a crash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) form: Option<Arc<CallForm>>,
}

impl Role {
    /// The role's name, as its JSON has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Summary => "summary",
        }
    }
}

impl Message {
    pub(crate) fn new(role: Role, content: impl Into<String>) -> Self {
        let content = content.into();
        Self { role, content, calls: Vec::new(), incomplete: false, call_id: None, tool: None, status: None }
    }
}
