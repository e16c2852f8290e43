//! Writes a conversation as it goes, and picks it up again.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::value::RawValue;

use super::{Conversations, FILE, Message, SCHEMA, index, listing, scope_key};
use crate::StoreError;
use crate::agent::file_lock::FileLock;
use crate::agent::sqlite::{Database, SqlResult, StoreResult, execute, first};
use crate::model::{Client, Usage};
use crate::sys::ids::unguessable;
use crate::sys::save::Durability;
use crate::sys::sync::lock;

const ID_LEN: usize = 10;

/// What the provider's own messages were written for. When it changes, their signed reasoning is void.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Setup {
    pub(crate) format: String,
    pub(crate) model: String,
    pub(crate) system: String,
    /// A hash of the tools' definitions.
    pub(crate) tools: String,
}

impl Setup {
    pub(crate) fn new(client: &Client, system: String, tools: String) -> Self {
        Self { format: client.format.to_string(), model: client.name().into(), system, tools }
    }
}

pub(crate) struct Entry {
    pub(crate) message: Message,
    /// The provider's own messages, byte for byte. There may be none.
    pub(crate) wire: Vec<Box<RawValue>>,
}

pub(crate) struct Resumed {
    pub(crate) root: PathBuf,
    pub(crate) setup: Setup,
    /// The last summary and the entries after it, or all entries if there is no summary.
    pub(crate) entries: Vec<Entry>,
    /// The outcomes that `note_early` has stored since the last entry, each with the position of its call.
    pub(crate) early: Vec<(usize, String)>,
    pub(crate) state: Option<String>,
    pub(crate) usage: Usage,
}

/// A conversation that is open for writing. Nobody else can resume or delete it until this is dropped.
/// A write that fails has changed nothing, and can be tried again.
pub(crate) struct Log {
    pub(super) database: Database,
    id: String,
    row: Row,
    _lock: FileLock,
}

/// A conversation gets its row with the first write, so one that is given up at once leaves nothing.
enum Row {
    Unsaved { scope: String, source: String, root: PathBuf, setup: Setup },
    Saved(i64),
}

impl Conversations {
    /// Starts a conversation. Its `source` says what starts it: `agent` or `cron`.
    pub(crate) fn begin(self, source: &str, root: &Path, setup: Setup) -> StoreResult<Log> {
        let database = self.take_database()?;
        let (id, file_lock) = loop {
            let mut id = unguessable();
            id.truncate(ID_LEN);
            let file_lock = match self.take_lock(&id) {
                Err(StoreError::ConversationInUse { .. }) => continue,
                taken => taken?,
            };
            let is_taken = database
                .read(|sql| Ok(sql.prepare("SELECT 1 FROM conversations WHERE id = ?")?.exists([&id])?))?;
            // An id that reads as a number would lose its zeros, or worse, on the way through a model.
            if !is_taken && id.parse::<f64>().is_err() {
                break (id, file_lock);
            }
        };
        let row = Row::Unsaved { scope: self.scope, source: source.into(), root: root.into(), setup };
        Ok(Log { database, id, row, _lock: file_lock })
    }

    /// Opens the one conversation whose id starts with `id`.
    pub(crate) fn resume(self, id: &str) -> StoreResult<(Log, Resumed)> {
        let (_, id) = self.find(id)?;
        let file_lock = self.take_lock(&id)?;
        // The conversation is read only under the lock, when nobody else can add to it or delete it.
        let (key, resumed) = self.read_one(&id, |sql, key| Ok((key, load(sql, key)?)))?;
        Ok((Log { database: self.take_database()?, id, row: Row::Saved(key), _lock: file_lock }, resumed))
    }

    /// Gives the id of the latest conversation that an agent, rather than a scheduled job, has had under `root`.
    pub(crate) fn latest(&self, root: &Path) -> StoreResult<String> {
        let select = "SELECT id FROM conversations
            WHERE scope = ? AND root = ? AND source = 'agent' AND messages > 0 ORDER BY active DESC, key DESC";
        let root_bytes = root.as_os_str().as_encoded_bytes();
        let found = self.read(|sql, scope| first(sql, select, (scope, root_bytes)))?;
        found.ok_or_else(|| StoreError::NothingToResume { root: root.into() })
    }

    fn take_database(&self) -> StoreResult<Database> {
        lock(&self.database).take().map_or_else(|| Database::create(&self.data_dir.join(FILE), &SCHEMA), Ok)
    }
}

