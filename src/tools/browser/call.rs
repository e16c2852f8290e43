//! What each tool does with the session's browser, and how it reports.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::timeout;

use super::cdp::{BROWSER, text};
use super::chrome::{After, Browser, TIMEOUT};
use super::console;
use super::error::{BrowserError, BrowserResult};
use super::frame::Frame;
use super::input::{self, Direction, Element};
use super::picture::{self, Screenshot};
use super::snapshot::{References, Snapshot};
use super::source::Source;
use crate::engine::ext::Vars;
use crate::sys::text::show::excerpt;
use crate::{Context, Error, Result};

/// How often a page that keeps replacing itself is read again.
const READ_ATTEMPTS: usize = 3;

/// The domains of the protocol whose commands are for the browser, and not for a page.
const BROWSER_DOMAINS: [&str; 3] = ["Browser.", "SystemInfo.", "Target."];

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DialogAction {
    Accept,
    Dismiss,
}

/// What a session keeps between calls.
#[derive(Default)]
struct BrowserSession {
    browser: Option<Arc<Browser>>,
    references: References,
    /// The page as the model last saw it.
    seen: Snapshot,
}

/// One call's exclusive use of the session's browser.
pub(super) struct BrowserCall {
    browser: Arc<Browser>,
    kept: OwnedMutexGuard<BrowserSession>,
    vars: Arc<Vars>,
}

impl BrowserCall {
    /// Runs `action` in the browser that is already open, and finishes its result.
    pub(super) async fn run(
        ctx: &Context,
        action: impl AsyncFnOnce(&mut Self) -> BrowserResult<String>,
    ) -> Result<String> {
        let mut call = Self::resume(ctx).await?;
        let result = action(&mut call).await;
        call.finish(result)
    }

    /// Takes the browser that is already open.
    pub(super) async fn resume(ctx: &Context) -> Result<Self> {
        let kept = ctx.shared::<Mutex<BrowserSession>>().lock_owned().await;
        Self::begin(kept, ctx)
    }

    /// Takes the session's browser, and opens one from `source` if there is none or the last has gone.
    pub(super) async fn open(source: Source, ctx: &Context) -> Result<Self> {
        let mut kept = ctx.shared::<Mutex<BrowserSession>>().lock_owned().await;
        let was_lost = kept.browser.take_if(|browser| browser.is_gone()).is_some();
        if kept.browser.is_none() {
            let browser = Browser::open(source, ctx).await?;
            if was_lost {
                browser.note("the browser had gone, so this is a new one, without the old cookies");
            }
            kept.browser = Some(Arc::new(browser));
        }
        Self::begin(kept, ctx)
    }

    fn begin(kept: OwnedMutexGuard<BrowserSession>, ctx: &Context) -> Result<Self> {
        let browser = kept.browser.clone().ok_or(BrowserError::NoPage)?;
        if browser.is_gone() {
            return Err(BrowserError::Gone.into());
        }
        browser.filter.update_rules(ctx);
        // The call waits only for the requests that it causes itself.
        browser.state.send_modify(|state| state.requests.clear());
        Ok(Self { browser, kept, vars: Arc::clone(ctx.vars()) })
    }

    /// Adds to a result or an error what else has happened since the last call.
    pub(super) fn finish(&self, result: BrowserResult<String>) -> Result<String> {
        let mut notes = Vec::new();
        self.browser.state.send_modify(|state| notes = std::mem::take(&mut state.notes));
        let with_notes = |text: String| {
            self.without_cut_secrets(&notes.iter().fold(text, |text, note| format!("{text}\n[{note}]")))
        };
        result.map(with_notes).map_err(|error| Error::new(with_notes(error.to_string())))
    }

    /// Long texts are cut inside the page, which must not learn the secrets. So a cut that fell inside one is
    /// moved back to its start, since masking finds only a whole secret.
    fn without_cut_secrets(&self, text: &str) -> String {
        /// The start of a key, such as `sk-proj-`, is no secret, and pages quote it.
        const PUBLIC_BYTES: usize = 8;
        let mut kept = String::with_capacity(text.len());
        for piece in text.split_inclusive('…') {
            let before = piece.strip_suffix('…').unwrap_or_default();
            match self.vars.begun_secret(before.as_bytes()) {
                0..=PUBLIC_BYTES => kept.push_str(piece),
                begun => kept.extend([&before[..before.len() - begun], "…"]),
            }
        }
        kept
    }

    /// Waits for the page and takes a new snapshot. Returns the previous snapshot.
    async fn take_snapshot(&mut self, after: After) -> BrowserResult<Snapshot> {
        let mut attempts = 1;
        loop {
            self.browser.settle(after).await?;
            match Snapshot::take(&self.browser, &mut self.kept.references).await {
                Err(BrowserError::Protocol(_)) if attempts < READ_ATTEMPTS => attempts += 1,
                taken => return Ok(std::mem::replace(&mut self.kept.seen, taken?)),
            }
        }
    }

