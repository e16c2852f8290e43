//! Asks mounted servers for the tools that a lock is to record.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::{Inspection, Records};
use crate::engine::ext::source::{Connecting, Hold, Listing, Pool, ServerState, Start, Unavailable};
use crate::engine::rack::with_dotenv;
use crate::engine::tool::SessionState;

impl Inspection<'_> {
    pub(crate) fn has_servers(&self) -> bool {
        self.catalog.config.tools.sections.has_servers()
    }

    /// Finds the tools of every server, or else the name of one that failed and why. The variables come from
    /// `whole`, since the user's own `.env` is no part of the lock, but may hold the key that a server needs.
    ///
    /// A server that is not enabled keeps its old record, and so does any other if `keeps_old`. The rest are started
    /// side by side, and ended again.
    pub(crate) async fn survey(
        &self,
        whole: &Inspection<'_>,
        keeps_old: bool,
    ) -> Result<Records, (String, Unavailable)> {
        let sections = &self.catalog.config.tools.sections;
        let vars =
            self.catalog.config.secret_files.added_to(with_dotenv(&self.inspector.vars, &whole.catalog));
        let vars = Arc::new(vars.sealed(&self.catalog.variables));
        let session =
            SessionState { root: std::env::current_dir().unwrap_or_default(), ..SessionState::default() };
        let mut records = self.inspector.records().ok().flatten().unwrap_or_default();
        records.mounted.retain(|name, _| sections.is_server(name));
        let pool = Pool::default();
        let mut started = Vec::new();
        for (entry, server) in sections.servers() {
            let name = &entry.name;
            if server.policy().is_enabled && !(keeps_old && records.mounted.contains_key(name)) {
                // The caller has checked the programs already.
                let precheck = Box::new(|| Ok(()));
                let on_change = Arc::new(|| {});
                let start = Ok(Start { runtime: Handle::current(), expected: None, on_change, precheck });
                let connecting =
                    Connecting { name, vars: &vars, scope: None, root: &session.root, pool: &pool, start };
                let connection = server.connect(connecting).map_err(|why| (name.clone(), why))?;
                started.push((name.clone(), Hold::new(connection, &session)));
            }
        }
        for (name, hold) in &started {
            let Some(connection) = hold.connection() else { continue };
            connection.settled().await;
            let ServerState { listing, down } = connection.state();
            if let Some(why) = down {
                return Err((name.clone(), why));
            }
            records.mounted.insert(name.clone(), sorted(listing.as_deref().cloned().unwrap_or_default()));
        }
        session.wind_down().await;
        Ok(records)
    }
}

fn sorted(mut listing: Listing) -> Listing {
    for tool in listing.tools.values_mut() {
        tool.input_schema.sort_all_objects();
        if let Some(schema) = &mut tool.output_schema {
            schema.sort_all_objects();
        }
    }
    listing
}
