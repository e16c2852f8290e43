//! Gives each job the rack of the configuration that it was made with.
//!
//! A timer starts the command in no project's folder, and a job must not escape its project's rules.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;

use crate::agent::cron::jobs::{ConfigFolder, Job, Jobs, Of};
use crate::engine::ext::Folder;
use crate::sys::sync::lock;
use crate::{Rack, RackBuilder, Result, StoreError};

/// The racks that have been built, by their folders and the trust in each.
pub(crate) struct Racks {
    builder: RackBuilder,
    data_dir: PathBuf,
    built: Mutex<HashMap<Vec<Folder>, Rack>>,
}

impl Racks {
    /// Each rack has the tools of `builder`, and none of its folders.
    pub(crate) fn new(builder: RackBuilder, data_dir: PathBuf) -> Self {
        Self { builder, data_dir, built: Mutex::default() }
    }

    pub(crate) fn of(&self, job: &Job) -> Result<Rack> {
        let folder = |&ConfigFolder { ref path, was_found }: &ConfigFolder| {
            let trusted = !was_found || Folder::is_trusted(path, Some(&self.data_dir))?;
            Ok(Folder { path: path.clone(), trusted, was_found })
        };
        let folders = job.plan.rights.config.iter().map(folder).collect::<Result<_>>()?;
        Ok(match lock(&self.built).entry(folders) {
            Entry::Occupied(built) => built.get().clone(),
            Entry::Vacant(new) => {
                let mut builder = self.builder.clone();
                builder.folders().clone_from(new.key());
                new.insert(builder.build_blocking()?).clone()
            }
        })
    }

    /// Those of the stored jobs. One that cannot be built is left for its jobs' runs to report.
    pub(crate) fn all(&self) -> Result<Vec<Rack>, StoreError> {
        let Some(jobs) = Jobs::open(&self.data_dir)? else { return Ok(Vec::new()) };
        let (jobs, mut seen) = (jobs.list(Of::Everyone)?, HashSet::new());
        let distinct = jobs.iter().filter(|job| seen.insert(&job.plan.rights.config));
        Ok(distinct.filter_map(|job| self.of(job).ok()).collect())
    }
}
