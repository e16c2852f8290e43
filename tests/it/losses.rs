//! The verdict on a command that could lose the only copy of some work.
