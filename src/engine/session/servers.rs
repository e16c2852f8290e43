//! The mounted servers that one session keeps running.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;

use super::views::SessionInputs;
use crate::engine::catalog::{Catalog, Mount, server_of};
use crate::engine::config::programs::Programs;
use crate::engine::rack::Loaded;
use crate::engine::store::trust::Precheck;
use crate::sources::mcp::{Hold, Target};
use crate::sys::sync::lock;

pub(super) struct Servers {
    holds: Mutex<BTreeMap<String, Arc<Hold>>>,
    /// Where their connections run, since a reload may be noticed on any thread.
    runtime: Option<Handle>,
    /// The one tool that the session is opened to call, if so.
    sole_tool: Option<String>,
}

/// Whether a session takes on servers that it does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewServers {
    Start,
    /// Their tools could not be offered before a refresh.
    Leave,
}

impl Servers {
    pub(super) fn new(sole_tool: Option<String>) -> Self {
        Self { holds: Mutex::default(), runtime: Handle::try_current().ok(), sole_tool }
    }

    /// Starts the servers that the session needs, side by side, and waits until each is up or down.
    pub(super) async fn start(&self, inputs: &SessionInputs) {
        drop(self.mounts(inputs, NewServers::Start));
        let servers: Vec<_> = lock(&self.holds).values().filter_map(|hold| hold.server()).collect();
        for server in servers {
            inputs.session_state.cancellation().run_until_cancelled(server.settled()).await;
        }
    }

    /// The rack's newest configuration, and its catalog with the servers' tools as they stand.
    pub(super) fn catalog(&self, inputs: &SessionInputs) -> (Arc<Loaded>, Arc<Catalog>) {
        let (loaded, mounts) = self.mounts(inputs, NewServers::Leave);
        let catalog = inputs.rack.0.inputs.mounted(&loaded, mounts);
        (loaded, catalog)
    }

    /// Keeps each server whose target is the same, replaces the changed ones, and lets go of the rest.
    fn mounts(
        &self,
        inputs: &SessionInputs,
        new_servers: NewServers,
    ) -> (Arc<Loaded>, BTreeMap<String, Mount>) {
        // Before the configuration is read, so that an older one never undoes a newer one's work.
        let mut holds = lock(&self.holds);
        let (old, loaded, mut mounts) = (std::mem::take(&mut *holds), inputs.rack.loaded(), BTreeMap::new());
        let (catalog, session) = (&loaded.catalog, &inputs.session_state);
        if catalog.config.tools.mcp_servers.is_empty() {
            return (loaded, mounts);
        }
        let vars =
            Arc::new(lock(&inputs.vars).clone().over(Arc::clone(&loaded.vars)).sealed(&catalog.variables));
        for name in catalog.wanted_servers(&inputs.selection, &vars, &session.root) {
            let held = old.get(name).and_then(|hold| hold.server());
            let target = || {
                let given = &catalog.config.tools.mcp_servers[name];
                let mut target = Target::new(name, given, &vars, session.scope.as_deref(), &session.root)?;
                if given.command.is_some() {
                    target.precheck =
                        Precheck::new(&inputs.rack.0.trust, Programs::of_server(given, &vars), &session.root);
                }
                Ok(target)
            };
            let mount = match self.runtime(inputs, catalog, name).map(|runtime| (runtime, target())) {
                Err(why) => Mount::idle(name, why),
                Ok((_, Err(fault))) => Mount::failed(name, &fault),
                Ok(_) if held.is_none() && new_servers == NewServers::Leave => {
                    Mount::idle(name, "is not started until the session is refreshed")
                }
                Ok((runtime, Ok(target))) => {
                    let expected = held.as_ref().and_then(|server| server.standing().listing);
                    let server = inputs.rack.0.pool.server(target, &vars, expected, runtime);
                    let mount = Mount::of(name, &server);
                    holds.insert(name.to_owned(), Hold::new(server, session));
                    mount
                }
            };
            mounts.insert(name.to_owned(), mount);
        }
        (loaded, mounts)
    }

    /// Where to run the server `name`; or else why it is not started, in words that follow its name.
    fn runtime(
        &self,
        inputs: &SessionInputs,
        catalog: &Catalog,
        name: &str,
    ) -> Result<&Handle, &'static str> {
        let is_for_another =
            self.sole_tool.as_deref().is_some_and(|tool| match server_of(&catalog.config, tool) {
                Some(server) => server != name,
                None => catalog
                    .entries
                    .get(tool)
                    .is_some_and(|entry| entry.tool.meta.is_none() && !entry.tool.calls_tools),
            });
        match &self.runtime {
            _ if inputs.rack.0.inputs.is_inert => Err("is not started in a folder that is not trusted"),
            _ if inputs.session_state.has_ended.load(Ordering::Acquire) => Err("has ended with the session"),
            _ if is_for_another => {
                Err("is not started for a call of another tool, unless `--toolset` names it")
            }
            runtime => runtime.as_ref().ok_or("cannot be started outside a Tokio runtime"),
        }
    }
}
