//! Why a rack could not be built, or a session opened.

use super::Availability;
use crate::engine::config::Diagnostic;

/// Why a rack could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// The configuration has errors. The message lists them, a line each.
    #[error("{}", lines(diagnostics))]
    #[non_exhaustive]
    Config {
        /// Every problem that was found, warnings too, in the order of the files.
        diagnostics: Vec<Diagnostic>,
    },
    /// Two tools have one name.
    #[error(
        "two tools are called `{name}`, at {first} and at {second}: rename one, or give its registry a prefix"
    )]
    #[non_exhaustive]
    DuplicateTool {
        /// The name.
        name: String,
        /// The file and line of one.
        first: String,
        /// The file and line of the other.
        second: String,
    },
    /// A hook is limited to a tool that does not exist, and so would guard nothing.
    #[error("the hook `{hook}` is for `{pattern}`, which matches no tool{hint}")]
    #[non_exhaustive]
    IdleHook {
        /// The hook's name.
        hook: String,
        /// The name or pattern that it was given.
        pattern: String,
        #[doc(hidden)]
        hint: String,
    },
    /// A tool's name, toolset, description or schema cannot be used.
    #[error("the tool `{name}`, at {place}, {flaw}")]
    #[non_exhaustive]
    InvalidTool {
        /// The tool's name.
        name: String,
        /// Its file and line.
        place: String,
        /// What is wrong, and the fix.
        flaw: String,
    },
    /// The records of trust in the data folder cannot be read or changed.
    #[error(transparent)]
    Store(#[from] crate::engine::store::StoreError),
}

/// Why a session could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// A toolset to offer does not exist.
    #[error("there is no toolset called `{name}`{hint}")]
    #[non_exhaustive]
    UnknownToolset {
        /// The name that was given.
        name: String,
        #[doc(hidden)]
        hint: String,
    },
    /// A name to disable is neither a tool's nor a toolset's.
    #[error("cannot disable `{name}`, since no tool or toolset has that name{hint}")]
    #[non_exhaustive]
    UnknownName {
        /// The name that was given.
        name: String,
        #[doc(hidden)]
        hint: String,
    },
    /// An offered tool takes a [`State`](crate::State) that was not given.
    #[error(
        "the tool `{tool}` takes `State<{state}>`: give one to the rack or the session, with `.state(..)`"
    )]
    #[non_exhaustive]
    MissingState {
        /// The tool's name.
        tool: String,
        /// The name of the state's type.
        state: &'static str,
    },
    /// Chosen tools lack a variable or a program or fail their own check, and the session was told to require them.
    #[error("not every chosen tool has what it requires:{}", tools.iter().map(lack).collect::<String>())]
    #[non_exhaustive]
    Unmet {
        /// Those tools, with their reasons.
        tools: Vec<Availability>,
    },
    /// A child session asked for a scope that is not its parent's, or a root outside its parent's.
    #[error("a child session can only be narrower than its parent: do not set its {what}")]
    #[non_exhaustive]
    WiderThanParent {
        /// What it asked for.
        what: &'static str,
    },
    /// The scope is too long to name a folder after.
    #[error(
        "a scope of {bytes} bytes is too long: use at most 83, or 249 lower-case letters, digits and hyphens, as a hash has"
    )]
    #[non_exhaustive]
    LongScope {
        /// Its length.
        bytes: usize,
    },
    /// The session's root is not a folder that can be used.
    #[error("cannot use {} as the session's root: {source}", path.display())]
    #[non_exhaustive]
    Root {
        /// The root that was given.
        path: std::path::PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn lack(tool: &Availability) -> String {
    format!("\n- `{}`: {}", tool.name(), tool.reason().unwrap_or_default())
}
