//! Decides who runs a job. A job is claimed, and its schedule moved on, in one transaction before it starts.
//! So it fires at most once however many runners there are, and neither a crash nor a power cut repeats it.

use rusqlite::Connection;

use super::{Job, JobRun, Jobs, RunStatus, ScheduleError, State, Time, save, select, word};
use crate::agent::file_lock::FileLock;
use crate::agent::sqlite::{SqlResult, StoreResult, execute};
use crate::sys::ids::unguessable;
use crate::sys::save::Durability;

/// How many runs of a job are kept.
const KEPT_RUNS: u32 = 50;

const CRASHED: &str =
    "The runner stopped before the job had ended. It may have done a part of its work, and is not run again.";

/// Someone who runs jobs. Its claims last as long as it does, and no longer than its process.
pub(crate) struct Claimant {
    id: String,
    _lock: Option<FileLock>,
}

/// A job that is this claimant's to run.
pub(crate) struct Claim {
    pub(crate) job: Job,
    pub(crate) run: JobRun,
    /// Why the job has been paused rather than given a next run, if it has.
    pub(crate) schedule_error: Option<ScheduleError>,
}

impl Jobs {
    fn take_lock(&self, id: &str) -> StoreResult<Option<FileLock>> {
        FileLock::take(self.data_dir.join("jobs.running"), id)
    }

    pub(crate) fn claimant(&self) -> StoreResult<Claimant> {
        let id = unguessable();
        Ok(Claimant { _lock: self.take_lock(&id)?, id })
    }

    /// Records as interrupted the runs whose claimant has gone, and frees their jobs.
    pub(crate) fn recover(&self) -> StoreResult<()> {
        let holders: Vec<String> = self.database.read(|sql| {
            let mut holders =
                sql.prepare_cached("SELECT DISTINCT holder FROM jobs WHERE holder IS NOT NULL")?;
            Ok(holders.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })?;
        for holder in holders {
            let Some(_abandoned) = self.take_lock(&holder)? else { continue };
            self.database.write(|sql| {
                sql.execute(
                    "UPDATE runs SET status = 'interrupted', output = ?2
                     WHERE status = 'running' AND job IN (SELECT id FROM jobs WHERE holder = ?1)",
                    [&holder, CRASHED],
                )?;
                Ok(sql.execute("UPDATE jobs SET holder = NULL WHERE holder = ?", [&holder])?)
            })?;
        }
        Ok(())
    }

    /// Records that a runner is alive, so that the tool can warn when none is.
    pub(crate) fn note_runner(&self, now: Time) -> StoreResult<()> {
        self.database.write(|sql| execute(sql, "REPLACE INTO runner VALUES (1, ?)", [now]))
    }

    /// Claims the job that has waited longest of those that were due at the time `by`. Its next run comes
    /// after `now`, so this one run stands for all that it has missed.
    pub(crate) fn claim_due(&self, claimant: &Claimant, by: Time, now: Time) -> StoreResult<Option<Claim>> {
        self.database.write_as(Durability::Synced, |sql| {
            let due_first = "next_run <= ? AND holder IS NULL ORDER BY next_run LIMIT 1";
            let Some(mut job) = select(sql, due_first, [by])?.pop() else { return Ok(None) };
            job.fired = job.fired.saturating_add(1);
            let is_last = job.plan.repeat.is_some_and(|repeat| job.fired >= repeat);
            let due = job.next_run;
            let next = if is_last { Ok(None) } else { job.plan.schedule.after(now.max(by)) };
            job.next_run = *next.as_ref().unwrap_or(&None);
            job.state = match next {
                Ok(Some(_)) => State::Active,
                Ok(None) => State::Done,
                Err(_) => State::Paused,
            };
            save(sql, &job)?;
            let run = begin(sql, &job, &claimant.id, due, now)?;
            Ok(Some(Claim { run, job, schedule_error: next.err() }))
        })
    }

    /// Claims a job out of its turn, and leaves its schedule as it is. Gives `None` if the job is running, or
    /// has gone.
    pub(crate) fn claim(&self, claimant: &Claimant, id: &str, now: Time) -> StoreResult<Option<Claim>> {
        self.database.write_as(Durability::Synced, |sql| {
            let Some(job) = select(sql, "id = ? AND holder IS NULL", [id])?.pop() else { return Ok(None) };
            Ok(Some(Claim { run: begin(sql, &job, &claimant.id, None, now)?, job, schedule_error: None }))
        })
    }

    /// Records how a run has ended, and frees its job.
    pub(crate) fn finish(&self, run: &JobRun) -> StoreResult<()> {
        let JobRun { key, job_id, ended, status, output, .. } = run;
        self.database.write_as(Durability::Synced, |sql| {
            let record = "UPDATE runs SET ended = ?, status = ?, output = ? WHERE key = ?";
            execute(sql, record, (ended, word(status), output, key))?;
            execute(sql, "UPDATE jobs SET holder = NULL WHERE id = ?", [job_id])?;
            let prune = "DELETE FROM runs WHERE job = ?1
                 AND key <= (SELECT key FROM runs WHERE job = ?1 ORDER BY key DESC LIMIT 1 OFFSET ?2)";
            execute(sql, prune, (job_id, KEPT_RUNS))
        })
    }
}

fn begin(sql: &Connection, job: &Job, holder: &str, due: Option<Time>, now: Time) -> SqlResult<JobRun> {
    execute(sql, "UPDATE jobs SET holder = ? WHERE id = ?", [holder, &job.id])?;
    let add = "INSERT INTO runs (job, due, started, status, output) VALUES (?, ?, ?, 'running', '')";
    Ok(JobRun {
        key: sql.prepare_cached(add)?.insert((&job.id, due, now))?,
        job_id: job.id.clone(),
        name: job.name.clone(),
        scope: job.scope.clone(),
        due,
        started: now,
        ended: None,
        status: RunStatus::Running,
        output: String::new(),
    })
}
