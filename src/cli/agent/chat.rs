//! The chat: lines from a terminal, each a prompt or a command.

use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::screen::Screen;
use crate::agent::{Agent, AgentError, Ending, Run};
use crate::cli::console::{self, Stop};
use crate::cli::list;
use crate::cli::signals::Signals;
use crate::sys::text::name::hint;
use crate::sys::text::show::excerpt;
use crate::sys::{save, terminal};
use crate::{Rack, Session};

const COMMANDS: [(&str, &str); 6] = [
    ("/tools", "List the tools, and why any is not offered"),
    ("/reload", "Read the configuration again"),
    ("/continue", "Go on with a prompt that has no answer yet"),
    ("/usage", "Show the tokens that the conversation has cost"),
    ("/help", "Show this"),
    ("/exit", "Leave, as Ctrl-D does"),
];

pub(super) async fn run(
    mut agent: Agent,
    rack: &Rack,
    session: &Session,
    screen: &Screen,
) -> Result<(), Stop> {
    let signals = Signals::cancelling(session)?;
    // A chat that is not stored leaves no history of its lines either.
    let mut lines = Lines::open(agent.id().and(session.data_dir()).map(|data_dir| data_dir.join("history")))?;
    console::tell(
        "chat",
        format!("{}, with {} tools; /help lists the commands", agent.model_name(), session.tools().len()),
    );
    screen.start(&agent);
    match agent.messages().last() {
        Some(_) if agent.is_unfinished() => tell_ending(agent.carry_on().await, screen),
        Some(last) => console::print(&last.content)?,
        None => {}
    }
    loop {
        signals.forgive_interrupt()?;
        screen.check()?;
        session.clear_cancel();
        let Some(line) = lines.read(&signals, session).await? else { break };
        match line.trim() {
            "" => {}
            "/exit" | "/quit" => break,
            "/tools" => list::show_tools(session)?,
            "/reload" => reload(rack, session).await,
            "/continue" if !agent.is_unfinished() => console::tell("note", "nothing is unfinished"),
            "/continue" => tell_ending(agent.carry_on().await, screen),
            "/usage" => {
                let usage = agent.usage();
                console::print(&format!(
                    "{} tokens read, {} written",
                    usage.input_tokens, usage.output_tokens
                ))?;
            }
            "/help" => {
                let commands = COMMANDS.map(|(name, does)| format!("{name:<10} {does}\n")).concat();
                console::print(&format!(
                    "{commands}Ctrl-C stops a turn. Up recalls a line, and Ctrl-R searches them."
                ))?;
            }
            _ if COMMANDS.iter().any(|(name, _)| line.split_whitespace().next() == Some(name)) => {
                console::tell("error", "a command stands alone on its line, with nothing after it");
            }
            // A path, or a sentence that starts with one, is a prompt.
            word if word
                .strip_prefix('/')
                .is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic())) =>
            {
                let hint = hint(word, COMMANDS.map(|(name, _)| name));
                let hint = if hint.is_empty() { "; /help lists them" } else { &hint };
                console::tell("error", format!("there is no command `{}`{hint}", excerpt(word)));
            }
            _ => tell_ending(agent.run(&line).await, screen),
        }
    }
    if let Some(id) = agent.id().filter(|_| !agent.messages().is_empty()) {
        console::tell("note", format!("`--resume {id}` goes on from here"));
    }
    Ok(())
}

fn tell_ending(ended: Result<Run, AgentError>, screen: &Screen) {
    screen.end_line();
    match ended {
        Ok(Run { status: Ending::Cancelled, .. }) => console::tell("note", "stopped; /continue goes on"),
        Ok(Run { reason: Some(reason), .. }) => console::tell("note", reason),
        Ok(_) => {}
        Err(error) => console::tell("error", error),
    }
}

async fn reload(rack: &Rack, session: &Session) {
    if let Err(error) = rack.reload().await {
        return console::tell("error", format!("keeping the last good configuration:\n{error}"));
    }
    console::tell_diagnostics(&rack.warnings());
    match session.refresh().await {
        Ok(_) => console::tell("reloaded", format!("{} tools are offered", session.tools().len())),
        Err(error) => {
            console::tell("warning", format!("reloaded the configuration, but adding no tool: {error}"))
        }
    }
}

/// The line editor, which is away on a thread while it waits.
struct Lines {
    editor: Option<DefaultEditor>,
    history: Option<PathBuf>,
}

impl Lines {
    fn open(history: Option<PathBuf>) -> Result<Self, Stop> {
        let mut editor = DefaultEditor::with_config(Config::builder().max_history_size(1000)?.build())?;
        if let Some(Err(error)) =
            history.as_ref().filter(|file| file.exists()).map(|file| editor.load_history(file))
        {
            console::tell("warning", format!("cannot read the history of lines: {error}"));
        }
        Ok(Self { editor: Some(editor), history })
    }

    /// `None` at the end of input. Ctrl-C gives an empty line.
    async fn read(&mut self, signals: &Signals, session: &Session) -> Result<Option<String>, Stop> {
        let Some(mut editor) = self.editor.take() else { return Ok(None) };
        let modes = terminal::Modes::now();
        let reading = tokio::task::spawn_blocking(move || (editor.readline("> "), editor));
        let (line, editor) = tokio::select! {
            read = reading => read?,
            () = signals.come() => {
                // The editor cannot be stopped, and would leave the terminal raw.
                modes.restore();
                return signals.check().map(|()| None);
            }
        };
        let editor = self.editor.insert(editor);
        if let Ok(line) = &line {
            let mut kept = line.clone();
            session.vars().mask(&mut kept);
            editor.add_history_entry(kept)?;
        }
        if let Some(file) = &self.history {
            let made = file.parent().map_or(Ok(()), save::private_folder);
            if let Err(error) = made.map_err(ReadlineError::from).and_then(|()| editor.append_history(file)) {
                console::tell(
                    "warning",
                    format!("cannot keep the history of lines in {}: {error}", file.display()),
                );
                self.history = None;
            }
        }
        match line {
            Ok(line) => Ok(Some(line)),
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(Stop::Unusable(format!("cannot read from the terminal: {error}"))),
        }
    }
}
