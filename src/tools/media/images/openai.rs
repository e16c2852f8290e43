//! OpenAI's images API, and servers that copy it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AspectRatio, ImageBackend, Order, Picture, at_most, collect};
use crate::sys::ids::unguessable;
use crate::sys::sync::BoxFuture;
use crate::tools::media::source::from_base64;
use crate::tools::service::{Account, Call, Connection, Fault, Reply, Service};
use crate::{Context, Error, Result};

const MAX_IMAGES: usize = 16;

static SERVICE: Service = Service {
    name: "OpenAI",
    base_url: "https://api.openai.com/v1",
    variable: "OPENAI_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: false,
    fault,
};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct OpenAi {
    #[serde(flatten)]
    account: Account,
    /// The model that makes and edits images.
    model: String,
    /// Such as `low`, `medium` or `high`. Left out, the model chooses.
    quality: Option<String>,
}

impl Default for OpenAi {
    fn default() -> Self {
        Self { account: Account::default(), model: "gpt-image-2.6-flare".into(), quality: None }
    }
}

#[derive(Deserialize)]
struct Images {
    data: Vec<Image>,
}

#[derive(Deserialize)]
struct Image {
    b64_json: Option<String>,
    /// Only other servers send this.
    url: Option<String>,
}

fn fault(reply: &Reply) -> Fault {
    let error = &reply.value()["error"];
    let is = |word: &str| error["code"] == word || error["type"] == word;
    if is("insufficient_quota") || is("billing_hard_limit_reached") {
        Fault::NoCredit
    } else if is("model_not_found") || error["param"] == "model" {
        Fault::Misconfigured("the user has to correct `openai.model` in the tool's `settings:`")
    } else {
        reply.usual_fault()
    }
}

impl ImageBackend for OpenAi {
    fn connection(&self) -> Connection<'_> {
        Connection { service: &SERVICE, account: &self.account }
    }

    fn can_edit(&self, count: usize) -> Result<()> {
        at_most(MAX_IMAGES, count, self.connection())
    }

    fn generate<'a>(&'a self, order: &'a Order<'a>, ctx: &'a Context) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            let to = self.connection();
            let Images { data } = to.json(self.call(order)?, ctx).await?;
            match data.into_iter().next() {
                Some(Image { b64_json: Some(text), .. }) if !text.is_empty() => {
                    from_base64(text.into_bytes())
                        .map_err(|why| Error::new(format!("OpenAI sent no usable image: {why}")))
                }
                Some(Image { url: Some(url), .. }) => collect(&url, to, ctx).await,
                _ => Err(Error::new("OpenAI gave neither an image nor a reason")),
            }
        })
    }
}

impl OpenAi {
    fn call(&self, order: &Order<'_>) -> Result<Call> {
        let size = match order.aspect_ratio {
            AspectRatio::Landscape => "1536x1024",
            AspectRatio::Square => "1024x1024",
            AspectRatio::Portrait => "1024x1536",
        };
        let mut fields = vec![("model", &*self.model), ("prompt", order.prompt), ("size", size)];
        fields.extend(self.quality.as_deref().map(|quality| ("quality", quality)));
        let to = self.connection();
        let call = match &*order.originals {
            [] => Call::post(to.url("images/generations")?, &fields.into_iter().collect()),
            images => {
                Call { body: Some(form(&fields, images)), ..Call::post(to.url("images/edits")?, &json!({})) }
            }
        };
        Ok(Call { is_repeatable: false, ..call })
    }
}

/// The type and the bytes of a multipart form.
fn form(fields: &[(&str, &str)], images: &[Picture]) -> (String, Vec<u8>) {
    let (boundary, mut body) = (unguessable() + &unguessable(), Vec::new());
    let mut add = |disposition: String, contents: &[u8]| {
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
        body.extend([head.as_bytes(), contents, b"\r\n"].concat());
    };
    for (name, value) in fields {
        add(format!("name=\"{name}\""), value.as_bytes());
    }
    let name = if images.len() == 1 { "image" } else { "image[]" };
    for (index, image) in images.iter().enumerate() {
        let (extension, mime_type) = (image.extension(), image.mime_type());
        add(
            format!("name=\"{name}\"; filename=\"{index}.{extension}\"\r\nContent-Type: {mime_type}"),
            &image.bytes,
        );
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}
