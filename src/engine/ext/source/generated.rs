//! Tools that a source makes from someone else's description of them, such as the operations of an API.
//!
//! One entry may give thousands, whose schemas share most of their types. So a schema is asked for only when it is
//! needed, and holds no type but names each one. The engine puts the two together for a call, shows a model an
//! outline of them, and has each type in the lock once.

use std::sync::Arc;

use serde_json::Value;

use super::{Handled, Loading};
use crate::engine::schema::SharedTypes;
use crate::engine::tool::Origin;
use crate::sys::sync::BoxFuture;
use crate::{Context, Tool};

/// One tool whose schema is made on demand.
pub(crate) trait Generated: Send + Sync {
    /// Returns the schema of the arguments, or why the tool cannot be used. Each `$ref` in it is that of a
    /// [shared type](crate::engine::ext::type_reference), and every keyword is well-formed.
    fn schema(&self) -> Result<&Arc<Value>, &str>;

    /// Returns the shared types that `part` of the schema refers to, at first hand or through others.
    fn types(&self, part: &Value) -> SharedTypes;

    /// Lists the parameters that are called `name`, in any letter case, where the tool is described. Of two with one
    /// name, one is shown under another.
    fn parameters_called(&self, name: &str) -> Vec<&str>;

    /// Returns the parameter that holds a field called `name`, if that would be a parameter itself in a plainer tool.
    fn holder_of(&self, name: &str) -> Option<&str>;

    /// Says what a result has at a dotted `path`, by the tool's description.
    fn returned_at(&self, path: &str) -> Returned<'_>;

    /// Returns what the lock records of the tool's action, as a mapping. Every change of it widens.
    fn record(&self) -> Value;

    /// Returns where the tool is described, and words for what it is there, such as "the operation `GET /pets`".
    fn provenance(&self) -> (Origin, String);

    /// Runs one call, on arguments that the schema has accepted.
    fn run<'a>(self: Arc<Self>, arguments: &'a str, ctx: &'a Context) -> BoxFuture<'a, Handled>;
}

/// What a generated tool's result has at one path.
pub(crate) enum Returned<'a> {
    /// There is a value, in which these keys are listed.
    Value(Vec<&'a str>),
    Nothing,
    Unknown,
}

impl Loading<'_> {
    /// Makes a generated tool that is defined at this entry.
    pub(crate) fn generated(&self, name: &str, description: &str, tool: Arc<dyn Generated>) -> Tool {
        Tool::generated(name, description, self.origin.clone(), tool)
    }
}
