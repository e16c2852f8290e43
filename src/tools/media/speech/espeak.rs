//! eSpeak NG: robotic, but small, and it needs nothing else.

use schemars::JsonSchema;
use serde::Deserialize;

use super::program;
use crate::{Context, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Espeak {
    /// A name on the `PATH`, or a path.
    pub(super) program: String,
    /// One from `espeak-ng --voices`.
    voice: String,
    #[schemars(range(min = 80, max = 450))]
    words_per_minute: u16,
}

impl Default for Espeak {
    fn default() -> Self {
        Self { program: "espeak-ng".into(), voice: "en".into(), words_per_minute: 175 }
    }
}

impl Espeak {
    pub(super) async fn speak(&self, text: &str, ctx: &Context) -> Result<Vec<u8>> {
        let speed = self.words_per_minute.to_string();
        // `-b 1` says that the text is UTF-8.
        let arguments = ["--stdin", "--stdout", "-b", "1", "-v", &self.voice, "-s", &speed].map(String::from);
        // eSpeak would read whatever follows `[[` as phonemes.
        program::run(&self.program, &arguments, &text.replace('[', "[ "), ctx).await
    }
}
