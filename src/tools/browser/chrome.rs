//! One browser: opening it, sending it commands, and waiting for it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch::Sender;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;

use super::cdp::{BROWSER, CdpClient, Incoming, text};
use super::error::{BrowserError, BrowserResult};
use super::filter::RequestFilter;
use super::frame::Frame;
use super::source::{self, Chromium, Source};
use super::state::{Health, Phase, State, Tab, auto_attach};
use crate::sys::resource::Owner;
use crate::tools::net::socks;
use crate::{Context, Error, Result};

/// How long the browser may take to start, a server to answer, and a page to obey.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);

/// How long a page that can be read is given to finish. Some never do.
const GRACE: Duration = Duration::from_secs(3);

/// What the tool did before it waits for the page to settle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum After {
    Loading,
    /// A page may put off its answer to input until it is next drawn.
    Input,
}

/// A running browser. Dropping this ends the browser if the session started it, and otherwise closes only the
/// session's tabs.
pub(super) struct Browser {
    pub(super) cdp: Arc<CdpClient>,
    pub(super) state: Sender<State>,
    pub(super) filter: Arc<RequestFilter>,
    _closing: DropGuard,
    process: Option<Chromium>,
}

impl Browser {
    pub(super) async fn open(source: Source, ctx: &Context) -> Result<Self> {
        let (cdp, outbox) = CdpClient::new();
        let closing = cdp.closed.clone().drop_guard();
        ctx.end_with_session(&cdp);
        let state = Sender::new(State::default());
        let filter = RequestFilter::new(state.clone(), ctx);
        let on_event = {
            let cdp = Arc::clone(&cdp);
            let state = state.clone();
            let filter = Arc::clone(&filter);
            move |event: Incoming| match &*event.method {
                "Fetch.requestPaused" => {
                    drop(tokio::spawn(Arc::clone(&filter).judge_paused(event, Arc::clone(&cdp))))
                }
                _ => state.send_modify(|state| state.apply(&event, &cdp)),
            }
        };

        let mut context = json!({ "disposeOnDetach": true });
        let process = match source {
            Source::Program(program) => {
                // Only the session's context goes through the filter. Chromium's own requests go to a proxy
                // that drops them.
                let null_proxy = socks::listen(cdp.closed.clone(), |_| async {}).await?;
                let filter = Arc::clone(&filter);
                let port = socks::listen(cdp.closed.clone(), move |client| Arc::clone(&filter).relay(client))
                    .await?;
                context["proxyServer"] = format!("socks5://127.0.0.1:{port}").into();
                context["proxyBypassList"] = "<-loopback>".into();
                let (process, pipe) = Chromium::start(&program, null_proxy, ctx)?;
                tokio::spawn(Arc::clone(&cdp).over_pipe(pipe, outbox, on_event));
                Some(process)
            }
            Source::Running(url) => {
                let socket =
                    timeout(TIMEOUT, source::connect(&url)).await.unwrap_or_else(|late| Err(late.into()));
                let socket = socket.map_err(|cause| {
                    let cause = cause.message();
                    Error::new(format!("no browser answers at BROWSER_CDP_URL; is it running? {cause}"))
                })?;
                tokio::spawn(Arc::clone(&cdp).over_socket(socket, outbox, on_event));
                None
            }
        };

        let browser = Self { cdp, state, filter, _closing: closing, process };
        let cause = match browser.prepare(context).await {
            Ok(()) => return Ok(browser),
            Err(BrowserError::Protocol(cause)) => cause,
            Err(_) => browser.process.as_ref().map(Chromium::log_tail).unwrap_or_default(),
        };
        Err(Error::new(format!("the browser did not start; check BROWSER_PATH or BROWSER_CDP_URL. {cause}")))
    }

    async fn prepare(&self, context: Value) -> BrowserResult<()> {
        let context = self.send_to_browser("Target.createBrowserContext", context).await?;
        let context = text(&context["browserContextId"]);
        self.state.send_modify(|state| {
            state.context = context.to_owned();
            state.intercepts = self.process.is_none();
        });
        let downloads = json!({ "behavior": "deny", "browserContextId": context, "eventsEnabled": true });
        self.send_to_browser("Browser.setDownloadBehavior", downloads).await?;
        self.send_to_browser("Target.setAutoAttach", auto_attach()).await.map(drop)
    }

    pub(super) fn is_gone(&self) -> bool {
        self.cdp.closed.is_cancelled()
    }

    pub(super) fn tab(&self) -> BrowserResult<Tab> {
        self.state.borrow().tab().cloned()
    }

    pub(super) fn note(&self, note: impl Into<String>) {
        self.state.send_modify(|state| state.note(note.into()));
    }

    /// Sends the browser itself a command.
    pub(super) async fn send_to_browser(&self, method: &str, params: Value) -> BrowserResult<Value> {
        timeout(TIMEOUT, self.cdp.call(BROWSER, method, params)).await.unwrap_or_else(|_| {
            self.cdp.closed.cancel();
            Err(BrowserError::Gone)
        })
    }

