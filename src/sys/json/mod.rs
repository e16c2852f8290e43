//! JSON as text, where serde_json alone is not enough.

pub(crate) mod pointer;
pub(crate) mod scan;
