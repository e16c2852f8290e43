//! Runs our scripts in a frame, in a world of their own that the page's scripts cannot reach.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chrome::Browser;
use super::console::thrown;
use super::error::{BrowserError, BrowserResult};
use super::state::Tab;

/// Sets the scripts up once in each document, and calls one of their functions. All that varies is
/// passed as an argument.
const ENTRY: &str = concat!(
    "function (name, ...values) { globalThis.toolrack ??= (() => {\n",
    include_str!("page/elements.js"),
    include_str!("page/text.js"),
    include_str!("page/outline.js"),
    include_str!("page/actions.js"),
    "return { outline, element, hostAt, adopt, quiet, aim, through, prepare, shortfall, scroll, images, label };",
    "})(); return globalThis.toolrack[name](...values); }",
);

pub(super) struct Frame {
    pub(super) id: String,
    session: String,
    /// The parent frame, and the reference in that frame of the element that holds this one.
    pub(super) owner: Option<(Arc<Frame>, u32)>,
}

impl Frame {
    pub(super) fn main(tab: &Tab) -> Arc<Self> {
        Arc::new(Self { id: tab.id.clone(), session: tab.session.clone(), owner: None })
    }

    /// Returns the frame inside this frame's element `reference`.
    pub(super) async fn child(self: &Arc<Self>, browser: &Browser, reference: u32) -> BrowserResult<Self> {
        let node = self.describe(browser, "element", json!([reference])).await?;
        let id = node["frameId"].as_str().ok_or(BrowserError::Stale(reference))?;
        let session = browser.state.borrow().sessions.get(id).unwrap_or(&self.session).clone();
        Ok(Self { id: id.to_owned(), session, owner: Some((Arc::clone(self), reference)) })
    }

    /// Calls `function` with the array `values`, and reads its result.
    pub(super) async fn run<T: DeserializeOwned>(
        &self,
        browser: &Browser,
        function: &str,
        values: Value,
    ) -> BrowserResult<T> {
        let mut result = self.call(browser, function, arguments(values), true).await?;
        serde_json::from_value(result["value"].take())
            .map_err(|cause| BrowserError::Protocol(cause.to_string()))
    }

    /// Gives our scripts the closed shadow root of the element that `hostAt` returns. Returns whether there
    /// was one.
    pub(super) async fn open_shadow(&self, browser: &Browser, index: usize) -> BrowserResult<bool> {
        let host = self.describe(browser, "hostAt", json!([index])).await?;
        let root = &host["shadowRoots"][0];
        if root["shadowRootType"] != "closed" {
            return Ok(false);
        }
        let world = self.world(browser).await?;
        let node = json!({ "backendNodeId": root["backendNodeId"], "executionContextId": world });
        let root = browser.send(&self.session, "DOM.resolveNode", node).await?;
        self.call(browser, "adopt", vec![json!({ "objectId": root["object"]["objectId"] })], true).await?;
        Ok(true)
    }

    /// What the browser knows of the element that `function` returns.
    async fn describe(&self, browser: &Browser, function: &str, values: Value) -> BrowserResult<Value> {
        let element = self.call(browser, function, arguments(values), false).await?;
        let handle = json!({ "objectId": element["objectId"] });
        let described = browser.send(&self.session, "DOM.describeNode", handle.clone()).await;
        browser.cdp.post(&self.session, "Runtime.releaseObject", handle);
        Ok(described?["node"].take())
    }

    /// Returns the id of our scripts' isolated world. One document always gives the same id.
    async fn world(&self, browser: &Browser) -> BrowserResult<Value> {
        let params = json!({ "frameId": self.id, "worldName": "toolrack" });
        let mut world = browser.send(&self.session, "Page.createIsolatedWorld", params).await?;
        Ok(world["executionContextId"].take())
    }

    async fn call(
        &self,
        browser: &Browser,
        function: &str,
        mut arguments: Vec<Value>,
        by_value: bool,
    ) -> BrowserResult<Value> {
        arguments.insert(0, json!({ "value": function }));
        let world = self.world(browser).await?;
        let params = json!({
            "functionDeclaration": ENTRY,
            "executionContextId": world,
            "arguments": arguments,
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        let mut reply = browser.send(&self.session, "Runtime.callFunctionOn", params).await?;
        match reply.get("exceptionDetails") {
            Some(details) => Err(BrowserError::Protocol(thrown(details))),
            None => Ok(reply["result"].take()),
        }
    }
}

fn arguments(values: Value) -> Vec<Value> {
    values.as_array().into_iter().flatten().map(|value| json!({ "value": value })).collect()
}
