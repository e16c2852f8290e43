//! What the engine keeps in the data folder: grants, long outputs, marks of resumed batches and records of trust.
//!
//! Several processes share that folder, so each store locks or creates its files atomically and caches nothing
//! that another process could outdate. Each format carries a version, and a newer one is refused untouched.

pub(crate) mod grants;
pub(in crate::engine) mod outputs;
pub(in crate::engine) mod resumed;
pub(crate) mod scope;
pub(in crate::engine) mod trust;
mod versioned;

pub use self::versioned::StoreError;
