//! What the floors above may ask about schemas, arguments and the providers' JSON.

#[cfg(any(fuzzing, test))]
pub(crate) use crate::engine::args::fuzz::{fuzz_arguments, fuzz_schema};
pub(crate) use crate::engine::args::{MAX_ARGUMENT_BYTES, StrictSchema, filled_form, repaired_arguments};
pub(crate) use crate::engine::schema::{
    JsonType, Narrowing, UnknownField, checked_formats, mended, narrowings, parameter_names, parameter_path,
    provider_notices, schema_error, schema_keywords, sorted_schema, subschemas,
};
pub(crate) use crate::engine::wire::mcp as mcp_result;
