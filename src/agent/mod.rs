//! A model loop over a [`Session`](crate::Session): it asks a [`Model`], runs the calls in its replies,
//! and can store the conversation as it goes. Start at `Agent::builder`.

pub use crate::engine::ext::Model;
pub use crate::model::ModelError;
pub use crate::model::Usage;

#[cfg(feature = "agent")]
mod builder;
#[cfg(feature = "agent")]
pub(crate) mod conversations;
#[cfg(feature = "cron")]
pub(crate) mod cron;
#[cfg(feature = "agent")]
mod history;
#[cfg(feature = "agent")]
#[path = "file_lock.rs"]
mod hold;
#[cfg(feature = "agent")]
mod meter;
#[cfg(feature = "agent")]
mod report;
#[cfg(feature = "agent")]
mod runner;
#[cfg(feature = "agent")]
mod sqlite;
#[cfg(feature = "agent")]
mod summary;

#[cfg(feature = "agent")]
pub(crate) use self::builder::current_conversation;
#[cfg(feature = "agent")]
pub use self::{
    builder::AgentBuilder,
    report::{AgentError, Ending, Run, Step},
    runner::Agent,
};
#[cfg(feature = "agent")]
pub use crate::agent::conversations::{Conversation, Conversations, Export, Message, MessageCall, Role};
