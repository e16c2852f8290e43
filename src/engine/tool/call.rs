//! A request from a model to run one tool.

use std::sync::Arc;

use crate::sys::version::Version;

/// The most calls that one batch may hold.
pub(in crate::engine) const MAX_CALLS: usize = 1000;

/// One tool call, as the model sent it. Nothing in it has been checked yet. Serde stores it whole,
/// in JSON or another format that names its fields.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Written")]
pub struct Call {
    pub(in crate::engine) id: CallId,
    pub(in crate::engine) name: String,
    pub(in crate::engine) arguments: String,
    pub(in crate::engine) cut_off: bool,
    /// Whether it was a refusal that ended the reply. The call is then `cut_off` too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::engine) refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) form: Option<Arc<CallForm>>,
}

#[derive(serde::Deserialize)]
struct Written {
    /// The first format leaves it out.
    #[serde(rename = "version")]
    _version: Option<Version<1>>,
    id: CallId,
    name: String,
    arguments: String,
    cut_off: bool,
    #[serde(default)]
    refused: bool,
    form: Option<Arc<CallForm>>,
}

impl From<Written> for Call {
    fn from(Written { id, name, arguments, cut_off, refused, form, .. }: Written) -> Self {
        Self { id, name, arguments, cut_off, refused, form }
    }
}

/// A call's id, in the form that its answer must repeat.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallId {
    #[default]
    Absent,
    Text(String),
    /// The digits of a JSON-RPC id that was a number.
    Number(String),
}

/// What sets a call apart from the usual ones of its format, which its answer has to follow.
#[derive(Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallForm {
    /// It is to a member of this toolset of Anthropic's.
    Toolset(String),
    /// It comes from Ollama's native chat.
    Ollama,
}

impl CallId {
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Absent => "",
            Self::Text(id) | Self::Number(id) => id,
        }
    }
}

impl Call {
    /// A call to the tool `name`, with `arguments` as the JSON text that the model wrote.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self {
            id: CallId::Text(id.into()),
            name: name.into(),
            arguments: arguments.into(),
            cut_off: false,
            refused: false,
            form: None,
        }
    }

    /// Marks the call as part of a reply that the token limit ended. It is answered, but never run.
    #[must_use]
    pub fn cut_off(mut self) -> Self {
        self.cut_off = true;
        self
    }

    /// The provider's id for this call; empty if it gave none.
    pub fn id(&self) -> &str {
        self.id.as_str()
    }

    /// The tool that the model asked for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments, as text.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// Whether the reply that held this call ended early, as at the token limit or by a refusal.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }
}
