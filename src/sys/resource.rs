//! What a session has to end when it closes.

/// Something outside the process that must not outlive its session.
pub(crate) trait SessionResource: Send + Sync {
    /// Ends it before returning: the host may exit as soon as the session has closed.
    fn end(&self);

    /// Asks it to end by itself.
    fn terminate(&self);

    fn is_alive(&self) -> bool;
}
