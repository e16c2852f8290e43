//! Where a session's browser comes from: a program to start, or one that is running.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::cdp::text;
use crate::sys::process::{Group, Job, driven};
use crate::sys::resource::Owner;
use crate::sys::scratch::Scratch;
use crate::sys::{http, program};
use crate::{Context, Error, Result};

const PROGRAMS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

const FLAGS: &[&str] = &[
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-breakpad",
    "--mute-audio",
    "--hide-scrollbars",
    "--password-store=basic",
    "--use-mock-keychain",
    // These allow no traffic but the page's own, and none that avoids the proxy.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-auto-reload",
    "--disable-quic",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-features=AutofillServerCommunication,BackForwardCache,HttpsUpgrades,MediaRouter,\
     OptimizationHints,PaintHolding,RenderDocument,Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    // No tab is ever in the foreground, and each has to keep running.
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-smooth-scrolling",
    "--allow-pre-commit-input",
];

const LOG: &str = "stderr.log";

/// Chromium makes a socket below its temporary folder, and the path of a socket has to be short.
const MAX_TEMPORARY_PATH: usize = 56;

/// The `settings:` of `browser_navigate`, which count for all the browser tools.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct BrowserSettings {
    /// Chromium or Chrome, if it is not on the PATH under a usual name.
    path: String,
    /// The DevTools address, http or ws, of a running browser to use instead.
    cdp_url: String,
}

pub(super) enum Source {
    Program(PathBuf),
    Running(Url),
}

impl BrowserSettings {
    /// Finds the browser to use, without starting it or connecting to it.
    pub(super) fn source(&self, ctx: &Context) -> Result<Source> {
        let find = |name: &str| program::find(name, ctx.vars().raw("PATH"), ctx.root()).map(Source::Program);
        let source = match (self.cdp_url.trim(), self.path.trim()) {
            ("", "") => PROGRAMS.into_iter().find_map(find).ok_or(
                "it needs a browser: install Chromium or Chrome, or set BROWSER_PATH to one, or \
                 BROWSER_CDP_URL to one that is running",
            ),
            ("", path) => find(path).ok_or("BROWSER_PATH (the setting `path`) names no executable file"),
            (url, _) => match Url::parse(url) {
                Ok(url) if matches!(url.scheme(), "http" | "ws") => Ok(Source::Running(url)),
                _ => Err("BROWSER_CDP_URL (the setting `cdp_url`) has to be an http:// or ws:// URL"),
            },
        };
        source.map_err(Error::new)
    }
}

/// A browser that the session started. Dropping this kills the browser, and then removes its profile.
pub(super) struct Chromium {
    _group: Arc<Group>,
    profile: Arc<Scratch>,
}

impl Chromium {
    /// Starts `program`, with all its traffic sent to the SOCKS proxy on `proxy_port`.
    pub(super) fn start(
        program: &Path,
        proxy_port: u16,
        ctx: &Context,
    ) -> Result<(Self, impl AsyncRead + AsyncWrite + Send + use<>)> {
        let parent = ctx.resolve(ctx.var("TMPDIR").unwrap_or("/tmp"));
        let profile = Scratch::new(&parent, "toolrack-browser-").map(Arc::new).map_err(|cause| {
            let parent = parent.display();
            Error::new(format!("cannot make a browser profile in {parent}: {cause}; check TMPDIR"))
        })?;
        let folder = profile.path();

        let mut arguments: Vec<_> = FLAGS.iter().map(|&flag| flag.to_owned()).collect();
        arguments.push(format!("--user-data-dir={}", folder.display()));
        arguments.push(format!("--proxy-server=socks5://127.0.0.1:{proxy_port}"));
        // Chromium's sandbox does not work as root.
        arguments.extend(driven::is_root().then(|| "--no-sandbox".to_owned()));

        // The files that Chromium would leave elsewhere go into the profile, and are removed with it.
        let temporary = (folder.as_os_str().len() <= MAX_TEMPORARY_PATH).then_some("TMPDIR");
        let moved = ["XDG_CONFIG_HOME", "XDG_CACHE_HOME"].into_iter().chain(temporary);
        let mut variables = ctx.program_env();
        variables.extend(moved.map(|name| (OsStr::new(name), folder.as_os_str())));

        let job = Job { program, arguments: &arguments, variables: &variables, folder };
        let (group, pipe) = driven::start(&job, File::create(folder.join(LOG))?, ctx)
            .map_err(|cause| Error::new(format!("cannot start {}: {cause}", program.display())))?;
        ctx.end_with_session(&profile);
        Ok((Self { _group: group, profile }, pipe))
    }

    /// Returns the last lines that the browser printed.
    pub(super) fn log_tail(&self) -> String {
        let log = std::fs::read_to_string(self.profile.path().join(LOG)).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(5)..].join("\n")
    }
}

/// Connects to a running browser. The user has chosen `url`, so the guard has no say in it.
pub(super) async fn connect(url: &Url) -> Result<WebSocketStream<TcpStream>> {
    let mut address = url.clone();
    if url.scheme() == "http" {
        address.set_path("/json/version");
        let client = http::Client::default();
        let request = client.connections(url).await?.get(address);
        let reply = request.send().await.and_then(reqwest::Response::error_for_status);
        let reply = reply.map_err(reqwest::Error::without_url)?.bytes().await?;
        address = Url::parse(text(&serde_json::from_slice::<Value>(&reply)?["webSocketDebuggerUrl"]))?;
    }
    let host = address.host_str().unwrap_or_default();
    let port = address.port().unwrap_or(80);
    let stream = TcpStream::connect(format!("{host}:{port}")).await?;
    stream.set_nodelay(true)?;
    // A screenshot comes in one frame.
    let limits = WebSocketConfig::default().max_frame_size(None).max_message_size(Some(256 << 20));
    Ok(client_async_with_config(address.as_str(), stream, Some(limits)).await?.0)
}
