//! The mouse and the keyboard. A page gets the same events as from a person.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chrome::Browser;
use super::fault::{Attempt, Fault};
use super::frame::Frame;
use super::keys::Key;

/// A longer text is inserted at once, as if pasted.
const MAX_KEYSTROKES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    Up,
    Down,
}

/// What a function of `actions.js` says of an element.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<T> {
    Ok(T),
    Stale,
    Hidden,
    Disabled,
    Covered(String),
    /// Why not, in words that follow the reference.
    Unfit(String),
}

/// What is left to do once a field has the focus.
#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Field {
    Empty,
    /// Its old text is selected.
    Filled,
    /// Nothing: it takes no keys, so the script has set it.
    Set,
}

/// An element that a snapshot has shown.
pub(super) struct Element<'a> {
    pub(super) browser: &'a Browser,
    pub(super) frame: &'a Frame,
    pub(super) number: u32,
}

impl Element<'_> {
    async fn run<T: DeserializeOwned>(&self, frame: &Frame, function: &str, values: Value) -> Attempt<T> {
        let why = match frame.run(self.browser, function, values).await {
            Ok(Answer::Ok(value)) => return Ok(value),
            Ok(Answer::Stale) | Err(Fault::Protocol(_)) => return Err(Fault::Stale(self.number)),
            Ok(Answer::Hidden) => "is hidden; open what holds it first".to_owned(),
            Ok(Answer::Disabled) => "is disabled; the page may want something else first".to_owned(),
            Ok(Answer::Covered(cover)) => format!("is covered by {cover}; close that first"),
            Ok(Answer::Unfit(why)) => why,
            Err(fault) => return Err(fault),
        };
        Err(Fault::Unfit(format!("@e{} {why}", self.number)))
    }

    /// Scrolls to it, and finds a point of the tab at which a click would reach it.
    async fn aim(&self, is_click: bool) -> Attempt<(f64, f64)> {
        let mut point: (f64, f64) = self.run(self.frame, "aim", json!([self.number, is_click])).await?;
        let mut frame = self.frame;
        while let Some((outer, holder)) = &frame.owner {
            point = self.run(outer, "through", json!([holder, point])).await?;
            frame = outer;
        }
        Ok(point)
    }

    pub(super) async fn click(&self) -> Attempt<()> {
        let (x, y) = self.aim(true).await?;
        let steps = [("mouseMoved", "none", 0), ("mousePressed", "left", 1), ("mouseReleased", "left", 0)];
        let events = steps.map(|(kind, button, held)| {
            json!({ "type": kind, "x": x, "y": y, "button": button, "buttons": held, "clickCount": 1 })
        });
        dispatch(self.browser, "Input.dispatchMouseEvent", events).await
    }

    /// Replaces its text, or chooses among its options. If it then holds fewer characters than it was
    /// given, returns both counts.
    pub(super) async fn fill(&self, text: &str) -> Attempt<Option<(usize, usize)>> {
        self.aim(false).await?;
        match self.run(self.frame, "prepare", json!([self.number, text])).await? {
            Field::Set => return Ok(None),
            Field::Filled => press(self.browser, &"Backspace".parse()?).await?,
            Field::Empty => {}
        }
        // As keys, a newline would submit the form and a tab would leave the field.
        let typed = if text.chars().count() > MAX_KEYSTROKES || text.contains(char::is_control) {
            dispatch(self.browser, "Input.insertText", [json!({ "text": text })]).await
        } else {
            let events: Vec<_> = text.chars().flat_map(|character| Key::of(character).events()).collect();
            dispatch(self.browser, "Input.dispatchKeyEvent", events).await
        };
        typed?;
        if let Some(Fault::Dialog(dialog)) = self.browser.state.borrow().obstacle() {
            return Err(Fault::Unfit(format!(
                "typing may be incomplete, since {dialog} opened; answer it with browser_dialog"
            )));
        }
        // The page may have moved on with the last key, which the report then tells.
        Ok(self.frame.run(self.browser, "shortfall", json!([self.number, text])).await.unwrap_or(None))
    }
}

pub(super) async fn press(browser: &Browser, key: &Key) -> Attempt<()> {
    dispatch(browser, "Input.dispatchKeyEvent", key.events()).await
}

/// An event that opens a dialog or closes the tab gets no reply, and has had its effect all the same.
async fn dispatch(browser: &Browser, method: &str, events: impl IntoIterator<Item = Value>) -> Attempt<()> {
    let session = browser.tab()?.session;
    if let Some(obstacle) = browser.state.borrow().obstacle() {
        return Err(obstacle);
    }
    for event in events {
        match browser.ask(&session, method, event).await {
            Err(Fault::Dialog(_)) => break,
            Err(Fault::Protocol(_)) if browser.tab()?.session != session => break,
            sent => drop(sent?),
        }
    }
    Ok(())
}

/// Scrolls the page, or else the largest part of it that can move, and says how far it is then.
pub(super) async fn scroll(
    browser: &Browser,
    frames: &[Arc<Frame>],
    direction: Direction,
) -> Attempt<String> {
    let (sign, word, end) =
        if direction == Direction::Up { (-1, "up", "top") } else { (1, "down", "bottom") };
    for frame in frames {
        match frame.run::<Option<(u64, u64)>>(browser, "scroll", json!([sign])).await {
            Ok(Some((at, most))) => return Ok(format!("Scrolled {word}, to {at} of {most} px.")),
            Ok(None) | Err(Fault::Protocol(_)) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(format!("Did not scroll: this is the {end}."))
}
