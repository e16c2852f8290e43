//! `call`: one call.

use super::console::{self, Stop};
use super::input::Input;
use super::signals::Signals;
use crate::engine::ext;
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
    /// Check the arguments and give the verdict, but run nothing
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
            Ok(preview) if flags.json => return console::print_json(&preview),
            Ok(preview) => return show_preview(&preview),
            Err(refusal) => refusal,
        },
    };
    tell_hidden_cause(&outcome);
    let printed = if flags.json { console::print_json(&outcome) } else { show(&outcome) };
    signals.check()?;
    console::finish(printed, !outcome.is_ok())
}

fn show(outcome: &Outcome) -> Result<(), Stop> {
    outcome.repairs().iter().for_each(|repair| console::tell("repaired", repair));
    for media in outcome.media() {
        let (kind, size) = (media.mime_type(), media.data().len());
        console::tell("note", format!("the result also holds {kind}, {size} bytes; `--json` prints it"));
    }
    console::print(outcome.content())
}

fn show_preview(preview: &Preview) -> Result<(), Stop> {
    preview.repairs().iter().for_each(|repair| console::tell("repaired", repair));
    console::print(&format!(
        "{}: {}\n{} {}",
        preview.verdict(),
        preview.reason(),
        preview.tool(),
        preview.arguments()
    ))
}

/// What is hidden from the model is not hidden from whoever runs the command.
pub(super) fn tell_hidden_cause(outcome: &Outcome) {
    if let Some(cause) = outcome.error().and_then(crate::Error::hidden_cause) {
        console::tell("error", format!("`{}` failed: {cause}", outcome.tool()));
    }
}
