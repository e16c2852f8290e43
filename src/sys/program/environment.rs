//! The variables that any program needs to start. They say nothing about the user's work.
//!
//! A name counts in either letter case, and `*` ends the start of one.

const OF_THE_MACHINE: &[&str] = &[
    // The user, the locale and the desktop.
    "HOME PATH USER LOGNAME SHELL TERM TMPDIR TMP TEMP TZ LANG LANGUAGE LC_* XDG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY",
    // Where `npx`, `uvx`, `docker` and their like find their runtimes and their caches.
    "NVM_DIR VOLTA_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PYENV_ROOT RUSTUP_HOME CARGO_HOME JAVA_HOME DOTNET_ROOT",
    "GOROOT GOPATH NPM_CONFIG_CACHE NPM_CONFIG_PREFIX UV_CACHE_DIR DOCKER_HOST DOCKER_CONTEXT LD_LIBRARY_PATH",
];

const OF_THE_NETWORK: &[&str] = &[
    // Proxies and certificates.
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT NPM_CONFIG_CAFILE UV_NATIVE_TLS",
    // Indexes of packages.
    "GOPROXY NPM_CONFIG_REGISTRY PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX",
];

/// Whether a program may need the variable `name` to start, if it uses no network.
pub(crate) fn is_needed_offline(name: &str) -> bool {
    is_among(name, OF_THE_MACHINE)
}

/// Whether a program may need the variable `name` to start.
#[cfg_attr(not(feature = "mount"), allow(dead_code, reason = "only a mounted server is started with so few"))]
pub(crate) fn is_needed(name: &str) -> bool {
    is_needed_offline(name) || is_among(name, OF_THE_NETWORK)
}

fn is_among(name: &str, groups: &[&str]) -> bool {
    let name = name.to_ascii_uppercase();
    let fits = |known: &str| known.strip_suffix('*').map_or(name == known, |start| name.starts_with(start));
    groups.iter().flat_map(|group| group.split(' ')).any(fits)
}
