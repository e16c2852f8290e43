//! What the floors above may use of the engine, beside its public API.
