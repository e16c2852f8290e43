//! What all the calls of one session share.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio_util::sync::CancellationToken;

use super::state::Shared;
use super::{Asker, BoxFuture, Context, Listener, Outcome, States, lock};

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

/// Something outside the process that must not outlive its session.
pub(crate) trait Owned: Send + Sync {
    /// Ends it before returning: the host may exit as soon as the session has closed.
    fn end(&self);
}

/// A session's folders, state and abilities.
#[derive(Default)]
pub(crate) struct Environment {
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
    /// What to end on closing. Weak, so that what has ended by itself drops out.
    pub(crate) owned: Mutex<Vec<Weak<dyn Owned>>>,
}

impl Environment {
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        self.closed.cancel();
        let owned = std::mem::take(&mut *lock(&self.owned));
        owned.iter().filter_map(Weak::upgrade).for_each(|thing| thing.end());
    }

    /// Has `thing` ended when the session closes, or now if it has closed.
    pub(crate) fn own(&self, thing: &Arc<impl Owned + 'static>) {
        let weak = Arc::downgrade(thing);
        let mut owned = lock(&self.owned);
        owned.retain(|other| other.strong_count() > 0);
        owned.push(weak);
        drop(owned);
        if self.is_closed() {
            thing.end();
        }
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }
}
