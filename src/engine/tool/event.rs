//! What a host hears of the calls as they go.

use std::sync::Arc;
use std::time::Duration;

use super::{Progress, Ran, Status, Vars};

pub(crate) type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// One step in the life of a call. Secrets in it are masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    serial: u64,
    parent: Option<u64>,
    call_id: String,
    tool: String,
    kind: EventKind,
}

/// What an [`Event`] reports. Every call is `Queued` first and `Finished` last.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The call has arrived.
    Queued,
    /// Someone is being asked whether it may run.
    #[non_exhaustive]
    AwaitingApproval {
        /// Why.
        reason: String,
    },
    /// The tool has started.
    #[non_exhaustive]
    Started {
        /// The JSON that it was given.
        arguments: String,
    },
    /// The tool says how far it has got.
    Progress(Progress),
    /// Something beside the call went wrong, such as a hook that only observes.
    #[non_exhaustive]
    Warning {
        /// What it was.
        message: String,
    },
    /// The call has its outcome.
    #[non_exhaustive]
    Finished {
        /// How it ended.
        status: Status,
        /// Whether the tool's own code ran.
        ran: Ran,
        /// How long the tool ran.
        duration: Duration,
        /// The message, if it failed.
        error: Option<String>,
    },
}

impl Event {
    pub(in crate::engine) fn new(
        serial: u64,
        parent: Option<u64>,
        call_id: &str,
        tool: &str,
        kind: EventKind,
    ) -> Self {
        Self { serial, parent, call_id: call_id.into(), tool: tool.into(), kind }
    }

    pub(super) fn masked(mut self, vars: &Vars) -> Self {
        match &mut self.kind {
            EventKind::AwaitingApproval { reason: text }
            | EventKind::Started { arguments: text }
            | EventKind::Progress(Progress { message: text, .. })
            | EventKind::Warning { message: text }
            | EventKind::Finished { error: Some(text), .. } => vars.mask(text),
            EventKind::Queued | EventKind::Finished { .. } => {}
        }
        self
    }

    /// A number that all events of this call share, and those of no other call in the rack: a
    /// provider's ids can repeat.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// The serial of the call whose tool made this one.
    pub fn parent(&self) -> Option<u64> {
        self.parent
    }

    /// The provider's id for the call; empty if it gave none.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What happened.
    pub fn kind(&self) -> &EventKind {
        &self.kind
    }
}
