//! Runs a program in a process group of its own, so that everything it starts can be ended with it.
//!
//! No process may outlive its session. A [`Group`] is killed when it is dropped, `mark` finds the processes
//! that have left the group, and `watchdog` kills them all if this process is itself killed.

#[cfg(feature = "terminal")]
mod attached;
#[cfg(feature = "terminal")]
mod channel;
#[cfg(feature = "browser")]
pub(crate) mod driven;
mod group;
#[cfg_attr(not(all(target_os = "linux", feature = "terminal")), path = "unmarked.rs")]
mod mark;
#[cfg(feature = "mount")]
mod resident;
#[cfg(feature = "terminal")]
pub(crate) mod usage;
mod watchdog;
#[cfg(feature = "web")]
mod worker;

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

pub(crate) use self::group::Group;
#[cfg(feature = "mount")]
pub(crate) use self::resident::Resident;
#[cfg(feature = "web")]
pub(crate) use self::worker::{Allowance, Stopped, Worker};
#[cfg(feature = "terminal")]
pub(crate) use self::{
    attached::{Attached, Input, Wiring},
    channel::{Channel, Side, descriptor_number},
};
use crate::sys::resource::{Owner, SessionResource};

/// How long output is still awaited from others that hold the pipes once the program has ended.
const LINGER: Duration = Duration::from_millis(100);

/// Where toolrack finds the programs that it runs for itself. A `PATH` may hold a folder that commands can write.
pub(crate) const SYSTEM_PATH: &str = "/usr/bin:/bin:/run/current-system/sw/bin";

/// What to run.
pub(crate) struct Job<'a> {
    pub(crate) program: &'a Path,
    pub(crate) arguments: &'a [String],
    /// The program's whole environment, since nothing is inherited. Of two variables with one name, the later
    /// counts.
    pub(crate) variables: &'a [(&'a OsStr, &'a OsStr)],
    pub(crate) folder: &'a Path,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// How a program ended. It displays as words that follow the program's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Exit {
    #[error("exited with code {0}")]
    Code(i32),
    #[error("was ended by signal {0}")]
    Signal(i32),
    #[error("was cancelled while it ran")]
    Cancelled,
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Code(status.code().unwrap_or(-1)), Self::Signal)
    }
}

impl Job<'_> {
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.args(self.arguments).current_dir(self.folder);
        command.env_clear().envs(self.variables.iter().copied());
        crate::sys::descriptors::restore_limit_for(&mut command);
        command
    }

    /// Starts the program in a new process group, with a pipe for each standard stream.
    #[cfg(feature = "mount")]
    fn spawn_piped(&self) -> io::Result<Child> {
        self.spawn(Stdio::piped())
    }

    fn spawn(&self, stdin: Stdio) -> io::Result<Child> {
        self.command().stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()
    }
}

/// A running program. Dropping it kills its group, and so does closing its session.
pub(crate) struct Process {
    group: Arc<Group>,
    child: Child,
    pipes: Pipes,
}

impl Process {
    /// Starts `job` for the session of `owner`. After an error nothing has run.
    pub(crate) fn start(job: &Job<'_>, owner: &impl Owner) -> io::Result<Self> {
        Ok(Self::of(job.spawn(Stdio::piped())?, owner))
    }

    /// Starts `job` with `/dev/null` for its stdin. Programs such as `rg` read a pipe in place of their files, even
    /// an empty one.
    pub(crate) fn start_without_input(job: &Job<'_>, owner: &impl Owner) -> io::Result<Self> {
        Ok(Self::of(job.spawn(Stdio::null())?, owner))
    }

    fn of(mut child: Child, owner: &impl Owner) -> Self {
        let group = Group::led_by(child.id(), None, owner);
        let pipes = Pipes { stdout: Pipe::new(child.stdout.take()), stderr: Pipe::new(child.stderr.take()) };
        Self { group, child, pipes }
    }

    /// Offers `input` on stdin and hands all output to `sink`, until the program ends or the call
    /// is cancelled. What the program leaves running goes on, unheard, until the session closes.
    pub(crate) async fn finish(
        self,
        input: &[u8],
        owner: &impl Owner,
        mut sink: impl FnMut(Stream, &[u8]),
    ) -> io::Result<Exit> {
        let Self { group, mut child, mut pipes } = self;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A program is free to close its input unread.
                stdin.write_all(input).await.ok();
            }
            Ok(())
        };
        let talk = async { tokio::try_join!(feed, pipes.read_to_end(&mut sink)).map(drop) };
        let exit = alongside(group.wait(child.wait(), owner), talk).await??;

        match timeout(LINGER, pipes.read_to_end(&mut sink)).await {
            Ok(read) => read?,
            Err(_) => pipes.read_buffered(&mut sink).await?,
        }
        if group.is_alive() {
            tokio::spawn(outlast(group, pipes));
        }
        Ok(exit)
    }
}

/// Runs `main` to its end, and `side` for as long as that takes. An error of `side` ends both.
pub(crate) async fn alongside<T>(
    main: impl Future<Output = T>,
    side: impl Future<Output = io::Result<()>>,
) -> io::Result<T> {
    let mut main = pin!(main);
    tokio::select! {
        biased;
        value = &mut main => Ok(value),
        done = side => {
            done?;
            Ok(main.await)
        }
    }
}

