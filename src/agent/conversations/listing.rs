//! Lists and exports stored conversations.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde::{Serialize, Serializer};

use super::{Conversations, Message};
use crate::StoreError;
use crate::agent::sqlite::{SqlResult, StoreResult, first};
use crate::model::Usage;
use crate::sys::path;

const EXPORT_VERSION: u32 = 1;

/// A stored conversation, without its messages. In its JSON, times are RFC 3339 text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Conversation {
    /// What to resume, export or delete it by.
    pub id: String,
    /// The user's first message.
    pub first_prompt: String,
    /// What started it, such as `agent`.
    pub source: String,
    /// The model that it used last.
    pub model: String,
    /// The root of its session.
    #[serde(serialize_with = "as_text")]
    pub root: PathBuf,
    /// When it began.
    #[serde(serialize_with = "as_time")]
    pub started_at: SystemTime,
    /// When it was last added to.
    #[serde(serialize_with = "as_time")]
    pub last_active: SystemTime,
    /// How many messages it has.
    pub message_count: u32,
    /// What it has cost so far.
    pub usage: Usage,
}

/// A stored conversation with its messages. Its JSON is one flat object, which starts with the `version`
/// of its format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Export {
    version: u32,
    /// Which conversation it is.
    #[serde(flatten)]
    pub conversation: Conversation,
    /// All of its messages, those before a summary too.
    pub messages: Vec<Message>,
}

impl Conversation {
    /// When the conversation was last active, to the minute, in the machine's time zone.
    pub(crate) fn when(&self) -> String {
        let time = jiff::Timestamp::try_from(self.last_active).unwrap_or_default();
        time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
    }

    /// How many messages the conversation has, in words.
    pub(crate) fn length(&self) -> String {
        format!("{} message{}", self.message_count, if self.message_count == 1 { "" } else { "s" })
    }

    /// At most `most` characters of the first prompt, on one line.
    pub(crate) fn title(&self, most: usize) -> String {
        let mut chars =
            self.first_prompt.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
        let title: String = chars.by_ref().take(most).collect();
        if chars.next().is_some() { title + "…" } else { title }
    }
}

impl Conversations {
    /// At most `limit` conversations, the one that was last active first.
    pub fn list(&self, limit: usize) -> Result<Vec<Conversation>, StoreError> {
        self.read(|sql, scope| {
            let mut select = sql.prepare_cached(
                "SELECT key FROM conversations WHERE scope = ? AND messages > 0 ORDER BY active DESC, key DESC",
            )?;
            let keys = select.query_map([scope], |row| row.get(0))?;
            keys.take(limit).map(|key| describe(sql, key?)).collect()
        })
    }

    /// Gives a conversation, and its messages whose numbers are in `numbers`. The first message has the
    /// number 1.
    pub(crate) fn part(
        &self,
        id: &str,
        numbers: RangeInclusive<u32>,
    ) -> StoreResult<(Conversation, Vec<Message>)> {
        self.read_one(id, |sql, key| Ok((describe(sql, key)?, messages(sql, key, numbers)?)))
    }

    /// Gives the conversations at `positions` in the order of their last activity. Those of scheduled jobs
    /// come last, and the one with the id `except` is left out.
    pub(crate) fn browse(
        &self,
        oldest_first: bool,
        except: Option<&str>,
        positions: Range<usize>,
    ) -> StoreResult<Vec<Conversation>> {
        self.read(|sql, scope| {
            let mut select = sql.prepare(&format!(
                "SELECT key FROM conversations
                 WHERE scope = ? AND messages > 0 AND (source = 'cron') = ? AND id IS NOT ? ORDER BY active {}",
                if oldest_first { "ASC" } else { "DESC" }
            ))?;
            let mut keys = Vec::new();
            for is_cron in [false, true] {
                let found = select.query_map((scope, is_cron, except), |row| row.get(0))?;
                keys.extend(found.take(positions.end - keys.len()));
            }
            keys.into_iter().skip(positions.start).map(|key| describe(sql, key?)).collect()
        })
    }

    /// One conversation, whole.
    pub fn export(&self, id: &str) -> Result<Export, StoreError> {
        let (conversation, messages) = self.part(id, 1..=u32::MAX)?;
        Ok(Export { version: EXPORT_VERSION, conversation, messages })
    }
}

pub(super) fn describe(sql: &Connection, key: i64) -> SqlResult<Conversation> {
    let prompts = "SELECT body FROM messages WHERE conversation = ? AND role = 'user' ORDER BY number";
    let prompt: Option<String> = first(sql, prompts, [key])?;
    let prompt = prompt.map(|body| serde_json::from_str::<Message>(&body)).transpose()?;
    let mut select = sql.prepare_cached(
        "SELECT id, source, model, root, started, active, messages, input_tokens, output_tokens
         FROM conversations JOIN setups ON conversation = key WHERE key = ?",
    )?;
    Ok(select.query_row([key], |row| {
        let count = |column: usize| row.get(column).map(i64::unsigned_abs);
        let time =
            |column| count(column).map(|micros| SystemTime::UNIX_EPOCH + Duration::from_micros(micros));
        Ok(Conversation {
            id: row.get(0)?,
            first_prompt: prompt.map(|message| message.content).unwrap_or_default(),
            source: row.get(1)?,
            model: row.get(2)?,
            root: path::os_string(row.get(3)?).into(),
            started_at: time(4)?,
            last_active: time(5)?,
            message_count: row.get(6)?,
            usage: Usage { input_tokens: count(7)?, output_tokens: count(8)? },
        })
    })?)
}

pub(super) fn messages(sql: &Connection, key: i64, numbers: RangeInclusive<u32>) -> SqlResult<Vec<Message>> {
    let mut select = sql.prepare_cached(
        "SELECT body FROM messages WHERE conversation = ? AND number BETWEEN ? AND ? ORDER BY number",
    )?;
    let bodies = select.query_map((key, numbers.start(), numbers.end()), |row| row.get::<_, String>(0))?;
    bodies.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
}

fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn as_time<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    let time = jiff::Timestamp::try_from(*time).map_err(serde::ser::Error::custom)?;
    serializer.collect_str(&format_args!("{time:.0}"))
}
