//! Reaches a server that is a program: a message on each line of its input and output.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::super::supervisor::ProcessHandle;
use super::super::target::Program;
use super::super::{PRINTED, STDERR, ServerError};
use super::{MAX_MESSAGE, as_written, salvage};
use crate::engine::ext::Vars;
use crate::sys::json::verbatim;
use crate::sys::process::{Job, Resident};
use crate::sys::program;
use crate::sys::sync::lock;
use crate::sys::text::show::excerpt;

/// How many bytes of stderr are kept, and how many shown. A secret that the first cut has split
/// cannot be masked, and so has to fall to the second.
const STDERR_KEPT: usize = 32 << 10;
const STDERR_SHOWN: usize = 2 << 10;

/// How long a process's exit, its last message and the end of its stderr may lag behind each other.
const LAG: Duration = Duration::from_millis(200);

/// What a process has written beside its messages.
#[derive(Default)]
struct SideOutput {
    stderr: VecDeque<u8>,
    /// The last line of its output, if that was no message.
    stray: Option<String>,
    has_overflowed: bool,
    /// Whether it could hold what a tool's `result` omits, and so is not to be quoted.
    is_withheld: bool,
}

/// A server's process. Dropping it kills the process and all that it has started.
pub(super) struct Child {
    process: Resident,
    side_output: Arc<Mutex<SideOutput>>,
    listening: AbortOnDropHandle<()>,
    /// Keeps its input open, or an exit at the end of that would pass for the cause of a failure.
    pipes: Pipes,
}

impl Child {
    pub(super) fn start(
        Program { argv, variables, folder }: &Program,
        process_handle: &ProcessHandle,
    ) -> Result<(Self, Pipes), ServerError> {
        if !folder.is_dir() {
            return Err(ServerError::Failed("has a `cwd` that is not a folder that exists".into()));
        }
        let (name, arguments) =
            argv.split_first().ok_or_else(|| ServerError::MissingProgram(String::new()))?;
        let search_path = variables.get(OsStr::new("PATH")).map(|path| &**path);
        let program = program::find(name, search_path, folder)
            .ok_or_else(|| ServerError::MissingProgram(name.clone()))?;
        let variables: Vec<_> = variables.iter().map(|(name, value)| (&**name, &**value)).collect();
        let (process, (stdin, stdout, stderr)) =
            Resident::start(&Job { program: &program, arguments, variables: &variables, folder })
                .map_err(|cause| ServerError::Failed(format!("cannot be started: {cause}")))?;
        *lock(process_handle) = Some(process.handle());

        let side_output = Arc::<Mutex<SideOutput>>::default();
        let (outbox, queue) = mpsc::unbounded_channel();
        tokio::spawn(write(stdin, queue));
        let listening = AbortOnDropHandle::new(tokio::spawn(listen(stderr, Arc::clone(&side_output))));
        let reader = MessageReader {
            stdout: BufReader::new(stdout),
            line: Vec::new(),
            side_output: Arc::clone(&side_output),
        };
        let pipes = Pipes { outbox, reader: Arc::new(reader.into()) };
        Ok((Self { process, side_output, listening, pipes: pipes.clone() }, pipes))
    }

    /// Waits for the process to exit, and for what it wrote last to be read.
    pub(super) async fn ended(&mut self) -> ServerError {
        let exit = self.process.wait().await;
        sleep(LAG).await;
        ServerError::Failed(exit.map_or_else(|cause| format!("was lost: {cause}"), |exit| exit.to_string()))
    }

    pub(super) fn withhold_side_output(&self) {
        lock(&self.side_output).is_withheld = true;
    }

    /// Says why the server failed, given what was `noticed`, and adds the end of its stderr.
    pub(super) async fn account(&mut self, noticed: String, vars: &Vars) -> String {
        let exit = timeout(LAG, self.process.wait()).await.ok().and_then(Result::ok);
        if exit.is_some() {
            timeout(LAG, &mut self.listening).await.ok();
            // If it exited before the first request was written, nobody has read its output yet.
            timeout(LAG, async { while self.pipes.receive().await.is_some() {} }).await.ok();
        }
        let mut side_output = lock(&self.side_output);
        let mut why = match exit {
            _ if side_output.has_overflowed => {
                format!("sent a message of more than {} MiB", MAX_MESSAGE >> 20)
            }
            Some(exit) => exit.to_string(),
            None => noticed,
        };
        if side_output.is_withheld {
            return why + "; what it printed is withheld, since that could hold what a tool's `result` omits";
        }
        if let Some(mut stray) = side_output.stray.take() {
            vars.mask(&mut stray);
            why += &format!("{PRINTED}{}`, which is not MCP", excerpt(&stray));
        }
        let mut stderr = String::from_utf8_lossy(side_output.stderr.make_contiguous()).into_owned();
        vars.mask(&mut stderr);
        match stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(STDERR_SHOWN))..].trim() {
            "" => why,
            end => format!("{why}{STDERR}{end}"),
        }
    }

    /// Gives the process a moment to notice that its input has ended, and then ends it.
    pub(super) async fn stop(mut self) {
        drop(self.pipes);
        timeout(LAG / 2, self.process.wait()).await.ok();
        self.process.stop(LAG).await;
    }
}

type Outgoing = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// Writes on a task of its own, so that messages keep their order and none is left half written.
async fn write(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Outgoing>) {
    while let Some((line, written)) = queue.recv().await {
        written.send(stdin.write_all(&line).await).ok();
    }
}

async fn listen(mut stderr: ChildStderr, side_output: Arc<Mutex<SideOutput>>) {
    let mut buffer = vec![0; 8 << 10];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        let kept = &mut lock(&side_output).stderr;
        kept.extend(&buffer[..count]);
        kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
    }
}

/// A process's input and output. The input closes with the last clone.
#[derive(Clone)]
pub(super) struct Pipes {
    outbox: mpsc::UnboundedSender<Outgoing>,
    reader: Arc<tokio::sync::Mutex<MessageReader>>,
}

struct MessageReader {
    stdout: BufReader<ChildStdout>,
    /// What has come of the next line, kept here since a read may be dropped part way.
    line: Vec<u8>,
    side_output: Arc<Mutex<SideOutput>>,
}

impl MessageReader {
    async fn next(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let room = (MAX_MESSAGE + 1).saturating_sub(self.line.len()) as u64;
            (&mut self.stdout).take(room).read_until(b'\n', &mut self.line).await.ok()?;
            if self.line.len() > MAX_MESSAGE {
                lock(&self.side_output).has_overflowed = true;
                return None;
            }
            let line = std::mem::take(&mut self.line);
            match as_written::parse(&line).ok().or_else(|| salvage::message(&line)) {
                Some(message) => {
                    lock(&self.side_output).stray = None;
                    return Some(message);
                }
                None if line.is_empty() => return None,
                None if line.trim_ascii().is_empty() => {}
                None => {
                    let start = line[..line.len().min(STDERR_KEPT)].trim_ascii();
                    lock(&self.side_output).stray = Some(String::from_utf8_lossy(start).into_owned());
                }
            }
        }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (written, outcome) = oneshot::channel();
        let queued = verbatim::to_vec(&message).map(|mut line| {
            line.push(b'\n');
            self.outbox.send((line, written)).ok();
        });
        async move {
            queued?;
            outcome.await.unwrap_or_else(|_| Err(io::ErrorKind::BrokenPipe.into()))
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        self.reader.lock().await.next().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
