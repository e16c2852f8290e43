//! The `delegation` toolset: tasks handed to child agents.
//!
//! Each child runs in a child session ([`child`]), so it can have no tool that its parent lacks. A report is
//! built while the child works, so a child that fails or times out still says what it changed.

mod child;

use futures_util::stream::{self, StreamExt};
use schemars::JsonSchema;
use serde::Deserialize;

use self::child::{Assignment, Report};
use crate::agent::Model;
use crate::model::Client;
use crate::sys::text::show::excerpt;
use crate::{Context, Error, Finding, Output, Progress, Result, Session, Settings, tool};

/// The `settings:` of `delegate_task`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct DelegationSettings {
    /// How many children of one call work at once. The others wait their turn.
    #[schemars(range(min = 1))]
    max_children: usize,
    /// How many levels of children there may be. Above 1, an orchestrator has children of its own.
    #[schemars(range(min = 1, max = 5))]
    max_depth: usize,
    /// How many replies a child's model may give.
    #[schemars(range(min = 1))]
    max_turns: u32,
    /// How long one child may work, with a unit. Waiting for the user does not count.
    child_timeout: String,
    /// Tools and toolsets that no child gets.
    withhold: Vec<String>,
    /// What to change in the parent's model, for the children.
    model: Option<Model>,
}

impl Default for DelegationSettings {
    fn default() -> Self {
        Self {
            max_children: 3,
            max_depth: 1,
            max_turns: 50,
            child_timeout: "15m".into(),
            withhold: ["clarify", "cronjob", "memory"].map(String::from).into(),
            model: None,
        }
    }
}

impl DelegationSettings {
    fn child_timeout(&self) -> Result<std::time::Duration, String> {
        match humantime::parse_duration(&self.child_timeout) {
            Ok(time) if time.is_zero() => Err("`child_timeout` is zero, so no child could work".into()),
            time => time.map_err(|cause| format!("`child_timeout` is no length of time: {cause}")),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Task {
    goal: String,
    context: Option<String>,
    role: Option<Role>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Leaf,
    Orchestrator,
}

/// How many levels of parents a session's agent has.
struct Depth {
    levels: usize,
}

/// Hand work to child agents that have your tools and an empty history, and wait for their reports.
/// Use it for independent or bulky subtasks. Give one `goal`, or `tasks` to run side by side.
#[tool(calls_tools, timeout = "2h", check = has_model, lint = lint)]
pub(crate) async fn delegate_task(
    goal: Option<String>,
    /// All that a child needs to know: it sees nothing of this conversation.
    context: Option<String>,
    #[arg(max = 32)] tasks: Option<Vec<Task>>,
    /// An orchestrator may delegate in turn.
    role: Option<Role>,
    /// No effect.
    background: Option<bool>,
    settings: Settings<DelegationSettings>,
    ctx: &Context,
) -> Result<Output> {
    let session = Session::of(ctx).ok_or("there is no open session to start children in")?;
    let depth = ctx.state::<Depth>().map_or(0, |depth| depth.levels) + 1;
    let goal = goal.filter(|goal| !goal.trim().is_empty());
    let tasks = match (goal, tasks.unwrap_or_default()) {
        (Some(goal), tasks) if tasks.is_empty() => vec![Task { goal, context: None, role }],
        (None, tasks) if !tasks.is_empty() => tasks,
        _ => return Err(Error::invalid_arguments("give either `goal` or `tasks`")),
    };
    if let Some(index) = tasks.iter().position(|task| task.goal.trim().is_empty()) {
        return Err(Error::invalid_arguments(format!("`tasks[{index}].goal` is empty: say what to do")));
    }

    let timeout = settings.child_timeout()?;
    let wants_children = |task: &Task| task.role.or(role) == Some(Role::Orchestrator);
    let assign = |task: &Task| {
        let parts = [Some(&task.goal), context.as_ref(), task.context.as_ref()].into_iter().flatten();
        let prompt = Vec::from_iter(parts.map(|text| text.trim())).join("\n\n");
        let may_delegate = wants_children(task) && depth < settings.max_depth;
        Assignment { parent: &session, settings: &settings, prompt, may_delegate, depth, timeout }
    };
    let assignments = Vec::from_iter(tasks.iter().map(assign));
    let notes = [
        (background == Some(true)).then_some("Children never run in the background: these have all ended."),
        (tasks.iter().any(wants_children) && depth >= settings.max_depth)
            .then_some("The limit on depth let no child delegate in turn."),
    ];

    let start = |(index, task)| child::run(index, task, ctx);
    let children = Vec::from_iter(assignments.iter().enumerate().map(start));
    let mut reports = Vec::new();
    let mut ending = stream::iter(children).buffer_unordered(settings.max_children);
    while let Some(report) = ending.next().await {
        reports.push(report);
        let progress = Progress::new("children that have ended");
        ctx.progress(progress.with_steps(reports.len() as u64, tasks.len() as u64));
    }
    reports.sort_by_key(|report| report.task_index);
    conclude(&reports, notes.into_iter().flatten(), ctx)
}

/// The call succeeds only if every child has. Either way the model gets every report.
fn conclude<'a>(reports: &[Report], notes: impl Iterator<Item = &'a str>, ctx: &Context) -> Result<Output> {
    let parts: Vec<_> =
        reports.iter().map(Report::to_string).chain(notes.map(|note| format!("[{note}]"))).collect();
    let text = parts.join("\n\n");
    let unfinished = reports.iter().filter(|report| !report.has_completed()).count();
    if unfinished > 0 {
        ctx.output().push(&text);
        return Err(Error::new(format!("{unfinished} of {} children did not complete", reports.len())));
    }
    Ok(Output::json(&serde_json::json!({ "results": reports }))?.showing(text))
}

fn has_model(ctx: &Context) -> Result<()> {
    let settings = ctx.settings::<DelegationSettings>()?;
    settings.child_timeout()?;
    match Client::new(ctx, settings.model.as_ref()) {
        Err(crate::agent::ModelError::NotSet) => {
            Err(Error::new("no model is set: add `model:` to tools.yaml"))
        }
        client => Ok(client.map(drop)?),
    }
}

fn lint(ctx: &Context) -> Vec<Finding> {
    let Ok(settings) = ctx.settings::<DelegationSettings>() else { return Vec::new() };
    let time = settings.child_timeout().err();
    let time = time.map(|error| Finding::error(error, "write a time with a unit, such as `15m`"));
    let names = settings.withhold.iter().map(|name| {
        let what = format!("`withhold` names `{}`, which is no tool or toolset", excerpt(name));
        Finding::error(what, "correct the name, or remove it").unless_known(name.clone())
    });
    settings.model.iter().flat_map(Model::findings).chain(time).chain(names).collect()
}
