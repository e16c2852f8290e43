//! The network, for a URL that a model has chosen.

mod address;
#[cfg(any(feature = "media", feature = "web"))]
pub(crate) mod fetch;
mod guard;
#[cfg(feature = "browser")]
pub(crate) mod socks;

pub(crate) use self::guard::{Guard, Refusal, Route, resolve_public};
