//! Makes images through fal's queue.

use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Method, Url};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AspectRatio, ImageRequest, Picture, fetch_image, own_url};
use crate::sys::text::show::excerpt;
use crate::tools::service::{Account, Call, Connection, Reply, Service};
use crate::{Context, Error, Result};

/// The pause between two polls of the queue doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) static SERVICE: Service = Service {
    name: "fal",
    base_url: "https://queue.fal.run",
    variable: "FAL_KEY",
    key_header: ("authorization", "Key "),
    is_self_hosted: false,
    error_kind: Reply::usual_error_kind,
};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Fal {
    #[serde(flatten)]
    account: Account,
    /// The model that makes images. It has to take `image_size`.
    model: String,
    /// The model that edits them. It has to take `image_urls`. If this is empty, edits are refused.
    pub(super) edit_model: String,
    /// The most images that `edit_model` uses.
    #[schemars(range(min = 1))]
    pub(super) max_images: usize,
}

impl Default for Fal {
    fn default() -> Self {
        Self {
            account: Account::default(),
            model: "fal-ai/flux-2/klein/9b".into(),
            edit_model: "fal-ai/flux-2/klein/9b/edit".into(),
            max_images: 4,
        }
    }
}

#[derive(Deserialize)]
struct QueuedRequest {
    status_url: String,
    response_url: String,
    #[serde(default)]
    cancel_url: String,
}

#[derive(Deserialize)]
struct Progress {
    status: Status,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    InQueue,
    Completed,
    #[serde(other)]
    InProgress,
}

#[derive(Deserialize)]
struct Images {
    images: Vec<Image>,
    has_nsfw_concepts: Option<Vec<bool>>,
}

#[derive(Deserialize)]
struct Image {
    url: String,
}

impl Fal {
    pub(super) fn connection(&self) -> Connection<'_> {
        Connection { service: &SERVICE, account: &self.account }
    }

    /// Returns the bytes of the image, as the service sent them.
    pub(super) async fn generate(&self, request: &ImageRequest<'_>, ctx: &Context) -> Result<Vec<u8>> {
        let to = self.connection();
        let queued: QueuedRequest = to.json(self.call(request)?, ctx).await?;
        let ending = tokio::select! {
            ending = self.wait(&queued, ctx) => ending,
            () = ctx.cancelled() => Err(Error::new("cancelled before the image was made")),
        };
        if ending.is_err() {
            self.cancel(&queued, ctx).await;
        }
        if let Some(why) = ending?.error {
            return Err(Error::new(format!("fal could not make the image: {}", excerpt(&why))));
        }
        let Images { images, has_nsfw_concepts } =
            to.json(Call::get(self.own(&queued.response_url)?), ctx).await?;
        match images.first() {
            // fal sends a black image when its safety check fires.
            _ if has_nsfw_concepts.is_some_and(|flags| flags.contains(&true)) => {
                Err(Error::new("fal's safety check has withheld the image; change the prompt"))
            }
            Some(image) => fetch_image(&image.url, to, ctx).await,
            None => Err(Error::new("fal gave neither an image nor a reason")),
        }
    }

    fn call(&self, request: &ImageRequest<'_>) -> Result<Call> {
        let size = match request.aspect_ratio {
            AspectRatio::Landscape => "landscape_4_3",
            AspectRatio::Square => "square_hd",
            AspectRatio::Portrait => "portrait_4_3",
        };
        let mut model = &self.model;
        let mut input = json!({ "prompt": request.prompt, "image_size": size });
        if !request.originals.is_empty() {
            let url = |image: &Picture| {
                format!("data:{};base64,{}", image.mime_type(), STANDARD.encode(&image.bytes))
            };
            input["image_urls"] = request.originals.iter().map(url).collect();
            model = &self.edit_model;
        }
        Ok(Call { is_repeatable: false, ..Call::post(self.connection().url(model.trim())?, &input) })
    }

    /// Polls the queue until the request has completed, and returns its last state.
    async fn wait(&self, queued: &QueuedRequest, ctx: &Context) -> Result<Progress> {
        let url = self.own(&queued.status_url)?;
        let mut pause = FIRST_PAUSE;
        loop {
            let progress: Progress = self.connection().json(Call::get(url.clone()), ctx).await?;
            match progress.status {
                Status::Completed => return Ok(progress),
                Status::InQueue => ctx.progress("waiting in fal's queue"),
                Status::InProgress => ctx.progress("fal is making the image"),
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Takes a request that nobody waits for out of the queue, where it would still cost money.
    async fn cancel(&self, queued: &QueuedRequest, ctx: &Context) {
        let sent = async {
            let call = Call::get(self.own(&queued.cancel_url)?);
            self.connection().send(Call { method: Method::PUT, is_repeatable: false, ..call }, ctx).await
        };
        if let Err(why) = sent.await {
            ctx.warn(format!("a request may be left in fal's queue: {why}"));
        }
    }

    fn own(&self, url: &str) -> Result<Url> {
        own_url(url, self.connection()).ok_or_else(|| {
            Error::new("fal's reply points to another host, which is not sent the key; check its `base_url`")
        })
    }
}
