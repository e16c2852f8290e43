//! What the model is told of jobs.

use serde_json::json;

use crate::agent::cron::jobs::{Job, Jobs, ScopeFilter, Time, Work, word};
use crate::sys::text::show::excerpt;
use crate::{Output, Result};

/// The model is warned after this many seconds with no sign of a runner.
const RUNNER_SILENCE: Time = 600;

/// How many runs of one job are shown.
const SHOWN_RUNS: u32 = 3;

/// How many bytes are shown of each run but the latest.
const EARLIER_RUN_BYTES: usize = 500;

fn line(job: &Job) -> String {
    let Job { id, name, state, next_run, fired, plan, .. } = job;
    let next = next_run.map(|time| format!(", next {}", plan.schedule.show(time))).unwrap_or_default();
    let left = plan.repeat.map(|repeat| format!(", {fired} of {repeat} runs made")).unwrap_or_default();
    format!("{id} \"{}\": {}, {}{left}{next}", excerpt(name), word(state), plan.schedule)
}

/// Builds a result of `lines` for the model and `value` for the host. It warns if nothing seems to run the
/// jobs.
fn result(mut lines: Vec<String>, mut value: serde_json::Value, jobs: &Jobs, now: Time) -> Result<Output> {
    // A tick that was given a later time says nothing of the present.
    let ago = jobs.runner_seen()?.map(|seen| now - seen).filter(|ago| *ago >= -RUNNER_SILENCE);
    let when = ago.map_or_else(|| "yet".to_owned(), |ago| format!("for {} minutes", ago / 60));
    let is_absent = ago.is_none_or(|ago| ago > RUNNER_SILENCE);
    lines.extend(is_absent.then(|| {
        format!("[No runner has been seen {when}. Jobs fire only while `toolrack cron run` is up, or when `toolrack cron tick` is called: tell the user.]")
    }));
    value["runner_seen_lately"] = (!is_absent).into();
    Ok(Output::from(value).showing(lines.join("\n")))
}

pub(super) fn changed(verb: &str, job: &Job, notes: Vec<String>, jobs: &Jobs, now: Time) -> Result<Output> {
    let upcoming: Vec<_> = job.upcoming(3).into_iter().map(|time| job.plan.schedule.show(time)).collect();
    let mut lines = vec![format!("{verb} the job {}", line(&Job { next_run: None, ..job.clone() }))];
    lines.extend((!upcoming.is_empty()).then(|| format!("Next runs: {}", upcoming.join("; "))));
    lines.extend(notes.iter().map(|note| format!("[{note}]")));
    result(lines, json!({ "job": job }), jobs, now)
}

pub(super) fn all(jobs: Option<&Jobs>, of: ScopeFilter<'_>, now: Time) -> Result<Output> {
    let all = jobs.map(|jobs| jobs.list(of)).transpose()?.unwrap_or_default();
    let Some(jobs) = jobs.filter(|_| !all.is_empty()) else {
        return Ok(Output::from(json!({ "jobs": [] })).showing("There are no jobs.".into()));
    };
    let with_last = |job: &Job| {
        let last = jobs.runs(Some(&job.id), 1)?.pop().map(|run| format!(", last run {}", word(run.status)));
        Ok(line(job) + &last.unwrap_or_default())
    };
    result(all.iter().map(with_last).collect::<Result<_>>()?, json!({ "jobs": all }), jobs, now)
}

pub(super) fn one(job: &Job, jobs: &Jobs, now: Time) -> Result<Output> {
    let task = match &job.plan.work {
        Work::Call(call) => format!("It calls {} with {}", call.tool, call.arguments),
        Work::Prompt(_) => format!("Its task: {}", json!(job.plan.request)),
    };
    let mut lines = vec![line(job), task, format!("It works in {}", job.plan.rights.folder.display())];
    let runs = jobs.runs(Some(&job.id), SHOWN_RUNS)?;
    for (index, run) in runs.iter().enumerate() {
        let most = if index == 0 { usize::MAX } else { EARLIER_RUN_BYTES };
        let (shown, rest) = run.output.split_at(run.output.floor_char_boundary(most));
        let cut = if rest.is_empty() { "" } else { "…" };
        let started = job.plan.schedule.show(run.started);
        lines.push(format!("Run at {started}, {}:\n{shown}{cut}", word(run.status)));
    }
    result(lines, json!({ "job": job, "runs": runs }), jobs, now)
}
