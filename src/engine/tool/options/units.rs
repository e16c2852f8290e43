//! Times and rates, which YAML and the lock file write in the same way.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A duration that is stored as text with a unit, such as `1m 30s`.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Time(pub(crate) Duration);

/// So many calls in so much time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(in crate::engine) struct Rate {
    pub(in crate::engine) calls: usize,
    pub(in crate::engine) period: Duration,
}

impl Rate {
    /// Reads `5/2s`, or `10/min`, where a bare unit stands for one of it.
    pub(in crate::engine) fn parse(text: &str) -> Option<Self> {
        let (calls, period) = text.split_once('/')?;
        let time =
            humantime::parse_duration(period).or_else(|_| humantime::parse_duration(&format!("1{period}")));
        Some(Self { calls: calls.trim().parse().ok()?, period: time.ok()? })
    }

    /// Whether `other` lets more calls through, at once or in the long run.
    pub(in crate::engine) fn is_below(&self, other: &Self) -> bool {
        let scaled = |calls: usize, time: Duration| time.as_nanos().saturating_mul(calls as u128);
        self.calls < other.calls || scaled(self.calls, other.period) < scaled(other.calls, self.period)
    }
}

impl From<Duration> for Time {
    fn from(time: Duration) -> Self {
        Self(time)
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

impl From<Rate> for String {
    fn from(Rate { calls, period }: Rate) -> Self {
        format!("{calls}/{}", humantime::format_duration(period))
    }
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected a rate, such as `10/1m`")
    }
}
