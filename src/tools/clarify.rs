//! The `clarify` toolset: a question for the user.

use crate::{Context, Error, Question, Result, tool};

/// Ask the user a question, when you cannot go on without the answer or a guess would cost much.
#[tool(check = has_user)]
pub(crate) async fn clarify(
    question: &str,
    /// Answers to pick from. The user may give another.
    #[arg(max = 4)]
    choices: Option<Vec<String>>,
    ctx: &Context,
) -> Result<String> {
    if question.trim().is_empty() {
        return Err(Error::invalid_arguments("`question` is empty: say what you need to know"));
    }
    let choices = choices.into_iter().flatten().filter(|choice| !choice.trim().is_empty());
    match ctx.ask(Question::new(question.trim()).with_choices(choices)).await?.trim() {
        "" => Err(Error::new("the user gave no answer: decide for yourself, and say what you assumed")),
        answer => Ok(format!("The user answered: {answer}")),
    }
}

fn has_user(ctx: &Context) -> Result<()> {
    if ctx.can_ask() {
        return Ok(());
    }
    Err(Error::new("nobody can answer here: it needs a terminal, or an MCP client that takes elicitation"))
}
