//! Sets of compiled tools.

use super::declaration::Running;
use super::glue::{Failure, Generated, Input};
use super::{Output, Result, Tool};

/// A set of compiled tools, with a `match` that reaches them.
///
/// Only [`registry!`](crate::registry) implements it.
pub trait Registry: Copy + Send + Sync + 'static {
    #[doc(hidden)]
    const GENERATED: &'static Generated;

    /// The position of a tool in the spec table.
    #[doc(hidden)]
    fn index_of(name: &str) -> Option<usize>;

    #[doc(hidden)]
    fn dispatch(index: usize, input: Input<'_>) -> impl Future<Output = Result<Output, Failure>> + Send + '_;
}

/// A registry's tools, ready to be given to a rack. A registry converts into one, and its `prefix`
/// method returns one.
#[derive(Debug, Clone)]
#[must_use = "a pack does nothing until it is given to a rack"]
pub struct Pack {
    pub(crate) tools: Vec<Tool>,
    pub(crate) generated: &'static Generated,
    /// What stands in front of every name, the `_` included.
    pub(crate) prefix: String,
}

impl Pack {
    /// Puts `prefix` and `_` in front of every tool's name. Tools whose home is `default` move to
    /// a toolset called `prefix`.
    pub fn prefix(mut self, prefix: &str) -> Self {
        for tool in &mut self.tools {
            tool.name = format!("{prefix}_{}", tool.name).into();
            if &*tool.toolset == "default" {
                tool.toolset = prefix.into();
            }
        }
        self.prefix = format!("{prefix}_{}", self.prefix);
        self
    }
}

impl<R: Registry> From<R> for Pack {
    fn from(_: R) -> Self {
        fn boxed<R: Registry>(index: usize, input: Input<'_>) -> Running<'_> {
            Box::pin(R::dispatch(index, input))
        }
        let specs = R::GENERATED.specs.iter().enumerate();
        let tools = specs.map(|(index, spec)| Tool::compiled(spec, index, boxed::<R>)).collect();
        Self { tools, generated: R::GENERATED, prefix: String::new() }
    }
}
