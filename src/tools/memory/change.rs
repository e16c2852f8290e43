//! One change to a memory file: what makes it acceptable, and what it does.

use schemars::JsonSchema;
use serde::Deserialize;

use super::notes::{self, Notes};
use crate::Context;
use crate::sys::text::show::excerpt;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Add,
    Replace,
    Remove,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Operation {
    pub(super) action: Action,
    pub(super) content: Option<String>,
    pub(super) old_text: Option<String>,
}

/// Why a change is not made.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Fields(&'static str),
    #[error("`content` holds a secret: note the name of its variable, and not its value")]
    Secret,
    #[error(
        "`content` has the line `{0}`, which is part of the file's format: make each entry its own `add`"
    )]
    Reserved(String),
    #[error("`content` holds the invisible character U+{:04X}: leave it out", u32::from(*.0))]
    Invisible(char),
    #[error("no entry holds `{0}`")]
    Nowhere(String),
    #[error("`{}` is in {} places: give more of the one that you mean", .0, .1.len())]
    Several(String, Vec<String>),
}

/// An operation whose fields fit its action. No text in it is blank.
pub(super) enum Change {
    Add(String),
    Replace { old_text: String, content: String },
    Remove(String),
}

impl Change {
    pub(super) fn new(operation: Operation, ctx: &Context) -> Result<Self, Refusal> {
        let content = tidied(operation.content);
        let old_text = tidied(operation.old_text);
        content.as_deref().map_or(Ok(()), |content| check_content(content, ctx))?;
        match (operation.action, content, old_text) {
            (Action::Add, Some(content), None) => Ok(Self::Add(content)),
            (Action::Replace, Some(content), Some(old_text)) => Ok(Self::Replace { old_text, content }),
            (Action::Remove, None, Some(old_text)) => Ok(Self::Remove(old_text)),
            (Action::Add, ..) => Err(Refusal::Fields("`add` needs `content`, and takes no `old_text`")),
            (Action::Replace, ..) => Err(Refusal::Fields("`replace` needs `old_text` and `content`")),
            (Action::Remove, ..) => Err(Refusal::Fields("`remove` needs `old_text`, and takes no `content`")),
        }
    }

    /// Makes the change. The report says what was done, and quotes any text that was removed.
    pub(super) fn apply(&self, notes: &mut Notes) -> Result<String, Refusal> {
        let (old_text, content) = match self {
            Self::Add(content) if notes.holds(content) => return Ok("That is already there.".into()),
            Self::Add(content) => {
                notes.add(content);
                return Ok("Added.".into());
            }
            Self::Replace { old_text, content } => (old_text, Some(content)),
            Self::Remove(old_text) => (old_text, None),
        };
        let selection = notes.find(old_text)?;
        let old = notes.at(&selection);
        let is_whole = selection.is_whole_entry();
        match content {
            // A second copy would outlive the `remove` of the first.
            Some(content) if is_whole && *content != old && notes.entries().contains(content) => {
                notes.remove(selection);
                return Ok(format!("Removed: {old}\nThe new text is already there."));
            }
            Some(content) => notes.replace(selection, content),
            None => notes.remove(selection),
        }
        let verb = if content.is_some() { "Replaced" } else { "Removed" };
        let rest = "\nThe entry's other lines stay, since a person may have added them.";
        Ok(format!("{verb}: {old}{}", if is_whole { "" } else { rest }))
    }
}

/// Trims a text. A blank counts as left out, since some models fill in every parameter.
pub(super) fn tidied(text: Option<String>) -> Option<String> {
    Some(text?.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
}

fn check_content(content: &str, ctx: &Context) -> Result<(), Refusal> {
    if ctx.vars().holds_secret(content) {
        return Err(Refusal::Secret);
    }
    if let Some(line) = content.lines().find(|line| notes::is_reserved(line)) {
        return Err(Refusal::Reserved(excerpt(line.trim())));
    }
    let hidden = with_visibility(content).find(|(_, is_hidden)| *is_hidden);
    hidden.map_or(Ok(()), |(c, _)| Err(Refusal::Invisible(c)))
}

/// Spells out the invisible characters of `text`, which may have been written without the tool's checks.
pub(super) fn revealed(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (c, is_hidden) in with_visibility(text) {
        if is_hidden { shown.extend(c.escape_unicode()) } else { shown.push(c) }
    }
    shown
}

/// Each character, with whether it is hidden from someone who reads the file.
fn with_visibility(text: &str) -> impl Iterator<Item = (char, bool)> {
    let is_joiner = |c| matches!(c, '\u{200c}'..='\u{200f}');
    std::iter::once(' ').chain(text.chars()).zip(text.chars()).map(move |(before, c)| {
        let is_hidden = match c {
            '\n' | '\t' => false,
            // Emoji, and Persian, Hebrew and Indic words, are spelt with single joiners.
            _ if is_joiner(c) => before.is_ascii() || is_joiner(before),
            '\u{ad}' | '\u{200b}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' => true,
            '\u{e0000}'..='\u{e007f}' => true,
            _ => c.is_control(),
        };
        (c, is_hidden)
    })
}
