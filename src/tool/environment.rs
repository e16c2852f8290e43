//! What all the calls of one session share.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio_util::sync::CancellationToken;

use super::state::Shared;
use super::{Asker, BoxFuture, Context, Listener, Outcome, States, Vars};

/// The session, as a running tool may use it.
pub(crate) trait Host: Any + Send + Sync {
    /// Runs another tool on behalf of `parent`.
    fn call_inner<'a>(
        self: Arc<Self>,
        parent: &'a Context,
        name: &'a str,
        arguments: &'a str,
    ) -> BoxFuture<'a, Outcome>;
}

/// A session's variables, folders, state and abilities.
#[derive(Default)]
pub(crate) struct Environment {
    pub(crate) vars: Arc<Vars>,
    pub(crate) states: States,
    pub(crate) scope: Option<String>,
    pub(crate) root: PathBuf,
    /// Where relative paths start, once a tool has moved it from the root.
    pub(crate) moved_to: Mutex<Option<PathBuf>>,
    pub(crate) asker: Option<Asker>,
    pub(crate) listener: Option<Listener>,
    /// Cancelled when the session closes.
    pub(crate) closed: CancellationToken,
    /// The same, without the lock that the token takes.
    pub(crate) is_closed: AtomicBool,
    /// Weak, since the session owns this.
    pub(crate) host: OnceLock<Weak<dyn Host>>,
    /// Each tool's own state, by the tool's name and the value's type.
    pub(crate) locals: Mutex<HashMap<(Arc<str>, TypeId), Shared>>,
}

impl Environment {
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        self.closed.cancel();
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }
}
