//! What the `process` tool can do with a background job.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use super::job::Job;
use super::jobs::Jobs;
use crate::sys::process::Input;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;
use crate::{Context, Error, Result};

/// How long a program has to take its input.
const INPUT_TIMEOUT: Duration = Duration::from_secs(5);

/// The most bytes of an unfinished line that are remembered.
const MAX_TYPED: usize = 64 << 10;

/// What a terminal takes for Ctrl-D.
const END_OF_INPUT: &str = "\x04";

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    List,
    Poll,
    Log,
    Wait,
    Kill,
    Write,
    Submit,
    Close,
}

pub(super) fn list(jobs: &Jobs, ctx: &Context) -> Vec<String> {
    let jobs = jobs.all();
    for job in &jobs {
        writeln!(ctx.output(), "{}: {}", job.status(), excerpt(&job.command));
    }
    Vec::from_iter(jobs.is_empty().then(|| "no background commands".to_owned()))
}

pub(super) fn poll(job: &Job, ctx: &Context) -> Vec<String> {
    // The status is taken first, since a status that says "exited" must come with all the output.
    let mut notes = job.report();
    let mut new = Default::default();
    job.state.send_modify(|state| {
        new = state.log.take_new(state.is_over, ctx.vars());
        state.has_unread_match = false;
    });
    let (text, missed) = new;
    if missed > 0 {
        notes.push(format!("{missed} bytes before these are no longer kept; send so much output to a file"));
    }
    ctx.output().push(if text.is_empty() { b"[no new output]" } else { &text[..] });
    notes
}

pub(super) fn log(job: &Job, offset: usize, limit: usize, ctx: &Context) -> Result<Vec<String>> {
    let page = job.state.borrow().log.page(offset, limit).map_err(Error::invalid_arguments)?;
    ctx.output().push(page.text);
    Ok([page.note].into_iter().chain(job.report()).collect())
}

pub(super) async fn wait(job: &Job, wanted: Duration, ctx: &Context) -> Vec<String> {
    // The wait ends before the tool's own timeout, so that the answer is a status and not a failure.
    let limit = wanted.min(ctx.timeout().mul_f64(0.95));
    let is_reached = tokio::select! {
        waited = timeout(limit, job.until(|state| job.is_done(state) || state.has_unread_match)) => waited.is_ok(),
        () = ctx.cancelled() => return vec![job.status()],
    };
    let mut notes = poll(job, ctx);
    notes.extend((!is_reached).then(|| format!("it did not end within {} seconds", limit.as_secs())));
    notes
}

pub(super) async fn kill(job: &Job, ctx: &Context) -> Vec<String> {
    job.stop("that was asked for").await;
    poll(job, ctx)
}

fn input_of(job: &Job) -> Result<Arc<Input>> {
    let input = lock(&job.input).clone();
    input.ok_or_else(|| Error::new(format!("its input is closed: {}", job.status())))
}

pub(super) async fn send(job: &Job, data: &str, ends_line: bool) -> Result<Vec<String>> {
    let input = input_of(job)?;
    let enter = if input.is_terminal { "\r" } else { "\n" };
    let data = format!("{data}{}", if ends_line { enter } else { "" });
    let line = job.line_with(&data);
    let longest = line.split(['\r', '\n']).map(str::len).max().unwrap_or_default();
    if let Some(limit) = input.line_limit().filter(|&limit| longest > limit) {
        return Err(Error::invalid_arguments(format!(
            "nothing was sent, since a terminal takes at most {limit} bytes in a line: use a file, or no pty"
        )));
    }
    write(&input, &data, job).await?;
    let unfinished = line.rsplit(['\r', '\n']).next().unwrap_or_default();
    *lock(&job.typed) = unfinished[..unfinished.floor_char_boundary(MAX_TYPED)].to_owned();
    Ok(vec![format!("sent {} bytes to {}; poll shows its answer", data.len(), job.id)])
}

pub(super) async fn close(job: &Job) -> Result<Vec<String>> {
    let input = input_of(job)?;
    if input.is_terminal {
        // In the middle of a line, the first Ctrl-D only sends that line.
        let times = if std::mem::take(&mut *lock(&job.typed)).is_empty() { 1 } else { 2 };
        write(&input, &END_OF_INPUT.repeat(times), job).await?;
    } else {
        lock(&job.input).take();
    }
    Ok(vec![format!("ended the input of {}", job.id)])
}

async fn write(input: &Input, data: &str, job: &Job) -> Result<()> {
    let mut rest = data.as_bytes();
    let why = match timeout(INPUT_TIMEOUT, input.channel.write(&mut rest)).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(_)) => "it has closed its input",
        Err(_) => "it is not reading its input",
    };
    let sent = data.len() - rest.len();
    let total = data.len();
    Err(Error::new(format!("only {sent} of {total} bytes were sent, since {why}: {}", job.status())))
}
