//! What a command gets on its stdin.

use serde_json::Value;

use super::{Word, interpreters, queries};
use crate::engine::ext::Vars;
use crate::sources::arguments::Arguments;
use crate::sources::binder::Binder;
use crate::sources::splices::Language;
use crate::sources::template::{Template, join};
use crate::{Code, Result};

const AT: &str = "/stdin";

pub(super) enum Input {
    Nothing,
    /// All the arguments, as JSON.
    Arguments,
    Text(Template),
}

impl Input {
    /// Reads the key `stdin` of the command `words`. Every other template must have been bound already.
    pub(super) fn new(written: Option<&str>, words: &[&Word], binder: &mut Binder<'_>) -> Self {
        match written {
            None if binder.leaves_unnamed() => Self::Arguments,
            None | Some("") => Self::Nothing,
            Some(text) if binder.names_all(text) => Self::Arguments,
            Some(text) => {
                let template = binder.template(text, AT);
                check(&template, words, binder);
                Self::Text(template)
            }
        }
    }

    /// Returns the text of one call, if there is any.
    pub(super) fn text(&self, arguments: &Arguments<'_>, vars: &Vars) -> Result<Option<String>> {
        match self {
            // The newline is for a program that reads a line.
            Self::Arguments => Ok(Some(format!("{}\n", arguments.text))),
            _ => self.written(&arguments.value, vars),
        }
    }

    /// Returns the author's own template as one call fills it.
    pub(super) fn written(&self, arguments: &Value, vars: &Vars) -> Result<Option<String>> {
        let Self::Text(template) = self else { return Ok(None) };
        Ok(template.fill(arguments, vars)?.as_deref().map(join))
    }
}

fn check(template: &Template, words: &[&Word], binder: &mut Binder<'_>) {
    if let Some(slot) = template.slots().next()
        && let Some(program) = interpreters::running_input(words)
    {
        let message = format!("`{}` is put inside text that `{program}` runs as code", slot.name);
        let help = "give the program its code in `command`, and the value as a separate argument";
        return binder.flag(Code::ShellInjection, AT, message, help);
    }
    if let Some(language) = queries::language_of_input(words).or_else(|| Language::of(template)) {
        language.refuse(template, "", AT, binder);
    }
    if let Some(slot) = template.optional_among_words() {
        let message = format!("when `{}` is left out, all the rest of `stdin` goes with it", slot.name);
        binder.flag(
            Code::InvalidTemplate,
            AT,
            message,
            "make it required, or give it a default such as `\"\"`",
        );
    }
}
