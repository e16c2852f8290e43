//! The `todo` toolset: the session's list of steps.

use std::collections::HashSet;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::sys::version::Version;
use crate::{Context, Error, Result, tool};

const MAX_ITEMS: usize = 256;
const MAX_ITEM_CHARS: usize = 4000;
/// The limit on all ids and texts together, so that the list is shown whole under the default `max_output`.
const MAX_BYTES: usize = 30_000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ItemStatus {
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ItemUpdate {
    id: String,
    content: Option<String>,
    status: Option<ItemStatus>,
}

#[derive(Serialize, Deserialize)]
struct Item {
    id: String,
    content: String,
    status: ItemStatus,
}

#[derive(Serialize, Deserialize)]
struct List {
    version: Version<1>,
    items: Vec<Item>,
}

/// Why a list is left as it was.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("an `id` is blank")]
    BlankId,
    #[error("the id `{0}` is given twice")]
    Repeated(String),
    #[error("the `content` of `{0}` is blank: say what is to be done")]
    Blank(String),
    #[error("the `content` of `{0}` is over {MAX_ITEM_CHARS} characters: shorten it")]
    Long(String),
    #[error("`{0}` needs both `content` and `status`: only a known id, with `merge`, may leave one out")]
    Partial(String),
    #[error("it would have over {MAX_ITEMS} items: replace it with one that leaves out what is finished")]
    TooMany,
    #[error("it would have over {MAX_BYTES} bytes of text: shorten the items, or leave out what is finished")]
    TooBig,
}

/// This lock is held from reading the list until it is stored, since the inner calls of two parents can run
/// at once.
#[derive(Default)]
struct ListLock(Mutex<()>);

/// Track the steps of a longer task, in order, and mark each as you start and finish it. No arguments
/// reads the list. `todos` replaces it; a new item needs all three fields.
#[tool(stateful, brief = unfinished)]
pub(crate) fn todo(
    todos: Option<Vec<ItemUpdate>>,
    /// Change only the given fields of known ids, and append new items.
    #[arg(default = false)]
    merge: bool,
    ctx: &Context,
) -> Result<Value> {
    let list_lock = ctx.local::<ListLock>();
    let _alone = lock(&list_lock.0);
    let mut list = List::of(ctx)?;
    if let Some(todos) = todos {
        if !merge {
            list.items.clear();
        }
        list.merge(todos)
            .map_err(|refusal| Error::invalid_arguments(format!("the list is unchanged, since {refusal}")))?;
        ctx.keep(&list)?;
    }
    let count = |status| list.items.iter().filter(|item| item.status == status).count();
    let summary = json!({
        "total": list.items.len(),
        "pending": count(ItemStatus::Pending),
        "in_progress": count(ItemStatus::InProgress),
        "completed": count(ItemStatus::Completed),
        "cancelled": count(ItemStatus::Cancelled),
    });
    Ok(json!({ "todos": list.items, "summary": summary }))
}

impl List {
    fn of(ctx: &Context) -> Result<Self> {
        Ok(ctx.kept()?.unwrap_or(Self { version: Version, items: Vec::new() }))
    }

    fn merge(&mut self, todos: Vec<ItemUpdate>) -> Result<(), Refusal> {
        let mut seen = HashSet::new();
        for ItemUpdate { id, content, status } in todos {
            match &content {
                _ if id.trim().is_empty() => return Err(Refusal::BlankId),
                _ if !seen.insert(id.clone()) => return Err(Refusal::Repeated(excerpt(&id))),
                Some(text) if text.trim().is_empty() => return Err(Refusal::Blank(excerpt(&id))),
                Some(text) if text.chars().count() > MAX_ITEM_CHARS => {
                    return Err(Refusal::Long(excerpt(&id)));
                }
                _ => {}
            }
            match (self.items.iter_mut().find(|item| item.id == id), content, status) {
                (Some(item), content, status) => {
                    item.status = status.unwrap_or(item.status);
                    if let Some(content) = content {
                        item.content = content;
                    }
                }
                (None, Some(content), Some(status)) => self.items.push(Item { id, content, status }),
                (None, ..) => return Err(Refusal::Partial(excerpt(&id))),
            }
            if self.items.len() > MAX_ITEMS {
                return Err(Refusal::TooMany);
            }
        }
        let bytes: usize = self.items.iter().map(|item| item.id.len() + item.content.len()).sum();
        if bytes > MAX_BYTES { Err(Refusal::TooBig) } else { Ok(()) }
    }
}

/// Briefs the model on what is left. Finished items are only counted, since a model that rereads one tends to
/// redo it.
fn unfinished(ctx: &Context) -> Result<String> {
    let List { items, .. } = List::of(ctx)?;
    let line = |item: &Item| {
        let status = match item.status {
            ItemStatus::Pending => "pending",
            ItemStatus::InProgress => "in_progress",
            ItemStatus::Completed | ItemStatus::Cancelled => return None,
        };
        Some(format!("\n- {} ({status}): {}", item.id, item.content.replace('\n', "\n  ")))
    };
    let lines: Vec<_> = items.iter().filter_map(line).collect();
    Ok(match (lines.len(), items.len()) {
        (_, 0) => String::new(),
        (0, _) => format!("Every item of your `{}` list is finished.", ctx.tool_name()),
        (left, all) => {
            format!("Unfinished in your `{}` list, {left} of {all}:{}", ctx.tool_name(), lines.concat())
        }
    })
}
