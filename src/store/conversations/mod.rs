//! Conversations, kept in SQLite as they go.

mod message;

pub use self::message::{Message, MessageCall, Role};
