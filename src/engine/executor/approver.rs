//! What a host is asked when a call needs approval, and what it can answer.

use serde::{Deserialize, Serialize};

use crate::sys::sync::BoxFuture;

/// Decides whether calls that need approval may run. An async closure from an [`ApprovalRequest`]
/// to an [`Answer`] is one. A session puts one request to it at a time.
pub trait Approver: Send + Sync + 'static {
    /// Answers one request. The call's timeout does not run meanwhile.
    fn review(&self, request: ApprovalRequest) -> impl Future<Output = Answer> + Send;
}

impl<F, A> Approver for F
where
    F: Fn(ApprovalRequest) -> A + Send + Sync + 'static,
    A: Future<Output = Answer> + Send,
{
    fn review(&self, request: ApprovalRequest) -> impl Future<Output = Answer> + Send {
        self(request)
    }
}

/// An [`Approver`] of any type.
pub(in crate::engine) trait AnyApprover: Send + Sync {
    fn review_boxed(&self, request: ApprovalRequest) -> BoxFuture<'_, Answer>;
}

impl<A: Approver> AnyApprover for A {
    fn review_boxed(&self, request: ApprovalRequest) -> BoxFuture<'_, Answer> {
        Box::pin(async move { self.review(request).await })
    }
}

/// An approver's decision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// This call may run.
    Once,
    /// So may any other under the request's rule, in this session.
    Session,
    /// The same for good: the rule is stored in the data folder.
    Always,
    /// It may run with these arguments instead, if they are valid and are not denied.
    Edit(String),
    /// It may not, for this reason, which the model is told.
    No(String),
    /// Not now: the call is `pending`, and its batch can be [resumed](crate::Session::resume).
    Later,
}

/// A call that needs approval. Secrets in it are masked, but it is a model's text: make control
/// characters visible before you show it on a terminal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub(super) call_id: String,
    pub(super) tool: String,
    pub(super) arguments: String,
    pub(super) action: Option<String>,
    pub(super) reason: String,
    pub(super) rule: String,
    pub(super) can_wait: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::engine) leaves_sandbox: bool,
    /// Whether a rule or the tool's own `assess` asks, and not only its standing `approval`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(in crate::engine) is_assessed: bool,
}

impl ApprovalRequest {
    /// The provider's id for the call; empty if it gave none.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The JSON that the tool would get.
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The command or the HTTP request that a declared tool would make of them.
    pub fn action(&self) -> Option<&str> {
        self.action.as_deref()
    }

    /// Why it needs approval.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What [`Answer::Session`] and [`Answer::Always`] would allow of this tool.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// Whether [`Answer::Later`] is possible. It is only for a call of [`Session::run`](crate::Session::run)
    /// or `resume`, which can hand back a batch, and denies any other.
    pub fn can_wait(&self) -> bool {
        self.can_wait
    }

    /// Whether the call would run outside the sandbox, with all the rights of the user.
    pub fn leaves_sandbox(&self) -> bool {
        self.leaves_sandbox
    }
}
