//! How a tool's policy is written to the lock.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::LockedPolicy;
use crate::engine::tool::Options;

/// The policy of a tool whose record says nothing. It belongs to the lock's format, so it must stay as it is even
/// if a default changes.
pub(super) fn unwritten() -> LockedPolicy {
    LockedPolicy {
        enabled: true,
        repair: true,
        timeout: Duration::from_secs(180).into(),
        max_output: 50_000,
        max_wait: Duration::from_secs(60).into(),
        ..LockedPolicy::default()
    }
}

pub(in crate::engine) fn write<S: Serializer>(
    policy: &LockedPolicy,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    static UNWRITTEN: LazyLock<Value> = LazyLock::new(|| json!(unwritten()));
    differing(json!(policy), &UNWRITTEN).serialize(serializer)
}

pub(in crate::engine) fn write_options<S: Serializer>(
    options: &Options,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    differing(json!(options), &json!(Options::default())).serialize(serializer)
}

/// Gives the fields of `all` that are not as in `usual`.
fn differing(all: Value, usual: &Value) -> Map<String, Value> {
    let Value::Object(mut fields) = all else { return Map::new() };
    fields.retain(|key, value| *value != usual[key]);
    fields
}
