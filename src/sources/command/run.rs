//! Runs a declared command, and words how it ended.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::Value;

use super::{Command, argv};
use crate::engine::ext::Sink;
use crate::engine::ext::source::{Failure, Handled};
use crate::sources::arguments::Arguments;
use crate::sources::declared::Action;
use crate::sources::template::{Part, forbid, join};
use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::sys::text::show::{excerpt, list};
use crate::{Context, Error, ErrorKind, Output, Result};

/// The most bytes of stderr that a result shows.
const STDERR_SHOWN: usize = 8 << 10;

impl Action for Command {
    /// Writes the command as a shell would take it, though none is used.
    fn describe(&self, arguments: &Value, ctx: &Context) -> Result<String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c);
        let quoted = |word: &str| match !word.is_empty() && word.chars().all(is_plain) {
            true => word.to_owned(),
            false => {
                // A secret that holds a quote could no longer be found once that is escaped.
                let mut word = word.to_owned();
                ctx.vars().mask(&mut word);
                format!("'{}'", word.replace('\'', r"'\''"))
            }
        };
        let mut words =
            vec!["cd".to_owned(), quoted(&self.folder(arguments, ctx)?.to_string_lossy()), "&&".to_owned()];
        for (name, template) in &self.env {
            let filled = template.fill(arguments, ctx.vars())?;
            words.extend(filled.map(|filled| format!("{name}={}", quoted(&join(&filled)))));
        }
        words.extend(argv::build(&self.groups, arguments, ctx.vars())?.iter().map(|word| quoted(word)));
        if let Some(text) = self.input.written(arguments, ctx.vars())? {
            words.extend(["<<<".to_owned(), quoted(&text)]);
        }
        Ok(words.join(" "))
    }

    fn unsent_nulls<'a>(&'a self, arguments: &'a Value) -> BTreeSet<&'a str> {
        self.templates_losing_null().flat_map(|template| template.nulls(arguments)).collect()
    }

    /// Returns the program's name, if it is written out and the session's own `PATH` has to supply it.
    fn required_program(&self) -> Option<&str> {
        let name = self.groups.first()?.words.first()?.template.literal()?;
        (!name.contains('/') && self.env.iter().all(|(variable, _)| variable != "PATH")).then_some(name)
    }

    async fn run(&self, arguments: &Arguments<'_>, ctx: &Context) -> Handled {
        let input = self.input.text(arguments, ctx.vars()).map_err(Failure::Refused)?;
        let process = self.start(&arguments.value, input.is_some(), ctx).map_err(Failure::Refused)?;
        // The error has to fit in the half of a cut result that is kept from its end.
        let limit = STDERR_SHOWN.min(ctx.max_output() / 4);
        let stdout = ctx.output();
        let mut stderr = ctx.side_sink(limit);
        let sink = |stream, bytes: &[u8]| match stream {
            Stream::Stdout => stdout.push(bytes),
            Stream::Stderr => stderr.write(bytes),
        };
        let input = input.unwrap_or_default();
        let name = excerpt(&self.name);
        let error = match process.finish(input.as_bytes(), ctx, sink).await {
            Ok(Exit::Code(0)) => {
                if let Some(note) = self.withheld_note(ctx) {
                    ctx.warn(note);
                }
                if ctx.is_shaped() {
                    return Ok(Output::default());
                }
                let note = labelled("The command succeeded, and wrote to stderr:\n", stderr, ctx);
                return Ok(if note.is_empty() {
                    Output::default()
                } else {
                    ctx.noted(Output::default(), &note)
                });
            }
            // The executor words this error itself, so stderr goes with the partial output.
            Ok(exit @ Exit::Cancelled) => {
                stdout.push(labelled("\nstderr:\n", stderr, ctx));
                Error::of(ErrorKind::Cancelled, format!("`{name}` {exit}"))
            }
            Ok(exit) => {
                let note = self.withheld_note(ctx).map(|note| format!("\n[{note}]")).unwrap_or_default();
                Error::new(format!("`{name}` {exit}{}{note}", labelled("; stderr:\n", stderr, ctx)))
            }
            Err(cause) => {
                Error::new(format!("lost touch with `{name}`, and ended it: {cause}")).caused_by(cause)
            }
        };
        Err(Failure::Failed(ctx.vetted(error)))
    }
}

