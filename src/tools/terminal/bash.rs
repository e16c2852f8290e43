//! Runs one command in a new bash, and carries its folder and variables over to the next.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::job::{Job, JobOptions};
use super::jobs::Jobs;
use crate::sys::path::os_string;
use crate::sys::process::{Attached, Channel, Exit, Side, Wiring, alongside, descriptor_number};
use crate::sys::text::show::list;
use crate::tools::created::Created;
use crate::tools::launch::{
    self, AnsiStripper, Confinement, DenialDetector, Exports, Finished, Launch, Limits, Variables, bracketed,
    failure,
};
use crate::tools::shell;
use crate::{Context, Error, Result};

/// The most that is read of a shell's report on its state.
const MAX_REPORT: usize = 16 << 20;

/// How long a background command is waited for, so that one that fails as it starts is reported at once.
const STARTING_TIME: Duration = Duration::from_millis(300);

/// A command that is ready to start.
pub(super) struct Command<'a> {
    pub(super) text: &'a str,
    pub(super) folder: PathBuf,
    pub(super) confinement: Confinement,
    /// Whether the command runs in the session's current folder, which a `cd` then moves.
    is_in_session_folder: bool,
    wants_terminal: bool,
}

/// Returns a script that runs `$1`, and then writes the folder and the exported variables to `descriptor`,
/// each ended by a zero byte. The trap serves a command that calls `exit`, and the last part serves a command
/// that sets its own trap. The script is one line, so that bash numbers the command's lines from 1, and it
/// hides itself from `set -x`.
fn reporting(descriptor: i32) -> String {
    format!(
        "__toolrack_run_report() {{ builtin pwd; builtin printf '\\0'; builtin export -p; builtin printf '\\0'; }} \
         >&{descriptor}; \
         __toolrack_run_end() {{ local __toolrack_run_code=$?; __toolrack_run_report || :; \
         __toolrack_run_report() {{ :; }}; return $__toolrack_run_code; }}; \
         trap '{{ __toolrack_run_report || :; }} 2>/dev/null' EXIT; \
         __toolrack_run=$1; shift; eval -- \"$__toolrack_run\"; {{ __toolrack_run_end; }} 2>/dev/null"
    )
}

