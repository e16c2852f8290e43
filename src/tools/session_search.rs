//! The `session_search` toolset: recall of past conversations.

use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::conversations::{
    Conversation, Conversations, Found, Hit, MAX_WORDS, Message, Order, Query, Reach, Role, Search,
};
use crate::agent::current_conversation;
use crate::sys::text::show::excerpt;
use crate::tools::non_blank;
use crate::{Context, Error, Result, Session, Status, tool};

/// How many messages are shown from the start of a conversation.
const FIRST_MESSAGES: u32 = 20;
/// How many messages are shown from the end of a conversation.
const LAST_MESSAGES: u32 = 10;
/// The bytes shown of a message among others.
const LISTED_BYTES: usize = 600;
/// The bytes shown of the message that `around_message_id` names.
const MIDDLE_BYTES: usize = 2400;
/// The bytes shown of a message by itself.
const SINGLE_BYTES: usize = 20_000;
const TITLE_LEN: usize = 160;
/// The bytes that a heading or a line in brackets may take, besides a title.
const FRAME: usize = 150;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    Newest,
    Oldest,
}

/// Recall past conversations. No arguments lists the latest; `query` searches them; `session_id` reads
/// or searches one, and `around_message_id` shows a part of it.
#[tool(read_only, stateful, check = has_data_dir, unsupported = [("profile", "there are no profiles here")])]
#[allow(clippy::too_many_arguments, reason = "they are the tool's parameters")]
pub(crate) fn session_search(
    /// Words, "a phrase", a OR b, prefix*.
    query: Option<String>,
    #[arg(default = 3, min = 1, max = 50)] limit: u8,
    #[arg(default = 0)] offset: u32,
    /// Default: best match.
    sort: Option<Sort>,
    session_id: Option<String>,
    around_message_id: Option<u32>,
    /// Messages on each side.
    #[arg(default = 5, max = 20)]
    window: u8,
    /// Any of user,assistant,tool.
    role_filter: Option<String>,
    ctx: &Context,
) -> Result<String> {
    let roles = roles(role_filter.as_deref().unwrap_or_default())?;
    let asking = Session::of(ctx).and_then(|session| current_conversation(&session));
    let history = History { store: Conversations::open(data_dir(ctx)?, ctx.scope())?, ctx };
    let positions = offset as usize..offset as usize + usize::from(limit);
    match (non_blank(&query), non_blank(&session_id), around_message_id) {
        (_, Some(id), Some(number)) if window == 0 => history.whole(id, number, positions.start),
        (_, Some(id), Some(number)) => history.scroll(id, number, window.into()),
        (Some(query), within, _) => {
            let order = match sort {
                None => Order::Best,
                Some(Sort::Newest) => Order::Newest,
                Some(Sort::Oldest) => Order::Oldest,
            };
            let query = &Query::new(query);
            let except = asking.as_deref();
            history.search(&Search { query, roles: &roles, order, within, except, positions })
        }
        (None, Some(id), None) => history.read(id),
        (None, None, None | Some(0)) => {
            history.browse(sort == Some(Sort::Oldest), asking.as_deref(), positions)
        }
        (None, None, Some(_)) => {
            Err(Error::invalid_arguments("`around_message_id` needs the `session_id` that was shown with it"))
        }
    }
}

fn data_dir(ctx: &Context) -> Result<&Path> {
    let missing = "the rack has no data folder, so no conversation is kept: give it a `data_dir`";
    Ok(ctx.data_dir().ok_or(missing)?)
}

fn has_data_dir(ctx: &Context) -> Result<()> {
    data_dir(ctx).map(drop)
}

fn roles(filter: &str) -> Result<Vec<Role>> {
    let all = [Role::User, Role::Assistant, Role::Tool, Role::Summary];
    let names: Vec<_> =
        filter.split(|c: char| !c.is_alphanumeric()).filter(|name| !name.is_empty()).collect();
    let is = |role: &Role, name: &str| role.name().eq_ignore_ascii_case(name);
    match names.iter().find(|name| !all.iter().any(|role| is(role, name))) {
        None => Ok(all.into_iter().filter(|role| names.iter().any(|name| is(role, name))).collect()),
        Some(name) => Err(Error::invalid_arguments(format!(
            "`role_filter` has `{}`, which is no role: use user, assistant, tool or summary, with commas",
            excerpt(name)
        ))),
    }
}

