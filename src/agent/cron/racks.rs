//! Gives each job that the command line runs the rack of the right configuration.
//!
//! Unless a configuration is named, that is the one which the job was made with. A timer starts the command
//! in no project's folder, and a job must not escape its project's rules.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use super::Runner;
use super::jobs::{ConfigFolder, Job, Jobs, ScopeFilter};
use crate::engine::ext::Folder;
use crate::sys::sync::lock;
use crate::{BuildError, Rack, RackBuilder, Result, StoreError};

pub(crate) struct JobRacks {
    /// The runner's own rack, which has the data folder and the clock.
    own: Rack,
    /// The tools for each job's rack. This is `None` if all jobs run on the runner's own.
    builder: Option<RackBuilder>,
    /// The racks that have been built, by their folders and the trust in each.
    built: Mutex<HashMap<Vec<Folder>, Rack>>,
}

impl JobRacks {
    /// Runs every job on `rack`.
    pub(crate) fn single(rack: Rack) -> Self {
        Self { own: rack, builder: None, built: Mutex::default() }
    }

    /// Runs each job on a rack that has the tools of `builder`, and the job's own folders.
    pub(crate) async fn per_job(builder: RackBuilder) -> Result<Self, BuildError> {
        Ok(Self { own: builder.clone().build().await?, builder: Some(builder), built: Mutex::default() })
    }

    /// Makes a runner that reloads a job's rack before each run, if its files have changed.
    pub(crate) fn into_runner(self) -> Runner {
        let mut runner = Runner::new(self.own.clone());
        runner.rack_for_job = Arc::new(move |job| {
            let rack = self.of(job)?;
            rack.catch_up()?;
            Ok(rack)
        });
        runner
    }

    fn of(&self, job: &Job) -> Result<Rack> {
        let Some(builder) = &self.builder else { return Ok(self.own.clone()) };
        let folder = |&ConfigFolder { ref path, was_found }: &ConfigFolder| {
            let trusted = !was_found || Folder::is_trusted(path, self.own.data_dir())?;
            Ok(Folder { path: path.clone(), trusted, was_found })
        };
        let folders: Vec<_> = job.plan.rights.config.iter().map(folder).collect::<Result<_>>()?;
        let mut built = lock(&self.built);
        if !built.contains_key(&folders) {
            let mut builder = builder.clone();
            builder.folders().clone_from(&folders);
            built.insert(folders.clone(), builder.build_blocking()?);
        }
        Ok(built[&folders].clone())
    }

    /// Gives the racks that the stored jobs run on. A rack that cannot be built is left for its jobs' runs to
    /// report.
    pub(crate) fn all(&self) -> Result<Vec<Rack>, StoreError> {
        if self.builder.is_none() {
            return Ok(vec![self.own.clone()]);
        }
        let Some(jobs) = self.own.data_dir().map(Jobs::open).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        let mut jobs = jobs.list(ScopeFilter::Everyone)?;
        let mut seen = HashSet::new();
        jobs.retain(|job| seen.insert(job.plan.rights.config.clone()));
        Ok(jobs.iter().filter_map(|job| self.of(job).ok()).collect())
    }
}
