//! Makes or edits one image. Each service is one file behind [`ImageBackend`].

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
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Call, Connection, choose};
use crate::{Context, Error, Output, Result};

pub(super) trait ImageBackend: Sync {
    fn connection(&self) -> Connection<'_>;

    /// Refuses an edit from `count` images unless the service would use them all.
    fn can_edit(&self, count: usize) -> Result<()>;

    /// The bytes of the image, as the service sent them.
    fn generate<'a>(
        &'a self,
        request: &'a ImageRequest<'a>,
        ctx: &'a Context,
    ) -> BoxFuture<'a, Result<Vec<u8>>>;
}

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
enum BackendName {
    Openai,
    Fal,
}

/// The `settings:` of `image_generate`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ImageSettings {
    /// Left out, it is the first that is usable.
    backend: Option<BackendName>,
    openai: openai::OpenAi,
    fal: fal::Fal,
}

impl ImageSettings {
    pub(super) fn backend(&self) -> Result<&dyn ImageBackend> {
        let of = |name| -> &dyn ImageBackend {
            match name {
                BackendName::Openai => &self.openai,
                BackendName::Fal => &self.fal,
            }
        };
        let all = [BackendName::Openai, BackendName::Fal].map(|name| (name, of(name).connection().lack()));
        choose(self.backend, all).map(of)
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
    if sources.count() > 0 {
        backend.can_edit(sources.count())?;
    }
    let name = backend.connection().service.name;
    let destination = Destination::fresh("image", ctx)?;
    let request = ImageRequest { prompt, aspect_ratio, originals: sources.load(ctx).await? };
    let bytes = backend.generate(&request, ctx).await?;
    let picture = blocking(|| Picture::verified(bytes)).await;
    let picture = picture.map_err(|why| Error::new(format!("{name} sent no usable image: {why}")))?;
    let path = destination.save(picture.extension(), picture.bytes).await?;
    let text = format!("{path}\n[{}, from {name}]", picture.caption);
    Ok(Output::from(json!({ "image": path, "backend": name })).showing(text))
}

/// Refuses more images than the service would use.
fn at_most(most: usize, count: usize, to: Connection<'_>) -> Result<()> {
    if count <= most {
        return Ok(());
    }
    let name = to.service.name;
    Err(Error::invalid_arguments(format!(
        "{name} edits from at most {most} images, and this is {count}: give fewer"
    )))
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
