//! Any server with OpenAI's `/audio/speech`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Format;
use crate::tools::service::{Account, Call, Connection, ErrorKind, Reply, Service};
use crate::{Context, Result};

pub(super) const FORMATS: [Format; 4] = [Format::Wav, Format::Mp3, Format::Opus, Format::Flac];

pub(super) static SERVICE: Service = Service {
    name: "the speech server",
    base_url: "",
    variable: "TTS_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: true,
    error_kind,
};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Server {
    #[serde(flatten)]
    account: Account,
    model: String,
    voice: String,
    /// The most characters in one request.
    #[schemars(range(min = 20))]
    pub(super) max_characters: usize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            account: Account::default(),
            model: "tts-1".into(),
            voice: "alloy".into(),
            max_characters: 4096,
        }
    }
}

fn error_kind(reply: &Reply) -> ErrorKind {
    match reply.status.as_u16() {
        429 if reply.value()["error"]["code"] == "insufficient_quota" => ErrorKind::NoCredit,
        400 | 404 | 422 => {
            ErrorKind::Misconfigured("the user has to check `server` in the tool's `settings:`")
        }
        _ => reply.usual_error_kind(),
    }
}

impl Server {
    fn connection(&self) -> Connection<'_> {
        Connection { service: &SERVICE, account: &self.account }
    }

    pub(super) fn missing_setup(&self) -> Option<String> {
        // The address is what makes a server usable, although `SERVICE.variable` names the key.
        self.connection().missing_setup().map(|_| "TTS_BASE_URL for a speech server".to_owned())
    }

    pub(super) async fn speak(&self, text: &str, format: Format, ctx: &Context) -> Result<Vec<u8>> {
        let to = self.connection();
        let request = json!({ "model": self.model, "voice": self.voice, "input": text, "response_format": format.name() });
        let call = Call { is_repeatable: false, ..Call::post(to.url("audio/speech")?, &request) };
        Ok(to.send(call, ctx).await?.bytes)
    }
}
