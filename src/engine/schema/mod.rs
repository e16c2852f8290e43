//! The one reading of JSON Schema that the rest of the crate shares.
//!
//! A schema is read once into a [`Graph`](graph::Graph), which settles what each keyword means and where each
//! reference leads. The dialects (`lower`) and the templates (`parameters`) walk that graph. Checking
//! arguments and the lock's comparison (`compare`) need one plain description of a value at a time, so they
//! read the [`VariantTable`] that is expanded from the graph. Both structures link by index, so a recursive
//! or shared type is stored once. Keywords that neither structure holds are left to the `validator`, and
//! `violations` says where a value that it refuses goes wrong. A mounted tool's schema passes `foreign` first,
//! and a model is shown an `outline` of a generated tool's.

mod compare;
mod dialect;
mod digits;
mod foreign;
mod graph;
mod listed;
mod lower;
mod meet;
mod names;
mod outline;
mod parameters;
mod refs;
mod reshape;
mod shared;
#[cfg(test)]
mod tests;
mod types;
mod validator;
mod variants;
mod violations;
mod walk;

pub(crate) use self::compare::{How, Narrowing, bare_schema, narrowings, ordered_schema};
pub use self::dialect::{Dialect, ParseDialectError};
pub(in crate::engine) use self::digits::{NumberLimits, binding_digits, has_bound, is_bound};
pub(in crate::engine) use self::foreign::without_formats;
pub(crate) use self::foreign::{mend_keywords, mended};
pub(in crate::engine) use self::listed::same_letters;
pub(crate) use self::lower::provider_notices;
pub(in crate::engine) use self::lower::{Author, Provider, Written};
pub(super) use self::lower::{Lowered, lower_all, lower_output};
#[cfg(test)]
use self::lower::{lower, refusals};
pub(in crate::engine) use self::names::suits_anthropic as is_legal_parameter;
pub(in crate::engine) use self::outline::{NoSuchField, Outline, Outliner};
pub(crate) use self::parameters::{UnknownField, parameter_names, parameter_path};
pub(crate) use self::reshape::{ShapedParameter, ShapedParameters, reshaped, ties_parameters};
pub(crate) use self::shared::{SharedTypes, each_referred_type, referred_type, type_reference, with_types};
pub(in crate::engine) use self::shared::{by_name, with_shared_types};
pub(crate) use self::types::JsonType;
pub(super) use self::types::Types;
pub(crate) use self::validator::{checked_formats, compile, schema_error};
pub(crate) use self::variants::ALIASES;
pub(super) use self::variants::{ChoiceId, Coverage, Property, Variant, VariantTable};
pub(in crate::engine) use self::violations::{Violation, violations};
pub(crate) use self::walk::{schema_keywords, sorted_schema, subschemas};
