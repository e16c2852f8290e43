//! What a tool is, and how its calls run.
//!
//! `config` reads the YAML, `catalog` makes tools of it and decides which a session is offered, and `executor` runs
//! their calls. `rack` and `session` join those three for a host. The modules are private and know none of their
//! clients, so that a new built-in tool, kind of source or command needs no change here. The floors above use what
//! this file exports, and [`ext`].

mod args;
mod catalog;
mod config;
mod executor;
pub(crate) mod ext;
mod rack;
mod result;
mod schema;
mod session;
mod store;
mod tool;
mod wire;

pub use self::catalog::{Availability, BuildError, Explanation, SessionError, Withheld};
pub use self::config::policy::Impact;
pub use self::config::{Code, Diagnostic};
pub use self::executor::{
    Answer, ApprovalRequest, Approver, Batch, Hook, Intercept, PendingBatch, Preview, ResumeError,
};
pub use self::rack::{Rack, RackBuilder, Watcher};
pub use self::schema::{Dialect, ParseDialectError};
pub use self::session::{KeptState, Session, SessionBuilder};
pub use self::store::StoreError;
pub use self::store::grants::Grant;
pub use self::tool::{
    Approval, Call, Context, Definition, Effects, Error, ErrorKind, Event, EventKind, Finding, Media,
    MediaKind, Outcome, Output, Pack, Progress, Question, Ran, Registry, Repair, RepairKind, Result,
    Settings, Severity, State, Status, Tool, Verdict, Writer,
};
pub use self::wire::{Format, Notice, ParseFormatError, ReplyError};

/// What the macros' output names.
#[doc(hidden)]
pub mod __private {
    pub use super::args::direct::Contracts;
    pub use super::tool::glue::*;
}
