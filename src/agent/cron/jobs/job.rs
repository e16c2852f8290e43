//! A scheduled job, and the record of one of its runs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Schedule, Time};

#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub(crate) id: String,
    pub(crate) scope: Option<String>,
    pub(crate) name: String,
    pub(crate) state: State,
    /// This is `None` unless the job is active.
    pub(crate) next_run: Option<Time>,
    /// How often the job's schedule has fired.
    pub(crate) fired: u32,
    pub(crate) plan: Plan,
}

impl Job {
    /// Gives the times of the job's next runs, at most `count` of them.
    pub(crate) fn upcoming(&self, count: usize) -> Vec<Time> {
        let left = self.plan.repeat.map_or(count, |repeat| repeat.saturating_sub(self.fired) as usize);
        let times =
            std::iter::successors(self.next_run, |time| self.plan.schedule.after(*time).ok().flatten());
        times.take(count.min(left)).collect()
    }
}

/// This JSON is what the tool and the command show. The job is stored in another form.
impl Serialize for Job {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { id, scope, name, state, fired, plan, .. } = self;
        let next_runs: Vec<_> = self.upcoming(3).into_iter().map(in_utc).collect();
        let shown = serde_json::json!({
            "job_id": id, "name": name, "scope": scope, "state": state, "schedule": plan.schedule.to_string(),
            "timezone": plan.schedule.zone, "next_runs": next_runs, "repeat": plan.repeat, "runs_made": fired,
            "task": plan.request, "folder": plan.rights.folder.to_string_lossy(), "tools": plan.rights.tools,
        });
        shown.serialize(serializer)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Active,
    Paused,
    /// The job's schedule has no more runs.
    Done,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) schedule: Schedule,
    /// How many runs the job has in all.
    pub(crate) repeat: Option<u32>,
    pub(crate) work: Work,
    pub(crate) rights: Rights,
    /// The arguments that the work was made from, for the tool to lay an update over.
    pub(crate) request: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Call(ToolCall),
    Prompt(Prompt),
}

/// A task for a fresh agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Prompt {
    pub(crate) text: String,
    /// A call that runs first. Its output joins the prompt, or says that no model is needed.
    pub(crate) script: Option<ToolCall>,
    /// Calls that run next, each with the heading under which its result joins the prompt.
    pub(crate) inputs: Vec<(String, ToolCall)>,
    /// The jobs whose latest output joins the prompt too.
    pub(crate) context_from: Vec<String>,
    pub(crate) provider: Option<String>,
    pub(crate) model: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) tool: String,
    pub(crate) arguments: String,
}

/// What the session that made a job could do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Rights {
    pub(crate) tools: Vec<String>,
    pub(crate) root: PathBuf,
    /// Where relative paths start.
    pub(crate) folder: PathBuf,
    pub(crate) config: Vec<ConfigFolder>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ConfigFolder {
    pub(crate) path: PathBuf,
    /// Whether the folder was found rather than named, in which case it has to be trusted when the job runs.
    pub(crate) was_found: bool,
}

/// One run of a scheduled job. It serializes to the JSON of `toolrack cron log --json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct JobRun {
    #[serde(skip)]
    pub(crate) key: i64,
    pub(crate) job_id: String,
    pub(crate) name: String,
    pub(crate) scope: Option<String>,
    /// This is `None` for a run that was started by hand.
    #[serde(serialize_with = "timestamp")]
    pub(crate) due: Option<Time>,
    #[serde(serialize_with = "timestamp")]
    pub(crate) started: Time,
    #[serde(serialize_with = "timestamp")]
    pub(crate) ended: Option<Time>,
    pub(crate) status: RunStatus,
    pub(crate) output: String,
}

/// How a [`JobRun`] stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It has yet to end.
    Running,
    /// Its call succeeded, or its agent gave an answer.
    Ok,
    /// It failed, as its output says.
    Error,
    /// It ran past the runner's limit on time.
    Timeout,
    /// The runner was stopped.
    Cancelled,
    /// The runner crashed, so how far it got is not known.
    Interrupted,
}

impl JobRun {
    /// The id of its job.
    pub fn job_id(&self) -> &str {
        &self.job_id
    }

    /// The name of its job.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The scope of the session that made its job.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// How it ended.
    pub fn status(&self) -> RunStatus {
        self.status
    }

    /// The agent's answer or the call's result, or else what went wrong.
    pub fn output(&self) -> &str {
        &self.output
    }
}

/// Writes `time` in the form of RFC 3339.
fn in_utc(time: Time) -> Option<String> {
    jiff::Timestamp::from_second(time).ok().map(|time| time.to_string())
}

fn timestamp<S: Serializer>(time: &(impl Into<Option<Time>> + Copy), to: S) -> Result<S::Ok, S::Error> {
    (*time).into().and_then(in_utc).serialize(to)
}

/// The word that stands for a state or a status, in the store and in JSON.
pub(crate) fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}
