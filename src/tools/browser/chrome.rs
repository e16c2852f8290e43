//! One browser: opening it, sending it commands, and waiting for it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch::Sender;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::DropGuard;

use super::fault::{Attempt, Fault};
use super::frame::Frame;
use super::gate::Gate;
use super::link::{BROWSER, Incoming, Link, text};
use super::source::{self, Chromium, Source};
use super::state::{Health, Phase, State, Tab, auto_attach};
use crate::sys::resource::Owner;
use crate::tools::net::socks;
use crate::{Context, Error, Result};

/// How long the browser may take to start, a server to answer, and a page to obey.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// How long a page that can be read is given to finish. Some never do.
const GRACE: Duration = Duration::from_secs(3);

/// What came before a wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum After {
    Loading,
    /// A page may put off its answer to input until it is next drawn.
    Input,
}

/// Dropping it ends the browser if it is the session's own, and otherwise only the session's tabs.
pub(super) struct Browser {
    pub(super) link: Arc<Link>,
    pub(super) state: Sender<State>,
    pub(super) gate: Arc<Gate>,
    _closing: DropGuard,
    process: Option<Chromium>,
}

impl Browser {
    pub(super) async fn open(source: Source, ctx: &Context) -> Result<Self> {
        let (link, outbox) = Link::new();
        let closing = link.closed.clone().drop_guard();
        ctx.end_with_session(&link);
        let state = Sender::new(State::default());
        let gate = Gate::new(state.clone(), ctx);
        let on_event = {
            let (link, state, gate) = (Arc::clone(&link), state.clone(), Arc::clone(&gate));
            move |event: Incoming| match &*event.method {
                "Fetch.requestPaused" => {
                    drop(tokio::spawn(Arc::clone(&gate).rule_on(event, Arc::clone(&link))))
                }
                _ => state.send_modify(|state| state.apply(&event, &link)),
            }
        };

        let mut context = json!({ "disposeOnDetach": true });
        let process = match source {
            Source::Program(program) => {
                // Only the session's context gets the gate. What Chromium asks for by itself gets nowhere.
                let dead_end = socks::listen(link.closed.clone(), |_| async {}).await?;
                let gate = Arc::clone(&gate);
                let port =
                    socks::listen(link.closed.clone(), move |client| Arc::clone(&gate).relay(client)).await?;
                context["proxyServer"] = format!("socks5://127.0.0.1:{port}").into();
                context["proxyBypassList"] = "<-loopback>".into();
                let (process, pipe) = Chromium::start(&program, dead_end, ctx)?;
                tokio::spawn(Arc::clone(&link).over_pipe(pipe, outbox, on_event));
                Some(process)
            }
            Source::Running(url) => {
                let socket =
                    timeout(PATIENCE, source::connect(&url)).await.unwrap_or_else(|late| Err(late.into()));
                let socket = socket.map_err(|cause| {
                    Error::new(format!(
                        "no browser answers at BROWSER_CDP_URL; is it running? {}",
                        cause.message()
                    ))
                })?;
                tokio::spawn(Arc::clone(&link).over_socket(socket, outbox, on_event));
                None
            }
        };

        let browser = Self { link, state, gate, _closing: closing, process };
        let cause = match browser.prepare(context).await {
            Ok(()) => return Ok(browser),
            Err(Fault::Protocol(cause)) => cause,
            Err(_) => browser.process.as_ref().map(Chromium::last_words).unwrap_or_default(),
        };
        Err(Error::new(format!("the browser did not start; check BROWSER_PATH or BROWSER_CDP_URL. {cause}")))
    }

    async fn prepare(&self, context: Value) -> Attempt<()> {
        let context = self.order("Target.createBrowserContext", context).await?;
        let context = text(&context["browserContextId"]);
        self.state.send_modify(|state| {
            state.context = context.to_owned();
            state.intercepts = self.process.is_none();
        });
        let downloads = json!({ "behavior": "deny", "browserContextId": context, "eventsEnabled": true });
        self.order("Browser.setDownloadBehavior", downloads).await?;
        self.order("Target.setAutoAttach", auto_attach()).await.map(drop)
    }

    pub(super) fn is_gone(&self) -> bool {
        self.link.closed.is_cancelled()
    }

