//! The search index.
//!
//! The index lags behind the messages, since FTS5 takes far longer over many small commits than over one
//! large one. A writer brings it up to date now and then, and a search does so before it looks.
//!
//! Two things keep a search from slowing down with the messages that it does not want. Each word is stored
//! with its [`Partition`] as a prefix, so a search never meets the words of other scopes and roles. And a
//! row's id is a [`MessageId`], so matches come grouped by conversation and in order of age, with no other
//! table to read.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use rusqlite::{Connection, Params};
use serde_json::Value;

use super::{Message, Role, words};
use crate::agent::sqlite::{Database, SqlResult, StoreResult, execute};

/// The most messages that the index lags by.
const LAG: i64 = 128;
/// The most messages that one transaction adds, so that no other writer waits long.
const STEP: i64 = 16 * LAG;

/// A range of the keys of conversations.
pub(super) type Keys = RangeInclusive<i64>;

/// The keys of all conversations.
pub(super) const EVERYWHERE: Keys = 0..=i32::MAX as i64;

/// The part of the index that a word is in. As text it is a prefix of the word, and no prefix is the start of
/// another.
#[derive(Clone, Copy)]
pub(super) struct Partition {
    pub(super) scope: i64,
    pub(super) role: Role,
    pub(super) is_cron: bool,
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.scope, &self.role.name()[..1], u8::from(self.is_cron))
    }
}

/// The key of a conversation, and the number of a message in it.
#[derive(Clone, Copy)]
pub(super) struct MessageId {
    pub(super) conversation: i64,
    pub(super) number: u32,
}

impl MessageId {
    fn row(self) -> i64 {
        self.conversation << 32 | i64::from(self.number)
    }
}

/// Whether the writer of the message with this key should call [`advance`].
pub(super) fn is_due(message: i64) -> bool {
    message % LAG == 0
}

/// Indexes all the messages that are stored now.
pub(super) fn catch_up(database: &Database) -> StoreResult<()> {
    let lag = "SELECT coalesce((SELECT max(key) FROM messages), 0) - upto FROM indexed";
    let lag: i64 = database.read(|sql| Ok(sql.query_row(lag, [], |row| row.get(0))?))?;
    (0..lag).step_by(STEP as usize).try_for_each(|_| database.write(advance))
}

/// Gives `visit` the messages of these conversations that match an FTS5 expression, until it returns false.
pub(super) fn scan(
    sql: &Connection,
    expression: &str,
    conversations: &Keys,
    oldest_first: bool,
    mut visit: impl FnMut(MessageId) -> bool,
) -> rusqlite::Result<()> {
    let mut select = sql.prepare_cached(&format!(
        "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid {}",
        if oldest_first { "ASC" } else { "DESC" }
    ))?;
    let first = MessageId { conversation: *conversations.start(), number: 0 };
    let last = MessageId { conversation: *conversations.end(), number: u32::MAX };
    for row in select.query_map((expression, first.row(), last.row()), |row| row.get::<_, i64>(0))? {
        if !visit(row.map(|row| MessageId { conversation: row >> 32, number: row as u32 })?) {
            break;
        }
    }
    Ok(())
}

/// Indexes the next messages, at most `STEP` of them.
pub(super) fn advance(sql: &Connection) -> SqlResult<()> {
    let upto: i64 = sql.prepare_cached("SELECT upto FROM indexed")?.query_row([], |row| row.get(0))?;
    let add = "INSERT INTO words (rowid, text) VALUES (?, ?)";
    for_each_message(sql, "m.key > ? AND m.key <= ?", (upto, upto + STEP), add)?;
    execute(sql, "UPDATE indexed SET upto = ?", [upto + STEP])?;
    rewind(sql)
}

/// Takes the words of a conversation out of the index. Its messages must still be stored.
pub(super) fn forget(sql: &Connection, conversation: i64) -> SqlResult<()> {
    let remove = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)";
    let indexed = "m.conversation = ? AND m.key <= (SELECT upto FROM indexed)";
    for_each_message(sql, indexed, [conversation], remove)
}

/// Keeps `indexed.upto` from lying beyond the last message, since new messages will get the keys there.
pub(super) fn rewind(sql: &Connection) -> SqlResult<()> {
    execute(sql, "UPDATE indexed SET upto = min(upto, coalesce((SELECT max(key) FROM messages), 0))", [])
}

/// Runs `statement` with the row and the words of each message that passes `filter`.
fn for_each_message(sql: &Connection, filter: &str, values: impl Params, statement: &str) -> SqlResult<()> {
    // FTS5 starts a new segment whenever a row's id is lower than the one before, hence the order. The
    // plus keeps SQLite from getting that order by going through every message.
    let mut select = sql.prepare_cached(&format!(
        "SELECT m.conversation, m.number, c.scope, c.source = 'cron', m.body
         FROM messages m CROSS JOIN conversations c ON c.key = m.conversation
         WHERE {filter} ORDER BY +m.conversation, m.number"
    ))?;
    let mut rows = select.query(values)?;
    let mut statement = sql.prepare_cached(statement)?;
    let mut prefixed = String::new();
    while let Some(row) = rows.next()? {
        let message: Message = serde_json::from_str(&row.get::<_, String>(4)?)?;
        let partition =
            Partition { scope: row.get(2)?, role: message.role, is_cron: row.get(3)? }.to_string();
        prefixed.clear();
        words::each(&text_of(&message), |word, _| prefixed.extend([&partition, word, " "]));
        statement.execute((MessageId { conversation: row.get(0)?, number: row.get(1)? }.row(), &prefixed))?;
    }
    Ok(())
}

/// Gives the text by which a message is found: its content, and its calls without JSON's escapes.
pub(super) fn text_of(message: &Message) -> Cow<'_, str> {
    let mut text = Cow::from(&message.content);
    for call in &message.calls {
        let text = text.to_mut();
        text.extend(["\n", &call.name]);
        let arguments =
            serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into());
        add_values(&arguments, text);
    }
    text
}

/// Adds the strings and the numbers in `value` to `text`, in the order in which they are written.
fn add_values(value: &Value, text: &mut String) {
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items.iter().rev()),
            Value::Object(fields) => pending.extend(fields.values().rev()),
            Value::String(string) => text.extend([" ", string]),
            Value::Number(number) => text.extend([" ", &number.to_string()]),
            Value::Null | Value::Bool(_) => {}
        }
    }
}
