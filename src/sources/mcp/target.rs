//! How to reach one server, with every variable put in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ServerError;
use super::entry::McpServer;
use crate::engine::ext::source::Connecting;
use crate::engine::ext::{duration, variables};
use crate::sources::auth::Credentials;
use crate::sys::program::environment;

const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

/// Sessions share a connection only if their targets are equal. It holds credentials, so it has no `Debug`.
#[derive(PartialEq, Eq)]
pub(super) struct Target {
    pub(super) name: String,
    scope: Option<String>,
    root: PathBuf,
    pub(super) startup_timeout: Duration,
    pub(super) route: Route,
}

#[derive(PartialEq, Eq)]
pub(super) enum Route {
    Stdio(Program),
    Http { url: String, headers: BTreeMap<String, String>, credentials: Option<Credentials> },
}

#[derive(PartialEq, Eq)]
pub(super) struct Program {
    pub(super) argv: Vec<String>,
    /// The program's whole environment.
    pub(super) variables: BTreeMap<OsString, OsString>,
    pub(super) folder: PathBuf,
}

impl Target {
    pub(super) fn new(server: &McpServer, session: &Connecting<'_>) -> Result<Self, ServerError> {
        let Connecting { name, vars, scope, root, .. } = *session;
        let expand = |text: &String| variables::expand(text, vars).map_err(ServerError::MissingVariable);
        let pair = |(name, value): (&String, &String)| Ok((name.clone(), expand(value)?));
        let route = match &server.url {
            Some(url) => Route::Http {
                url: expand(url)?,
                headers: server.headers.iter().flatten().map(pair).collect::<Result<_, _>>()?,
                credentials: server
                    .auth
                    .as_ref()
                    .map(|auth| auth.credentials(vars))
                    .transpose()
                    .map_err(ServerError::MissingVariable)?,
            },
            None => {
                let required = server.required_variables();
                // A server is someone else's program, so it gets nothing about the user's work unless its entry names it.
                let is_wanted = |name: &OsStr| {
                    name.to_str().is_some_and(|name| {
                        environment::is_needed(name) || required.iter().any(|known| known == name)
                    })
                };
                let inherited = vars.for_program(&required).into_iter().filter(|(name, _)| is_wanted(name));
                let mut variables: BTreeMap<OsString, OsString> =
                    inherited.map(|(name, value)| (name.into(), value.into())).collect();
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
        let startup_timeout = server.startup_timeout.as_deref().and_then(duration);
        Ok(Self {
            name: name.to_owned(),
            scope: scope.map(str::to_owned),
            root: root.to_owned(),
            startup_timeout: startup_timeout.unwrap_or(DEFAULT_STARTUP_TIMEOUT),
            route,
        })
    }
}
