//! Gives up on a client that reads too slowly.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Sleep, sleep};

/// A connection whose client has only so long to take all that is ready for it.
///
/// The time starts when a write has to wait. It ends at the next flush, which hyper asks for once it has
/// nothing left to write. So reading a byte now and then gains a client nothing, and a stream of events may
/// last for as long as its client keeps up.
pub(super) struct WriteDeadline {
    stream: TcpStream,
    limit: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
}

/// The cause of the error that a write gives once the time has passed.
#[derive(Debug, thiserror::Error)]
#[error(
    "closed the connection of a client that took over {} to read a response; `--write-timeout` sets that limit",
    humantime::format_duration(*.0)
)]
pub(super) struct SlowReader(Duration);

impl SlowReader {
    pub(super) fn behind(error: &hyper::Error) -> Option<&Self> {
        std::error::Error::source(error)?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
    }
}

impl WriteDeadline {
    pub(super) fn new(stream: TcpStream, limit: Duration) -> Self {
        Self { stream, limit, deadline: None }
    }
}

impl AsyncRead for WriteDeadline {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for WriteDeadline {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, limit, deadline } = &mut *self;
        let written = Pin::new(&mut *stream).poll_write_vectored(cx, slices);
        if written.is_ready() {
            return written;
        }
        ready!(deadline.get_or_insert_with(|| Box::pin(sleep(*limit))).as_mut().poll(cx));
        // The kernel would otherwise keep the connection, for what it has not sent yet.
        stream.set_zero_linger().ok();
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, SlowReader(*limit))))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.deadline = None;
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