    /// Says what was `done`, and how the page changed.
    async fn report(&mut self, done: &str) -> BrowserResult<String> {
        match self.take_snapshot(After::Input).await {
            Ok(earlier) => Ok(format!("{done}\n{}", self.kept.seen.changes_since(&earlier))),
            Err(dialog @ BrowserError::Dialog(_)) => Ok(format!("{done}\nNow {dialog}.")),
            Err(error) => Err(BrowserError::Unable(format!("{done} But {error}"))),
        }
    }

    /// Shows the page that a navigation leads to.
    async fn show_page(&mut self) -> BrowserResult<String> {
        match self.snapshot(false).await {
            Err(dialog @ BrowserError::Dialog(_)) => Ok(format!("Now {dialog}.")),
            shown => shown,
        }
    }

    pub(super) async fn snapshot(&mut self, is_full: bool) -> BrowserResult<String> {
        self.take_snapshot(After::Loading).await?;
        Ok(self.kept.seen.render(is_full))
    }

    pub(super) async fn navigate(&mut self, url: &Url) -> BrowserResult<String> {
        let browser = Arc::clone(&self.browser);
        self.free_tab().await?;
        browser.state.send_modify(|state| state.connection_failure = None);
        let session = browser.tab()?.session;
        let going = browser.send_untimed(&session, "Page.navigate", json!({ "url": url.as_str() }));
        let reply = match timeout(TIMEOUT, going).await {
            Ok(Err(BrowserError::Dialog(_))) => Value::Null,
            Ok(reply) => reply?,
            Err(_) => return Err(browser.stop_loading().await),
        };
        let cause = match text(&reply["errorText"]) {
            "" => return self.show_page().await,
            _ if reply["isDownload"] == true => "it is a download, and the browser saves no files".to_owned(),
            code @ ("net::ERR_SOCKS_CONNECTION_FAILED" | "net::ERR_ACCESS_DENIED") => {
                browser.state.borrow().connection_failure.clone().unwrap_or_else(|| code.to_owned())
            }
            "net::ERR_HTTP_RESPONSE_CODE_FAILURE" => format!("its server answered {}", browser.tab()?.status),
            code => code.to_owned(),
        };
        Err(BrowserError::NotLoaded(cause))
    }

    /// Makes sure that the current tab can navigate, so that a page cannot trap the model with endless
    /// dialogs.
    async fn free_tab(&self) -> BrowserResult<()> {
        let browser = &self.browser;
        if browser.state.borrow().blocker().is_none() {
            return Ok(());
        }
        // A tab shares its process with the tabs that it has opened, so they are stuck too.
        let tabs = browser.state.borrow().tabs.clone();
        for tab in &tabs {
            browser.close_tab(tab).await?;
            browser.note("the last page was stuck, so this is a new tab without its history");
        }
        browser.open_tab().await
    }

    pub(super) async fn back(&mut self) -> BrowserResult<String> {
        let browser = Arc::clone(&self.browser);
        let tab = self.browser.tab()?;
        let history = browser.send(&tab.session, "Page.getNavigationHistory", json!({})).await?;
        let index = history["currentIndex"].as_u64().and_then(|index| index.checked_sub(1));
        let earlier = index.map(|index| &history["entries"][index as usize]);
        let has_other_tabs = browser.state.borrow().tabs.len() > 1;
        match earlier.filter(|entry| entry["url"] != "about:blank") {
            Some(entry) => {
                // The page could come from the cache, which the request filter does not see.
                browser.filter.guard().admit(text(&entry["url"]))?;
                let params = json!({ "entryId": entry["id"] });
                browser.send(&tab.session, "Page.navigateToHistoryEntry", params).await?;
            }
            None if has_other_tabs => browser.close_tab(&tab).await?,
            None => {
                return Err(BrowserError::Unable("there is no earlier page; use browser_navigate".into()));
            }
        }
        self.show_page().await
    }

    pub(super) async fn click(&mut self, reference: &str) -> BrowserResult<String> {
        let (number, frame) = self.find(reference)?;
        Element { browser: &self.browser, frame: &frame, number }.click().await?;
        self.report(&format!("Clicked @e{number}.")).await
    }

    pub(super) async fn fill(&mut self, reference: &str, text: &str) -> BrowserResult<String> {
        let (number, frame) = self.find(reference)?;
        let shortfall = Element { browser: &self.browser, frame: &frame, number }.fill(text).await?;
        let done = match shortfall {
            Some((kept, given)) => {
                format!("Typed into @e{number}, but it kept only {kept} of the {given} characters.")
            }
            None => format!("Filled @e{number}."),
        };
        self.report(&done).await
    }

