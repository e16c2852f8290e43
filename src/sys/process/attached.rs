//! Runs a program as a person at a terminal would see it: one stream of output, and perhaps input.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::termios::{LocalModes, tcgetattr};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::mark::Mark;
use super::{Channel, Exit, Group, Job, LINGER, alongside};
use crate::sys::sandbox::Sandbox;
use crate::tool::{Context, Owned};

/// The most that a pipe holds, and so the most that a program can have left unread in one.
const MAX_BUFFERED: usize = 1 << 20;

/// The most bytes of one line that a terminal takes. It drops the rest without a word.
const MAX_TYPED_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// What a program's standard streams are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wiring {
    /// A pipe for output, and no input.
    OutputOnly,
    Pipes,
    Terminal,
}

/// How to run a [`Job`].
pub(crate) struct Setup {
    pub(crate) wiring: Wiring,
    pub(crate) sandbox: Sandbox,
    pub(crate) mark: Mark,
    /// The far end of a [`Channel::side`].
    pub(crate) side: Option<OwnedFd>,
}

/// A running program, in a session of its own and so away from the user's terminal. Dropping it
/// kills all that it has started, unless someone else holds its group.
pub(crate) struct Attached {
    pub(crate) id: u32,
    pub(crate) group: Arc<Group>,
    pub(crate) input: Option<Input>,
    child: Child,
    output: Reader,
}

impl Attached {
    /// Starts `job` for the session of `ctx`. After an error nothing has run.
    pub(crate) fn start(job: &Job<'_>, setup: Setup, ctx: &Context) -> io::Result<Self> {
        let mut command = job.command();
        command.envs(setup.mark.value.iter().map(|value| (&setup.mark.name, value)));
        let (output, input) = wire(&mut command, setup.wiring)?;
        prepare(&mut command, setup.wiring, setup.sandbox, setup.side);
        let child = command.spawn()?;
        let (id, group) = (child.id().unwrap_or_default(), Group::led_by(&child, Some(setup.mark), ctx));
        Ok(Self { id, group, input, child, output: Reader { channel: Some(output), buffer: Vec::new() } })
    }

    /// Hands output to `sink` until the program itself ends, or the `call` is cancelled.
    pub(crate) async fn wait(
        &mut self,
        call: Option<&Context>,
        mut sink: impl FnMut(&[u8]),
    ) -> io::Result<Exit> {
        let Self { group, child, output, .. } = self;
        let ended = async {
            match call {
                Some(ctx) => group.wait(child, ctx).await,
                None => child.wait().await.map(Exit::from),
            }
        };
        let exit = alongside(ended, output.read_to_end(&mut sink)).await??;
        output.read_buffered(&mut sink)?;
        // Whoever else holds the stream is often about to end too, as `tee` is.
        timeout(LINGER, output.read_to_end(&mut sink)).await.unwrap_or(Ok(()))?;
        Ok(exit)
    }

    /// Whether something that the program started runs on, once it has ended itself.
    pub(crate) fn has_leftovers(&self) -> bool {
        self.output.channel.is_some() || self.group.is_alive()
    }

    /// The same, without the search of all processes that finds those who have left its group.
    pub(crate) fn has_plain_leftovers(&self) -> bool {
        self.output.channel.is_some() || self.group.has_members()
    }

    /// Hands their output to `sink`, until they have ended too.
    pub(crate) async fn outlast(&mut self, mut sink: impl FnMut(&[u8])) -> io::Result<()> {
        tokio::join!(self.output.read_to_end(&mut sink), self.group.emptied()).0
    }
}

/// Gives `command` its streams, and returns our ends of them.
fn wire(command: &mut Command, wiring: Wiring) -> io::Result<(Arc<Channel>, Option<Input>)> {
    if wiring == Wiring::Terminal {
        let (ours, theirs) = Channel::terminal()?;
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        let channel = Arc::new(ours);
        return Ok((Arc::clone(&channel), Some(Input { channel, is_terminal: true })));
    }
    let (output, theirs) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(theirs.try_clone()?).stderr(theirs);
    let mut input = None;
    if wiring == Wiring::Pipes {
        let (theirs, ours) = io::pipe()?;
        command.stdin(theirs);
        input = Some(Input { channel: Arc::new(Channel::new(ours)?), is_terminal: false });
    }
    Ok((Arc::new(Channel::new(output)?), input))
}

#[expect(unsafe_code, reason = "only code between fork and exec can confine a child and not its parent")]
fn prepare(command: &mut Command, wiring: Wiring, sandbox: Sandbox, side: Option<OwnedFd>) {
    let in_child = move || {
        rustix::process::setsid()?;
        if wiring == Wiring::Terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        side.iter().try_for_each(|side| fcntl_setfd(side, FdFlags::empty()))?;
        sandbox.enter()
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(in_child) };
}

struct Reader {
    /// `None` once it has ended.
    channel: Option<Arc<Channel>>,
    buffer: Vec<u8>,
}

impl Reader {
    /// Loses nothing if it is dropped part way.
    async fn read_to_end(&mut self, sink: &mut impl FnMut(&[u8])) -> io::Result<()> {
        while let Some(channel) = &self.channel {
            channel.read(&mut self.buffer).await?;
            self.hand_on(sink);
            // A program that never pauses would otherwise keep the timeout from being heard.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Reads what has come already, so that a busy host cannot lose the program's last words.
    fn read_buffered(&mut self, sink: &mut impl FnMut(&[u8])) -> io::Result<()> {
        let mut total = 0;
        while let Some(channel) = self.channel.as_ref().filter(|_| total <= MAX_BUFFERED) {
            match channel.read_now(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                read => total += read?,
            }
            self.hand_on(sink);
        }
        Ok(())
    }

    fn hand_on(&mut self, sink: &mut impl FnMut(&[u8])) {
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
