//! Speaks a text into one file. Each back end is one file behind [`SpeechBackend`].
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
use crate::sys::sync::BoxFuture;
use crate::tools::service::choose;
use crate::{Context, Error, Output, Result};

/// Nearly two hours of speech, which is held in memory.
const MAX_CHARACTERS: usize = 100_000;

pub(super) trait SpeechBackend: Sync {
    fn name(&self) -> &'static str;

    /// What has to be set or installed before this back end can be used, if anything.
    fn lack(&self, ctx: &Context) -> Option<String>;

    fn formats(&self) -> &'static [Format] {
        &[Format::Wav]
    }

    /// The longest text that this back end is given at once.
    fn max_characters(&self) -> usize {
        4096
    }

    /// Returns a whole file in `format`, which is one of this back end's `formats`.
    fn speak<'a>(&'a self, text: &'a str, format: Format, ctx: &'a Context)
    -> BoxFuture<'a, Result<Vec<u8>>>;
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum BackendName {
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
    server: server::Server,
    piper: piper::Piper,
    espeak_ng: espeak::Espeak,
}

impl SpeechSettings {
    pub(super) fn backend(&self, ctx: &Context) -> Result<&dyn SpeechBackend> {
        use BackendName::*;
        let of = |name| -> &dyn SpeechBackend {
            match name {
                Server => &self.server,
                Piper => &self.piper,
                EspeakNg => &self.espeak_ng,
            }
        };
        // A user who names a voice for piper wants to learn why it cannot be used, rather than to hear
        // espeak-ng.
        let last = (self.backend.is_some() || !self.piper.has_model()).then_some(EspeakNg);
        let all = [Server, Piper].into_iter().chain(last);
        choose(self.backend, all.map(|name| (name, of(name).lack(ctx)))).map(of)
    }
}

pub(super) async fn speak(
    text: &str,
    path: Option<&str>,
    settings: &SpeechSettings,
    ctx: &Context,
) -> Result<Output> {
    let speaker = settings.backend(ctx)?;
    let length = text.chars().count();
    if length > MAX_CHARACTERS {
        return Err(Error::invalid_arguments(format!(
            "the text has {length} characters, and one file takes {MAX_CHARACTERS}: make several"
        )));
    }
    // A program would take a NUL for the end of the text, and other control characters for commands.
    let text = text.replace(|c: char| c.is_control() && c != '\n', " ");
    let name = speaker.name();
    let pieces = split::pieces(&text, speaker.max_characters());
    let (format, destination) = match path {
        Some(path) => (format_for(path, speaker, pieces.len())?, Destination::chosen(path, ctx)?),
        None => (Format::Wav, Destination::fresh("speech", ctx)?),
    };

    let mut recording = Recording::new(format);
    let unsaved = |error| Error::new(format!("{name} {error}, so nothing was saved"));
    for (number, piece) in (1..).zip(&pieces) {
        ctx.progress(format!("speaking part {number} of {}", pieces.len()));
        let audio = speaker.speak(piece, format, ctx).await?;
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

/// The format that `path` asks for, if `speaker` can make a file of it from so many pieces.
fn format_for(path: &str, speaker: &dyn SpeechBackend, pieces: usize) -> Result<Format> {
    let possible = speaker.formats().iter().copied().filter(|format| pieces <= 1 || format.can_be_joined());
    let extension = Path::new(path).extension().unwrap_or_default();
    possible.clone().find(|format| extension.eq_ignore_ascii_case(format.name())).ok_or_else(|| {
        let endings = Vec::from_iter(possible.map(|format| format!(".{}", format.name()))).join(" or ");
        let name = speaker.name();
        Error::invalid_arguments(format!(
            "{name} cannot make that kind of file of this text: end `output_path` with {endings}"
        ))
    })
}
