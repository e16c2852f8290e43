//! What the agent, the server and the command line need of a session, beyond what any host does.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::{Audience, CallResult, Catalog, KnownNames, ServedCall, Vars};
use crate::engine::executor::{Approver, Preview, SessionSnapshot};
use crate::engine::rack::Rack;
use crate::engine::session::{OpenSession, Session, SessionBuilder};
use crate::engine::tool::{Asker, Binding, Context, Definition, Event, Result};
use crate::sys::sync::lock;

impl Session {
    pub(crate) fn rack(&self) -> &Rack {
        &self.inner.views.inputs.rack
    }

    /// The session that this one is a [`child`](Self::child) of.
    pub(crate) fn parent(&self) -> Option<&Self> {
        self.inner.views.inputs.parent.as_ref()
    }

    /// The rack's tools, with those of the servers that this session has started.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.inner.offer().catalog)
    }

    /// The definitions of what a call would be offered now, where [`tools`](Self::tools) waits for a refresh,
    /// and the catalog that they are from.
    pub(crate) fn current_tools(&self) -> (Vec<Definition>, Arc<Catalog>) {
        let snapshot = self.inner.snapshot();
        (snapshot.definitions(false), Arc::clone(&snapshot.offer.catalog))
    }

    /// Whether no tool is offered but the tool layer's own.
    pub(crate) fn offers_nothing(&self) -> bool {
        self.inner.offer().entries(false).all(|entry| entry.tool.meta.is_some())
    }

    /// The offered tools, with those that lack only a variable, a program or their own check.
    pub(crate) fn tools_and_unavailable(&self) -> Vec<Definition> {
        self.inner.views.pinned().definitions(true)
    }

    /// The session's variables as they are now, which also mask its secrets.
    pub(crate) fn vars(&self) -> Arc<Vars> {
        Arc::clone(&self.inner.offer().vars)
    }

    /// Masks `value` from the next call on, here and in the children that are opened later.
    pub(crate) fn keep_secret(&self, name: &str, value: &str) {
        self.inner.views.keep_secret(name, value);
    }

    /// A context for work that is no tool's call, such as asking a model.
    pub(crate) fn context(&self) -> Context {
        let offer = self.inner.offer();
        let bare = Binding::bare(Arc::clone(&offer.session_state), Arc::clone(&offer.vars), "");
        Context::new(Arc::new(Binding { catalog: Some(Arc::clone(&offer.catalog)), ..bare }), "")
    }

    /// Sets the current folder.
    pub(crate) fn move_to(&self, folder: &Path) {
        *lock(&self.inner.session_state.moved_to) = (folder != self.root()).then(|| folder.into());
    }

    /// Has the long outputs that are saved from now on deleted with this conversation.
    pub(crate) fn set_owner_of_outputs(&self, conversation: Option<String>) {
        if let Some(archive) = &self.inner.session_state.archive {
            *lock(archive.conversation()) = conversation;
        }
    }

    /// The conversation that the long outputs are deleted with.
    pub(crate) fn owner_of_outputs(&self) -> Option<String> {
        lock(self.inner.session_state.archive.as_ref()?.conversation()).clone()
    }

    /// Previews a call that is to run much later. No hook sees it, since a hook's answer holds only for now.
    pub(crate) async fn preview_for_later(&self, name: &str, arguments: &str) -> Result<Preview> {
        let now = self.inner.snapshot();
        let offer = Arc::clone(&now.offer);
        let unhooked = SessionSnapshot { generation: now.generation, offer, hooks: Arc::default() };
        self.inner.executor.preview(&Arc::new(unhooked), name, arguments).await
    }

    /// Runs one call for a server's client, until the call ends or `stop` is cancelled.
    pub(crate) async fn served_call(&self, call: &ServedCall, stop: &CancellationToken) -> CallResult {
        let OpenSession { views, executor, session_state, .. } = &*self.inner;
        let later = views.later();
        let cancel = session_state.cancellation().child_token();
        let mut running =
            std::pin::pin!(executor.served_call(later.as_ref().unwrap_or(&views.first), call, &cancel));
        tokio::select! {
            biased;
            () = stop.cancelled() => cancel.cancel(),
            result = &mut running => return result,
        }
        running.await
    }

    /// Says that there is nobody to ask after all. The tools that ask go at the next refresh.
    pub(crate) fn leave_unattended(&self) {
        self.inner.session_state.is_unattended.store(true, Ordering::Relaxed);
    }

    /// Whether no call has left anything in the session that a later one could notice.
    pub(crate) fn is_untouched(&self) -> bool {
        let state = &self.inner.session_state;
        state.locals.is_empty()
            && lock(&state.kept).is_empty()
            && lock(&state.moved_to).is_none()
            && state.resources().is_empty()
    }

    /// Whether closing would end a process.
    pub(crate) fn has_processes(&self) -> bool {
        self.inner.session_state.resources().iter().any(|resource| resource.is_alive())
    }

    /// Closes with no waiting, for a process that is about to exit.
    pub(crate) fn end(&self) {
        self.inner.session_state.close();
    }
}

impl SessionBuilder {
    /// Names the one tool that the session is opened to call, so that no other tool's server is started.
    pub(crate) fn sole_tool(mut self, tool: Option<String>) -> Self {
        self.sole_tool = tool;
        self
    }

    /// Makes it a session for a program that drives the command line.
    pub(crate) fn for_an_application(mut self) -> Self {
        self.selection.set_for_an_application();
        self
    }

    /// Makes it a session with nobody to ask, and with no tools but these. It goes by no `default`.
    pub(crate) fn unattended(mut self, tools: impl IntoIterator<Item = String>) -> Self {
        self.selection.toolsets.get_or_insert_with(|| vec!["all".into(), "output".into()]);
        self.selection.only = Some(tools.into_iter().collect());
        self.is_unattended = true;
        self
    }

    /// Makes it a session for a server's client, who is asked unless the host has said who is.
    pub(crate) fn serving(
        mut self,
        audience: Audience,
        within: Vec<Vec<String>>,
        known_names: KnownNames,
        approver: impl Approver,
        asker: Asker,
        listen: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Self {
        self.selection.audience = audience;
        self.selection.within = within;
        self.selection.known_names = Some(known_names);
        self.is_served = true;
        self.approver.get_or_insert_with(|| Arc::new(approver));
        self.asker.get_or_insert(asker);
        let host = self.listener.take();
        self.on_event(move |event| {
            listen(event);
            if let Some(host) = &host {
                host(event);
            }
        })
    }
}
