//! The mounted servers that one session keeps running.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;

use super::views::SessionInputs;
use crate::engine::catalog::{Catalog, Mount, Withheld, server_of};
use crate::engine::ext::source::{Connecting, Hold, Listing, Precheck, Programs, Start, Unavailable};
use crate::engine::rack::Loaded;
use crate::engine::store::trust::Trust;
use crate::sys::sync::lock;

pub(super) struct Servers {
    holds: Mutex<BTreeMap<String, Arc<Hold>>>,
    /// The servers that have run since the last refresh, each with the tools that it listed last. One that lacks a
    /// file or a variable for a while is let go, and starts again once it has that.
    started: Mutex<BTreeMap<String, Option<Arc<Listing>>>>,
    /// Where the connections run, since a reload may be noticed on any thread.
    runtime: Option<Handle>,
    /// The one tool that the session is opened to call, if so.
    sole_tool: Option<String>,
}

/// Whether a session takes on servers that it does not have yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewServers {
    Start,
    /// New servers are not started, since their tools could not be offered before a refresh.
    Leave,
}

impl Servers {
    pub(super) fn new(sole_tool: Option<String>) -> Self {
        Self {
            holds: Mutex::default(),
            started: Mutex::default(),
            runtime: Handle::try_current().ok(),
            sole_tool,
        }
    }

    /// Starts the servers that the session needs, side by side, and waits until each is up or down.
    pub(super) async fn start(&self, inputs: &SessionInputs) {
        drop(self.mounts(inputs, NewServers::Start));
        let servers: Vec<_> = lock(&self.holds).values().filter_map(|hold| hold.connection()).collect();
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
        // The lock comes before the configuration is read, so that an older one never undoes a newer one's work.
        let mut holds = lock(&self.holds);
        let old = std::mem::take(&mut *holds);
        let mut started = lock(&self.started);
        started.extend(
            old.iter().filter_map(|(name, hold)| Some((name.clone(), hold.connection()?.state().listing))),
        );
        let known =
            if new_servers == NewServers::Start { std::mem::take(&mut *started) } else { started.clone() };
        let loaded = inputs.rack.loaded();
        let mut mounts = BTreeMap::new();
        let catalog = &loaded.catalog;
        let session = &inputs.session_state;
        if !catalog.config.tools.sections.has_servers() {
            return (loaded, mounts);
        }
        let own = catalog.config.secret_files.added_to(lock(&inputs.vars).clone());
        let vars = Arc::new(own.over(Arc::clone(&loaded.vars)).sealed(&catalog.variables));
        let wanted = catalog.wanted_servers(&inputs.selection, &vars, &session.root);
        for (entry, server) in
            catalog.config.tools.sections.servers().filter(|(entry, _)| wanted.contains(&*entry.name))
        {
            let name = &entry.name;
            let start = match self.runtime(inputs, catalog, name) {
                Ok(_) if !known.contains_key(name) && new_servers == NewServers::Leave => {
                    Err("is not started until the session is refreshed")
                }
                Ok(runtime) => Ok(Start {
                    runtime: runtime.clone(),
                    expected: known.get(name).cloned().flatten(),
                    on_change: Arc::clone(&inputs.rack.0.on_change),
                    precheck: precheck(&inputs.rack.0.trust, entry.source.programs(&vars), &session.root),
                }),
                Err(why) => Err(why),
            };
            let connection = server.connect(Connecting {
                name,
                vars: &vars,
                scope: session.scope.as_deref(),
                root: &session.root,
                pool: &catalog.mounting.pool,
                start: start.map_err(|why| Unavailable::new(Withheld::NotStarted, why)),
            });
            let mount = connection.map_or_else(Mount::withheld, |connection| {
                let mount = Mount::of(&connection);
                holds.insert(name.clone(), Hold::new(connection, session));
                mount
            });
            mounts.insert(name.clone(), mount);
        }
        (loaded, mounts)
    }

    /// Returns where to run the server `name`; or else why it is not started, in words that follow its name.
    fn runtime(
        &self,
        inputs: &SessionInputs,
        catalog: &Catalog,
        name: &str,
    ) -> Result<&Handle, &'static str> {
        // A view needs the server of its source.
        let handler =
            self.sole_tool.as_deref().map(|tool| catalog.tool(tool).map_or(tool, |entry| entry.handler()));
        let is_for_another = handler.is_some_and(|tool| match server_of(&catalog.config, tool) {
            Some(server) => server != name,
            None => catalog.tool(tool).is_some_and(|entry| !entry.is_meta() && !entry.tool.calls_tools),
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

/// Makes the check that a server's `programs`, if it has any, are what a person has accepted.
fn precheck(trust: &Trust, programs: Option<Programs>, root: &Path) -> Precheck {
    let trust = trust.clone();
    let root = root.to_owned();
    Box::new(move || {
        let Some(programs) = &programs else { return Ok(()) };
        trust.check_programs(programs, &root, &root).map_err(|why| why.to_string())
    })
}
