//! The model loop and its client.

#[allow(dead_code, reason = "it has more ways to reply than any one set of features tests")]
pub(crate) mod mock;
