//! What the cases share: the means to compare two sides, and the tools that they call.

pub mod add;
pub mod compare;
pub mod meter;
pub mod names;
pub mod programs;
pub mod side;
