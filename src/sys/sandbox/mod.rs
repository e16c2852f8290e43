//! Has the kernel confine a program, and all that it starts.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod system;

pub(crate) use self::system::{Sandbox, network_flaw, write_support};

/// How far this system can confine writes. Each reason is worded to stand alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Support {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    Full,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a sandbox"))]
    Partial(&'static str),
    None(&'static str),
}
