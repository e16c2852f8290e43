//! `cron`: runs the scheduled jobs, and shows them.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use super::agent::ModelFlags;
use super::console::{self, Stop, one_line};
use super::flags::{IfGiven, Shared};
use super::folders::{self, Purpose};
use crate::agent::cron::jobs::{Job, Jobs, ScopeFilter, word};
use crate::agent::cron::racks::JobRacks;
use crate::agent::cron::{Clock, JobRun, RunStatus, Runner};
use crate::sys::terminal;
use crate::sys::text::show::excerpt;
use crate::{Rack, RackBuilder};

#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Stay up, and run the jobs as they fall due
    Run(RunFlags),
    /// Run the jobs that are due, and exit
    Tick {
        /// Take this for the present, to try a schedule out
        #[arg(long, value_name = "TIMESTAMP")]
        now: Option<jiff::Timestamp>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Show the jobs of every scope
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show the latest runs and their output, the oldest first
    Log {
        /// A job's id or name. Left out, it is all
        job: Option<String>,
        /// How many runs
        #[arg(long, value_name = "N", default_value_t = 10)]
        limit: u32,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct RunFlags {
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    /// How long one run may take
    #[arg(long, value_name = "TIME", default_value = "1h")]
    timeout: humantime::Duration,
    #[command(flatten)]
    model: ModelFlags,
}

pub(super) async fn run(Flags { action }: Flags, shared: Shared, rack: RackBuilder) -> Result<(), Stop> {
    let data_dir = folders::data_dir(&rack)?;
    let mut rack = rack.data_dir(&data_dir);
    let (flags, stays_up) = match action {
        Action::List { json } => return list(json, &data_dir),
        Action::Log { job, limit, json } => return log(job.as_deref(), limit, json, &data_dir),
        Action::Run(flags) => (flags, true),
        Action::Tick { now, flags } => {
            let now = now.map(std::time::SystemTime::try_from).transpose()?;
            rack = rack.if_given(now, |rack, now| rack.state(Clock::new(move || now)));
            (flags, false)
        }
    };
    let has_failed = Arc::new(AtomicBool::new(false));
    let failed = Arc::clone(&has_failed);
    let is_quiet = shared.quiet;
    let runner = runner(flags, shared, rack).await?.on_run(move |run| {
        let is_ok = run.status == RunStatus::Ok;
        failed.fetch_or(!is_ok, Ordering::Relaxed);
        if !is_ok || !is_quiet {
            let why = if is_ok { String::new() } else { format!(": {}", excerpt(&run.output)) };
            console::tell(&word(run.status), one_line(&format!("{} {}{why}", run.job_id, run.name)));
        }
    });
    let signalled = Arc::new(AtomicU8::new(0));
    let code = Arc::clone(&signalled);
    let stopped = runner.clone();
    terminal::on_stop(move |signal| {
        code.store(signal, Ordering::Relaxed);
        stopped.stop();
    })?;
    if stays_up {
        console::note(format!("running the jobs in {} as they fall due", data_dir.display()));
        runner.run().await?;
    } else {
        runner.tick().await?;
    }
    match signalled.load(Ordering::Relaxed) {
        0 => console::finish(Ok(()), has_failed.load(Ordering::Relaxed)),
        code => Err(Stop::Exit(code)),
    }
}

/// Makes the runner. Unless a configuration is named, each job runs under the one that it was made with.
async fn runner(flags: RunFlags, shared: Shared, rack: RackBuilder) -> Result<Runner, Stop> {
    let builder = flags.model.configure_rack(rack)?;
    let racks = match folders::named(&shared.config).is_empty() {
        true => JobRacks::per_job(builder).await?,
        false => JobRacks::single(super::load(&shared, builder, Purpose::Run).await?),
    };
    if shared.narrows_tools() {
        check_choice(&shared, &racks.all()?).await?;
    }
    Ok(racks
        .into_runner()
        .concurrency(flags.concurrency.into())
        .timeout(flags.timeout.into())
        .session(move |session, _| shared.choose(session))
        .agent(move |session| flags.model.agent(session)))
}

/// Fails if the flags that choose tools fit none of `racks`. Such flags would fail every job, and use up its
/// run.
async fn check_choice(shared: &Shared, racks: &[Rack]) -> Result<(), Stop> {
    let mut verdict = Ok(());
    for rack in racks {
        match shared.choose(rack.session()).open().await {
            Ok(session) => {
                session.close().await;
                return Ok(());
            }
            Err(error) => verdict = Err(error.into()),
        }
    }
    verdict
}

fn list(json: bool, data_dir: &Path) -> Result<(), Stop> {
    let Some(jobs) = Jobs::open(data_dir)? else { return if json { console::print("[]") } else { Ok(()) } };
    let all = jobs.list(ScopeFilter::Everyone)?;
    if json {
        return console::print_json(&all);
    }
    let line = |Job { id, scope, name, state, next_run, plan, .. }: &Job| {
        let scope = scope.as_ref().map(|scope| format!(" (for {scope})")).unwrap_or_default();
        let next = next_run.map(|time| format!("; next {}", plan.schedule.show(time))).unwrap_or_default();
        let last = jobs.runs(Some(id), 1)?.pop();
        let last = last.map(|run| format!("; last run {}", word(run.status))).unwrap_or_default();
        Ok(one_line(&format!("{id}  {:6}  {name}{scope}: {}{next}{last}", word(state), plan.schedule)) + "\n")
    };
    console::print(&all.iter().map(line).collect::<Result<String, Stop>>()?)
}

fn log(job: Option<&str>, limit: u32, json: bool, data_dir: &Path) -> Result<(), Stop> {
    let jobs = Jobs::open(data_dir)?;
    let id = job.map(|given| find_id(jobs.as_ref(), given)).transpose()?;
    let mut runs = jobs.map(|jobs| jobs.runs(id.as_deref(), limit)).transpose()?.unwrap_or_default();
    runs.reverse();
    if json {
        return console::print_json(&runs);
    }
    let entry = |run: &JobRun| {
        let started = jiff::Timestamp::from_second(run.started).unwrap_or_default();
        let heading = one_line(&format!("{started}  {}  {} {}", word(run.status), run.job_id, run.name));
        run.output.lines().fold(heading + "\n", |entry, line| entry + "  " + line + "\n")
    };
    console::print(&runs.iter().map(entry).collect::<String>())
}

/// Gives the id of the one job that has `given` as its id or its name.
fn find_id(jobs: Option<&Jobs>, given: &str) -> Result<String, Stop> {
    let found = jobs.map(|jobs| jobs.find(ScopeFilter::Everyone, given)).transpose()?.unwrap_or_default();
    let given = excerpt(given);
    match &found[..] {
        [job] => Ok(job.id.clone()),
        [] => Err(Stop::Unusable(format!("there is no job `{given}`: `cron list` shows them"))),
        _ => Err(Stop::Unusable(format!("several jobs are called `{given}`: give an id from `cron list`"))),
    }
}
