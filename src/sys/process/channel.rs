//! Our end of a pipe, a socket or a terminal that a program has the other end of.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_dupfd_cloexec, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Above the numbers that scripts choose for descriptors of their own.
const FIRST_SIDE_NUMBER: i32 = 100;

/// Most programs print little, so a buffer starts small, and grows once it has been filled.
const FIRST_CHUNK: usize = 8 << 10;
const CHUNK: usize = 64 << 10;

pub(crate) struct Channel(AsyncFd<OwnedFd>);

/// The end of a channel that a program inherits beside its standard streams.
pub(crate) type Side = OwnedFd;

impl Channel {
    #[expect(unsafe_code, reason = "Tokio has no safe way to wait on a terminal")]
    pub(super) fn new(ours: impl Into<OwnedFd>) -> io::Result<Self> {
        let ours = ours.into();
        ioctl_fionbio(&ours, true)?;
        // SAFETY: the descriptor is owned, so it stays open and the same until it is dropped with this.
        Ok(Self(unsafe { AsyncFd::register(ours) }?))
    }

    /// A channel beside a program's standard streams, and the end for it to inherit.
    pub(crate) fn side() -> io::Result<(Self, Side)> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok((Self::new(ours)?, fcntl_dupfd_cloexec(theirs, FIRST_SIDE_NUMBER)?))
    }

    /// Like [`Self::side`], but the program can only write. Small writes cost less here.
    pub(crate) fn side_pipe() -> io::Result<(Self, Side)> {
        let (ours, theirs) = io::pipe()?;
        Ok((Self::new(ours)?, fcntl_dupfd_cloexec(theirs, FIRST_SIDE_NUMBER)?))
    }

    /// A new terminal, and the end for a program to sit at.
    pub(super) fn terminal() -> io::Result<(Self, OwnedFd)> {
        let ours = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
        grantpt(&ours)?;
        unlockpt(&ours)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let theirs = rustix::fs::open(ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
        tcsetwinsize(&theirs, Winsize { ws_row: 30, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 })?;
        Ok((Self::new(ours)?, theirs))
    }

    /// Adds the next bytes to `buffer`, and returns how many, which is zero at the end. The future is safe to
    /// drop.
    pub(crate) async fn read(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.async_io(Interest::READABLE, |_| self.read_now(buffer)).await
    }

    /// Like [`Self::read`] without waiting. It fails with `WouldBlock` if nothing has come.
    pub(crate) fn read_now(&self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        buffer.reserve(FIRST_CHUNK);
        let read =
            rustix::io::retry_on_intr(|| rustix::io::read(self, rustix::buffer::spare_capacity(buffer)));
        if buffer.len() == buffer.capacity() {
            buffer.reserve(CHUNK);
        }
        match read {
            // This is how a terminal, and a socket with unread input, say that the other side has gone.
            Err(Errno::IO | Errno::CONNRESET) => Ok(0),
            read => Ok(read?),
        }
    }

    /// Writes `bytes`, and takes from their start what is written, so that a caller who gives up
    /// knows how far it got.
    pub(crate) async fn write(&self, bytes: &mut &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let written =
                self.0.async_io(Interest::WRITABLE, |_| Ok(rustix::io::write(self, bytes)?)).await?;
            *bytes = &bytes[written..];
        }
        Ok(())
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_ref().as_fd()
    }
}

/// The number under which a program finds a descriptor that it inherits.
pub(crate) fn descriptor_number(descriptor: &Side) -> i32 {
    descriptor.as_raw_fd()
}
