//! What a tool is: its declaration, what it is given, and what it gives back.

mod bounds;
mod call;
mod context;
mod declaration;
mod definition;
mod effects;
mod environment;
mod error;
mod event;
pub(crate) mod glue;
pub(crate) mod ids;
mod live;
pub(crate) mod name;
mod options;
mod outcome;
mod output;
#[cfg(feature = "http")]
pub(crate) mod photo;
pub(crate) mod pointer;
mod policy;
mod registry;
pub(crate) mod secrets;
pub(crate) mod sink;
mod state;
mod testing;
pub(crate) mod text;
pub(crate) mod tokens;
#[cfg(feature = "model")]
mod usage;
mod user;
mod vars;
mod version;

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
#[cfg(feature = "model")]
pub use usage::Usage;
pub use user::{Progress, Question};

pub(crate) use bounds::{Bounds, Commands, Sandbox};
pub(crate) use call::{CallId, MAX_CALLS};
pub(crate) use context::{Binding, DEFAULT_MAX_OUTPUT, DEFAULT_TIMEOUT, Peers};
pub(crate) use declaration::{EnvNeed, Origin, Service, SettingsReader};
pub(crate) use environment::{Environment, Host, Owned};
#[cfg(feature = "http")]
pub(crate) use error::with_causes;
pub(crate) use event::Listener;
pub(crate) use live::Live;
pub(crate) use options::{Options, Unresolved, units};
pub(crate) use output::{Contents, Resource};
pub(crate) use registry::{PackFile, Unbuilt};
pub(crate) use sink::{Archive, Ends, Sink};
pub(crate) use state::States;
pub(crate) use user::Asker;
pub(crate) use vars::{Standing, Vars};
pub(crate) use version::Version;

/// A future behind one indirect call.
pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Locks `mutex` even if a holder panicked: a handler's panic must not break later calls, and no
/// value kept under these locks is ever half updated.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
