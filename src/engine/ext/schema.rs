//! What the floors above may ask about schemas, arguments and the providers' JSON.

#[cfg(any(fuzzing, test))]
pub(crate) use crate::engine::args::fuzz::{fuzz_arguments, fuzz_schema};
pub(crate) use crate::engine::args::{MAX_ARGUMENT_BYTES, StrictSchema, filled_form, repaired_arguments};
pub(crate) use crate::engine::result::schema::wraps_text;
pub(crate) use crate::engine::schema::{
    ALIASES, How, JsonType, Narrowing, ShapedParameter, SharedTypes, UnknownField, bare_schema,
    checked_formats, compile as compiled_schema, each_referred_type, mend_keywords, mended, narrowings,
    ordered_schema, parameter_names, parameter_path, provider_notices, referred_type, reshaped, schema_error,
    schema_keywords, sorted_schema, subschemas, ties_parameters, type_reference, with_types,
};
pub(crate) use crate::engine::wire::mcp as mcp_result;
