//! The mouse and the keyboard. A page gets the same events as from a person.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chrome::Browser;
use super::error::{BrowserError, BrowserResult};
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

/// What a function of `actions.js` returns for an element.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer<T> {
    Ok(T),
    Stale,
    Hidden,
    Disabled,
    Covered(String),
    /// The reason for a refusal, worded to follow the element's reference.
    Unfit(String),
}

/// What is left to do once a field has the focus.
#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Field {
    Empty,
    /// The field's old text is selected.
    Filled,
    /// The field takes no keys, so the script has already set its value.
    Set,
}

/// An element that a snapshot has shown.
pub(super) struct Element<'a> {
    pub(super) browser: &'a Browser,
    pub(super) frame: &'a Frame,
    pub(super) number: u32,
}

impl Element<'_> {
    async fn run<T: DeserializeOwned>(
        &self,
        frame: &Frame,
        function: &str,
        values: Value,
    ) -> BrowserResult<T> {
        let why = match frame.run(self.browser, function, values).await {
            Ok(Answer::Ok(value)) => return Ok(value),
            Ok(Answer::Stale) | Err(BrowserError::Protocol(_)) => {
                return Err(BrowserError::Stale(self.number));
            }
            Ok(Answer::Hidden) => "is hidden; open what holds it first".to_owned(),
            Ok(Answer::Disabled) => "is disabled; the page may want something else first".to_owned(),
            Ok(Answer::Covered(cover)) => format!("is covered by {cover}; close that first"),
            Ok(Answer::Unfit(why)) => why,
            Err(error) => return Err(error),
        };
        Err(BrowserError::Unable(format!("@e{} {why}", self.number)))
    }

    /// Scrolls to the element, and finds a point of the tab at which a click would reach it.
    async fn aim(&self, is_click: bool) -> BrowserResult<(f64, f64)> {
        let mut point: (f64, f64) = self.run(self.frame, "aim", json!([self.number, is_click])).await?;
        let mut frame = self.frame;
        while let Some((outer, holder)) = &frame.owner {
            point = self.run(outer, "through", json!([holder, point])).await?;
            frame = outer;
        }
        Ok(point)
    }

    pub(super) async fn click(&self) -> BrowserResult<()> {
        let (x, y) = self.aim(true).await?;
        let steps = [("mouseMoved", "none", 0), ("mousePressed", "left", 1), ("mouseReleased", "left", 0)];
        let events = steps.map(|(kind, button, held)| {
            json!({ "type": kind, "x": x, "y": y, "button": button, "buttons": held, "clickCount": 1 })
        });
        dispatch(self.browser, "Input.dispatchMouseEvent", events.into()).await
    }

    /// Replaces the element's text, or chooses among its options. If the element then holds fewer characters
    /// than it was given, this returns both counts.
    pub(super) async fn fill(&self, text: &str) -> BrowserResult<Option<(usize, usize)>> {
        self.aim(false).await?;
        match self.run(self.frame, "prepare", json!([self.number, text])).await? {
            Field::Set => return Ok(None),
            Field::Filled => press(self.browser, &"Backspace".parse()?).await?,
            Field::Empty => {}
        }
        // As keys, a newline would submit the form and a tab would leave the field.
        if text.chars().count() > MAX_KEYSTROKES || text.contains(char::is_control) {
            dispatch(self.browser, "Input.insertText", vec![json!({ "text": text })]).await?;
        } else {
            let events: Vec<_> = text.chars().flat_map(|character| Key::of(character).events()).collect();
            dispatch(self.browser, "Input.dispatchKeyEvent", events).await?;
        }
        if let Some(BrowserError::Dialog(dialog)) = self.browser.state.borrow().blocker() {
            return Err(BrowserError::Unable(format!(
                "typing may be incomplete, since {dialog} opened; answer it with browser_dialog"
            )));
        }
        // The last key may have made the page navigate, which the report then shows.
        Ok(self.frame.run(self.browser, "shortfall", json!([self.number, text])).await.unwrap_or(None))
    }
}

pub(super) async fn press(browser: &Browser, key: &Key) -> BrowserResult<()> {
    dispatch(browser, "Input.dispatchKeyEvent", key.events().into()).await
}

/// An event that opens a dialog or closes the tab gets no reply, and has had its effect all the same.
async fn dispatch(browser: &Browser, method: &str, events: Vec<Value>) -> BrowserResult<()> {
    let session = browser.tab()?.session;
    if let Some(blocker) = browser.state.borrow().blocker() {
        return Err(blocker);
    }
    for event in events {
        match browser.send(&session, method, event).await {
            Err(BrowserError::Dialog(_)) => break,
            Err(BrowserError::Protocol(_)) if browser.tab()?.session != session => break,
            sent => drop(sent?),
        }
    }
    Ok(())
}

/// Scrolls the page, or else its largest scrollable part, and describes the new position.
pub(super) async fn scroll(
    browser: &Browser,
    frames: &[Arc<Frame>],
    direction: Direction,
) -> BrowserResult<String> {
    let (sign, word, end) =
        if direction == Direction::Up { (-1, "up", "top") } else { (1, "down", "bottom") };
    for frame in frames {
        match frame.run::<Option<(u64, u64)>>(browser, "scroll", json!([sign])).await {
            Ok(Some((at, most))) => return Ok(format!("Scrolled {word}, to {at} of {most} px.")),
            Ok(None) | Err(BrowserError::Protocol(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(format!("Did not scroll: this is the {end}."))
}
