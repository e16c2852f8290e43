//! What the macros' output calls. None of it is stable: the two crates are released in step.
//!
//! As much as possible lives here rather than in the expansion, where every tool would pay for it
//! at each rebuild.

mod aliases;
mod fields;
mod finite;
mod parameter;
pub(in crate::engine) mod probe;
mod returns;
mod run;
pub(in crate::engine) mod signature;
mod spec;

pub(in crate::engine) use self::finite::refuse_non_finite;
pub use super::guard_inputs::looking_up;
pub use fields::{Slot, decode};
pub use parameter::{Lend, Parameter};
pub use probe::{Found, Probe, Step};
pub use returns::{Peek, select};
pub use run::{Fit, Size, blocking, is_large};
pub(in crate::engine) use spec::home_of;
pub use spec::{
    Access, Embedded, Failure, Generated, Handled, Input, LeftOut, Param, Role, SettingsType, Spec, no_schema,
};
