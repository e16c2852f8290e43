//! Sessions for clients that cannot be told apart. Each call has one to itself, so that none waits
//! for a stranger's or sees what that left behind.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::guest::{Visit, open_session};
use crate::engine::ext::{CallResult, ServedCall};
use crate::sys::sync::lock;
use crate::{Error, Outcome, Ran, Session};

/// How many unused sessions are kept, since to open one costs more than a quick call.
const MAX_IDLE: usize = 128;

#[derive(Default)]
pub(super) struct Lender {
    /// How often they have been recalled, and those that are as good as new.
    idle: Mutex<(u64, Vec<Session>)>,
    closing: CancellationToken,
    lent: TaskTracker,
}

impl Lender {
    /// Lends none of the present sessions again, since the rack has changed.
    pub(super) fn recall(&self) {
        let mut idle = lock(&self.idle);
        *idle = (idle.0 + 1, Vec::new());
    }

    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.recall();
        self.lent.close();
        self.lent.wait().await;
    }

    /// A token that is also cancelled when this closes.
    pub(super) fn stopper(&self) -> CancellationToken {
        self.closing.child_token()
    }

    pub(super) async fn run(
        &self,
        visit: &Visit,
        served_call: &ServedCall,
        stop: &CancellationToken,
    ) -> CallResult {
        let _lent = self.lent.token();
        let (era, idle) = {
            let mut idle = lock(&self.idle);
            (idle.0, idle.1.pop())
        };
        let opened = match idle {
            Some(session) => Ok(session),
            None => Box::pin(open_session(&visit.server, &visit.terms, &visit.lines)).await,
        };
        let session = match opened {
            Ok(session) => session,
            Err(cause) => {
                return CallResult::Done(Outcome::failed(
                    (*served_call.name).into(),
                    Ran::No,
                    Error::internal(cause),
                ));
            }
        };
        let result = session.served_call(served_call, stop).await;
        // A session remembers a failure too, to tell a model that repeats it.
        if matches!(&result, CallResult::Done(outcome) if outcome.is_ok()) && session.is_untouched() {
            let mut idle = lock(&self.idle);
            if idle.0 == era && idle.1.len() < MAX_IDLE {
                idle.1.push(session);
            }
        } else {
            session.close().await;
        }
        result
    }
}
