//! How to reach one server, with every variable put in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ServerError;
use super::entry::McpServer;
use crate::engine::ext::source::Connecting;
use crate::engine::ext::{duration, variables};

const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(30);

/// What a server inherits without its entry naming it, in either letter case; `*` ends the start of a name. A server
/// is someone else's program, so it gets what any program needs to start, and nothing about the user's work.
const BASIC_VARIABLES: &[&str] = &[
    // The user, the locale and the desktop.
    "HOME PATH USER LOGNAME SHELL TERM TMPDIR TMP TEMP TZ LANG LANGUAGE LC_* XDG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY",
    // Proxies and certificates.
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT NPM_CONFIG_CAFILE UV_NATIVE_TLS",
    // Where `npx`, `uvx`, `docker` and their like find their runtimes and their packages.
    "NVM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PYENV_ROOT RUSTUP_HOME CARGO_HOME JAVA_HOME DOTNET_ROOT",
    "GOROOT GOPATH GOPROXY NPM_CONFIG_REGISTRY NPM_CONFIG_CACHE NPM_CONFIG_PREFIX PIP_INDEX_URL UV_INDEX_URL",
    "UV_DEFAULT_INDEX UV_CACHE_DIR DOCKER_HOST DOCKER_CONTEXT LD_LIBRARY_PATH",
];

fn is_basic(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let fits = |known: &str| known.strip_suffix('*').map_or(name == known, |start| name.starts_with(start));
    BASIC_VARIABLES.iter().flat_map(|group| group.split(' ')).any(fits)
}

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
    Http { url: String, headers: BTreeMap<String, String> },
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
            },
            None => {
                let required = server.required_variables();
                let is_wanted = |name: &OsStr| {
                    name.to_str()
                        .is_some_and(|name| is_basic(name) || required.iter().any(|known| known == name))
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
