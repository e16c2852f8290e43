//! A page's console: what it has logged, and expressions to evaluate.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::cdp::text;
use super::chrome::{Browser, TIMEOUT};
use super::error::{BrowserError, BrowserResult};
use crate::engine::ext::Vars;

const MAX_MESSAGES: usize = 200;
const MAX_MESSAGE: usize = 1000;

/// More of a message is kept than is shown, so that a secret which the cut would split can be masked first.
const MAX_KEPT: usize = 8000;

/// Milliseconds after which an expression is stopped, so that a loop does not cost the page.
const MAX_RUN: u32 = 10_000;

/// The latest messages.
#[derive(Default)]
pub(super) struct Console {
    messages: VecDeque<String>,
    dropped: usize,
}

impl Console {
    pub(super) fn add(&mut self, level: &str, message: &str) {
        if self.messages.len() == MAX_MESSAGES {
            self.messages.pop_front();
            self.dropped += 1;
        }
        self.messages.push_back(format!("{level}: {}", &message[..message.floor_char_boundary(MAX_KEPT)]));
    }

    pub(super) fn render(&self, vars: &Vars) -> String {
        if self.messages.is_empty() {
            return "The console is empty.".into();
        }
        let dropped =
            (self.dropped > 0).then(|| format!("[{} earlier messages were not kept]", self.dropped));
        let shown = |mut message: String| {
            vars.mask(&mut message);
            let start = message.find(": ").map_or(0, |level| level + 2);
            match message.split_at(message.floor_char_boundary(start + MAX_MESSAGE)) {
                (_, "") => message,
                (shown, _) => format!("{shown}…"),
            }
        };
        dropped.into_iter().chain(self.messages.iter().cloned().map(shown)).collect::<Vec<_>>().join("\n")
    }
}

/// Formats the arguments of a call such as `console.log`.
pub(super) fn logged(call: &Value) -> String {
    call["args"].as_array().into_iter().flatten().map(describe).collect::<Vec<_>>().join(" ")
}

pub(super) fn thrown(details: &Value) -> String {
    details.get("exception").map_or_else(|| text(&details["text"]).to_owned(), describe)
}

/// Describes a JavaScript value from the browser's preview of it.
fn describe(object: &Value) -> String {
    if let Some(entries) = object["preview"]["entries"].as_array() {
        let show = |entry: &Value| {
            let parts = ["key", "value"].into_iter().filter_map(|part| entry[part]["description"].as_str());
            parts.collect::<Vec<_>>().join(" => ")
        };
        let entries = entries.iter().map(show).collect::<Vec<_>>().join(", ");
        return format!("{} {{{entries}}}", text(&object["description"]));
    }
    let preview = object["preview"]["properties"].as_array();
    match (object.get("value"), preview.filter(|_| !matches!(text(&object["subtype"]), "error" | "node"))) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(value), _) => value.to_string(),
        (None, Some(fields)) => {
            let show = |field: &Value| format!("{}: {}", text(&field["name"]), text(&field["value"]));
            format!("{{{}}}", fields.iter().map(show).collect::<Vec<_>>().join(", "))
        }
        (None, None) => object["description"].as_str().unwrap_or("undefined").to_owned(),
    }
}

/// Evaluates `expression` among the page's own scripts. Plain data comes back as JSON.
pub(super) async fn evaluate(browser: &Browser, expression: &str) -> BrowserResult<String> {
    let session = browser.tab()?.session;
    // The console's own mode allows `await`, but does not wait for a promise that the expression returns.
    let params =
        json!({ "expression": expression, "replMode": true, "awaitPromise": true, "timeout": MAX_RUN });
    let settled = async {
        let reply = browser.send_untimed(&session, "Runtime.evaluate", params).await?;
        if reply["result"]["subtype"] != "promise" || reply.get("exceptionDetails").is_some() {
            return Ok::<_, BrowserError>(reply);
        }
        let promise = json!({ "promiseObjectId": reply["result"]["objectId"] });
        browser.send_untimed(&session, "Runtime.awaitPromise", promise).await
    };
    let reply = timeout(TIMEOUT, settled).await;
    let late = || format!("the expression gave no value in {} seconds, and may still run", TIMEOUT.as_secs());
    let reply = reply.map_err(|_| BrowserError::Unable(late()))??;
    if let Some(details) = reply.get("exceptionDetails") {
        return Err(BrowserError::Unable(format!("the expression threw {}", thrown(details))));
    }
    let object = &reply["result"];
    if object["type"] == "object" && !matches!(text(&object["subtype"]), "null" | "error") {
        let copy = json!({
            "objectId": object["objectId"],
            "functionDeclaration": include_str!("page/value.js"),
            "returnByValue": true,
        });
        // An object that is too large, or whose getter throws, cannot be copied.
        let copy = browser.send(&session, "Runtime.callFunctionOn", copy).await.ok();
        if let Some(copy) = copy.filter(|copy| copy.get("exceptionDetails").is_none()) {
            return Ok(copy["result"]["value"].to_string());
        }
    }
    Ok(object.get("value").map_or_else(|| describe(object), Value::to_string))
}
