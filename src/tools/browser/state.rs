//! What is known of a browser from its events.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Value, json};

use super::cdp::{BROWSER, CdpClient, Incoming, text};
use super::console::{self, Console};
use super::error::{BrowserError, BrowserResult};
use crate::sys::text::show::{clipped, excerpt};

pub(super) const VIEWPORT: (u32, u32) = (1280, 800);

const MAX_TABS: usize = 16;
const MAX_NOTES: usize = 12;
const MAX_DIALOG_TEXT: usize = 2000;

/// How far a tab has got in loading a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    /// A navigation is announced, and may come to nothing.
    Expected,
    /// The server has yet to answer.
    Requested,
    Parsing,
    /// The document can be read, though images and frames are missing.
    Parsed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Responsive,
    Hung,
    Crashed,
}

#[derive(Clone)]
pub(super) struct Tab {
    /// The id of the tab's target, which is also the id of its main frame.
    pub(super) id: String,
    pub(super) session: String,
    pub(super) phase: Phase,
    pub(super) health: Health,
    pub(super) status: u64,
    /// The URL that failed to load, while the tab shows the browser's error page.
    pub(super) failed_url: Option<String>,
}

#[derive(Clone)]
pub(super) struct Dialog {
    pub(super) id: String,
    pub(super) session: String,
    pub(super) default_text: String,
    /// How a message names the dialog: by its kind, its id and its text.
    pub(super) label: String,
}

#[derive(Default)]
pub(super) struct State {
    /// The browser context that holds this session's tabs and cookies.
    pub(super) context: String,
    /// Whether requests are paused for the guard, which is needed when the browser does not use our proxy.
    pub(super) intercepts: bool,
    /// The last tab is the current one.
    pub(super) tabs: Vec<Tab>,
    /// The sessions of tabs, workers and frames in other processes, by the id of their target.
    pub(super) sessions: HashMap<String, String>,
    pub(super) dialogs: VecDeque<Dialog>,
    dialogs_seen: u32,
    /// The unanswered requests that may change the page.
    pub(super) requests: HashSet<String>,
    /// Why the latest connection failed. Chromium only knows that its proxy said no.
    pub(super) connection_failure: Option<String>,
    /// What the next result has to tell the model.
    pub(super) notes: Vec<String>,
    pub(super) console: Console,
}

impl State {
    pub(super) fn tab(&self) -> BrowserResult<&Tab> {
        self.tabs.last().ok_or(BrowserError::NoPage)
    }

    /// What keeps the current tab from answering a command.
    pub(super) fn blocker(&self) -> Option<BrowserError> {
        match self.tab().map(|tab| tab.health) {
            Ok(Health::Responsive) => {
                self.dialogs.front().map(|dialog| BrowserError::Dialog(dialog.label.clone()))
            }
            Ok(Health::Hung) => Some(BrowserError::Hung),
            Ok(Health::Crashed) => Some(BrowserError::Crashed),
            Err(error) => Some(error),
        }
    }

    pub(super) fn note(&mut self, note: String) {
        match self.notes.len() {
            _ if self.notes.contains(&note) => {}
            ..MAX_NOTES => self.notes.push(note),
            MAX_NOTES => self.notes.push("more happened than is listed".into()),
            _ => {}
        }
    }

    pub(super) fn apply(&mut self, event: &Incoming, cdp: &CdpClient) {
        let session = &*event.session_id;
        let params = &event.params;
        match &*event.method {
            "Target.attachedToTarget" => self.attach(session, params, cdp),
            "Target.detachedFromTarget" => self.forget(text(&params["sessionId"])),
            "Page.javascriptDialogOpening" => {
                self.dialogs_seen += 1;
                let id = format!("d{}", self.dialogs_seen);
                let message = clipped(text(&params["message"]), MAX_DIALOG_TEXT);
                let label = format!("the {} dialog {id} {message:?}", text(&params["type"]));
                let default_text = text(&params["defaultPrompt"]).to_owned();
                self.dialogs.push_back(Dialog { id, session: session.to_owned(), default_text, label });
            }
            "Page.javascriptDialogClosed" => self.dialogs.retain(|dialog| dialog.session != session),
            "Page.fileChooserOpened" => {
                self.note("the page asked for a file; uploads are not supported".into())
            }
            "Browser.downloadWillBegin" => self.note(format!(
                "the download of {:?} was denied; the browser saves no files",
                excerpt(text(&params["suggestedFilename"]))
            )),
            "Network.requestWillBeSent" => {
                // The end of a worker's script, which has no loader, is never reported.
                if matches!(text(&params["type"]), "Document" | "Fetch" | "Script" | "XHR")
                    && params["loaderId"] != ""
                {
                    self.requests.insert(text(&params["requestId"]).to_owned());
                }
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.requests.remove(text(&params["requestId"]));
            }
            "Runtime.consoleAPICalled" => self.console.add(text(&params["type"]), &console::logged(params)),
            "Runtime.exceptionThrown" => {
                self.console.add("uncaught", &console::thrown(&params["exceptionDetails"]));
            }
            method => {
                if let Some(tab) = self.tabs.iter_mut().find(|tab| tab.session == session) {
                    tab.apply(method, params);
                    // The old document's requests end without an event.
                    if method == "Page.frameNavigated" && params["frame"]["id"] == *tab.id {
                        self.requests.clear();
                    }
                }
            }
        }
    }

