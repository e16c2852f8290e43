//! Sets of compiled tools.

use std::sync::Arc;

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
    /// Innermost first.
    prefixes: Vec<String>,
}

impl Pack {
    /// Puts `prefix` and `_` in front of every tool's name. Tools whose home is `default` move to
    /// a toolset called `prefix`.
    pub fn prefix(mut self, prefix: &str) -> Self {
        self.prefixes.push(prefix.to_owned());
        let tools = std::mem::take(&mut self.tools).into_iter().zip(self.generated.specs);
        let renamed = tools.map(|(mut tool, spec)| {
            (tool.name, tool.toolset) = (self.renamed(spec.name), self.rehomed(&tool.toolset));
            tool
        });
        Self { tools: renamed.collect(), ..self }
    }

    /// What the registry's tool `name` is called in this pack.
    pub(crate) fn renamed(&self, name: &str) -> Arc<str> {
        self.prefixes.iter().fold(name.to_owned(), |name, prefix| format!("{prefix}_{name}")).into()
    }

    /// What the registry's `toolset` is called in this pack.
    pub(crate) fn rehomed(&self, toolset: &str) -> Arc<str> {
        self.prefixes.first().filter(|_| toolset == "default").map_or(toolset, String::as_str).into()
    }
}

impl<R: Registry> From<R> for Pack {
    fn from(_: R) -> Self {
        fn boxed<R: Registry>(index: usize, input: Input<'_>) -> Running<'_> {
            Box::pin(R::dispatch(index, input))
        }
        let specs = R::GENERATED.specs.iter().enumerate();
        let tools = specs.map(|(index, spec)| Tool::compiled(spec, index, boxed::<R>)).collect();
        Self { tools, generated: R::GENERATED, prefixes: Vec::new() }
    }
}
