//! What a session has to end when it closes.

/// Something outside the process that must not outlive its session.
pub(crate) trait SessionResource: Send + Sync {
    /// Ends it before returning: the host may exit as soon as the session has closed.
    fn end(&self);

    /// Asks it to end by itself.
    fn terminate(&self);

    fn is_alive(&self) -> bool;
}

/// The call that a program is started for.
pub(crate) trait Owner: Sync {
    /// Has `resource` ended when the call's session closes, or now if it has closed.
    fn end_with_session(&self, resource: &std::sync::Arc<impl SessionResource + 'static>);

    fn is_cancelled(&self) -> bool;

    fn cancelled(&self) -> impl Future<Output = ()> + Send;
}
