//! What the engine keeps in the data folder.

pub(crate) mod grants;
pub(crate) mod outputs;
pub(crate) mod resumed;
pub(crate) mod scope;
pub(crate) mod trust;
mod versioned;

pub use self::versioned::StoreError;
