//! The `code_execution` toolset: a Python script that calls the session's tools.

mod bridge;

use std::ffi::OsStr;

use schemars::JsonSchema;
use serde::Deserialize;

use self::bridge::Bridge;
use super::launch::{self, Confinement, Ending, Exports, Launch, Plain, check_sandbox, leaving_sandbox};
use crate::sys::created::{Created, Plan};
use crate::sys::process::{Channel, Exit, Wiring, alongside, descriptor_number};
use crate::{Context, Error, Result, Settings, Verdict, tool};

/// Makes the `tools` module, and then runs the script.
const RUNNER: &str = include_str!("runner.py");

/// The `settings:` of `execute_code`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CodeSettings {
    /// How many tool calls one script may make.
    max_calls: usize,
}

impl Default for CodeSettings {
    fn default() -> Self {
        Self { max_calls: 50 }
    }
}

/// Run a Python script that can call your other tools, for loops over them or to filter their output.
/// After `import tools`, `tools.NAME(parameter=value)` returns that tool's result, or raises
/// `tools.ToolError`. Only what the script prints comes back.
#[tool(calls_tools, requires_bin = ["python3"], approval = ask, timeout = "5m", check = check_sandbox, assess = assess)]
pub(crate) async fn execute_code(
    code: &str,
    /// Only after the sandbox has blocked it. Needs approval.
    #[arg(default = false)]
    outside_sandbox: bool,
    settings: Settings<CodeSettings>,
    ctx: &Context,
) -> Result<String> {
    if code.trim().is_empty() {
        return Err(Error::invalid_arguments("`code` is empty: give a Python script"));
    }
    let (folder, wiring) = (&launch::current_folder(ctx)?, Wiring::OutputOnly);
    let confinement = &Confinement::of(code, outside_sandbox, ctx)?;
    // With what the terminal has exported, so that a virtual environment counts here too.
    let variables = &ctx.shared::<Exports>().variables(folder, wiring, confinement, ctx);
    let program = &launch::find("python3", variables.get(OsStr::new("PATH")).map(|path| &**path), ctx)?;
    let (channel, side) = Channel::side()?;
    let arguments = &["-u", "-c", RUNNER, &descriptor_number(&side).to_string()].map(String::from);
    let created = ctx.shared::<Created>();
    created.prepare(Plan::for_script(ctx.root()));
    let _creating = created.while_running();
    let mut process =
        Launch { program, arguments, variables, folder, wiring, side: Some(side), confinement }.start(ctx)?;

    let (mut bridge, mut plain) = (Bridge::new(channel, settings.max_calls, ctx), Plain::new(wiring));
    let relayed = launch::relay(&mut process, &mut plain, confinement.refusals(code), ctx);
    let Ending { exit, is_silent, mut refusals } = alongside(relayed, bridge.serve(code)).await??;
    let leftovers =
        process.has_leftovers().then(|| "the processes that it left running were ended".to_owned());
    // They are ended before the last look at the protected files.
    drop(process);
    let notes = [
        launch::withheld_note(code, ctx),
        ctx.shared::<Exports>().note(confinement),
        confinement.note.clone(),
        refusals.take_advice(exit != Exit::Code(0)),
        bridge.complaint(),
        leftovers,
    ];
    let notes = notes.into_iter().flatten().chain(confinement.changes());
    match exit {
        Exit::Code(0) => {
            Ok(launch::bracketed(notes.chain(is_silent.then(|| "the script printed nothing".to_owned()))))
        }
        _ => Err(launch::failure(format_args!("the script {exit}"), notes)),
    }
}

#[derive(Deserialize)]
struct ScriptCall {
    #[serde(default)]
    outside_sandbox: bool,
}

fn assess(call: ScriptCall, ctx: &Context) -> Verdict {
    if call.outside_sandbox { leaving_sandbox(Verdict::allow(), ctx) } else { Verdict::allow() }
}
