//! The engine compares schemas for the lock.

pub(super) use crate::engine::ext::{Narrowing, narrowings, sorted_schema as sorted};
