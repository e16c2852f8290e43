//! One run of a job, in a session of its own.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Clock;
use crate::agent::cron::jobs::{Claim, Job, JobRun, Jobs, Prompt, RunStatus, ToolCall, Work, word};
use crate::agent::{AgentBuilder, Ending, Model};
use crate::sys::sync::lock;
use crate::{Error, Result, Session, SessionBuilder, StoreError};

/// The most bytes of another job's output that join a prompt.
const MAX_CONTEXT: usize = 8000;

/// What the runs of one runner share.
#[derive(Clone, Copy)]
pub(crate) struct Firing<'a> {
    pub(crate) jobs: &'a Mutex<Jobs>,
    pub(crate) clock: &'a Clock,
    pub(crate) timeout: Duration,
    pub(crate) stop: &'a CancellationToken,
    pub(crate) agent: &'a (dyn Fn(&Session) -> AgentBuilder + Send + Sync),
}

impl Firing<'_> {
    /// Runs the job in `session`, narrowed to its rights, and records how it went.
    pub(crate) async fn fire(
        self,
        Claim { job, run, flaw }: Claim,
        session: Result<SessionBuilder>,
    ) -> Result<JobRun, StoreError> {
        let (status, mut output) =
            self.attempt(&job, session).await.unwrap_or_else(|error| (RunStatus::Error, error.to_string()));
        output.extend(
            flaw.as_ref().map(|flaw| format!("\n[The job is paused, since it has no next run: {flaw}]")),
        );
        let status = if flaw.is_some() { RunStatus::Error } else { status };
        let run = JobRun { ended: Some(self.clock.now()), status, output, ..run };
        lock(self.jobs).finish(&run).map(|()| run)
    }

    async fn attempt(self, job: &Job, session: Result<SessionBuilder>) -> Result<(RunStatus, String)> {
        let rights = &job.plan.rights;
        if !rights.folder.is_dir() {
            return Err(Error::new(format!(
                "its folder {} has gone: give the job another `workdir`, or remove it",
                rights.folder.display()
            )));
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
            if spares_the_model(&output) {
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

        let chosen = model.iter().fold(Model::new(), |model, name| model.name(name));
        let chosen =
            provider.as_deref().map(str::parse).transpose()?.into_iter().fold(chosen, Model::provider);
        let mut agent = (self.agent)(session).model(chosen).stored_from("cron").start().await?;
        let run = agent.run(&prompt).await?;
        match run.reason.filter(|_| run.status != Ending::Completed) {
            None => Ok(run.answer),
            Some(reason) => Err(Error::new(format!(
                "{reason}; see the conversation {}\n{}",
                agent.id().unwrap_or_default(),
                run.answer
            ))),
        }
    }

    fn latest_output(self, job: &str) -> Result<String> {
        let latest =
            lock(self.jobs).runs(Some(job), 2)?.into_iter().find(|run| run.status != RunStatus::Running);
        let Some(JobRun { status, output, .. }) = latest else { return Ok("[It has none.]".into()) };
        let (shown, rest) = output.split_at(output.floor_char_boundary(MAX_CONTEXT));
        let cut = if rest.is_empty() {
            String::new()
        } else {
            format!("\n[{} more bytes are left out.]", rest.len())
        };
        Ok(format!("[Its status: {}]\n{shown}{cut}", word(status)))
    }
}

/// Whether a script's last line says so. After it come the notes of the tool that ran it, in brackets.
fn spares_the_model(output: &str) -> bool {
    let is_own = |line: &&str| !(line.is_empty() || line.starts_with('[') && line.ends_with(']'));
    let last = output.lines().map(str::trim).rfind(is_own);
    last.and_then(|line| serde_json::from_str::<Value>(line).ok())
        .is_some_and(|line| line["wakeAgent"] == false)
}

async fn call(ToolCall { tool, arguments }: &ToolCall, session: &Session) -> Result<String> {
    let outcome = session.call(tool, arguments).await;
    if outcome.is_ok() { Ok(outcome.content().into()) } else { Err(Error::new(outcome.content())) }
}
