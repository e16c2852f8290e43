//! What a server needs of a session, beyond what any host does.

use tokio_util::sync::CancellationToken;

use super::{Inner, Session};
use crate::engine::executor::{CallResult, ServedCall};
use crate::engine::tool::SessionState;

impl Session {
    pub(crate) fn session_state(&self) -> &SessionState {
        &self.inner.session_state
    }

    /// Runs one call, until it ends or `stop` does.
    pub(crate) async fn served_call(&self, served_call: &ServedCall, stop: &CancellationToken) -> CallResult {
        let Inner { views, executor, session_state, .. } = &*self.inner;
        let (later, cancel) = (views.later(), session_state.cancellation().child_token());
        let mut running = std::pin::pin!(executor.served_call(
            later.as_ref().unwrap_or(&views.first),
            served_call,
            &cancel
        ));
        tokio::select! {
            biased;
            () = stop.cancelled() => cancel.cancel(),
            result = &mut running => return result,
        }
        running.await
    }
}
