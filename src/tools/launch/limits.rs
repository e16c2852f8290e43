//! The limits on what a tool's commands may take of the machine.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::sys::disk::{MIB, Space};
use crate::sys::process::usage::total_memory;

/// What the running commands of one tool and session may use together.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Limits {
    /// MiB of memory. Left out, it is three quarters of the machine's.
    #[schemars(range(min = 1))]
    memory_mib: Option<u64>,
    /// Processes and threads.
    #[schemars(range(min = 1))]
    pub(super) processes: u64,
    /// MiB that a disk has to keep free. Left out, it is 1,024, or a twentieth of a smaller disk.
    free_disk_mib: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mib: None, processes: 10_000, free_disk_mib: None }
    }
}

impl Limits {
    /// The most bytes of memory.
    pub(super) fn memory(&self) -> u64 {
        static DEFAULT: LazyLock<u64> = LazyLock::new(|| total_memory() / 4 * 3);
        self.memory_mib.map_or_else(|| *DEFAULT, |mib| mib.saturating_mul(MIB))
    }

    /// The bytes that have to stay free on `disk`.
    pub(super) fn reserve(&self, disk: &Space) -> u64 {
        self.free_disk_mib.map_or((disk.total / 20).min(1024 * MIB), |mib| mib.saturating_mul(MIB))
    }
}
