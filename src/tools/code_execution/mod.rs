//! The `code_execution` toolset: a Python script that calls the session's tools.
//!
//! The script runs in the same sandbox as a command. Its calls come back over a side channel ([`bridge`]) and
//! go through the session, so they are checked and approved like a model's own.

mod bridge;

use std::ffi::OsStr;

use schemars::JsonSchema;
use serde::Deserialize;

use self::bridge::Bridge;
use super::launch::{
    self, AnsiStripper, Confinement, DenialDetector, Exports, Finished, Launch, Limits, check_sandbox,
    leaving_sandbox,
};
use crate::sys::process::{Channel, Exit, Wiring, alongside, descriptor_number};
use crate::tools::created::{Created, ExpectedFiles};
use crate::{Context, Error, Result, Settings, Verdict, tool};

/// Makes the `tools` module, and then runs the script.
const RUNNER: &str = include_str!("runner.py");

/// The `settings:` of `execute_code`.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct CodeSettings {
    /// How many tool calls one script may make.
    max_calls: usize,
    /// What a session's running scripts may use together.
    limits: Limits,
}

impl Default for CodeSettings {
    fn default() -> Self {
        Self { max_calls: 50, limits: Limits::default() }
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
    let folder = &launch::current_folder(ctx)?;
    let wiring = Wiring::OutputOnly;
    let confinement = &Confinement::of(code, outside_sandbox, settings.limits, ctx)?;
    // The terminal's exported variables are included, so that a virtual environment counts here too.
    let variables = &ctx.shared::<Exports>().variables(folder, wiring, confinement, ctx);
    let program = &launch::find("python3", variables.get(OsStr::new("PATH")).map(|path| &**path), ctx)?;
    let (channel, side) = Channel::side()?;
    let arguments = &["-u", "-c", RUNNER, &descriptor_number(&side).to_string()].map(String::from);
    let created = ctx.shared::<Created>();
    created.prepare(ExpectedFiles { surveyed: Some(ctx.root().to_owned()), ..ExpectedFiles::default() });
    let _creating = created.while_running();
    let mut process =
        Launch { program, arguments, variables, folder, wiring, side: Some(side), confinement }.start(ctx)?;

    let mut bridge = Bridge::new(channel, settings.max_calls, ctx);
    let mut stripper = AnsiStripper::new(wiring);
    let relayed = launch::relay(&mut process, &mut stripper, DenialDetector::new(confinement, code), ctx);
    let Finished { exit, is_silent, mut denials } = alongside(relayed, bridge.serve(code)).await??;
    let leftovers =
        process.has_leftovers().then(|| "the processes that it left running were ended".to_owned());
    // Dropping the process ends its leftovers before the protected files are last checked.
    drop(process);
    let of_run = [denials.take_advice(exit != Exit::Code(0)), bridge.refusal_note(), leftovers];
    let notes = confinement.variable_notes(code, ctx).into_iter();
    let notes = notes.chain(of_run.into_iter().flatten()).chain(confinement.changes());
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
