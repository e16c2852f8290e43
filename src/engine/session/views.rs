//! What a session is offered, as its rack is reloaded and its mounted servers change.
//!
//! The definitions that a model was shown stay pinned. Calls go by the current view, which has the
//! rack's newest policy and never a tool that the pinned one lacks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::Session;
use super::servers::Servers;
use crate::engine::catalog::{Offer, Selection, SessionError};
use crate::engine::executor::SessionSnapshot;
use crate::engine::rack::Rack;
use crate::engine::tool::{SessionState, Vars};
use crate::sys::sync::lock;

/// All that a session's offer is worked out from.
pub(in crate::engine) struct SessionInputs {
    pub(in crate::engine) rack: Rack,
    pub(in crate::engine) parent: Option<Session>,
    pub(super) selection: Selection,
    /// The session's own variables.
    pub(super) vars: Mutex<Vars>,
    pub(super) require_env: bool,
    pub(super) session_state: Arc<SessionState>,
    /// The servers that the session holds. A child session has none of its own.
    pub(super) servers: Servers,
}

pub(in crate::engine) struct Views {
    pub(in crate::engine) inputs: SessionInputs,
    /// The first view, which serves with no lock until there is a reload or a refresh, which most sessions never see.
    pub(in crate::engine) first: Arc<SessionSnapshot>,
    is_refreshed: AtomicBool,
    /// The pinned view and the current one.
    latest: Mutex<(Arc<SessionSnapshot>, Arc<SessionSnapshot>)>,
}

impl SessionInputs {
    fn view(&self, pinned: Option<&SessionSnapshot>) -> Arc<SessionSnapshot> {
        // The generation is read first, so that a change during the rest makes this view an old one.
        let generation = self.rack.generation();
        let parent = self.parent.as_ref().map(|parent| parent.inner.views.current());
        let (catalog, below, hooks) = match &parent {
            Some(parent) => {
                (Arc::clone(&parent.offer.catalog), Arc::clone(&parent.offer.vars), Arc::clone(&parent.hooks))
            }
            None => {
                let (loaded, catalog) = self.servers.catalog(self);
                (catalog, Arc::clone(&loaded.vars), Arc::clone(&loaded.hooks))
            }
        };
        let vars = lock(&self.vars).clone().over(below);
        let above = parent.as_ref().map(|parent| (&*parent.offer, "the parent session does not offer it"));
        let unrefreshed = "the session has not been refreshed since it became available";
        let ceilings: Vec<_> =
            above.into_iter().chain(pinned.map(|pinned| (&*pinned.offer, unrefreshed))).collect();
        let offer = Offer::new(catalog, &self.selection, &self.session_state, vars, &ceilings);
        Arc::new(SessionSnapshot { generation, offer: Arc::new(offer), hooks })
    }

    async fn verified_view(&self) -> Result<Arc<SessionSnapshot>, SessionError> {
        if self.parent.is_none() {
            // A mistake in the selection starts no server.
            self.selection.verify(&self.rack.loaded().catalog)?;
            self.servers.start(self).await;
        }
        let view = self.view(None);
        self.selection.verify(&view.offer.catalog)?;
        self.selection.remember_names(&view.offer.catalog);
        view.offer.verify(self.require_env)?;
        Ok(view)
    }
}

impl Views {
    /// Masks `value` from the next call on, here and in the children that are opened later.
    pub(in crate::engine) fn keep_secret(&self, name: &str, value: &str) {
        if self.current().offer.vars.holds_secret(value) {
            return;
        }
        // The value that a name already has must stay masked.
        let mut names = (1..=u32::MAX).map(|number| format!("{name}.{number}"));
        let mut own = lock(&self.inputs.vars);
        let name = names.find(|name| own.raw(name).is_none_or(|held| held == value)).unwrap_or_default();
        own.set_secret(name, value.into());
        drop(own);
        let view = self.inputs.view(Some(&self.pinned()));
        lock(&self.latest).1 = view;
        self.is_refreshed.store(true, Ordering::Release);
    }

    pub(super) async fn open(inputs: SessionInputs) -> Result<Self, SessionError> {
        let first = inputs.verified_view().await?;
        let latest = Mutex::new((Arc::clone(&first), Arc::clone(&first)));
        Ok(Self { inputs, first, is_refreshed: AtomicBool::new(false), latest })
    }

    pub(super) async fn refresh(&self) -> Result<(), SessionError> {
        let view = self.inputs.verified_view().await?;
        *lock(&self.latest) = (Arc::clone(&view), view);
        self.is_refreshed.store(true, Ordering::Release);
        Ok(())
    }

    pub(in crate::engine) fn pinned(&self) -> Arc<SessionSnapshot> {
        Arc::clone(&lock(&self.latest).0)
    }

    /// The current view, unless that is still the first.
    #[inline]
    pub(in crate::engine) fn later(&self) -> Option<Arc<SessionSnapshot>> {
        let is_first = self.inputs.rack.generation() == self.first.generation
            && !self.is_refreshed.load(Ordering::Acquire)
            && self.first.offer.has_current_files();
        (!is_first).then(|| self.current())
    }

    pub(super) fn current(&self) -> Arc<SessionSnapshot> {
        self.renewed_unless(Offer::has_current_files)
    }

    /// Returns the current offer to a call that is under way. The project's `.env` files were looked at when the
    /// call began, and to do so again would take longer than many calls do.
    pub(in crate::engine) fn offer_in_call(&self) -> Arc<Offer> {
        Arc::clone(&self.renewed_unless(|_| true).offer)
    }

    /// Returns the latest view if the rack has not changed since and its offer `is_fresh`, or else makes a new one.
    fn renewed_unless(&self, is_fresh: fn(&Offer) -> bool) -> Arc<SessionSnapshot> {
        let (pinned, current) = lock(&self.latest).clone();
        if current.generation >= self.inputs.rack.generation() && is_fresh(&current.offer) {
            return current;
        }
        // The view is made outside the lock, since that runs the tools' own checks.
        let view = self.inputs.view(Some(&pinned));
        let mut latest = lock(&self.latest);
        if Arc::ptr_eq(&latest.0, &pinned) && latest.1.generation <= view.generation {
            self.is_refreshed.store(true, Ordering::Release);
            latest.1 = Arc::clone(&view);
        }
        view
    }
}
