//! Shares servers between sessions, and ends each with the last session that needs it.

use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::Handle;

use super::server::OnChange;
use super::{Listing, Server, Target};
use crate::engine::tool::{SessionState, Vars};
use crate::sys::resource::SessionResource;
use crate::sys::sync::lock;

/// The servers that a rack's sessions are using.
pub(crate) struct Pool {
    servers: Mutex<Vec<Weak<Server>>>,
    on_change: OnChange,
}

impl Pool {
    /// `on_change` is called whenever a server's tools change, or it goes down or comes back.
    pub(crate) fn new(on_change: impl Fn() + Send + Sync + 'static) -> Self {
        Self { servers: Mutex::default(), on_change: Arc::new(on_change) }
    }

    /// The server at `target`, which is started unless a session has it already. Until a new one has
    /// answered, it is taken to have the `expected` tools. What it says is masked with `vars`.
    pub(crate) fn server(
        &self,
        target: Target,
        vars: &Arc<Vars>,
        expected: Option<Arc<Listing>>,
        runtime: &Handle,
    ) -> Arc<Server> {
        let mut servers = lock(&self.servers);
        servers.retain(|server| server.strong_count() > 0);
        let running = servers.iter().filter_map(Weak::upgrade).find(|server| server.is_at(&target));
        running.unwrap_or_else(|| {
            let server = Arc::new(Server::start(target, vars, expected, &self.on_change, runtime));
            servers.push(Arc::downgrade(&server));
            server
        })
    }
}

/// Keeps a server running until this is dropped, or its session closes.
pub(crate) struct Hold {
    server: Mutex<Option<Arc<Server>>>,
    /// The server while it ends by itself, if this was the last hold on it.
    ending: Mutex<Option<Server>>,
}

impl Hold {
    pub(crate) fn new(server: Arc<Server>, session: &SessionState) -> Arc<Self> {
        let hold = Arc::new(Self { server: Mutex::new(Some(server)), ending: Mutex::default() });
        session.own(&hold);
        hold
    }

    /// The server, until the session closes.
    pub(crate) fn server(&self) -> Option<Arc<Server>> {
        lock(&self.server).clone()
    }
}

impl SessionResource for Hold {
    fn end(&self) {
        lock(&self.server).take();
        lock(&self.ending).take();
    }

    fn terminate(&self) {
        if let Some(server) = lock(&self.server).take().and_then(Arc::into_inner) {
            server.stop();
            *lock(&self.ending) = Some(server);
        }
    }

    fn is_alive(&self) -> bool {
        lock(&self.ending).as_ref().is_some_and(Server::is_running)
    }
}
