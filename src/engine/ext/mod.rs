//! What the floors above may use of the engine, beside its public API.

mod schema;

pub(crate) use self::schema::*;