struct History<'a> {
    store: Conversations,
    ctx: &'a Context,
}

impl History<'_> {
    fn browse(&self, oldest_first: bool, except: Option<&str>, page: Range<usize>) -> Result<String> {
        let listed = self.store.browse(oldest_first, except, page.start..page.end + 1)?;
        let shown = listed.iter().take(page.len()).map(heading).collect::<String>();
        Ok(match listed.len() {
            0 if page.start == 0 => "[there are no past conversations]".into(),
            0 => format!("[there are no conversations from offset={} on]", page.start),
            count if count > page.len() => {
                format!("{shown}[there are more; continue with offset={}]", page.end)
            }
            _ => shown + "[there are no more; read one with session_id]",
        })
    }

    fn search(&self, search: &Search<'_>) -> Result<String> {
        let Found { hits, total, is_capped, reach } = self.store.search(search)?;
        let mut text = String::from(match reach {
            Reach::AsAsked => "",
            Reach::ToolResults => "[only the results of tools match]\n",
            Reach::SomeWords => "[no message has all the words; these have some of them]\n",
        });
        if search.query.is_cut() {
            text += &format!("[only the first {MAX_WORDS} words of the query were used]\n");
        }
        for (index, Hit { conversation, number, role, passage, others }) in hits.iter().enumerate() {
            if index == 0 || search.within.is_none() {
                text += &heading(conversation);
            }
            let others =
                if *others > 0 { format!(" [{others} more in this conversation]") } else { String::new() };
            text += &format!("  message {number}, {}: {passage}{others}\n", role.name());
            self.note_shown(*role);
        }
        let first = search.positions.start + 1;
        let last = search.positions.end.min(total);
        let what = if search.within.is_some() { "messages" } else { "conversations" };
        let over = if is_capped { "over " } else { "" };
        let rest = if is_capped { "; for the rest, add words or change sort" } else { "" };
        let next = if last < total { format!("; continue with offset={last}") } else { rest.to_owned() };
        text += &match total {
            0 if search.query.is_empty() => {
                "[no match: the query has no word, and punctuation is not searched]".into()
            }
            0 => "[no match; try other words, or the start of one with * after it]".into(),
            _ if first > total => format!("[offset is past the end: there are {over}{total} {what}{next}]"),
            _ => format!(
                "[{what} {first}-{last} of {over}{total}{next}; read on with session_id and around_message_id]"
            ),
        };
        Ok(text)
    }

    fn read(&self, id: &str) -> Result<String> {
        let (conversation, mut start) = self.store.part(id, 1..=FIRST_MESSAGES + LAST_MESSAGES)?;
        let count = conversation.message_count;
        let most = self.share(start.len(), LISTED_BYTES);
        if count <= FIRST_MESSAGES + LAST_MESSAGES {
            let lines = self.lines(1, &start, |_| most);
            return Ok(format!("{}{lines}[all {count} messages]", heading(&conversation)));
        }
        start.truncate(FIRST_MESSAGES as usize);
        let skipped = FIRST_MESSAGES + 1;
        let resumes = count - LAST_MESSAGES + 1;
        let (_, end) = self.store.part(&conversation.id, resumes..=count)?;
        let lines = self.lines(1, &start, |_| most) + &self.lines(resumes, &end, |_| most);
        let gap = format!("messages {skipped}-{} of {count} are left out", resumes - 1);
        let middle = skipped + 5;
        Ok(format!("{}{lines}[{gap}; read them with around_message_id={middle}]", heading(&conversation)))
    }

    fn scroll(&self, id: &str, middle: u32, window: u32) -> Result<String> {
        let first = middle.saturating_sub(window).max(1);
        let (conversation, messages) = self.store.part(id, first..=middle.saturating_add(window))?;
        let count = message_count(&conversation, middle)?;
        let last = (middle + window).min(count);
        let most = |at| self.share(messages.len(), if at == middle { MIDDLE_BYTES } else { LISTED_BYTES });
        let mut text = heading(&conversation) + &self.lines(first, &messages, most);
        text += &format!("[messages {first}-{last} of {count}");
        if first > 1 {
            text += &format!("; earlier: around_message_id={}", first.saturating_sub(window + 1).max(1));
        }
        if last < count {
            text += &format!("; later: around_message_id={}", (last + window + 1).min(count));
        }
        Ok(text + "]")
    }

    /// Shows one message, from the byte `offset` on.
    fn whole(&self, id: &str, number: u32, offset: usize) -> Result<String> {
        let (conversation, messages) = self.store.part(id, number..=number)?;
        let count = message_count(&conversation, number)?;
        let mut text = heading(&conversation);
        for message in &messages {
            let body = body(message);
            let start = body.floor_char_boundary(offset);
            let end = body.ceil_char_boundary(start + self.share(1, SINGLE_BYTES));
            let next = if end < body.len() { format!("; continue with offset={end}") } else { String::new() };
            text += &format!("{}: {}\n", label(number, message), &body[start..end]);
            text += &format!("[message {number} of {count}, bytes {start}-{end} of {}{next}]", body.len());
            self.note_shown(message.role);
        }
        Ok(text)
    }

    /// Shows messages whose numbers start at `first`. Each is cut to the bytes that `most` gives for its
    /// number.
    fn lines(&self, first: u32, messages: &[Message], most: impl Fn(u32) -> usize) -> String {
        let line = |(number, message): (u32, &Message)| {
            self.note_shown(message.role);
            let body = body(message);
            let (shown, rest) = body.split_at(body.ceil_char_boundary(most(number)));
            let cut = match rest.len() {
                0 => String::new(),
                more => format!("… [{more} more bytes: around_message_id={number}, window=0]"),
            };
            // Lines are indented, so that no line of a message can pass for the start of another message.
            format!("{}: {}{cut}\n", label(number, message), shown.replace('\n', "\n  "))
        };
        (first..).zip(messages).map(line).collect()
    }

    /// Returns `wanted` bytes, or fewer if `count` such messages would not fit the tool's `max_output`.
    fn share(&self, count: usize, wanted: usize) -> usize {
        let room = self.ctx.max_output().saturating_sub(4 * TITLE_LEN + 2 * FRAME);
        (room / count.max(1)).saturating_sub(FRAME).clamp(FRAME, wanted)
    }

    /// Marks the result as untrusted if it quotes a tool. The passage may be from a web page, and has lost
    /// its own mark.
    fn note_shown(&self, role: Role) {
        if role == Role::Tool {
            self.ctx.mark_untrusted();
        }
    }
}

