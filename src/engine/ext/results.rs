//! Making and reading calls, results and verdicts in ways that only toolrack's own code needs.

use std::sync::Arc;

use super::{CallForm, CallId};
use crate::engine::executor::{ApprovalRequest, Preview};
use crate::engine::tool::{Approval, Call, Error, ErrorKind, Finding, Outcome, Output, Ran, Status, Verdict};
use crate::sys::json::reader;
use crate::sys::text::show::with_causes;

impl Call {
    /// A call whose id may be absent, or be no text.
    pub(crate) fn with_id(id: CallId, name: String, arguments: String) -> Self {
        Self { id, name, arguments, cut_off: false, refused: false, form: None }
    }

    pub(crate) fn form(&self) -> Option<Arc<CallForm>> {
        self.form.clone()
    }

    pub(crate) fn with_form(self, form: Option<Arc<CallForm>>) -> Self {
        Self { form, ..self }
    }
}

impl Verdict {
    /// The verdict on the same call outside the sandbox. It has no rule, since a yes to what a rule covers
    /// inside the sandbox must not reach outside it.
    pub(crate) fn outside_sandbox(self) -> Self {
        const REASON: &str = "it would run outside the sandbox";
        let reason = match self.approval {
            Approval::Deny => return self,
            Approval::Ask => format!("{REASON}; {}", self.reason),
            Approval::Allow => REASON.to_owned(),
        };
        Self { approval: Approval::Ask, reason, rule: None, leaves_sandbox: true, ..self }
    }
}

impl Finding {
    /// Makes the finding hold only if no tool or toolset is called `name`, which a `lint` cannot see.
    pub(crate) fn unless_known(self, name: String) -> Self {
        Self { unless_known: Some(name), ..self }
    }
}

impl Preview {
    /// Whether the call would run outside the sandbox.
    pub(crate) fn leaves_sandbox(&self) -> bool {
        self.leaves_sandbox
    }
}

impl Error {
    pub(crate) fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::new(message).with_kind(kind)
    }

    /// Has the failure's outcome carry the images, sounds and files of `output`.
    pub(crate) fn with_media_of(mut self, output: &Output) -> Self {
        self.media_mut().extend_from_slice(output.media());
        self
    }

    /// What the model is not told of an internal error or of a guard that failed, for whoever runs the program.
    pub(crate) fn hidden_cause(&self) -> Option<String> {
        self.source()
            .filter(|_| matches!(self.kind(), ErrorKind::Internal | ErrorKind::Denied))
            .map(|cause| with_causes(cause))
    }
}

impl Outcome {
    /// A failure. Its content starts with `Error:`, since some formats have no flag for one.
    pub(crate) fn failed(tool: Arc<str>, ran: Ran, mut error: Error) -> Self {
        let status = match error.kind() {
            // A tool that ran and passed on an inner call's error has itself simply failed.
            _ if ran == Ran::Yes => Status::Error,
            ErrorKind::Denied => Status::Denied,
            ErrorKind::Cancelled | ErrorKind::Interrupted => Status::Cancelled,
            ErrorKind::Timeout => Status::Timeout,
            _ => Status::Error,
        };
        let retry = if error.is_retryable() { "\nThe same call may succeed if tried again." } else { "" };
        let mut output = Output::text(format!("Error: {error}{retry}"));
        for media in error.media_mut().drain(..) {
            output.push_media(media);
        }
        Self { status, ran, error: Some(error), ..Self::ok(tool, output) }
    }
}

impl Output {
    /// Takes `text` for JSON if it is that, and otherwise for text.
    pub(crate) fn json_or_text(mut text: String) -> Self {
        let Ok(span) = reader::whole(&text) else { return Self::text(text) };
        text.truncate(span.end);
        text.drain(..span.start);
        Self::of_json(text)
    }

    /// Changes what the model reads, and keeps the value for the host.
    pub(crate) fn showing(mut self, text: String) -> Self {
        self.replace_text(text);
        self
    }
}

impl ApprovalRequest {
    /// How the user can allow the call, for a denial that nobody was asked about.
    ///
    /// `--yes` approves every other call too, so it is not suggested for one whose arguments are the concern.
    pub(crate) fn way_to_allow(&self) -> &'static str {
        match (self.leaves_sandbox, self.is_assessed) {
            (true, _) => {
                "the user can run it themselves or widen `workspace` in tools.yaml; only `--yes-outside-sandbox` \
                 approves leaving the sandbox unasked"
            }
            (false, true) => "the user can do it themselves, or approve it where they can be asked",
            (false, false) => "the user can allow it with `approval: allow` in tools.yaml, or with `--yes`",
        }
    }
}
