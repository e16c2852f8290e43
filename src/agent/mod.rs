//! A model loop over a [`Session`](crate::Session).

#[cfg_attr(not(feature = "agent"), allow(dead_code, reason = "the tools use only a part of the client"))]
pub(crate) mod model;

pub use self::model::ModelError;
pub use crate::config::llm::Model;
#[cfg(feature = "agent")]
pub use crate::store::conversations::{Conversation, Conversations, Export, Message, MessageCall, Role};
pub use crate::tool::Usage;
