//! Conversations, kept in SQLite as they go.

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

use rusqlite::{Connection, OptionalExtension};

pub use self::listing::{Conversation, Export};
pub(crate) use self::log::{Entry, Log, Setup, Start, Which};
pub use self::message::{Message, MessageCall, Role};
pub(crate) use self::query::{MAX_WORDS, Query};
pub(crate) use self::search::{Found, Hit, Order, Reach, Search};
use super::hold::Hold;
use super::sqlite::{Database, Failure, Schema};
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
    /// As JSON.
    scope: String,
    /// None until there is a file.
    database: Mutex<Option<Database>>,
}

impl Conversations {
    fn hold(&self, id: &str) -> Result<Hold, StoreError> {
        Hold::take(self.data_dir.join("conversations.open"), id)?
            .ok_or_else(|| StoreError::ConversationInUse { id: id.into() })
    }

    /// Those of `scope` in a data folder. `None` and `Some("")` are different scopes. This creates no file.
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
        let _hold = self.hold(&id)?;
        // These go first, since nothing would lead to them once the conversation is gone.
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

    /// None if there is no file.
    fn with_database<T>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        let mut database = lock(&self.database);
        if database.is_none() {
            *database = Database::open(&self.data_dir.join(FILE), &SCHEMA)?;
        }
        database.as_ref().map(work).transpose()
    }

    /// Gives `work` the scope's key. None if nothing was ever stored in the scope.
    fn read<T>(
        &self,
        work: impl FnOnce(&Connection, i64) -> Result<T, Failure>,
    ) -> Result<Option<T>, StoreError> {
        let in_scope =
            |sql: &Connection| scope_key(sql, &self.scope)?.map(|scope| work(sql, scope)).transpose();
        Ok(self.with_database(|database| database.read(in_scope))?.flatten())
    }

    /// Gives `work` the key of the scope's one conversation whose id starts with `id`.
    fn read_one<T>(
        &self,
        id: &str,
        work: impl FnOnce(&Connection, i64) -> Result<T, Failure>,
    ) -> Result<T, StoreError> {
        let start = id.trim().to_ascii_lowercase();
        let found = self.read(|sql, scope| {
            // The plus keeps SQLite from going through the whole scope rather than the range of ids.
            let mut select = sql.prepare_cached(
                "SELECT key, id FROM conversations
                 WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' AND +scope = ?2 AND messages > 0 LIMIT 3",
            )?;
            let rows = select
                .query_map((&start, scope), |row| Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?)))?;
            let (keys, ids): (Vec<i64>, Vec<String>) = rows.collect::<Result<_, _>>()?;
            match keys[..] {
                [] => Ok(None),
                [key] => work(sql, key).map(Some),
                _ => Err(StoreError::AmbiguousConversation { id: id.into(), ids }.into()),
            }
        })?;
        found.flatten().ok_or_else(|| StoreError::NoSuchConversation { id: id.into() })
    }

    /// The key and the whole id.
    fn find(&self, id: &str) -> Result<(i64, String), StoreError> {
        self.read_one(id, |sql, key| {
            Ok((key, sql.query_row("SELECT id FROM conversations WHERE key = ?", [key], |row| row.get(0))?))
        })
    }
}

fn scope_key(sql: &Connection, name: &str) -> rusqlite::Result<Option<i64>> {
    sql.prepare_cached("SELECT key FROM scopes WHERE name = ?")?
        .query_row([name], |row| row.get(0))
        .optional()
}