/// Returns the conversation's number of messages, or fails if it has no message `number`.
fn message_count(Conversation { id, message_count, .. }: &Conversation, number: u32) -> Result<u32> {
    let missing =
        || format!("conversation `{id}` has no message {number}: its messages are 1 to {message_count}");
    (1..=*message_count).contains(&number).then_some(*message_count).ok_or_else(|| Error::new(missing()))
}

fn heading(conversation: &Conversation) -> String {
    let Conversation { id, source, .. } = conversation;
    let title = conversation.title(TITLE_LEN);
    format!("session_id {id} ({}, {source}, {}): {title}\n", conversation.when(), conversation.length())
}

fn label(number: u32, message: &Message) -> String {
    let tool = message.tool.as_deref().map(|tool| format!(" {}", excerpt(tool))).unwrap_or_default();
    let failed = if message.status.is_some_and(|status| status != Status::Ok) { " (failed)" } else { "" };
    format!("message {number}, {}{tool}{failed}", message.role.name())
}

fn body(message: &Message) -> String {
    let calls = message.calls.iter().map(|call| format!("calls {} {}", call.name, call.arguments));
    let content = Some(message.content.clone()).filter(|content| !content.is_empty());
    content.into_iter().chain(calls).collect::<Vec<_>>().join("\n")
}
