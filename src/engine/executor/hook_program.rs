//! Runs the program of a hook that `tools.yaml` declares.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Intercept;
use crate::engine::config::programs::Programs;
use crate::engine::config::variables;
use crate::engine::store::trust::ensure_unchanged;
use crate::engine::tool::{Context, Error, Outcome, Result, Sink};
use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::sys::text::show::{excerpt, list};

/// The most that a hook's program may print.
const MAX_REPLY: usize = 128 << 20;

/// What a hook's program may print. A misspelt key is a failure, so that it never lets a call by.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    refuse: Option<String>,
    arguments: Option<Box<RawValue>>,
    content: Option<String>,
}

/// Runs a hook's program in the session's root, with the call as one line of JSON on its stdin.
pub(super) async fn run(
    argv: Arc<[String]>,
    mut arguments: String,
    outcome: Option<Outcome>,
    ctx: Context,
) -> Result<Intercept> {
    if ctx.host().is_some_and(|session| session.views.inputs.rack.0.inputs.is_inert) {
        return Err(Error::new("it is not started in a folder that is not trusted"));
    }
    ensure_unchanged(&Programs::of_hook(&argv, ctx.vars()), ctx.root(), &ctx).await?;
    let required: Vec<_> =
        argv.iter().flat_map(|word| variables::required(word)).map(str::to_owned).collect();
    if let names @ [_, ..] = &ctx.vars().withheld_in(&argv.join(" "), &required)[..] {
        ctx.warn(format!(
            "a hook's command names {}, which it does not get: a credential is withheld unless the command reads it as `${{NAME}}`",
            list(names)
        ));
    }
    let argv = argv.iter().map(|word| variables::expand(word, ctx.vars())).collect::<Result<Vec<_>, _>>()?;
    let (name, rest) = argv.split_first().ok_or("it names no program")?;
    let program = program::find(name, ctx.vars().raw("PATH"), ctx.root());
    let program = program.ok_or_else(|| format!("the program `{}` was not found", excerpt(name)))?;

    arguments.retain(|c| c != '\n' && c != '\r');
    let event = if outcome.is_some() { "after" } else { "before" };
    let mut head = json!({ "version": 1, "event": event, "id": ctx.call_id(), "tool": ctx.tool_name() });
    if ctx.is_dry_run() {
        head["dry_run"] = true.into();
    }
    let head = head.to_string();
    let result = serde_json::to_string(&outcome)?.replace(['\n', '\r'], "");
    // The result and the arguments are spliced in as text, so that every digit of a number arrives.
    let input = format!("{},\"result\":{result},\"arguments\":{arguments}}}\n", &head[..head.len() - 1]);

    let variables = ctx.vars().for_program(&required);
    let process = Process::start(
        &Job { program: &program, arguments: rest, variables: &variables, folder: ctx.root() },
        &ctx,
    )?;
    let mut stdout = Vec::new();
    let mut stderr = Sink::new(1000, ctx.vars(), None);
    let keep = |stream, bytes: &[u8]| match stream {
        Stream::Stdout if stdout.len() <= MAX_REPLY => stdout.extend_from_slice(bytes),
        Stream::Stdout => {}
        Stream::Stderr => stderr.write(bytes),
    };
    match process.finish(input.as_bytes(), &ctx, keep).await? {
        Exit::Code(0) if stdout.trim_ascii().is_empty() => return Ok(Intercept::Pass),
        Exit::Code(0) => {}
        exit => {
            let complaint = stderr.finish(false).render(|_| String::new());
            return Err(Error::new(format!("`{}` {exit}. {}", excerpt(name), complaint.trim()).trim_end()));
        }
    }
    let wanted = if outcome.is_some() { "`refuse` or `content`" } else { "`refuse` or `arguments`" };
    let reply = serde_json::from_slice(&stdout).ok().filter(|_| stdout.trim_ascii_start().starts_with(b"{"));
    match (reply, &outcome) {
        (Some(Reply { refuse: Some(why), .. }), _) => Ok(Intercept::Refuse(why)),
        (Some(Reply { arguments: Some(new), content: None, .. }), None) => {
            Ok(Intercept::Rewrite(new.get().into()))
        }
        (Some(Reply { arguments: None, content: Some(new), .. }), Some(_)) => Ok(Intercept::Rewrite(new)),
        _ if stdout.trim_ascii() == b"{}" => Ok(Intercept::Pass),
        _ => Err(Error::new(format!("it must print nothing, or a JSON object with {wanted}"))),
    }
}