/// Holds a group until it is empty. Its pipes are read meanwhile, or a write would kill or block it.
async fn outlast(group: Arc<Group>, mut pipes: Pipes) {
    alongside(group.emptied(group::LEFTOVER_CHECK), pipes.read_to_end(&mut |_, _| {})).await.ok();
}

struct Pipes {
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
}

impl Pipes {
    /// Reads until both pipes end. Nothing is lost if the future is dropped part way.
    async fn read_to_end(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> io::Result<()> {
        loop {
            tokio::select! {
                bytes = self.stdout.read(), if self.stdout.reader.is_some() => sink(Stream::Stdout, bytes?),
                bytes = self.stderr.read(), if self.stderr.reader.is_some() => sink(Stream::Stderr, bytes?),
                else => return Ok(()),
            }
        }
    }

    /// Reads what the pipes hold now, so that a busy host cannot lose the program's last output.
    async fn read_buffered(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> io::Result<()> {
        self.stdout.read_buffered(|bytes| sink(Stream::Stdout, bytes)).await?;
        self.stderr.read_buffered(|bytes| sink(Stream::Stderr, bytes)).await
    }
}

struct Pipe<R> {
    /// `None` once the pipe has ended.
    reader: Option<R>,
    buffer: Vec<u8>,
}

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: Vec::with_capacity(64 << 10) }
    }

    /// Returns the next bytes, which are empty at the end.
    async fn read(&mut self) -> io::Result<&[u8]> {
        self.buffer.clear();
        if let Some(reader) = &mut self.reader
            && reader.read_buf(&mut self.buffer).await? == 0
        {
            self.reader = None;
        }
        Ok(&self.buffer)
    }

    async fn read_buffered(&mut self, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
        let mut left = self.reader.as_ref().map_or(Ok(0), rustix::io::ioctl_fionread)?;
        while left > 0 && self.reader.is_some() {
            let bytes = self.read().await?;
            left = left.saturating_sub(bytes.len() as u64);
            sink(bytes);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    fn shell(script: &str, ctx: &Context) -> Process {
        let path = std::env::var_os("PATH").unwrap();
        let arguments = ["-c".into(), script.into()];
        let variables = [(OsStr::new("PATH"), &*path)];
        let program = Path::new("/bin/sh");
        let folder = ctx.root();
        Process::start(&Job { program, arguments: &arguments, variables: &variables, folder }, ctx).unwrap()
    }

    /// Waits until the process is gone, or is a zombie that nothing has collected.
    fn assert_ends(id: &str) {
        for _ in 0..1000 {
            let listed = std::process::Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output();
            if matches!(listed.unwrap().stdout.trim_ascii(), [] | [b'Z', ..]) {
                return;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        panic!("process {id} survived");
    }

    /// Runs `script`, and cancels it as soon as it prints.
    async fn cancel_on_output(script: &str) -> String {
        let ctx = Context::test();
        let mut printed = Vec::new();
        let exit = shell(script, &ctx).finish(b"", &ctx, |stream, bytes| {
            if stream == Stream::Stdout {
                printed.extend(bytes);
                ctx.cancellation().cancel();
            }
        });
        assert_eq!(exit.await.unwrap(), Exit::Cancelled);
        String::from_utf8(printed).unwrap()
    }

    #[tokio::test]
    async fn cancelling_lets_a_program_clean_up() {
        let printed = cancel_on_output("trap 'echo tidied; exit' TERM; sleep 90 & echo ready; wait").await;
        assert_eq!(printed, "ready\ntidied\n");
    }

    #[tokio::test]
    async fn cancelling_kills_a_group_that_ignores_the_request() {
        assert_ends(&cancel_on_output("trap '' TERM; sleep 90 & echo $!; sleep 90").await);
    }

    #[tokio::test]
    async fn dropping_the_future_kills_the_group() {
        let ctx = Context::test();
        let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
        let running = shell("sleep 90 & echo $!; sleep 90", &ctx)
            .finish(b"", &ctx, |_, bytes| sender.send(String::from_utf8(bytes.into()).unwrap()).unwrap());
        let sleeper = tokio::select! {
            exit = running => panic!("{exit:?}"),
            sleeper = receiver.recv() => sleeper.unwrap(),
        };
        assert_ends(&sleeper);
    }

    #[tokio::test]
    async fn a_leftover_child_holds_up_nothing_and_ends_with_the_session() {
        let ctx = Context::test();
        let mut printed = Vec::new();
        let exit = shell("sleep 600 & echo $!", &ctx).finish(b"", &ctx, |_, bytes| printed.extend(bytes));
        assert_eq!(exit.await.unwrap(), Exit::Code(0));
        let sleeper = String::from_utf8(printed).unwrap();
        let id = rustix::process::Pid::from_raw(sleeper.trim().parse().unwrap()).unwrap();
        assert!(rustix::process::test_kill_process(id).is_ok());

        // Nothing is awaited from here on, so no task can be what kills it.
        ctx.close_session();
        assert_ends(&sleeper);
    }

    #[tokio::test]
    async fn large_input_blocks_nothing_whether_it_is_read_or_not() {
        let ctx = Context::test();
        let input = vec![b'x'; 1 << 20];
        for (script, expected) in [("cat", input.len()), ("exec <&-; echo", 1), ("echo", 1)] {
            let mut count = 0;
            let exit = shell(script, &ctx).finish(&input, &ctx, |_, bytes| count += bytes.len()).await;
            assert_eq!((exit.unwrap(), count), (Exit::Code(0), expected), "{script}");
        }
    }
}
