//! What is kept in the data folder.

pub(crate) mod trust;
