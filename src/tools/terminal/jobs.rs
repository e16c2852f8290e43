//! The background jobs of one session.

use std::sync::{Arc, Mutex};

use super::job::Job;
use crate::sys::sync::lock;
use crate::sys::text::show::{excerpt, list};
use crate::{Error, Result};

/// How many jobs may run at once, and how many are remembered.
const MAX_JOBS: usize = 64;

/// A session's jobs, oldest first.
#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<Arc<Job>>>);

impl Jobs {
    pub(super) fn all(&self) -> Vec<Arc<Job>> {
        lock(&self.0).clone()
    }

    pub(super) fn ensure_room(&self) -> Result<()> {
        if self.all().iter().filter(|job| !job.state.borrow().is_over).count() < MAX_JOBS {
            return Ok(());
        }
        Err(Error::new(format!(
            "nothing was run, since {MAX_JOBS} background commands are running: kill one first"
        )))
    }

    /// Adds a job and returns its id. To make room, the oldest finished job is forgotten.
    pub(super) fn add(&self, job: Arc<Job>) -> String {
        let mut jobs = lock(&self.0);
        let oldest_over = jobs.iter().position(|job| job.state.borrow().is_over);
        if let Some(over) = oldest_over.filter(|_| jobs.len() >= MAX_JOBS) {
            jobs.remove(over);
        }
        let id = job.id.clone();
        jobs.push(job);
        id
    }

    pub(super) fn find(&self, id: &str) -> Result<Arc<Job>> {
        let jobs = self.all();
        jobs.iter().find(|job| job.id == id).cloned().ok_or_else(|| {
            let known = match jobs.is_empty() {
                true => "this session has started none".to_owned(),
                false => format!("there are {}", list(jobs.iter().rev().map(|job| &job.id))),
            };
            let id = excerpt(id);
            Error::invalid_arguments(format!("no background command has the session_id `{id}`; {known}"))
        })
    }

    /// Returns the pending notices of all jobs. A model cannot be interrupted, so they are added to the next
    /// result.
    pub(super) fn notices(&self) -> Vec<String> {
        self.all().iter().flat_map(|job| job.notices()).collect()
    }
}
