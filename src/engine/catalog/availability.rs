//! Whether a tool is offered, and why not.

use std::sync::Arc;

use serde::Serialize;
use serde::ser::SerializeMap;

use super::Entry;

/// Whether a session is offered one tool, and why not. It serializes to an entry of `toolrack list --json`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Availability {
    pub(super) name: Arc<str>,
    pub(super) toolset: Arc<str>,
    pub(super) description: Arc<str>,
    /// Every reason, the most decisive first.
    pub(super) obstacles: Vec<Obstacle>,
    pub(super) is_deferred: bool,
}

/// The sort of reason for which a tool is not offered. In JSON it is written in `snake_case`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Withheld {
    /// A `#[cfg]` left it out of this build.
    NotCompiled,
    /// It, or a toolset that holds it, is disabled.
    Disabled,
    /// None of the session's toolsets holds it.
    NotSelected,
    /// It is chosen, but a server keeps it from this client.
    NotServed,
    /// Its approval is `deny`.
    Denied,
    /// A variable that it requires is unset or blank.
    MissingVariable,
    /// A program that it requires is not installed.
    MissingProgram,
    /// Its own `check` failed, or its settings do not fit.
    CheckFailed,
    /// Its mounted server has not been started.
    NotStarted,
    /// Its mounted server cannot be reached, hangs or has died.
    ServerDown,
    /// It is mounted, and is not what the lock file records.
    LockMismatch,
    /// It is mounted or is an operation of an API, and its definition cannot be used; or its server lacks a tool that
    /// is named.
    Unusable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) struct Obstacle {
    pub(in crate::engine) kind: Withheld,
    pub(in crate::engine) reason: String,
}

impl Obstacle {
    pub(super) fn new(kind: Withheld, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into() }
    }
}

impl Withheld {
    /// Whether the tool was wanted, and lacks only something that the machine could supply.
    pub(super) fn is_lack(self) -> bool {
        matches!(self, Self::MissingVariable | Self::MissingProgram | Self::CheckFailed)
    }
}

impl Availability {
    pub(super) fn of(entry: &Entry, obstacles: Vec<Obstacle>) -> Self {
        Self {
            name: Arc::clone(&entry.tool.name),
            toolset: Arc::clone(&entry.policy.toolset),
            description: Arc::clone(&entry.policy.description),
            obstacles,
            is_deferred: false,
        }
    }

    /// The tool's name; or `SERVER__*`, for a mounted server whose tools are not known.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its home toolset.
    pub fn toolset(&self) -> &str {
        &self.toolset
    }

    /// Its description; empty if it is not compiled in.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether a model is offered it, and can call it.
    pub fn is_offered(&self) -> bool {
        self.obstacles.is_empty()
    }

    /// Whether it is offered through a search, rather than in the definitions.
    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    /// The deciding sort of reason for which it is not offered.
    pub fn withheld(&self) -> Option<Withheld> {
        self.obstacles.first().map(|obstacle| obstacle.kind)
    }

    /// All that keeps it from being offered, in words.
    pub fn reason(&self) -> Option<String> {
        let reasons: Vec<_> = self.obstacles.iter().map(|obstacle| obstacle.reason.as_str()).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}

impl Serialize for Availability {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", self.name())?;
        map.serialize_entry("toolset", self.toolset())?;
        map.serialize_entry("offered", &self.is_offered())?;
        map.serialize_entry("reason", &self.reason())?;
        map.serialize_entry("withheld", &self.withheld())?;
        map.serialize_entry("deferred", &self.is_deferred)?;
        map.serialize_entry("description", self.description())?;
        map.end()
    }
}
