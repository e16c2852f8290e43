//! JSON as text, for where parsing it into a `Value` would lose digits or refuse the whole.
//!
//! Nothing here knows about tools, so the engine, the sources and the model client can all share it.

pub(crate) mod array;
pub(crate) mod filter;
pub(crate) mod named;
pub(crate) mod number;
#[cfg_attr(not(feature = "model"), allow(dead_code, reason = "only the model client changes an object"))]
pub(crate) mod object;
pub(crate) mod paths;
pub(crate) mod pointer;
pub(crate) mod reader;
pub(crate) mod scan;
pub(crate) mod verbatim;
