//! What all the calls of one session share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Archive, Asker, Event, Listener, Locals, States, Vars};
use crate::engine::session::OpenSession;
use crate::sys::resource::SessionResource;
use crate::sys::sync::lock;

/// How many hundredths of a second a closing session waits for what it owns.
const CLOSING_CHECKS: usize = 30;

/// A session's folders, state and abilities.
#[derive(Default)]
pub(in crate::engine) struct SessionState {
    pub(in crate::engine) states: States,
    pub(in crate::engine) scope: Option<String>,
    pub(in crate::engine) root: PathBuf,
    /// The rack's data folder, if it has one.
    pub(in crate::engine) data_dir: Option<PathBuf>,
    /// Whether its calls come from a client of a server, who may be someone other than the user.
    pub(in crate::engine) is_served: bool,
    /// The audit log, which holds what other sessions did too.
    pub(in crate::engine) audit_file: Option<PathBuf>,
    /// The `.env` files that were found around the root, and when.
    pub(in crate::engine) dotenv_files: Mutex<Option<(std::time::Instant, Vec<PathBuf>)>>,
    /// Where relative paths start, once a tool has moved it from the root.
    pub(in crate::engine) moved_to: Mutex<Option<PathBuf>>,
    pub(in crate::engine) asker: Option<Asker>,
    /// Whether it has turned out that the asker can reach nobody.
    pub(in crate::engine) is_unattended: AtomicBool,
    pub(in crate::engine) listener: Option<Listener>,
    /// Where output goes that is too long to show.
    pub(in crate::engine) archive: Option<Arc<dyn Archive>>,
    pub(in crate::engine) cancellation: Mutex<Cancellation>,
    /// Whether the calls are cancelled, for a call to read with no lock.
    pub(in crate::engine) is_cancelled: AtomicBool,
    pub(in crate::engine) children: Mutex<Vec<Weak<Self>>>,
    /// The session itself. The reference is weak, since the session owns this state.
    pub(in crate::engine) host: OnceLock<Weak<OpenSession>>,
    /// The state of each tool, and what they all share.
    pub(in crate::engine) locals: Locals,
    /// What tools have declared worth keeping, by the tool's name.
    pub(in crate::engine) kept: Mutex<BTreeMap<String, Value>>,
    /// What to end on closing. The references are weak, so that what has ended by itself drops out.
    pub(in crate::engine) owned: Mutex<Vec<Weak<dyn SessionResource>>>,
    pub(in crate::engine) has_ended: AtomicBool,
}

#[derive(Default)]
pub(in crate::engine) struct Cancellation {
    token: CancellationToken,
    /// Whether the session has closed, so that the cancellation cannot be cleared.
    is_final: bool,
}

impl SessionState {
    pub(in crate::engine) fn asker(&self) -> Option<&Asker> {
        self.asker.as_ref().filter(|_| !self.is_unattended.load(Ordering::Relaxed))
    }

    pub(in crate::engine) fn current_dir(&self) -> PathBuf {
        lock(&self.moved_to).clone().unwrap_or_else(|| self.root.clone())
    }

    pub(in crate::engine) fn cancellation(&self) -> CancellationToken {
        lock(&self.cancellation).token.clone()
    }

    /// Has `child` cancelled and closed whenever this session is.
    pub(in crate::engine) fn adopt(&self, child: &Arc<Self>) {
        let mut children = lock(&self.children);
        children.retain(|other| other.strong_count() > 0);
        children.push(Arc::downgrade(child));
        drop(children);
        if self.is_cancelled() {
            child.cancel(lock(&self.cancellation).is_final);
        }
    }

    fn children(&self) -> Vec<Arc<Self>> {
        lock(&self.children).iter().filter_map(Weak::upgrade).collect()
    }

    /// Cancels the calls, those to come too.
    pub(in crate::engine) fn cancel(&self, for_good: bool) {
        let mut state = lock(&self.cancellation);
        state.is_final |= for_good;
        self.is_cancelled.store(true, Ordering::Release);
        state.token.cancel();
        drop(state);
        self.children().iter().for_each(|child| child.cancel(for_good));
    }

    pub(in crate::engine) fn clear_cancellation(&self) {
        let mut state = lock(&self.cancellation);
        if !state.is_final && self.is_cancelled.swap(false, Ordering::AcqRel) {
            state.token = CancellationToken::new();
        }
        drop(state);
        self.children().iter().for_each(|child| child.clear_cancellation());
    }

    #[inline]
    pub(in crate::engine) fn emit(&self, event: impl FnOnce() -> Event, vars: &Vars) {
        if let Some(listener) = &self.listener {
            listener(&event().masked(vars));
        }
    }

    /// What this session and its children own.
    pub(in crate::engine) fn resources(&self) -> Vec<Arc<dyn SessionResource>> {
        let own: Vec<_> = lock(&self.owned).iter().filter_map(Weak::upgrade).collect();
        own.into_iter().chain(self.children().iter().flat_map(|child| child.resources())).collect()
    }

    /// Gives what the session owns a moment to end by itself, and then closes.
    pub(in crate::engine) async fn wind_down(&self) {
        let resources = self.resources();
        resources.iter().for_each(|resource| resource.terminate());
        for _ in 0..CLOSING_CHECKS {
            if !resources.iter().any(|resource| resource.is_alive()) {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        self.close();
    }

    pub(in crate::engine) fn close(&self) {
        self.cancel(true);
        self.has_ended.store(true, Ordering::Release);
        self.children().iter().for_each(|child| child.close());
        let owned = std::mem::take(&mut *lock(&self.owned));
        owned.iter().filter_map(Weak::upgrade).for_each(|resource| resource.end());
    }

    /// Has `resource` ended when the session closes, or now if it has closed.
    pub(in crate::engine) fn own(&self, resource: &Arc<impl SessionResource + 'static>) {
        let weak = Arc::downgrade(resource);
        let mut owned = lock(&self.owned);
        owned.retain(|other| other.strong_count() > 0);
        owned.push(weak);
        drop(owned);
        if self.has_ended.load(Ordering::Acquire) {
            resource.end();
        }
    }

    #[inline]
    pub(in crate::engine) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Acquire)
    }
}
