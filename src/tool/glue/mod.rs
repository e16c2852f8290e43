//! What the macros' output calls. None of it is stable: the two crates are released in step.
//!
//! As much as possible lives here rather than in the expansion, where every tool would pay for it
//! at each rebuild.

mod fields;
mod parameter;
mod returns;
mod run;
pub(crate) mod signature;
mod spec;

pub use fields::{Fill, Slot, decode};
pub use parameter::{Lend, Parameter};
pub use returns::{AsJson, AsText, HasSchema, IsResult, NoSchema, NotResult, Peek, TextSchema};
pub use run::{Fit, Size, blocking, is_large};
pub use spec::{Access, Embedded, Failure, Generated, Input, LeftOut, Param, Role, SettingsType, Spec};