impl Log {
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Adds `entries` and `spent`, and replaces the state if one is given. New entries clear the early
    /// outcomes.
    ///
    /// A call is on the disk when this returns, so that a power cut cannot hide that it may have run.
    pub(crate) fn append(&mut self, entries: &[Entry], spent: Usage, state: Option<&str>) -> StoreResult<()> {
        // No real count comes near the cap, which keeps the sums within SQLite's integers.
        let tokens = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let has_calls = entries.iter().any(|entry| !entry.message.calls.is_empty());
        let durability = if has_calls { Durability::Synced } else { Durability::Buffered };
        self.write(durability, |sql, key| {
            let mut count = sql.prepare_cached("SELECT messages FROM conversations WHERE key = ?")?;
            let mut number: u32 = count.query_row([key], |row| row.get(0))?;
            let mut is_index_due = false;
            for Entry { message, wire } in entries {
                number += 1;
                let body = serde_json::to_string(message)?;
                let wire = serde_json::to_string(wire)?;
                let add =
                    "INSERT INTO messages (conversation, number, role, body, wire) VALUES (?, ?, ?, ?, ?)";
                execute(sql, add, (key, number, message.role.name(), body, wire))?;
                is_index_due |= index::is_due(sql.last_insert_rowid());
            }
            let update = "UPDATE conversations SET active = ?, messages = ?,
                 input_tokens = input_tokens + ?, output_tokens = output_tokens + ? WHERE key = ?";
            let values = (now(), number, tokens(spent.input_tokens), tokens(spent.output_tokens), key);
            execute(sql, update, values)?;
            if !entries.is_empty() {
                execute(sql, "DELETE FROM early WHERE conversation = ?", [key])?;
            }
            if is_index_due {
                index::advance(sql)?;
            }
            save_state(sql, key, state)
        })
    }

    /// Stores the JSON of an outcome that came while other calls of its batch still ran.
    pub(crate) fn note_early(
        &mut self,
        position: usize,
        outcome: &str,
        state: Option<&str>,
    ) -> StoreResult<()> {
        self.write(Durability::Buffered, |sql, key| {
            execute(sql, "REPLACE INTO early VALUES (?, ?, ?)", (key, position as i64, outcome))?;
            save_state(sql, key, state)
        })
    }

    /// Changes the setup, and makes `wire` all that the provider is sent of the entries so far.
    pub(crate) fn change_setup(&mut self, setup: &Setup, wire: &[Box<RawValue>]) -> StoreResult<()> {
        self.write(Durability::Buffered, |sql, key| {
            sql.execute(
                "UPDATE messages SET wire = iif(number = ?2, ?3, '[]') WHERE conversation = ?1 AND number >= ?2",
                (key, first_in_view(sql, key)?, serde_json::to_string(wire)?),
            )?;
            save_setup(sql, key, setup)
        })
    }

    fn write(
        &mut self,
        durability: Durability,
        work: impl FnOnce(&Connection, i64) -> SqlResult<()>,
    ) -> StoreResult<()> {
        let key = self.database.write_as(durability, |sql| {
            let key = self.row.key(sql, &self.id)?;
            work(sql, key).map(|()| key)
        })?;
        self.row = Row::Saved(key);
        Ok(())
    }
}

impl Row {
    fn key(&self, sql: &Connection, id: &str) -> SqlResult<i64> {
        let (scope, source, root, setup) = match self {
            Self::Saved(key) => return Ok(*key),
            Self::Unsaved { scope, source, root, setup } => (scope, source, root, setup),
        };
        sql.execute("INSERT OR IGNORE INTO scopes (name) VALUES (?)", [scope])?;
        sql.execute(
            "INSERT INTO conversations (id, scope, source, root, started, active) VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
            (id, scope_key(sql, scope)?, source, root.as_os_str().as_encoded_bytes(), now()),
        )?;
        let key = sql.last_insert_rowid();
        save_setup(sql, key, setup).map(|()| key)
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

fn save_setup(sql: &Connection, key: i64, setup: &Setup) -> SqlResult<()> {
    let Setup { format, model, system, tools } = setup;
    execute(sql, "REPLACE INTO setups VALUES (?, ?, ?, ?, ?)", (key, format, model, tools, system))
}

fn save_state(sql: &Connection, key: i64, state: Option<&str>) -> SqlResult<()> {
    let Some(state) = state else { return Ok(()) };
    let save = "INSERT INTO states VALUES (?1, ?2) ON CONFLICT DO UPDATE SET state = ?2 WHERE state != ?2";
    execute(sql, save, (key, state))
}

/// The number of the first message that the model still sees.
fn first_in_view(sql: &Connection, key: i64) -> SqlResult<u32> {
    let select =
        "SELECT number FROM messages WHERE conversation = ? AND role = 'summary' ORDER BY number DESC";
    Ok(first(sql, select, [key])?.unwrap_or(1))
}

fn load(sql: &Connection, key: i64) -> SqlResult<Resumed> {
    let listing::Conversation { root, usage, .. } = listing::describe(sql, key)?;
    let select = "SELECT format, model, system, tools FROM setups WHERE conversation = ?";
    let (format, model, system, tools) = sql.query_row(select, [key], |row| row.try_into())?;
    let entries = sql
        .prepare("SELECT body, wire FROM messages WHERE conversation = ? AND number >= ? ORDER BY number")?
        .query_and_then((key, first_in_view(sql, key)?), |row| {
            let (body, wire): (String, String) = row.try_into()?;
            Ok(Entry { message: serde_json::from_str(&body)?, wire: serde_json::from_str(&wire)? })
        })?
        .collect::<SqlResult<_>>()?;
    let early = sql
        .prepare("SELECT position, outcome FROM early WHERE conversation = ? ORDER BY position")?
        .query_map([key], |row| Ok((row.get::<_, u32>(0)? as usize, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    let state = first(sql, "SELECT state FROM states WHERE conversation = ?", [key])?;
    Ok(Resumed { root, setup: Setup { format, model, system, tools }, entries, early, state, usage })
}
