//! Small helpers for locks and futures.

/// A future behind one indirect call.
pub(crate) type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Locks `mutex` even if a holder panicked: a handler's panic must not break later calls, and no
/// value kept under these locks is ever half updated.
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
