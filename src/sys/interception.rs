//! Lets a test answer or record the HTTP requests of one task.
//!
//! The HTTP client asks the task's [`Interceptor`] before it sends anything, so all that builds a request, repeats it
//! or follows a redirect runs as it always does. The types are plain data, since tests are read in every build.
#![cfg_attr(not(feature = "http"), allow(dead_code, reason = "only the HTTP client makes a request"))]

use std::sync::Arc;

tokio::task_local! {
    static CURRENT: Option<Arc<dyn Interceptor>>;
}

/// A request as it would be sent.
#[derive(Clone)]
pub(crate) struct PlainRequest {
    pub(crate) method: String,
    /// The scheme, the host and the port.
    pub(crate) origin: String,
    /// This is percent-encoded, while the query is decoded.
    pub(crate) path: String,
    pub(crate) query: Vec<(String, String)>,
    /// The names are in lower case.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

/// A whole reply, whose body is not compressed.
pub(crate) struct PlainReply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

/// What becomes of a request.
pub(crate) enum Interception {
    Answer(PlainReply),
    /// The request fails, and is not tried again.
    Refuse,
    /// The request is sent, and at most this many bytes of its reply are read and [recorded](Interceptor::record).
    Record {
        limit: usize,
    },
}

pub(crate) trait Interceptor: Send + Sync {
    fn intercept(&self, request: &PlainRequest) -> Interception;

    /// Takes the reply to a request that was sent, or why there is none.
    fn record(&self, _request: PlainRequest, _reply: Result<PlainReply, String>) {}

    /// Hears of a credential that no variable holds, such as a token, before a request has it.
    fn note_secret(&self, _secret: &str) {}

    /// Hears of a header of the reply that the tool goes by.
    fn note_header(&self, _name: &str) {}

    /// Whether requests reach real servers, which are owed a wait before a retry.
    fn reaches_servers(&self) -> bool;
}

/// Has `interceptor` see the requests that `work` makes.
pub(crate) fn within<F: Future>(
    interceptor: Option<Arc<dyn Interceptor>>,
    work: F,
) -> impl Future<Output = F::Output> {
    CURRENT.scope(interceptor, work)
}

/// Keeps this task's interceptor for `work`, which is to be a task of its own.
pub(crate) fn inherited<F: Future>(work: F) -> impl Future<Output = F::Output> {
    within(current(), work)
}

pub(crate) fn current() -> Option<Arc<dyn Interceptor>> {
    CURRENT.try_with(Clone::clone).ok().flatten()
}
