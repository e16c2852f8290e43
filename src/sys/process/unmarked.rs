//! Stands in for marks where there are none, so that a process that has left its group is not found.

use rustix::process::Pid;

#[derive(Clone, Copy)]
pub(super) enum Mark {}

#[cfg_attr(not(feature = "terminal"), expect(dead_code, reason = "only a model's commands are marked"))]
impl Mark {
    pub(super) fn new() -> Option<Self> {
        None
    }

    pub(super) fn apply(self) {}

    pub(super) fn processes(self, _leader: Pid) -> Vec<Pid> {
        match self {}
    }

    pub(super) fn terminate_outside(self, _leader: Pid) {}

    pub(super) fn kill(self, _leader: Pid) {}
}
