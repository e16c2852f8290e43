//! What a job is to do: from a model's arguments to the calls, the prompt and the rights that are stored.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{data_dir, find, invalid, missing, session};
use crate::agent::cron::jobs::{ConfigFolder, Jobs, Plan, Prompt, Rights, ScopeFilter, ToolCall, Work};
use crate::model::Client;
use crate::sys::text::name::hint;
use crate::sys::text::show::{excerpt, list};
use crate::tools::non_blank;
use crate::{Approval, Context, Error, Format, Result, Session};

const SKILL_VIEW: &str = "skill_view";

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Task {
    #[schemars(length(max = 100_000))]
    prompt: Option<String>,
    /// To call with `arguments`, in place of a prompt.
    tool: Option<String>,
    arguments: Option<Map<String, Value>>,
    /// To load before the prompt.
    skills: Option<Vec<String>>,
    /// A bash or Python file, whose output joins the prompt.
    script: Option<String>,
    /// Run only the script.
    no_agent: Option<bool>,
    /// Jobs whose latest output joins the prompt.
    context_from: Option<Vec<String>>,
    enabled_toolsets: Option<Vec<String>>,
    workdir: Option<String>,
    model: Option<ModelChoice>,
    /// Only `local`.
    deliver: Option<String>,
    attach_to_session: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ModelChoice {
    provider: Option<String>,
    model: String,
}

pub(super) struct Resolved {
    pub(super) work: Work,
    pub(super) rights: Rights,
    /// The arguments that the work and the rights were made from.
    pub(super) request: Map<String, Value>,
    /// What will probably keep the job from working.
    pub(super) notes: Vec<String>,
}

impl Task {
    /// Returns the arguments that have a value. Models send a blank or `false` for an argument that they mean
    /// to skip.
    pub(super) fn given(&self) -> Map<String, Value> {
        let Value::Object(mut given) = json!(self) else { return Map::new() };
        let is_chosen =
            |choice: &ModelChoice| !choice.model.trim().is_empty() || non_blank(&choice.provider).is_some();
        given.retain(|key, value| match value {
            _ if key == "model" => self.model.as_ref().is_some_and(is_chosen),
            Value::Null => false,
            Value::String(text) => !text.trim().is_empty() && (key != "deliver" || text != "local"),
            Value::Bool(is_set) => *is_set,
            _ => true,
        });
        given
    }

    /// Applies `changes` to a job's task. The job stays in its folder unless the changes name another.
    pub(super) async fn revise(plan: &Plan, changes: Map<String, Value>, ctx: &Context) -> Result<Resolved> {
        let Plan { request, rights, .. } = plan;
        let session = session(ctx)?;
        let mut task = request.clone();
        // A key that makes this another kind of job removes the keys that only the old kind has.
        for (key, outdated) in [
            ("tool", &["arguments", "prompt", "skills", "context_from", "model", "script", "no_agent"][..]),
            ("prompt", &["tool", "arguments", "no_agent"]),
            ("script", &["tool", "arguments"]),
            ("no_agent", &["prompt", "skills", "context_from", "model"]),
        ] {
            task.retain(|old, _| !(changes.contains_key(key) && outdated.contains(&&**old)));
        }
        let is_in_root = rights.root == session.root() || rights.folder.starts_with(session.root());
        if !is_in_root && !changes.contains_key("workdir") {
            return Err(invalid(format!(
                "the job works in {}, which is outside this session's root: update it from there, or move \
                 it with `workdir`",
                rights.folder.display()
            )));
        }
        task.insert("workdir".into(), rights.folder.to_string_lossy().into());
        task.extend(changes);
        let mut resolved = Self::resolve(task, ctx).await?;
        let parts = resolved.request.iter().filter(|(_, value)| **value != json!([])).map(|(key, _)| key);
        resolved.notes.insert(0, format!("Its task now has {}.", list(parts)));
        Ok(resolved)
    }

    pub(super) async fn resolve(request: Map<String, Value>, ctx: &Context) -> Result<Resolved> {
        let session = &session(ctx)?;
        let task = Self::deserialize(&request).map_err(Error::internal)?;
        if task.deliver.is_some() || task.attach_to_session.is_some() {
            return Err(invalid(
                "a job's output goes only to its log: leave out `deliver` and `attach_to_session`, and have the prompt say where to put it",
            ));
        }
        if ctx.vars().holds_secret(&json!(request).to_string()) {
            return Err(invalid(
                "the job holds a secret of this session, which must not be stored: leave that out",
            ));
        }

        let rights = task.rights(session, ctx)?;
        let work = task.work(&rights.folder, ctx)?;
        let (calls, mut notes): (Vec<_>, _) = match &work {
            Work::Call(call) => (vec![call], Vec::new()),
            Work::Prompt(prompt) => {
                let lacks_model = prompt.model.is_none() && Client::new(ctx, None).is_err();
                let note = lacks_model
                    .then(|| "No model is set here, so the runner has to be given one.".to_owned());
                let inputs = prompt.inputs.iter().map(|(_, call)| call);
                (prompt.script.iter().chain(inputs).collect(), Vec::from_iter(note))
            }
        };
        for call in calls {
            notes.extend(check_call(call, &rights, session).await?);
        }
        for name in task.skills.iter().flatten() {
            // Only the list of files is asked for, since the session must not count as having read the
            // instructions.
            let found = ctx.call(SKILL_VIEW, &json!({ "name": name, "file_path": "." }).to_string()).await;
            if let Some(error) = found.error() {
                return Err(invalid(format!("the job could not load its skills: {}", error.message())));
            }
        }
        Ok(Resolved { work, rights, request, notes })
    }

    fn rights(&self, session: &Session, ctx: &Context) -> Result<Rights> {
        let is_kept = |tool: &crate::Availability| tool.is_offered() && !ctx.shares_handler_with(tool.name());
        let offered = session.availability().into_iter().filter(is_kept);
        let mut tools: Vec<_> = offered.map(|tool| tool.name().to_owned()).collect();
        if let Some(toolsets) = self.enabled_toolsets.as_ref().filter(|toolsets| !toolsets.is_empty()) {
            let catalog = session.catalog();
            let members = |name: &String| {
                let advice = || hint(name, catalog.toolset_names());
                let unknown = || invalid(format!("there is no toolset `{}`{}", excerpt(name), advice()));
                catalog.tools_in(name).ok_or_else(unknown)
            };
            let chosen = toolsets.iter().map(members).collect::<Result<Vec<_>>>()?;
            tools.retain(|tool| chosen.iter().any(|toolset| toolset.binary_search(&&**tool).is_ok()));
        }

        let folder = non_blank(&self.workdir).map_or_else(|| ctx.current_dir(), |given| ctx.resolve(given));
        let folder = match folder.canonicalize() {
            Ok(real) if real.is_dir() => real,
            _ => return Err(invalid(format!("`workdir` is no folder: {}", folder.display()))),
        };
        let config = session.rack().folders().iter().map(|folder| {
            Ok(ConfigFolder { path: folder.path.canonicalize()?, was_found: folder.was_found })
        });
        let rights =
            Rights { tools, root: session.root().into(), folder, config: config.collect::<Result<_>>()? };
        serde_json::to_string(&rights)
            .map_err(|_| Error::new("a job cannot be stored for a folder whose name is not UTF-8"))?;
        Ok(rights)
    }

    fn work(&self, folder: &Path, ctx: &Context) -> Result<Work> {
        let script = non_blank(&self.script).map(|name| script_call(name, folder, ctx)).transpose()?;
        let skills = self.skills.as_deref().unwrap_or_default();
        let sources = self.context_from.as_deref().unwrap_or_default();
        let needs_agent =
            self.prompt.is_some() || self.model.is_some() || !skills.is_empty() || !sources.is_empty();
        match (non_blank(&self.tool), script, self.no_agent == Some(true)) {
            (Some(tool), None, _) if !needs_agent => {
                let arguments = json!(self.arguments.clone().unwrap_or_default()).to_string();
                Ok(Work::Call(ToolCall { tool: tool.into(), arguments }))
            }
            (Some(_), ..) => Err(invalid(
                "a job with `tool` is that one call: leave out `prompt`, `script`, `skills`, `model` and `context_from`",
            )),
            _ if self.arguments.as_ref().is_some_and(|arguments| !arguments.is_empty()) => {
                Err(invalid("`arguments` needs `tool`"))
            }
            (None, Some(_), true) if needs_agent => Err(invalid(
                "with `no_agent` the script is the whole job: leave out `prompt`, `skills`, `model` and `context_from`",
            )),
            (None, Some(script), true) => Ok(Work::Call(script)),
            (None, None, true) => Err(invalid("`no_agent` needs `script` or `tool`")),
            _ if self.prompt.is_none() && skills.is_empty() => {
                Err(invalid("give `prompt`, or `tool` and `arguments`, or `script` and `no_agent`"))
            }
            (None, script, false) => {
                let load = |name: &String| {
                    let call =
                        ToolCall { tool: SKILL_VIEW.into(), arguments: json!({ "name": name }).to_string() };
                    (format!("The skill {name}"), call)
                };
                let provider = self.model.as_ref().and_then(|choice| non_blank(&choice.provider));
                let model = self.model.as_ref().map(|choice| choice.model.trim());
                provider.map(str::parse::<Format>).transpose().map_err(invalid)?;
                let id = |given: &String| {
                    let jobs = Jobs::open(data_dir(ctx)?)?.ok_or_else(|| missing(given))?;
                    Ok(find(&jobs, ScopeFilter::Scope(ctx.scope()), given)?.id)
                };
                Ok(Work::Prompt(Prompt {
                    text: self.prompt.clone().unwrap_or_else(|| "Do as the skills below say.".into()),
                    script,
                    inputs: skills.iter().map(load).collect(),
                    context_from: sources.iter().map(id).collect::<Result<_>>()?,
                    provider: provider.map(str::to_owned),
                    model: model.filter(|name| !name.is_empty()).map(str::to_owned),
                }))
            }
        }
    }
}

/// Makes the call that runs a job's script. It goes through `terminal`, so it is judged and confined like any
/// command.
fn script_call(name: &str, folder: &Path, ctx: &Context) -> Result<ToolCall> {
    let kept = data_dir(ctx)?.join("scripts");
    let places = if ctx.scope().is_none() { vec![folder, &kept] } else { vec![folder] };
    let file = places.iter().map(|place| place.join(name)).find(|file| file.is_file()).ok_or_else(|| {
        let places = places.iter().map(|place| place.display().to_string()).collect::<Vec<_>>().join(" or ");
        invalid(format!(
            "there is no file `{}` in {places}; for a command, give `tool` and `arguments`",
            excerpt(name)
        ))
    })?;
    let is_bash = file.extension().is_some_and(|ending| ending == "sh" || ending == "bash");
    let interpreter = if is_bash { "bash" } else { "python3" };
    let command = format!("{interpreter} '{}'", file.to_string_lossy().replace('\'', r"'\''"));
    Ok(ToolCall { tool: "terminal".into(), arguments: json!({ "command": command }).to_string() })
}

/// Refuses a call that could never run, and gives a note on one that probably will not.
async fn check_call(call: &ToolCall, rights: &Rights, session: &Session) -> Result<Option<String>> {
    let ToolCall { tool, arguments } = call;
    let refused =
        |why: &str| invalid(format!("the job's call of `{}` could never run: {why}", excerpt(tool)));
    let preview =
        session.preview_for_later(tool, arguments).await.map_err(|error| refused(error.message()))?;
    match preview.verdict() {
        Approval::Deny => Err(refused(preview.reason())),
        _ if !rights.tools.iter().any(|name| name == preview.tool()) => {
            Err(refused("a job does not get that tool"))
        }
        Approval::Ask => Ok(Some(format!(
            "Its call of {tool} needs approval ({}), and a job has nobody to ask: it is denied unless a grant allows it or the runner has {}.",
            preview.reason(),
            if preview.leaves_sandbox() { "--yes-outside-sandbox" } else { "--yes" }
        ))),
        Approval::Allow => Ok(None),
    }
}