    /// Looks up a reference. Input goes to the current tab, which may have changed since the last snapshot.
    fn find(&self, reference: &str) -> BrowserResult<(u32, Arc<Frame>)> {
        let (number, frame) = self.kept.references.find(reference)?;
        let tab = self.browser.tab()?;
        let is_current = self.kept.seen.frames.first().is_some_and(|main| main.id == tab.id);
        if is_current { Ok((number, frame)) } else { Err(BrowserError::Stale(number)) }
    }

    pub(super) async fn press(&mut self, key: &str) -> BrowserResult<String> {
        input::press(&self.browser, &key.parse()?).await?;
        let before = self.kept.seen.focus;
        let report = self.report(&format!("Pressed {key}.")).await?;
        Ok(match self.kept.seen.focus {
            Some(focus) if before != Some(focus) => format!("{report}\nThe focus is on @e{focus}."),
            _ => report,
        })
    }

    pub(super) async fn scroll(&mut self, direction: Direction) -> BrowserResult<String> {
        let frames = self.read_silently().await?.frames;
        let done = input::scroll(&self.browser, &frames, direction).await?;
        self.report(&done).await
    }

    /// Reads the page for a tool that does not show it, so that the next report misses nothing.
    async fn read_silently(&mut self) -> BrowserResult<Snapshot> {
        self.browser.settle(After::Loading).await?;
        Snapshot::take(&self.browser, &mut self.kept.references).await
    }

    pub(super) async fn images(&mut self) -> BrowserResult<String> {
        let frames = self.read_silently().await?.frames;
        picture::images(&self.browser, &frames).await
    }

    /// Returns a caption and a screenshot. With labels, the caption is the snapshot that explains them.
    pub(super) async fn screenshot(&mut self, is_labelled: bool) -> BrowserResult<(String, Screenshot)> {
        let (caption, labelled) = if is_labelled {
            (self.snapshot(false).await?, self.kept.seen.frames.clone())
        } else {
            (self.read_silently().await?.heading, Vec::new())
        };
        Ok((caption, picture::screenshot(&self.browser, &labelled).await?))
    }

    pub(super) async fn console(&self, expression: Option<&str>, clears: bool) -> BrowserResult<String> {
        let shown = match expression {
            Some(expression) => console::evaluate(&self.browser, expression).await?,
            None => self.browser.state.borrow().console.render(&self.vars),
        };
        if clears {
            self.browser.state.send_modify(|state| state.console = console::Console::default());
        }
        Ok(shown)
    }

    pub(super) async fn answer(
        &mut self,
        reply: DialogAction,
        text: Option<&str>,
        id: Option<&str>,
    ) -> BrowserResult<String> {
        let open = self.browser.state.borrow().dialogs.clone();
        let Some(dialog) = open.iter().find(|dialog| id.is_none_or(|id| id == dialog.id)) else {
            let other =
                open.front().map(|dialog| format!("no open dialog has that id; there is {}", dialog.label));
            return Err(BrowserError::Unable(other.unwrap_or_else(|| "no dialog is open".into())));
        };
        let accepts = reply == DialogAction::Accept;
        let params = json!({ "accept": accepts, "promptText": text.unwrap_or(&dialog.default_text) });
        self.browser.cdp.call(&dialog.session, "Page.handleJavaScriptDialog", params).await?;
        self.browser.state.send_modify(|state| state.dialogs.retain(|other| other.id != dialog.id));
        self.report(if accepts { "Accepted the dialog." } else { "Dismissed the dialog." }).await
    }

    /// Sends a command as it is: to `target`, or else to the browser or the current tab, as its domain says.
    pub(super) async fn raw(
        &self,
        method: &str,
        params: Value,
        target: Option<&str>,
        limit: Duration,
    ) -> BrowserResult<String> {
        let session = match target {
            Some(id) => self.browser.state.borrow().sessions.get(id).cloned().ok_or_else(|| {
                let why =
                    "is no tab, worker or cross-site frame of this session; Target.getTargets lists them";
                BrowserError::Unable(format!("{:?} {why}", excerpt(id)))
            })?,
            None if BROWSER_DOMAINS.iter().any(|domain| method.starts_with(domain)) => BROWSER.to_owned(),
            None => self.browser.tab()?.session,
        };
        let late =
            || BrowserError::Unable(format!("no reply came in {limit:?}; the command may still take effect"));
        let reply = timeout(limit, self.browser.cdp.call(&session, method, params)).await;
        Ok(reply.map_err(|_| late())??.to_string())
    }
}
