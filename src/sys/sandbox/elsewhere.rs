//! A system on which nothing is confined, and asking for it fails.

use std::io;
use std::path::PathBuf;

use super::Support;

const WHY: &str = "there is a sandbox on Linux only";

pub(crate) fn write_support() -> Support {
    Support::None(WHY)
}

pub(crate) fn network_flaw() -> Option<&'static str> {
    Some(WHY)
}

pub(crate) struct Sandbox;

impl Sandbox {
    pub(crate) fn new(writable: Option<&[PathBuf]>, is_offline: bool) -> io::Result<Self> {
        if writable.is_some() || is_offline { Err(io::Error::other(WHY)) } else { Ok(Self) }
    }

    pub(crate) fn enter(&self) -> io::Result<()> {
        Ok(())
    }
}
