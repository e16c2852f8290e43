//! A model loop over a [`Session`](crate::Session).

pub use crate::store::conversations::{Conversation, Conversations, Export, Message, MessageCall, Role};
pub use crate::tool::Usage;
