//! What is kept in the data folder.

pub(crate) mod grants;
pub(crate) mod outputs;
pub(crate) mod resumed;
#[cfg(feature = "cli")]
pub(crate) mod trust;
mod versioned;

pub use self::versioned::StoreError;