    /// Sends a page a command. A dialog or a crash ends the wait, since no reply would come.
    pub(super) async fn send(&self, session: &str, method: &str, params: Value) -> BrowserResult<Value> {
        timeout(TIMEOUT, self.send_untimed(session, method, params)).await.map_err(|_| self.give_up())?
    }

    /// Like [`Self::send`], with no time limit.
    pub(super) async fn send_untimed(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> BrowserResult<Value> {
        let is_closed = |state: &State| !state.sessions.values().any(|open| open == session);
        tokio::select! {
            biased;
            interrupted = self.until(is_closed) => {
                interrupted.and(Err(BrowserError::Protocol("the tab or frame has closed".into())))
            }
            reply = self.cdp.call(session, method, params) => reply,
        }
    }

    /// Waits until `is_met`, unless something keeps the current tab from going on.
    async fn until(&self, is_met: impl Fn(&State) -> bool) -> BrowserResult<()> {
        let mut changes = self.state.subscribe();
        let met = changes.wait_for(|state| state.blocker().is_some() || is_met(state));
        match self.cdp.closed.run_until_cancelled(met).await {
            Some(Ok(state)) => state.blocker().map_or(Ok(()), Err),
            _ => Err(BrowserError::Gone),
        }
    }

    fn change_tab(&self, change: impl FnOnce(&mut Tab)) {
        self.state.send_modify(|state| state.tabs.last_mut().map_or((), change));
    }

    pub(super) async fn open_tab(&self) -> BrowserResult<()> {
        let params = json!({ "url": "about:blank", "browserContextId": self.state.borrow().context });
        // The event that adds the tab to the state comes before the reply.
        self.send_to_browser("Target.createTarget", params).await?;
        // A window without the focus is seldom drawn. Chromium crashes if a navigation overtakes this
        // command.
        let session = self.tab()?.session;
        self.send(&session, "Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await.map(drop)
    }

    pub(super) async fn close_tab(&self, tab: &Tab) -> BrowserResult<()> {
        self.state.send_modify(|state| state.forget(&tab.session));
        self.send_to_browser("Target.closeTarget", json!({ "targetId": tab.id })).await.map(drop)
    }

    /// Gives up on a navigation, and finds out whether the server or the old page is to blame.
    pub(super) async fn stop_loading(&self) -> BrowserError {
        let stop = async {
            let session = self.tab()?.session;
            self.send_untimed(&session, "Page.stopLoading", json!({})).await?;
            self.send_untimed(&session, "Runtime.evaluate", json!({ "expression": "0" })).await
        };
        if timeout(GRACE, stop).await.is_err() {
            return self.give_up();
        }
        self.change_tab(|tab| tab.phase = Phase::Idle);
        BrowserError::NotLoaded(format!("its server gave no answer in {} seconds", TIMEOUT.as_secs()))
    }

    fn give_up(&self) -> BrowserError {
        self.change_tab(|tab| tab.health = Health::Hung);
        BrowserError::Hung
    }

    /// Waits until the current tab has loaded, has its answers, and has stopped changing.
    pub(super) async fn settle(&self, after: After) -> BrowserResult<()> {
        let phase = |state: &State| state.tab().map_or(Phase::Idle, |tab| tab.phase);
        let is_readable = |state: &State| !matches!(phase(state), Phase::Requested | Phase::Parsing);
        let is_idle = |state: &State| phase(state) == Phase::Idle && state.requests.is_empty();
        let deadline = Instant::now() + TIMEOUT;
        let mut grace = None;
        loop {
            match timeout_at(deadline, self.until(is_readable)).await {
                Ok(waited) => waited?,
                Err(_) if self.tab()?.phase == Phase::Requested => return Err(self.stop_loading().await),
                Err(_) => break,
            }
            let grace = *grace.get_or_insert_with(|| Instant::now() + GRACE);
            let calm = async {
                self.until(is_idle).await?;
                let tab = self.tab()?;
                match Frame::main(&tab).run::<()>(self, "quiet", json!([after == After::Input])).await {
                    Ok(()) => Ok(self.tab()?.id == tab.id && is_idle(&self.state.borrow())),
                    // The document went away meanwhile.
                    Err(BrowserError::Protocol(_)) => Ok(false),
                    Err(error) => Err(error),
                }
            };
            if timeout_at(grace, calm).await.unwrap_or(Ok(false))? {
                return Ok(());
            }
            let now = Instant::now();
            if now >= deadline || now >= grace && is_readable(&self.state.borrow()) {
                break;
            }
        }
        if !is_idle(&self.state.borrow()) {
            self.note("the page is still loading; browser_snapshot shows what comes later");
        }
        // The next call must not wait for the same load again.
        self.change_tab(|tab| tab.phase = Phase::Idle);
        Ok(())
    }
}
