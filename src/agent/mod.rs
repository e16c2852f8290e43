//! A model loop over a [`Session`](crate::Session): it asks a [`Model`], runs the calls in its replies, and
//! can store the conversation as it goes. Start at `Agent::builder`.
//!
//! The loop names no tool, and runs every call through the session, so an agent has exactly the rights of its
//! session. A reply is stored before its calls run, so that no crash makes a call run twice. Scheduled jobs
//! and batches are this same loop, started by a clock or by a file.

pub use crate::engine::ext::Model;
pub use crate::model::{ModelError, Usage};

#[cfg(feature = "agent-cli")]
pub(crate) mod batch;
#[cfg(feature = "agent")]
mod builder;
#[cfg(feature = "agent")]
pub(crate) mod conversations;
#[cfg(feature = "cron")]
pub(crate) mod cron;
#[cfg(feature = "agent")]
mod file_lock;
#[cfg(feature = "agent")]
mod history;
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
    conversations::{Conversation, Conversations, Export, Message, MessageCall, Role},
    report::{AgentError, Ending, Run, Step},
    runner::Agent,
};
