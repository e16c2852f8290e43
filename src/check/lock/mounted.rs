//! Asks mounted servers for the tools that a lock is to record.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::Impact::Drift;
use super::{Comparison, LockError};
use crate::engine::catalog::Catalog;
use crate::engine::config::step;
use crate::engine::tool::{SessionState, Vars};
use crate::sources::mcp::{Fault, Hold, Listing, Pool, Records, Target};

/// The tools of every server. One that is not enabled keeps its `old` record, and so does any
/// other if `keeps_old`; the rest are started side by side, and ended again.
pub(in crate::check) async fn survey(
    catalog: &Catalog,
    vars: Vars,
    mut old: Records,
    keeps_old: bool,
) -> Result<Records, LockError> {
    let (servers, vars) = (&catalog.config.tools.mcp_servers, Arc::new(vars.sealed(&catalog.variables)));
    let session =
        SessionState { root: std::env::current_dir().unwrap_or_default(), ..SessionState::default() };
    let (pool, mut started) = (Pool::new(|| {}), Vec::new());
    let failed =
        |name: &str, fault: &Fault| LockError::Server { name: name.to_owned(), reason: fault.to_string() };
    old.mounted.retain(|name, _| servers.contains_key(name));
    for (name, given) in servers {
        if given.enabled != Some(false) && !(keeps_old && old.mounted.contains_key(name)) {
            let target =
                Target::new(name, given, &vars, None, &session.root).map_err(|fault| failed(name, &fault))?;
            started.push((name, Hold::new(pool.server(target, &vars, None, &Handle::current()), &session)));
        }
    }
    for (name, server) in started.iter().filter_map(|(name, hold)| Some((*name, hold.server()?))) {
        let standing = server.settled().await;
        if let Some(fault) = standing.fault() {
            return Err(failed(name, fault));
        }
        old.mounted.insert(name.clone(), sorted(standing.listing.as_deref().cloned().unwrap_or_default()));
    }
    session.wind_down().await;
    Ok(old)
}

fn sorted(mut listing: Listing) -> Listing {
    for tool in listing.values_mut() {
        tool.input_schema.sort_all_objects();
        tool.output_schema.iter_mut().for_each(serde_json::Value::sort_all_objects);
    }
    listing
}

impl Comparison<'_> {
    /// A server that the lock knows, but not its tools, all of which would be withheld.
    pub(super) fn unrecorded_servers(&mut self) {
        let config = &self.catalog.config;
        for (name, server) in &config.tools.mcp_servers {
            if server.enabled != Some(false)
                && self.old.rules.mounts(name)
                && !self.old.mounted.contains_key(name)
            {
                let origin = config.tools_yaml.key(&format!("/mcp_servers/{}", step(name)));
                self.report(Drift, origin, format!("the tools of the server `{name}` are not recorded"));
            }
        }
    }
}
