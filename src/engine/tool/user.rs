//! What passes between a running tool and the person behind the session.

use std::sync::Arc;

use serde_json::Value;

use super::Result;
use crate::sys::sync::BoxFuture;

/// Puts a question to the user.
pub(in crate::engine) type Asker = Arc<dyn Fn(Question) -> BoxFuture<'static, Result<String>> + Send + Sync>;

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
#[derive(Debug, Clone, PartialEq)]
pub struct Progress {
    pub(super) message: String,
    done: Option<f64>,
    total: Option<f64>,
}

// Its figures are never NaN.
impl Eq for Progress {}

impl Progress {
    /// Says what the tool is doing.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), done: None, total: None }
    }

    /// Adds that `done` steps of `total` are finished.
    #[must_use]
    pub fn with_steps(self, done: u64, total: u64) -> Self {
        self.with_amount(done as f64, Some(total as f64))
    }

    /// Adds how much is done, in any unit, and of how much if that is known. A figure that is not
    /// finite is left out.
    #[must_use]
    pub fn with_amount(self, done: f64, total: Option<f64>) -> Self {
        let finite = |figure: &f64| figure.is_finite();
        Self { done: Some(done).filter(finite), total: total.filter(finite), ..self }
    }

    /// What the tool is doing.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How much is done.
    pub fn done(&self) -> Option<f64> {
        self.done
    }

    /// How much there is in all.
    pub fn total(&self) -> Option<f64> {
        self.total
    }
}

impl<T: Into<String>> From<T> for Progress {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}
