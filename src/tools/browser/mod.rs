//! The `browser` toolset, which drives Chromium over the DevTools protocol.
//!
//! This file is the tools' interface, and [`call`] does what each tool asks. A session keeps one browser
//! between calls. The model reads a page as an outline with references, and after an action gets only what
//! changed, since whole pages would fill its context. Every request of a page passes the address guard
//! ([`filter`]).

mod call;
mod cdp;
mod chrome;
mod console;
mod error;
mod filter;
mod frame;
mod input;
mod keys;
mod picture;
mod snapshot;
mod source;
mod state;

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use self::call::{BrowserCall, DialogAction};
use self::error::BrowserError;
use self::input::Direction;
use self::source::BrowserSettings;
use crate::agent::Model;
use crate::tools::net::Guard;
use crate::tools::non_blank;
use crate::tools::vision::{self, VisionSettings};
use crate::{Context, Error, Output, Result, Settings, Verdict, tool};

/// Open a URL in the browser and get its snapshot. Call this before the other browser tools.
#[tool(stateful, untrusted, check = has_browser, assess = assess_url)]
pub(crate) async fn browser_navigate(
    url: &str,
    settings: Settings<BrowserSettings>,
    ctx: &Context,
) -> Result<String> {
    let url = Guard::of(ctx).admit(url).map_err(BrowserError::Refused)?;
    let mut call = BrowserCall::open(settings.source(ctx)?, ctx).await?;
    let result = call.navigate(&url).await;
    call.finish(result)
}

/// Read the page as a tree, with references such as @e5 to click or type in.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_snapshot(
    /// Keep long text whole.
    #[arg(default = false)]
    full: bool,
    ctx: &Context,
) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.snapshot(full).await).await
}

/// Click an element, and get what changed.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_click(
    /// Such as @e5.
    r#ref: &str,
    ctx: &Context,
) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.click(r#ref).await).await
}

/// Replace a field's text, or choose a select box's option.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_type(
    /// Such as @e5.
    r#ref: &str,
    text: &str,
    ctx: &Context,
) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.fill(r#ref, text).await).await
}

/// Scroll the page, as to load more of it.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_scroll(direction: Direction, ctx: &Context) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.scroll(direction).await).await
}

/// Go back a page, or close a new tab.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_back(ctx: &Context) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.back().await).await
}

/// Press a key in the page.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_press(
    /// Such as Enter, ArrowDown or Control+a.
    key: &str,
    ctx: &Context,
) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.press(key).await).await
}

/// List the page's images: URL, size and alt text.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_get_images(ctx: &Context) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.images().await).await
}

/// See a screenshot of the page.
#[tool(stateful, untrusted, check = can_see, lint = vision::lint)]
pub(crate) async fn browser_vision(
    /// What to look for.
    question: &str,
    /// Draw the references on it.
    #[arg(default = false)]
    annotate: bool,
    settings: Settings<VisionSettings>,
    ctx: &Context,
) -> Result<Output> {
    let mut call = BrowserCall::resume(ctx).await?;
    match call.screenshot(annotate).await {
        Ok((caption, image)) => {
            let text = call.finish(Ok(format!("Question: {question}\nScreenshot of {caption}")))?;
            let shown = Output::text(text).with_image(image.mime_type, image.bytes);
            vision::answer(shown, question, second_model(&settings, ctx)?.as_ref(), ctx).await
        }
        Err(error) => call.finish(Err(error)).map(Output::text),
    }
}

/// Read the page's console messages and errors, or evaluate JavaScript in it.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_console(
    /// Empty the console afterwards.
    #[arg(default = false)]
    clear: bool,
    expression: Option<String>,
    ctx: &Context,
) -> Result<String> {
    BrowserCall::run(ctx, async |call| call.console(non_blank(&expression), clear).await).await
}

/// Send a raw DevTools protocol command, by default to the current tab.
#[tool(stateful, untrusted, approval = ask, timeout = "310s", check = has_browser, assess = assess_command)]
pub(crate) async fn browser_cdp(
    method: &str,
    params: Option<Map<String, Value>>,
    target_id: Option<String>,
    /// A cross-site frame.
    frame_id: Option<String>,
    /// Seconds.
    #[arg(default = 30.0, min = 1, max = 300)]
    timeout: f64,
    ctx: &Context,
) -> Result<String> {
    let target = non_blank(&frame_id).or(non_blank(&target_id));
    let params = params.unwrap_or_default().into();
    let timeout = Duration::try_from_secs_f64(timeout)?;
    BrowserCall::run(ctx, async |call| call.raw(method, params, target, timeout).await).await
}

/// Answer the page's alert, confirm or prompt.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_dialog(
    action: DialogAction,
    prompt_text: Option<String>,
    dialog_id: Option<String>,
    ctx: &Context,
) -> Result<String> {
    let id = non_blank(&dialog_id);
    BrowserCall::run(ctx, async |call| call.answer(action, prompt_text.as_deref(), id).await).await
}

fn can_see(ctx: &Context) -> Result<()> {
    has_browser(ctx)?;
    vision::verify(second_model(&*ctx.settings()?, ctx)?.as_ref(), ctx)
}

/// Returns the model in `browser_vision`'s own settings, or else the model of `vision_analyze`.
fn second_model(own: &VisionSettings, ctx: &Context) -> Result<Option<Model>> {
    if own.model.is_some() {
        return Ok(own.model.clone());
    }
    let shared = ctx.settings_of::<VisionSettings>(&sibling_name("vision_analyze", ctx))?.model.clone();
    // A variable that is unset withholds only the tool whose settings name it, and is left as written.
    match shared.as_ref().map(|model| Model::layered(Some(model), [], ctx.vars())) {
        Some(Err(why)) => Err(Error::new(format!("it uses the `model:` of vision_analyze, and {why}"))),
        _ => Ok(shared),
    }
}

/// All the browser tools use the settings of `browser_navigate`.
fn has_browser(ctx: &Context) -> Result<()> {
    ctx.settings_of::<BrowserSettings>(&sibling_name("browser_navigate", ctx))?.source(ctx).map(drop)
}

/// The name of another built-in tool, under whatever prefix the registry has.
fn sibling_name(name: &str, ctx: &Context) -> String {
    let prefix = ctx.tool_name().rsplit_once("browser_").map_or("", |(prefix, _)| prefix);
    format!("{prefix}{name}")
}

#[derive(Deserialize)]
struct Navigation {
    url: String,
}

fn assess_url(Navigation { url }: Navigation, ctx: &Context) -> Verdict {
    Guard::of(ctx).denial(&url).map_or_else(Verdict::allow, Verdict::deny)
}

#[derive(Deserialize)]
struct Command {
    method: String,
    #[serde(default)]
    params: Value,
}

/// The request filter sees no `file:` or `chrome:` URL, so the commands that could load one are judged here.
fn assess_command(Command { method, params }: Command, ctx: &Context) -> Verdict {
    let loads = matches!(&*method, "Page.navigate" | "Target.createTarget" | "Network.loadNetworkResource");
    let url = params["url"].as_str().filter(|url| loads && !["", "about:blank"].contains(url));
    match url.map(|url| Guard::of(ctx).admit(url)) {
        Some(Err(refusal)) => Verdict::deny(refusal.to_string()),
        _ => Verdict::allow(),
    }
}
