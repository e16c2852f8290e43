//! Speaks a text into one file. Each back end is one file.
//!
//! Back ends take only short texts, so the text is split at pauses and the pieces of audio are joined.

mod audio;
mod espeak;
mod piper;
mod program;
mod server;
mod split;

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::audio::{Format, Recording};
use super::destination::Destination;
use crate::tools::service::choose;
use crate::{Context, Error, Output, Result};

/// Nearly two hours of speech, which is held in memory.
const MAX_CHARACTERS: usize = 100_000;

/// The longest text that a program is given at once.
const MAX_PIECE: usize = 4096;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum BackendName {
    Server,
    Piper,
    EspeakNg,
}

/// The `settings:` of `text_to_speech`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct SpeechSettings {
    /// Left out, it is the first that is usable.
    backend: Option<BackendName>,
    /// How many MiB the stored speech may take before no more is made. Left out, it is 2,048.
    #[serde(rename = "max_stored_mib")]
    max_stored_mib: Option<u64>,
    server: server::Server,
    piper: piper::Piper,
    espeak_ng: espeak::Espeak,
}

impl SpeechSettings {
    pub(super) fn backend(&self, ctx: &Context) -> Result<BackendName> {
        use BackendName::*;
        let missing_setup = |name| match name {
            Server => self.server.missing_setup(),
            Piper => self.piper.missing_setup(ctx),
            EspeakNg => program::missing_setup(&self.espeak_ng.program, ctx),
        };
        // A user who names a voice for piper wants to learn why it cannot be used, rather than to hear
        // espeak-ng.
        let last = (self.backend.is_some() || !self.piper.has_model()).then_some(EspeakNg);
        let all = [Server, Piper].into_iter().chain(last);
        choose(self.backend, all.map(|name| (name, missing_setup(name))))
    }
}

pub(super) async fn speak(
    text: &str,
    path: Option<&str>,
    settings: &SpeechSettings,
    ctx: &Context,
) -> Result<Output> {
    let backend = settings.backend(ctx)?;
    let (name, formats, max_piece): (_, &[Format], _) = match backend {
        BackendName::Server => (server::SERVICE.name, &server::FORMATS, settings.server.max_characters),
        BackendName::Piper => ("piper", &[Format::Wav], MAX_PIECE),
        BackendName::EspeakNg => ("espeak-ng", &[Format::Wav], MAX_PIECE),
    };
    let length = text.chars().count();
    if length > MAX_CHARACTERS {
        return Err(Error::invalid_arguments(format!(
            "the text has {length} characters, and one file takes {MAX_CHARACTERS}: make several"
        )));
    }
    // A program would take a NUL for the end of the text, and other control characters for commands.
    let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
    let pieces = split::pieces(&text, max_piece);
    let (format, destination) = match path {
        Some(path) => (format_for(path, name, formats, pieces.len())?, Destination::chosen(path, ctx)?),
        None => (Format::Wav, Destination::fresh("speech", settings.max_stored_mib, ctx)?),
    };

    let mut recording = Recording::new(format);
    let unsaved = |error| Error::new(format!("{name} {error}, so nothing was saved"));
    for (number, piece) in (1..).zip(&pieces) {
        ctx.progress(format!("speaking part {number} of {}", pieces.len()));
        let audio = match backend {
            BackendName::Server => settings.server.speak(piece, format, ctx).await?,
            BackendName::Piper => settings.piper.speak(piece, ctx).await?,
            BackendName::EspeakNg => settings.espeak_ng.speak(piece, ctx).await?,
        };
        recording.add(&audio).map_err(unsaved)?;
    }
    let seconds = recording.seconds();
    let bytes = recording.finish().map_err(unsaved)?;
    let size =
        seconds.map_or_else(|| format!("{} bytes", bytes.len()), |seconds| format!("{seconds:.1} seconds"));
    let path = destination.save(format.name(), bytes).await?;
    let text = format!("{path}\n[{size} of speech, from {name}]");
    Ok(Output::from(json!({ "file_path": path, "backend": name, "seconds": seconds })).showing(text))
}

/// Returns the format that `path` asks for, if the back end `name` has it and so many pieces can be joined.
fn format_for(path: &str, name: &str, formats: &[Format], pieces: usize) -> Result<Format> {
    let possible = formats.iter().copied().filter(|format| pieces <= 1 || format.can_be_joined());
    let extension = Path::new(path).extension().unwrap_or_default();
    possible.clone().find(|format| extension.eq_ignore_ascii_case(format.name())).ok_or_else(|| {
        let endings = Vec::from_iter(possible.map(|format| format!(".{}", format.name()))).join(" or ");
        Error::invalid_arguments(format!(
            "{name} cannot make that kind of file of this text: end `output_path` with {endings}"
        ))
    })
}
