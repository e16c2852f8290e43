//! Runs a program as a person at a terminal would see it: one stream of output, and perhaps input.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::time::timeout;

use super::group::{LEFTOVER_CHECK, SOON};
use super::mark::Mark;
use super::usage::Members;
use super::{Channel, Exit, Group, Job, LINGER, alongside};
use crate::sys::resource::{Owner, SessionResource};
use crate::sys::sandbox::{Child, Sandbox};

/// The most that a pipe holds, and so the most that a program can have left unread in one.
const MAX_BUFFERED: usize = 1 << 20;

/// The most bytes of one line that a terminal takes. It drops the rest without a word.
const MAX_TYPED_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// What a program's standard streams are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wiring {
    /// A pipe for output, and no input.
    OutputOnly,
    /// A pipe for stdout, with no input and with stderr thrown away.
    StdoutOnly,
    Pipes,
    Terminal,
}

/// A running program, in a Unix session of its own and so away from the user's terminal. Dropping this kills
/// everything that the program has started, unless someone else holds its group.
pub(crate) struct Attached {
    /// The id by which the session's commands know the program.
    pub(crate) id: u32,
    pub(crate) group: Arc<Group>,
    pub(crate) members: Members,
    pub(crate) input: Option<Input>,
    child: Child,
    output: OutputReader,
}

impl Attached {
    /// Starts `job` for the session of `owner`. `side` is the far end of a [`Channel::side`]. After an error
    /// nothing has run.
    pub(crate) fn start(
        job: &Job<'_>,
        wiring: Wiring,
        sandbox: &Sandbox,
        side: Option<OwnedFd>,
        owner: &impl Owner,
    ) -> io::Result<Self> {
        let (streams, output, input) = wire(wiring)?;
        let mark = Mark::new();
        let prepare = Box::new(move || {
            rustix::process::setsid()?;
            if wiring == Wiring::Terminal {
                rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            if let Some(side) = &side {
                fcntl_setfd(side, FdFlags::empty())?;
            }
            if let Some(mark) = mark {
                mark.apply();
            }
            crate::sys::descriptors::restore_limit()
        });
        let child = sandbox.start(job, streams, prepare)?;
        let group = Group::led_by(Some(child.id), mark, owner);
        let output = OutputReader { channel: Some(output), buffer: Vec::new() };
        let members = Members::new(child.id, mark, &group);
        Ok(Self { id: child.id_inside, group, members, input, child, output })
    }

    /// Hands output to `sink` until the program itself ends, or the `call` is cancelled.
    pub(crate) async fn wait(
        &mut self,
        call: Option<&impl Owner>,
        mut sink: impl FnMut(&[u8]),
    ) -> io::Result<Exit> {
        let Self { group, child, output, .. } = self;
        let ended = async {
            match call {
                Some(owner) => group.wait(child.wait(), owner).await,
                None => child.wait().await.map(Exit::from),
            }
        };
        let exit = alongside(ended, output.read_to_end(&mut sink)).await??;
        output.read_buffered(&mut sink)?;
        // Another process that holds the stream is often about to end too, as `tee` is.
        timeout(LINGER, output.read_to_end(&mut sink)).await.unwrap_or(Ok(()))?;
        if output.channel.is_none() {
            // A process that has closed the stream often ends soon too, as git's maintenance after a commit
            // does.
            timeout(LINGER, group.emptied(SOON)).await.ok();
        }
        Ok(exit)
    }

    /// Whether something that the program started runs on, once it has ended itself.
    pub(crate) fn has_leftovers(&self) -> bool {
        self.output.channel.is_some() || self.group.is_alive()
    }

    /// Hands the output of the leftover processes to `sink`, until they have ended too.
    pub(crate) async fn outlast(&mut self, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
        tokio::join!(self.output.read_to_end(&mut sink), self.group.emptied(LEFTOVER_CHECK)).0
    }
}

/// A program's three standard streams, and our ends of them.
fn wire(wiring: Wiring) -> io::Result<([OwnedFd; 3], Arc<Channel>, Option<Input>)> {
    if wiring == Wiring::Terminal {
        let (ours, theirs) = Channel::terminal()?;
        let channel = Arc::new(ours);
        let input = Input { channel: Arc::clone(&channel), is_terminal: true };
        return Ok(([theirs.try_clone()?, theirs.try_clone()?, theirs], channel, Some(input)));
    }
    let nowhere = || File::options().read(true).write(true).open("/dev/null").map(OwnedFd::from);
    let (output, stdout) = io::pipe()?;
    let stderr = if wiring == Wiring::StdoutOnly { nowhere()? } else { stdout.try_clone()?.into() };
    let (stdin, input) = if wiring == Wiring::Pipes {
        let (theirs, ours) = io::pipe()?;
        (theirs.into(), Some(Input { channel: Arc::new(Channel::new(ours)?), is_terminal: false }))
    } else {
        (nowhere()?, None)
    };
    Ok(([stdin, stdout.into(), stderr], Arc::new(Channel::new(output)?), input))
}

struct OutputReader {
    /// `None` once the stream has ended.
    channel: Option<Arc<Channel>>,
    buffer: Vec<u8>,
}

impl OutputReader {
    /// Reads until the stream ends. Nothing is lost if the future is dropped part way.
    async fn read_to_end(&mut self, sink: &mut impl FnMut(&[u8])) -> io::Result<()> {
        while let Some(channel) = &self.channel {
            channel.read(&mut self.buffer).await?;
            self.flush_to(sink);
            // A program that never pauses would otherwise keep the timeout from being heard.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Reads what has come already, so that a busy host cannot lose the program's last output.
    fn read_buffered(&mut self, sink: &mut impl FnMut(&[u8])) -> io::Result<()> {
        let mut total = 0;
        while let Some(channel) = self.channel.as_ref().filter(|_| total <= MAX_BUFFERED) {
            match channel.read_now(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                read => total += read?,
            }
            self.flush_to(sink);
        }
        Ok(())
    }

    fn flush_to(&mut self, sink: &mut impl FnMut(&[u8])) {
        match self.buffer.is_empty() {
            true => self.channel = None,
            false => sink(&self.buffer),
        }
        self.buffer.clear();
    }
}

/// A program's standard input. Dropping it ends the input, unless that is a terminal.
pub(crate) struct Input {
    pub(crate) channel: Arc<Channel>,
    pub(crate) is_terminal: bool,
}

impl Input {
    /// The longest line that would arrive whole, if there is such a limit now.
    pub(crate) fn line_limit(&self) -> Option<usize> {
        let modes = tcgetattr(&*self.channel).ok().filter(|_| self.is_terminal)?.local_modes;
        modes.contains(LocalModes::ICANON).then_some(MAX_TYPED_LINE)
    }
}
