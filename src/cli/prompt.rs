//! Asks the user at the terminal: for approval, and for a tool's questions.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::console::one_line;
use super::progress::CallDisplay;
use crate::sys::terminal;
use crate::{Answer, ApprovalRequest, Approver, Question};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub(super) struct Prompt {
    display: CallDisplay,
    /// The lock keeps a second question waiting while one is being asked.
    terminal: Arc<Mutex<File>>,
}

impl Prompt {
    /// Opens the terminal, or gives `None` if nobody is there to see a question.
    pub(super) fn open(display: CallDisplay) -> Option<Self> {
        let terminal = terminal::open().ok().filter(|_| std::io::stderr().is_terminal())?;
        Some(Self { display, terminal: Arc::new(terminal.into()) })
    }

    /// Shows `text`, and gives the line that the user types or the reason why there is none.
    async fn ask(&self, text: &str) -> Result<String, &'static str> {
        let terminal = self.terminal.lock().await;
        let _aside = self.display.suspend();
        terminal::discard_input(&terminal);
        let _ = write!(std::io::stderr(), "{text}");
        let line = tokio::time::timeout(ANSWER_TIMEOUT, terminal::read_line(&terminal)).await;
        line.map_err(|_| "nobody answered within five minutes")?.ok_or("the input ended before an answer")
    }

    pub(super) async fn question(self, question: Question) -> crate::Result<String> {
        if let Some(schema) = question.form() {
            return self.form(question.text(), schema).await;
        }
        let numbered = question.choices().iter().zip(1..);
        let choices: String =
            numbered.map(|(choice, number)| format!("  {number}. {}\n", one_line(choice))).collect();
        let answer = self.ask(&format!("{}\n{choices}> ", one_line(question.text()))).await?;
        let number = answer.trim().parse::<usize>().ok();
        let chosen = number.and_then(|number| question.choices().get(number.checked_sub(1)?));
        Ok(chosen.cloned().unwrap_or(answer))
    }

    /// Asks for one field at a time. A field that the user leaves blank is left out.
    async fn form(&self, text: &str, schema: &Value) -> crate::Result<String> {
        let mut heading = format!("{}\n", one_line(text));
        let mut filled = Map::new();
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
