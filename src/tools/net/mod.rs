//! Reaches URLs that a model has chosen.
//!
//! Such a URL must not lead to this machine or a private network, nor carry a secret. One [`Guard`] decides
//! that for our own requests (`fetch`) and, through a proxy, for the browser's (`socks`). It judges the
//! addresses that are connected to and not only the names, since a name can lead anywhere.

mod address;
#[cfg(any(feature = "media", feature = "web"))]
pub(crate) mod fetch;
mod guard;
#[cfg(feature = "browser")]
pub(crate) mod socks;

pub(crate) use self::guard::{Guard, Refusal, Route, resolve_public};
