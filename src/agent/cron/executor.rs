//! Carries out one run of a job, in a session of its own.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Clock;
use super::jobs::{Claim, Job, JobRun, Jobs, Prompt, RunStatus, ToolCall, Work, word};
use crate::agent::{AgentBuilder, Ending, Model};
use crate::sys::sync::lock;
use crate::{Error, Result, Session, SessionBuilder, StoreError};

/// The most bytes of another job's output that join a prompt.
const MAX_CONTEXT: usize = 8000;

/// Carries out the runs of one runner.
#[derive(Clone, Copy)]
pub(crate) struct JobExecutor<'a> {
    pub(crate) jobs: &'a Mutex<Jobs>,
    pub(crate) clock: &'a Clock,
    pub(crate) timeout: Duration,
    pub(crate) stop: &'a CancellationToken,
    pub(crate) agent: &'a (dyn Fn(&Session) -> AgentBuilder + Send + Sync),
}

impl JobExecutor<'_> {
    /// Runs the job in `session`, narrowed to its rights, and records how it went.
    pub(crate) async fn execute(
        self,
        claim: Claim,
        session: Result<SessionBuilder>,
    ) -> Result<JobRun, StoreError> {
        let Claim { job, run, schedule_error } = claim;
        let (mut status, mut output) =
            self.attempt(&job, session).await.unwrap_or_else(|error| (RunStatus::Error, error.to_string()));
        if let Some(error) = schedule_error {
            status = RunStatus::Error;
            output += &format!("\n[The job is paused, since it has no next run: {error}]");
        }
        let run = JobRun { ended: Some(self.clock.now()), status, output, ..run };
        lock(self.jobs).finish(&run).map(|()| run)
    }

    async fn attempt(self, job: &Job, session: Result<SessionBuilder>) -> Result<(RunStatus, String)> {
        let rights = &job.plan.rights;
        if !rights.folder.is_dir() {
            let folder = rights.folder.display();
            let message =
                format!("its folder {folder} has gone: give the job another `workdir`, or remove it");
            return Err(Error::new(message));
        }
        let opening = session?.unattended(rights.tools.iter().cloned()).root(&rights.root).open();
        let Some(session) = self.stop.run_until_cancelled(opening).await.transpose()? else {
            return Ok((RunStatus::Cancelled, "It was stopped before it started.".into()));
        };
        session.move_to(&rights.folder);

        let mut working = std::pin::pin!(self.work(job, &session));
        let (stopped, why) = tokio::select! {
            done = &mut working => {
                session.close().await;
                return done.map(|output| (RunStatus::Ok, output));
            }
            () = self.stop.cancelled() => (RunStatus::Cancelled, "It was stopped.".to_owned()),
            () = tokio::time::sleep(self.timeout) => {
                (RunStatus::Timeout, format!("It did not end within {}.", humantime::format_duration(self.timeout)))
            }
        };
        session.cancel();
        // Work that succeeds in spite of the cancellation still counts as done.
        let late = working.await;
        session.close().await;
        Ok(late.map_or_else(|error| (stopped, format!("{why}\n{error}")), |output| (RunStatus::Ok, output)))
    }

    async fn work(self, job: &Job, session: &Session) -> Result<String> {
        let Prompt { text, script, inputs, context_from, provider, model } = match &job.plan.work {
            Work::Call(given) => return call(given, session).await,
            Work::Prompt(prompt) => prompt,
        };
        let mut prompt = format!(
            "This is a run of the scheduled job \"{}\", at {}. Nobody can answer a question, and your answer goes to its log.\n\n{text}",
            job.name,
            job.plan.schedule.show(self.clock.now()),
        );
        if let Some(script) = script {
            let output =
                call(script, session).await.map_err(|error| Error::new(format!("Its script: {error}")))?;
            if says_no_model_is_needed(&output) {
                return Ok(format!("The model was not woken.\n{output}"));
            }
            prompt += &format!("\n\n## The script's output\n{output}");
        }
        for (heading, given) in inputs {
            let output =
                call(given, session).await.map_err(|error| Error::new(format!("{heading}: {error}")))?;
            prompt += &format!("\n\n## {heading}\n{output}");
        }
        for id in context_from {
            prompt += &format!("\n\n## The latest output of the job {id}\n{}", self.latest_output(id)?);
        }

        let provider = provider.as_deref().map(str::parse).transpose()?;
        let chosen = Model { provider, name: model.clone(), ..Model::new() };
        let mut agent = (self.agent)(session).model(chosen).stored_from("cron").start().await?;
        let run = agent.run(&prompt).await?;
        let Some(reason) = run.reason.filter(|_| run.status != Ending::Completed) else {
            return Ok(run.answer);
        };
        let id = agent.id().unwrap_or_default();
        Err(Error::new(format!("{reason}; see the conversation {id}\n{}", run.answer)))
    }

    fn latest_output(self, job: &str) -> Result<String> {
        let latest =
            lock(self.jobs).runs(Some(job), 2)?.into_iter().find(|run| run.status != RunStatus::Running);
        let Some(JobRun { status, output, .. }) = latest else { return Ok("[It has none.]".into()) };
        let (shown, rest) = output.split_at(output.floor_char_boundary(MAX_CONTEXT));
        let left = rest.len();
        let cut = if left == 0 { String::new() } else { format!("\n[{left} more bytes are left out.]") };
        Ok(format!("[Its status: {}]\n{shown}{cut}", word(status)))
    }
}

/// Whether a script's last line says that no model is needed. Lines in brackets are passed over, since they
/// are the notes of the tool that ran the script.
fn says_no_model_is_needed(output: &str) -> bool {
    let is_own = |line: &&str| !(line.is_empty() || line.starts_with('[') && line.ends_with(']'));
    let last = output.lines().map(str::trim).rfind(is_own);
    last.and_then(|line| serde_json::from_str::<Value>(line).ok())
        .is_some_and(|line| line["wakeAgent"] == false)
}

async fn call(ToolCall { tool, arguments }: &ToolCall, session: &Session) -> Result<String> {
    let outcome = session.call(tool, arguments).await;
    if outcome.is_ok() { Ok(outcome.content().into()) } else { Err(Error::new(outcome.content())) }
}
