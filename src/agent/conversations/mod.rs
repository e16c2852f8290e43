//! Conversations, stored in SQLite as they go, and searched by their words.
//!
//! Each message is stored twice: in no provider's format, for people and for the search, and in the
//! provider's own JSON, so that a resumed conversation sends the very bytes that the provider has cached and
//! signed.

mod index;
mod listing;
mod log;
mod message;
mod query;
mod search;
#[cfg(test)]
mod tests;
mod words;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rusqlite::Connection;

pub use self::listing::{Conversation, Export};
pub(crate) use self::log::{Entry, Log, Setup};
pub use self::message::{Message, MessageCall, Role};
pub(crate) use self::query::{MAX_WORDS, Query};
pub(crate) use self::search::{Found, Hit, Order, Reach, Search};
use super::file_lock::FileLock;
use super::sqlite::{Database, Schema, SqlResult, StoreResult, first};
use crate::StoreError;
use crate::engine::ext::delete_outputs_of;
use crate::sys::sync::lock;

const FILE: &str = "conversations.db";
const SCHEMA: Schema =
    Schema { application: i32::from_be_bytes(*b"trcv"), version: 1, tables: include_str!("schema.sql") };

/// The stored conversations of one scope. Any number of processes can use them at once.
///
/// The methods wait for the disk. Where they take an id, its start will do if no other shares it.
#[derive(Debug)]
pub struct Conversations {
    data_dir: PathBuf,
    /// The scope as JSON, which tells no scope from an empty one.
    scope: String,
    /// This is `None` until the file exists.
    database: Mutex<Option<Database>>,
}

impl Conversations {
    fn take_lock(&self, id: &str) -> StoreResult<FileLock> {
        FileLock::take(self.data_dir.join("conversations.open"), id)?
            .ok_or_else(|| StoreError::ConversationInUse { id: id.into() })
    }

    /// Opens the conversations of `scope` in a data folder. `None` and `Some("")` are different scopes. This creates no file.
    pub fn open(data_dir: impl AsRef<Path>, scope: Option<&str>) -> Result<Self, StoreError> {
        let data_dir = Path::new(".").join(data_dir);
        let data_dir = std::path::absolute(&data_dir).unwrap_or(data_dir);
        let database = Mutex::new(Database::open(&data_dir.join(FILE), &SCHEMA)?);
        Ok(Self { data_dir, scope: serde_json::Value::from(scope).to_string(), database })
    }

    /// Removes a conversation and its long outputs, overwrites its text in the file and the search index, and
    /// returns its id. One that an agent has open is refused.
    pub fn delete(&self, id: &str) -> Result<String, StoreError> {
        let (key, id) = self.find(id)?;
        let _lock = self.take_lock(&id)?;
        // The outputs go first, since nothing would lead to them once the conversation is gone.
        delete_outputs_of(&self.data_dir, &id).map_err(|(path, source)| StoreError::Io { path, source })?;
        let erase = |sql: &Connection| {
            index::forget(sql, key)?;
            for table in ["messages", "early", "states", "setups"] {
                sql.execute(&format!("DELETE FROM {table} WHERE conversation = ?"), [key])?;
            }
            sql.execute("DELETE FROM conversations WHERE key = ?", [key])?;
            index::rewind(sql)
        };
        self.with_database(|database| database.write(erase).and_then(|()| database.flush()))?;
        Ok(id)
    }

    /// Does `work` on the database, or gives `None` if the file does not exist.
    fn with_database<T>(&self, work: impl FnOnce(&Database) -> StoreResult<T>) -> StoreResult<Option<T>> {
        let mut database = lock(&self.database);
        if database.is_none() {
            *database = Database::open(&self.data_dir.join(FILE), &SCHEMA)?;
        }
        database.as_ref().map(work).transpose()
    }

    /// Does `work` with the scope's key, or gives the default if nothing was ever stored in the scope.
    fn read<T: Default>(&self, work: impl FnOnce(&Connection, i64) -> SqlResult<T>) -> StoreResult<T> {
        let in_scope =
            |sql: &Connection| scope_key(sql, &self.scope)?.map(|scope| work(sql, scope)).transpose();
        Ok(self.with_database(|database| database.read(in_scope))?.flatten().unwrap_or_default())
    }

    /// Does `work` with the key of the scope's one conversation whose id starts with `id`.
    fn read_one<T>(&self, id: &str, work: impl FnOnce(&Connection, i64) -> SqlResult<T>) -> StoreResult<T> {
        let start = id.trim().to_ascii_lowercase();
        let found = self.read(|sql, scope| {
            // The plus keeps SQLite from going through the whole scope rather than the range of ids.
            let mut select = sql.prepare_cached(
                "SELECT key, id FROM conversations
                 WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' AND +scope = ?2 AND messages > 0 LIMIT 3",
            )?;
            let rows = select.query_map((&start, scope), |row| <(i64, String)>::try_from(row))?;
            let (keys, ids): (Vec<i64>, Vec<String>) = rows.collect::<Result<_, _>>()?;
            match keys[..] {
                [] => Ok(None),
                [key] => work(sql, key).map(Some),
                _ => Err(StoreError::AmbiguousConversation { id: id.into(), ids }.into()),
            }
        })?;
        found.ok_or_else(|| StoreError::NoSuchConversation { id: id.into() })
    }

    /// Gives the key and the whole id of a conversation.
    fn find(&self, id: &str) -> StoreResult<(i64, String)> {
        self.read_one(id, |sql, key| {
            Ok((key, sql.query_row("SELECT id FROM conversations WHERE key = ?", [key], |row| row.get(0))?))
        })
    }
}

fn scope_key(sql: &Connection, name: &str) -> SqlResult<Option<i64>> {
    first(sql, "SELECT key FROM scopes WHERE name = ?", [name])
}
