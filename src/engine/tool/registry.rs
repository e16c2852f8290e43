//! Sets of compiled tools.

use std::borrow::Cow;
use std::sync::Arc;

use super::declaration::Running;
use super::glue::{Embedded, Failure, Generated, Input, LeftOut, home_of};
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
    pub(in crate::engine) tools: Vec<Tool>,
    pub(in crate::engine) left_out: Vec<Unbuilt>,
    pub(in crate::engine) tools_yaml: Option<PackFile>,
    pub(in crate::engine) toolsets_yaml: Option<PackFile>,
    /// Whether its tools come with this crate. Those are served only where a toolset names them.
    pub(in crate::engine) is_builtin: bool,
    /// The prefixes that it has been given, the innermost first.
    prefixes: Vec<String>,
}

/// A tool that a `#[cfg]` left out of a pack.
#[derive(Debug, Clone)]
pub(in crate::engine) struct Unbuilt {
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) toolset: Arc<str>,
    pub(in crate::engine) cfg: Arc<str>,
}

/// A pack's own configuration file. The names in it do not have the pack's prefix.
#[derive(Debug, Clone)]
pub(in crate::engine) struct PackFile {
    /// How messages name it.
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) bytes: Cow<'static, [u8]>,
}

impl Pack {
    pub(in crate::engine) fn empty() -> Self {
        Self {
            tools: Vec::new(),
            left_out: Vec::new(),
            tools_yaml: None,
            toolsets_yaml: None,
            is_builtin: false,
            prefixes: Vec::new(),
        }
    }

    /// Puts `prefix` and `_` in front of every tool's name. Tools whose home is `default` move to
    /// a toolset called `prefix`.
    pub fn prefix(mut self, prefix: &str) -> Self {
        self.prefixes.push(prefix.to_owned());
        let outermost = Self { prefixes: vec![prefix.to_owned()], ..Self::empty() };
        let built = self.tools.iter_mut().map(|tool| (&mut tool.name, &mut tool.unresolved.toolset));
        let unbuilt = self.left_out.iter_mut().map(|tool| (&mut tool.name, &mut tool.toolset));
        for (name, toolset) in built.chain(unbuilt) {
            *name = outermost.renamed(name);
            *toolset = outermost.rehomed(toolset);
        }
        for tool in &mut self.tools {
            tool.prefix.insert_str(0, &format!("{prefix}_"));
        }
        self
    }

    /// What the registry's tool `name` is called in this pack.
    pub(in crate::engine) fn renamed(&self, name: &str) -> Arc<str> {
        self.prefixes.iter().fold(name.to_owned(), |name, prefix| format!("{prefix}_{name}")).into()
    }

    /// What the registry's `toolset` is called in this pack.
    pub(in crate::engine) fn rehomed(&self, toolset: &str) -> Arc<str> {
        self.prefixes.first().filter(|_| toolset == "default").map_or(toolset, String::as_str).into()
    }
}

impl Tool {
    /// The tool at `index` in a registry's spec table.
    pub(in crate::engine) fn of<R: Registry>(index: usize) -> Self {
        fn boxed<R: Registry>(index: usize, input: Input<'_>) -> Running<'_> {
            Box::pin(R::dispatch(index, input))
        }
        Self::compiled(&R::GENERATED.specs[index], index, boxed::<R>)
    }
}

impl<R: Registry> From<R> for Pack {
    fn from(_: R) -> Self {
        let tools = (0..R::GENERATED.specs.len()).map(Tool::of::<R>).collect();
        let unbuilt = |&LeftOut { name, module, toolset, cfg }| {
            let home = if toolset.is_empty() { home_of(module) } else { toolset };
            Unbuilt { name: name.into(), toolset: home.into(), cfg: cfg.into() }
        };
        let file = |Embedded { name, bytes }| PackFile { name: name.into(), bytes: bytes.into() };
        Self {
            tools,
            left_out: R::GENERATED.left_out.iter().map(unbuilt).collect(),
            tools_yaml: R::GENERATED.tools_yaml.map(file),
            toolsets_yaml: R::GENERATED.toolsets_yaml.map(file),
            is_builtin: R::GENERATED.is_builtin,
            prefixes: Vec::new(),
        }
    }
}
