//! Takes the process's standard input and output for a protocol, out of everyone else's reach.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::stdio::{dup2_stdin, dup2_stdout};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::unix::pipe;

pub(crate) type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub(crate) type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Puts the streams' flags back when it is dropped, since another process may share them.
pub(crate) struct Claim(Vec<(File, OFlags)>);

/// Takes both streams for good. Whatever else is printed then goes to stderr, and stdin is empty.
pub(crate) fn claim() -> io::Result<(Reader, Writer, Claim)> {
    let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    let input = own(&io::stdin())?;
    let output = own(&io::stdout())?;
    dup2_stdin(File::open("/dev/null")?)?;
    dup2_stdout(io::stderr())?;
    io::stdout().flush()?;

    // Tokio's own stdin and stdout hand every read and write to a thread, which doubles a round trip.
    // Only a file or a terminal needs that.
    let mut claim = Claim(Vec::new());
    let reader: Reader = match claim.unblock(input)? {
        Ok(stream) => Box::new(pipe::Receiver::from_owned_fd_unchecked(stream)?),
        Err(file) => Box::new(tokio::fs::File::from_std(file)),
    };
    let writer: Writer = match claim.unblock(output)? {
        Ok(stream) => Box::new(pipe::Sender::from_owned_fd_unchecked(stream)?),
        Err(file) => Box::new(tokio::fs::File::from_std(file)),
    };
    Ok((reader, writer, claim))
}

impl Claim {
    /// Makes a pipe or a socket non-blocking. Any other file comes back unchanged as the inner error.
    fn unblock(&mut self, file: File) -> io::Result<Result<OwnedFd, File>> {
        let kind = file.metadata()?.file_type();
        if !kind.is_fifo() && !kind.is_socket() {
            return Ok(Err(file));
        }
        let flags = fcntl_getfl(&file)?;
        self.0.push((file.try_clone()?, flags));
        fcntl_setfl(&file, flags | OFlags::NONBLOCK)?;
        Ok(Ok(file.into()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // The flags are restored in reverse order, since both streams may be one socket.
        for (file, flags) in self.0.iter().rev() {
            fcntl_setfl(file, *flags).ok();
        }
    }
}
