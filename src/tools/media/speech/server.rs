//! Any server with OpenAI's `/audio/speech`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Format, SpeechBackend};
use crate::sys::sync::BoxFuture;
use crate::tools::service::{Account, Call, Connection, Fault, Reply, Service};
use crate::{Context, Result};

static SERVICE: Service = Service {
    name: "the speech server",
    base_url: "",
    variable: "TTS_API_KEY",
    key_header: ("authorization", "Bearer "),
    is_self_hosted: true,
    fault,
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
    max_characters: usize,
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

fn fault(reply: &Reply) -> Fault {
    match reply.status.as_u16() {
        429 if reply.value()["error"]["code"] == "insufficient_quota" => Fault::NoCredit,
        400 | 404 | 422 => Fault::Misconfigured("the user has to check `server` in the tool's `settings:`"),
        _ => reply.usual_fault(),
    }
}

impl Server {
    fn connection(&self) -> Connection<'_> {
        Connection { service: &SERVICE, account: &self.account }
    }
}

impl SpeechBackend for Server {
    fn name(&self) -> &'static str {
        SERVICE.name
    }

    fn lack(&self, _: &Context) -> Option<String> {
        // The address is what makes a server usable, although `SERVICE.variable` names the key.
        self.connection().lack().map(|_| "TTS_BASE_URL for a speech server".to_owned())
    }

    fn formats(&self) -> &'static [Format] {
        &[Format::Wav, Format::Mp3, Format::Opus, Format::Flac]
    }

    fn max_characters(&self) -> usize {
        self.max_characters
    }

    fn speak<'a>(
        &'a self,
        text: &'a str,
        format: Format,
        ctx: &'a Context,
    ) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            let to = self.connection();
            let request = json!({ "model": self.model, "voice": self.voice, "input": text, "response_format": format.name() });
            let call = Call { is_repeatable: false, ..Call::post(to.url("audio/speech")?, &request) };
            Ok(to.send(call, ctx).await?.bytes)
        })
    }
}
