//! Makes or edits one image. Each service is one file.

mod fal;
mod openai;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::blocking;
use super::destination::Destination;
use super::picture::Picture;
use super::source::{Sources, download};
use crate::tools::service::{Call, Connection, choose};
use crate::{Context, Error, Output, Result};

pub(super) struct ImageRequest<'a> {
    prompt: &'a str,
    aspect_ratio: AspectRatio,
    /// The images to edit. With none, a new image is made.
    originals: Vec<Picture>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AspectRatio {
    Landscape,
    Square,
    Portrait,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum BackendName {
    Openai,
    Fal,
}

/// The `settings:` of `image_generate`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ImageSettings {
    /// Left out, it is the first that is usable.
    backend: Option<BackendName>,
    /// How many MiB the stored images may take before no more are made. Left out, it is 2,048.
    max_stored_mib: Option<u64>,
    openai: openai::OpenAi,
    fal: fal::Fal,
}

impl ImageSettings {
    pub(super) fn backend(&self) -> Result<BackendName> {
        let openai = (BackendName::Openai, self.openai.connection().missing_setup());
        choose(self.backend, [openai, (BackendName::Fal, self.fal.connection().missing_setup())])
    }
}

pub(super) async fn generate(
    prompt: &str,
    aspect_ratio: AspectRatio,
    sources: Sources,
    settings: &ImageSettings,
    ctx: &Context,
) -> Result<Output> {
    let backend = settings.backend()?;
    let count = sources.count();
    let (name, most) = match backend {
        BackendName::Openai => (openai::SERVICE.name, openai::MAX_IMAGES),
        BackendName::Fal if count > 0 && settings.fal.edit_model.trim().is_empty() => {
            return Err(Error::invalid_arguments(
                "fal cannot edit, since `fal.edit_model` is empty in the tool's `settings:`; give only a prompt",
            ));
        }
        BackendName::Fal => (fal::SERVICE.name, settings.fal.max_images),
    };
    if count > most {
        let message = format!("{name} edits from at most {most} images, and this is {count}: give fewer");
        return Err(Error::invalid_arguments(message));
    }
    let destination = Destination::fresh("image", settings.max_stored_mib, ctx)?;
    let request = ImageRequest { prompt, aspect_ratio, originals: sources.load(ctx).await? };
    let bytes = match backend {
        BackendName::Openai => settings.openai.generate(&request, ctx).await?,
        BackendName::Fal => settings.fal.generate(&request, ctx).await?,
    };
    let picture = blocking(|| Picture::verified(bytes)).await;
    let picture = picture.map_err(|why| Error::new(format!("{name} sent no usable image: {why}")))?;
    let path = destination.save(picture.extension(), picture.bytes).await?;
    let text = format!("{path}\n[{}, from {name}]", picture.caption);
    Ok(Output::from(json!({ "image": path, "backend": name })).showing(text))
}

/// A URL from a service's reply, if it leads back to that service and so may be sent its key.
fn own_url(url: &str, to: Connection<'_>) -> Option<Url> {
    let base = to.url("").ok()?;
    Url::parse(url).ok().filter(|url| url.origin() == base.origin())
}

/// Fetches the image that a service has left at `url`. Another host gets no key, and has to pass the address
/// guard.
async fn fetch_image(url: &str, from: Connection<'_>, ctx: &Context) -> Result<Vec<u8>> {
    let bytes = match own_url(url, from) {
        Some(url) => from.send(Call::get(url), ctx).await.map(|reply| reply.bytes),
        None => download(url, ctx).await,
    };
    bytes.map_err(|why| {
        // The image has been paid for, so its address is worth reporting.
        let place = Url::parse(url).ok().filter(|url| url.has_host()).map(|url| format!(" from {url}"));
        let place = place.unwrap_or_default();
        Error::new(format!("{} made the image, but it could not be fetched{place}: {why}", from.service.name))
    })
}