    /// Sets up a new target, which is paused until then so that nothing it does is missed.
    fn attach(&mut self, parent: &str, params: &Value, cdp: &CdpClient) {
        let session = text(&params["sessionId"]);
        let target = &params["targetInfo"];
        let id = text(&target["targetId"]);
        let kind = text(&target["type"]);
        let post = |method, params| cdp.post(session, method, params);
        if parent == BROWSER && (target["browserContextId"] != *self.context || kind == "browser_ui") {
            post("Runtime.runIfWaitingForDebugger", json!({}));
            return cdp.post(BROWSER, "Target.detachFromTarget", json!({ "sessionId": session }));
        }
        if kind == "page" && self.tabs.len() >= MAX_TABS {
            self.note(format!("a new tab was closed, since {MAX_TABS} are open; browser_back closes one"));
            post("Runtime.runIfWaitingForDebugger", json!({}));
            return cdp.post(BROWSER, "Target.closeTarget", json!({ "targetId": id }));
        }

        self.sessions.insert(id.to_owned(), session.to_owned());
        if self.intercepts {
            post("Fetch.enable", json!({}));
        }
        post("Target.setAutoAttach", auto_attach());
        if matches!(kind, "page" | "iframe") {
            post("Page.enable", json!({}));
            post("Runtime.enable", json!({}));
            post("Network.enable", json!({ "maxTotalBufferSize": 8 << 20 }));
            post("Page.setInterceptFileChooserDialog", json!({ "enabled": true }));
        }
        if kind == "page" {
            let (width, height) = VIEWPORT;
            let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
            post("Emulation.setDeviceMetricsOverride", screen);
            let is_popup = target["openerId"].is_string();
            if is_popup {
                self.note("a new tab opened and is now the current one; browser_back closes it".into());
            }
            self.tabs.push(Tab {
                id: id.to_owned(),
                session: session.to_owned(),
                phase: if is_popup { Phase::Expected } else { Phase::Idle },
                health: Health::Responsive,
                status: 0,
                failed_url: None,
            });
        }
        post("Runtime.runIfWaitingForDebugger", json!({}));
    }

    pub(super) fn forget(&mut self, session: &str) {
        if self.tabs.len() > 1 && self.tab().is_ok_and(|tab| tab.session == session) {
            self.note("the tab closed, and the one before it is the current one again".into());
        }
        self.tabs.retain(|tab| tab.session != session);
        self.sessions.retain(|_, other| other != session);
        self.dialogs.retain(|dialog| dialog.session != session);
    }
}

impl Tab {
    fn apply(&mut self, method: &str, params: &Value) {
        let is_main = params["frameId"] == *self.id || params["frame"]["id"] == *self.id;
        match (method, self.phase) {
            ("Inspector.targetCrashed", _) => self.health = Health::Crashed,
            ("Page.domContentEventFired", Phase::Parsing) => self.phase = Phase::Parsed,
            _ if !is_main => {}
            ("Page.frameRequestedNavigation", Phase::Idle) if params["disposition"] == "currentTab" => {
                self.phase = Phase::Expected;
            }
            ("Page.frameStartedLoading", _) => self.phase = Phase::Requested,
            ("Page.navigatedWithinDocument", Phase::Requested) => self.phase = Phase::Parsed,
            ("Page.frameNavigated", _) => {
                let is_restored = params["type"] == "BackForwardCacheRestore";
                self.phase = if is_restored { Phase::Idle } else { Phase::Parsing };
                self.failed_url = params["frame"]["unreachableUrl"].as_str().map(str::to_owned);
            }
            ("Page.frameStoppedLoading", _) => self.phase = Phase::Idle,
            ("Network.responseReceived", _) if params["type"] == "Document" => {
                self.status = params["response"]["status"].as_u64().unwrap_or_default();
            }
            _ => {}
        }
    }
}

/// Returns the parameters that make the browser report and pause each new target.
pub(super) fn auto_attach() -> Value {
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true })
}
