//! Piper: a neural voice that runs on this machine.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::program;
use crate::{Context, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Piper {
    /// A name on the `PATH`, or a path.
    program: String,
    /// The path of a voice's .onnx file, which has its .onnx.json beside it.
    model: String,
    /// Which speaker, in a model that has several.
    speaker: Option<u32>,
}

impl Default for Piper {
    fn default() -> Self {
        Self { program: "piper".into(), model: String::new(), speaker: None }
    }
}

impl Piper {
    pub(super) fn has_model(&self) -> bool {
        !self.model.trim().is_empty()
    }

    /// Resolves the voice's path from the session's root, since a tool can move the current folder.
    fn model(&self, ctx: &Context) -> PathBuf {
        if self.model.starts_with("~/") { ctx.resolve(&self.model) } else { ctx.root().join(&self.model) }
    }

    /// Returns what has to be installed or set before piper can be used, if anything.
    pub(super) fn missing_setup(&self, ctx: &Context) -> Option<String> {
        let program = program::missing_setup(&self.program, ctx);
        let model = match self.model(ctx) {
            _ if !self.has_model() => Some("a voice as `piper.model` in its `settings:`".to_owned()),
            model => (!model.is_file()).then(|| format!("the voice {} for piper", model.display())),
        };
        program.into_iter().chain(model).reduce(|program, model| format!("{program} and {model}"))
    }

    pub(super) async fn speak(&self, text: &str, ctx: &Context) -> Result<Vec<u8>> {
        let model = self.model(ctx).display().to_string();
        let mut arguments = Vec::from(["--model", &model, "--output_file", "-"].map(String::from));
        arguments
            .extend(self.speaker.iter().flat_map(|speaker| ["--speaker".to_owned(), speaker.to_string()]));
        // Some versions of piper write a file for each line, and all read whatever follows `[[` as
        // phonemes.
        program::run(&self.program, &arguments, &text.replace('\n', " ").replace('[', "[ "), ctx).await
    }
}
