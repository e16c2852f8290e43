//! What a server needs of a session, beyond what any host does.

use tokio_util::sync::CancellationToken;

use super::{Inner, Session};
use crate::engine::executor::{Errand, Landing};
use crate::engine::tool::Environment;

impl Session {
    pub(crate) fn environment(&self) -> &Environment {
        &self.inner.environment
    }

    /// Runs one call, until it ends or `stop` does.
    pub(crate) async fn errand(&self, errand: &Errand, stop: &CancellationToken) -> Landing {
        let Inner { views, executor, environment, .. } = &*self.inner;
        let (later, cancel) = (views.later(), environment.cancellation().child_token());
        let mut running =
            std::pin::pin!(executor.errand(later.as_ref().unwrap_or(&views.first), errand, &cancel));
        tokio::select! {
            biased;
            () = stop.cancelled() => cancel.cancel(),
            landing = &mut running => return landing,
        }
        running.await
    }
}