impl Command {
    /// Says why a credential that the author's own words name is empty, if one is.
    fn withheld_note(&self, ctx: &Context) -> Option<String> {
        let parts = self.groups.iter().flat_map(|group| &group.words).flat_map(|word| &word.template.parts);
        let written: Vec<_> =
            parts.filter_map(|part| if let Part::Text(text) = part { Some(&**text) } else { None }).collect();
        let mut names = ctx.vars().withheld_in(&written.join(" "), ctx.required_vars());
        names.retain(|name| self.env.iter().all(|(own, _)| own != name));
        (!names.is_empty()).then(|| {
            format!(
                "its command names {}, which it does not get: a credential is withheld unless the tool's `requires_env` lists it",
                list(names)
            )
        })
    }

    fn start(&self, arguments: &Value, has_input: bool, ctx: &Context) -> Result<Process> {
        let vars = ctx.vars();
        let argv = argv::build(&self.groups, arguments, vars)?;
        let mut own = Vec::new();
        for (name, template) in &self.env {
            let filled = template.fill(arguments, vars)?;
            filled.iter().try_for_each(|filled| forbid(filled, |c| c == '\0', "a variable"))?;
            own.push((OsStr::new(name), filled.as_deref().map(join)));
        }
        // One whose parameter is absent is unset: the session's value would pass for the model's.
        let mut variables = ctx.program_env();
        variables.retain(|(name, _)| own.iter().all(|(set, _)| set != name));
        variables.extend(own.iter().filter_map(|(name, value)| Some((*name, OsStr::new(value.as_ref()?)))));

        let name = excerpt(&self.name);
        let folder = self.folder(arguments, ctx)?;
        let search_path = variables.iter().find(|(name, _)| *name == "PATH").map(|(_, value)| *value);
        let found = argv
            .split_first()
            .and_then(|(first, rest)| Some((program::find(first, search_path, &folder)?, rest)));
        let Some((program, arguments)) = found else {
            let fix = if name.contains(' ') {
                "no shell splits it, so write each argument as an item of `command`"
            } else {
                "install it, or correct the tool's `command`"
            };
            return Err(Error::new(format!(
                "the program `{name}` was not found, or is not executable: {fix}"
            )));
        };
        let job = Job { program: &program, arguments, variables: &variables, folder: &folder };
        let started =
            if has_input { Process::start(&job, ctx) } else { Process::start_without_input(&job, ctx) };
        started.map_err(|cause| {
            let is_long = cause.kind() == std::io::ErrorKind::ArgumentListTooLong;
            let fix = if is_long { "; the system takes no more, so send less at a time" } else { "" };
            Error::new(format!("cannot start `{name}`: {cause}{fix}")).caused_by(cause)
        })
    }

    fn folder(&self, arguments: &Value, ctx: &Context) -> Result<PathBuf> {
        let (folder, what) = match &self.cwd {
            Some(cwd) => {
                let filled = cwd.fill(arguments, ctx.vars())?.unwrap_or_default();
                (ctx.resolve(join(&filled)), "the tool's `cwd`")
            }
            None => (ctx.current_dir(), "the session's current folder"),
        };
        if folder.is_dir() {
            Ok(folder)
        } else {
            Err(Error::new(format!("{what} is not a folder that exists")))
        }
    }
}

/// What a program wrote to `stderr` under `label`, or nothing if it wrote nothing.
fn labelled(label: &str, stderr: Sink, ctx: &Context) -> String {
    let text = ctx.render(stderr);
    if text.trim().is_empty() { String::new() } else { format!("{label}{}", ctx.quotable(text).trim_end()) }
}
