//! The `cronjob` toolset: jobs that run later, or again and again.
//!
//! This folder only turns a model's arguments into stored jobs ([`task`]) and shows them ([`show`]).
//! `agent::cron` keeps and runs the jobs. A job stores the rights of the session that made it, since nobody
//! is there to ask when it runs.

mod show;
mod task;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::task::Task;
use crate::agent::Agent;
use crate::agent::cron::Clock;
use crate::agent::cron::executor::JobExecutor;
use crate::agent::cron::jobs::{Job, Jobs, Plan, RunStatus, Schedule, ScopeFilter, State, Time, Work, word};
use crate::sys::ids::unguessable;
use crate::sys::text::show::{excerpt, list};
use crate::tools::non_blank;
use crate::{Context, Error, Finding, Output, Result, Session, Settings, Verdict, tool};

/// The `settings:` of `cronjob`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CronSettings {
    /// The time zone of a job that names none, such as `Europe/Oslo`. Left out, it is the system's.
    timezone: Option<String>,
    /// How many jobs that are not done one scope may have.
    max_jobs: u32,
}

impl Default for CronSettings {
    fn default() -> Self {
        Self { timezone: None, max_jobs: 1000 }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Create,
    List,
    Update,
    Pause,
    Resume,
    Remove,
    Run,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Request {
    action: Action,
    /// Or its name. With list, shows that job and its latest output.
    job_id: Option<String>,
    /// Once: `30m` or a timestamp. Repeating: `every 2h`, `0 9 * * MON` or `@daily`.
    schedule: Option<String>,
    /// Such as Europe/Oslo.
    timezone: Option<String>,
    #[schemars(length(max = 200))]
    name: Option<String>,
    /// How many runs in all.
    repeat: Option<u32>,
    #[serde(flatten)]
    task: Task,
}

/// Schedule a job: a self-contained prompt for a fresh agent, or one tool call. It runs unattended with
/// your tools, and its output goes to its log.
#[tool(calls_tools, stateful, timeout = "1h", check = has_store, assess = assess, lint = lint)]
pub(crate) async fn cronjob(
    #[arg(flatten)] request: Request,
    settings: Settings<CronSettings>,
    ctx: &Context,
) -> Result<Output> {
    let session = &session(ctx)?;
    let clock = Clock::given(ctx.state());
    let now = clock.now();
    let of = ScopeFilter::Scope(ctx.scope());
    if request.action == Action::Create {
        return create(request, now, &settings, ctx).await;
    }
    if request.action != Action::Update && request.has_values() {
        return Err(invalid("this action takes only `job_id`: to change a job, use `update`"));
    }
    let (jobs, given) = match (Jobs::open(data_dir(ctx)?)?, non_blank(&request.job_id)) {
        (jobs, None) if request.action == Action::List => return show::all(jobs.as_ref(), of, now),
        (_, None) => return Err(Error::invalid_arguments("give `job_id`; the action `list` shows the jobs")),
        (jobs, Some(given)) => (jobs.ok_or_else(|| missing(given))?, given),
    };
    let job = find(&jobs, of, given)?;
    let mut notes = Vec::new();
    let (verb, changed) = match request.action {
        Action::Create | Action::List => return show::one(&job, &jobs, now),
        Action::Run => return run(&job, jobs, &clock, session, ctx).await,
        Action::Remove => {
            jobs.remove(&job.id)?;
            return Ok(Output::text(format!("Removed the job {} \"{}\", and its log.", job.id, job.name)));
        }
        Action::Pause => ("Paused", jobs.change(&job.id, pause)?),
        Action::Resume => ("Resumed", jobs.change(&job.id, |job| resume(job, now))?),
        Action::Update if !request.changes_something() => return Err(invalid("give what is to change")),
        Action::Update => {
            let task = match request.task.given() {
                changes if changes.is_empty() => None,
                changes => Some(Task::revise(&job.plan, changes, ctx).await?),
            };
            notes.extend(task.iter().flat_map(|task| task.notes.clone()));
            ("Updated", jobs.change(&job.id, |job| update(job, &request, task, now))?)
        }
    };
    show::changed(verb, &changed.ok_or_else(|| missing(given))??, notes, &jobs, now)
}

impl Request {
    /// Whether the request has a value beside its action and its job. Blanks do not count, since some models
    /// fill in every parameter.
    fn has_values(&self) -> bool {
        let is_blank = |value: &Value| *value == json!([]) || *value == json!({});
        [&self.schedule, &self.timezone, &self.name].into_iter().any(|text| non_blank(text).is_some())
            || self.repeat.is_some_and(|runs| runs > 0)
            || !self.task.given().values().all(is_blank)
    }

    /// In an update, an empty list or a `repeat` of 0 clears what the job has.
    fn changes_something(&self) -> bool {
        self.has_values() || self.repeat.is_some() || !self.task.given().is_empty()
    }

    /// Returns how many runs a job with `schedule` has in all. `earlier` is the number before this request.
    fn runs(&self, schedule: &Schedule, earlier: Option<u32>) -> Result<Option<u32>> {
        match self.repeat {
            Some(2..) if schedule.is_single() => {
                Err(invalid("that schedule has a single run: to `repeat` it, write one such as `every 30m`"))
            }
            _ if schedule.is_single() => Ok(None),
            runs => Ok(runs.or(earlier).filter(|runs| *runs > 0)),
        }
    }
}

async fn create(request: Request, now: Time, settings: &CronSettings, ctx: &Context) -> Result<Output> {
    if non_blank(&request.job_id).is_some() {
        return Err(invalid("a new job gets an id of its own: give `name`, or change a job with `update`"));
    }
    let text = non_blank(&request.schedule).ok_or_else(|| Error::invalid_arguments("give `schedule`"))?;
    let zone = non_blank(&request.timezone)
        .or(non_blank(&settings.timezone))
        .map_or_else(|| system_zone(ctx), str::to_owned);
    let schedule = Schedule::parse(text, &zone, now).map_err(invalid)?;
    let repeat = request.runs(&schedule, None)?;
    let task::Resolved { work, rights, request: given, notes } =
        Task::resolve(request.task.given(), ctx).await?;
    let name = match (non_blank(&request.name), &work) {
        (Some(name), _) => name.to_owned(),
        (None, Work::Call(call)) => call.tool.clone(),
        (None, Work::Prompt(prompt)) => {
            prompt.text.split_whitespace().take(6).collect::<Vec<_>>().join(" ").chars().take(60).collect()
        }
    };
    let job = Job {
        // The id starts with a letter, so that no model takes it for a number.
        id: format!("j{}", &unguessable()[..11]),
        scope: ctx.scope().map(str::to_owned),
        name,
        state: State::Active,
        next_run: schedule.first(now)?,
        fired: 0,
        plan: Plan { schedule, repeat, work, rights, request: given },
    };
    let jobs = Jobs::create(data_dir(ctx)?)?;
    if !jobs.add(&job, settings.max_jobs)? {
        let fix = "remove one, or raise the setting `max_jobs`";
        return Err(Error::new(format!("there are {} jobs already: {fix}", settings.max_jobs)));
    }
    show::changed("Created", &job, notes, &jobs, now)
}

/// Applies an update. A new task brings the rights of the session that gives it, so no session borrows
/// another's.
fn update(job: &mut Job, request: &Request, task: Option<task::Resolved>, now: Time) -> Result<()> {
    let plan = &mut job.plan;
    let zone = non_blank(&request.timezone);
    if let Some(task) = task {
        plan.work = task.work;
        plan.rights = task.rights;
        plan.request = task.request;
    }
    if let Some(name) = non_blank(&request.name) {
        job.name = name.into();
    }
    if let Some(text) = non_blank(&request.schedule) {
        plan.schedule = Schedule::parse(text, zone.unwrap_or(&plan.schedule.zone), now).map_err(invalid)?;
        job.fired = 0;
    } else if let Some(zone) = zone {
        plan.schedule = plan.schedule.clone().in_zone(zone).map_err(invalid)?;
    } else if request.repeat.is_none() {
        return Ok(());
    }
    plan.repeat = request.runs(&plan.schedule, plan.repeat)?;
    if job.state != State::Paused {
        activate(job, now)?;
    }
    Ok(())
}

/// Gives the job its next run, or makes it done if it has none.
fn activate(job: &mut Job, now: Time) -> Result<()> {
    let Plan { schedule, repeat, .. } = &job.plan;
    job.next_run = match job.fired {
        0 => schedule.first(now)?,
        fired if repeat.is_some_and(|repeat| fired >= repeat) => None,
        _ => schedule.after(now)?,
    };
    job.state = if job.next_run.is_some() { State::Active } else { State::Done };
    Ok(())
}

fn pause(job: &mut Job) -> Result<()> {
    if job.state == State::Done {
        return Err(Error::new("the job is done, and has no run to put off"));
    }
    job.state = State::Paused;
    job.next_run = None;
    Ok(())
}

fn resume(job: &mut Job, now: Time) -> Result<()> {
    match job.state {
        State::Active => Ok(()),
        State::Paused => activate(job, now),
        State::Done => Err(Error::new("the job is done: `update` gives it a new schedule")),
    }
}

/// Runs a job now, as a child of this session. The run gets only the rights that both the session and the job
/// have.
async fn run(job: &Job, jobs: Jobs, clock: &Clock, session: &Session, ctx: &Context) -> Result<Output> {
    let claimant = jobs.claimant()?;
    let root = &job.plan.rights.root;
    if !root.starts_with(session.root()) {
        return Err(Error::new(format!(
            "the job works in {}, which is outside this session's root: run it from there",
            root.display()
        )));
    }
    let claim = jobs.claim(&claimant, &job.id, clock.now())?.ok_or("the job is running already")?;
    let jobs = &Mutex::new(jobs);
    let stop = ctx.cancellation();
    // The call's own timeout comes first.
    let executor = JobExecutor {
        jobs,
        clock,
        timeout: Duration::from_secs(u32::MAX.into()),
        stop,
        agent: &Agent::builder,
    };
    let run = executor.execute(claim, Ok(session.child())).await?;
    let text = format!("The run of the job {} ended as {}:\n{}", job.id, word(run.status), run.output);
    if run.status == RunStatus::Ok { Ok(Output::text(text)) } else { Err(Error::new(text)) }
}

fn find(jobs: &Jobs, of: ScopeFilter<'_>, given: &str) -> Result<Job> {
    let mut found = jobs.find(of, given)?;
    if found.len() > 1 {
        let ids = list(found.iter().map(|job| &job.id));
        return Err(invalid(format!("several jobs are called `{}`: give one of {ids}", excerpt(given))));
    }
    found.pop().ok_or_else(|| missing(given))
}

fn missing(given: &str) -> Error {
    Error::new(format!("there is no job `{}`; the action `list` shows them", excerpt(given)))
}

fn invalid(error: impl ToString) -> Error {
    Error::invalid_arguments(error.to_string())
}

fn system_zone(ctx: &Context) -> String {
    let named = ctx.var("TZ").and_then(|name| jiff::tz::TimeZone::get(name.trim_start_matches(':')).ok());
    named.unwrap_or_else(jiff::tz::TimeZone::system).iana_name().unwrap_or("UTC").to_owned()
}

fn session(ctx: &Context) -> Result<Session> {
    Ok(Session::of(ctx).ok_or("there is no open session to keep jobs for")?)
}

fn data_dir(ctx: &Context) -> Result<&Path> {
    Ok(ctx.data_dir().ok_or("the rack has no data folder to keep jobs in")?)
}

fn has_store(ctx: &Context) -> Result<()> {
    data_dir(ctx).map(drop)
}

fn assess(request: Map<String, Value>, _: &Context) -> Verdict {
    match request.get("action").and_then(|action| Action::deserialize(action).ok()) {
        Some(Action::List | Action::Pause | Action::Remove | Action::Run) => Verdict::allow(),
        _ => Verdict::ask("a job runs later, with this session's tools and nobody watching"),
    }
}

fn lint(ctx: &Context) -> Vec<Finding> {
    let settings = ctx.settings::<CronSettings>().ok();
    let error = settings.and_then(|settings| Schedule::parse("1h", non_blank(&settings.timezone)?, 0).err());
    Vec::from_iter(error.map(|error| Finding::error(error.to_string(), "correct the setting `timezone`")))
}
