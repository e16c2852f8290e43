//! Sessions for anonymous clients, which cannot be told apart. Each call has a session to itself, so that it
//! neither waits for another client's call nor sees what one has left behind.

use std::sync::Mutex;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::client::{ClientState, open_session};
use crate::engine::ext::{CallResult, ServedCall};
use crate::sys::sync::lock;
use crate::{Error, Outcome, Ran, Session};

/// How many unused sessions are kept, since opening one costs more than a quick call.
const MAX_IDLE: usize = 128;

#[derive(Default)]
pub(super) struct SessionPool {
    idle: Mutex<IdleSessions>,
    closing: CancellationToken,
    in_use: TaskTracker,
}

#[derive(Default)]
struct IdleSessions {
    /// Counts the invalidations, so that a session from before the last one is not put back.
    generation: u64,
    sessions: Vec<Session>,
}

impl SessionPool {
    /// Keeps the present sessions from being used again, since the rack has changed.
    pub(super) fn invalidate(&self) {
        let mut idle = lock(&self.idle);
        idle.generation += 1;
        idle.sessions.clear();
    }

    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.invalidate();
        self.in_use.close();
        self.in_use.wait().await;
    }

    /// Gives a token for a call, which is also cancelled when the pool closes.
    pub(super) fn stop_token(&self) -> CancellationToken {
        self.closing.child_token()
    }
}

/// Runs `call` in an idle session of the client's pool, or a new one. The session is kept if the call has
/// left no trace in it.
pub(super) async fn run(client: &ClientState, call: &ServedCall, stop: &CancellationToken) -> CallResult {
    let pool = &client.pool;
    let _in_use = pool.in_use.token();
    let (generation, idle) = {
        let mut idle = lock(&pool.idle);
        (idle.generation, idle.sessions.pop())
    };
    let opened = match idle {
        Some(session) => Ok(session),
        None => Box::pin(open_session(&client.server, &client.options, &client.channels)).await,
    };
    let session = match opened.map_err(Error::internal) {
        Ok(session) => session,
        Err(error) => return CallResult::Done(Outcome::failed((*call.name).into(), Ran::No, error)),
    };
    let result = session.served_call(call, stop).await;
    // A failed call leaves a trace too: the session remembers it, to tell a model that repeats it.
    if matches!(&result, CallResult::Done(outcome) if outcome.is_ok()) && session.is_untouched() {
        let mut idle = lock(&pool.idle);
        if idle.generation == generation && idle.sessions.len() < MAX_IDLE {
            idle.sessions.push(session);
        }
    } else {
        session.close().await;
    }
    result
}
