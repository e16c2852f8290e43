//! Decides whether to try again, and how long to wait first.

use std::time::{Duration, SystemTime};

use reqwest::header::RETRY_AFTER;
use reqwest::{Method, Response, StatusCode};

use super::{SendError, header};
use crate::sys::ids::random;
use crate::sys::interception;

/// How often an attempt is repeated, and how patiently.
#[derive(Clone, Copy)]
pub(crate) struct Retries {
    pub(crate) count: u8,
    /// This doubles each time, up to `longest_wait`, unless the server names a wait.
    pub(crate) first_wait: Duration,
    pub(crate) longest_wait: Duration,
    /// A server that asks for a longer wait than this gets no retry.
    pub(crate) longest_asked_wait: Duration,
}

/// What an attempt says about the next one.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Retry {
    /// The attempt succeeded, would fail again, or must not happen twice.
    Never,
    /// The attempt may succeed later. This holds the wait that the server asks for, if any.
    After(Option<Duration>),
}

impl Retries {
    /// Returns the result of the last attempt. `on_retry` gets each earlier one, with the wait that follows it.
    pub(crate) async fn run<T, F: Future<Output = (T, Retry)>>(
        self,
        mut attempt: impl FnMut() -> F,
        mut on_retry: impl FnMut(T, Duration),
    ) -> T {
        for retried in 0..self.count {
            let (result, retry) = attempt().await;
            let wait = match retry {
                Retry::After(None) => self.backoff(retried),
                Retry::After(Some(asked)) if asked <= self.longest_asked_wait => asked,
                Retry::After(Some(_)) | Retry::Never => return result,
            };
            on_retry(result, wait);
            if interception::current().is_none_or(|interceptor| interceptor.reaches_servers()) {
                tokio::time::sleep(wait).await;
            }
        }
        attempt().await.0
    }

    /// The wait is up to a quarter shorter by chance, so that calls which failed together come back apart.
    fn backoff(self, retried: u8) -> Duration {
        let full =
            self.first_wait.saturating_mul(2_u32.saturating_pow(retried.into())).min(self.longest_wait);
        let chance = (random() % 256) as u32;
        full - full * chance / 1024
    }
}

impl SendError {
    /// Says whether a request that is safe to repeat may get through later.
    pub(crate) fn retry(&self) -> Retry {
        match self {
            Self::Unreachable(_) | Self::Broken(_) => Retry::After(None),
            Self::Setup(_) | Self::Redirect(_) => Retry::Never,
        }
    }
}

/// Whether a request with `method` that got `status` may succeed later, and would do no harm if sent again.
pub(crate) fn is_transient(method: &Method, status: StatusCode) -> bool {
    match status.as_u16() {
        429 => true,
        408 | 502..=504 => method.is_idempotent(),
        // A 500 often comes from the middle of the work, so a write may be half done.
        500 => method.is_safe(),
        _ => false,
    }
}

/// Returns how long the server asks to be left alone.
pub(crate) fn retry_after(response: &Response) -> Option<Duration> {
    let wait = |text: &str, per_second: f64| {
        let number = text.parse::<f64>().ok().filter(|number| *number >= 0.0)?;
        Some(Duration::try_from_secs_f64(number / per_second).unwrap_or(Duration::MAX))
    };
    let text = header(response, RETRY_AFTER);
    let until_date =
        || Some(httpdate::parse_http_date(&text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    wait(&header(response, "retry-after-ms"), 1000.0).or_else(|| wait(&text, 1.0)).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_its_limit_and_varies_by_a_quarter() {
        let seconds = Duration::from_secs;
        let retries = Retries {
            count: 9,
            first_wait: seconds(4),
            longest_wait: seconds(12),
            longest_asked_wait: seconds(0),
        };
        for (retried, full) in [(0, 4), (1, 8), (2, 12), (u8::MAX, 12)] {
            let waits: Vec<_> = (0..50).map(|_| retries.backoff(retried)).collect();
            let allowed = seconds(full) * 3 / 4..=seconds(full);
            assert!(waits.iter().all(|wait| allowed.contains(wait)), "{waits:?}");
            assert!(waits.iter().any(|wait| *wait != waits[0]));
        }
    }
}
