//! Screenshots, and the images in a page.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::cdp::text;
use super::chrome::Browser;
use super::error::{BrowserError, BrowserResult};
use super::frame::Frame;
use super::state::VIEWPORT;

/// Providers refuse an image with a side over 8,000 pixels.
const MAX_SIDE: f64 = 7900.0;

/// Bytes of an image once it is in Base64.
const MAX_ENCODED: usize = 4_000_000;

/// The formats to try until one is small enough: type, quality and scale.
const ENCODINGS: [(&str, u8, f64); 4] =
    [("png", 100, 1.0), ("jpeg", 80, 1.0), ("jpeg", 50, 0.6), ("jpeg", 30, 0.3)];

pub(super) struct Screenshot {
    pub(super) mime_type: String,
    pub(super) bytes: Vec<u8>,
}

/// Captures the whole page, or as much as fits from the scroll position. References are drawn in the
/// `labelled` frames.
pub(super) async fn screenshot(browser: &Browser, labelled: &[Arc<Frame>]) -> BrowserResult<Screenshot> {
    label(browser, labelled, true).await;
    let screenshot = capture(browser).await;
    label(browser, labelled, false).await;
    screenshot
}

async fn label(browser: &Browser, frames: &[Arc<Frame>], is_shown: bool) {
    for frame in frames {
        // A frame that has gone needs no labels.
        frame.run::<()>(browser, "label", json!([is_shown])).await.ok();
    }
}

async fn capture(browser: &Browser) -> BrowserResult<Screenshot> {
    let session = browser.tab()?.session;
    browser.send(&session, "Page.bringToFront", json!({})).await?;
    let metrics = browser.send(&session, "Page.getLayoutMetrics", json!({})).await?;
    let number = |value: &Value| value.as_f64().unwrap_or_default();
    let full_width = number(&metrics["cssContentSize"]["width"]);
    let full_height = number(&metrics["cssContentSize"]["height"]);
    let width = full_width.clamp(1.0, MAX_SIDE);
    let height = full_height.clamp(1.0, MAX_SIDE);
    let top = number(&metrics["cssLayoutViewport"]["pageY"]).min(full_height - height).max(0.0);
    if width < full_width || height < full_height {
        browser.note(format!(
            "the page is {full_width}x{full_height} px, and this is {width}x{height} from {top} down; scroll for more"
        ));
    }

    for (format, quality, scale) in ENCODINGS {
        let params = json!({
            "format": format,
            "quality": quality,
            "clip": { "x": 0, "y": top, "width": width, "height": height, "scale": scale },
            "captureBeyondViewport": width > f64::from(VIEWPORT.0) || height > f64::from(VIEWPORT.1),
        });
        let reply = browser.send(&session, "Page.captureScreenshot", params).await?;
        let data = text(&reply["data"]);
        if data.len() <= MAX_ENCODED {
            let bytes =
                BASE64_STANDARD.decode(data).map_err(|cause| BrowserError::Protocol(cause.to_string()))?;
            return Ok(Screenshot { mime_type: format!("image/{format}"), bytes });
        }
    }
    Err(BrowserError::Unable("no screenshot of this page fits in 4 MB; use browser_snapshot".into()))
}

/// Returns a line for each image in `frames`.
pub(super) async fn images(browser: &Browser, frames: &[Arc<Frame>]) -> BrowserResult<String> {
    let mut lines = Vec::new();
    for frame in frames {
        lines.extend(frame.run::<Vec<String>>(browser, "images", json!([])).await?);
    }
    Ok(if lines.is_empty() { "The page has no images.".into() } else { lines.join("\n") })
}