    pub(super) fn tab(&self) -> Attempt<Tab> {
        self.state.borrow().tab().cloned()
    }

    pub(super) fn note(&self, note: impl Into<String>) {
        self.state.send_modify(|state| state.note(note.into()));
    }

    /// Sends the browser itself a command.
    pub(super) async fn order(&self, method: &str, params: Value) -> Attempt<Value> {
        timeout(PATIENCE, self.link.call(BROWSER, method, params)).await.unwrap_or_else(|_| {
            self.link.closed.cancel();
            Err(Fault::Gone)
        })
    }

    /// Sends a page a command. A dialog or a crash ends the wait, since no reply would come.
    pub(super) async fn ask(&self, session: &str, method: &str, params: Value) -> Attempt<Value> {
        timeout(PATIENCE, self.ask_patiently(session, method, params)).await.map_err(|_| self.give_up())?
    }

    /// The same, with no limit on the time.
    pub(super) async fn ask_patiently(&self, session: &str, method: &str, params: Value) -> Attempt<Value> {
        let is_closed = |state: &State| !state.sessions.values().any(|open| open == session);
        tokio::select! {
            biased;
            interrupted = self.until(is_closed) => {
                interrupted.and(Err(Fault::Protocol("the tab or frame has closed".into())))
            }
            reply = self.link.call(session, method, params) => reply,
        }
    }

    /// Waits until `is_met`, unless something keeps the current tab from going on.
    async fn until(&self, is_met: impl Fn(&State) -> bool) -> Attempt<()> {
        let mut changes = self.state.subscribe();
        let met = changes.wait_for(|state| state.obstacle().is_some() || is_met(state));
        match self.link.closed.run_until_cancelled(met).await {
            Some(Ok(state)) => state.obstacle().map_or(Ok(()), Err),
            _ => Err(Fault::Gone),
        }
    }

    fn change_tab(&self, change: impl FnOnce(&mut Tab)) {
        self.state.send_modify(|state| state.tabs.last_mut().map_or((), change));
    }

    pub(super) async fn open_tab(&self) -> Attempt<()> {
        let params = json!({ "url": "about:blank", "browserContextId": self.state.borrow().context });
        // The event that adds it to the tabs comes before the reply.
        self.order("Target.createTarget", params).await?;
        // A window without the focus is drawn seldom. Chromium crashes if a navigation overtakes this.
        let session = self.tab()?.session;
        self.ask(&session, "Emulation.setFocusEmulationEnabled", json!({ "enabled": true })).await.map(drop)
    }

    pub(super) async fn close_tab(&self, tab: &Tab) -> Attempt<()> {
        self.state.send_modify(|state| state.forget(&tab.session));
        self.order("Target.closeTarget", json!({ "targetId": tab.id })).await.map(drop)
    }

    /// Gives up on a navigation, and finds out whether its server or the old page is to blame.
    pub(super) async fn stop_loading(&self) -> Fault {
        let stop = async {
            let session = self.tab()?.session;
            self.ask_patiently(&session, "Page.stopLoading", json!({})).await?;
            self.ask_patiently(&session, "Runtime.evaluate", json!({ "expression": "0" })).await
        };
        if timeout(GRACE, stop).await.is_err() {
            return self.give_up();
        }
        self.change_tab(|tab| tab.phase = Phase::Idle);
        Fault::NotLoaded(format!("its server gave no answer in {} seconds", PATIENCE.as_secs()))
    }

    fn give_up(&self) -> Fault {
        self.change_tab(|tab| tab.health = Health::Hung);
        Fault::Hung
    }

    /// Waits until the current tab has loaded, has its answers, and has stopped changing.
    pub(super) async fn settle(&self, after: After) -> Attempt<()> {
        let phase = |state: &State| state.tab().map_or(Phase::Idle, |tab| tab.phase);
        let is_readable = |state: &State| !matches!(phase(state), Phase::Requested | Phase::Parsing);
        let is_idle = |state: &State| phase(state) == Phase::Idle && state.requests.is_empty();
        let (deadline, mut grace) = (Instant::now() + PATIENCE, None);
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
                    Err(Fault::Protocol(_)) => Ok(false),
                    Err(fault) => Err(fault),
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
        // So that the next call does not wait for the same again.
        self.change_tab(|tab| tab.phase = Phase::Idle);
        Ok(())
    }
}
