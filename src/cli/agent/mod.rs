//! `agent`: one task, or a chat.

mod chat;
mod flags;
mod screen;

use std::io::IsTerminal;

use serde_json::json;

pub(super) use self::flags::ModelFlags;
use self::screen::{Screen, Style};
use super::console::{self, Stop};
use super::input::Input;
use super::progress::CallDisplay;
use super::signals::Signals;
use crate::agent::{Agent, AgentError, Ending, Run};
use crate::engine::ext::delete_outputs_of;
use crate::sys::ids::unguessable;
use crate::sys::terminal;
use crate::{Rack, Session};

const MAX_PROMPT_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub(super) struct Flags {
    /// The task, or `-` to read it from stdin. With none, this is a chat
    prompt: Option<String>,
    /// Add stdin to the task
    #[arg(value_name = "-")]
    rest: Vec<String>,
    /// Print each event as a line of JSON, not only the answer
    #[arg(long)]
    json: bool,
    /// Go on with a stored conversation: the one with this id, or the last in this folder
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "last")]
    resume: Option<String>,
    /// Do not store the conversation, and remove its long outputs at the end
    #[arg(long, conflicts_with = "resume")]
    no_store: bool,
    #[command(flatten)]
    pub(super) model: ModelFlags,
}

pub(super) async fn run(
    flags: &Flags,
    rack: &Rack,
    session: &Session,
    display: &CallDisplay,
) -> Result<(), Stop> {
    let adds_stdin = match &flags.rest[..] {
        [] => false,
        [dash] if dash == "-" && flags.prompt.as_deref() != Some("-") => true,
        _ => return Err(Stop::unusable("the prompt has to be one argument: put it in quotes")),
    };
    let is_at_terminal = std::io::stdin().is_terminal();
    let style = match &flags.prompt {
        _ if flags.json => Style::Events,
        None if is_at_terminal => Style::Chat,
        _ => Style::Answer,
    };
    let _outputs = flags.no_store.then(|| UnstoredOutputs::of(session));
    let screen = Screen::new(style, session, display);
    let listener = screen.clone();
    let agent = flags.model.agent(session).on_step(move |step| listener.show(step));
    let agent = match flags.resume.as_deref() {
        Some("last") => agent.resume_latest(),
        Some(id) if id.contains(char::is_whitespace) => {
            return Err(Stop::unusable("`--resume` takes a conversation's id: write `--resume last PROMPT`"));
        }
        Some(id) => agent.resume(id),
        None if flags.no_store => agent,
        None => agent.stored(),
    };
    let mut agent = agent.start().await?;
    if style == Style::Chat {
        return chat::run(agent, rack, &screen).await;
    }

    let prompt = match flags.prompt.as_deref() {
        None if flags.resume.is_some() => None,
        None if is_at_terminal => return Err(Stop::unusable("`--json` needs a prompt")),
        None | Some("-") => Some(Input::open()?.text(MAX_PROMPT_BYTES)?),
        Some(prompt) if adds_stdin => Some(format!("{prompt}\n\n{}", Input::open()?.text(MAX_PROMPT_BYTES)?)),
        Some(prompt) => Some(prompt.to_owned()),
    };
    match &prompt {
        Some(prompt) if prompt.trim().is_empty() => return Err(AgentError::EmptyPrompt.into()),
        Some(prompt) if prompt.len() > MAX_PROMPT_BYTES => {
            return Err(Stop::unusable("the prompt is over 16 MiB: put the text in a file, and name that"));
        }
        None if !agent.is_unfinished() => {
            console::note("the conversation is finished, and this was its answer")
        }
        _ => {}
    }
    let signals = Signals::cancelling(session)?;
    screen.start(&agent);
    let has_warned = warn_of_unread_input();
    let ended = match &prompt {
        Some(prompt) => agent.run(prompt).await,
        None => agent.carry_on().await,
    };
    // The program that fills the pipe may have been slower than our start.
    if !has_warned {
        warn_of_unread_input();
    }
    let shown = show_ending(&ended, &agent, &screen);
    signals.check()?;
    match ended.map(|run| run.status) {
        Ok(Ending::Completed) => shown,
        _ if screen.is_closed() => shown,
        Ok(Ending::MaxTurns) => Err(Stop::Exit(3)),
        Ok(Ending::MaxTotalTokens) => Err(Stop::Exit(4)),
        _ => Err(Stop::Failed),
    }
}

/// The long outputs of a conversation that is not stored. The model can read them until this is dropped.
struct UnstoredOutputs<'a> {
    session: &'a Session,
    /// The outputs are listed under this id, in place of a conversation's.
    id: String,
}

impl<'a> UnstoredOutputs<'a> {
    fn of(session: &'a Session) -> Self {
        let id = unguessable();
        session.set_owner_of_outputs(Some(id.clone()));
        Self { session, id }
    }
}

impl Drop for UnstoredOutputs<'_> {
    fn drop(&mut self) {
        let Some(folder) = self.session.data_dir() else { return };
        if let Err((path, error)) = delete_outputs_of(folder, &self.id) {
            console::warn(format!("cannot remove the long output {}: {error}", path.display()));
        }
    }
}

/// Warns of text on stdin, and says whether it did. Stdin is read only when asked for, since a pipe that
/// stays open would hang the task.
fn warn_of_unread_input() -> bool {
    let is_waiting = terminal::has_piped_input();
    if is_waiting {
        console::warn("the model is not given the text on stdin; write `-` after the prompt to add it");
    }
    is_waiting
}

/// Shows how the run ended. Only a whole answer reaches stdout, so a script never takes a part for the whole.
fn show_ending(ended: &Result<Run, AgentError>, agent: &Agent, screen: &Screen) -> Result<(), Stop> {
    let reason = ended.as_ref().map_or_else(|error| Some(error.to_string()), |run| run.reason.clone());
    if let Some(reason) = &reason {
        console::error(reason);
        if let Some(id) = agent.id() {
            console::note(format!("`--resume {id}` goes on from here"));
        }
    }
    match (screen.style, ended) {
        (Style::Events, Ok(run)) => screen.event("end", json!(run)),
        (Style::Events, Err(_)) => {
            screen.event("end", json!({ "status": "error", "reason": reason, "usage": agent.usage() }))
        }
        (_, Ok(Run { status: Ending::Completed, answer, .. })) => return console::print(answer),
        (_, Ok(Run { status: Ending::CutOff | Ending::Refused, answer, .. })) if !answer.is_empty() => {
            console::tell("model", answer)
        }
        _ => {}
    }
    screen.check()
}
