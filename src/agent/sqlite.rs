//! A SQLite file in the data folder, which carries the version of its format and which many processes share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params};

use crate::StoreError;
use crate::sys::ids::unguessable;
use crate::sys::save::{self, Durability};

/// What a kind of file holds.
pub(super) struct Schema {
    /// SQLite's `application_id`, which tells the file from any other database.
    pub(super) application: i32,
    /// SQLite's `user_version`.
    pub(super) version: u32,
    /// The statements that fill a new file.
    pub(super) tables: &'static str,
}

#[derive(Debug)]
pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
}

/// Why a transaction is rolled back. This type lets `?` take SQLite's errors, which do not name the file.
#[derive(Debug, thiserror::Error)]
pub(super) enum TransactionError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Refused(#[from] StoreError),
}

/// The result of work inside a transaction.
pub(super) type SqlResult<T> = Result<T, TransactionError>;

pub(super) type StoreResult<T> = Result<T, StoreError>;

impl TransactionError {
    /// Turns the error into one that names the file at `path`.
    fn at(self, path: &Path) -> StoreError {
        let path = path.to_owned();
        let error = match self {
            Self::Refused(error) => return error,
            Self::Json(source) => return StoreError::Damaged { path, source: source.into() },
            Self::Sqlite(error) => error,
        };
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => return StoreError::Busy { path },
            // The statements are fixed, so one that does not fit the file means that the file is wrong.
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
                return StoreError::Damaged { path, source: error.to_string().into() };
            }
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => match try_writing_beside(&path) {
                Err(source) => return StoreError::Io { path, source },
                Ok(()) => io::ErrorKind::Other,
            },
            Some(ErrorCode::DiskFull) => io::ErrorKind::StorageFull,
            Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => io::ErrorKind::PermissionDenied,
            Some(_) => io::ErrorKind::Other,
        };
        StoreError::Io { path, source: io::Error::new(kind, error.to_string()) }
    }
}

impl Database {
    /// Opens the file if there is one.
    pub(super) fn open(path: &Path, schema: &Schema) -> StoreResult<Option<Self>> {
        exists(path)?.then(|| Self::connect(path, schema)).transpose()
    }

    /// Opens the file, which is made first if there is none.
    pub(super) fn create(path: &Path, schema: &Schema) -> StoreResult<Self> {
        if !exists(path)? {
            let folder = path.parent().unwrap_or(path);
            let make = || if exists(path)? { Ok(()) } else { make(path, schema) };
            save::private_folder(folder)
                .and_then(|()| save::alone_in(folder, make))
                .map_err(io_error(path))??;
        }
        Self::connect(path, schema)
    }

    fn connect(path: &Path, schema: &Schema) -> StoreResult<Self> {
        let connect = || -> SqlResult<_> {
            let mut connection = connection(path)?;
            connection.busy_handler(Some(wait))?;
            // Closing must not write to a file that turns out to be someone else's.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            let application: i32 = connection.query_row("PRAGMA application_id", [], |row| row.get(0))?;
            if application != schema.application {
                return Err(StoreError::Foreign { path: path.into() }.into());
            }
            let version = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            if version > schema.version {
                return Err(StoreError::Newer { path: path.into(), version }.into());
            }
            // On macOS only `fullfsync` gets past the drive's own cache.
            connection.execute_batch(
                "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
                 PRAGMA secure_delete = ON",
            )?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
            connection.set_prepared_statement_cache_capacity(32);
            Ok(connection)
        };
        Ok(Self { connection: connect().map_err(|failure| failure.at(path))?, path: path.into() })
    }

