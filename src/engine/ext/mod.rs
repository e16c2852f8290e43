//! What the floors above may use of the engine, beside its public API.
//!
//! Everything else in the engine is `pub(in crate::engine)`, so it can change with no look at its clients. Each
//! file here adds a few named methods to one public type, and this one lists the private types that they take
//! and give. Before you add to it, see whether the engine could do the job itself.

mod context;
pub(crate) mod inspect;
mod rack;
mod results;
mod schema;
mod session;
pub(crate) mod source;
mod testing;
mod watch;

pub(crate) use self::schema::*;
pub(crate) use self::testing::ServerAccess;
pub(crate) use self::watch::{Protected, Watch};
pub(crate) use super::catalog::models::address_variable;
pub(crate) use super::catalog::{Audience, Catalog, KnownNames};
#[allow(unreachable_pub, reason = "it is exported only in a build that has the client")]
pub use super::config::model::Model;
pub(crate) use super::config::model::key_variables;
pub(crate) use super::config::{
    ConfigFile, Folder, duration, editor_schema, start_of, text as text_file, untyped as yaml, variables,
};
pub(crate) use super::executor::{CallResult, ServedCall};
pub(crate) use super::store::outputs::delete_of as delete_outputs_of;
pub(crate) use super::store::{grants, scope};
pub(crate) use super::tool::{
    AccessPolicy, CallForm, CallId, Commands, Hints, Listener, Sandbox, Sink, Vars, secrets,
};
pub(crate) use super::wire::ending::ReplyEnding;
pub(crate) use super::wire::groups::{called_name, toolset_form};
