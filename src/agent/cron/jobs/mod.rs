//! Scheduled jobs and their runs, in SQLite. Any number of processes can use them at once.

mod claims;
mod job;
mod schedule;

use std::path::{Path, PathBuf};

use rusqlite::{Connection, Params, Row, params};
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) use self::claims::Claim;
pub(crate) use self::job::{ConfigFolder, Job, Plan, Prompt, Rights, State, ToolCall, Work, word};
pub use self::job::{JobRun, RunStatus};
pub(crate) use self::schedule::{Schedule, ScheduleError, Time};
use crate::agent::sqlite::{Database, Schema, SqlResult, StoreResult, execute, first};
use crate::sys::save::Durability;

const FILE: &str = "jobs.db";

const SCHEMA: Schema =
    Schema { application: i32::from_be_bytes(*b"trjb"), version: 1, tables: include_str!("schema.sql") };

pub(crate) struct Jobs {
    database: Database,
    data_dir: PathBuf,
}

/// Whose jobs to look at.
#[derive(Clone, Copy)]
pub(crate) enum ScopeFilter<'a> {
    #[cfg_attr(
        not(feature = "agent-cli"),
        expect(dead_code, reason = "only the command line sees every scope")
    )]
    Everyone,
    Scope(Option<&'a str>),
}

impl ScopeFilter<'_> {
    fn key(self) -> Option<String> {
        match self {
            Self::Everyone => None,
            Self::Scope(scope) => Some(json!(scope).to_string()),
        }
    }
}

impl Jobs {
    /// Opens the file if there is one, and records the runs that a crash has interrupted.
    pub(crate) fn open(data_dir: &Path) -> StoreResult<Option<Self>> {
        let database = Database::open(&data_dir.join(FILE), &SCHEMA)?;
        database.map(|database| Self::recovered(database, data_dir)).transpose()
    }

    /// Does what [`open`](Self::open) does, but makes the file if there is none.
    pub(crate) fn create(data_dir: &Path) -> StoreResult<Self> {
        Self::recovered(Database::create(&data_dir.join(FILE), &SCHEMA)?, data_dir)
    }

    fn recovered(database: Database, data_dir: &Path) -> StoreResult<Self> {
        let jobs = Self { database, data_dir: data_dir.into() };
        jobs.recover().map(|()| jobs)
    }

    /// Adds `job` and gives true, unless its scope already has `most` jobs that are not done.
    pub(crate) fn add(&self, job: &Job, most: u32) -> StoreResult<bool> {
        self.database.write_as(Durability::Synced, |sql| {
            let count = "SELECT count(*) FROM jobs WHERE scope = ? AND state != 'done'";
            let has_room = first(sql, count, [json!(job.scope).to_string()])?.unwrap_or(0) < most;
            has_room.then(|| save(sql, job)).transpose().map(|_| has_room)
        })
    }

    /// Gives the jobs in the order in which they were made.
    pub(crate) fn list(&self, of: ScopeFilter<'_>) -> StoreResult<Vec<Job>> {
        self.database.read(|sql| select(sql, "?1 IS NULL OR scope = ?1 ORDER BY rowid", [of.key()]))
    }

    /// Finds the job whose id is `given`, or else the jobs with that name.
    pub(crate) fn find(&self, of: ScopeFilter<'_>, given: &str) -> StoreResult<Vec<Job>> {
        self.database.read(|sql| {
            let by = |column| {
                let condition = format!("{column} = ?2 AND (?1 IS NULL OR scope = ?1)");
                select(sql, &condition, params![of.key(), given])
            };
            let found = by("id")?;
            if found.is_empty() { by("name") } else { Ok(found) }
        })
    }

    /// Changes the job as it is at this moment, unless `change` fails. Gives `None` if the job has gone.
    pub(crate) fn change<E>(
        &self,
        id: &str,
        change: impl FnOnce(&mut Job) -> Result<(), E>,
    ) -> StoreResult<Option<Result<Job, E>>> {
        self.database.write_as(Durability::Synced, |sql| {
            let Some(mut job) = select(sql, "id = ?", [id])?.pop() else { return Ok(None) };
            let changed = change(&mut job).map(|()| job);
            if let Ok(job) = &changed {
                save(sql, job)?;
            }
            Ok(Some(changed))
        })
    }

    /// Removes a job and its runs.
    pub(crate) fn remove(&self, id: &str) -> StoreResult<()> {
        self.database.write_as(Durability::Synced, |sql| {
            sql.execute("DELETE FROM runs WHERE job = ?", [id])?;
            execute(sql, "DELETE FROM jobs WHERE id = ?", [id])
        })
    }

    /// Gives the latest runs of one job or of all, the newest first.
    pub(crate) fn runs(&self, job: Option<&str>, limit: u32) -> StoreResult<Vec<JobRun>> {
        let query = format!(
            "SELECT key, job, name, scope, due, started, ended, status, output FROM runs JOIN jobs ON id = job
             WHERE {} ORDER BY key DESC LIMIT ?2",
            if job.is_some() { "job = ?1" } else { "?1 IS NULL" }
        );
        let run = |row: &Row<'_>| {
            Ok(JobRun {
                key: row.get(0)?,
                job_id: row.get(1)?,
                name: row.get(2)?,
                scope: parsed(row, 3)?,
                due: row.get(4)?,
                started: row.get(5)?,
                ended: row.get(6)?,
                status: named(row, 7)?,
                output: row.get(8)?,
            })
        };
        self.database
            .read(|sql| sql.prepare_cached(&query)?.query_and_then(params![job, limit], run)?.collect())
    }

    /// When a runner last said that it is there.
    pub(crate) fn runner_seen(&self) -> StoreResult<Option<Time>> {
        self.database.read(|sql| first(sql, "SELECT seen FROM runner", []))
    }
}

fn select(sql: &Connection, condition: &str, parameters: impl Params) -> SqlResult<Vec<Job>> {
    let job = |row: &Row<'_>| {
        Ok(Job {
            id: row.get(0)?,
            scope: parsed(row, 1)?,
            name: row.get(2)?,
            state: named(row, 3)?,
            next_run: row.get(4)?,
            fired: row.get(5)?,
            plan: parsed(row, 6)?,
        })
    };
    let query = format!("SELECT id, scope, name, state, next_run, fired, plan FROM jobs WHERE {condition}");
    sql.prepare_cached(&query)?.query_and_then(parameters, job)?.collect()
}

/// Adds or updates `job`. The record of who is running it is left alone.
fn save(sql: &Connection, job: &Job) -> SqlResult<()> {
    let Job { id, scope, name, state, next_run, fired, plan } = job;
    let plan = serde_json::to_string(plan)?;
    let save =
        "INSERT INTO jobs (id, scope, name, state, next_run, fired, plan) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET name = ?3, state = ?4, next_run = ?5, fired = ?6, plan = ?7";
    execute(sql, save, (id, json!(scope).to_string(), name, word(state), next_run, fired, plan))
}

/// Reads a column that holds JSON.
fn parsed<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> SqlResult<T> {
    Ok(serde_json::from_str(&row.get::<_, String>(column)?)?)
}

/// Reads a column that holds a [`word`].
fn named<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> SqlResult<T> {
    Ok(serde_json::from_value(row.get::<_, String>(column)?.into())?)
}