    /// Does `work` on the file as it is at one moment, without waiting for any writer.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> StoreResult<T> {
        self.transact("BEGIN", work)
    }

    /// Does all of `work` or none of it, when the other writers have had their turn.
    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> SqlResult<T>) -> StoreResult<T> {
        // SQLite does not wait for a lock that a transaction asks for after it has read.
        self.transact("BEGIN IMMEDIATE", work)
    }

    /// Makes a write. Unless it is only buffered, it is on the disk on return, with all earlier writes.
    pub(super) fn write_as<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> SqlResult<T>,
    ) -> StoreResult<T> {
        if durability == Durability::Buffered {
            return self.write(work);
        }
        let set = |level| self.connection.pragma_update(None, "synchronous", level);
        set("FULL").map_err(|error| TransactionError::from(error).at(&self.path))?;
        let written = self.write(work);
        // If this fails, later writes are only slower.
        set("NORMAL").ok();
        written
    }

    fn transact<T>(&self, begin: &str, work: impl FnOnce(&Connection) -> SqlResult<T>) -> StoreResult<T> {
        let run = |statement| self.connection.prepare_cached(statement)?.execute([]);
        let attempt = || -> SqlResult<T> {
            run(begin)?;
            let result = work(&self.connection)?;
            run("COMMIT")?;
            Ok(result)
        };
        attempt().map_err(|failure| {
            // After some errors SQLite has rolled back already.
            run("ROLLBACK").ok();
            failure.at(&self.path)
        })
    }

    /// Empties the write-ahead log, which holds earlier copies of what has been deleted.
    pub(super) fn flush(&self) -> StoreResult<()> {
        // SQLite does not wait for another process's checkpoint.
        for _ in 0..3 {
            match self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)) {
                Ok(false) => return Ok(()),
                Ok(true) => std::thread::sleep(Duration::from_millis(500)),
                Err(error) => return Err(TransactionError::from(error).at(&self.path)),
            }
        }
        Err(StoreError::Busy { path: self.path.clone() })
    }
}

/// Runs a statement that gives no rows.
pub(super) fn execute(sql: &Connection, statement: &str, values: impl Params) -> SqlResult<()> {
    Ok(sql.prepare_cached(statement)?.execute(values).map(drop)?)
}

/// Gives the first value that a query finds, if it finds any.
pub(super) fn first<T: FromSql>(sql: &Connection, query: &str, values: impl Params) -> SqlResult<Option<T>> {
    Ok(sql.prepare_cached(query)?.query_row(values, |row| row.get(0)).optional()?)
}

/// Gives a function that turns the system's error about `path` into the store's.
pub(super) fn io_error(path: &Path) -> impl Fn(io::Error) -> StoreError {
    move |source| StoreError::Io { path: path.into(), source }
}

/// SQLite says only "disk I/O error" or "unable to open" of a disk that is full or read-only. To
/// learn the system's reason, this writes as much as SQLite needs beside a file even to read it.
fn try_writing_beside(path: &Path) -> io::Result<()> {
    let trial = path.with_added_extension(unguessable());
    let written = save::private_file().create_new(true).open(&trial)?.write_all(&[0; 32 << 10]);
    fs::remove_file(trial).ok();
    written
}

/// Whether the file exists. An empty file counts as none.
fn exists(path: &Path) -> StoreResult<bool> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        found => Ok(found.map_err(io_error(path))?.len() > 0),
    }
}

fn connection(path: &Path) -> rusqlite::Result<Connection> {
    // Behind `./`, a relative path that starts with `file:` is not taken for a URI.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(Path::new(".").join(path), flags)
}

/// Whether to try for a lock again, for about a minute. Writes take well under a millisecond, and
/// SQLite's own pauses, of up to a tenth of a second, would let a busy writer starve the others.
fn wait(attempts: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempts < 20 { 100 } else { 2000 }));
    attempts < 30_000
}

/// Makes the file. It gets its name only once it is complete, so nobody ever opens half of one.
fn make(path: &Path, Schema { application, version, tables }: &Schema) -> StoreResult<()> {
    let draft = path.with_added_extension("new");
    let fill = || {
        connection(&draft)?.execute_batch(&format!(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
             BEGIN; PRAGMA application_id = {application}; PRAGMA user_version = {version}; {tables}; COMMIT;
             PRAGMA journal_mode = WAL"
        ))
    };
    let publish = |file: fs::File| {
        file.sync_all()?;
        // The handle is closed now, since closing it later would free all of the process's SQLite locks on
        // the file.
        drop(file);
        // A write-ahead log that is left from a removed file would be played into the new one.
        for ending in ["-wal", "-shm"] {
            let mut name = path.as_os_str().to_owned();
            name.push(ending);
            fs::remove_file(name).ok();
        }
        fs::rename(&draft, path)?;
        save::sync_name(path)
    };
    let file = save::private_file().create(true).truncate(true).open(&draft).map_err(io_error(path))?;
    fill()
        .map_err(|error| TransactionError::from(error).at(path))
        .and_then(|()| publish(file).map_err(io_error(path)))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
