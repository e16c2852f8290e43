//! Has the kernel confine a program, and all that it starts.
//!
//! A [`Layout`] says what a command may do with each part of the file system. One session's [`Confiner`] turns
//! it into a [`Sandbox`], which starts programs. On Linux that takes Landlock, and where the system allows them
//! mount and pid namespaces too. Landlock alone can only grant whole folders, so it cannot protect a file inside
//! a writable one: [`Confiner::has_namespaces`] tells the caller which of the two it has.

mod layout;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

use std::io;

pub(crate) use self::layout::{Access, Layout};
pub(crate) use self::system::{Child, Confiner, Sandbox, network_obstacle, write_support};

/// How far this system can confine writes. Each reason is worded to stand alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Support {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    Full,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    Partial(&'static str),
    None(&'static str),
}

/// Runs in a new process before it is confined. It may only make system calls, since that process has a copy
/// or a share of this one's memory, with whatever locks other threads hold.
type Prepare = Box<dyn Fn() -> io::Result<()> + Send + Sync>;
