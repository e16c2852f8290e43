//! What a session has to end when it closes.

/// Something outside the process that must not outlive its session.
///
/// The defaults suit a resource that has nothing to wait for, such as a folder.
pub(crate) trait SessionResource: Send + Sync {
    /// Ends the resource before returning, since the host may exit as soon as the session has closed.
    fn end(&self);

    /// Asks the resource to end by itself.
    fn terminate(&self) {}

    /// Whether a closing session should still wait for the resource.
    fn is_alive(&self) -> bool {
        false
    }
}

/// The call that a program is started for.
pub(crate) trait Owner: Sync {
    /// Arranges for `resource` to be ended when the call's session closes, or now if it has closed.
    fn end_with_session(&self, resource: &std::sync::Arc<impl SessionResource + 'static>);

    fn is_cancelled(&self) -> bool;

    fn cancelled(&self) -> impl Future<Output = ()> + Send;
}
