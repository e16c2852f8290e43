//! How a tool's policy is written to the lock.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::LockedPolicy;
use crate::engine::tool::Options;

/// The keys that the first release wrote, in its order. This list never grows.
const ALWAYS_WRITTEN: &[&str] = &[
    "enabled",
    "approval",
    "assess",
    "read_only",
    "parallel",
    "unknown_arguments",
    "timeout",
    "max_output",
    "max_concurrency",
    "rate_limit",
    "max_wait",
    "finish_on_cancel",
    "defer",
    "untrusted",
    "stateful",
];

/// A switch that is on where a lock does not have it.
#[derive(PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct OnUnlessSaid(pub(super) bool);

impl Default for OnUnlessSaid {
    fn default() -> Self {
        Self(true)
    }
}

impl From<bool> for OnUnlessSaid {
    fn from(is_on: bool) -> Self {
        Self(is_on)
    }
}

/// Writes a later key only where it is used, so that a new key changes no lock that has no use for it.
pub(in crate::engine) fn write<S: Serializer>(
    policy: &LockedPolicy,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    fields(policy, ALWAYS_WRITTEN).serialize(serializer)
}

pub(in crate::engine) fn write_options<S: Serializer>(
    options: &Options,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    fields(options, &[]).serialize(serializer)
}

/// Gives the `first` fields of a struct, and then those others that differ from its default.
fn fields<T: Default + Serialize>(all: &T, first: &[&str]) -> Map<String, Value> {
    let values = json!(all);
    let unset = json!(T::default());
    let keys = values.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let used = keys.filter(|key| values[key] != unset[key]);
    first.iter().copied().chain(used).map(|key| (key.to_owned(), values[key].clone())).collect()
}
