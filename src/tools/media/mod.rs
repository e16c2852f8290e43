//! The `vision`, `image_gen` and `tts` toolsets.
//!
//! This file is the tools' interface. The three share a folder because they load files ([`source`]) and save
//! them ([`destination`]) in the same way. Paths are judged by the file tools' rules and URLs by the address
//! guard, before any paid service is called.

mod destination;
mod framing;
mod images;
mod picture;
mod source;
mod speech;

use serde::Deserialize;

use self::images::{AspectRatio, ImageSettings};
use self::source::Sources;
use self::speech::SpeechSettings;
use crate::tools::vision::{self, VisionSettings};
use crate::{Context, Effects, Error, Output, Result, Settings, Verdict, tool};

/// Look at an image, to answer a question about it.
#[tool(
    toolset = "vision",
    read_only,
    untrusted,
    check = can_see,
    lint = vision::lint,
    assess = |image: OneImage, ctx| assess_images(image.into(), ctx),
    effects = |image: OneImage, ctx| image_effects(image.into(), ctx)
)]
pub(crate) async fn vision_analyze(
    /// A path, a URL or a data URL.
    image_url: &str,
    question: &str,
    settings: Settings<VisionSettings>,
    ctx: &Context,
) -> Result<Output> {
    let pictures = Sources::of([image_url], ctx).load(ctx).await?;
    let captions: String = pictures.iter().map(|picture| format!("[{}]\n", picture.caption)).collect();
    let output = Output::text(format!("{captions}Question: {question}"));
    let shown =
        pictures.into_iter().fold(output, |all, image| all.with_image(image.mime_type(), image.bytes));
    vision::answer(shown, question, settings.model.as_ref(), ctx).await
}

/// Make an image from a prompt, or edit one, and get the path of its file.
#[tool(toolset = "image_gen", timeout = "5m", check = can_generate, assess = assess_images, effects = image_effects)]
pub(crate) async fn image_generate(
    prompt: &str,
    #[arg(default = AspectRatio::Landscape)] aspect_ratio: AspectRatio,
    /// Path or URL of an image to edit.
    image_url: Option<String>,
    /// More images to draw on.
    reference_image_urls: Option<Vec<String>>,
    settings: Settings<ImageSettings>,
    ctx: &Context,
) -> Result<Output> {
    let sources = Sources::of(ImageArguments { image_url, reference_image_urls }.all(), ctx);
    images::generate(checked_text("prompt", prompt, ctx)?, aspect_ratio, sources, &settings, ctx).await
}

/// Speak text into an audio file, and get its path.
#[tool(toolset = "tts", timeout = "10m", check = can_speak, assess = assess_speech, effects = speech_effects)]
pub(crate) async fn text_to_speech(
    text: &str,
    /// A new file, such as talk.wav.
    output_path: Option<String>,
    settings: Settings<SpeechSettings>,
    ctx: &Context,
) -> Result<Output> {
    let text = checked_text("text", text, ctx)?;
    speech::speak(text, SpeechArguments { output_path }.path(), &settings, ctx).await
}

fn can_see(ctx: &Context) -> Result<()> {
    vision::verify(ctx.settings::<VisionSettings>()?.model.as_ref(), ctx)
}

fn can_generate(ctx: &Context) -> Result<()> {
    ctx.settings::<ImageSettings>()?.backend().map(drop)
}

fn can_speak(ctx: &Context) -> Result<()> {
    ctx.settings::<SpeechSettings>()?.backend(ctx).map(drop)
}

#[derive(Deserialize)]
struct ImageArguments {
    image_url: Option<String>,
    reference_image_urls: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct OneImage {
    image_url: String,
}

impl From<OneImage> for ImageArguments {
    fn from(OneImage { image_url }: OneImage) -> Self {
        Self { image_url: Some(image_url), reference_image_urls: None }
    }
}

impl ImageArguments {
    /// Returns the images that are named. Models send a blank for what they mean to leave out.
    fn all(&self) -> impl Iterator<Item = &str> {
        let all = self.image_url.iter().chain(self.reference_image_urls.iter().flatten());
        all.map(String::as_str).filter(|given| !given.trim().is_empty())
    }
}

fn assess_images(arguments: ImageArguments, ctx: &Context) -> Verdict {
    Sources::of(arguments.all(), ctx).verdict
}

/// Only reads are declared, since a new image has a name that no other call knows yet.
fn image_effects(arguments: ImageArguments, _: &Context) -> Effects {
    arguments.all().filter_map(source::path_of).fold(Effects::none(), Effects::reads)
}

#[derive(Deserialize)]
struct SpeechArguments {
    output_path: Option<String>,
}

impl SpeechArguments {
    fn path(&self) -> Option<&str> {
        self.output_path.as_deref().filter(|path| !path.trim().is_empty())
    }
}

fn assess_speech(arguments: SpeechArguments, ctx: &Context) -> Verdict {
    arguments.path().map_or_else(Verdict::allow, |path| destination::judge(path, ctx).1)
}

fn speech_effects(arguments: SpeechArguments, _: &Context) -> Effects {
    arguments.path().into_iter().fold(Effects::none(), Effects::writes)
}

/// Trims the value of `parameter`, and refuses a secret in it. No mask could hide a secret in a picture or a
/// sound.
fn checked_text<'a>(parameter: &str, text: &'a str, ctx: &Context) -> Result<&'a str> {
    match text.trim() {
        "" => Err(Error::invalid_arguments(format!("`{parameter}` is empty: give some words"))),
        text if ctx.vars().holds_secret(text) => Err(Error::invalid_arguments(format!(
            "`{parameter}` holds a secret of this session: leave that out"
        ))),
        text => Ok(text),
    }
}

/// Runs `work` on the blocking pool.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
