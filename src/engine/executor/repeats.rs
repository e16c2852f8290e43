//! Notices a model that repeats a failing call.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::tool::{Outcome, Status};
use crate::sys::sync::lock;

/// How many different failing calls are remembered.
const MAX_REMEMBERED: usize = 1024;

/// How often each call has failed in the same way, since it last did anything else.
#[derive(Default)]
pub(super) struct Repeats {
    /// Maps the hash of a call to the hash of its failure and a count.
    failures: Mutex<HashMap<u64, (u64, u32)>>,
    has_any: AtomicBool,
}

impl Repeats {
    #[inline]
    pub(super) fn note(&self, arguments: &str, outcome: &mut Outcome) {
        if !outcome.is_ok() || self.has_any.load(Ordering::Relaxed) {
            self.count(arguments, outcome);
        }
    }

    fn count(&self, arguments: &str, outcome: &mut Outcome) {
        let mut failures = lock(&self.failures);
        let hasher = failures.hasher().clone();
        let call = hasher.hash_one((outcome.tool(), arguments.split_whitespace().collect::<String>()));
        match outcome.error().filter(|_| !matches!(outcome.status(), Status::Cancelled | Status::Pending)) {
            None => drop(failures.remove(&call)),
            Some(error) => {
                if failures.len() >= MAX_REMEMBERED && !failures.contains_key(&call) {
                    failures.clear();
                }
                // A command that exits with the same code and prints something else has moved on.
                let failure = hasher.hash_one((
                    error.message(),
                    outcome.cut.as_ref().map_or(Err(outcome.content()), |cut| Ok(cut.total)),
                ));
                let (last, count) = failures.entry(call).or_insert((failure, 0));
                *count = if *last == failure { *count + 1 } else { 1 };
                *last = failure;
                outcome.repeats = *count;
            }
        }
        self.has_any.store(!failures.is_empty(), Ordering::Relaxed);
    }
}
