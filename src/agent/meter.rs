//! Counts tokens for a session, so that an agent's limit holds for the agents that its tools run too.

use std::sync::Mutex;

use super::Usage;
use crate::Session;
use crate::sys::sync::lock;

type Meter = Mutex<TokenCount>;

#[derive(Default)]
struct TokenCount {
    spent: Usage,
    /// The total at which the run under way has to end.
    ceiling: Option<u64>,
}

fn meters(session: &Session) -> impl Iterator<Item = std::sync::Arc<Meter>> {
    std::iter::successors(Some(session), |session| session.parent()).map(Session::shared)
}

/// Adds to the count of `session`, and to the counts of its parents.
pub(super) fn charge(session: &Session, usage: Usage) {
    for meter in meters(session) {
        lock(&meter).spent += usage;
    }
}

/// All that has been charged to `session`.
pub(super) fn spent(session: &Session) -> Usage {
    lock(&session.shared::<Meter>()).spent
}

/// What has been charged to `session` since its count stood at `mark`.
pub(super) fn since(session: &Session, mark: Usage) -> Usage {
    let now = spent(session);
    Usage {
        input_tokens: now.input_tokens - mark.input_tokens,
        output_tokens: now.output_tokens - mark.output_tokens,
    }
}

/// Lets `session` spend `tokens` more, or any number if that is `None`.
pub(super) fn allow(session: &Session, tokens: Option<u64>) {
    let meter = session.shared::<Meter>();
    let mut count = lock(&meter);
    count.ceiling = tokens.map(|tokens| count.spent.total().saturating_add(tokens));
}

/// Whether `session`, or one of its parents, has spent what it may.
pub(super) fn is_exhausted(session: &Session) -> bool {
    meters(session).any(|meter| {
        let count = lock(&meter);
        count.ceiling.is_some_and(|ceiling| count.spent.total() >= ceiling)
    })
}
