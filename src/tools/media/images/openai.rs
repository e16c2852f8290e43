//! OpenAI's images API, and servers that copy it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AspectRatio, ImageRequest, Picture, fetch_image};
use crate::sys::ids::unguessable;
use crate::tools::media::source::from_base64;
use crate::tools::service::{Account, Call, Connection, ErrorKind, Reply, Service};
use crate::{Context, Error, Result};

/// The most images that an edit uses.
pub(super) const MAX_IMAGES: usize = 16;

pub(super) static SERVICE: Service = Service {
    name: "OpenAI",
    base_url: "https://api.openai.com/v1",
    variable: "OPENAI_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: false,
    error_kind,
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
    /// OpenAI itself never sends a URL, but compatible servers do.
    url: Option<String>,
}

fn error_kind(reply: &Reply) -> ErrorKind {
    let error = &reply.value()["error"];
    let is = |word: &str| error["code"] == word || error["type"] == word;
    if is("insufficient_quota") || is("billing_hard_limit_reached") {
        ErrorKind::NoCredit
    } else if is("model_not_found") || error["param"] == "model" {
        ErrorKind::Misconfigured("the user has to correct `openai.model` in the tool's `settings:`")
    } else {
        reply.usual_error_kind()
    }
}

impl OpenAi {
    pub(super) fn connection(&self) -> Connection<'_> {
        Connection { service: &SERVICE, account: &self.account }
    }

    /// Returns the bytes of the image, as the service sent them.
    pub(super) async fn generate(&self, request: &ImageRequest<'_>, ctx: &Context) -> Result<Vec<u8>> {
        let to = self.connection();
        let Images { data } = to.json(self.call(request)?, ctx).await?;
        match data.into_iter().next() {
            Some(Image { b64_json: Some(text), .. }) if !text.is_empty() => from_base64(text.into_bytes())
                .map_err(|why| Error::new(format!("OpenAI sent no usable image: {why}"))),
            Some(Image { url: Some(url), .. }) => fetch_image(&url, to, ctx).await,
            _ => Err(Error::new("OpenAI gave neither an image nor a reason")),
        }
    }

    fn call(&self, request: &ImageRequest<'_>) -> Result<Call> {
        let size = match request.aspect_ratio {
            AspectRatio::Landscape => "1536x1024",
            AspectRatio::Square => "1024x1024",
            AspectRatio::Portrait => "1024x1536",
        };
        let mut fields = vec![("model", &*self.model), ("prompt", request.prompt), ("size", size)];
        fields.extend(self.quality.as_deref().map(|quality| ("quality", quality)));
        let to = self.connection();
        let call = match &*request.originals {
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
    let boundary = unguessable() + &unguessable();
    let mut body = Vec::new();
    let mut add = |disposition: String, contents: &[u8]| {
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; {disposition}\r\n\r\n");
        body.extend([head.as_bytes(), contents, b"\r\n"].concat());
    };
    for (name, value) in fields {
        add(format!("name=\"{name}\""), value.as_bytes());
    }
    let name = if images.len() == 1 { "image" } else { "image[]" };
    for (index, image) in images.iter().enumerate() {
        let disposition = format!("name=\"{name}\"; filename=\"{index}.{}\"", image.extension());
        add(format!("{disposition}\r\nContent-Type: {}", image.mime_type()), &image.bytes);
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}
