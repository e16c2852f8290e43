//! `call`: one call.

use super::console::{self, Stop};
use super::input::Input;
use super::signals::Signals;
use crate::engine::ext;
use crate::sys::text::show::one_line;
use crate::{Outcome, Preview, Session};

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The tool's name
    pub(super) tool: String,
    /// Its arguments as a JSON object, or `-` to read them from stdin
    #[arg(value_name = "JSON")]
    arguments: Option<String>,
    /// Print the whole outcome as JSON, not only the content
    #[arg(long)]
    json: bool,
    /// Give the verdict, after the `before` hooks, and show what would run
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(flags: Flags, session: &Session) -> Result<(), Stop> {
    let arguments = match flags.arguments {
        Some(dash) if dash == "-" => Input::open()?.text(ext::MAX_ARGUMENT_BYTES)?,
        given => given.unwrap_or_default(),
    };
    let signals = Signals::cancelling(session)?;
    let outcome = match flags.dry_run {
        false => session.call(&flags.tool, &arguments).await,
        true => match session.preview(&flags.tool, &arguments).await {
            Ok(preview) => {
                // A hook that was interrupted has refused, which is not its verdict.
                signals.check()?;
                return if flags.json { console::print_json(&preview) } else { show_preview(&preview) };
            }
            Err(refusal) => refusal,
        },
    };
    tell_hidden_cause(&outcome);
    let printed = if flags.json { console::print_json(&outcome) } else { show(&outcome) };
    signals.check()?;
    console::finish(printed, !outcome.is_ok())
}

fn show(outcome: &Outcome) -> Result<(), Stop> {
    console::tell_each("repaired", outcome.repairs());
    for media in outcome.media() {
        let kind = media.mime_type();
        let size = media.data().len();
        console::note(format!("the result also holds {kind}, {size} bytes; `--json` prints it"));
    }
    console::print(outcome.content())
}

fn show_preview(preview: &Preview) -> Result<(), Stop> {
    console::tell_each("repaired", preview.repairs());
    let call = format!("{} {}", preview.tool(), preview.arguments());
    let action = preview.action().map(|action| format!("\nruns: {}", one_line(action))).unwrap_or_default();
    console::print(&format!("{}: {}\n{call}{action}", preview.verdict(), preview.reason()))
}

/// Shows the cause of an error that is hidden from the model to whoever runs the command.
pub(super) fn tell_hidden_cause(outcome: &Outcome) {
    if let Some(cause) = outcome.error().and_then(crate::Error::hidden_cause) {
        console::error(format!("`{}` failed: {cause}", outcome.tool()));
    }
}
