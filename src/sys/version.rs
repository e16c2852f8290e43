//! The version in a value that a host stores for us.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A field that is written as `N`, and refuses to be read from a later number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version<const N: u32>;

impl<const N: u32> Serialize for Version<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Version<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            later if later > N => {
                Err(D::Error::custom(format!("it is in format {later}, from a newer toolrack: upgrade")))
            }
            _ => Ok(Self),
        }
    }
}
