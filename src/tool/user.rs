//! What passes between a running tool and the person behind the session.

use std::sync::Arc;

use serde_json::Value;

use super::{BoxFuture, Result};

/// Puts a question to the user.
pub(crate) type Asker = Arc<dyn Fn(Question) -> BoxFuture<'static, Result<String>> + Send + Sync>;

/// A question from a tool to the user. Text converts into one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Question {
    text: String,
    choices: Vec<String>,
    form: Option<Value>,
    name: Option<String>,
    pub(super) call_id: String,
}

impl Question {
    /// A question that takes any answer.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), choices: Vec::new(), form: None, name: None, call_id: String::new() }
    }

    /// Suggests answers. The user may still give another.
    #[must_use]
    pub fn with_choices(mut self, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choices = choices.into_iter().map(Into::into).collect();
        self
    }

    /// Asks for several things at once. `schema` is that of an object whose properties are texts,
    /// numbers, booleans or choices, and the answer is such an object's JSON.
    #[must_use]
    pub fn with_form(mut self, schema: Value) -> Self {
        self.form = Some(schema);
        self
    }

    /// Names it, for a program that tells a call's questions apart, as an MCP client may.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The schema that the answer has to fit, if it is a form.
    pub fn form(&self) -> Option<&Value> {
        self.form.as_ref()
    }

    /// Its name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The provider's id for the call that asks; empty if it gave none.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// What is asked.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The suggested answers.
    pub fn choices(&self) -> &[String] {
        &self.choices
    }
}

impl<T: Into<String>> From<T> for Question {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// How far a running tool has got. Text converts into one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    pub(super) message: String,
    steps: Option<(u64, u64)>,
}

impl Progress {
    /// Says what the tool is doing.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), steps: None }
    }

    /// Adds that `done` steps of `total` are finished.
    #[must_use]
    pub fn with_steps(mut self, done: u64, total: u64) -> Self {
        self.steps = Some((done, total));
        self
    }

    /// What the tool is doing.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Steps done, and steps in all.
    pub fn steps(&self) -> Option<(u64, u64)> {
        self.steps
    }
}

impl<T: Into<String>> From<T> for Progress {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}
