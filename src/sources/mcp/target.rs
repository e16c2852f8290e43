//! How to reach one server, with every variable put in.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Fault;
use crate::config::keys::McpServer;
use crate::config::variables;
use crate::tool::Vars;

const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

/// Sessions share a connection only if their targets are equal. It holds credentials, so it has no `Debug`.
#[derive(PartialEq, Eq)]
pub(crate) struct Target {
    pub(super) name: String,
    scope: Option<String>,
    root: PathBuf,
    pub(super) startup_timeout: Duration,
    pub(super) route: Route,
}

#[derive(PartialEq, Eq)]
pub(super) enum Route {
    Stdio(Program),
    Http { url: String, headers: BTreeMap<String, String> },
}

#[derive(PartialEq, Eq)]
pub(super) struct Program {
    pub(super) argv: Vec<String>,
    /// Its whole environment.
    pub(super) variables: BTreeMap<OsString, OsString>,
    pub(super) folder: PathBuf,
}

/// The variables without which `server` cannot be reached.
pub(crate) fn required_variables(server: &McpServer) -> Vec<String> {
    let McpServer { command, env, cwd, url, headers, .. } = server;
    let values = env.iter().chain(headers).flat_map(|map| map.values());
    let texts = command.iter().flatten().chain(cwd).chain(url).chain(values);
    let names: BTreeSet<_> = texts.flat_map(|text| variables::required(text)).collect();
    names.into_iter().map(str::to_owned).collect()
}

impl Target {
    pub(crate) fn new(
        name: &str,
        server: &McpServer,
        vars: &Vars,
        scope: Option<&str>,
        root: &Path,
    ) -> Result<Self, Fault> {
        let expand = |text: &String| variables::expand(text, vars).map_err(Fault::MissingVariable);
        let pair = |(name, value): (&String, &String)| Ok((name.clone(), expand(value)?));
        let route = match &server.url {
            Some(url) => Route::Http {
                url: expand(url)?,
                headers: server.headers.iter().flatten().map(pair).collect::<Result<_, _>>()?,
            },
            None => {
                let inherited = vars.for_program(&required_variables(server));
                let mut variables: BTreeMap<OsString, OsString> =
                    inherited.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
                for own in server.env.iter().flatten().map(pair) {
                    let (name, value) = own?;
                    variables.insert(name.into(), value.into());
                }
                let cwd = PathBuf::from(server.cwd.as_ref().map(expand).transpose()?.unwrap_or_default());
                let folder = match (cwd.strip_prefix("~"), vars.get("HOME")) {
                    (Ok(rest), Some(home)) => Path::new(home).join(rest),
                    _ => root.join(cwd),
                };
                let argv = server.command.iter().flatten().map(expand).collect::<Result<_, _>>()?;
                Route::Stdio(Program { argv, variables, folder })
            }
        };
        let startup_timeout =
            server.startup_timeout.as_deref().and_then(|text| humantime::parse_duration(text).ok());
        Ok(Self {
            name: name.to_owned(),
            scope: scope.map(str::to_owned),
            root: root.to_owned(),
            startup_timeout: startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
            route,
        })
    }
}
