//! What a tool is: its declaration, what it is given, and what it gives back.
//!
//! These are the types that a tool's author sees. A [`Context`] is the handle that a running tool has on its call
//! and its session, so it alone refers to the catalog, the executor and the session. It is built in three layers
//! by how long each lives (`SessionState`, `Binding`, `CallState`), so that a quick call allocates none of them.

mod access;
mod call;
mod call_state;
mod context;
mod declaration;
mod definition;
mod effects;
mod error;
mod event;
pub(in crate::engine) mod glue;
mod guard_inputs;
mod hints;
mod options;
mod outcome;
mod output;
mod policy;
mod registry;
pub(crate) mod secrets;
mod session_state;
mod shaped_call;
pub(in crate::engine) mod sink;
mod state;
mod testing;
mod user;
mod vars;

pub use call::Call;
pub use context::Context;
pub use declaration::Tool;
pub use definition::Definition;
pub use effects::Effects;
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventKind};
pub use outcome::{Outcome, Ran, Repair, RepairKind, Status};
pub use output::{Media, MediaKind, Output};
pub use policy::{Approval, Finding, Severity, Verdict};
pub use registry::{Pack, Registry};
pub use sink::Writer;
pub use state::{Settings, State};
pub use user::{Progress, Question};

pub(crate) use access::{AccessPolicy, Commands, Sandbox};
pub(in crate::engine) use call::MAX_CALLS;
pub(crate) use call::{CallForm, CallId};
pub(in crate::engine) use call_state::CallState;
pub(in crate::engine) use context::{Binding, DEFAULT_MAX_OUTPUT, DEFAULT_TIMEOUT, read_settings};
pub(crate) use declaration::Origin;
pub(in crate::engine) use declaration::{EnvNeed, MetaTool, SettingsReader};
pub(crate) use event::Listener;
pub(crate) use hints::Hints;
pub(in crate::engine) use options::{Options, Unresolved, units};
pub(in crate::engine) use output::{Contents, Resource};
pub(in crate::engine) use registry::{PackFile, Unbuilt};
pub(in crate::engine) use session_state::SessionState;
pub(in crate::engine) use shaped_call::ShapedCall;
pub(crate) use sink::Sink;
pub(in crate::engine) use sink::{Archive, HeadAndTail};
pub(in crate::engine) use state::{Locals, States};
pub(in crate::engine) use user::Asker;
pub(in crate::engine) use vars::CredentialStatus;
pub(crate) use vars::Vars;
