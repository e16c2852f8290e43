//! The search index.
//!
//! It lags behind the messages, since FTS5 takes far longer over many small commits than over one large
//! one. A writer brings it up to date now and then, and a search does before it looks.
//!
//! Two things keep a search from growing with what it does not want. Each word is filed on a [`Shelf`], so
//! the words of other scopes and roles are other words. And a row's id is a [`Place`], so matches come
//! grouped by conversation, in order of age, with no other table to look at.

use std::borrow::Cow;
use std::fmt;
use std::ops::RangeInclusive;

use rusqlite::{Connection, Params};
use serde_json::Value;

use super::{Message, Role, words};
use crate::StoreError;
use crate::agent::sqlite::{Database, Failure};

/// The most messages that the index lags by.
const LAG: i64 = 128;
/// The most that one transaction adds, so that no other writer waits long.
const STEP: i64 = 16 * LAG;

/// The keys of all conversations.
pub(super) const EVERYWHERE: RangeInclusive<i64> = 0..=i32::MAX as i64;

/// What a word is filed under. As text it goes in front of the word, and none is the start of another.
#[derive(Clone, Copy)]
pub(super) struct Shelf {
    pub(super) scope: i64,
    pub(super) role: Role,
    pub(super) is_cron: bool,
}

impl fmt::Display for Shelf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.scope, &self.role.name()[..1], u8::from(self.is_cron))
    }
}

/// Where a message is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) conversation: i64,
    pub(super) number: u32,
}

impl Place {
    fn row(self) -> i64 {
        self.conversation << 32 | i64::from(self.number)
    }
}

/// Whether the writer of the message with this key should call [`advance`].
pub(super) fn is_due(message: i64) -> bool {
    message % LAG == 0
}

/// Adds all the messages that are there now.
pub(super) fn catch_up(database: &Database) -> Result<(), StoreError> {
    let lag = "SELECT coalesce((SELECT max(key) FROM messages), 0) - upto FROM indexed";
    let lag: i64 = database.read(|sql| Ok(sql.query_row(lag, [], |row| row.get(0))?))?;
    (0..lag).step_by(STEP as usize).try_for_each(|_| database.write(advance))
}

/// Gives `visit` the messages of these conversations that match an FTS5 expression, until it says false.
pub(super) fn scan(
    sql: &Connection,
    expression: &str,
    conversations: &RangeInclusive<i64>,
    oldest_first: bool,
    mut visit: impl FnMut(Place) -> bool,
) -> rusqlite::Result<()> {
    let mut select = sql.prepare_cached(&format!(
        "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid {}",
        if oldest_first { "ASC" } else { "DESC" }
    ))?;
    let first = Place { conversation: *conversations.start(), number: 0 };
    let last = Place { conversation: *conversations.end(), number: u32::MAX };
    for row in select.query_map((expression, first.row(), last.row()), |row| row.get::<_, i64>(0))? {
        if !visit(row.map(|row| Place { conversation: row >> 32, number: row as u32 })?) {
            break;
        }
    }
    Ok(())
}

/// Adds the next of the messages that are missing.
pub(super) fn advance(sql: &Connection) -> Result<(), Failure> {
    let upto: i64 = sql.prepare_cached("SELECT upto FROM indexed")?.query_row([], |row| row.get(0))?;
    let add = "INSERT INTO words (rowid, text) VALUES (?, ?)";
    for_each(sql, "m.key > ? AND m.key <= ?", (upto, upto + STEP), add)?;
    sql.prepare_cached("UPDATE indexed SET upto = ?")?.execute([upto + STEP])?;
    rewind(sql)
}

/// Takes out the words of a conversation, whose messages must still be there.
pub(super) fn forget(sql: &Connection, conversation: i64) -> Result<(), Failure> {
    let remove = "INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)";
    for_each(sql, "m.conversation = ? AND m.key <= (SELECT upto FROM indexed)", [conversation], remove)
}

/// Keeps the mark from lying beyond the last message, where the next ones will go.
pub(super) fn rewind(sql: &Connection) -> Result<(), Failure> {
    sql.prepare_cached("UPDATE indexed SET upto = min(upto, coalesce((SELECT max(key) FROM messages), 0))")?
        .execute([])?;
    Ok(())
}

/// Runs `statement` with the row and the words of each message that meets `condition`.
fn for_each(sql: &Connection, condition: &str, values: impl Params, statement: &str) -> Result<(), Failure> {
    // FTS5 starts a new segment whenever a row's id is lower than the one before, hence the order. The
    // plus keeps SQLite from getting that order by going through every message.
    let mut select = sql.prepare_cached(&format!(
        "SELECT m.conversation, m.number, c.scope, c.source = 'cron', m.body
         FROM messages m CROSS JOIN conversations c ON c.key = m.conversation
         WHERE {condition} ORDER BY +m.conversation, m.number"
    ))?;
    let (mut rows, mut statement) = (select.query(values)?, sql.prepare_cached(statement)?);
    let mut filed = String::new();
    while let Some(row) = rows.next()? {
        let message: Message = serde_json::from_str(&row.get::<_, String>(4)?)?;
        let shelf = Shelf { scope: row.get(2)?, role: message.role, is_cron: row.get(3)? }.to_string();
        filed.clear();
        words::each(&text_of(&message), |word, _| filed.extend([&shelf, word, " "]));
        statement.execute((Place { conversation: row.get(0)?, number: row.get(1)? }.row(), &filed))?;
    }
    Ok(())
}

/// What is searched of a message: its content, and its calls without JSON's escapes.
pub(super) fn text_of(message: &Message) -> Cow<'_, str> {
    let mut text = Cow::from(&message.content);
    for call in &message.calls {
        let text = text.to_mut();
        text.extend(["\n", &call.name]);
        add_values(
            &serde_json::from_str(&call.arguments).unwrap_or_else(|_| call.arguments.as_str().into()),
            text,
        );
    }
    text
}

fn add_values(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_values(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| add_values(field, text)),
        Value::String(string) => text.extend([" ", string]),
        Value::Number(number) => text.extend([" ", &number.to_string()]),
        Value::Null | Value::Bool(_) => {}
    }
}
