//! Makes pages take turns, so that their memory is bounded however many calls there are. The counts are the
//! process's and not a rack's, because the memory is.

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::tools::net::fetch::Room;

/// The pages that are on their way, from the request until they are cut to size.
static PAGES: Semaphore = Semaphore::const_new(64);

/// Those of them that hold more than `LARGE_BYTES`.
static LARGE_PAGES: Semaphore = Semaphore::const_new(3);
const LARGE_BYTES: usize = 512 << 10;

// Small pages have a queue of their own, so that no PDF holds them up.
static SMALL_CONVERSIONS: Semaphore = Semaphore::const_new(1);
static OTHER_CONVERSIONS: Semaphore = Semaphore::const_new(1);

/// A page's right to hold memory.
pub(super) struct Turn {
    _page: SemaphorePermit<'static>,
    large: Option<SemaphorePermit<'static>>,
    /// Whether other pages have kept this one waiting since it was requested.
    pub(super) has_waited: bool,
}

impl Turn {
    pub(super) async fn take() -> Self {
        Self { _page: acquire(&PAGES).await, large: None, has_waited: false }
    }

    pub(super) fn is_large(&self) -> bool {
        self.large.is_some()
    }

    /// Waits until the page may be converted, which it may for as long as the result is kept.
    pub(super) async fn convert(&mut self, is_small: bool) -> SemaphorePermit<'static> {
        self.queue(if is_small { &SMALL_CONVERSIONS } else { &OTHER_CONVERSIONS }).await
    }

    async fn queue(&mut self, semaphore: &'static Semaphore) -> SemaphorePermit<'static> {
        self.has_waited |= semaphore.available_permits() == 0;
        acquire(semaphore).await
    }
}

impl Room for Turn {
    async fn reserve(&mut self, bytes: usize) {
        if bytes > LARGE_BYTES && !self.is_large() {
            self.large = Some(self.queue(&LARGE_PAGES).await);
        }
    }
}

async fn acquire(semaphore: &'static Semaphore) -> SemaphorePermit<'static> {
    semaphore.acquire().await.expect("the semaphore is never closed")
}
