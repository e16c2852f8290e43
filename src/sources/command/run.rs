//! Runs a declared command, and words how it ended.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::PathBuf;

use serde_json::Value;

use super::{Command, argv};
use crate::sources::arguments::Arguments;
use crate::sources::template::{forbid, join};
use crate::sys::process::{Exit, Job, Process, Stream};
use crate::sys::program;
use crate::tool::glue::{Failure, Handled};
use crate::tool::name::excerpt;
use crate::tool::{Context, Error, ErrorKind, Output, Result};

/// The most bytes from the end of stderr that an error shows.
const STDERR_SHOWN: usize = 8 << 10;

impl Command {
    pub(in crate::sources) async fn run(&self, arguments: &Arguments<'_>, ctx: &Context) -> Handled {
        let process = self.start(&arguments.value, ctx).map_err(Failure::Refused)?;
        // The error has to fit in the half of a cut result that is kept from its end.
        let (stdout, mut stderr) = (ctx.output(), Tail::new(STDERR_SHOWN.min(ctx.max_output() / 4)));
        let sink = |stream, bytes: &[u8]| match stream {
            Stream::Stdout => stdout.push(bytes),
            Stream::Stderr => stderr.push(bytes),
        };
        // The newline is for a program that reads a line.
        let input = format!("{}\n", arguments.text);
        let name = excerpt(&self.name);
        Err(Failure::Failed(match process.finish(input.as_bytes(), ctx, sink).await {
            Ok(Exit::Code(0)) => return Ok(Output::default()),
            Ok(exit @ Exit::Cancelled) => Error::of(ErrorKind::Cancelled, format!("`{name}` {exit}")),
            Ok(exit) => Error::new(format!("`{name}` {exit}{}", stderr.describe())),
            Err(cause) => {
                Error::new(format!("lost touch with `{name}`, and ended it: {cause}")).caused_by(cause)
            }
        }))
    }

    /// The command as a shell would take it, though none is used.
    pub(in crate::sources) fn describe(&self, arguments: &Value, ctx: &Context) -> Result<String> {
        let quoted = |word: &str| match !word.is_empty()
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@%+,".contains(c))
        {
            true => word.to_owned(),
            false => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let mut words =
            vec!["cd".to_owned(), quoted(&self.folder(arguments, ctx)?.to_string_lossy()), "&&".to_owned()];
        for (name, template) in &self.env {
            words.extend(
                template
                    .fill(arguments, ctx.vars())?
                    .map(|filled| format!("{name}={}", quoted(&join(&filled)))),
            );
        }
        words.extend(argv::build(&self.groups, arguments, ctx.vars())?.iter().map(|word| quoted(word)));
        Ok(words.join(" "))
    }

    fn start(&self, arguments: &Value, ctx: &Context) -> Result<Process> {
        let vars = ctx.vars();
        let argv = argv::build(&self.groups, arguments, vars)?;
        let mut own = Vec::new();
        for (name, template) in &self.env {
            let filled = template.fill(arguments, vars)?;
            filled.iter().try_for_each(|filled| forbid(filled, |c| c == '\0', "a variable"))?;
            own.push((OsStr::new(name), filled.as_deref().map(join)));
        }
        // One whose parameter is absent is unset: the session's value would pass for the model's.
        let mut variables = vars.for_program(&ctx.binding().required);
        variables.retain(|(name, _)| own.iter().all(|(set, _)| set != name));
        variables.extend(own.iter().filter_map(|(name, value)| Some((*name, OsStr::new(value.as_ref()?)))));

        let (name, folder) = (excerpt(&self.name), self.folder(arguments, ctx)?);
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
        Process::start(&Job { program: &program, arguments, variables: &variables, folder: &folder }, ctx)
            .map_err(|cause| Error::new(format!("cannot start `{name}`: {cause}")).caused_by(cause))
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

/// The end of a stream.
struct Tail {
    limit: usize,
    bytes: VecDeque<u8>,
    total: u64,
}

impl Tail {
    fn new(limit: usize) -> Self {
        Self { limit, bytes: VecDeque::new(), total: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.bytes.extend(&bytes[bytes.len().saturating_sub(self.limit)..]);
        self.bytes.drain(..self.bytes.len().saturating_sub(self.limit));
    }

    /// Words to end an error with.
    fn describe(mut self) -> String {
        let is_cut = self.total > self.bytes.len() as u64;
        while is_cut && self.bytes.front().is_some_and(|byte| byte & 0xC0 == 0x80) {
            self.bytes.pop_front();
        }
        let kept = self.bytes.len();
        match String::from_utf8_lossy(self.bytes.make_contiguous()).trim_end() {
            text if is_cut => format!("; the last {kept} of {} bytes of stderr:\n{text}", self.total),
            "" => String::new(),
            text => format!("; stderr:\n{text}"),
        }
    }
}
