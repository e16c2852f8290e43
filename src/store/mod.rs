//! What is kept in the data folder.

#[cfg(feature = "agent")]
pub(crate) mod conversations;
pub(crate) mod grants;
#[cfg(feature = "agent")]
mod hold;
#[cfg(feature = "cron")]
pub(crate) mod jobs;
pub(crate) mod outputs;
pub(crate) mod resumed;
pub(crate) mod scope;
#[cfg(feature = "agent")]
mod sqlite;
pub(crate) mod trust;
mod versioned;

pub use self::versioned::StoreError;