impl<'a> Command<'a> {
    pub(super) fn new(
        text: &'a str,
        workdir: Option<&str>,
        wants_terminal: bool,
        is_outside_sandbox: bool,
        limits: Limits,
        ctx: &Context,
    ) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::invalid_arguments("`command` is empty: give a bash command"));
        }
        if text.contains('\0') {
            return Err(Error::invalid_arguments("bash cannot take a zero byte: write it as printf '\\0'"));
        }
        let folder =
            workdir.map_or_else(|| launch::current_folder(ctx), |workdir| Ok(ctx.resolve(workdir)))?;
        if !folder.is_dir() {
            let message = format!("`workdir` {} is not a folder that exists", folder.display());
            return Err(Error::invalid_arguments(message));
        }
        let confinement = Confinement::of(text, is_outside_sandbox, limits, ctx)?;
        Ok(Self { text, folder, confinement, is_in_session_folder: workdir.is_none(), wants_terminal })
    }

    /// Runs the command to its end. What it leaves running becomes a background job.
    pub(super) async fn run(self, ctx: &Context) -> Result<String> {
        let wiring = if self.wants_terminal { Wiring::Terminal } else { Wiring::OutputOnly };
        let (reports, side) = Channel::side_pipe()?;
        let script = reporting(descriptor_number(&side));
        let created = ctx.shared::<Created>();
        let _creating = created.while_running();
        let (mut process, variables) = self.start(&script, &["bash", self.text], wiring, Some(side), ctx)?;

        let mut stripper = AnsiStripper::new(wiring);
        let mut report = Vec::new();
        let denials = DenialDetector::new(&self.confinement, self.text);
        let relayed = launch::relay(&mut process, &mut stripper, denials, ctx);
        let Finished { exit, mut denials, .. } = alongside(relayed, collect(&reports, &mut report)).await??;
        if exit == Exit::Cancelled {
            return Err(failure(format_args!("the command {exit}"), self.confinement.changes()));
        }
        while report.len() < MAX_REPORT && reports.read_now(&mut report).is_ok_and(|count| count > 0) {}

        let status = match exit {
            Exit::Code(0) => Some("exit code 0".to_owned()),
            Exit::Code(code) => {
                shell::exit_meaning(self.text, code).map(|meaning| format!("exit code {code}: {meaning}"))
            }
            _ => None,
        };
        let mut notes = self.confinement.variable_notes(self.text, ctx);
        notes.extend(self.carry_over(&report, &variables, ctx));
        notes.extend(denials.take_advice(status.is_none()));
        // This is asked first, so that no process can change a protected file after the last check.
        let has_leftovers = process.has_leftovers();
        notes.extend(self.confinement.changes());
        let jobs = ctx.shared::<Jobs>();
        if has_leftovers {
            let id = jobs.add(Job::follow(self, process, stripper, JobOptions::default(), Some(exit)));
            notes.push(format!("it left processes running, as session_id {id}"));
        }
        notes.extend(jobs.notices());
        match (status, exit) {
            (Some(status), _) => Ok(bracketed([status].into_iter().chain(notes))),
            (None, Exit::Code(code)) => {
                Err(failure(format!("the command failed with exit code {code}"), notes))
            }
            (None, _) => Err(failure(format_args!("the command {exit}"), notes)),
        }
    }

    /// Starts the command in the background, where it changes neither the session's folder nor its variables.
    pub(super) async fn detach(self, options: JobOptions, ctx: &Context) -> Result<String> {
        let jobs = ctx.shared::<Jobs>();
        jobs.ensure_room()?;
        let wiring = if self.wants_terminal { Wiring::Terminal } else { Wiring::Pipes };
        let (process, _) = self.start(self.text, &[], wiring, None, ctx)?;
        let pid = process.id;
        let mut notes = self.confinement.variable_notes(self.text, ctx);
        if let Some(timeout) = options.timeout {
            notes.push(format!("it will be ended after {}", humantime::format_duration(timeout)));
        }
        notes.extend(jobs.notices());
        let job = Job::follow(self, process, AnsiStripper::new(wiring), options, None);
        let id = jobs.add(std::sync::Arc::clone(&job));
        let started = job.until(|state| state.exit.is_some() || state.has_unread_match);
        tokio::time::timeout(STARTING_TIME, started).await.ok();
        let mut opening = format!("Started in the background, as session_id {id} (pid {pid}).");
        if let Some((last_lines, ending)) = job.early_end() {
            opening = format!("{opening} It has ended already.\n{last_lines}").trim_end().to_owned();
            notes.splice(0..0, ending);
        }
        Ok(format!("{opening}\n{}", bracketed(notes)).trim_end().to_owned())
    }

    fn start(
        &self,
        script: &str,
        parameters: &[&str],
        wiring: Wiring,
        side: Option<Side>,
        ctx: &Context,
    ) -> Result<(Attached, Variables)> {
        let Self { folder, confinement, .. } = self;
        let program = &launch::find("bash", confinement.shell_path(ctx), ctx)?;
        let variables = ctx.shared::<Exports>().variables(folder, wiring, confinement, ctx);
        // A terminal hangs up when its shell ends, before even `nohup` has had the time to ignore that.
        let script = format!("{}{script}", if wiring == Wiring::Terminal { "trap '' HUP; " } else { "" });
        let options = ["--norc", "-c", "--", &script];
        let arguments = &Vec::from_iter(options.iter().chain(parameters).map(ToString::to_string));
        let launch = Launch { program, arguments, variables: &variables, folder, wiring, side, confinement };
        Ok((launch.start(ctx)?, variables))
    }

    /// Carries the folder and variables of the shell's report over to the session, and returns notes for the
    /// model. A shell that was killed, or replaced by `exec`, has made no report, and then nothing changes.
    fn carry_over(&self, report: &[u8], before: &Variables, ctx: &Context) -> Vec<String> {
        let parts: Vec<_> = report.splitn(3, |&byte| byte == 0).collect();
        let [folder, listing, _] = parts[..] else { return Vec::new() };
        let mut notes = Vec::new();
        let folder = PathBuf::from(os_string(folder.strip_suffix(b"\n").unwrap_or(folder).into()));
        if self.is_in_session_folder && folder != self.folder && folder.is_absolute() {
            notes.push(format!("the current folder is now {}", folder.display()));
            ctx.set_current_dir(folder);
        }
        let too_large = ctx.shared::<Exports>().update(before, listing, &self.confinement);
        if !too_large.is_empty() {
            notes.push(format!("too large to keep for the next command: {}", list(too_large)));
        }
        notes
    }
}

/// Reads as the shell writes, since a large report would otherwise block it.
async fn collect(reports: &Channel, report: &mut Vec<u8>) -> io::Result<()> {
    // Bash writes a line at a time, and waking for each line would take much of a quick command's time.
    tokio::time::sleep(Duration::from_millis(20)).await;
    while reports.read(report).await? > 0 {
        report.truncate(MAX_REPORT);
        tokio::task::consume_budget().await;
    }
    Ok(())
}
