//! Asks the user at the terminal: for approval, and for a tool's questions.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::console::one_line;
use super::progress::Board;
use crate::sys::terminal;
use crate::{Answer, ApprovalRequest, Approver, Question};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Prompt {
    board: Board,
    /// Locked by the question that is being asked.
    terminal: Arc<Mutex<File>>,
}

impl Prompt {
    /// `None` unless someone is there to see the question.
    pub(super) fn open(board: Board) -> Option<Self> {
        let terminal = terminal::open().ok().filter(|_| std::io::stderr().is_terminal())?;
        Some(Self { board, terminal: Arc::new(terminal.into()) })
    }

    /// The line that the user types after `text`, or why there is none.
    async fn ask(&self, text: &str) -> Result<String, &'static str> {
        let terminal = self.terminal.lock().await;
        let _aside = self.board.step_aside();
        terminal::discard_input(&terminal);
        let _ = write!(std::io::stderr(), "{text}");
        let line = tokio::time::timeout(PATIENCE, terminal::read_line(&terminal)).await;
        line.map_err(|_| "nobody answered within five minutes")?.ok_or("the input ended before an answer")
    }

    pub(super) async fn question(self, question: Question) -> crate::Result<String> {
        if let Some(schema) = question.form() {
            return self.form(question.text(), schema).await;
        }
        let choices: String = question
            .choices()
            .iter()
            .enumerate()
            .map(|(index, choice)| format!("  {}. {}\n", index + 1, one_line(choice)))
            .collect();
        let answer = self.ask(&format!("{}\n{choices}> ", one_line(question.text()))).await?;
        let chosen = answer
            .trim()
            .parse::<usize>()
            .ok()
            .and_then(|number| question.choices().get(number.checked_sub(1)?));
        Ok(chosen.cloned().unwrap_or(answer))
    }

    /// Asks for one field at a time. One that is left blank is left out.
    async fn form(&self, text: &str, schema: &Value) -> crate::Result<String> {
        let (mut heading, mut filled) = (format!("{}\n", one_line(text)), Map::new());
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let hints = ["description", "enum", "default"]
                .iter()
                .filter_map(|key| Some(format!(", {key} {}", field.get(key)?)));
            let label =
                format!("{name} ({}{})", field["type"].as_str().unwrap_or("text"), String::from_iter(hints));
            let answer =
                self.ask(&format!("{}  {}: ", std::mem::take(&mut heading), one_line(&label))).await?;
            filled.extend((!answer.trim().is_empty()).then(|| (name.clone(), answer.into())));
        }
        if !heading.is_empty() {
            self.ask(&format!("{heading}  Enter goes on: ")).await?;
        }
        crate::engine::ext::filled_form(schema, &filled.into())
    }
}

impl Approver for Prompt {
    async fn review(&self, request: ApprovalRequest) -> Answer {
        let action =
            request.action().map(|action| format!("  runs:      {}\n", one_line(action))).unwrap_or_default();
        let [tool, reason, arguments, rule] =
            [request.tool(), request.reason(), request.arguments(), request.rule()].map(one_line);
        let text = format!(
            "{tool} needs approval: {reason}\n  arguments: {arguments}\n{action}  rule:      {rule}\n\
             Allow it [o]nce, the rule for this [s]ession or [a]lways, or [n]o? "
        );
        let answer = self.ask(&text).await.map(|line| line.trim().to_lowercase());
        Answer::No(match answer.as_deref() {
            Ok("o" | "once" | "y" | "yes") => return Answer::Once,
            Ok("s" | "session") => return Answer::Session,
            Ok("a" | "always") => return Answer::Always,
            Ok("n" | "no") => "the user refused it".into(),
            Ok("") => "the user's answer was an empty line".into(),
            Ok(_) => "the user's answer was none of the choices".into(),
            Err(why) => (*why).into(),
        })
    }
}
