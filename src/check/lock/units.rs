//! Times and rates, written in a lock file as they are in YAML.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Time(pub(super) Duration);

/// So many calls in so much time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Rate(usize, Duration);

impl Rate {
    /// Whether `other` lets more calls through, at once or in the long run.
    pub(super) fn is_below(&self, other: &Self) -> bool {
        let scaled = |calls: usize, time: Duration| time.as_nanos().saturating_mul(calls as u128);
        self.0 < other.0 || scaled(self.0, other.1) < scaled(other.0, self.1)
    }
}

impl From<Duration> for Time {
    fn from(time: Duration) -> Self {
        Self(time)
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.0
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        humantime::format_duration(time.0).to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = humantime::DurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        humantime::parse_duration(&text).map(Self)
    }
}

impl From<(usize, Duration)> for Rate {
    fn from((calls, period): (usize, Duration)) -> Self {
        Self(calls, period)
    }
}

impl From<Rate> for (usize, Duration) {
    fn from(Rate(calls, period): Rate) -> Self {
        (calls, period)
    }
}

impl From<Rate> for String {
    fn from(Rate(calls, period): Rate) -> Self {
        format!("{calls}/{}", humantime::format_duration(period))
    }
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let read = |(calls, period): (&str, &str)| {
            Some(Self(calls.parse().ok()?, humantime::parse_duration(period).ok()?))
        };
        text.split_once('/').and_then(read).ok_or("expected a rate, such as `10/1m`")
    }
}
