//! The chat: lines from a terminal, each a prompt or a command.

use std::path::PathBuf;

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::screen::Screen;
use crate::agent::{Agent, AgentError, Ending, Run, Usage};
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

const KEYS: &str = "Ctrl-C stops a turn. Up recalls a line, and Ctrl-R searches them.";

pub(super) async fn run(mut agent: Agent, rack: &Rack, screen: &Screen) -> Result<(), Stop> {
    let session = &screen.session;
    let signals = Signals::cancelling(session)?;
    // A chat that is not stored keeps no history of its input lines either.
    let mut lines =
        LineEditor::open(agent.id().and(session.data_dir()).map(|data_dir| data_dir.join("history")))?;
    let tools = session.tools().len();
    console::tell("chat", format!("{}, with {tools} tools; /help lists the commands", agent.model_name()));
    screen.start(&agent);
    // A resumed conversation goes on, or shows its last answer again.
    match agent.messages().last() {
        Some(_) if agent.is_unfinished() => tell_ending(agent.carry_on().await, screen),
        Some(last) => console::print(&last.content)?,
        None => {}
    }
    loop {
        signals.clear_interrupt()?;
        screen.check()?;
        session.clear_cancel();
        let Some(line) = lines.read(&signals, session).await? else { break };
        match line.trim() {
            "" => {}
            "/exit" | "/quit" => break,
            "/tools" => list::run(&list::Flags::default(), session)?,
            "/reload" => reload(rack, session).await,
            "/continue" if !agent.is_unfinished() => console::note("nothing is unfinished"),
            "/continue" => tell_ending(agent.carry_on().await, screen),
            "/usage" => {
                let Usage { input_tokens, output_tokens } = agent.usage();
                console::print(&format!("{input_tokens} tokens read, {output_tokens} written"))?;
            }
            "/help" => {
                let commands = COMMANDS.map(|(name, does)| format!("{name:<10} {does}\n")).concat();
                console::print(&(commands + KEYS))?;
            }
            _ if COMMANDS.iter().any(|(name, _)| line.split_whitespace().next() == Some(name)) => {
                console::error("a command stands alone on its line, with nothing after it");
            }
            word if looks_like_command(word) => {
                let hint = hint(word, COMMANDS.map(|(name, _)| name));
                let hint = if hint.is_empty() { "; /help lists them" } else { &hint };
                console::error(format!("there is no command `{}`{hint}", excerpt(word)));
            }
            _ => tell_ending(agent.run(&line).await, screen),
        }
    }
    if let Some(id) = agent.id().filter(|_| !agent.messages().is_empty()) {
        console::note(format!("`--resume {id}` goes on from here"));
    }
    Ok(())
}

/// Whether `line` is a slash and then only letters. A path, or a sentence that starts with one, is a prompt.
fn looks_like_command(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()))
}

fn tell_ending(ended: Result<Run, AgentError>, screen: &Screen) {
    screen.end_line();
    match ended {
        Ok(Run { status: Ending::Cancelled, .. }) => console::note("stopped; /continue goes on"),
        Ok(Run { reason: Some(reason), .. }) => console::note(reason),
        Ok(_) => {}
        Err(error) => console::error(error),
    }
}

async fn reload(rack: &Rack, session: &Session) {
    if let Err(error) = rack.reload().await {
        return console::error(format!("keeping the last good configuration:\n{error}"));
    }
    console::tell_diagnostics(&rack.warnings());
    match session.refresh().await {
        Ok(_) => console::tell("reloaded", format!("{} tools are offered", session.tools().len())),
        Err(error) => console::warn(format!("reloaded the configuration, but adding no tool: {error}")),
    }
}

struct LineEditor {
    /// The editor is moved to a thread while it waits for a line, and this is then `None`.
    editor: Option<DefaultEditor>,
    history: Option<PathBuf>,
}

impl LineEditor {
    fn open(history: Option<PathBuf>) -> Result<Self, Stop> {
        let mut editor = DefaultEditor::with_config(Config::builder().max_history_size(1000)?.build())?;
        if let Some(file) = history.as_ref().filter(|file| file.exists())
            && let Err(error) = editor.load_history(file)
        {
            console::warn(format!("cannot read the history of lines: {error}"));
        }
        Ok(Self { editor: Some(editor), history })
    }

    /// Reads a line, or gives `None` at the end of input. Ctrl-C gives an empty line.
    async fn read(&mut self, signals: &Signals, session: &Session) -> Result<Option<String>, Stop> {
        let Some(mut editor) = self.editor.take() else { return Ok(None) };
        let modes = terminal::Modes::now();
        let reading = tokio::task::spawn_blocking(move || (editor.readline("> "), editor));
        let (line, editor) = tokio::select! {
            read = reading => read?,
            () = signals.wait() => {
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
                console::warn(format!("cannot keep the history of lines in {}: {error}", file.display()));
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
