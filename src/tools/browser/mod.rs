//! The `browser` toolset. This file is the tools' interface; the modules below do the work.

mod chrome;
mod console;
mod fault;
mod frame;
mod gate;
mod input;
mod keys;
mod link;
mod picture;
mod snapshot;
mod source;
mod state;
mod visit;

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use self::fault::Fault;
use self::input::Direction;
use self::source::BrowserSettings;
use self::visit::{Reply, Visit};
use crate::agent::Model;
use crate::tools::net::{Guard, Refusal};
use crate::tools::vision::{self, SightSettings};
use crate::{Context, Error, Output, Result, Settings, Verdict, tool};

/// Open a URL in the browser and get its snapshot. Call this before the other browser tools.
#[tool(stateful, untrusted, check = has_browser, assess = assess_url)]
pub(crate) async fn browser_navigate(
    url: &str,
    settings: Settings<BrowserSettings>,
    ctx: &Context,
) -> Result<String> {
    let url = Guard::of(ctx).admit(url).map_err(Fault::Refused)?;
    let mut visit = Visit::open(settings.source(ctx)?, ctx).await?;
    let result = visit.navigate(&url).await;
    visit.conclude(result)
}

/// Read the page as a tree, with references such as @e5 to click or type in.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_snapshot(
    /// Keep long text whole.
    #[arg(default = false)]
    full: bool,
    ctx: &Context,
) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.snapshot(full).await;
    visit.conclude(result)
}

/// Click an element, and get what changed.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_click(
    /// Such as @e5.
    r#ref: &str,
    ctx: &Context,
) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.click(r#ref).await;
    visit.conclude(result)
}

/// Replace a field's text, or choose a select box's option.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_type(
    /// Such as @e5.
    r#ref: &str,
    text: &str,
    ctx: &Context,
) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.fill(r#ref, text).await;
    visit.conclude(result)
}

/// Scroll the page, as to load more of it.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_scroll(direction: Direction, ctx: &Context) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.scroll(direction).await;
    visit.conclude(result)
}

/// Go back a page, or close a new tab.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_back(ctx: &Context) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.back().await;
    visit.conclude(result)
}

/// Press a key in the page.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_press(
    /// Such as Enter, ArrowDown or Control+a.
    key: &str,
    ctx: &Context,
) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.press(key).await;
    visit.conclude(result)
}

/// List the page's images: URL, size and alt text.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_get_images(ctx: &Context) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.images().await;
    visit.conclude(result)
}

/// See a screenshot of the page.
#[tool(stateful, untrusted, check = can_see, lint = vision::lint)]
pub(crate) async fn browser_vision(
    /// What to look for.
    question: &str,
    /// Draw the references on it.
    #[arg(default = false)]
    annotate: bool,
    settings: Settings<SightSettings>,
    ctx: &Context,
) -> Result<Output> {
    let mut visit = Visit::resume(ctx).await?;
    match visit.screenshot(annotate).await {
        Ok((caption, image)) => {
            let text = visit.conclude(Ok(format!("Question: {question}\nScreenshot of {caption}")))?;
            let shown = Output::text(text).with_image(image.mime_type, image.bytes);
            vision::look(shown, question, second_model(&settings, ctx)?.as_ref(), ctx).await
        }
        Err(fault) => visit.conclude(Err(fault)).map(Output::text),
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
    let visit = Visit::resume(ctx).await?;
    let result = visit.console(given(expression.as_deref()), clear, ctx).await;
    visit.conclude(result)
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
    let target = given(frame_id.as_deref()).or(given(target_id.as_deref()));
    let (params, timeout) = (params.unwrap_or_default().into(), Duration::try_from_secs_f64(timeout)?);
    let visit = Visit::resume(ctx).await?;
    let result = visit.raw(method, params, target, timeout).await;
    visit.conclude(result)
}

/// Answer the page's alert, confirm or prompt.
#[tool(stateful, untrusted, check = has_browser)]
pub(crate) async fn browser_dialog(
    action: Reply,
    prompt_text: Option<String>,
    dialog_id: Option<String>,
    ctx: &Context,
) -> Result<String> {
    let mut visit = Visit::resume(ctx).await?;
    let result = visit.answer(action, prompt_text.as_deref(), given(dialog_id.as_deref())).await;
    visit.conclude(result)
}

/// Models send an empty text for a parameter that they mean to leave out.
fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.trim().is_empty())
}

fn can_see(ctx: &Context) -> Result<()> {
    has_browser(ctx)?;
    vision::verify(second_model(&*ctx.settings()?, ctx)?.as_ref(), ctx)
}

/// The model in `browser_vision`'s own settings, or else that of `vision_analyze`.
fn second_model(own: &SightSettings, ctx: &Context) -> Result<Option<Model>> {
    if own.model.is_some() {
        return Ok(own.model.clone());
    }
    let shared = ctx.settings_of::<SightSettings>(&peer("vision_analyze", ctx))?.model.clone();
    // A variable that is unset withholds only the tool whose settings name it, and is left as written.
    match shared.as_ref().map(|model| Model::layered(Some(model), [], ctx.vars())) {
        Some(Err(why)) => Err(Error::new(format!("it uses the `model:` of vision_analyze, and {why}"))),
        _ => Ok(shared),
    }
}

/// All twelve go by the settings of `browser_navigate`.
fn has_browser(ctx: &Context) -> Result<()> {
    ctx.settings_of::<BrowserSettings>(&peer("browser_navigate", ctx))?.source(ctx).map(drop)
}

/// The name of another built-in tool, under whatever prefix the registry has.
fn peer(name: &str, ctx: &Context) -> String {
    let prefix = ctx.tool_name().rsplit_once("browser_").map_or("", |(prefix, _)| prefix);
    format!("{prefix}{name}")
}

#[derive(Deserialize)]
struct Navigation {
    url: String,
}

fn assess_url(Navigation { url }: Navigation, ctx: &Context) -> Verdict {
    match Guard::of(ctx).admit(&url) {
        Ok(_) | Err(Refusal::Malformed(_)) => Verdict::allow(),
        Err(refusal) => Verdict::deny(refusal.to_string()),
    }
}

#[derive(Deserialize)]
struct Command {
    method: String,
    #[serde(default)]
    params: Value,
}

/// The gate sees no `file:` or `chrome:` URL, so the commands that load one are stopped here.
fn assess_command(Command { method, params }: Command, ctx: &Context) -> Verdict {
    let loads = matches!(&*method, "Page.navigate" | "Target.createTarget" | "Network.loadNetworkResource");
    let url = params["url"].as_str().filter(|url| loads && !["", "about:blank"].contains(url));
    match url.map(|url| Guard::of(ctx).admit(url)) {
        Some(Err(refusal)) => Verdict::deny(refusal.to_string()),
        _ => Verdict::allow(),
    }
}
