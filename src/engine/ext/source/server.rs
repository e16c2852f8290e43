//! Sources whose tools are known only once they are connected to.
//!
//! The kind opens and mends a connection. The engine does the rest: it connects only for a session that wants one of
//! the tools, shares the connection between sessions, and withholds each tool that differs from the lock file.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::{Handled, Listed, Listing, Pool};
use crate::engine::tool::Vars;
use crate::sys::sync::BoxFuture;
use crate::{Context, Withheld};

/// The part of a [`Source`](super::Source) that sessions connect to.
pub(crate) trait Server {
    fn policy(&self) -> ServerPolicy;

    /// Works out how one session reaches the server, and passes that to [`Connecting::share`].
    fn connect(&self, connecting: Connecting<'_>) -> Result<SharedConnection, Unavailable>;
}

/// What a server's entry says of all its tools, beside the policy keys.
pub(crate) struct ServerPolicy {
    pub(crate) is_enabled: bool,
    /// Why this build cannot connect to the server, if it cannot.
    pub(crate) unsupported: Option<Unavailable>,
    pub(crate) requires_env: Vec<String>,
    /// Whether to believe the server when it says that a tool is read-only.
    pub(crate) trusts_hints: bool,
}

/// A connection that mends itself. Dropping it ends whatever it has started.
pub(crate) trait Connection: Send + Sync {
    fn state(&self) -> ServerState;

    /// Waits, for a bounded time, until the server is up or down.
    fn settled(&self) -> BoxFuture<'_, ()>;

    /// Calls `tool`, unless the server no longer lists it in just this form.
    fn call<'a>(&self, tool: &'a Listed, arguments: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled>;

    /// Asks the connection to end by itself.
    fn stop(&self);

    fn is_running(&self) -> bool;
}

/// A connection as sessions share it. The box lets the last holder take the connection out.
pub(crate) type SharedConnection = Arc<Box<dyn Connection>>;

/// What is known of a server at one moment.
pub(crate) struct ServerState {
    /// The tools that the server listed last, also while it is down.
    pub(crate) listing: Option<Arc<Listing>>,
    pub(crate) down: Option<Unavailable>,
}

/// Why a server cannot be used.
#[derive(Clone, PartialEq)]
pub(crate) struct Unavailable {
    pub(crate) kind: Withheld,
    /// Words that follow the server's name.
    pub(crate) why: String,
}

impl Unavailable {
    pub(crate) fn new(kind: Withheld, why: impl ToString) -> Self {
        Self { kind, why: why.to_string() }
    }
}

/// The session that wants a server.
pub(crate) struct Connecting<'a> {
    /// The name of the server's entry.
    pub(crate) name: &'a str,
    pub(crate) vars: &'a Arc<Vars>,
    pub(crate) scope: Option<&'a str>,
    pub(crate) root: &'a Path,
    pub(in crate::engine) pool: &'a Pool,
    /// What a new connection starts with, or else why the session may have none.
    pub(in crate::engine) start: Result<Start, Unavailable>,
}

/// What a new connection is given.
pub(crate) struct Start {
    /// Where the connection's tasks run, since a reload may be noticed on any thread.
    pub(crate) runtime: Handle,
    /// The tools to assume until the server has answered.
    pub(crate) expected: Option<Arc<Listing>>,
    /// Must be called whenever the server's tools change, or it goes down or comes back.
    pub(crate) on_change: Arc<dyn Fn() + Send + Sync>,
    /// Must be called before each start of a program. It refuses one that a command may have changed.
    pub(crate) precheck: Precheck,
}

pub(crate) type Precheck = Box<dyn Fn() -> Result<(), String> + Send + Sync>;

impl Connecting<'_> {
    /// Returns the rack's value for `key`, which is the one that [`Loading::share`](super::Loading::share) gives.
    pub(crate) fn share_value<K, V>(&self, key: K, make: impl FnOnce() -> V) -> Arc<V>
    where
        K: PartialEq + Send + 'static,
        V: Send + Sync + 'static,
    {
        self.pool.share(key, |_| true, make)
    }

    /// Returns the connection that some session has to an equal `target`, or else the one that `open` makes.
    pub(crate) fn share<C: Connection + 'static>(
        self,
        target: impl PartialEq + Send + 'static,
        open: impl FnOnce(Start) -> C,
    ) -> Result<SharedConnection, Unavailable> {
        let start = self.start?;
        let open = || Box::new(open(start)) as Box<dyn Connection>;
        Ok(self.pool.share::<_, Box<dyn Connection>>(target, |connection| connection.is_running(), open))
    }
}
