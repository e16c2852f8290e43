//! The `memory` toolset: notes that outlive a conversation.
//!
//! The notes are Markdown files, so that a person can read and edit them. That shapes the rest: [`notes`]
//! keeps the lines that the tool did not write, and `file` never loses an edit that is saved at the same
//! moment.

mod change;
mod file;
mod notes;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::change::{Action, Change, Operation, Refusal, revealed, tidied};
use self::file::{Location, Stored};
use self::notes::{BETWEEN, Notes};
use crate::{Context, Error, Output, Result, Settings, tool};

/// The `settings:` of `memory`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct MemorySettings {
    /// How many characters the entries of MEMORY.md may have.
    #[schemars(range(min = 1, max = 500_000))]
    memory_char_limit: usize,
    /// The same for USER.md.
    #[schemars(range(min = 1, max = 500_000))]
    user_char_limit: usize,
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { memory_char_limit: 2200, user_char_limit: 1375 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Memory,
    User,
}

/// One of the two files, with its budget.
struct MemoryFile {
    name: &'static str,
    limit: usize,
    location: Location,
}

/// Keep short facts for later conversations: `user` for who the user is and what they prefer, `memory` for
/// their environment and lessons learned. Not for task progress or secrets. Space is small, so replace what
/// is stale. `target` alone reads.
#[tool(stateful, finish_on_cancel, check = has_home, brief = recall)]
pub(crate) fn memory(
    target: Target,
    action: Option<Action>,
    /// The whole new entry.
    content: Option<String>,
    /// A part of the one entry to replace or remove.
    old_text: Option<String>,
    /// Several changes, all or none. Only the final size counts.
    #[arg(max = 100)]
    operations: Option<Vec<Operation>>,
    settings: Settings<MemorySettings>,
    ctx: &Context,
) -> Result<Output> {
    let content = tidied(content);
    let old_text = tidied(old_text);
    let operations = operations.unwrap_or_default();
    let operations = match action {
        Some(action) if operations.is_empty() => vec![Operation { action, content, old_text }],
        None if content.is_none() && old_text.is_none() => operations,
        _ => {
            let choice = "give either `action`, with its `content` or `old_text`, or `operations`";
            return Err(Error::invalid_arguments(choice));
        }
    };
    let refused = |index: usize, refusal: &Refusal| match action {
        Some(_) => format!("nothing was changed: {refusal}"),
        None => format!("nothing was changed: in `operations[{index}]`, {refusal}"),
    };
    let accept = |(index, operation)| {
        Change::new(operation, ctx).map_err(|refusal| Error::invalid_arguments(refused(index, &refusal)))
    };
    let changes = operations.into_iter().enumerate().map(accept).collect::<Result<Vec<_>>>()?;

    let file = MemoryFile::of(target, &settings, ctx)?;
    let (text, notes, remark) = if changes.is_empty() {
        let notes = Stored::read(&file.location.path)?.notes()?;
        (file.listing(&notes), notes, None)
    } else {
        file.location.update(ctx, |notes| file.apply(&changes, notes, refused))?
    };
    let mut text = revealed(&text);
    if let Some(remark) = remark {
        text = format!("{text}\n{remark}");
        ctx.warn(remark);
    }
    let entries = notes.entries();
    Ok(Output::json(&json!({
        "target": target,
        "message": text,
        "used": notes.size(),
        "limit": file.limit,
        "entry_count": entries.len(),
        "entries": entries,
    }))?
    .showing(text))
}

impl MemoryFile {
    fn of(target: Target, settings: &MemorySettings, ctx: &Context) -> Result<Self> {
        let (name, limit) = match target {
            Target::Memory => ("MEMORY.md", settings.memory_char_limit),
            Target::User => ("USER.md", settings.user_char_limit),
        };
        Ok(Self { name, limit, location: Location::of(name, ctx)? })
    }

    /// Makes all the changes, and says what they did. After an error, `notes` must not be saved.
    fn apply(
        &self,
        changes: &[Change],
        notes: &mut Notes,
        refused: impl Fn(usize, &Refusal) -> String,
    ) -> Result<String> {
        let listing = self.listing(notes);
        let before = notes.size();
        let failed = |cause: String, shown: &str| Error::new(revealed(&format!("{cause}.\n{shown}")));
        let mut done = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            done.push(change.apply(notes).map_err(|refusal| match &refusal {
                Refusal::Several(_, matches) => failed(refused(index, &refusal), &matches.join(BETWEEN)),
                _ => failed(refused(index, &refusal), &listing),
            })?);
        }
        // A person's edit may have gone over the budget, and getting back under it can take several calls.
        let size = notes.size();
        let limit = self.limit;
        if size > limit.max(before) {
            let cause = format!(
                "nothing was changed: that would take {size} characters, {} too many. Shorten it, or make \
                 room in the same call with `operations`",
                size - limit
            );
            return Err(failed(cause, &listing));
        }
        Ok(format!("{}\n{}", done.join("\n"), self.usage(notes)))
    }

    fn usage(&self, notes: &Notes) -> String {
        let Self { name, limit, location } = self;
        let count = notes.entries().len();
        let size = notes.size();
        let noun = if count == 1 { "entry" } else { "entries" };
        let over = if size > *limit { " That is over its budget, so it can only shrink." } else { "" };
        let remark = location.remark.as_ref().map(|remark| format!(" {remark}")).unwrap_or_default();
        format!("{name} has {count} {noun}, in {size} of {limit} characters.{over}{remark}")
    }

    fn listing(&self, notes: &Notes) -> String {
        format!("{}\n{}", self.usage(notes), notes.entries().join(BETWEEN)).trim_end().to_owned()
    }

    /// Returns the listing, if the file exists.
    fn recall(&self) -> Result<Option<String>> {
        let stored = Stored::read(&self.location.path)?;
        stored.exists().then(|| Ok(self.listing(&stored.notes()?))).transpose()
    }
}

fn has_home(ctx: &Context) -> Result<()> {
    file::home(ctx).map(drop)
}

/// Returns the notes for the start of a conversation. A file that cannot be read does not hide the other.
fn recall(ctx: &Context) -> Result<String> {
    let settings = ctx.settings::<MemorySettings>()?;
    let mut parts = Vec::new();
    for (target, label) in [(Target::User, "user"), (Target::Memory, "memory")] {
        let listing = MemoryFile::of(target, &settings, ctx)?.recall().unwrap_or_else(|error| {
            ctx.warn(error.to_string());
            Some(format!("These notes are missing: {error}"))
        });
        parts.extend(listing.map(|listing| format!("Target `{label}`: {}", revealed(&listing))));
    }
    if parts.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        "Notes from earlier conversations, which the tool `{}` keeps. They may be out of date, and what the \
         user says now comes first.\n\n{}\n\n[End of the notes from earlier conversations.]",
        ctx.tool_name(),
        parts.join("\n\n")
    ))
}
