//! Configuration: YAML files, read with their positions and laid over each other.

pub(crate) mod declared;
mod diagnostic;
pub(crate) mod variables;

pub(crate) use self::diagnostic::Flaw;
pub use self::diagnostic::{Code, Diagnostic};
